// Only the fields of CUPTI 12.1's records are read. Later versions add theirs at the end, and CUPTI steps over them.
#include "inject/cuda/activity.h"

#include "dialect/copy_name.h"
#include "inject/cuda/clock.h"
#include "inject/cuda/correlation.h"
#include "inject/cuda/counters.h"
#include "inject/cuda/graphs.h"
#include "inject/cuda/tracks.h"
#include "schema/block_placement.h"

#include <pthread.h>
#include <unistd.h>

#define SEEN_SLOTS 16384

struct reading {
    uint64_t now_ticks;
    bool cuts_work_short;
    uint64_t duplicates, spoilt_by_step, unfinished;
};

// Guards `seen`. The recorder's lock and those of the tracks and the graphs are taken under it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// The fingerprints of recent records, in two sets. When the newer is half full, the older is emptied and takes over.
static struct {
    uint64_t slots[2][SEEN_SLOTS];
    size_t newer, count;
} seen;
static bool knows_threads;

void cuda_activity_start(bool has_system_thread_ids)
{
    knows_threads = has_system_thread_ids;
}

// ---- Duplicates

static uint64_t *slot_of(uint64_t *slots, uint64_t fingerprint)
{
    size_t at = (fingerprint >> 32) % SEEN_SLOTS;
    while (slots[at] && slots[at] != fingerprint)
        at = (at + 1) % SEEN_SLOTS;
    return &slots[at];
}

