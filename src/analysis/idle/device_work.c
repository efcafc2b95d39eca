#include "analysis/idle/device_work.h"

#include "analysis/idle/untimed_work.h"

#define TINY_COPY_BYTES 65536
// A copy of a megabyte has long since paid its fixed cost, and any link of this century carries 2 GB/s.
#define LARGE_COPY_BYTES 1000000
#define SLOW_COPY_BYTES_PER_NS 2
// A shorter kernel is mostly fixed cost, which a wider grid would not shrink.
#define SMALL_GRID_LEAST_NS 20000

#define COLS_GRID (COL_BIT(COL_GRID_X) | COL_BIT(COL_GRID_Y) | COL_BIT(COL_GRID_Z))
#define COLS_BLOCK (COL_BIT(COL_BLOCK_X) | COL_BIT(COL_BLOCK_Y) | COL_BIT(COL_BLOCK_Z))

struct collector {
    struct trace *trace;
    const struct track *tracks;
    struct span part;
    struct sorter *work, *waits;
    size_t *places;         // by device: its place in the breakdown, plus one
    int64_t *compute_units; // by device
    struct untimed_work untimed;

    // The join gives work in the order of its launches, and a wait holds up the next work of its stream.
    struct sorter_reader *wait_reader;
    enum step wait_step;
    struct sort_record wait;
    bool *is_waiting; // by track
};

int64_t device_compute_units(struct trace *trace, uint32_t device)
{
    const struct buffer *properties = &trace_catalog(trace)->devices.items[device].properties;
    return most_of(0, args_integer(buffer_bytes(properties), "compute_units", 0));
}

static bool collect_waits(void *context, const struct batch *batch)
{
    struct collector *collector = context;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t track = batch->column[COL_TRACK][row], correlation = batch->column[COL_CORRELATION][row];
        struct sort_key key = {collector->tracks[track].process, correlation, track};
        if (correlation != VALUE_NULL && !sorter_add(collector->waits, key, NULL, 0))
            return false;
    }
    return true;
}

static bool take_wait(struct collector *collector, int64_t track, int64_t correlation)
{
    struct sort_key reached = {collector->tracks[track].process, correlation, INT64_MAX};
    while (collector->wait_step == STEP_ITEM && sort_key_less(&collector->wait.key, &reached)) {
        collector->is_waiting[collector->wait.key.third] = true;
        collector->wait_step = sorter_next(collector->wait_reader, &collector->wait);
    }
    bool was_waiting = collector->is_waiting[track];
    collector->is_waiting[track] = false;
    return was_waiting;
}

// Stops counting at `limit`, which is also the answer where the grid is unknown.
static int64_t count_blocks(const struct event *kernel, int64_t limit)
{
    int64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = event_get(kernel, COL_GRID_X + axis), block = event_get(kernel, COL_BLOCK_X + axis);
        if (size <= 0)
            return limit;
        if ((event_get(kernel, COL_FLAGS) & FLAG_GRID_IN_ITEMS) && block > 0)
            size = (size - 1) / block + 1;
        if (__builtin_mul_overflow(blocks, size, &blocks) || blocks >= limit)
            return limit;
    }
    return blocks;
}

static enum claim_kind copy_claim(const struct event *copy, bool has_launch)
{
    int64_t bytes = event_get(copy, COL_VALUE), detail = event_get(copy, COL_DETAIL);
    enum copy_direction direction = copy_direction_of(detail);
    // A copy within the device is work like any kernel's.
    if (direction == COPY_DEVICE_TO_DEVICE)
        return NO_CLAIM;
    // The driver moves managed pages when they are touched, with no call.
    if (!has_launch && copy_source_of(detail) == MEMORY_MANAGED && copy_destination_of(detail) == MEMORY_MANAGED)
        return CLAIM_MIGRATION;
    if (bytes >= 0 && bytes < TINY_COPY_BYTES)
        return CLAIM_TINY_COPY;
    if (copy_source_of(detail) == MEMORY_PAGEABLE || copy_destination_of(detail) == MEMORY_PAGEABLE)
        return CLAIM_PAGEABLE_COPY;
    bool is_slow = bytes >= LARGE_COPY_BYTES && bytes / SLOW_COPY_BYTES_PER_NS < event_get(copy, COL_DURATION);
    return is_slow ? CLAIM_SLOW_COPY : CLAIM_COPY;
}

