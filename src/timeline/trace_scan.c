// Scans a trace: first its stored inputs, then those that are streamed, and last the frames that were worked out.
#include "timeline/frames.h"
#include "timeline/old_batches.h"
#include "timeline/trace_inputs.h"

struct scan {
    struct source source;
    struct trace *trace;
    struct selection selection;
    unsigned filters;
    bool wants_frames;
    size_t next_input;
    struct source *current;
    struct old_batches old_batches;
    bool keep[BATCH_ROWS];
};

static void filter_batch(struct scan *scan, struct batch *batch)
{
    // A counter's value belongs to the kernel that its label names.
    bool is_counter = batch->kind == EVENT_COUNTER;
    const int64_t *names = batch->column[is_counter ? COL_LABEL : COL_NAME];
    for (size_t row = 0; row < batch->count; row++)
        scan->keep[row] = trace_keeps(scan->trace, scan->filters, is_counter ? EVENT_KERNEL : batch->kind, names[row],
                                      batch->column[COL_START][row], batch->column[COL_DURATION][row]);
    batch_filter(batch, scan->keep);
}

static enum step open_next_source(struct scan *scan)
{
    struct trace_inputs *inputs = trace_inputs_of(scan->trace);
    scan->current->close(scan->current);
    scan->current = NULL;
    if (scan->next_input && !inputs->readers[scan->next_input - 1])
        trace_inputs_scanned(inputs, scan->next_input - 1);
    while (scan->next_input < inputs->list.count && !scan->current)
        if (!inputs->readers[scan->next_input++] &&
            !(scan->current = trace_inputs_stream(inputs, scan->next_input - 1, &scan->selection)))
            return STEP_FAILED;
    if (!scan->current && scan->wants_frames && !(scan->current = frames_scan(scan->trace, scan->selection.columns)))
        return STEP_FAILED;
    scan->wants_frames = false;
    return scan->current ? STEP_ITEM : STEP_END;
}

static enum step scan_next(struct source *source, struct batch **batch)
{
    struct scan *scan = (struct scan *)source;
    while (scan->current) {
        enum step step = scan->current->next(scan->current, batch);
        if (step == STEP_END && open_next_source(scan) != STEP_FAILED)
            continue;
        if (step != STEP_ITEM)
            return STEP_FAILED;
        source->next_file = scan->current->next_file;
        source->least_to_come = scan->current->least_to_come;
        trace_progress(scan->trace, "Reading", scan->current->done, scan->current->total);
        if ((*batch)->kind == EVENT_DEVICE_RANGE && (scan->selection.columns & COL_BIT(COL_DETAIL)) &&
            !old_batches_mark(&scan->old_batches, trace_catalog(scan->trace), *batch))
            return STEP_FAILED;
        if (scan->filters)
            filter_batch(scan, *batch);
        if ((*batch)->count)
            return STEP_ITEM;
    }
    return STEP_END;
}

static void scan_close(struct source *source)
{
    struct scan *scan = (struct scan *)source;
    if (scan->current)
        scan->current->close(scan->current);
    array_free(&scan->old_batches.queues);
    free(scan);
}

struct source *trace_scan(struct trace *trace, const struct selection *selection, unsigned filters)
{
    const struct trace_inputs *inputs = trace_inputs_of(trace);
    struct scan *scan = allocate(1, sizeof *scan);
    if (!scan)
        return NULL;
    scan->source = (struct source){.next = scan_next, .close = scan_close};
    scan->trace = trace;
    scan->filters = trace_is_filtered(trace) ? filters & FILTER_ALL : 0;
    scan->selection = *selection;
    scan->selection.columns |=
        COLS_BASIC | (scan->filters && (selection->kinds & ONLY(COUNTER)) ? COL_BIT(COL_LABEL) : 0);
    // Working frames out takes a scan of its own.
    scan->wants_frames =
        (selection->kinds & ONLY(FRAME)) && !(filters & SCAN_STORED_FRAMES) && !inputs->options->single_scan;
    scan->selection.kinds &= scan->wants_frames ? ~ONLY(FRAME) : KINDS_ALL;

    struct selection stored = scan->selection;
    struct span bounds = trace_bounds(trace);
    stored.during = !stored.during && (scan->filters & FILTER_PART) ? &bounds : stored.during;
    scan->current = store_scan(inputs->readers, inputs->list.count, &stored);
    if (scan->current)
        return &scan->source;
    free(scan);
    return NULL;
}

bool trace_visit(struct trace *trace, const struct selection *selection, unsigned filters,
                 bool (*visit)(void *context, const struct batch *batch), void *context)
{
    if (!trace_count(trace, selection->kinds))
        return true;
    struct source *source = trace_scan(trace, selection, filters);
    if (!source)
        return false;
    struct batch *batch;
    enum step step = source->next(source, &batch);
    while (step == STEP_ITEM)
        step = visit(context, batch) ? source->next(source, &batch) : STEP_FAILED;
    source->close(source);
    return step == STEP_END;
}

// ---- Sorted scans

struct sorted_scan {
    struct sorter_feed feed;
    const struct trace_inputs *inputs;
    struct source *source;
    const int64_t *groups;
    bool (*add)(void *context, const struct batch *batch, struct sorter *sorter);
    void *context;
    size_t file;         // plus one
    int64_t first_group; // of that file. A later file's are higher.
};

static enum step feed_batch(struct sorter_feed *feed, struct sorter *sorter, struct sort_key *floor)
{
    struct sorted_scan *scan = (struct sorted_scan *)feed;
    struct batch *batch;
    enum step step = scan->source->next(scan->source, &batch);
    if (step != STEP_ITEM)
        return step;
    if (scan->file != scan->source->next_file + 1) {
        struct id_range tracks = scan->inputs->list.items[scan->source->next_file].tracks;
        scan->file = scan->source->next_file + 1;
        scan->first_group = INT64_MAX;
        for (size_t track = tracks.first; track < tracks.end; track++)
            scan->first_group = least_of(scan->first_group, scan->groups[track] < 0 ? INT64_MAX : scan->groups[track]);
    }
    if (scan->first_group != INT64_MAX)
        *floor = (struct sort_key){scan->first_group, scan->source->least_to_come, INT64_MIN};
    return scan->add(scan->context, batch, sorter) ? STEP_ITEM : STEP_FAILED;
}

static void close_feed(struct sorter_feed *feed)
{
    struct source *source = ((struct sorted_scan *)feed)->source;
    source->close(source);
    free(feed);
}

struct sorter_reader *trace_sort(struct trace *trace, const struct selection *selection, const int64_t *groups,
                                 bool (*add)(void *context, const struct batch *batch, struct sorter *sorter),
                                 void *context)
{
    struct sorted_scan *scan = allocate(1, sizeof *scan);
    struct source *source = scan ? trace_scan(trace, selection, 0) : NULL;
    if (!source)
        return free(scan), NULL;
    *scan = (struct sorted_scan){{feed_batch, close_feed}, trace_inputs_of(trace), source, groups, add, context, 0, 0};
    return sorter_read_feed(&scan->feed);
}
