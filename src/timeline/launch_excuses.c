#include "timeline/launch_excuses.h"

enum call_meaning {
    CALL_UNSEEN,
    CALL_OTHER,
    CALL_BEGINS_CAPTURE,
    CALL_ENDS_CAPTURE,
    CALL_DRAINS_DEVICE,
};

bool launch_excuses_apply(struct trace *trace)
{
    return args_text(buffer_bytes(&trace_catalog(trace)->properties), PROPERTY_SOURCE_FORMAT).size != 0;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

bool launch_excuses_see_work(struct launch_excuses *excuses, const struct event *work, const struct launch *launch)
{
    int64_t track_id = event_get(work, COL_TRACK);
    const struct track *track = &trace_catalog(excuses->trace)->tracks.items[track_id];
    if (!array_cover(&excuses->streams, track_id) || !array_cover(&excuses->processes, track->process))
        return false;
    struct process_edges *process = &excuses->processes.items[track->process];
    process->has_kernels |= !(KIND_BIT(work->kind) & KINDS_TRANSFERS);
    process->has_many_devices |= process->device && process->device != track->device;
    process->device = track->device;
    struct stream_end *stream = &excuses->streams.items[track_id];
    if (!stream->has_work)
        *stream = (struct stream_end){true, INT64_MIN, INT64_MIN};
    stream->last_end_ns = later(stream->last_end_ns, event_get(work, COL_START) + event_get(work, COL_DURATION));
    if (!launch)
        return true;
    stream->last_launch_ns = later(stream->last_launch_ns, launch->start_ns);
    if (!process->has_launched || launch->start_ns < process->first_launch_ns)
        process->first_launch_ns = launch->start_ns;
    if (!process->has_launched || launch->start_ns > process->last_launch_ns)
        process->backlog_ns = process->last_launch_ns = launch->start_ns;
    process->has_launched = true;
    return true;
}

enum drain drain_of_call(const char *name)
{
    if (strstr(name, "DeviceSynchronize") || strstr(name, "CtxSynchronize") || strcmp(name, "vkDeviceWaitIdle") == 0)
        return DRAINS_DEVICE;
    return strstr(name, "StreamSynchronize") || strcmp(name, "clFinish") == 0 || strcmp(name, "vkQueueWaitIdle") == 0
               ? DRAINS_STREAM
               : DRAINS_NOTHING;
}

static enum call_meaning meaning_of(const char *name)
{
    if (strstr(name, "StreamBeginCapture"))
        return CALL_BEGINS_CAPTURE;
    if (strstr(name, "StreamEndCapture"))
        return CALL_ENDS_CAPTURE;
    return drain_of_call(name) == DRAINS_DEVICE ? CALL_DRAINS_DEVICE : CALL_OTHER;
}

static bool see_calls(void *context, const struct batch *batch)
{
    struct launch_excuses *excuses = context;
    const struct catalog *catalog = trace_catalog(excuses->trace);
    for (size_t row = 0; row < batch->count; row++) {
        int64_t name = batch->column[COL_NAME][row], start_ns = batch->column[COL_START][row];
        uint32_t id = catalog->tracks.items[batch->column[COL_TRACK][row]].process;
        if (!array_cover(&excuses->call_meanings, name))
            return false;
        uint8_t *meaning = &excuses->call_meanings.items[name];
        if (*meaning == CALL_UNSEEN)
            *meaning = (uint8_t)meaning_of(strings_text(&catalog->strings, name));
        if (*meaning == CALL_OTHER || (batch->column[COL_FLAGS][row] & (FLAGS_UNTIMED | FLAG_FAILED)))
            continue;
        struct process_edges *process = &excuses->processes.items[id];
        if (*meaning == CALL_DRAINS_DEVICE) {
            process->drained_ns = process->has_drained ? later(process->drained_ns, start_ns) : start_ns;
            process->has_drained = true;
        } else if (!array_push(&excuses->captures,
                               (struct capture_mark){id, *meaning == CALL_BEGINS_CAPTURE, start_ns})) {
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
bool launch_excuses_settle(struct launch_excuses *excuses)
{
    const struct catalog *catalog = trace_catalog(excuses->trace);
    struct selection calls = {.kinds = KIND_BIT(EVENT_CALL)};
    if (!array_cover(&excuses->processes, catalog->processes.count) ||
        !trace_visit(excuses->trace, &calls, 0, see_calls, excuses))
        return false;
    if (excuses->captures.count)
        qsort(excuses->captures.items, excuses->captures.count, sizeof(struct capture_mark), compare_marks);
    for (size_t track = 0; track < excuses->streams.count; track++) {
        const struct stream_end *stream = &excuses->streams.items[track];
        struct process_edges *process = &excuses->processes.items[catalog->tracks.items[track].process];
        if (stream->has_work && stream->last_end_ns >= process->last_launch_ns &&
            stream->last_launch_ns < process->backlog_ns)
            process->backlog_ns = stream->last_launch_ns;
    }
    return true;
}

// A capture may have begun before the window, or end after it.
static bool is_captured(const struct launch_excuses *excuses, uint32_t process, int64_t ns)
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

enum excuse launch_excuse(const struct launch_excuses *excuses, const struct launch *launch)
{
    const struct catalog *catalog = trace_catalog(excuses->trace);
    uint32_t id = catalog->tracks.items[launch->track].process;
    const struct process_edges *process = &excuses->processes.items[id];
    if (is_captured(excuses, id, launch->start_ns))
        return EXCUSE_CAPTURED;
    if (!process->has_kernels)
        return EXCUSE_UNTRACED;
    bool must_have_run = process->has_drained && !process->has_many_devices && launch->start_ns < process->drained_ns;
    if (!process->has_launched || launch->start_ns < process->first_launch_ns ||
        (launch->start_ns > process->backlog_ns && !must_have_run))
        return EXCUSE_EDGE;
    return strstr(strings_text(&catalog->strings, launch->name), "GraphLaunch") ? EXCUSE_EMPTY_GRAPH : EXCUSE_NONE;
}

void launch_excuses_report(struct trace *trace, const int64_t counts[EXCUSE_COUNT])
{
    struct health *health = &trace_catalog(trace)->health;
    health_add(health, "device_not_traced", SEVERITY_NOTE, counts[EXCUSE_UNTRACED],
               "Kernels were launched, but the trace holds none. Its profiler did not trace the device.");
    health_add(health, "launch_at_edge", SEVERITY_NOTE, counts[EXCUSE_EDGE],
               "A launch lies at the edge of the recording, and its work ran outside it.");
    health_add(health, "empty_graph_launch", SEVERITY_NOTE, counts[EXCUSE_EMPTY_GRAPH],
               "A graph launch has no work: the graph was empty, or its profiler does not tie the two.");
}

void launch_excuses_free(struct launch_excuses *excuses)
{
    array_free(&excuses->streams);
    array_free(&excuses->processes);
    array_free(&excuses->captures);
    array_free(&excuses->call_meanings);
}
