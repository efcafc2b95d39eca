#include "inject/opencl/commands.h"

#include "inject/opencl/open_launches.h"

void command_begin(struct command *command, struct call_site *site, cl_command_queue queue, struct wait_list waits,
                   cl_event *event)
{
    command->queue = queue;
    command->waits = waits;
    command->blocking = site->roles & FLAG_WAITS;
    command->submission.event = command->submission.opening = NULL;
    command->submission.program_has_event = event != NULL;
    command->program_event = event;
    command->correlation = VALUE_NULL;
    command->open = NULL;
    uint64_t ticks = recorder_call_begin(site);
    bool is_skipped = !ticks && recorder_call_is_skipped();
    command->event_out = is_skipped ? event : &command->submission.event;
    command->submission.entry_ticks = ticks || is_skipped ? ticks : recorder_ticks();
}

void command_expect(struct command *command, uint32_t name)
{
    command->correlation = recorder_new_correlation();
    command->open = open_launch_begin(command->queue, name, command->correlation);
    collector_expect();
}

static void record_stream_wait(uint32_t track, cl_event awaited, int64_t correlation, uint64_t ticks)
{
    static _Atomic uint32_t name;
    cl_command_queue peer = NULL;
    driver.clGetEventInfo(awaited, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &peer, NULL);
    uint32_t peer_track = queue_track(peer);
    if (!peer_track || peer_track == track)
        return;
    struct event wait;
    event_begin(&wait, EVENT_STREAM_WAIT);
    event_set(&wait, COL_TRACK, track);
    event_set(&wait, COL_NAME, cached_name(&name, "Stream wait"));
    event_set(&wait, COL_CORRELATION, correlation);
    event_set(&wait, COL_PEER_TRACK, peer_track);
    event_set(&wait, COL_ID, collector_correlation(awaited));
    recorder_event(&wait, ticks, ticks);
}

int64_t command_end_call(uint64_t ticks)
{
    int64_t correlation = recorder_new_correlation();
    recorder_call_end_with(ticks, &(struct call_result){.correlation = correlation});
    return correlation;
}

bool command_accepted(struct command *command, cl_int status)
{
    command->status = status;
    command->submission.was_overdue = command->open && open_launch_end(command->open);
    if (UNLIKELY(!command_is_timed(command))) {
        recorder_call_end();
        if (command->blocking)
            collector_sweep();
        return false;
    }
    if (UNLIKELY(status != CL_SUCCESS)) {
        call_failed(status);
        // A blocking command that failed while it ran has an event all the same.
        if (command->submission.event && command->program_event)
            *command->program_event = command->submission.event;
        if (command->blocking)
            collector_sweep();
        return false;
    }
    struct submission *submission = &command->submission;
    submission->exit_ticks = recorder_ticks();
    int64_t correlation = command->correlation == VALUE_NULL ? recorder_new_correlation() : command->correlation;
    recorder_call_end_with(submission->exit_ticks, &(struct call_result){.correlation = correlation});
    command->saved_errno = errno;
    bool found = submission->event && queue_find(command->queue, &command->stream);
    for (cl_uint i = 0; found && i < command->waits.count; i++)
        record_stream_wait(command->stream.track, command->waits.events[i], correlation, submission->exit_ticks);
    // Only now, since programs pass one variable as both the wait list and the place for the new event.
    if (command->program_event)
        *command->program_event = submission->event;
    if (UNLIKELY(!found)) {
        recorder_count_lost(1);
        if (submission->event && !submission->program_has_event)
            driver.clReleaseEvent(submission->event);
        errno = command->saved_errno;
        return false;
    }
    event_begin(&submission->work, EVENT_KERNEL);
    event_set(&submission->work, COL_TRACK, command->stream.track);
    event_set(&submission->work, COL_CORRELATION, correlation);
    return true;
}

struct event *command_describe(struct command *command, enum event_kind kind, uint32_t name)
{
    struct event *work = &command->submission.work;
    work->kind = kind;
    event_set(work, COL_NAME, name);
    return work;
}

void command_submit(struct command *command)
{
    if (command->submission.program_has_event)
        driver.clRetainEvent(command->submission.event);
    collector_add(&command->stream, &command->submission, command->blocking);
    errno = command->saved_errno;
}

cl_int command_end_barrier(cl_int status, cl_command_queue queue, cl_uint wait_count, const cl_event *waits)
{
    if (status != CL_SUCCESS || !wait_count)
        return call_end(status);
    uint64_t ticks = recorder_ticks();
    int64_t correlation = command_end_call(ticks);
    KEEP_ERRNO;
    struct stream stream;
    if (queue_find(queue, &stream))
        for (cl_uint i = 0; i < wait_count; i++)
            record_stream_wait(stream.track, waits[i], correlation, ticks);
    return status;
}

cl_int traced_clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint wait_count, const cl_event *waits,
                                          cl_event *event)
{
    BEGIN_CALL(clEnqueueMarkerWithWaitList, 0);
    return command_end_barrier(driver.clEnqueueMarkerWithWaitList(queue, wait_count, waits, event), queue, wait_count,
                               waits);
}

cl_int traced_clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint wait_count, const cl_event *waits,
                                           cl_event *event)
{
    BEGIN_CALL(clEnqueueBarrierWithWaitList, 0);
    return command_end_barrier(driver.clEnqueueBarrierWithWaitList(queue, wait_count, waits, event), queue, wait_count,
                               waits);
}

cl_int traced_clEnqueueWaitForEvents(cl_command_queue queue, cl_uint wait_count, const cl_event *waits)
{
    BEGIN_CALL(clEnqueueWaitForEvents, 0);
    return command_end_barrier(driver.clEnqueueWaitForEvents(queue, wait_count, waits), queue, wait_count, waits);
}
