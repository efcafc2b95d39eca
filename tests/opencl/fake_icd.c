// An OpenCL driver with a clock that misbehaves on request. A kernel runs for exactly 50 microseconds of host time,
// inside the next call that waits on its queue. Its name can change that: "stuck" never runs, "backwards" ends before
// it starts, "faulty" ends in an error, and "untimed" has no times.
//
//   FAKE_START_NS    what the clock reads when the first queue is made
//   FAKE_DRIFT_PPM   how much faster than the host's it runs
//   FAKE_CLOCK_BITS  where it wraps
//   FAKE_RESOLUTION  its stated resolution
//   FAKE_DEVICES     1 or 2
//   FAKE_PCI         their address, such as 0000:03:00.0; with no domain it is given as ROCm's driver does
#include "fake_icd.h"

#include "spool/ticks.h"
#include "vendor/opencl_api.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name)
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define KERNEL_NS 50000
#define GIVE(type, answer) give(&(type){answer}, sizeof(type), size, value, size_out)
#define GIVE_TEXT(text) give(text, strlen(text) + 1, size, value, size_out)

static const cl_icd_dispatch dispatch;

static struct plain {
    const cl_icd_dispatch *dispatch;
} the_platform = {&dispatch}, the_devices[2] = {{&dispatch}, {&dispatch}}, the_context = {&dispatch},
  the_program = {&dispatch};

struct _cl_kernel {
    const cl_icd_dispatch *dispatch;
    char name[32];
};

struct _cl_command_queue {
    const cl_icd_dispatch *dispatch;
    cl_device_id device;
    cl_command_queue_properties properties;
    cl_event oldest, newest; // of those that are still to run
};

struct _cl_event {
    const cl_icd_dispatch *dispatch;
    cl_command_queue queue;
    cl_event next;
    _Atomic cl_int status, references;
    struct _cl_kernel kernel;
    cl_ulong times[4];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic cl_long live_events;
// LeakSanitizer in GCC 12 sometimes crashes on thread storage that is allocated lazily.
static _Thread_local cl_long status_queries __attribute__((tls_model("initial-exec")));
static struct _cl_command_queue queues[64];
static size_t queue_count;
static uint64_t host_origin, device_origin, clock_mask;
static int64_t drift_ppm;

static uint64_t setting(const char *name, uint64_t absent)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : absent;
}

static cl_ulong device_time(uint64_t host_ns)
{
    int64_t elapsed = (int64_t)(host_ns - host_origin);
    return (device_origin + (uint64_t)(elapsed + elapsed * drift_ppm / 1000000)) & clock_mask;
}

static uint64_t now(void)
{
    return clock_read_ns(CLOCK_MONOTONIC_RAW);
}

static cl_int give(const void *answer, size_t answer_size, size_t size, void *value, size_t *size_out)
{
    if (value && size < answer_size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, answer, answer_size);
    if (size_out)
        *size_out = answer_size;
    return CL_SUCCESS;
}

static void *made(void *object, cl_int *status)
{
    if (status)
        *status = CL_SUCCESS;
    return object;
}

static cl_int get_platforms(cl_uint size, cl_platform_id *platforms, cl_uint *count)
{
    if (platforms)
        *platforms = (cl_platform_id)&the_platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_uint what, size_t size, void *value, size_t *size_out)
{
    switch (what) {
    case FAKE_LIVE_EVENTS:
        return GIVE(cl_long, live_events);
    case FAKE_RUN:
        (*(void (**)(void))value)();
        return CL_SUCCESS;
    case FAKE_STATUS_QUERIES:
        return GIVE(cl_long, status_queries);
    case CL_PLATFORM_EXTENSIONS:
        return GIVE_TEXT("cl_khr_icd");
    case CL_PLATFORM_VERSION:
        return GIVE_TEXT("OpenCL 1.2 fake");
    default:
        return GIVE_TEXT("Fake");
    }
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint size, cl_device_id *devices,
                          cl_uint *count)
{
    cl_uint offered = setting("FAKE_DEVICES", 1) > 1 ? 2 : 1;
    for (cl_uint i = 0; devices && i < size && i < offered; i++)
        devices[i] = (cl_device_id)&the_devices[i];
    if (count)
        *count = offered;
    return CL_SUCCESS;
}

static cl_int give_address(cl_uint what, size_t size, void *value, size_t *size_out)
{
    cl_uint parts[4] = {0}, count = 0;
    for (char *rest = getenv("FAKE_PCI"); rest && *rest && count < 4; rest += *rest != 0)
        parts[count++] = (cl_uint)strtoul(rest, &rest, 16);
    if (count == 4 && what == CL_DEVICE_PCI_BUS_INFO_KHR)
        return give(&(cl_device_pci_bus_info_khr){parts[0], parts[1], parts[2], parts[3]},
                    sizeof(cl_device_pci_bus_info_khr), size, value, size_out);
    const cl_uchar topology[24] = {1, [21] = (cl_uchar)parts[0], (cl_uchar)parts[1], (cl_uchar)parts[2]};
    return count == 3 && what == CL_DEVICE_TOPOLOGY_AMD ? give(topology, sizeof topology, size, value, size_out)
                                                        : CL_INVALID_VALUE;
}

