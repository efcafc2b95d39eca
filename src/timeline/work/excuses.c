#include "timeline/work/excuses.h"

#include <inttypes.h>

#define NAME_SHOWN_MAX 200

struct stream_end {
    bool has_work;
    int64_t last_launch_ns, last_end_ns;
};

struct process_edges {
    bool has_kernels, has_launched, has_many_devices;
    uint32_t device;
    int64_t untied_count;                    // kernels with no correlation, that have excused no launch yet
    int64_t first_launch_ns, last_launch_ns; // of those that have work
    int64_t backlog_ns;                      // later launches may still have been queued at the end
    bool has_drained;
    int64_t drained_ns; // when the last wait for the whole device began
};

struct capture_mark {
    uint32_t process;
    bool begins;
    int64_t ns;
};

struct unpaired {
    int64_t count, first_ns;
};

bool excuses_open(struct excuses *excuses, struct builder *builder)
{
    const struct catalog *catalog = trace_catalog(builder->trace);
    *excuses = (struct excuses){.builder = builder, .launches = sorter_open()};
    return excuses->launches &&
           (!catalog_is_imported(catalog) ||
            ((excuses->streams = allocate(catalog->tracks.count, sizeof *excuses->streams)) &&
             (excuses->processes = allocate(catalog->processes.count, sizeof *excuses->processes))));
}

void excuses_see_work(struct excuses *excuses, const struct work *work)
{
    int64_t launch_ns = work->launch.span.start_ns;
    if (work->has_launch && launch_ns > work->span.start_ns &&
        work_is_kept(excuses->builder->trace, FILTER_ALL, work)) {
        excuses->early_count++;
        excuses->earliest_by_ns = most_of(excuses->earliest_by_ns, launch_ns - work->span.start_ns);
    }
    if (!excuses->streams)
        return;
    const struct track *track = &excuses->builder->tracks[work->stream];
    struct process_edges *process = &excuses->processes[track->process];
    process->has_kernels |= !(KIND_BIT(work->kind) & KINDS_TRANSFERS);
    process->untied_count += work->kind == EVENT_KERNEL && work->correlation == VALUE_NULL;
    process->has_many_devices |= process->device && process->device != track->device;
    process->device = track->device;
    struct stream_end *stream = &excuses->streams[work->stream];
    if (!stream->has_work)
        *stream = (struct stream_end){true, INT64_MIN, INT64_MIN};
    stream->last_end_ns = most_of(stream->last_end_ns, work->span.end_ns);
    if (!work->has_launch)
        return;
    stream->last_launch_ns = most_of(stream->last_launch_ns, launch_ns);
    if (!process->has_launched || launch_ns < process->first_launch_ns)
        process->first_launch_ns = launch_ns;
    if (!process->has_launched || launch_ns > process->last_launch_ns)
        process->backlog_ns = process->last_launch_ns = launch_ns;
    process->has_launched = true;
}

bool excuses_see_launch_without_work(struct excuses *excuses, const struct work *launch)
{
    return work_add(excuses->launches, (struct sort_key){0}, launch);
}

static bool see_calls(void *context, const struct batch *batch)
{
    struct excuses *excuses = context;
    for (size_t row = 0; row < batch->count; row++) {
        enum call_effect effect = trace_call_effect(excuses->builder->trace, batch->column[COL_NAME][row]);
        if (effect == CALL_PLAIN || (batch->column[COL_FLAGS][row] & (FLAGS_UNTIMED | FLAG_FAILED)))
            continue;
        int64_t start_ns = batch->column[COL_START][row];
        uint32_t id = excuses->builder->tracks[batch->column[COL_TRACK][row]].process;
        struct process_edges *process = &excuses->processes[id];
        if (effect == CALL_DRAINS_DEVICE) {
            process->drained_ns = process->has_drained ? most_of(process->drained_ns, start_ns) : start_ns;
            process->has_drained = true;
        } else if ((effect == CALL_BEGINS_CAPTURE || effect == CALL_ENDS_CAPTURE) &&
                   !array_push(&excuses->captures,
                               (struct capture_mark){id, effect == CALL_BEGINS_CAPTURE, start_ns})) {
            return false;
        }
    }
    return true;
}

static int compare_marks(const void *left, const void *right)
{
    const struct capture_mark *a = left, *b = right;
    return a->process != b->process ? (a->process > b->process) - (a->process < b->process)
                                    : (a->ns > b->ns) - (a->ns < b->ns);
}

// A stream that was still busy at the last launch that ran may have had a queue, of whatever came after its own last.
static bool find_edges(struct excuses *excuses)
{
    struct trace *trace = excuses->builder->trace;
    if (!trace_visit(trace, &(struct selection){.kinds = ONLY(CALL)}, 0, see_calls, excuses))
        return false;
    array_sort(&excuses->captures, compare_marks);
    for (size_t track = 0; track < trace_catalog(trace)->tracks.count; track++) {
        const struct stream_end *stream = &excuses->streams[track];
        struct process_edges *process = &excuses->processes[excuses->builder->tracks[track].process];
        if (stream->has_work && stream->last_end_ns >= process->last_launch_ns)
            process->backlog_ns = least_of(process->backlog_ns, stream->last_launch_ns);
    }
    return true;
}

