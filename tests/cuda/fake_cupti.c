// CUPTI as its headers describe it. A record takes its place in a buffer at the launch and gets its times when the
// work has ended, and only a forced flush returns a buffer with an incomplete record. FAKE_CUDA lists faults to add.
//
// NVIDIA does not say what a buffer shows while CUPTI has it. Here each flush fills in the times of work that has
// ended. The faults whose names begin with "held_" are the other things that it might do.
#include "fake.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
typedef CUpti_ActivityMemcpy6 copy_record;
typedef CUpti_ActivityMemory4 memory_record;
typedef CUpti_ActivityOverhead3 overhead_record;
typedef CUpti_ActivityUnifiedMemoryCounter3 migration_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityMemory3 memory_record;
typedef CUpti_ActivityOverhead overhead_record;
typedef CUpti_ActivityUnifiedMemoryCounter2 migration_record;
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define FAULT_PERIOD 10 // a fault of kernels strikes every tenth

static const char *const driver_names[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
#include <driver_names.inc>
};
static const char *const runtime_names[CUPTI_RUNTIME_TRACE_CBID_SIZE] = {
#include <runtime_names.inc>
};

struct buffer {
    struct buffer *next;
    uint8_t *data;
    size_t size, used, count;
    bool full;
    uint64_t complete_ns;
    struct fake_work work[];
};