static cl_int device_info(cl_device_id device, cl_uint what, size_t size, void *value, size_t *size_out)
{
    switch (what) {
    case CL_DEVICE_NAME:
        return GIVE_TEXT("Fake GPU");
    case CL_DEVICE_VENDOR:
        return GIVE_TEXT("Nobody");
    case CL_DEVICE_TYPE:
        return GIVE(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_PLATFORM:
        return GIVE(cl_platform_id, (cl_platform_id)&the_platform);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
        return GIVE(cl_uint, 12);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY:
        return GIVE(cl_uint, 1500);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return GIVE(cl_ulong, 8589934592);
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION:
        return GIVE(size_t, setting("FAKE_RESOLUTION", 1));
    default:
        return give_address(what, size, value, size_out);
    }
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status)
{
    return made(&the_context, status);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                     cl_int *status)
{
    pthread_mutex_lock(&lock);
    if (!queue_count) {
        host_origin = now();
        device_origin = setting("FAKE_START_NS", 1000);
        drift_ppm = (int64_t)setting("FAKE_DRIFT_PPM", 0);
        clock_mask = UINT64_MAX >> (64 - setting("FAKE_CLOCK_BITS", 64));
    }
    cl_command_queue queue = &queues[queue_count++];
    *queue = (struct _cl_command_queue){.dispatch = &dispatch, .device = device, .properties = properties};
    pthread_mutex_unlock(&lock);
    return made(queue, status);
}

static cl_int queue_info(cl_command_queue queue, cl_uint what, size_t size, void *value, size_t *size_out)
{
    if (what == CL_QUEUE_DEVICE)
        return GIVE(cl_device_id, queue->device);
    if (what == CL_QUEUE_CONTEXT)
        return GIVE(cl_context, (cl_context)&the_context);
    return what == CL_QUEUE_PROPERTIES ? GIVE(cl_command_queue_properties, queue->properties) : CL_INVALID_VALUE;
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts, const size_t *sizes,
                                 cl_int *status)
{
    return made(&the_program, status);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void (*notify)(cl_program, void *), void *data)
{
    return CL_SUCCESS;
}

static cl_int program_info(cl_program program, cl_uint what, size_t size, void *value, size_t *size_out)
{
    return CL_INVALID_VALUE;
}

// The lowest free handle, so that a released one is given out again at once.
static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status)
{
    static struct _cl_kernel kernels[64];
    pthread_mutex_lock(&lock);
    cl_kernel kernel = kernels;
    while (kernel->dispatch)
        kernel++;
    kernel->dispatch = &dispatch;
    snprintf(kernel->name, sizeof kernel->name, "%s", name);
    pthread_mutex_unlock(&lock);
    return made(kernel, status);
}

static cl_int release_kernel(cl_kernel kernel)
{
    pthread_mutex_lock(&lock);
    kernel->dispatch = NULL;
    pthread_mutex_unlock(&lock);
    return CL_SUCCESS;
}

static cl_int kernel_info(cl_kernel kernel, cl_uint what, size_t size, void *value, size_t *size_out)
{
    return what == CL_KERNEL_FUNCTION_NAME ? GIVE_TEXT(kernel->name) : CL_INVALID_VALUE;
}

static cl_int group_info(cl_kernel kernel, cl_device_id device, cl_uint what, size_t size, void *value,
                         size_t *size_out)
{
    return GIVE(cl_ulong, what == CL_KERNEL_LOCAL_MEM_SIZE ? 2048 : 96);
}

static cl_int retain_event(cl_event event)
{
    event->references++;
    return CL_SUCCESS;
}

static cl_int release_event(cl_event event)
{
    if (--event->references == 0) {
        live_events--;
        free(event);
    }
    return CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint wait_count, const cl_event *waits,
                     cl_event *event_out)
{
    int runs = strcmp(kernel->name, "stuck") != 0, references = runs + (event_out != NULL);
    if (!references)
        return CL_SUCCESS;
    cl_event event = malloc(sizeof *event);
    *event = (struct _cl_event){&dispatch, queue, NULL, CL_QUEUED, references, *kernel, {device_time(now())}};
    live_events++;
    if (event_out)
        *event_out = event;
    if (runs) {
        pthread_mutex_lock(&lock);
        *(queue->oldest ? &queue->newest->next : &queue->oldest) = event;
        queue->newest = event;
        pthread_mutex_unlock(&lock);
    }
    return CL_SUCCESS;
}

static void run(cl_event event)
{
    int backwards = strcmp(event->kernel.name, "backwards") == 0;
    event->times[1] = device_time(now());
    uint64_t start = now();
    while (now() < start + KERNEL_NS) {
    }
    event->times[2 + backwards] = device_time(start);
    event->times[3 - backwards] = device_time(start + KERNEL_NS);
    event->status = strcmp(event->kernel.name, "faulty") == 0 ? CL_OUT_OF_RESOURCES : CL_COMPLETE;
    release_event(event);
}

