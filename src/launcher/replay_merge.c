#include "launcher/replay_merge.h"

#include "analysis/counter_rows.h"
#include "base/destination.h"
#include "store/writer.h"

#include <inttypes.h>
#include <stdio.h>

// The dispatches of a run, in the order in which runs are compared: process by process, as they began to record.
struct run {
    struct trace *trace;
    struct counter_rows rows;
    struct dispatch_events dispatch;
    int64_t process_ordinal;
};

struct later_value {
    int64_t name, detail, value;
};

struct replay_merge {
    const char *path;
    struct run first;
    struct sorter *later; // by the dispatch's position in the first run
    struct store_writer *writer;
    struct batch batch;
};

static bool run_open(struct run *run, const char *path)
{
    *run = (struct run){
        .trace = trace_open(&path, 1,
                            &(struct trace_options){.keep_args = true, .start_ns = VALUE_NULL, .end_ns = VALUE_NULL})};
    return run->trace && counter_rows_open(&run->rows, run->trace);
}

static bool run_rewind(struct run *run)
{
    run->process_ordinal = run->dispatch.process = 0;
    return counter_rows_rewind(&run->rows);
}

static enum step run_next(struct run *run)
{
    uint32_t process = run->dispatch.process;
    enum step step = counter_rows_next(&run->rows, &run->dispatch);
    run->process_ordinal += run->dispatch.process != process;
    return step;
}

static void run_close(struct run *run)
{
    array_free(&run->dispatch.list);
    counter_rows_close(&run->rows);
    trace_close(run->trace);
}

struct replay_merge *replay_merge_open(const char *path)
{
    struct replay_merge *merge = malloc(sizeof *merge);
    if (!merge)
        return (void)fail_out_of_memory(), NULL;
    *merge = (struct replay_merge){.path = path, .later = sorter_open(), .batch.kind = EVENT_COUNTER};
    if (run_open(&merge->first, path) && merge->later)
        return merge;
    replay_merge_close(merge);
    return NULL;
}

void replay_merge_close(struct replay_merge *merge)
{
    if (!merge)
        return;
    batch_free(&merge->batch);
    sorter_close(merge->later);
    run_close(&merge->first);
    free(merge);
}

// ---- Matching

void replay_merge_reject(struct replay_merge *merge, size_t run, const char *reason)
{
    health_add(&trace_catalog(merge->first.trace)->health, PROBLEM_COUNTERS_REPLAY_MISMATCH, 1,
               "Replay mismatch: run %zu %s, so its counters are null and not merged.", run, reason);
}

static struct bytes kernel_of(struct run *run)
{
    return names_bytes(trace_names(run->trace), event_get(run->dispatch.list.items, COL_LABEL));
}

static int64_t rank_of(struct run *run)
{
    return trace_catalog(run->trace)->processes.items[run->dispatch.process].rank;
}

static bool dispatches_match(struct run *a, struct run *b)
{
    const struct event *left = a->dispatch.list.items, *right = b->dispatch.list.items;
    for (enum column column = COL_GRID_X; column <= COL_BLOCK_Z; column++)
        if (event_get(left, column) != event_get(right, column))
            return false;
    return a->process_ordinal == b->process_ordinal && rank_of(a) == rank_of(b) &&
           event_get(left, COL_ID) == event_get(right, COL_ID) && bytes_equal(kernel_of(a), kernel_of(b));
}

static void describe(struct run *run, enum step step, struct buffer *out)
{
    if (step != STEP_ITEM) {
        buffer_append_text(out, "no more");
        return;
    }
    const struct event *event = run->dispatch.list.items;
    struct bytes kernel = kernel_of(run);
    buffer_printf(out, "dispatch %" PRId64 " (%.*s", event_get(event, COL_ID),
                  (int)(kernel.size < 80 ? kernel.size : 80), (const char *)kernel.data);
    for (enum column column = COL_GRID_X; column <= COL_BLOCK_Z; column++) {
        const char *joint = column == COL_BLOCK_X ? " by " : "x";
        if (event_get(event, column) != VALUE_NULL)
            buffer_printf(out, "%s%" PRId64, column == COL_GRID_X ? ", " : joint, event_get(event, column));
    }
    buffer_append_text(out, ")");
}

// Leaves `reason` empty where the runs agree.
static bool compare(struct run *first, struct run *later, struct buffer *reason)
{
    enum step expected = run_rewind(first) ? STEP_ITEM : STEP_FAILED, found = expected;
    while (expected == STEP_ITEM && found == STEP_ITEM && !reason->size) {
        expected = run_next(first);
        found = run_next(later);
        if (expected == found && (found != STEP_ITEM || dispatches_match(first, later)))
            continue;
        buffer_append_text(reason, "made ");
        describe(later, found, reason);
        buffer_append_text(reason, " where the first run made ");
        describe(first, expected, reason);
    }
    return expected != STEP_FAILED && found != STEP_FAILED;
}

