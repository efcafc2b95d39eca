// A kernel's handle is its name. One whose name has "spin" runs for as many ns as its first argument says.
#include "fake_graphs.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define LAUNCH_LATENCY_NS 20000
#define ALLOCATIONS_MAX 64

static const struct fake_tool *_Atomic tool;
static _Atomic pid_t started_in;
static _Atomic uint32_t last_correlation, last_stream = 12;
static _Atomic int captures;
static struct CUctx_st contexts[FAKE_DEVICE_COUNT] = {{0, 1, {0, 7, 0, NULL}}, {1, 2, {1, 7, 0, NULL}}};
static _Thread_local struct {
    CUcontext context;
    uint32_t depth, correlation;
    bool forbidden;
} thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t idle_ns[FAKE_DEVICE_COUNT];
static struct fake_work allocations[ALLOCATIONS_MAX];

void fake_refuse(const char *what)
{
    fprintf(stderr, "fake CUDA: %s\n", what);
    _exit(99);
}

bool fake_has_fault(const char *fault)
{
    const char *faults = getenv("FAKE_CUDA");
    return faults && strstr(faults, fault);
}

void fake_forbid_driver_calls(bool forbidden)
{
    thread.forbidden = forbidden;
}

static unsigned (*count_kernel)(const struct fake_work *kernel);

void fake_count_kernels(unsigned (*count)(const struct fake_work *kernel))
{
    count_kernel = count;
}

struct fake_tally fake_tally;
_Atomic uint64_t fake_released_ns;

bool fake_attach(const struct fake_tool *attached)
{
    if (attached && tool && tool != attached)
        return false;
    tool = attached;
    return true;
}

bool fake_has_started(void)
{
    return started_in != 0;
}

void fake_announce(CUpti_CallbackId id, void *descriptor)
{
    if (tool)
        tool->resource(id, &(CUpti_ResourceData){.context = thread.context, .resourceDescriptor = descriptor});
}

uint64_t fake_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

