#include "timeline/traffic.h"
#include "timeline/work/operator_calls.h"

#define TIE_BITS 22

// ---- Building

bool work_store(struct builder *builder, const struct work *work)
{
    // Work that starts and ends together stays in the order of its launches, whichever sorts it came through.
    int64_t tie =
        least_of(work_ns(work), INT64_MAX >> TIE_BITS) << TIE_BITS | (work->correlation & ((1 << TIE_BITS) - 1));
    struct sort_key key = {builder->device_order[builder->tracks[work->stream].device], work->span.start_ns, tie};
    return work_add(work_is_timed(work) ? builder->table->timed : builder->table->others, key, work);
}

int64_t *work_device_order(const struct catalog *catalog)
{
    size_t count = catalog->devices.count;
    struct sort_key *keys = allocate(count, sizeof *keys);
    int64_t *order = keys ? allocate(count, sizeof *order) : NULL;
    for (size_t i = 0; order && i < count; i++)
        keys[i] = (struct sort_key){catalog->devices.items[i].rank, catalog->devices.items[i].number, (int64_t)i};
    if (order)
        qsort(keys, count, sizeof *keys, compare_sort_keys);
    for (size_t i = 0; order && i < count; i++)
        order[keys[i].third] = (int64_t)i;
    free(keys);
    return order;
}

static void release(void *result)
{
    struct work_table *table = result;
    sorter_close(table->timed);
    sorter_close(table->others);
    sorter_close(table->unfinished);
    sorter_close(table->shapes);
    array_free(&table->ranges);
    free(table->frame_owners);
}

static bool build_within(struct trace *trace, struct work_table *table, bool is_narrowed, bool is_quiet)
{
    const struct catalog *catalog = trace_catalog(trace);
    *table = (struct work_table){
        .timed = sorter_open(), .others = sorter_open(), .unfinished = sorter_open(), .is_narrowed = is_narrowed};
    struct builder builder = {.trace = trace,
                              .tracks = catalog->tracks.items,
                              .table = table,
                              .is_quiet = is_quiet,
                              .device_order = work_device_order(catalog),
                              .is_narrowed = is_narrowed,
                              .during = SPAN_ALL,
                              .launches = spans_none(catalog->tracks.count)};
    bool has_ranges = trace_count(trace, KINDS_RANGES) || trace_has_columns(trace, KINDS_ALL, COLS_ORIGIN);
    builder.by_thread = has_ranges ? sorter_open() : NULL;
    bool has_shapes;
    bool ok = operator_calls_look_for_shapes(trace, &has_shapes) && (!has_shapes || (table->shapes = sorter_open())) &&
              table->timed && table->others && table->unfinished && builder.device_order && builder.launches &&
              (!has_ranges || builder.by_thread) && work_prepare_frames(&builder) &&
              (!is_narrowed || work_narrow(&builder)) && work_join(&builder);
    bool must_widen = ok && builder.is_narrowed != is_narrowed;
    ok = ok && (must_widen || (work_find_ranges(&builder) && work_find_frames(&builder)));
    sorter_close(builder.by_thread);
    sorter_close(builder.by_process);
    free(builder.device_order);
    free(builder.launches);
    if (must_widen)
        release(table);
    return must_widen ? build_within(trace, table, false, is_quiet) : ok;
}

// Collectives are numbered from the trace's start, and work with no times may run at any time after its launch.
static bool build(struct trace *trace, void *result)
{
    struct span bounds = trace_bounds(trace);
    return build_within(trace, result,
                        (bounds.start_ns != INT64_MIN || bounds.end_ns != INT64_MAX) &&
                            !traffic_has_ranges(trace_catalog(trace)) &&
                            !trace_has_flags(trace, KINDS_OWNED_BY_LAUNCH, FLAGS_UNTIMED),
                        false);
}

const struct work_table *work_table_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct work_table), build, release};
    return trace_derive(trace, &derivation);
}

// ---- Reading

static bool visit_rows(struct trace *trace, struct sorter *sorter, unsigned filters, work_visitor visit, void *context)
{
    struct lookahead rows;
    bool ok = lookahead_start(&rows, sorter_read(sorter)), is_filtered = filters && trace_is_filtered(trace);
    for (uint64_t done = 0; ok && rows.has_record; done++) {
        if (done % BATCH_ROWS == 0)
            trace_progress(trace, "Going through the work", done, sorter_count(sorter));
        struct work work;
        work_from(&rows.record, &work);
        ok = ((is_filtered && !work_is_kept(trace, filters, &work)) || visit(context, &work)) &&
             lookahead_advance(&rows);
    }
    sorter_reader_close(rows.reader);
    return ok;
}

bool work_visit(struct trace *trace, unsigned filters, work_visitor visit, void *context)
{
    const struct work_table *table = work_table_of(trace);
    return table && visit_rows(trace, table->timed, filters, visit, context);
}

bool work_visit_others(struct trace *trace, work_visitor visit, void *context)
{
    const struct work_table *table = work_table_of(trace);
    return table && visit_rows(trace, table->others, 0, visit, context);
}

static bool build_whole(struct trace *trace, void *result)
{
    return build_within(trace, result, false, true);
}

bool work_visit_unfinished(struct trace *trace, work_visitor visit, void *context)
{
    static const struct derivation whole = {sizeof(struct work_table), build_whole, release};
    const struct work_table *table = work_table_of(trace);
    table = table && table->is_narrowed ? trace_derive(trace, &whole) : table;
    return table && visit_rows(trace, table->unfinished, 0, visit, context);
}

struct kernel_visit {
    struct lookahead by_id;
    bool (*visit)(void *context, const struct work *work, const struct event *kernel);
    void *context;
};

static bool add_by_id(void *sorter, const struct work *work)
{
    return work->kind != EVENT_KERNEL || work_add(sorter, (struct sort_key){.first = work->id}, work);
}

static bool visit_kernels(void *context, const struct batch *batch)
{
    struct kernel_visit *kernels = context;
    while (lookahead_is_before(&kernels->by_id, (struct sort_key){.first = batch->first_id + (int64_t)batch->count})) {
        struct work work;
        struct event kernel;
        work_from(&kernels->by_id.record, &work);
        // An earlier block may have had a malformed column that the table did not need.
        if (work.id >= batch->first_id) {
            batch_row(batch, (size_t)(work.id - batch->first_id), &kernel);
            if (!kernels->visit(kernels->context, &work, &kernel))
                return false;
        }
        if (!lookahead_advance(&kernels->by_id))
            return false;
    }
    return true;
}

bool work_visit_kernels(struct trace *trace, uint32_t columns,
                        bool (*visit)(void *context, const struct work *work, const struct event *kernel),
                        void *context)
{
    struct sorter *by_id = sorter_open();
    struct kernel_visit kernels = {.visit = visit, .context = context};
    struct span bounds = trace_bounds(trace);
    struct selection selection = {.kinds = ONLY(KERNEL), .columns = columns, .during = &bounds};
    bool ok = by_id && work_visit(trace, FILTER_ALL, add_by_id, by_id) &&
              lookahead_start(&kernels.by_id, sorter_read(by_id)) &&
              trace_visit(trace, &selection, 0, visit_kernels, &kernels);
    sorter_reader_close(kernels.by_id.reader);
    sorter_close(by_id);
    return ok;
}

int64_t work_in_ranges_ns(const struct work_table *table, uint32_t name)
{
    uint64_t device_ns = name < table->ranges.count ? table->ranges.items[name].device_ns : 0;
    return !table->is_tied ? VALUE_NULL : device_ns < INT64_MAX ? (int64_t)device_ns : INT64_MAX;
}
