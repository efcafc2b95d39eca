#include "inject/opencl/queues.h"

#include "base/array.h"
#include "inject/opencl/extensions.h"
#include "inject/opencl/state.h"

#include <stdlib.h>

#define PROPERTY_LIST_MAX 32
#define PROFILING ((cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE)

struct property_list {
    cl_queue_properties words[PROPERTY_LIST_MAX];
    size_t count; // with the closing 0; none for a NULL list
};

// How the program asked for a queue.
struct request {
    bool profiling_hidden;
    bool list_changed;
    struct property_list list;
};

// It outlives the program's last reference, since the queue's events do. A queue that gets its handle takes it over.
struct queue {
    struct stream stream;
    struct request request;
    cl_context context;
    size_t references; // the program's
};

static struct handle_map queues, newest_of_context;
// Rises under the lock with each change to a queue. Until then a thread may go on using the last one that it found.
static _Atomic uint64_t queues_version = 1;
static _Thread_local struct {
    uint64_t version;
    cl_command_queue handle;
    struct stream stream;
} recent __attribute__((tls_model("initial-exec")));
static atomic_bool any_profiling_hidden;
atomic_bool any_queue_is_on_device;

// An allocation names its device by one of its streams. Where it comes before any queue, the first takes that over.
struct first_stream {
    uint32_t device, track;
    bool has_queue;
};

static ARRAY(struct first_stream) first_streams;

// With the lock held.
static struct first_stream *first_stream_of(uint32_t device)
{
    for (size_t i = 0; i < first_streams.count; i++)
        if (first_streams.items[i].device == device)
            return &first_streams.items[i];
    return NULL;
}

static uint32_t stream_on(uint32_t device, bool for_queue)
{
    static _Atomic int64_t last_number;
    state_lock();
    struct first_stream *first = first_stream_of(device);
    uint32_t track = first && !(for_queue && first->has_queue) ? first->track : 0;
    if (track && for_queue)
        first->has_queue = true;
    state_unlock();
    if (track)
        return track;
    track = recorder_stream(device, ++last_number, NULL);
    state_lock();
    if (!first_stream_of(device))
        (void)array_push(&first_streams, ((struct first_stream){device, track, for_queue}));
    state_unlock();
    return track;
}

static struct queue describe_queue(cl_command_queue handle)
{
    struct queue queue = {.references = 1};
    cl_command_queue_properties properties = 0;
    driver.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id), &queue.stream.device_handle, NULL);
    driver.clGetCommandQueueInfo(handle, CL_QUEUE_CONTEXT, sizeof(cl_context), &queue.context, NULL);
    driver.clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    queue.stream.out_of_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    if (properties & CL_QUEUE_ON_DEVICE)
        any_queue_is_on_device = true;
    queue.stream.device = device_describe(queue.stream.device_handle);
    queue.stream.track = stream_on(queue.stream.device.id, true);
    return queue;
}

static struct queue *slot_for(cl_command_queue handle)
{
    struct queue *queue = handle_map_get(&queues, handle);
    if (queue)
        return queue;
    queue = calloc(1, sizeof *queue);
    struct backlog *backlog = backlog_new();
    if (!queue || !backlog || !handle_map_put(&queues, handle, queue)) {
        free(queue);
        free(backlog);
        return NULL;
    }
    queue->stream.backlog = backlog;
    return queue;
}

static void add_queue(cl_command_queue handle, const struct request *request)
{
    KEEP_ERRNO;
    struct queue described = describe_queue(handle);
    described.request = *request;
    if (request->profiling_hidden)
        any_profiling_hidden = true;
    state_lock();
    struct queue *queue = slot_for(handle);
    if (queue) {
        described.stream.backlog = queue->stream.backlog;
        *queue = described;
        queues_version++;
        handle_map_put(&newest_of_context, queue->context, queue);
    }
    state_unlock();
}

static bool make_recent(cl_command_queue handle)
{
    state_lock();
    const struct queue *queue = handle_map_get(&queues, handle);
    bool live = queue && queue->references;
    if (live) {
        recent.version = queues_version;
        recent.handle = handle;
        recent.stream = queue->stream;
    }
    state_unlock();
    return live;
}

