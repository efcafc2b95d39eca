#include "inject/opencl/counters/quiet.h"

#include "inject/opencl/counters/interpose.h"
#include "inject/opencl/state.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#define NAP_NS 200000
#define PATIENCE_NAPS 5000
// For a queue that was held back last time, and most likely still is.
#define SHORT_PATIENCE_NAPS 25
// For a kernel that may be spinning on memory that the host has yet to write. Most that could are only slow.
#define SPIN_PATIENCE_S 10

typedef void(CL_CALLBACK *event_callback)(cl_event, cl_int, void *);

struct known_queue {
    cl_command_queue handle;
    size_t references; // the program's
    bool was_held_back;
};

static cl_icd_dispatch beneath;
static _Atomic int64_t open_user_events, callbacks_owed, callbacks_running;
static _Atomic bool has_native_kernels, shares_memory;
static _Thread_local bool is_in_callback;
// Only clRetainCommandQueue is called under it, and the state lock is never taken.
static pthread_mutex_t queues_lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map queues;

// ---- The calls that we watch

static cl_command_queue add_queue(cl_command_queue handle)
{
    KEEP_ERRNO;
    struct known_queue *queue = handle ? malloc(sizeof *queue) : NULL;
    if (!queue)
        return handle;
    *queue = (struct known_queue){handle, 1, false};
    pthread_mutex_lock(&queues_lock);
    free(handle_map_take(&queues, handle));
    if (!handle_map_put(&queues, handle, queue))
        free(queue);
    pthread_mutex_unlock(&queues_lock);
    return handle;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                     cl_int *status)
{
    return add_queue(beneath.clCreateCommandQueue(context, device, properties, status));
}

static cl_command_queue create_queue_with(cl_context context, cl_device_id device,
                                          const cl_queue_properties *properties, cl_int *status)
{
    return add_queue(beneath.clCreateCommandQueueWithProperties(context, device, properties, status));
}

static void count_reference(cl_command_queue handle, int change)
{
    pthread_mutex_lock(&queues_lock);
    struct known_queue *queue = handle ? handle_map_get(&queues, handle) : NULL;
    if (queue && (queue->references += (size_t)change) == 0)
        free(handle_map_take(&queues, handle));
    pthread_mutex_unlock(&queues_lock);
}

static cl_int retain_queue(cl_command_queue handle)
{
    count_reference(handle, 1);
    return beneath.clRetainCommandQueue(handle);
}

static cl_int release_queue(cl_command_queue handle)
{
    count_reference(handle, -1);
    return beneath.clReleaseCommandQueue(handle);
}

static cl_event create_user_event(cl_context context, cl_int *status)
{
    cl_event event = beneath.clCreateUserEvent(context, status);
    open_user_events += event != NULL;
    return event;
}

static cl_int set_user_event(cl_event event, cl_int execution)
{
    cl_int status = beneath.clSetUserEventStatus(event, execution);
    open_user_events -= status == CL_SUCCESS;
    return status;
}

struct callback {
    event_callback function;
    void *data;
};

static void CL_CALLBACK run_callback(cl_event event, cl_int execution, void *data)
{
    struct callback callback = *(struct callback *)data;
    bool was_in_callback = is_in_callback;
    free(data);
    is_in_callback = true;
    callbacks_running++;
    callback.function(event, execution, callback.data);
    callbacks_running--;
    callbacks_owed--;
    is_in_callback = was_in_callback;
}

static cl_int set_callback(cl_event event, cl_int when, event_callback function, void *data)
{
    struct callback *callback = function ? malloc(sizeof *callback) : NULL;
    if (!callback)
        return function ? CL_OUT_OF_HOST_MEMORY : beneath.clSetEventCallback(event, when, function, data);
    *callback = (struct callback){function, data};
    callbacks_owed++;
    cl_int status = beneath.clSetEventCallback(event, when, run_callback, callback);
    if (status != CL_SUCCESS) {
        callbacks_owed--;
        free(callback);
    }
    return status;
}

static cl_int enqueue_native(cl_command_queue queue, void(CL_CALLBACK *function)(void *), void *arguments, size_t size,
                             cl_uint buffer_count, const cl_mem *buffers, const void **places, cl_uint wait_count,
                             const cl_event *waits, cl_event *event)
{
    has_native_kernels = true;
    return beneath.clEnqueueNativeKernel(queue, function, arguments, size, buffer_count, buffers, places, wait_count,
                                         waits, event);
}

void quiet_watch(void)
{
    beneath = driver;
    INTERPOSE(clCreateCommandQueue, create_queue);
    INTERPOSE(clCreateCommandQueueWithProperties, create_queue_with);
    INTERPOSE(clRetainCommandQueue, retain_queue);
    INTERPOSE(clReleaseCommandQueue, release_queue);
    INTERPOSE(clCreateUserEvent, create_user_event);
    INTERPOSE(clSetUserEventStatus, set_user_event);
    INTERPOSE(clSetEventCallback, set_callback);
    INTERPOSE(clEnqueueNativeKernel, enqueue_native);
}

