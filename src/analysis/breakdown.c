#include "analysis/breakdown.h"

#include "analysis/tables.h"
#include "timeline/coverage.h"
#include "timeline/sorter.h"

enum work_class {
    WORK_COMPUTE,
    WORK_COMMUNICATION,
    WORK_TRANSFER,
    WORK_OTHER,
    WORK_CLASS_COUNT
};

// Work is sorted by device and start. Its key's last part is its duration and its class, so it needs no payload.
// Four classes fill the key, so a render pass is told from other work by having one.
struct collector {
    struct trace *trace;
    struct sorter *sorter;
    struct breakdown *breakdown;
};

struct unions {
    uint32_t device;
    int64_t start_ns, paused_ns;
    struct coverage all, compute, communication, kernels, render, all_but_transfers;
};

static enum work_class class_of(struct trace *trace, enum event_kind kind, int64_t name)
{
    if (kind == EVENT_KERNEL)
        return trace_is_communication(trace, name) ? WORK_COMMUNICATION : WORK_COMPUTE;
    return KIND_BIT(kind) & KINDS_TRANSFERS ? WORK_TRANSFER : WORK_OTHER;
}

static bool collect(void *context, const struct batch *batch)
{
    struct collector *collector = context;
    const struct track *tracks = trace_catalog(collector->trace)->tracks.items;
    struct span part = trace_part(collector->trace);
    for (size_t row = 0; row < batch->count; row++) {
        int64_t start_ns = batch->column[COL_START][row], end_ns = start_ns + batch->column[COL_DURATION][row];
        start_ns = start_ns > part.start_ns ? start_ns : part.start_ns;
        end_ns = end_ns < part.end_ns ? end_ns : part.end_ns;
        if ((batch->column[COL_FLAGS][row] & FLAGS_UNTIMED) || end_ns < start_ns)
            continue;
        if (batch->kind == EVENT_KERNEL && start_ns < collector->breakdown->first_kernel_ns)
            collector->breakdown->first_kernel_ns = start_ns;
        uint64_t length_and_class = (uint64_t)(end_ns - start_ns) * WORK_CLASS_COUNT +
                                    class_of(collector->trace, batch->kind, batch->column[COL_NAME][row]);
        struct sort_key key = {tracks[batch->column[COL_TRACK][row]].device, start_ns, (int64_t)length_and_class};
        if (!sorter_add(collector->sorter, key, "", batch->kind == EVENT_RENDER_PASS))
            return false;
    }
    return true;
}

static void add_work(struct unions *unions, struct sort_key key, bool is_render_pass)
{
    int64_t start_ns = key.second, end_ns = start_ns + (int64_t)((uint64_t)key.third / WORK_CLASS_COUNT);
    enum work_class class = (enum work_class)((uint64_t)key.third % WORK_CLASS_COUNT);
    coverage_add(&unions->all, start_ns, end_ns);
    if (class != WORK_TRANSFER)
        coverage_add(&unions->all_but_transfers, start_ns, end_ns);
    if (is_render_pass)
        coverage_add(&unions->render, start_ns, end_ns);
    if (class == WORK_COMPUTE || class == WORK_COMMUNICATION) {
        coverage_add(&unions->kernels, start_ns, end_ns);
        coverage_add(class == WORK_COMPUTE ? &unions->compute : &unions->communication, start_ns, end_ns);
    }
}

static struct device_time time_of(const struct catalog *catalog, const struct unions *unions)
{
    return (struct device_time){
        .id = unions->device,
        .rank = catalog->devices.items[unions->device].rank,
        .number = catalog->devices.items[unions->device].number,
        .span = {unions->start_ns, unions->all.reach_ns},
        .paused_ns = unions->paused_ns,
        .busy_ns = unions->all.length_ns,
        .compute_ns = unions->compute.length_ns,
        .communication_ns = unions->communication.length_ns,
        .overlap_ns = unions->compute.length_ns - unions->kernels.length_ns + unions->communication.length_ns,
        .render_ns = unions->render.length_ns,
        .copy_ns = unions->all.length_ns - unions->all_but_transfers.length_ns,
    };
}

