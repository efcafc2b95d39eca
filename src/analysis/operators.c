#include "analysis/summary.h"
#include "analysis/tables.h"
#include "base/map.h"
#include "timeline/work/work.h"

struct operator_row {
    uint32_t name, work_name;
    enum pass pass;
    int64_t calls;
    wide_sum total_ns;
};

struct operators {
    struct trace *trace;
    ARRAY(struct operator_row) list;
    struct map numbers; // each row's index plus one
    wide_sum total_ns;  // of all work, with an operator or not
};

static const struct field fields[] = {
    {"name", FIELD_TEXT, SHOW_ALWAYS, "Operator"},     {"kernel", FIELD_SYMBOL, SHOW_LAST, "Kernel"},
    {"calls", FIELD_INTEGER, SHOW_ALWAYS, "Calls"},    {"total_ns", FIELD_DURATION, SHOW_ALWAYS, "Total"},
    {"mean_ns", FIELD_DURATION, SHOW_IF_ROOM, "Mean"}, {"percent", FIELD_PERCENT, SHOW_FIRST, "Time%"},
    {"pass", FIELD_TEXT, SHOW_IF_ROOM, "Pass"},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct operators *operators = rows;
    const struct operator_row *row = &operators->list.items[index];
    *cell++ = cell_text(catalog_bytes(trace_catalog(trace), row->name));
    *cell++ = cell_text(catalog_bytes(trace_catalog(trace), row->work_name));
    *cell++ = cell_integer(row->calls);
    *cell++ = cell_integer(wide_sum_narrow(row->total_ns));
    *cell++ = cell_integer(wide_sum_narrow((row->total_ns + (uint64_t)row->calls / 2) / (uint64_t)row->calls));
    *cell++ = cell_percent((double)row->total_ns, (double)operators->total_ns);
    *cell++ = cell_text(bytes_of(pass_name(row->pass)));
}

static bool add_work(void *context, const struct work *work)
{
    struct operators *operators = context;
    int64_t duration_ns = work_ns(work);
    operators->total_ns += (uint64_t)duration_ns;
    if (!work->operator_name)
        return true;
    struct operator_row added = {work->operator_name, names_demangled(trace_names(operators->trace), work->name),
                                 (enum pass)work->pass, 0, 0};
    int64_t *number = map_slot(&operators->numbers, (int64_t)added.name * PASS_COUNT + added.pass, added.work_name);
    if (!number || (!*number && !array_push(&operators->list, added)))
        return false;
    *number = *number ? *number : (int64_t)operators->list.count;
    operators->list.items[*number - 1].calls++;
    operators->list.items[*number - 1].total_ns += (uint64_t)duration_ns;
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const struct operator_row *a = left, *b = right;
    if (a->total_ns != b->total_ns)
        return a->total_ns > b->total_ns ? -1 : 1;
    return sort_key_compare((struct sort_key){a->name, a->pass, a->work_name},
                            (struct sort_key){b->name, b->pass, b->work_name});
}

static bool build(struct trace *trace, void *result)
{
    struct operators *operators = result;
    operators->trace = trace;
    const struct work_table *table = work_table_of(trace);
    bool ok = table && (!table->has_operators || work_visit(trace, FILTER_ALL, add_work, operators));
    map_free(&operators->numbers);
    array_sort(&operators->list, compare_rows);
    return ok;
}

static void release(void *result)
{
    array_free(&((struct operators *)result)->list);
}

static struct table *open_table(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct operators), build, release};
    const struct operators *operators = trace_derive(trace, &derivation);
    return operators ? table_over(trace, fields, COUNT_OF(fields), operators, operators->list.count, fill) : NULL;
}

const struct table_spec operators_table = {
    .name = "operators",
    .title = "Operators",
    .summary = "Device time by framework operator, and the kernel that it launched",
    .open = open_table,
};
