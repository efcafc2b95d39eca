// cl_khr_command_buffer. A driver gives one event for a whole buffer, so each run of it is one piece of work, as a
// graph is.
//
// The extension was provisional, and its functions that add commands gained a parameter along the way. Those are passed
// on unseen. The parameters that are read here are the same in every version.
#include "inject/counters/collection.h"
#include "inject/opencl/counters/measurement.h"
#include "inject/opencl/extensions.h"
#include "inject/opencl/state.h"

#include <stdio.h>
#include <stdlib.h>

struct command_buffer {
    int64_t number;
    size_t references;      // the program's
    cl_command_queue queue; // its first
};

static struct handle_map buffers;

static void add_buffer(const void *handle, cl_command_queue queue)
{
    static _Atomic int64_t last_number;
    struct command_buffer buffer = {++last_number, 1, queue};
    state_remember(&buffers, handle, &buffer, sizeof buffer);
}

static struct command_buffer find_buffer(const void *handle)
{
    state_lock();
    const struct command_buffer *known = handle_map_get(&buffers, handle);
    struct command_buffer buffer = known ? *known : (struct command_buffer){0};
    state_unlock();
    return buffer;
}

static void count_reference(const void *handle, int change)
{
    state_lock();
    struct command_buffer *buffer = handle_map_get(&buffers, handle);
    if (buffer && (buffer->references += (size_t)change) == 0)
        free(handle_map_take(&buffers, handle));
    state_unlock();
}

static void *create(const struct closure *call, cl_uint queue_count, const cl_command_queue *queues,
                    const cl_ulong *properties, cl_int *status_out)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = CL_SUCCESS;
    void *handle = REAL(void *, cl_uint, const cl_command_queue *, const cl_ulong *, cl_int *)(queue_count, queues,
                                                                                               properties, &status);
    if (call_end_into(status, status_out))
        add_buffer(handle, queues[0]);
    return handle;
}

static void *remap(const struct closure *call, void *original, cl_bool automatic, cl_uint queue_count,
                   const cl_command_queue *queues, cl_uint command_count, const void *commands, void *commands_out,
                   cl_int *status_out)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = CL_SUCCESS;
    void *handle =
        REAL(void *, void *, cl_bool, cl_uint, const cl_command_queue *, cl_uint, const void *, void *,
             cl_int *)(original, automatic, queue_count, queues, command_count, commands, commands_out, &status);
    if (call_end_into(status, status_out))
        add_buffer(handle, queues[0]);
    return handle;
}

static cl_int retain(const struct closure *call, void *handle)
{
    count_reference(handle, 1);
    BEGIN_EXTENSION_CALL();
    return call_end(REAL(cl_int, void *)(handle));
}

static cl_int release(const struct closure *call, void *handle)
{
    count_reference(handle, -1);
    BEGIN_EXTENSION_CALL();
    return call_end(REAL(cl_int, void *)(handle));
}

// A command that ends when the buffer may start. NULL if the driver refuses it.
static cl_event enqueue_opening(cl_command_queue queue, bool out_of_order, struct wait_list waits)
{
    cl_event opening = NULL, already_over = NULL;
    // With no wait list a marker waits for all earlier commands, and on such a queue the buffer does not.
    if (out_of_order && !waits.count) {
        cl_context context = NULL;
        driver.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
        if (!(already_over = driver.clCreateUserEvent(context, NULL)))
            return NULL;
        driver.clSetUserEventStatus(already_over, CL_COMPLETE);
        waits = (struct wait_list){1, &already_over};
    }
    driver.clEnqueueMarkerWithWaitList(queue, waits.count, waits.events, &opening);
    if (already_over)
        driver.clReleaseEvent(already_over);
    return opening;
}

static void open_if_needed(struct command *command)
{
    KEEP_ERRNO;
    struct stream stream;
    if (command_is_timed(command) && queue_track(command->queue) && queue_find(command->queue, &stream) &&
        stream.device.times_only_buffer_ends)
        command->submission.opening = enqueue_opening(command->queue, stream.out_of_order, command->waits);
}

static void submit_buffer(struct command *command, int64_t number)
{
    char name[64];
    snprintf(name, sizeof name, "Command buffer %lld", (long long)number);
    event_set(command_describe(command, EVENT_GRAPH, recorder_name(name)), COL_ID, number);
    if (UNLIKELY(measurements_are_on))
        dispatch_report_skipped("Counters were skipped for the kernels of a command buffer, which cannot run alone. "
                                "Enqueue them one by one.");
    command_submit(command);
}

static cl_int enqueue(const struct closure *call, cl_uint queue_count, cl_command_queue *queues, void *handle,
                      WAIT_PARAMETERS)
{
    struct command_buffer buffer = find_buffer(handle);
    cl_command_queue queue = queue_count && queues ? queues[0] : buffer.queue;
    BEGIN_EXTENSION_COMMAND(CL_FALSE);
    open_if_needed(&command);
    if (command_accepted(&command, REAL(cl_int, cl_uint, cl_command_queue *, void *,
                                        WAIT_TYPES)(queue_count, queues, handle, wait_count, waits, command.event_out)))
        submit_buffer(&command, buffer.number);
    else if (command.submission.opening)
        driver.clReleaseEvent(command.submission.opening);
    return command.status;
}

struct extension command_buffer_extensions[] = {
    EXTENSION(clCreateCommandBufferKHR, create, 0),
    EXTENSION(clRemapCommandBufferKHR, remap, 0),
    EXTENSION(clRetainCommandBufferKHR, retain, 0),
    EXTENSION(clReleaseCommandBufferKHR, release, 0),
    EXTENSION(clEnqueueCommandBufferKHR, enqueue, FLAG_LAUNCHES),
    EXTENSION(clFinalizeCommandBufferKHR, extension_plain_call, 0),
    EXTENSION(clGetCommandBufferInfoKHR, extension_plain_call, 0),
    EXTENSION(clUpdateMutableCommandsKHR, extension_plain_call, 0),
    EXTENSION(clCommandBarrierWithWaitListKHR, extension_plain_call, 0),
    EXTENSION(clCommandCopyBufferKHR, extension_plain_call, 0),
    EXTENSION(clCommandCopyBufferRectKHR, extension_plain_call, 0),
    EXTENSION(clCommandCopyBufferToImageKHR, extension_plain_call, 0),
    EXTENSION(clCommandCopyImageKHR, extension_plain_call, 0),
    EXTENSION(clCommandCopyImageToBufferKHR, extension_plain_call, 0),
    EXTENSION(clCommandFillBufferKHR, extension_plain_call, 0),
    EXTENSION(clCommandFillImageKHR, extension_plain_call, 0),
    EXTENSION(clCommandNDRangeKernelKHR, extension_plain_call, 0),
    EXTENSION(clCommandSVMMemcpyKHR, extension_plain_call, 0),
    EXTENSION(clCommandSVMMemFillKHR, extension_plain_call, 0),
    {0},
};