struct clock_pair {
    uint64_t ns, ticks;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *buffers; // newest first
static _Atomic size_t dropped;
static _Atomic unsigned flushes, kernels;
static _Atomic(CUpti_CallbackFunc) callback;
static void *_Atomic user_data;
static _Atomic bool callback_enabled[8][1024], kind_enabled[CUPTI_ACTIVITY_KIND_COUNT], any_kind_enabled;
static bool system_thread_ids, migration_enabled[CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_COUNT];
static int64_t clock_lead_ns;
static _Atomic uint64_t stepped_at_ns;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc read_clock;
static struct clock_pair first_pair;
static pid_t owner;
static _Atomic bool was_refused, is_gone;
static _Thread_local bool in_buffer_callback;

static void check_use(void)
{
    if (was_refused)
        fake_refuse("CUPTI was called by a client that it had refused");
    if (is_gone)
        fake_refuse("CUPTI was called after its end");
    if (owner && owner != getpid())
        fake_refuse("CUPTI was called in a forked child");
}

static void destroy(void)
{
    is_gone = true;
    if (getenv("FAKE_CUPTI_FLUSHES") && owner == getpid())
        printf("flushes %u\n", flushes);
}

__attribute__((constructor)) static void construct(void)
{
    struct timespec now;
    clock_gettime(fake_has_fault("wsl") ? CLOCK_MONOTONIC_RAW : CLOCK_REALTIME, &now);
    clock_lead_ns = now.tv_sec * 1000000000 + now.tv_nsec - (int64_t)fake_now_ns();
    atexit(destroy);
}

// ---- Records

static size_t record_size(CUpti_ActivityKind kind)
{
    static const size_t sizes[CUPTI_ACTIVITY_KIND_COUNT] = {
        [CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = sizeof(kernel_record),
        [CUPTI_ACTIVITY_KIND_KERNEL] = sizeof(kernel_record),
        [CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER] = sizeof(migration_record),
        [CUPTI_ACTIVITY_KIND_MEMCPY] = sizeof(copy_record),
        [CUPTI_ACTIVITY_KIND_MEMCPY2] = sizeof(CUpti_ActivityMemcpyPtoP4),
        [CUPTI_ACTIVITY_KIND_MEMSET] = sizeof(CUpti_ActivityMemset4),
        [CUPTI_ACTIVITY_KIND_MEMORY2] = sizeof(memory_record),
        [CUPTI_ACTIVITY_KIND_OVERHEAD] = sizeof(overhead_record),
    };
    return sizes[kind] + (fake_has_fault("longer") ? 40 : 0);
}

// The default clock is the system's. FAKE_CLOCK_STEP_NS sets it, once the tenth kernel has been launched.
static uint64_t default_time(uint64_t ns)
{
    bool is_after_step = stepped_at_ns && ns >= stepped_at_ns;
    const char *step = getenv("FAKE_CLOCK_STEP_NS");
    uint64_t drift_ns = fake_has_fault("drift") ? ns / 5000 : 0;
    return ns + drift_ns + (uint64_t)clock_lead_ns + (uint64_t)(step && is_after_step ? strtoll(step, NULL, 10) : 0);
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    check_use();
    *timestamp = read_clock ? read_clock() : default_time(fake_now_ns());
    return CUPTI_SUCCESS;
}

static struct clock_pair read_pair(void)
{
    struct clock_pair best = {0};
    for (uint64_t attempt = 0, best_width = UINT64_MAX; attempt < 8; attempt++) {
        uint64_t before = fake_now_ns(), ticks = read_clock ? read_clock() : before, width = fake_now_ns() - before;
        if (width < best_width) {
            best_width = width;
            best = (struct clock_pair){before + width / 2, ticks};
        }
    }
    return best;
}

static uint64_t interpolate(uint64_t ns, struct clock_pair now)
{
    if (!read_clock)
        return default_time(ns);
    double rate = (double)(now.ticks - first_pair.ticks) / (double)(now.ns - first_pair.ns);
    return first_pair.ticks + (uint64_t)((double)(ns - first_pair.ns) * rate);
}

#define DEVICE_FIELDS                                                                                                  \
    .kind = work->kind, .start = start, .end = end, .deviceId = work->device, .contextId = work->device + 1,           \
    .streamId = work->stream, .correlationId = work->correlation, .graphId = work->graph, .graphNodeId = work->node
#define COPY_FIELDS .copyKind = work->direction, .srcKind = work->from, .dstKind = work->to, .bytes = work->bytes

static void write_kernel(void *place, const struct fake_work *work, uint64_t start, uint64_t end)
{
    if (work->address % FAULT_PERIOD == 0) {
        end = fake_has_fault("backwards") ? start - 1 : fake_has_fault("future") ? end + (UINT64_C(1) << 50) : end;
        start = fake_has_fault("ancient") ? 1 : start;
        if (fake_has_fault("untimed"))
            start = end = 0;
    }
    // The release notes give these faults: the first from 12.6 Update 2 to 13.0.
    if (fake_has_fault("no_timer") || (read_clock && fake_has_fault("clock_callback")) ||
        (work->graph && work->kind == CUPTI_ACTIVITY_KIND_KERNEL))
        start = end = 0;
    *(kernel_record *)place =
        (kernel_record){DEVICE_FIELDS,
                        .name = work->name,
                        .gridId = (int64_t)work->address,
                        .gridX = (int)work->grid[0],
                        .gridY = (int)work->grid[1],
                        .gridZ = (int)work->grid[2],
                        .blockX = (int)work->block[0],
                        .blockY = (int)work->block[1],
                        .blockZ = (int)work->block[2],
                        .registersPerThread = FAKE_REGISTERS,
                        .staticSharedMemory = FAKE_STATIC_SHARED,
                        .dynamicSharedMemory = (int)work->dynamic_shared,
                        .isSharedMemoryCarveoutRequested = work->carveout_wish != 0,
                        .sharedMemoryCarveoutRequested = (uint8_t)(work->carveout_wish ? work->carveout_wish - 1 : 0),
                        .sharedMemoryExecuted = work->carveout_bytes,
                        .clusterX = work->cluster[0],
                        .clusterY = work->cluster[1],
                        .clusterZ = work->cluster[2],
                        .maxActiveClusters = work->active_clusters,
                        .localMemoryPerThread = 8};
}

static void write_record(void *place, const struct fake_work *work, struct clock_pair now)
{
    bool ended = work->start_ns + work->duration_ns <= now.ns;
    uint64_t start = ended ? interpolate(work->start_ns, now) : 0;
    uint64_t end = ended ? interpolate(work->start_ns + work->duration_ns, now) : 0;
    memset(place, 0xa5, record_size(work->kind));
    if (work->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || work->kind == CUPTI_ACTIVITY_KIND_KERNEL)
        write_kernel(place, work, start, end);
    else if (work->kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)
        *(migration_record *)place = (migration_record){.kind = work->kind,
                                                        .counterKind = work->direction,
                                                        .value = work->bytes,
                                                        .start = start,
                                                        .end = end,
                                                        .address = work->address,
                                                        .srcId = work->peer_device,
                                                        .dstId = work->device,
                                                        .streamId = UINT32_MAX};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        *(copy_record *)place = (copy_record){DEVICE_FIELDS, COPY_FIELDS};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        *(CUpti_ActivityMemcpyPtoP4 *)place = (CUpti_ActivityMemcpyPtoP4){
            DEVICE_FIELDS, COPY_FIELDS, .srcDeviceId = work->device, .dstDeviceId = work->peer_device};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        *(CUpti_ActivityMemset4 *)place = (CUpti_ActivityMemset4){DEVICE_FIELDS, .bytes = work->bytes};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMORY2)
        *(memory_record *)place =
            (memory_record){.kind = work->kind,
                            .memoryOperationType = work->frees ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                                               : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
                            .memoryKind = work->from,
                            .address = work->address,
                            .bytes = work->bytes,
                            .timestamp = start,
                            .deviceId = work->device};
    else
        *(overhead_record *)place = (overhead_record){.kind = work->kind,
                                                      .overheadKind = (CUpti_ActivityOverheadKind)work->bytes,
                                                      .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD,
                                                      .objectId.pt = {(uint32_t)owner, work->stream},
                                                      .start = start,
                                                      .end = end};
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    check_use();
    if (!buffer)
        return CUPTI_ERROR_INVALID_PARAMETER;
    uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;
    if (next >= buffer + size)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return (*record)->kind == CUPTI_ACTIVITY_KIND_INVALID ? CUPTI_ERROR_INVALID_KIND : CUPTI_SUCCESS;
}

// ---- Buffers

static void enter_buffer_callback(bool inside)
{
    in_buffer_callback = inside;
    fake_forbid_driver_calls(inside);
}

static struct buffer *new_buffer(void)
{
    uint8_t *data = NULL;
    size_t size = 0, records_max = 0;
    enter_buffer_callback(true);
    request(&data, &size, &records_max);
    enter_buffer_callback(false);
    if (!data || (uintptr_t)data % 8 || size < 1024)
        fake_refuse("a buffer must be aligned to 8 bytes, and have room");
    for (const struct buffer *other = buffers; other; other = other->next)
        if (other->data == data)
            fake_refuse("a buffer was given twice");
    struct buffer *buffer = malloc(sizeof *buffer + size / sizeof(CUpti_ActivityOverhead) * sizeof *buffer->work);
    *buffer = (struct buffer){.next = buffers, .data = data, .size = size};
    return buffer;
}

static bool writes_in_place(void)
{
    return !fake_has_fault("held_blank") && !fake_has_fault("reverse");
}

static void append(const struct fake_work *work)
{
    if (buffers && buffers->used + record_size(work->kind) > buffers->size)
        buffers->full = true;
    if (!buffers || buffers->full)
        buffers = new_buffer();
    if (writes_in_place())
        write_record(buffers->data + buffers->used, work, (struct clock_pair){0, 0});
    buffers->work[buffers->count++] = *work;
    buffers->used += record_size(work->kind);
    if (work->start_ns + work->duration_ns > buffers->complete_ns)
        buffers->complete_ns = work->start_ns + work->duration_ns;
}

static void append_overhead(CUpti_ActivityOverheadKind cause)
{
    if (kind_enabled[CUPTI_ACTIVITY_KIND_OVERHEAD] && request)
        append(&(struct fake_work){.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
                                   .bytes = cause,
                                   .stream = system_thread_ids ? (uint32_t)gettid() : (uint32_t)pthread_self(),
                                   .start_ns = fake_now_ns() - 1000,
                                   .duration_ns = 1000});
}

static void deliver(struct buffer *buffer)
{
    struct clock_pair now = read_pair();
    uint8_t *place = buffer->data;
    for (size_t i = 0; i < buffer->count; i++) {
        const struct fake_work *work = &buffer->work[fake_has_fault("reverse") ? buffer->count - 1 - i : i];
        if (!work->has_times)
            write_record(place, work, now);
        if (fake_has_fault("unreadable") && work->name && work->address == FAULT_PERIOD)
            ((CUpti_Activity *)place)->kind = CUPTI_ACTIVITY_KIND_INVALID;
        place += record_size(work->kind);
    }
    uint8_t *again = NULL;
    size_t size = 0, records_max;
    enter_buffer_callback(true);
    if (fake_has_fault("duplicate"))
        request(&again, &size, &records_max);
    if (again && size >= buffer->used)
        memcpy(again, buffer->data, buffer->used);
    complete(NULL, 0, buffer->data, buffer->size, buffer->used);
    if (again)
        complete(NULL, 0, again, size, size >= buffer->used ? buffer->used : 0);
    enter_buffer_callback(false);
    free(buffer);
}

static void release_work(struct buffer *buffer)
{
    buffer->complete_ns = 0;
    for (struct fake_work *work = buffer->work; work < buffer->work + buffer->count; work++) {
        if (work->duration_ns == FAKE_UNTIL_RELEASED)
            work->duration_ns = fake_released_ns > work->start_ns ? fake_released_ns - work->start_ns : 1;
        if (work->start_ns + work->duration_ns > buffer->complete_ns)
            buffer->complete_ns = work->start_ns + work->duration_ns;
    }
}

static void fill_in_times(struct buffer *buffer)
{
    struct clock_pair now = read_pair();
    uint64_t error_ns = fake_has_fault("held_raw") ? UINT64_C(3600000000000) : fake_has_fault("held_offset") ? 1000 : 0;
    uint8_t *place = buffer->data;
    for (struct fake_work *work = buffer->work; work < buffer->work + buffer->count;
         place += record_size(work++->kind)) {
        if (work->has_times || work->start_ns + work->duration_ns > now.ns)
            continue;
        struct fake_work shown = *work;
        shown.start_ns += error_ns;
        write_record(place, &shown, (struct clock_pair){now.ns + error_ns, now.ticks + error_ns});
        work->has_times = !error_ns;
    }
}

static void deliver_ready(bool only_full, bool forced)
{
    uint64_t now_ns = fake_now_ns();
    for (struct buffer **link = &buffers; *link;) {
        struct buffer *buffer = *link;
        if (forced || (buffer->complete_ns <= now_ns && (buffer->full || !only_full))) {
            *link = buffer->next;
            deliver(buffer);
        } else {
            link = &buffer->next;
        }
    }
}

static void notify(CUpti_CallbackId state, const char *message)
{
    struct {
        CUptiResult result;
        const char *message;
    } notice = {CUPTI_ERROR_UNKNOWN, message};
    if (callback_enabled[6][state])
        callback(user_data, (CUpti_CallbackDomain)6, state, &notice);
}

static void give_up(void)
{
    notify(1, "a fake failure");
    fake_attach(NULL);
    is_gone = true;
}

static void on_work(const struct fake_work *reported)
{
    struct fake_work work = *reported;
    if (work.name && kind_enabled[CUPTI_ACTIVITY_KIND_KERNEL])
        work.kind = CUPTI_ACTIVITY_KIND_KERNEL;
    if (!kind_enabled[work.kind] || !request ||
        (work.kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && !migration_enabled[work.direction]))
        return;
    fake_tally.records++;
    pthread_mutex_lock(&lock);
    if (work.name)
        work.address = ++kernels;
    if (work.name && work.address == FAULT_PERIOD)
        stepped_at_ns = fake_now_ns();
    if (work.name && work.address == 1)
        append_overhead(CUPTI_ACTIVITY_OVERHEAD_CUPTI_INSTRUMENTATION);
    if (work.name && work.address % FAULT_PERIOD == 0 && fake_has_fault("drop"))
        dropped++;
    else
        append(&work);
    deliver_ready(true, false);
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    check_use();
    if (in_buffer_callback)
        fake_refuse("a flush from a buffer callback never returns");
    if (fake_is_capturing() && !flag)
        fake_refuse("a flush during a stream capture");
    if (!complete)
        return CUPTI_ERROR_INVALID_OPERATION;
    if (fake_has_fault("slow_flush"))
        fake_sleep_until(fake_now_ns() + 2000000);
    pthread_mutex_lock(&lock);
    flushes++;
    for (struct buffer *buffer = buffers; buffer && fake_released_ns; buffer = buffer->next)
        release_work(buffer);
    deliver_ready(false, flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    for (struct buffer *held = buffers; held && writes_in_place() && !fake_has_fault("held_stale"); held = held->next)
        fill_in_times(held);
    append_overhead(CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH);
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    check_use();
    if (fake_has_fault("count_fails") || context || stream)
        return CUPTI_ERROR_UNKNOWN;
    *count = atomic_exchange(&dropped, 0);
    return CUPTI_SUCCESS;
}

// ---- Settings

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    check_use();
    if (!funcBufferRequested || !funcBufferCompleted)
        return CUPTI_ERROR_INVALID_PARAMETER;
    // Buffers that are out go back to the new callback.
    pthread_mutex_lock(&lock);
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    check_use();
    if (any_kind_enabled)
        fake_refuse("the clock was changed during a session");
    if (!funcTimestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    read_clock = funcTimestamp;
    first_pair = read_pair();
    fake_sleep_until(first_pair.ns + 2000000); // a baseline to interpolate over
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    check_use();
    if (any_kind_enabled)
        fake_refuse("the kind of thread id was changed during a session");
    system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

static bool attach(void);

static CUptiResult set_kind(CUpti_ActivityKind kind, bool enabled)
{
    check_use();
    bool is_serial = kind == CUPTI_ACTIVITY_KIND_KERNEL, is_concurrent = kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    if (enabled && kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
        fake_refuse("that kind hides the kernels of graphs");
    if (!enabled && is_concurrent && fake_has_fault("first_13"))
        fake_refuse("CUPTI 13.0 can deadlock here");
    if (is_concurrent && fake_is_capturing())
        fake_refuse("switching kernel tracing invalidates a stream capture");
    if (enabled && fake_has_fault("unsupported"))
        return CUPTI_ERROR_INVALID_DEVICE;
    if (enabled && ((is_serial && kind_enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL]) ||
                    (is_concurrent && kind_enabled[CUPTI_ACTIVITY_KIND_KERNEL])))
        return CUPTI_ERROR_NOT_COMPATIBLE;
    if (enabled && !attach())
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (enabled && is_concurrent && fake_has_started() && getenv("FAKE_ENABLE_MS"))
        fake_sleep_until(fake_now_ns() + strtoull(getenv("FAKE_ENABLE_MS"), NULL, 10) * 1000000);
    kind_enabled[kind] = enabled;
    fake_tally.instruments_kernels = kind_enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(kind_enabled); i++)
        any |= kind_enabled[i];
    any_kind_enabled = any;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *config, uint32_t count)
{
    check_use();
    if (!fake_has_started())
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (fake_has_fault("no_peers"))
        return CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_NON_P2P_DEVICES;
    for (uint32_t i = 0; i < count; i++) {
        if (!config[i].scope || !config[i].kind || config[i].kind >= COUNT_OF(migration_enabled))
            return CUPTI_ERROR_INVALID_PARAMETER;
        migration_enabled[config[i].kind] = config[i].enable;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    return set_kind(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return set_kind(kind, false);
}

// ---- Callbacks

static const char *name_of(CUpti_CallbackDomain domain, uint32_t id)
{
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        return id < COUNT_OF(driver_names) ? driver_names[id] : NULL;
    return domain == CUPTI_CB_DOMAIN_RUNTIME_API && id < COUNT_OF(runtime_names) ? runtime_names[id] : NULL;
}

static void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_CallbackData *data)
{
    CUpti_CallbackFunc function = callback;
    data->functionName = name_of(domain, id);
    if (function && callback_enabled[domain][id]) {
        fake_tally.callbacks++;
        function(user_data, domain, id, data);
    }
    if (domain != CUPTI_CB_DOMAIN_RUNTIME_API || data->callbackSite != CUPTI_API_EXIT || kernels != FAULT_PERIOD)
        return;
    if (fake_has_fault("warning"))
        notify(3, "a fake warning");
    if (fake_has_fault("fatal"))
        give_up();
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data)
{
    CUpti_CallbackFunc function = callback;
    if (function && callback_enabled[CUPTI_CB_DOMAIN_RESOURCE][id])
        function(user_data, CUPTI_CB_DOMAIN_RESOURCE, id, data);
}

static const struct fake_tool tool = {on_call, on_work, on_resource};

static bool attach(void)
{
    if (!fake_attach(&tool))
        return false;
    if (!owner)
        owner = getpid();
    return true;
}

static void ignore_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function, void *userdata)
{
    check_use();
    was_refused = fake_has_fault("taken");
    if (callback || was_refused || !attach())
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    user_data = userdata;
    callback = function ? function : ignore_callback; // JAX subscribes with none
    *subscriber = (CUpti_SubscriberHandle)&tool;
    return CUPTI_SUCCESS;
}

static void forget_subscriber(void)
{
    callback = NULL;
    for (size_t domain = 0; domain < COUNT_OF(callback_enabled); domain++)
        for (size_t id = 0; id < COUNT_OF(*callback_enabled); id++)
            callback_enabled[domain][id] = false;
}

CUptiResult cuptiFinalize(void)
{
    check_use();
    forget_subscriber();
    for (size_t i = 0; i < COUNT_OF(kind_enabled); i++)
        kind_enabled[i] = false;
    any_kind_enabled = false;
    if (fake_attach(&tool))
        fake_attach(NULL);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    check_use();
    if (!subscriber || !callback)
        return CUPTI_ERROR_INVALID_PARAMETER;
    forget_subscriber();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                                CUpti_CallbackId cbid)
{
    check_use();
    bool is_known = domain < CUPTI_CB_DOMAIN_SIZE, is_state = is_known && domain > CUPTI_CB_DOMAIN_NVTX;
    bool is_resource = domain == CUPTI_CB_DOMAIN_RESOURCE && cbid && cbid < CUPTI_CBID_RESOURCE_SIZE;
    bool is_nvtx = domain == CUPTI_CB_DOMAIN_NVTX && cbid && cbid < CUPTI_CBID_NVTX_SIZE;
    if (!subscriber || !callback || !(is_state || is_resource || is_nvtx || name_of(domain, cbid)))
        return CUPTI_ERROR_INVALID_PARAMETER;
    callback_enabled[domain][cbid] = enable;
    return CUPTI_SUCCESS;
}

// ---- Questions

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    *name = name_of(domain, cbid);
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    if (fake_has_fault("no_version"))
        return CUPTI_ERROR_UNKNOWN;
    *version = fake_has_fault("old") ? 17 : fake_has_fault("first_13") ? 130000 : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result == CUPTI_ERROR_INVALID_DEVICE ? "CUPTI_ERROR_INVALID_DEVICE" : "CUPTI_ERROR_UNKNOWN";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *contextId)
{
    check_use();
    if (!context)
        return CUPTI_ERROR_INVALID_CONTEXT;
    *contextId = context->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId)
{
    check_use();
    *deviceId = context ? context->device : fake_stream(NULL)->device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t perThreadStream, uint32_t *streamId)
{
    check_use();
    if (perThreadStream || (context && fake_stream(stream)->device != context->device))
        return CUPTI_ERROR_INVALID_STREAM;
    *streamId = fake_stream(stream)->id;
    return CUPTI_SUCCESS;
}
