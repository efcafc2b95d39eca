#include "analysis/keyed_array.h"
#include "analysis/summary.h"
#include "analysis/tables.h"
#include "timeline/work/work.h"

struct operator_row {
    uint32_t name, work_name;
    enum pass pass;
    int64_t calls;
    wide_sum total_ns;
};

struct operators {
    struct trace *trace;
    KEYED_ARRAY(struct operator_row) list;
    wide_sum total_ns; // of all work, with an operator or not
};

static const struct field fields[] = {
    {"name", FIELD_TEXT, SHOW_ALWAYS, "Operator"},     {"kernel", FIELD_SYMBOL, SHOW_LAST, "Kernel"},
    {"calls", FIELD_INTEGER, SHOW_ALWAYS, "Calls"},    {"total_ns", FIELD_DURATION, SHOW_ALWAYS, "Total"},
    {"mean_ns", FIELD_DURATION, SHOW_IF_ROOM, "Mean"}, {"percent", FIELD_PERCENT, SHOW_FIRST, "Time%"},
    {"pass", FIELD_TEXT, SHOW_IF_ROOM, "Pass"},
};

static bool add_row(struct row_adder *adder, const struct operator_row *row, wide_sum all_ns)
{
    struct sort_key key = {-wide_sum_narrow(row->total_ns), (int64_t)row->name * PASS_COUNT + row->pass,
                           row->work_name};
    struct cell *cell = row_adder_add(adder, key);
    if (!cell)
        return false;
    *cell++ = cell_text(catalog_bytes(trace_catalog(adder->trace), row->name));
    *cell++ = cell_text(catalog_bytes(trace_catalog(adder->trace), row->work_name));
    *cell++ = cell_integer(row->calls);
    *cell++ = cell_integer(wide_sum_narrow(row->total_ns));
    *cell++ = cell_integer(wide_sum_narrow((row->total_ns + (uint64_t)row->calls / 2) / (uint64_t)row->calls));
    *cell++ = cell_percent((double)row->total_ns, (double)all_ns);
    *cell++ = cell_text(bytes_of(pass_name(row->pass)));
    return true;
}

static bool add_work(void *context, const struct work *work)
{
    struct operators *operators = context;
    int64_t duration_ns = work_ns(work);
    operators->total_ns += (uint64_t)duration_ns;
    if (!work->operator_name)
        return true;
    uint32_t work_name = names_demangled(trace_names(operators->trace), work->name);
    struct operator_row *row =
        keyed_array_at(&operators->list, (int64_t)work->operator_name * PASS_COUNT + work->pass, work_name);
    if (!row)
        return false;
    *row = (struct operator_row){work->operator_name, work_name, (enum pass)work->pass, row->calls + 1,
                                 row->total_ns + (uint64_t)duration_ns};
    return true;
}

static bool add_rows(struct row_adder *adder)
{
    struct operators operators = {.trace = adder->trace};
    const struct work_table *table = work_table_of(adder->trace);
    bool ok = table && (!table->has_operators || work_visit(adder->trace, FILTER_ALL, add_work, &operators));
    for (size_t i = 0; ok && i < operators.list.count; i++)
        ok = add_row(adder, &operators.list.items[i], operators.total_ns);
    keyed_array_free(&operators.list);
    return ok;
}

const struct table_spec operators_table = {
    .name = "operators",
    .title = "Operators",
    .summary = "Device time by framework operator, and the kernel that it launched",
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .add_rows = add_rows,
};