// A capture may have begun before the window, or end after it.
static bool is_captured(const struct excuses *excuses, uint32_t process, int64_t ns)
{
    const struct capture_mark *marks = excuses->captures.items, launch = {process, false, ns};
    size_t before = 0;
    for (size_t after = excuses->captures.count; before < after;) {
        size_t middle = before + (after - before) / 2;
        if (compare_marks(&marks[middle], &launch) <= 0)
            before = middle + 1;
        else
            after = middle;
    }
    return (before && marks[before - 1].process == process && marks[before - 1].begins) ||
           (before < excuses->captures.count && marks[before].process == process && !marks[before].begins);
}

static enum excuse excuse_of(struct excuses *excuses, const struct launch *launch)
{
    uint32_t id = excuses->builder->tracks[launch->thread].process;
    struct process_edges *process = &excuses->processes[id];
    int64_t ns = launch->span.start_ns;
    if (is_captured(excuses, id, ns))
        return EXCUSE_CAPTURED;
    if (!process->has_kernels)
        return EXCUSE_UNTRACED;
    if (process->untied_count && (!process->has_launched || ns >= process->first_launch_ns)) {
        process->untied_count--;
        return EXCUSE_UNTIED;
    }
    bool must_have_run = process->has_drained && !process->has_many_devices && ns < process->drained_ns;
    if (!process->has_launched || ns < process->first_launch_ns || (ns > process->backlog_ns && !must_have_run))
        return EXCUSE_EDGE;
    return trace_call_effect(excuses->builder->trace, launch->name) == CALL_LAUNCHES_GRAPH ? EXCUSE_EMPTY_GRAPH
                                                                                           : EXCUSE_NONE;
}

static bool judge_launch(void *context, const struct sort_record *record)
{
    struct excuses *excuses = context;
    struct work work;
    work_from(record, &work);
    work.span = work.launch.span;
    work.name = work.launch.name;
    enum excuse excuse = excuses->streams ? excuse_of(excuses, &work.launch) : EXCUSE_NONE;
    bool is_in_part = work_is_kept(excuses->builder->trace, FILTER_PART, &work);
    excuses->excused[excuse] += is_in_part;
    if (excuse != EXCUSE_NONE)
        return true;
    if (!array_cover(&excuses->without_work, work.name))
        return false;
    struct unpaired *unpaired = &excuses->without_work.items[work.name];
    if (is_in_part && (!unpaired->count++ || work.span.start_ns < unpaired->first_ns))
        unpaired->first_ns = work.span.start_ns;
    return work_store(excuses->builder, &work) &&
           work_add(excuses->builder->table->unfinished, (struct sort_key){0}, &work);
}

static void report(const struct excuses *excuses)
{
    struct catalog *catalog = trace_catalog(excuses->builder->trace);
    struct health *health = &catalog->health;
    for (size_t name = 0; name < excuses->without_work.count; name++) {
        const struct unpaired *unpaired = &excuses->without_work.items[name];
        int64_t first_us = (unpaired->first_ns - trace_origin(excuses->builder->trace)) / 1000;
        health_add(health, PROBLEM_LAUNCH_WITHOUT_WORK, unpaired->count,
                   "%.*s launched work whose result never came, first at %" PRId64 ".%06" PRId64 " s. %s",
                   NAME_SHOWN_MAX, strings_text(&catalog->strings, (int64_t)name), first_us / 1000000,
                   first_us % 1000000,
                   excuses->streams
                       ? "The launch failed, or its profiler dropped the record, so the device may seem idle there."
                       : "The process may have been killed, or have ended before the work did: let it wait for the "
                         "device and exit by itself.");
    }
    health_add(health, PROBLEM_DEVICE_NOT_TRACED, excuses->excused[EXCUSE_UNTRACED], NULL);
    health_add(health, PROBLEM_LAUNCH_AT_EDGE, excuses->excused[EXCUSE_EDGE], NULL);
    health_add(health, PROBLEM_EMPTY_GRAPH_LAUNCH, excuses->excused[EXCUSE_EMPTY_GRAPH], NULL);
    health_add(health, PROBLEM_WORK_BEFORE_LAUNCH, excuses->early_count,
               "Device work starts up to %" PRId64 " ns before its launch, so the device's clock and the host's differ "
               "by at least that. Durations are not affected.",
               excuses->earliest_by_ns);
}

bool excuses_settle(struct excuses *excuses)
{
    bool needs_edges = excuses->streams && sorter_count(excuses->launches);
    if (needs_edges && excuses->builder->is_narrowed) {
        excuses->builder->is_narrowed = false;
        return true;
    }
    if ((needs_edges && !find_edges(excuses)) || !sorter_visit(excuses->launches, judge_launch, excuses))
        return false;
    if (!excuses->builder->is_quiet)
        report(excuses);
    return true;
}

void excuses_close(struct excuses *excuses)
{
    sorter_close(excuses->launches);
    free(excuses->streams);
    free(excuses->processes);
    array_free(&excuses->captures);
    array_free(&excuses->without_work);
}
