#include "inject/opencl/counters/measurement.h"

#include "inject/opencl/counters/arguments.h"
#include "inject/opencl/counters/perf_pass.h"
#include "inject/opencl/counters/quiet.h"
#include "inject/opencl/counters/snapshot.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME_SIZE 1024
#define SKIPPED "Counters were skipped for a kernel that "

struct measurement {
    struct dispatch dispatch;
    uint64_t began_ticks;
    bool has_turn;
    bool is_counting;      // the program's own launch
    const char *shortfall; // why values are missing, or NULL
    const char *hazard;    // why it was not replayed, or NULL
    double *values;
    struct workers workers;
    struct perf_pass pass;
};

bool measurements_are_on;
static const struct collection *collection;
// Held from before a launch until its measurement ends. The driver's callbacks never take it.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

void measurements_start(void)
{
    collection = collection_for(COLLECTOR_PERF);
    if (!collection)
        return;
    arguments_watch();
    quiet_watch();
    measurements_are_on = true;
}

static void record_overhead(const char *name, uint64_t start_ticks)
{
    struct event event;
    event_begin(&event, EVENT_OVERHEAD);
    event_set(&event, COL_NAME, recorder_name(name));
    recorder_event(&event, start_ticks, recorder_ticks());
}

static bool replay(struct measurement *measurement, const struct kernel_launch *launch, cl_command_queue queue,
                   size_t first_probe)
{
    cl_event event;
    perf_pass_begin(&measurement->pass, collection, first_probe, &measurement->workers);
    bool ran = driver.clEnqueueNDRangeKernel(queue, launch->kernel, launch->dimensions, launch->offset, launch->global,
                                             launch->local, 0, NULL, &event) == CL_SUCCESS;
    if (ran) {
        perf_pass_follow(&measurement->pass, event);
        ran = driver.clWaitForEvents(1, &event) == CL_SUCCESS;
        driver.clReleaseEvent(event);
    }
    const char *fault = perf_pass_end(&measurement->pass, ran ? measurement->values : NULL);
    measurement->shortfall = fault ? fault : measurement->shortfall;
    return ran;
}

// Returns why it could not do them all, or NULL.
static const char *replay_later_passes(struct measurement *measurement, const struct kernel_launch *launch,
                                       cl_context context, cl_device_id device)
{
    struct written_objects written = {0};
    struct snapshot snapshot = {0};
    const char *hazard = arguments_written(launch->kernel, device, &written);
    if (!hazard && !snapshot_take(&snapshot, context, device, &written))
        hazard = "writes buffers that could not be saved";
    for (size_t first = collection_pass_end(collection, 0); !hazard && first < collection->probe_count;
         first = collection_pass_end(collection, first)) {
        if (!replay(measurement, launch, snapshot.queue, first))
            hazard = "failed when it was replayed";
        if (!snapshot_restore(&snapshot))
            hazard = "was replayed, but whose buffers could not be put back, so the program's results may be wrong";
    }
    snapshot_free(&snapshot);
    free((void *)written.objects);
    return hazard;
}

static void report_hazard(const char *hazard)
{
    char message[320];
    snprintf(message, sizeof message,
             "Passes after the first were skipped for a kernel that %s. Collect them with --replay application.",
             hazard);
    dispatch_report_skipped(message);
}

// Returns why the launch cannot be measured, or NULL.
static const char *prepare(struct measurement *measurement, const struct kernel_launch *launch)
{
    cl_device_id device = NULL;
    cl_context context = NULL;
    cl_device_type type = 0;
    driver.clGetCommandQueueInfo(launch->queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&device, NULL);
    driver.clGetCommandQueueInfo(launch->queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void *)&context, NULL);
    if (!device || driver.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL) ||
        !(type & CL_DEVICE_TYPE_CPU))
        return SKIPPED "ran on a device that is no CPU, where perf events see nothing. Run it on a CPU device.";
    if (!measurement->has_turn)
        return SKIPPED "was launched from an event callback, where waiting for it could hang. Launch it from a thread "
                       "of the program's.";
    if (arguments_talk_to_host(launch->kernel))
        return SKIPPED "shares atomics with the host, so that waiting for it could hang. Leave it out with "
                       "--counter-kernel.";
    if (!quiet_await_earlier(launch->queue, launch->waits))
        return SKIPPED "was waiting on a user event, a callback, or work that may itself wait for the host, so that "
                       "waiting for it could hang. Let that finish before the launch.";
    measurement->values = dispatch_new_values(collection);
    if (!measurement->values)
        return SKIPPED "was launched when memory had run out.";
    collection_report_serialised();
    workers_find(&measurement->workers, context, device);
    if (collection_pass_end(collection, 0) < collection->probe_count)
        measurement->hazard = replay_later_passes(measurement, launch, context, device);
    record_overhead("Preparing and replaying for counters", measurement->began_ticks);
    perf_pass_begin(&measurement->pass, collection, 0, &measurement->workers);
    measurement->is_counting = true;
    return measurement->shortfall;
}

struct measurement *measurement_begin(const struct kernel_launch *launch)
{
    KEEP_ERRNO;
    char name[NAME_SIZE] = "";
    struct measurement *measurement = calloc(1, sizeof *measurement);
    if (!measurement) {
        recorder_count_lost(1);
        return NULL;
    }
    measurement->began_ticks = recorder_ticks();
    measurement->has_turn = !quiet_is_in_callback() && pthread_mutex_lock(&turn) == 0;
    bool is_kernel = launch->kernel && launch->queue;
    if (is_kernel)
        driver.clGetKernelInfo(launch->kernel, CL_KERNEL_FUNCTION_NAME, sizeof name - 1, name, NULL);
    measurement->dispatch = dispatch_begin(collection, name);
    // With no probe, the launcher has said already why nothing can be read.
    if (is_kernel && measurement->dispatch.is_chosen && collection->probe_count)
        measurement->shortfall = prepare(measurement, launch);
    return measurement;
}

static void finish_first_pass(struct measurement *measurement, cl_event event)
{
    uint64_t ticks = recorder_ticks();
    if (event)
        perf_pass_follow(&measurement->pass, event);
    bool ran = event && quiet_await(event);
    const char *fault = perf_pass_end(&measurement->pass, ran ? measurement->values : NULL);
    if (fault || !ran)
        measurement->shortfall = fault ? fault
                                       : SKIPPED "failed, was held back by a user event, or ran for so long (10 s) "
                                                 "that it may have been waiting for the host through USM.";
    record_overhead("Waiting for counters", ticks);
}

void measurement_end(struct measurement *measurement, const struct submission *submission)
{
    KEEP_ERRNO;
    if (measurement->is_counting)
        finish_first_pass(measurement, submission ? submission->event : NULL);
    if (!submission) {
        dispatch_cancel(&measurement->dispatch);
    } else if (measurement->dispatch.is_chosen) {
        dispatch_record(collection, &measurement->dispatch, &submission->work, submission->exit_ticks,
                        measurement->values);
        if (measurement->shortfall)
            dispatch_report_skipped(measurement->shortfall);
        else if (measurement->hazard)
            report_hazard(measurement->hazard);
    }
    if (measurement->has_turn)
        pthread_mutex_unlock(&turn);
    free(measurement->values);
    free(measurement);
}