static __attribute__((noinline)) bool find_or_add(cl_command_queue handle)
{
    if (make_recent(handle))
        return true;
    add_queue(handle, &(struct request){0}); // we did not see it made
    return make_recent(handle);
}

bool queue_find(cl_command_queue handle, struct stream *stream)
{
    bool found = (recent.handle == handle && recent.version == queues_version) || find_or_add(handle);
    *stream = recent.stream;
    return found;
}

uint32_t queue_track(cl_command_queue handle)
{
    state_lock();
    const struct queue *queue = handle_map_get(&queues, handle);
    uint32_t track = queue ? queue->stream.track : 0;
    state_unlock();
    return track;
}

uint32_t context_track(cl_context context, cl_device_id device)
{
    if (device)
        return stream_on(device_describe(device).id, false);
    state_lock();
    const struct queue *queue = handle_map_get(&newest_of_context, context);
    uint32_t track = queue && queue->references && queue->context == context ? queue->stream.track : 0;
    state_unlock();
    // This fails for a context that has several.
    if (!track &&
        driver.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &device, NULL) == CL_SUCCESS &&
        device)
        return context_track(context, device);
    return track;
}

static struct request request_of(cl_command_queue handle)
{
    state_lock();
    const struct queue *queue = handle_map_get(&queues, handle);
    struct request request = queue ? queue->request : (struct request){0};
    state_unlock();
    return request;
}

bool event_times_are_hidden(cl_event event)
{
    cl_command_queue handle = NULL;
    return any_profiling_hidden &&
           driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &handle, NULL) == 0 &&
           request_of(handle).profiling_hidden;
}

// Where a driver refuses the changed properties, both creators ask again as the program did: it gets its own answer.
cl_command_queue traced_clCreateCommandQueue(cl_context context, cl_device_id device,
                                             cl_command_queue_properties properties, cl_int *status_out)
{
    BEGIN_CALL(clCreateCommandQueue, 0);
    cl_int status = CL_SUCCESS;
    cl_command_queue queue = NULL;
    if (!(properties & PROFILING))
        queue = driver.clCreateCommandQueue(context, device, properties | PROFILING, &status);
    struct request request = {.profiling_hidden = queue != NULL};
    if (!queue)
        queue = driver.clCreateCommandQueue(context, device, properties, &status);
    if (call_end_into(status, status_out))
        add_queue(queue, &request);
    return queue;
}

// Copies the list to `asked`, and to `changed` with profiling on. False where it is to stay as it is.
static bool add_profiling(const cl_queue_properties *list, struct property_list *asked, struct property_list *changed)
{
    size_t end = 0, flags_at = 0;
    for (; list && list[end]; end += 2) {
        if (end + 5 > PROPERTY_LIST_MAX)
            return false;
        if (list[end] == CL_QUEUE_PROPERTIES)
            flags_at = end + 1;
    }
    if (flags_at && (list[flags_at] & (PROFILING | CL_QUEUE_ON_DEVICE)))
        return false;
    *asked = (struct property_list){.count = list ? end + 1 : 0};
    bytes_copy((uint8_t *)asked->words, list, end * sizeof *list);
    *changed = *asked;
    if (!flags_at) {
        changed->words[end] = CL_QUEUE_PROPERTIES;
        flags_at = end + 1;
    }
    changed->words[flags_at] |= PROFILING;
    return true;
}

typedef __typeof__(clCreateCommandQueueWithProperties) queue_creator;

static cl_command_queue create_with_list(struct call_site *site, queue_creator *create, cl_context context,
                                         cl_device_id device, const cl_queue_properties *list, cl_int *status_out)
{
    recorder_call_begin(site);
    cl_int status = CL_SUCCESS;
    cl_command_queue queue = NULL;
    struct request request = {0};
    struct property_list changed;
    if (add_profiling(list, &request.list, &changed))
        queue = create(context, device, changed.words, &status);
    request.profiling_hidden = request.list_changed = queue != NULL;
    if (!queue)
        queue = create(context, device, list, &status);
    if (call_end_into(status, status_out))
        add_queue(queue, &request);
    return queue;
}