static bool sweep(const struct collector *collector)
{
    struct sorter_reader *reader = sorter_read(collector->sorter);
    struct sort_record work;
    uint64_t done = 0;
    enum step step = reader ? sorter_next(reader, &work) : STEP_FAILED;
    while (step == STEP_ITEM) {
        struct unions unions = {.device = (uint32_t)work.key.first, .start_ns = work.key.second};
        for (; step == STEP_ITEM && work.key.first == unions.device; step = sorter_next(reader, &work)) {
            if (done++ % BATCH_ROWS == 0)
                trace_progress(collector->trace, "Adding up busy time", done, sorter_count(collector->sorter));
            struct span gap = {unions.all.reach_ns, work.key.second};
            if (unions.all.begun && pauses_split(collector->breakdown->pauses, gap))
                unions.paused_ns += gap.end_ns - gap.start_ns;
            add_work(&unions, work.key, work.size != 0);
        }
        if (!array_push(&collector->breakdown->devices, time_of(trace_catalog(collector->trace), &unions)))
            step = STEP_FAILED;
    }
    sorter_reader_close(reader);
    return step == STEP_END;
}

static int compare_devices(const void *left, const void *right)
{
    const struct device_time *a = left, *b = right;
    struct sort_key first = {a->rank, a->number, a->id}, second = {b->rank, b->number, b->id};
    return sort_key_less(&second, &first) - sort_key_less(&first, &second);
}

static bool build(struct trace *trace, void *result)
{
    struct breakdown *breakdown = result;
    struct collector collector = {trace, sorter_open(SORTER_MEMORY), breakdown};
    breakdown->first_kernel_ns = INT64_MAX;
    breakdown->pauses = pauses_of(trace);
    // The kernel pattern does not apply: a device was not idle during a kernel that the user left out.
    bool ok = collector.sorter && breakdown->pauses &&
              trace_visit(trace, &(struct selection){.kinds = KINDS_DEVICE_WORK}, FILTER_PART, collect, &collector) &&
              sweep(&collector);
    sorter_close(collector.sorter);
    if (breakdown->devices.count)
        qsort(breakdown->devices.items, breakdown->devices.count, sizeof(struct device_time), compare_devices);
    return ok;
}

static void release(void *result)
{
    array_free(&((struct breakdown *)result)->devices);
}

const struct breakdown *breakdown_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct breakdown), build, release};
    return trace_derive(trace, &derivation);
}

static const struct field fields[] = {
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
    {"device", FIELD_INTEGER, SHOW_ALWAYS, "Device"},
    {"device_name", FIELD_TEXT, SHOW_NEVER, NULL},
    {"span_ns", FIELD_DURATION, SHOW_ALWAYS, "Span"},
    {"busy_ns", FIELD_DURATION, SHOW_ALWAYS, "Busy"},
    {"idle_ns", FIELD_DURATION, SHOW_ALWAYS, "Idle"},
    {"compute_ns", FIELD_DURATION, SHOW_IF_ROOM, "Compute"},
    {"communication_ns", FIELD_DURATION, SHOW_IF_NONZERO, "Comm"},
    {"overlap_ns", FIELD_DURATION, SHOW_IF_NONZERO, "Overlap"},
    {"copy_ns", FIELD_DURATION, SHOW_IF_ROOM, "Copy"},
    {"before_ns", FIELD_DURATION, SHOW_IF_ROOM, "Before"},
    {"after_ns", FIELD_DURATION, SHOW_IF_ROOM, "After"},
    {"render_ns", FIELD_DURATION, SHOW_IF_NONZERO, "Render"},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct device_time *time = &((const struct breakdown *)rows)->devices.items[index];
    const struct catalog *catalog = trace_catalog(trace);
    struct span part = trace_part(trace);
    int64_t span_ns = device_span_ns(time);
    *cell++ = cell_integer(time->rank);
    *cell++ = cell_integer(time->number);
    *cell++ = cell_label(catalog_bytes(catalog, catalog->devices.items[time->id].name));
    *cell++ = cell_integer(span_ns);
    *cell++ = cell_integer(time->busy_ns);
    *cell++ = cell_integer(span_ns - time->busy_ns);
    *cell++ = cell_integer(time->compute_ns);
    *cell++ = cell_integer(time->communication_ns);
    *cell++ = cell_integer(time->overlap_ns);
    *cell++ = cell_integer(time->copy_ns);
    *cell++ = cell_integer(time->span.start_ns - part.start_ns);
    *cell++ = cell_integer(part.end_ns - time->span.end_ns);
    *cell++ = cell_integer(time->render_ns);
}

static struct table *open_table(struct trace *trace)
{
    const struct breakdown *breakdown = breakdown_of(trace);
    return breakdown ? table_over(trace, fields, COUNT_OF(fields), breakdown, breakdown->devices.count, fill) : NULL;
}

const struct table_spec breakdown_table = {
    .name = "breakdown",
    .title = "Breakdown",
    .summary = "Each device's busy and idle time: compute, communication, copies and rendering",
    .open = open_table,
};