const cl_icd_dispatch *quiet_unwatched(void)
{
    return &beneath;
}

void quiet_expect_shared_memory(void)
{
    shares_memory = true;
}

bool quiet_is_in_callback(void)
{
    return is_in_callback;
}

// ---- Waiting

// A failure to tell counts as the command's failure.
static cl_int execution_of(cl_event event)
{
    cl_int execution = CL_QUEUED;
    cl_int status = driver.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof execution, &execution, NULL);
    return status == CL_SUCCESS ? execution : status;
}

static bool host_may_hold_work(void)
{
    return open_user_events > 0 || callbacks_running > 0 || has_native_kernels;
}

static void CL_CALLBACK post(cl_event event, cl_int execution, void *semaphore)
{
    (void)event, (void)execution;
    sem_post(semaphore);
}

// Polling would show in the counters. After giving up, the semaphore stays for the callback that may still come.
static bool ends_in_time(cl_event event)
{
    sem_t *ended = malloc(sizeof *ended);
    if (!ended || sem_init(ended, 0, 0) || beneath.clSetEventCallback(event, CL_COMPLETE, post, ended)) {
        free(ended);
        return false;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += SPIN_PATIENCE_S;
    while (sem_timedwait(ended, &deadline))
        if (errno != EINTR)
            return false;
    free(ended);
    return true;
}

// `is_own` says that the command is a kernel that we have checked, and so will end once it has started.
static bool await(cl_event event, int patience, bool is_own)
{
    for (cl_int execution; (execution = execution_of(event)) > CL_COMPLETE;) {
        if ((is_own && execution == CL_RUNNING) || (!host_may_hold_work() && !callbacks_owed))
            return (!shares_memory || ends_in_time(event)) && driver.clWaitForEvents(1, &event) == CL_SUCCESS;
        if (host_may_hold_work() && patience-- == 0)
            return false;
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
    return execution_of(event) == CL_COMPLETE;
}

bool quiet_await(cl_event event)
{
    cl_command_queue queue = NULL;
    if (driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), (void *)&queue, NULL) ==
        CL_SUCCESS)
        driver.clFlush(queue);
    return await(event, PATIENCE_NAPS, true);
}

// Returns what it was.
static bool set_held_back(cl_command_queue handle, bool held_back)
{
    pthread_mutex_lock(&queues_lock);
    struct known_queue *queue = handle_map_get(&queues, handle);
    bool was = queue && queue->was_held_back;
    if (queue)
        queue->was_held_back = held_back;
    pthread_mutex_unlock(&queues_lock);
    return was;
}

static bool drain(cl_command_queue queue)
{
    cl_event marker;
    int patience = set_held_back(queue, false) ? SHORT_PATIENCE_NAPS : PATIENCE_NAPS;
    if (driver.clEnqueueMarker(queue, &marker) != CL_SUCCESS)
        return !host_may_hold_work() && driver.clFinish(queue) == CL_SUCCESS;
    driver.clFlush(queue);
    bool drained = await(marker, patience, false);
    driver.clReleaseEvent(marker);
    set_held_back(queue, !drained);
    return drained;
}

// Another queue that is held back runs nothing, and so disturbs nothing.
static void drain_others(cl_command_queue own)
{
    size_t count = 0;
    pthread_mutex_lock(&queues_lock);
    cl_command_queue *others = (cl_command_queue *)calloc(queues.count + 1, sizeof(cl_command_queue));
    for (size_t i = 0; others && i < queues.capacity; i++) {
        const struct known_queue *queue = queues.slots[i].handle ? queues.slots[i].value : NULL;
        if (queue && queue->handle != own && beneath.clRetainCommandQueue(queue->handle) == CL_SUCCESS)
            others[count++] = queue->handle;
    }
    pthread_mutex_unlock(&queues_lock);
    for (size_t i = 0; i < count; i++) {
        drain(others[i]);
        beneath.clReleaseCommandQueue(others[i]);
    }
    free((void *)others);
}

static bool is_open_user_event(cl_event event)
{
    cl_command_type type = 0;
    driver.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    return type == CL_COMMAND_USER && execution_of(event) > CL_COMPLETE;
}

bool quiet_await_earlier(cl_command_queue queue, struct wait_list waits)
{
    bool is_free = waits.events || !waits.count;
    for (cl_uint i = 0; is_free && i < waits.count; i++)
        is_free = waits.events[i] && !is_open_user_event(waits.events[i]);
    if (is_free)
        drain_others(queue);
    is_free = is_free && drain(queue);
    for (cl_uint i = 0; is_free && i < waits.count; i++)
        is_free = await(waits.events[i], SHORT_PATIENCE_NAPS, false);
    if (!is_free)
        set_held_back(queue, true);
    return is_free;
}