static bool is_duplicate(struct reading *reading, const uint64_t *words, size_t count)
{
    uint64_t fingerprint = 0;
    for (size_t i = 0; i < count; i++) {
        fingerprint = (fingerprint ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        fingerprint ^= fingerprint >> 29;
    }
    fingerprint |= 1;
    uint64_t *slot = slot_of(seen.slots[seen.newer], fingerprint);
    if (*slot || *slot_of(seen.slots[!seen.newer], fingerprint)) {
        reading->duplicates++;
        return true;
    }
    *slot = fingerprint;
    if (++seen.count == SEEN_SLOTS / 2) {
        seen.newer = !seen.newer;
        seen.count = 0;
        memset(seen.slots[seen.newer], 0, sizeof seen.slots[0]);
    }
    return false;
}

// ---- Device work

static void record_timed(struct reading *reading, struct event *event, uint64_t start, uint64_t end)
{
    uint64_t start_ticks = reading->now_ticks, end_ticks = start_ticks;
    bool is_untimed = event_get(event, COL_FLAGS) & FLAG_UNTIMED;
    if (!is_untimed && !cuda_clock_convert(start, end, &start_ticks, &end_ticks)) {
        bool blames_step = start && end && cuda_clock_has_stepped();
        bool is_unfinished = !end && reading->cuts_work_short;
        reading->unfinished += is_unfinished;
        reading->spoilt_by_step += blames_step;
        event_add_flags(event, FLAG_BAD_TIME | (blames_step || is_unfinished ? FLAG_UNTIMED : 0));
    }
    recorder_event(event, start_ticks, end_ticks);
}

static void record_work(struct reading *reading, struct event *event, const struct cuda_work *work)
{
    const uint64_t identity[] = {record_pair(event->kind, work->correlation), work->start, work->end, work->serial,
                                 record_pair(work->context, work->stream)};
    if (is_duplicate(reading, identity, sizeof identity / sizeof *identity))
        return;
    event_set(event, COL_NAME, recorder_name(work->name));
    event_set(event, COL_TRACK, cuda_stream_track(work->device, work->context, work->stream));
    event_set(event, COL_CORRELATION, cuda_work_correlation(work->correlation));
    uint8_t args[ORIGIN_ARGS_MAX];
    if (work->node)
        cuda_graphs_set_origin(event, work->node, args);
    record_timed(reading, event, work->start, work->end);
}

static struct block_placement placement_in(const CUpti_ActivityKernel9 *kernel)
{
    return (struct block_placement){
        .carveout_kib = kernel->sharedMemoryExecuted / 1024,
        .carveout_wish = kernel->isSharedMemoryCarveoutRequested ? kernel->sharedMemoryCarveoutRequested + 1 : 0,
        .cluster_blocks = (uint32_t)(kernel->clusterX * kernel->clusterY * kernel->clusterZ),
        .active_clusters = kernel->maxActiveClusters,
    };
}

static void read_kernel(struct reading *reading, const CUpti_ActivityKernel9 *kernel, const struct cuda_work *work)
{
    if (UNLIKELY(cuda_counter_plan) && cuda_counters_is_replay(kernel->correlationId))
        return;
    struct event event;
    event_begin(&event, EVENT_KERNEL);
    event_set(&event, COL_GRID_X, kernel->gridX);
    event_set(&event, COL_GRID_Y, kernel->gridY);
    event_set(&event, COL_GRID_Z, kernel->gridZ);
    event_set(&event, COL_BLOCK_X, kernel->blockX);
    event_set(&event, COL_BLOCK_Y, kernel->blockY);
    event_set(&event, COL_BLOCK_Z, kernel->blockZ);
    event_set(&event, COL_REGISTERS, kernel->registersPerThread);
    event_set(&event, COL_STATIC_SHARED, kernel->staticSharedMemory);
    event_set(&event, COL_DYNAMIC_SHARED, kernel->dynamicSharedMemory);
    event_set(&event, COL_PRIVATE_BYTES, kernel->localMemoryPerThread);
    event_set(&event, COL_DETAIL, block_placement_detail(placement_in(kernel)));
    if (kernel->graphId)
        event_set(&event, COL_ID, kernel->graphId);
    if (UNLIKELY(cuda_counter_plan) && cuda_counters_spoil_times(kernel))
        event_add_flags(&event, FLAG_BAD_TIME | FLAG_UNTIMED);
    record_work(reading, &event, work);
}

static enum memory_kind memory_kind_of(unsigned kind)
{
    static const enum memory_kind kinds[] = {
        [CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = MEMORY_PAGEABLE,
        [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = MEMORY_PINNED,
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = MEMORY_DEVICE,
        [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = MEMORY_ARRAY,
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = MEMORY_MANAGED,
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC] = MEMORY_DEVICE,
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC] = MEMORY_MANAGED,
    };
    return kind < sizeof kinds / sizeof *kinds ? kinds[kind] : MEMORY_UNKNOWN;
}

// An array is on the device. The copy's memory kinds say that it is one.
static enum copy_direction direction_of(unsigned kind)
{
    static const enum copy_direction directions[] = {
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = COPY_HOST_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = COPY_HOST_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = COPY_DEVICE_TO_HOST,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = COPY_DEVICE_TO_HOST,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = COPY_DEVICE_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = COPY_DEVICE_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = COPY_DEVICE_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = COPY_DEVICE_TO_DEVICE,
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = COPY_HOST_TO_HOST,
        [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = COPY_PEER_TO_PEER,
    };
    return kind < sizeof directions / sizeof *directions ? directions[kind] : COPY_UNKNOWN;
}

static void begin_copy(struct event *event, unsigned kind, unsigned from, unsigned to, uint64_t bytes)
{
    event_begin(event, EVENT_COPY);
    event_set(event, COL_VALUE, (int64_t)bytes);
    event_set(event, COL_DETAIL, copy_detail(direction_of(kind), memory_kind_of(from), memory_kind_of(to)));
}

static void read_copy(struct reading *reading, const CUpti_ActivityMemcpy5 *copy, const struct cuda_work *work)
{
    struct event event;
    begin_copy(&event, copy->copyKind, copy->srcKind, copy->dstKind, copy->bytes);
    record_work(reading, &event, work);
}

static void read_peer_copy(struct reading *reading, const CUpti_ActivityMemcpyPtoP4 *copy, const struct cuda_work *work)
{
    struct event event;
    begin_copy(&event, copy->copyKind, copy->srcKind, copy->dstKind, copy->bytes);
    event_set(&event, COL_ID, copy->srcDeviceId == copy->deviceId ? copy->dstDeviceId : copy->srcDeviceId);
    record_work(reading, &event, work);
}

static void read_fill(struct reading *reading, const CUpti_ActivityMemset4 *fill, const struct cuda_work *work)
{
    struct event event;
    event_begin(&event, EVENT_FILL);
    event_set(&event, COL_VALUE, (int64_t)fill->bytes);
    record_work(reading, &event, work);
}

#define WORK_OF(record, number, text)                                                                                  \
    ((struct cuda_work){(record)->start, (record)->end, (number) ^ (record)->graphNodeId, (record)->graphNodeId,       \
                        (record)->deviceId, (record)->contextId, (record)->streamId, (record)->correlationId, text})

bool cuda_activity_work(const CUpti_Activity *record, struct cuda_work *work)
{
    const void *fields = record;
    const CUpti_ActivityKernel9 *kernel = fields;
    const CUpti_ActivityMemcpy5 *copy = fields;
    const CUpti_ActivityMemcpyPtoP4 *peer_copy = fields;
    const CUpti_ActivityMemset4 *fill = fields;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        *work = WORK_OF(kernel, (uint64_t)kernel->gridId << 32, kernel->name ? kernel->name : "(unnamed kernel)");
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        *work = WORK_OF(copy, 0, copy_name(direction_of(copy->copyKind)));
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        *work = WORK_OF(peer_copy, 0, copy_name(direction_of(peer_copy->copyKind)));
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        *work = WORK_OF(fill, 0, "Memset");
        return true;
    default:
        return false;
    }
}

// The driver moves managed pages when they are touched or prefetched. No call or stream goes with that.
static void read_migration(struct reading *reading, const CUpti_ActivityUnifiedMemoryCounter2 *moved)
{
    static const struct {
        CUpti_ActivityUnifiedMemoryCounterKind counter;
        enum copy_direction direction;
        const char *name;
    } ways[] = {
        {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, COPY_HOST_TO_DEVICE, "Migration HtoD"},
        {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, COPY_DEVICE_TO_HOST, "Migration DtoH"},
        {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD, COPY_PEER_TO_PEER, "Migration DtoD"},
    };
    const uint64_t identity[] = {record_pair(EVENT_COPY, moved->counterKind), moved->address, moved->start, moved->end};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (ways[i].counter != moved->counterKind ||
            is_duplicate(reading, identity, sizeof identity / sizeof *identity))
            continue;
        struct event event;
        event_begin(&event, EVENT_COPY);
        event_set(&event, COL_NAME, recorder_name(ways[i].name));
        event_set(&event, COL_VALUE, (int64_t)moved->value);
        event_set(&event, COL_DETAIL, copy_detail(ways[i].direction, MEMORY_MANAGED, MEMORY_MANAGED));
        bool goes_to_host = ways[i].direction == COPY_DEVICE_TO_HOST;
        event_set(&event, COL_TRACK, cuda_migrations_track(goes_to_host ? moved->srcId : moved->dstId));
        if (ways[i].direction == COPY_PEER_TO_PEER)
            event_set(&event, COL_ID, moved->srcId);
        record_timed(reading, &event, moved->start, moved->end);
    }
}

// ---- Host events

// The record names no thread, so the event goes on the process's first.
static void read_memory(struct reading *reading, const CUpti_ActivityMemory3 *memory)
{
    static const char *const names[] = {
        [MEMORY_UNKNOWN] = "Memory",       [MEMORY_PAGEABLE] = "Pageable memory", [MEMORY_PINNED] = "Pinned memory",
        [MEMORY_DEVICE] = "Device memory", [MEMORY_MANAGED] = "Managed memory",   [MEMORY_ARRAY] = "Array",
    };
    bool frees = memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    const uint64_t identity[] = {record_pair(EVENT_ALLOCATION, frees), memory->address, memory->timestamp};
    if ((!frees && memory->memoryOperationType != CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION) ||
        is_duplicate(reading, identity, sizeof identity / sizeof *identity))
        return;
    enum memory_kind kind = memory_kind_of(memory->memoryKind);
    struct event event;
    event_begin(&event, EVENT_ALLOCATION);
    event_set(&event, COL_TRACK, cuda_thread_track((uint32_t)getpid()));
    event_set(&event, COL_NAME, recorder_name(names[kind]));
    event_set(&event, COL_FLAGS, frees ? FLAG_FREE : 0);
    event_set(&event, COL_VALUE, (int64_t)memory->bytes);
    event_set(&event, COL_ID, (int64_t)memory->address);
    event_set(&event, COL_DETAIL, kind);
    if (kind != MEMORY_PINNED && kind != MEMORY_PAGEABLE)
        event_set(&event, COL_PEER_TRACK, cuda_device_track(memory->deviceId));
    // Its size counts even where CUPTI gave it no time.
    uint64_t ticks = reading->now_ticks;
    cuda_clock_convert(memory->timestamp, memory->timestamp, &ticks, &ticks);
    recorder_event(&event, ticks, ticks);
}

// CUPTI also files under overhead what the program would suffer without it. Its flushes are left out: those that hold
// up a thread of the program are recorded where we ask for them.
static void read_overhead(struct reading *reading, const CUpti_ActivityOverhead *overhead)
{
    static const struct {
        unsigned cause; // numbers, since the oldest headers name only the first three
        enum event_kind kind;
        const char *name;
    } causes[] = {
        {1, EVENT_SYSTEM, "Driver compiling"},
        {2 << 16, EVENT_OVERHEAD, "CUPTI instrumenting kernels"},
        {3 << 16, EVENT_OVERHEAD, "CUPTI allocating resources"},
        {4 << 16, EVENT_SYSTEM, "Loading a module"},
        {5 << 16, EVENT_SYSTEM, "Loading a function"},
        {6 << 16, EVENT_SYSTEM, "Command buffer full"},
        {7 << 16, EVENT_OVERHEAD, "CUPTI requesting a buffer"},
    };
    bool has_thread = knows_threads && overhead->objectKind == CUPTI_ACTIVITY_OBJECT_THREAD;
    const uint64_t identity[] = {record_pair(EVENT_OVERHEAD, overhead->overheadKind), overhead->start, overhead->end};
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++) {
        uint64_t start_ticks, end_ticks;
        if (causes[i].cause != overhead->overheadKind ||
            !cuda_clock_convert(overhead->start, overhead->end, &start_ticks, &end_ticks) ||
            is_duplicate(reading, identity, sizeof identity / sizeof *identity))
            continue;
        struct event event;
        event_begin(&event, causes[i].kind);
        event_set(&event, COL_TRACK,
                  cuda_thread_track(has_thread ? overhead->objectId.pt.threadId : (uint32_t)getpid()));
        event_set(&event, COL_NAME, recorder_name(causes[i].name));
        recorder_event(&event, start_ticks, end_ticks);
    }
}