cl_command_queue traced_clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                           const cl_queue_properties *list, cl_int *status_out)
{
    static struct call_site site = CALL_SITE(clCreateCommandQueueWithProperties, 0);
    return create_with_list(&site, driver.clCreateCommandQueueWithProperties, context, device, list, status_out);
}

static cl_command_queue create_by_extension(const struct closure *call, cl_context context, cl_device_id device,
                                            const cl_queue_properties *list, cl_int *status_out)
{
    return create_with_list(extension_site(call, CL_FALSE), (queue_creator *)call->function, context, device, list,
                            status_out);
}

struct extension queue_extensions[] = {
    EXTENSION(clCreateCommandQueueWithPropertiesKHR, create_by_extension, 0),
    {0},
};

cl_int traced_clRetainCommandQueue(cl_command_queue handle)
{
    BEGIN_CALL(clRetainCommandQueue, 0);
    cl_int status = call_end(driver.clRetainCommandQueue(handle));
    state_lock();
    struct queue *queue = handle_map_get(&queues, handle);
    if (queue && status == CL_SUCCESS)
        queue->references++;
    state_unlock();
    return status;
}

cl_int traced_clReleaseCommandQueue(cl_command_queue handle)
{
    collector_let_go();
    // Before the release, after which another thread may be given the same handle.
    state_lock();
    struct queue *queue = handle_map_get(&queues, handle);
    if (queue && queue->references && --queue->references == 0)
        queues_version++;
    state_unlock();
    BEGIN_CALL(clReleaseCommandQueue, 0);
    cl_int status = call_end(driver.clReleaseCommandQueue(handle));
    collector_sweep(); // some drivers finish the queue here
    return status;
}

static cl_int get_queue_info(cl_command_queue handle, cl_command_queue_info what, size_t size, void *value,
                             size_t *size_out)
{
    if (what != CL_QUEUE_PROPERTIES && what != CL_QUEUE_PROPERTIES_ARRAY)
        return driver.clGetCommandQueueInfo(handle, what, size, value, size_out);
    struct request request = request_of(handle);
    size_t changed_size;
    if (what == CL_QUEUE_PROPERTIES_ARRAY && request.list_changed &&
        driver.clGetCommandQueueInfo(handle, what, 0, NULL, &changed_size) == CL_SUCCESS)
        return answer_query(request.list.words, request.list.count * sizeof(cl_queue_properties), size, value,
                            size_out);

    cl_int status = driver.clGetCommandQueueInfo(handle, what, size, value, size_out);
    if (status == CL_SUCCESS && value && what == CL_QUEUE_PROPERTIES && request.profiling_hidden)
        *(uint8_t *)value &= (uint8_t)~PROFILING; // little-endian, and the program's buffer need not be aligned
    return status;
}

cl_int traced_clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info what, size_t size, void *value,
                                    size_t *size_out)
{
    if (what == CL_QUEUE_REFERENCE_COUNT)
        collector_let_go();
    BEGIN_CALL(clGetCommandQueueInfo, 0);
    return call_end(get_queue_info(handle, what, size, value, size_out));
}

cl_int traced_clSetCommandQueueProperty(cl_command_queue handle, cl_command_queue_properties properties, cl_bool enable,
                                        cl_command_queue_properties *old)
{
    BEGIN_CALL(clSetCommandQueueProperty, 0);
    cl_command_queue_properties passed = enable ? properties : properties & ~PROFILING;
    cl_int status = call_end(driver.clSetCommandQueueProperty(handle, passed, enable, old));
    state_lock();
    struct queue *queue = handle_map_get(&queues, handle);
    if (queue && status == CL_SUCCESS) {
        if (old && queue->request.profiling_hidden)
            *old &= ~PROFILING;
        if (properties & PROFILING) {
            queue->request.profiling_hidden = !enable;
            any_profiling_hidden = true;
        }
        if (enable && (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
            queue->stream.out_of_order = true;
        queues_version++;
    }
    state_unlock();
    return status;
}
