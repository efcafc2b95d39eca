#include "analysis/breakdown.h"

#include "analysis/tables.h"
#include "timeline/frames.h"
#include "timeline/work/work.h"

struct unions {
    uint32_t device;
    int64_t start_ns, paused_ns;
    struct coverage all, compute, communication, kernels, render, all_but_transfers;
};

struct sweep {
    struct trace *trace;
    const struct catalog *catalog;
    struct span part;
    struct breakdown *breakdown;
    struct unions unions; // of the device that it has reached
};

static struct device_time time_of(const struct catalog *catalog, const struct unions *unions)
{
    return (struct device_time){
        .id = unions->device,
        .rank = catalog->devices.items[unions->device].rank,
        .number = catalog->devices.items[unions->device].number,
        .span = {unions->start_ns, unions->all.reach_ns},
        .steps = SPAN_NONE,
        .paused_ns = unions->paused_ns,
        .is_silent = !unions->all.begun,
        .busy_ns = unions->all.length_ns,
        .compute_ns = unions->compute.length_ns,
        .communication_ns = unions->communication.length_ns,
        .overlap_ns = unions->compute.length_ns - unions->kernels.length_ns + unions->communication.length_ns,
        .render_ns = unions->render.length_ns,
        .copy_ns = unions->all.length_ns - unions->all_but_transfers.length_ns,
    };
}

static bool end_device(struct sweep *sweep)
{
    return !sweep->unions.all.begun || array_push(&sweep->breakdown->devices, time_of(sweep->catalog, &sweep->unions));
}

static bool add_work(void *context, const struct work *work)
{
    struct sweep *sweep = context;
    struct unions *unions = &sweep->unions;
    struct span span = breakdown_span_of(sweep->trace, work->span, sweep->part);
    uint32_t device = sweep->catalog->tracks.items[work->stream].device;
    if (span.end_ns < span.start_ns)
        return true;
    if (device != unions->device || !unions->all.begun) {
        if (!end_device(sweep))
            return false;
        *unions = (struct unions){.device = device, .start_ns = span.start_ns};
    } else if (pauses_split(sweep->breakdown->pauses, (struct span){unions->all.reach_ns, span.start_ns})) {
        unions->paused_ns += span.start_ns - unions->all.reach_ns;
    }
    coverage_add(&unions->all, span);
    enum kernel_role role = work_role(sweep->trace, work);
    if (role == KERNEL_TRANSFERS)
        return true;
    coverage_add(&unions->all_but_transfers, span);
    if (work->kind == EVENT_RENDER_PASS)
        coverage_add(&unions->render, span);
    if (work->kind == EVENT_KERNEL) {
        sweep->breakdown->first_kernel_ns = least_of(sweep->breakdown->first_kernel_ns, span.start_ns);
        coverage_add(&unions->kernels, span);
        coverage_add(role == KERNEL_COMMUNICATES ? &unions->communication : &unions->compute, span);
    }
    return true;
}

static bool cover_step(void *spans, const struct frame *step)
{
    span_cover((struct span *)spans + step->process, (struct span){step->start_ns, step->end_ns});
    return true;
}

static bool find_steps(struct sweep *sweep)
{
    const struct catalog *catalog = sweep->catalog;
    struct breakdown *breakdown = sweep->breakdown;
    struct span *by_process = spans_none(catalog->processes.count), *by_device = spans_none(catalog->devices.count);
    bool ok = by_process && by_device && frames_visit(sweep->trace, FILTER_PART, cover_step, by_process);
    for (size_t i = 0; ok && i < catalog->tracks.count; i++)
        span_cover(&by_device[catalog->tracks.items[i].device], by_process[catalog->tracks.items[i].process]);
    for (size_t i = 0; ok && i < breakdown->devices.count; i++) {
        struct device_time *time = &breakdown->devices.items[i];
        time->steps = span_within(by_device[time->id], sweep->part);
        breakdown->first_step_ns = least_of(breakdown->first_step_ns, time->steps.start_ns);
    }
    free(by_process);
    free(by_device);
    return ok;
}

// A device that has done nothing lately comes last.
static bool span_whole_part(struct sweep *sweep)
{
    const struct catalog *catalog = sweep->catalog;
    struct breakdown *breakdown = sweep->breakdown;
    for (size_t track = 1; track < catalog->tracks.count; track++) {
        uint32_t device = catalog->tracks.items[track].device;
        bool is_listed = !device || !catalog->tracks.items[track].process;
        for (size_t i = 0; i < breakdown->devices.count; i++)
            is_listed |= breakdown->devices.items[i].id == device;
        if (!is_listed && !array_push(&breakdown->devices, time_of(catalog, &(struct unions){.device = device})))
            return false;
    }
    for (size_t i = 0; i < breakdown->devices.count; i++)
        breakdown->devices.items[i].span = sweep->part;
    return true;
}

static bool build(struct trace *trace, void *result)
{
    struct breakdown *breakdown = result;
    struct sweep sweep = {trace, trace_catalog(trace), trace_part(trace), breakdown, {0}};
    breakdown->first_kernel_ns = breakdown->first_step_ns = INT64_MAX;
    breakdown->pauses = pauses_of(trace);
    if (!catalog_has_timeline(sweep.catalog))
        return breakdown->pauses != NULL;
    // The kernel pattern does not apply: a device was not idle during a kernel that the user left out.
    if (!breakdown->pauses || !work_visit(trace, breakdown_filter(trace), add_work, &sweep) || !end_device(&sweep))
        return false;
    return trace_is_mid_run(trace) ? span_whole_part(&sweep) : !frames_are_steps(trace) || find_steps(&sweep);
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
    .open_own = open_table,
};
