#include "inject/rocm/records.h"

#include "dialect/copy_name.h"
#include "inject/core/event_record.h"
#include "inject/rocm/agents.h"
#include "inject/rocm/calls.h"
#include "inject/rocm/id_map.h"

#include <pthread.h>
#include <stdlib.h>

#define LDS_STEP 512U
#define ARGS_ROOM 256

// Frameworks load far more kernels than they run, so a name reaches the trace only when it is first used.
struct kernel {
    uint32_t name;
    uint32_t lds_bytes, sgprs, vgprs, accum_vgprs;
    char symbol[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map kernels, streams, threads, owners; // `owners` has the agent of each live allocation
static uint64_t forked_ns;                                  // earlier records are the parent's
static bool has_seen_accumulation;
static struct {
    const void *key;
    uint32_t track;
} last_stream;

void rocm_records_lock(void)
{
    pthread_mutex_lock(&lock);
}

void rocm_records_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void rocm_records_forget_after_fork(void)
{
    free(streams.slots);
    free(threads.slots);
    streams = threads = (struct handle_map){0};
    last_stream.key = NULL;
    rocm_sdk.get_timestamp(&forked_ns);
}

// ---- Names and tracks

void rocm_learn_kernel(const struct rocp_symbol *symbol)
{
    if (!symbol || symbol->size < offsetof(struct rocp_symbol, accum_vgpr_count) + sizeof(uint32_t) ||
        handle_map_get(&kernels, id_key(symbol->kernel_id)))
        return;
    has_seen_accumulation |= symbol->accum_vgpr_count != 0;
    struct bytes name = bytes_of(symbol->kernel_name);
    if (name.size > 3 && memcmp(name.data + name.size - 3, ".kd", 3) == 0)
        name.size -= 3;
    struct kernel *kernel = malloc(sizeof *kernel + name.size + 1);
    if (!kernel)
        return;
    *kernel = (struct kernel){0, symbol->group_segment_size, symbol->sgpr_count, symbol->arch_vgpr_count,
                              symbol->accum_vgpr_count};
    *bytes_copy((uint8_t *)kernel->symbol, name.data, name.size) = 0;
    if (!handle_map_put(&kernels, id_key(symbol->kernel_id), kernel))
        free(kernel);
}

static const char *symbol_of(const struct kernel *kernel)
{
    return kernel ? kernel->symbol : "(unnamed kernel)";
}

const char *rocm_kernel_name(rocp_id kernel)
{
    return symbol_of(handle_map_get(&kernels, id_key(kernel)));
}

static uint32_t stream_track(const struct rocm_agent *agent, uint32_t number)
{
    const void *key = id_key(record_pair(number, agent->device));
    if (last_stream.key == key)
        return last_stream.track;
    uint32_t track = (uint32_t)(uintptr_t)handle_map_get(&streams, key);
    if (UNLIKELY(!track) && (track = recorder_stream(agent->device, number, NULL)))
        handle_map_put(&streams, key, id_pointer(track));
    last_stream.key = track ? key : NULL;
    last_stream.track = track;
    return track;
}

static uint32_t thread_track(uint64_t thread_id)
{
    uint32_t track = (uint32_t)(uintptr_t)handle_map_get(&threads, id_key(thread_id));
    if (!track && (track = recorder_foreign_thread((int64_t)thread_id)))
        handle_map_put(&threads, id_key(thread_id), id_pointer(track));
    return track;
}

// With a literal key, this compiles to a few stores.
HOT uint8_t *put_number(uint8_t *out, const char *key, uint64_t number)
{
    size_t size = strlen(key);
    *out++ = (uint8_t)size;
    out = bytes_copy(out, key, size);
    *out++ = ARG_INTEGER;
    return bytes_copy(out, &number, sizeof number);
}

// ---- Device work

HOT struct open_event open_work(const struct event *event, enum event_shape shape, uint32_t device,
                                const struct rocp_span *span, const struct rocp_correlation *correlation,
                                const struct device_times *clocks)
{
    if (span->start_timestamp < forked_ns || rocm_work_is_unwanted(correlation) ||
        !event_is_admitted(event, clocks->anchor_after_ticks))
        return (struct open_event){NULL, NULL, NULL};
    struct device_times times = *clocks;
    times.device = device;
    times.start = span->start_timestamp;
    times.end = span->end_timestamp;
    return event_open(event, shape, 0, 0, &times, ARGS_ROOM);
}

HOT void close_work(struct open_event open, uint8_t *end, const struct rocp_span *span,
                    const struct rocp_correlation *correlation)
{
    end = put_number(end, "thread_id", span->thread_id);
    if (rocm_launching_call(correlation) != (int64_t)correlation->internal)
        end = put_number(end, "correlation_id", correlation->internal);
    event_close(open, end);
}

// An SDK that knows gfx950 finds accumulation registers in about every second kernel, HIP's own included.
HOT int64_t registers_of(const struct rocm_agent *agent, const struct kernel *kernel)
{
    return (int64_t)kernel->vgprs * (agent->registers == REGISTERS_MAY_BE_HALVED && !has_seen_accumulation ? 2 : 1);
}

HOT void set_resources(struct event *event, const struct rocm_agent *agent, struct kernel *kernel, uint32_t lds_bytes)
{
    if (kernel && !kernel->name)
        kernel->name = recorder_name(kernel->symbol);
    event_set(event, COL_NAME, kernel ? kernel->name : recorder_name(symbol_of(kernel)));
    event_set(event, COL_STATIC_SHARED, kernel && kernel->lds_bytes < lds_bytes ? kernel->lds_bytes : lds_bytes);
    if (!kernel)
        return;
    event_set(event, COL_DYNAMIC_SHARED, lds_bytes - event->value[COL_STATIC_SHARED]);
    event_set(event, COL_REGISTERS, registers_of(agent, kernel));
}

HOT void set_sizes(struct event *event, enum column first, const uint32_t sizes[3])
{
    event_set(event, first, sizes[0]);
    event_set(event, (enum column)(first + 1), sizes[1]);
    event_set(event, (enum column)(first + 2), sizes[2]);
}

HOT const struct rocm_agent *agent_of(const struct rocp_dispatch_info *dispatch)
{
    return dispatch->size >= sizeof *dispatch ? rocm_agent(dispatch->agent_id) : NULL;
}

HOT void describe(struct event *event, const struct rocm_agent *agent, const struct rocp_dispatch_info *dispatch,
                  const struct rocp_correlation *correlation, struct kernel *kernel)
{
    event_begin(event, EVENT_KERNEL);
    event_set(event, COL_TRACK, stream_track(agent, rocm_kernel_stream(dispatch->queue_id, correlation)));
    event_set(event, COL_CORRELATION, rocm_launching_call(correlation));
    // A grid need not be a whole number of blocks, so readers convert it.
    event_set(event, COL_FLAGS, FLAG_GRID_IN_ITEMS);
    set_sizes(event, COL_GRID_X, dispatch->grid_size);
    set_sizes(event, COL_BLOCK_X, dispatch->workgroup_size);
    event_set(event, COL_PRIVATE_BYTES, dispatch->private_segment_size);
    set_resources(event, agent, kernel, dispatch->group_segment_size);
}

uint32_t rocm_describe_dispatch(struct event *event, const struct rocp_dispatch_info *dispatch,
                                const struct rocp_correlation *correlation)
{
    const struct rocm_agent *agent = agent_of(dispatch);
    if (agent)
        describe(event, agent, dispatch, correlation, handle_map_get(&kernels, id_key(dispatch->kernel_id)));
    return agent ? agent->device : 0;
}

HOT uint8_t *put_registers(uint8_t *end, const struct kernel *kernel, const struct rocp_dispatch_info *dispatch)
{
    end = put_number(end, "accum_vgpr_count", kernel->accum_vgprs);
    end = put_number(end, "sgpr_count", kernel->sgprs);
    // rocprofv3's column leaves out dynamic LDS, and rounds the rest up.
    uint64_t rounded = ((uint64_t)kernel->lds_bytes + LDS_STEP - 1) / LDS_STEP * LDS_STEP;
    return rounded == dispatch->group_segment_size ? end : put_number(end, "lds_block_size", rounded);
}

HOT bool record_dispatch(const struct rocp_kernel *given, struct kernel *kernel, const struct device_times *clocks)
{
    const struct rocp_dispatch_info *dispatch = &given->dispatch_info;
    const struct rocm_agent *agent = agent_of(dispatch);
    if (!agent)
        return false;
    struct event event;
    describe(&event, agent, dispatch, &given->correlation_id, kernel);
    struct open_event open =
        open_work(&event, SHAPE_IS_FIXED, agent->device, &given->span, &given->correlation_id, clocks);
    if (!open.record)
        return true;
    uint8_t *end = put_number(open.args, "queue_id", dispatch->queue_id);
    end = put_number(end, "dispatch_id", dispatch->dispatch_id);
    end = put_number(end, "kernel_id", dispatch->kernel_id);
    close_work(open, kernel ? put_registers(end, kernel, dispatch) : end, &given->span, &given->correlation_id);
    return true;
}

bool rocm_record_kernel(const struct rocp_record *record, const struct device_times *clocks)
{
    const struct rocp_kernel *given = (const struct rocp_kernel *)record;
    if (record->size < sizeof *given)
        return false;
    // Apart, each case has columns that the compiler knows.
    struct kernel *kernel = handle_map_get(&kernels, id_key(given->dispatch_info.kernel_id));
    return UNLIKELY(!kernel) ? record_dispatch(given, NULL, clocks) : record_dispatch(given, kernel, clocks);
}

static enum copy_direction direction_of(const struct rocp_copy *copy)
{
    switch (copy->head.operation) {
    case ROCP_MEMORY_COPY_HOST_TO_HOST:
        return COPY_HOST_TO_HOST;
    case ROCP_MEMORY_COPY_HOST_TO_DEVICE:
        return COPY_HOST_TO_DEVICE;
    case ROCP_MEMORY_COPY_DEVICE_TO_HOST:
        return COPY_DEVICE_TO_HOST;
    case ROCP_MEMORY_COPY_DEVICE_TO_DEVICE:
        return copy->src_agent_id == copy->dst_agent_id ? COPY_DEVICE_TO_DEVICE : COPY_PEER_TO_PEER;
    default:
        return COPY_UNKNOWN;
    }
}

bool rocm_record_copy(const struct rocp_record *record, const struct device_times *clocks)
{
    static uint32_t names[COPY_PEER_TO_PEER + 1];
    const struct rocp_copy *copy = (const struct rocp_copy *)record;
    if (record->size < sizeof *copy)
        return false;
    const struct rocm_agent *from = rocm_agent(copy->src_agent_id), *to = rocm_agent(copy->dst_agent_id);
    if (!from || !to)
        return false;
    const struct rocm_agent *worker = from->is_gpu ? from : to;
    enum copy_direction direction = direction_of(copy);
    if (!names[direction])
        names[direction] = recorder_name(copy_name(direction));
    struct event event;
    event_begin(&event, EVENT_COPY);
    event_set(&event, COL_NAME, names[direction]);
    event_set(&event, COL_TRACK, stream_track(worker, rocm_launching_stream(&copy->correlation_id)));
    event_set(&event, COL_CORRELATION, rocm_launching_call(&copy->correlation_id));
    event_set(&event, COL_VALUE, (int64_t)copy->bytes);
    event_set(&event, COL_DETAIL,
              copy_detail(direction, from->is_gpu ? MEMORY_DEVICE : MEMORY_UNKNOWN,
                          to->is_gpu ? MEMORY_DEVICE : MEMORY_UNKNOWN));
    if (direction == COPY_PEER_TO_PEER)
        event_set(&event, COL_ID, to->number);
    struct open_event open =
        open_work(&event, SHAPE_VARIES, worker->device, &copy->span, &copy->correlation_id, clocks);
    if (!open.record)
        return true;
    uint8_t *end = put_number(open.args, "source_agent_id", (uint64_t)from->number);
    end = put_number(end, "destination_agent_id", (uint64_t)to->number);
    close_work(open, end, &copy->span, &copy->correlation_id);
    return true;
}

// ---- Memory

static bool read_at(const struct rocp_record *record, size_t offset, void *out, size_t size)
{
    if (record->size < offset + size)
        return false;
    memcpy(out, (const char *)record + offset, size);
    return true;
}

static void record_memory(struct event *event, const char *name, const struct rocm_agent *agent,
                          const struct rocp_span *span, const struct device_times *clocks)
{
    if (span->start_timestamp < forked_ns)
        return;
    event_set(event, COL_NAME, recorder_name(name));
    event_set(event, COL_TRACK, thread_track(span->thread_id));
    if (agent)
        event_set(event, COL_PEER_TRACK, stream_track(agent, 0));
    recorder_event(event, rocm_ticks_at(clocks, span->start_timestamp), rocm_ticks_at(clocks, span->end_timestamp));
}

bool rocm_record_allocation(const struct rocp_record *record, const struct device_times *clocks)
{
    struct rocp_allocation given;
    int64_t correlation = 0;
    if (!read_at(record, ROCP_ALLOCATION_AT(rocm_sdk.version), &given, sizeof given))
        return false;
    read_at(record, ROCP_ALLOCATION_CORRELATION, &correlation, sizeof correlation);
    bool frees =
        record->operation == ROCP_MEMORY_ALLOCATION_FREE || record->operation == ROCP_MEMORY_ALLOCATION_VMEM_FREE;
    // An allocation that failed has no address, and shows as its call's error.
    if (!given.address)
        return true;
    // A free names no agent.
    const struct rocm_agent *agent =
        frees ? handle_map_take(&owners, id_pointer(given.address)) : rocm_agent(given.agent_id);
    if (agent && !frees)
        handle_map_put(&owners, id_pointer(given.address), (void *)agent);
    struct event event;
    event_begin(&event, EVENT_ALLOCATION);
    event_set(&event, COL_CORRELATION, correlation);
    event_set(&event, COL_ID, (int64_t)given.address);
    event_set(&event, COL_DETAIL, !agent ? MEMORY_UNKNOWN : agent->is_gpu ? MEMORY_DEVICE : MEMORY_PINNED);
    event_set(&event, frees ? COL_FLAGS : COL_VALUE, frees ? FLAG_FREE : (int64_t)given.allocation_size);
    record_memory(&event, frees ? "MEMORY_ALLOCATION_FREE" : "MEMORY_ALLOCATION_ALLOCATE", frees ? NULL : agent,
                  &given.span, clocks);
    return true;
}

bool rocm_record_scratch(const struct rocp_record *record, const struct device_times *clocks)
{
    struct rocp_scratch given;
    uint32_t flags;
    int64_t correlation = 0, bytes;
    if (!read_at(record, ROCP_SCRATCH_AT(rocm_sdk.version), &given, sizeof given) ||
        !read_at(record, ROCP_SCRATCH_FLAGS_AT(rocm_sdk.version), &flags, sizeof flags))
        return false;
    read_at(record, ROCP_SCRATCH_CORRELATION_AT(rocm_sdk.version), &correlation, sizeof correlation);
    bool frees = record->operation != ROCP_SCRATCH_MEMORY_ALLOC;
    struct event event;
    event_begin(&event, EVENT_ALLOCATION);
    event_set(&event, COL_DETAIL, MEMORY_SCRATCH);
    event_set(&event, COL_FLAGS, frees ? FLAG_FREE : 0);
    if (correlation > 0)
        event_set(&event, COL_CORRELATION, correlation);
    if (!frees && read_at(record, ROCP_SCRATCH_FLAGS_AT(rocm_sdk.version) + sizeof bytes, &bytes, sizeof bytes))
        event_set(&event, COL_VALUE, bytes);
    uint8_t args[ARGS_ROOM], *end = put_number(put_number(args, "queue_id", given.queue_id), "alloc_flags", flags);
    event.args = (struct bytes){args, (size_t)(end - args)};
    const char *name = frees ? "SCRATCH_MEMORY_FREE" : "SCRATCH_MEMORY_ALLOC";
    record_memory(&event,
                  record->operation == ROCP_SCRATCH_MEMORY_ASYNC_RECLAIM ? "SCRATCH_MEMORY_ASYNC_RECLAIM" : name,
                  rocm_agent(given.agent_id), &given.span, clocks);
    return true;
}