static void read_record(struct reading *reading, const CUpti_Activity *record)
{
    const void *fields = record;
    struct cuda_work work;
    cuda_activity_work(record, &work);
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        read_kernel(reading, fields, &work);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        read_copy(reading, fields, &work);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        read_peer_copy(reading, fields, &work);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        read_fill(reading, fields, &work);
        break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        read_migration(reading, fields);
        break;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        read_memory(reading, fields);
        break;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        read_overhead(reading, fields);
        break;
    default:
        break;
    }
}

// Returns why it stopped.
static CUptiResult read_all(uint8_t *records, size_t size, bool cuts_work_short, const struct record_filter *filter)
{
    cuda_clock_compare();
    struct reading reading = {.now_ticks = recorder_ticks(), .cuts_work_short = cuts_work_short};
    CUpti_Activity *record = NULL;
    CUptiResult result;
    for (size_t i = 0; (result = cupti.cuptiActivityGetNextRecord(records, size, &record)) == CUPTI_SUCCESS; i++) {
        if (filter && !filter->admits(filter->context, i, record))
            continue;
        pthread_mutex_lock(&lock);
        read_record(&reading, record);
        pthread_mutex_unlock(&lock);
    }
    if (reading.unfinished)
        recorder_problem(PROBLEM_CUDA_WORK_UNFINISHED, reading.unfinished, NULL);
    if (reading.spoilt_by_step)
        recorder_problem(PROBLEM_CUDA_TIMES_SPOILT, reading.spoilt_by_step, NULL);
    if (reading.duplicates)
        recorder_problem(PROBLEM_CUDA_DUPLICATES, reading.duplicates, NULL);
    return result;
}

void cuda_activity_read(uint8_t *records, size_t size, bool cuts_work_short, const struct record_filter *filter)
{
    CUptiResult result = read_all(records, size, cuts_work_short, filter);
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        recorder_problem(PROBLEM_CUDA_UNREADABLE_RECORDS, 1,
                         "CUPTI could not read the rest of one of its buffers (%s). This can happen when a thread is "
                         "still launching work at exit: join it, and wait for the device first.",
                         cupti_result_name(result));
}

void cuda_activity_read_early(uint8_t *records, size_t size, const struct record_filter *filter)
{
    read_all(records, size, false, filter);
}
