#include "inject/opencl/results.h"

#include <stdio.h>

static uint64_t read_time(cl_event event, cl_profiling_info which)
{
    cl_ulong time;
    return driver.clGetEventProfilingInfo(event, which, sizeof time, &time, NULL) ? DEVICE_TIME_NONE : time;
}

// A kernel ends before those that it has enqueued on the device, and completes after them.
static uint64_t read_end(cl_event event)
{
    uint64_t complete = UNLIKELY(any_queue_is_on_device) ? read_time(event, CL_PROFILING_COMMAND_COMPLETE) : 0;
    return complete && complete != DEVICE_TIME_NONE ? complete : read_time(event, CL_PROFILING_COMMAND_END);
}

bool result_read(const struct submission *submission, struct result *result)
{
    cl_event event = submission->event;
    cl_int error =
        driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof result->status, &result->status, NULL);
    // That says nothing against the command, which may well have run.
    if (error)
        result->status = CL_COMPLETE;
    if (result->status > CL_COMPLETE)
        return false;
    bool ran = !error && result->status == CL_COMPLETE;
    result->times = (struct device_times){
        .queued = ran ? read_time(event, CL_PROFILING_COMMAND_QUEUED) : DEVICE_TIME_NONE,
        .submitted = ran ? read_time(event, CL_PROFILING_COMMAND_SUBMIT) : DEVICE_TIME_NONE,
        .start = ran ? read_time(event, CL_PROFILING_COMMAND_START) : DEVICE_TIME_NONE,
        .end = ran ? read_end(event) : DEVICE_TIME_NONE,
    };
    if (UNLIKELY(submission->opening) && ran) {
        result->times.queued = read_time(submission->opening, CL_PROFILING_COMMAND_QUEUED);
        result->times.submitted = read_time(submission->opening, CL_PROFILING_COMMAND_SUBMIT);
        result->times.start = read_time(submission->opening, CL_PROFILING_COMMAND_END);
    }
    return true;
}

static void report_failure(cl_int status)
{
    const char *name = opencl_error_name(status);
    recorder_problem(PROBLEM_OPENCL_COMMAND_FAILED, 1,
                     "OpenCL commands ended with status %d (%s), so they have no times.", status,
                     name ? name : "not a standard code");
}

// The command is counted, and kept out of every total.
static void record_without_times(const struct event *work, int64_t reason, uint64_t ticks)
{
    struct event flagged = *work;
    event_add_flags(&flagged, FLAG_BAD_TIME | reason);
    recorder_event(&flagged, ticks, ticks);
}

void result_record_untimed(const struct event *work, uint64_t ticks)
{
    record_without_times(work, FLAG_UNTIMED, ticks);
}

static COLD void record_mishap(const struct submission *submission, struct device device, cl_int status)
{
    record_without_times(&submission->work, status == CL_COMPLETE ? FLAG_UNTIMED : FLAG_FAILED, submission->exit_ticks);
    if (status != CL_COMPLETE)
        report_failure(status);
    else if (!device.has_timer)
        recorder_problem(PROBLEM_OPENCL_NO_TIMER, 1, NULL);
    else
        recorder_problem(PROBLEM_OPENCL_NO_PROFILING, 1, NULL);
}

void result_record(const struct submission *submission, struct device device, struct result *result,
                   uint64_t seen_ticks)
{
    struct device_times *times = &result->times;
    if (!device.has_timer || times->queued == DEVICE_TIME_NONE || times->start == DEVICE_TIME_NONE ||
        times->end == DEVICE_TIME_NONE) {
        record_mishap(submission, device, result->status);
        return;
    }
    // The driver stamps QUEUED inside the enqueue call, which ties its clock to ours.
    times->anchor = times->queued;
    times->anchor_after_ticks = submission->entry_ticks;
    times->anchor_before_ticks = submission->exit_ticks;
    times->seen_ticks = seen_ticks;
    times->device = device.id;
    recorder_work(&submission->work, times);
}
