#include "analysis/idle/untimed_work.h"

struct process_streams {
    size_t count;
    bool has_many_devices;
    ARRAY(size_t) places; // of its devices that are in the breakdown
};

struct untimed_work {
    struct trace *trace;
    struct sorter *entries;
    const size_t *places;
    ARRAY(struct process_streams) processes;
    bool any;
};

static const struct track *track_of(const struct untimed_work *untimed, int64_t track)
{
    return &trace_catalog(untimed->trace)->tracks.items[track];
}

static bool note_stream(struct untimed_work *untimed, const struct track *stream)
{
    struct process_streams *own = &untimed->processes.items[stream->process];
    size_t place = untimed->places[stream->device];
    bool is_known = false;
    for (size_t i = 0; i < own->places.count; i++)
        is_known |= own->places.items[i] + 1 == place;
    own->has_many_devices |= own->count++ && !is_known;
    return is_known || !place || array_push(&own->places, place - 1);
}

// NULL when memory runs out.
static const struct process_streams *streams_of(struct untimed_work *untimed, uint32_t process)
{
    const struct catalog *catalog = trace_catalog(untimed->trace);
    if (untimed->processes.count)
        return &untimed->processes.items[process];
    bool ok = array_cover(&untimed->processes, catalog->processes.count);
    for (size_t track = 1; ok && track < catalog->tracks.count; track++)
        ok = !catalog->tracks.items[track].device || note_stream(untimed, &catalog->tracks.items[track]);
    return ok ? &untimed->processes.items[process] : NULL;
}

// An entry that names no stream goes to each device of its process.
static bool add(struct untimed_work *untimed, struct span span, const struct device_work *entry)
{
    struct sort_key key = {0, span.start_ns, span.end_ns};
    if (entry->stream) {
        key.first = (int64_t)untimed->places[track_of(untimed, entry->stream)->device] - 1;
        return key.first < 0 || sorter_add(untimed->entries, key, entry, sizeof *entry);
    }
    const struct process_streams *streams = streams_of(untimed, entry->process);
    bool ok = streams != NULL;
    for (size_t i = 0; ok && i < streams->places.count; i++) {
        key.first = (int64_t)streams->places.items[i];
        ok = sorter_add(untimed->entries, key, entry, sizeof *entry);
    }
    return ok;
}

static bool add_batch(struct untimed_work *untimed, struct span span, struct device_work entry)
{
    entry.entry = ENTRY_BATCH;
    if (!add(untimed, span, &entry))
        return false;
    entry.entry = ENTRY_DRAIN;
    return !entry.has_launch || !trace_has_flags(untimed->trace, KINDS_DEVICE_WORK, FLAGS_UNTIMED) ||
           add(untimed, (struct span){span.end_ns, span.end_ns}, &entry);
}

static bool add_row(void *context, const struct work *row)
{
    struct untimed_work *untimed = context;
    // With no launch, only our own recorder's word for when it was can be trusted.
    if (row->kind == EVENT_STREAM_WAIT || (row->flags & FLAG_FAILED) ||
        (!row->has_launch && (row->flags & (FLAG_BAD_TIME | FLAG_UNTIMED)) == FLAG_BAD_TIME))
        return true;
    struct device_work entry;
    device_work_of(untimed->trace, row, 0, &entry);
    if (row->kind == EVENT_DEVICE_RANGE && !(row->flags & FLAGS_UNTIMED))
        return add_batch(untimed, row->span, entry);
    if (!row->has_launch)
        entry.launch.start_ns = entry.launch.end_ns = row->span.start_ns;
    entry.entry = row->launch_flags & FLAG_WAITS ? ENTRY_UNTIMED_BLOCKING : ENTRY_UNTIMED;
    untimed->any = true;
    return add(untimed, entry.launch, &entry);
}

// A thread may have launched anything while its records were being lost.
static bool add_losses(void *context, const struct batch *batch)
{
    struct untimed_work *untimed = context;
    for (size_t row = 0; row < batch->count; row++) {
        struct span lost = batch_span(batch, row);
        uint32_t thread = (uint32_t)batch->column[COL_TRACK][row];
        struct device_work entry = {.launch = {lost.end_ns, lost.end_ns},
                                    .thread = thread,
                                    .process = track_of(untimed, thread)->process,
                                    .entry = ENTRY_UNTIMED,
                                    .claim = NO_CLAIM,
                                    .has_launch = true};
        if (batch->column[COL_FLAGS][row] & FLAG_BAD_TIME)
            continue;
        untimed->any = true;
        if (!add(untimed, lost, &entry))
            return false;
    }
    return true;
}

// A call does not say which stream or device it waited for, so it counts only where there is no choice.
static bool add_drains(void *context, const struct batch *batch)
{
    struct untimed_work *untimed = context;
    for (size_t row = 0; row < batch->count; row++) {
        struct device_work entry = {.launch = batch_span(batch, row),
                                    .process = track_of(untimed, batch->column[COL_TRACK][row])->process,
                                    .entry = ENTRY_DRAIN};
        const struct process_streams *streams = streams_of(untimed, entry.process);
        if (!streams)
            return false;
        enum call_effect effect = trace_call_effect(untimed->trace, batch->column[COL_NAME][row]);
        bool drains_all = effect == CALL_DRAINS_DEVICE ? !streams->has_many_devices
                                                       : effect == CALL_DRAINS_STREAM && streams->count == 1;
        if (drains_all && !(batch->column[COL_FLAGS][row] & (FLAGS_UNTIMED | FLAG_FAILED | FLAG_CUT)) &&
            !add(untimed, (struct span){entry.launch.end_ns, entry.launch.end_ns}, &entry))
            return false;
    }
    return true;
}

bool untimed_work_find(struct trace *trace, const size_t *places, struct sorter *entries)
{
    struct untimed_work untimed = {.trace = trace, .entries = entries, .places = places};
    struct selection losses = {.kinds = ONLY(LOSS)}, calls = {.kinds = ONLY(CALL)};
    bool ok = work_visit_others(trace, add_row, &untimed) && trace_visit(trace, &losses, 0, add_losses, &untimed) &&
              (!untimed.any || trace_visit(trace, &calls, 0, add_drains, &untimed));
    for (size_t i = 0; i < untimed.processes.count; i++)
        array_free(&untimed.processes.items[i].places);
    array_free(&untimed.processes);
    return ok;
}