void fake_sleep_until(uint64_t ns)
{
    struct timespec until = {(time_t)(ns / 1000000000U), (long)(ns % 1000000000U)};
    while (fake_now_ns() < ns)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

// A nested call shares the outer one's correlation.
void fake_enter(struct fake_call *call, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *parameters)
{
    if (thread.forbidden)
        fake_refuse("the driver was called while CUPTI held its locks");
    if (!thread.depth++)
        thread.correlation = fake_has_fault("no_ids") ? 0 : ++last_correlation;
    *call = (struct fake_call){.domain = domain, .id = id};
    call->data = (CUpti_CallbackData){.callbackSite = CUPTI_API_ENTER,
                                      .functionParams = parameters,
                                      .context = thread.context,
                                      .correlationData = &call->shared,
                                      .correlationId = thread.correlation};
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
        call->data.symbolName = (const char *)((const cuLaunchKernel_params *)parameters)->f;
    if (tool)
        tool->call(domain, id, &call->data);
}

int fake_leave(struct fake_call *call, int result)
{
    call->data.callbackSite = CUPTI_API_EXIT;
    call->data.functionReturnValue = &result;
    call->data.context = thread.context;
    if (tool)
        tool->call(call->domain, call->id, &call->data);
    call->data.functionReturnValue = NULL;
    thread.depth--;
    return result;
}

static void inject(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    if (fake_has_fault("wrap"))
        last_correlation = UINT32_MAX - 50;
    if (initialize && initialize() != 1)
        fake_refuse("InitializeInjection must return 1");
    started_in = getpid();
    fake_announce(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL);
}

static CUresult check_started(void)
{
    return started_in == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult initialize(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, inject);
    return fake_has_fault("no_device") ? CUDA_ERROR_NO_DEVICE : check_started();
}

CUresult cuInit(unsigned flags)
{
    DRIVER(cuInit, initialize(), flags);
}

CUresult fake_start(void)
{
    CUresult result = started_in ? check_started() : cuInit(0);
    if (result == CUDA_SUCCESS && !thread.context)
        thread.context = &contexts[0];
    return result;
}

CUresult fake_set_device(int device)
{
    if (device < 0 || device >= FAKE_DEVICE_COUNT)
        return CUDA_ERROR_INVALID_DEVICE;
    thread.context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    DRIVER(cuDriverGetVersion, (*version = fake_has_fault("driver_12") ? 12040 : 13000, 0), version);
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = error == CUDA_ERROR_INVALID_VALUE ? "CUDA_ERROR_INVALID_VALUE" : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// ---- Devices

CUresult cuDeviceGetCount(int *count)
{
    DRIVER(cuDeviceGetCount, (*count = FAKE_DEVICE_COUNT, check_started()), count);
}

CUresult cuDeviceGet(CUdevice *device, int number)
{
    DRIVER(cuDeviceGet, (*device = number, check_started()), device, number);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, (size_t)size, "Fake H100 %d%s", device, fake_has_fault("instance") ? " MIG 3g.40gb" : "");
    DRIVER(cuDeviceGetName, check_started(), name, size, device);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    DRIVER(cuDeviceTotalMem_v2, (*bytes = (size_t)80 << 30, check_started()), bytes, device);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    for (int i = 0; i < 16; i++)
        uuid->bytes[i] = (char)(0x11 * i + device);
    DRIVER(cuDeviceGetUuid_v2, check_started(), uuid, device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    static const int h100[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 49152,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 233472,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 232448,
    };
    int answer = attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED ? fake_has_fault("mps") : h100[attribute];
    // No real machine has this domain.
    if (attribute == CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID || attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)
        answer = fake_has_fault("no_pci") ? 0 : attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? 0x17 + device : 0xfa4e;
    DRIVER(cuDeviceGetAttribute, (*value = answer, check_started()), value, attribute, device);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = thread.context;
    return check_started();
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    DRIVER(cuCtxGetDevice, (*device = (int)thread.context->device, check_started()), device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    bool is_taken = fake_has_fault("all_busy") || (device == 0 && fake_has_fault("first_busy"));
    DRIVER(cuDevicePrimaryCtxRetain,
           (*context = &contexts[device], is_taken ? CUDA_ERROR_INVALID_DEVICE : check_started()), context, device);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    DRIVER(cuCtxSetCurrent, (thread.context = context, check_started()), context);
}

// ---- Modules. A module's handle is its PTX.

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = (CUmodule)image;
    DRIVER(cuModuleLoadData, fake_has_fault("no_compiler") ? CUDA_ERROR_JIT_COMPILER_NOT_FOUND : check_started(),
           module, image);
}

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name)
{
    *kernel = (CUfunction)name;
    DRIVER(cuModuleGetFunction, strstr((const char *)module, name) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND, kernel,
           module, name);
}

// ---- Work

CUstream fake_stream(CUstream stream)
{
    return stream ? stream : &thread.context->null_stream;
}

CUstream fake_new_stream(void)
{
    CUstream stream = malloc(sizeof *stream);
    *stream = (struct CUstream_st){thread.context->device, ++last_stream, 0, NULL};
    return stream;
}

void fake_count_captures(int change)
{
    captures += change;
}

bool fake_is_capturing(void)
{
    return captures > 0;
}

static void report(struct fake_work *work)
{
    work->correlation = thread.correlation;
    if (tool)
        tool->work(work);
}

CUresult fake_submit(CUstream stream, struct fake_work work)
{
    stream = fake_stream(stream);
    if (stream->capture) {
        fake_capture(stream, work);
        return CUDA_SUCCESS;
    }
    pthread_mutex_lock(&lock);
    uint64_t earliest_ns = fake_now_ns() + LAUNCH_LATENCY_NS;
    work.device = stream->device;
    work.stream = stream->id;
    work.start_ns = stream->free_ns > earliest_ns ? stream->free_ns : earliest_ns;
    stream->free_ns = work.start_ns + work.duration_ns;
    if (stream->free_ns > idle_ns[work.device])
        idle_ns[work.device] = stream->free_ns;
    pthread_mutex_unlock(&lock);
    report(&work);
    if (fake_has_fault("launch_blocking"))
        fake_sleep_until(work.start_ns + work.duration_ns);
    return CUDA_SUCCESS;
}

// The last kernel that was given a wish.
static struct {
    CUfunction kernel;
    unsigned wish;
} carveout;

static CUresult set_attribute(CUfunction kernel, CUfunction_attribute attribute, int value)
{
    if (attribute != CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
        return CUDA_SUCCESS;
    carveout.kernel = kernel;
    carveout.wish = (unsigned)(value + 1);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute attribute, int value)
{
    DRIVER(cuFuncSetAttribute, set_attribute(kernel, attribute, value), kernel, attribute, value);
}

// By the programming guide, a wish is rounded up to a size that an H100 has and that holds one block.
static unsigned carve_out(const struct fake_work *work)
{
    static const unsigned sizes_kib[] = {8, 16, 32, 64, 100, 132, 164, 196, 228};
    unsigned wish = work->carveout_wish ? (228U << 10) * (work->carveout_wish - 1) / 100 : 228U << 10;
    size_t i = 0;
    while (sizes_kib[i] < 228 &&
           (sizes_kib[i] << 10 < wish || sizes_kib[i] << 10 < work->dynamic_shared + FAKE_STATIC_SHARED + 1024))
        i++;
    return sizes_kib[i] << 10;
}

// A cluster lies within one group of units. These groups give the counts that real H100s report: with a block on each
// unit, 66 clusters of two and 30 of four.
static unsigned count_clusters(const struct fake_work *work)
{
    static const unsigned groups[] = {18, 18, 18, 18, 18, 18, 16, 8};
    unsigned warps = (work->block[0] * work->block[1] * work->block[2] + 31) / 32, count = 0;
    unsigned blocks = work->carveout_bytes / (work->dynamic_shared + FAKE_STATIC_SHARED + 1024);
    unsigned by_registers = 16384 / (FAKE_REGISTERS * 32) * 4 / warps;
    blocks = blocks < by_registers ? blocks : by_registers;
    blocks = blocks < 32 ? blocks : 32;
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        count += groups[i] * blocks / (work->cluster[0] * work->cluster[1] * work->cluster[2]);
    return count;
}

static CUresult launch(const cuLaunchKernel_params *launched, const CUlaunchAttributeValue *cluster)
{
    struct fake_work work = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                             .name = (const char *)launched->f,
                             .duration_ns = 2000,
                             .grid = {launched->gridDimX, launched->gridDimY, launched->gridDimZ},
                             .block = {launched->blockDimX, launched->blockDimY, launched->blockDimZ},
                             .dynamic_shared = launched->sharedMemBytes};
    if (fake_has_fault("crash_always") || (tool && fake_has_fault("crash_with_tool")))
        abort();
    while (fake_has_fault("hang"))
        pause();
    if (work.block[0] * work.block[1] * work.block[2] > 1024)
        return CUDA_ERROR_INVALID_VALUE;
    work.carveout_wish = launched->f == carveout.kernel ? carveout.wish : 0;
    work.carveout_bytes = carve_out(&work);
    if (cluster) {
        memcpy(work.cluster, &cluster->clusterDim, sizeof work.cluster);
        work.active_clusters = count_clusters(&work);
    }
    if (strstr(work.name, "spin"))
        memcpy(&work.duration_ns, launched->kernelParams[0], sizeof work.duration_ns);
    work.device = fake_stream(launched->hStream)->device;
    for (unsigned runs = count_kernel ? count_kernel(&work) : 1; runs > 1; runs--)
        fake_submit(launched->hStream, work);
    return fake_submit(launched->hStream, work);
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **arguments,
                        void **extra)
{
    DRIVER(cuLaunchKernel, launch(&parameters, NULL), kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
           stream, arguments, extra);
}

static CUresult launch_with(const CUlaunchConfig *config, CUfunction kernel, void **arguments)
{
    const CUlaunchAttributeValue *cluster = NULL;
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            cluster = &config->attrs[i].value;
    return launch(&(cuLaunchKernel_params){kernel, config->gridDimX, config->gridDimY, config->gridDimZ,
                                           config->blockDimX, config->blockDimY, config->blockDimZ,
                                           config->sharedMemBytes, config->hStream, arguments, NULL},
                  cluster);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel, void **arguments, void **extra)
{
    DRIVER(cuLaunchKernelEx, launch_with(config, kernel, arguments), config, kernel, arguments, extra);
}

static CUresult query(const uint64_t *ns)
{
    pthread_mutex_lock(&lock);
    bool is_done = *ns <= fake_now_ns();
    pthread_mutex_unlock(&lock);
    return !is_done ? CUDA_ERROR_NOT_READY : fake_has_fault("bad_address") ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    DRIVER(cuStreamQuery, query(&fake_stream(stream)->free_ns), stream);
}

CUresult cuEventQuery(CUevent event)
{
    DRIVER(cuEventQuery, query(&event->at_ns), event);
}

static CUresult wait_until(const uint64_t *ns)
{
    pthread_mutex_lock(&lock);
    uint64_t until_ns = *ns;
    pthread_mutex_unlock(&lock);
    fake_sleep_until(until_ns);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    DRIVER(cuStreamSynchronize, wait_until(&fake_stream(stream)->free_ns), stream);
}

// CUPTI gives no parameters for a function that has none.
CUresult cuCtxSynchronize(void)
{
    struct fake_call call;
    fake_enter(&call, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, NULL);
    return fake_leave(&call, wait_until(&idle_ns[thread.context->device]));
}

// ---- Memory. Only one thread allocates.

static struct fake_work *allocation_at(const void *pointer)
{
    for (size_t i = 0; i < ALLOCATIONS_MAX; i++)
        if (allocations[i].address == (uintptr_t)pointer)
            return &allocations[i];
    return NULL;
}

CUpti_ActivityMemoryKind fake_memory_kind(const void *pointer)
{
    const struct fake_work *allocation = allocation_at(pointer);
    return allocation ? allocation->from : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

CUresult fake_allocate(void **pointer, size_t bytes, CUpti_ActivityMemoryKind kind)
{
    struct fake_work *allocation = allocation_at(NULL);
    if (!allocation || bytes > (size_t)80 << 30)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *pointer = calloc(1, bytes);
    *allocation = (struct fake_work){.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
                                     .device = thread.context->device,
                                     .start_ns = fake_now_ns(),
                                     .bytes = bytes,
                                     .address = (uintptr_t)*pointer,
                                     .from = kind};
    report(allocation);
    return CUDA_SUCCESS;
}

CUresult fake_free(void *pointer)
{
    struct fake_work *allocation = allocation_at(pointer);
    if (!pointer || !allocation)
        return pointer ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    allocation->frees = true;
    allocation->start_ns = fake_now_ns();
    report(allocation);
    allocation->address = 0;
    free(pointer);
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    DRIVER(cuMemAlloc_v2, fake_allocate((void **)address, bytes, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE), address, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    DRIVER(cuMemAllocManaged, fake_allocate((void **)address, bytes, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED), address,
           bytes, flags);
}

// An allocation's `peer_device` is 1 more than the device that has its pages. They move 2 MiB at a time.
CUresult fake_migrate(const void *pointer, size_t bytes, int device)
{
    struct fake_work *allocation = allocation_at(pointer);
    if (!allocation || allocation->from != CUPTI_ACTIVITY_MEMORY_KIND_MANAGED)
        return CUDA_ERROR_INVALID_VALUE;
    int from = (int)allocation->peer_device - 1;
    allocation->peer_device = (uint32_t)(device + 1);
    for (size_t done = 0; done < bytes && from != device; done += 2 << 20) {
        struct fake_work work = {.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
                                 .direction = from < 0 ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
                                              : device < 0
                                                  ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH
                                                  : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
                                 .device = (uint32_t)device,
                                 .peer_device = (uint32_t)from,
                                 .address = allocation->address + done,
                                 .bytes = bytes - done < 2 << 20 ? bytes - done : 2 << 20,
                                 .start_ns = fake_now_ns()};
        work.duration_ns = work.bytes / 16;
        fake_sleep_until(work.start_ns + work.duration_ns);
        report(&work);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char value, size_t bytes)
{
    struct fake_work work = {.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                             .duration_ns = 2000,
                             .bytes = bytes,
                             .to = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE};
    DRIVER(cuMemsetD8_v2, fake_submit(NULL, work), address, value, bytes);
}