static void classify(const struct collector *collector, const struct event *event, int64_t units,
                     struct device_work *work)
{
    if (KIND_BIT(event->kind) & KINDS_TRANSFERS) {
        work->role = ROLE_TRANSFER;
        work->amount = most_of(0, event_get(event, COL_VALUE));
        work->claim = (uint8_t)(event->kind == EVENT_COPY ? copy_claim(event, work->has_launch) : NO_CLAIM);
    } else if (event->kind == EVENT_KERNEL && trace_is_communication(collector->trace, event_get(event, COL_NAME))) {
        work->role = ROLE_COMMUNICATION;
        work->claim = CLAIM_COMMUNICATION;
    } else if (event->kind == EVENT_KERNEL && event_get(event, COL_DURATION) >= SMALL_GRID_LEAST_NS) {
        work->amount = count_blocks(event, units);
        work->claim = work->amount <= units / 2 && units ? CLAIM_SMALL_GRID : NO_CLAIM;
    }
}

struct device_work device_work_of(struct trace *trace, const struct event *event, const struct launch *launch)
{
    struct device_work work = {.claim = NO_CLAIM};
    if (event) {
        work.name = names_demangled(trace_names(trace), event_get(event, COL_NAME));
        work.stream = (uint32_t)event_get(event, COL_TRACK);
    }
    if (launch) {
        work.has_launch = true;
        work.launch = (struct span){launch->start_ns, launch->start_ns + launch->duration_ns};
        work.thread = launch->track;
        work.call = names_demangled(trace_names(trace), launch->name);
        work.name = event ? work.name : work.call;
    }
    work.process = trace_catalog(trace)->tracks.items[event ? work.stream : work.thread].process;
    return work;
}

static bool collect_work(void *context, const struct event *event, const struct launch *launch)
{
    struct collector *collector = context;
    if (!event || event->kind == EVENT_DEVICE_RANGE || (event_get(event, COL_FLAGS) & FLAGS_UNTIMED))
        return untimed_work_add(&collector->untimed, event, launch);
    int64_t track = event_get(event, COL_TRACK), start_ns = event_get(event, COL_START);
    uint32_t device = collector->tracks[track].device;
    struct sort_key key = {(int64_t)collector->places[device] - 1, most_of(start_ns, collector->part.start_ns),
                           least_of(start_ns + event_get(event, COL_DURATION), collector->part.end_ns)};
    bool after_stream_wait = take_wait(collector, track, event_get(event, COL_CORRELATION));
    if (key.first < 0 || key.third < key.second)
        return true;
    struct device_work work = device_work_of(collector->trace, event, launch);
    work.after_stream_wait = after_stream_wait;
    classify(collector, event, collector->compute_units[device], &work);
    return sorter_add(collector->work, key, &work, sizeof work);
}

static bool join(struct collector *collector)
{
    struct selection waits = {KIND_BIT(EVENT_STREAM_WAIT), COL_BIT(COL_CORRELATION), COL_BIT(COL_CORRELATION)};
    if (!trace_visit(collector->trace, &waits, 0, collect_waits, collector))
        return false;
    collector->wait_reader = sorter_read(collector->waits);
    if (!collector->wait_reader)
        return false;
    collector->wait_step = sorter_next(collector->wait_reader, &collector->wait);
    uint32_t columns = COL_BIT(COL_VALUE) | COL_BIT(COL_DETAIL) | COLS_GRID | COLS_BLOCK;
    return launch_join_all(collector->trace, columns, collect_work, collector) && collector->wait_step != STEP_FAILED &&
           untimed_work_finish(&collector->untimed);
}

struct sorter *device_work_sort(struct trace *trace, const struct breakdown *breakdown)
{
    const struct catalog *catalog = trace_catalog(trace);
    struct collector collector = {
        .trace = trace,
        .tracks = catalog->tracks.items,
        .part = trace_part(trace),
        .work = sorter_open(SORTER_MEMORY),
        .waits = sorter_open(SORTER_MEMORY / 4),
        .places = calloc(catalog->devices.count, sizeof *collector.places),
        .compute_units = calloc(catalog->devices.count, sizeof *collector.compute_units),
        .is_waiting = calloc(catalog->tracks.count, sizeof *collector.is_waiting),
    };
    collector.untimed = (struct untimed_work){.trace = trace, .entries = collector.work, .places = collector.places};
    bool ok =
        (collector.work && collector.waits && collector.places && collector.compute_units && collector.is_waiting) ||
        fail_out_of_memory();
    for (size_t i = 0; ok && i < breakdown->devices.count; i++) {
        uint32_t id = breakdown->devices.items[i].id;
        collector.places[id] = i + 1;
        collector.compute_units[id] = device_compute_units(trace, id);
    }
    if (!ok || !join(&collector)) {
        sorter_close(collector.work);
        collector.work = NULL;
    }
    sorter_reader_close(collector.wait_reader);
    sorter_close(collector.waits);
    untimed_work_free(&collector.untimed);
    free(collector.places);
    free(collector.compute_units);
    free(collector.is_waiting);
    return collector.work;
}