static bool take_values(struct replay_merge *merge, struct run *later)
{
    struct catalog *own = trace_catalog(merge->first.trace), *other = trace_catalog(later->trace);
    enum step step = run_rewind(later) ? STEP_ITEM : STEP_FAILED;
    for (int64_t position = 0; step == STEP_ITEM && (step = run_next(later)) == STEP_ITEM; position++) {
        for (size_t i = 0; i < later->dispatch.list.count; i++) {
            const struct event *event = &later->dispatch.list.items[i];
            struct later_value value = {strings_intern(&own->strings, catalog_bytes(other, event_get(event, COL_NAME))),
                                        event_get(event, COL_DETAIL), event_get(event, COL_VALUE)};
            if (value.value != VALUE_NULL &&
                !sorter_add(merge->later, (struct sort_key){.first = position}, &value, sizeof value))
                return false;
        }
    }
    return step == STEP_END;
}

// They explain the nulls that this run leaves.
static void take_problems(struct health *own, const struct health *other, size_t run)
{
    for (size_t i = 0; i < other->problems.count; i++) {
        const struct problem *problem = &other->problems.items[i];
        if (problem->severity != SEVERITY_NOTE)
            health_add(own, PROBLEM_COUNTERS_REPLAY_INCOMPLETE, problem->count, "In run %zu: %s", run,
                       problem->message);
    }
}

bool replay_merge_add(struct replay_merge *merge, const char *path, size_t run)
{
    struct run later;
    struct buffer reason = {0};
    bool ok = run_open(&later, path) && compare(&merge->first, &later, &reason);
    if (ok && reason.size) {
        replay_merge_reject(merge, run, buffer_text(&reason));
    } else if (ok) {
        take_problems(&trace_catalog(merge->first.trace)->health, &trace_catalog(later.trace)->health, run);
        ok = take_values(merge, &later);
    }
    buffer_free(&reason);
    run_close(&later);
    return ok;
}

// ---- Writing

// A wanted counter keeps the first value that any run gave it. An input is kept for each pass.
static bool add_value(struct dispatch_events *dispatch, const struct later_value *value)
{
    struct event event = dispatch->list.items[0];
    event_set(&event, COL_NAME, value->name);
    event_set(&event, COL_CATEGORY, 0);
    event_set(&event, COL_DETAIL, value->detail);
    event_set(&event, COL_VALUE, value->value);
    if (value->detail)
        return array_push(&dispatch->list, event);
    for (struct event *known = dispatch->list.items; known < dispatch->list.items + dispatch->list.count; known++)
        if (event_get(known, COL_NAME) == value->name && event_get(known, COL_VALUE) == VALUE_NULL)
            event_set(known, COL_VALUE, value->value);
    return true;
}

static bool flush(struct replay_merge *merge)
{
    bool written = !merge->batch.count || store_write_batch(merge->writer, &merge->batch);
    batch_clear(&merge->batch);
    return written;
}

static bool write_counters(struct replay_merge *merge, struct sorter_reader *later)
{
    struct dispatch_events *dispatch = &merge->first.dispatch;
    struct sort_record record = {0};
    enum step pending = sorter_next(later, &record), step = run_rewind(&merge->first) ? STEP_ITEM : STEP_FAILED;
    for (int64_t position = 0; step == STEP_ITEM && (step = run_next(&merge->first)) == STEP_ITEM; position++) {
        for (; pending == STEP_ITEM && record.key.first == position; pending = sorter_next(later, &record))
            if (!add_value(dispatch, record.payload))
                return false;
        for (size_t i = 0; i < dispatch->list.count; i++)
            if (!batch_append(&merge->batch, &dispatch->list.items[i]) || (batch_full(&merge->batch) && !flush(merge)))
                return false;
    }
    return step == STEP_END && pending == STEP_END && flush(merge);
}

static bool copy_batch(void *writer, const struct batch *batch)
{
    return !batch->count || store_write_batch(writer, batch);
}

bool replay_merge_write(struct replay_merge *merge)
{
    static const struct selection others = {.kinds = KINDS_ALL & ~ONLY(COUNTER), .columns = COLS_ALL};
    struct destination file;
    struct trace *trace = merge->first.trace;
    bool ok = destination_open(&file, merge->path, DESTINATION_SEEKABLE, true);
    merge->writer = ok ? store_writer_open(file.fd, merge->path, STORE_FAST) : NULL;
    struct sorter_reader *later = merge->writer ? sorter_read(merge->later) : NULL;
    ok = later && trace_visit(trace, &others, FILTER_ALL, copy_batch, merge->writer) && write_counters(merge, later) &&
         store_write_catalog(merge->writer, trace_catalog(trace)) && store_write_end(merge->writer) &&
         destination_commit(&file);
    sorter_reader_close(later);
    store_writer_free(merge->writer);
    destination_discard(&file);
    return ok;
}