static cl_int finish(cl_command_queue queue)
{
    pthread_mutex_lock(&lock);
    for (cl_event event; (event = queue->oldest);) {
        queue->oldest = event->next;
        run(event);
    }
    pthread_mutex_unlock(&lock);
    return CL_SUCCESS;
}

static cl_int wait_for(cl_uint count, const cl_event *events)
{
    for (cl_uint i = 0; i < count; i++)
        finish(events[i]->queue);
    return CL_SUCCESS;
}

static cl_int event_info(cl_event event, cl_uint what, size_t size, void *value, size_t *size_out)
{
    if (what == CL_EVENT_COMMAND_QUEUE)
        return GIVE(cl_command_queue, event->queue);
    status_queries++;
    return what == CL_EVENT_COMMAND_EXECUTION_STATUS ? GIVE(cl_int, event->status) : CL_INVALID_VALUE;
}

static cl_int event_time(cl_event event, cl_uint what, size_t size, void *value, size_t *size_out)
{
    if (event->status != CL_COMPLETE || !(event->queue->properties & CL_QUEUE_PROFILING_ENABLE) ||
        strcmp(event->kernel.name, "untimed") == 0)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return GIVE(cl_ulong, event->times[what - CL_PROFILING_COMMAND_QUEUED]);
}

// ---- Extensions

// Every command takes as long as a kernel. A driver cannot run another's queue.
static cl_int enqueue(cl_command_queue queue, cl_event *event)
{
    if (queue->dispatch != &dispatch)
        return CL_INVALID_COMMAND_QUEUE;
    return launch(queue, &(struct _cl_kernel){.name = "command"}, 1, NULL, NULL, NULL, 0, NULL, event);
}

static void *allocate(cl_context context, cl_device_id device, const cl_mem_properties_intel *properties, size_t size,
                      cl_uint alignment, cl_int *status)
{
    return made(malloc(size), status);
}

static cl_int free_memory(cl_context context, void *address)
{
    free(address);
    return CL_SUCCESS;
}

static cl_int copy(cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size,
                   cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    cl_int status = enqueue(queue, event);
    return status || !blocking ? status : finish(queue);
}

static cl_command_buffer_khr create_commands(cl_uint count, const cl_command_queue *list,
                                             const cl_command_buffer_properties_khr *properties, cl_int *status)
{
    return made(list[0], status);
}

static cl_int run_commands(cl_uint count, cl_command_queue *list, cl_command_buffer_khr buffer, cl_uint wait_count,
                           const cl_event *waits, cl_event *event)
{
    return enqueue(count ? list[0] : (cl_command_queue)buffer, event);
}

static cl_int novelty(cl_command_queue queue, float ratio, long a, long b, long c, long d, long e, long f, double scale,
                      long g, double *sum)
{
    if (!sum)
        return CL_INVALID_VALUE;
    *sum = (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g) * ratio + scale;
    return enqueue(queue, NULL);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    return kernel->dispatch == &dispatch ? CL_SUCCESS : CL_INVALID_KERNEL;
}

static void *find_extension(cl_platform_id platform, const char *name)
{
#define OFFER(function, definition)                                                                                    \
    if (strcmp(name, #function) == 0)                                                                                  \
    return (void *)(__typeof__(&(function))){definition}
    OFFER(clDeviceMemAllocINTEL, allocate);
    OFFER(clMemFreeINTEL, free_memory);
    OFFER(clEnqueueMemcpyINTEL, copy);
    OFFER(clCreateCommandBufferKHR, create_commands);
    OFFER(clEnqueueCommandBufferKHR, run_commands);
    OFFER(clEnqueueNoveltyFAKE, novelty);
    return NULL;
}

static const cl_icd_dispatch dispatch = {
    .clGetExtensionFunctionAddressForPlatform = find_extension,
    .clGetPlatformIDs = get_platforms,
    .clGetPlatformInfo = platform_info,
    .clGetDeviceIDs = get_devices,
    .clGetDeviceInfo = device_info,
    .clCreateContext = create_context,
    .clCreateCommandQueue = create_queue,
    .clGetCommandQueueInfo = queue_info,
    .clCreateProgramWithSource = create_program,
    .clBuildProgram = build,
    .clGetProgramInfo = program_info,
    .clCreateKernel = create_kernel,
    .clReleaseKernel = release_kernel,
    .clSetKernelArg = set_argument,
    .clGetKernelInfo = kernel_info,
    .clGetKernelWorkGroupInfo = group_info,
    .clEnqueueNDRangeKernel = launch,
    .clFinish = finish,
    .clWaitForEvents = wait_for,
    .clRetainEvent = retain_event,
    .clReleaseEvent = release_event,
    .clGetEventInfo = event_info,
    .clGetEventProfilingInfo = event_time,
};

__attribute__((visibility("default"))) void *clGetExtensionFunctionAddress(const char *name)
{
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0)
        return (void *)get_platforms;
    return strcmp(name, "clGetPlatformInfo") == 0 ? (void *)platform_info : NULL;
}
// NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name)
