#include "analysis/counter_values.h"
#include "analysis/keyed_array.h"
#include "analysis/tables.h"

#include <math.h>

struct counter_summary {
    uint32_t kernel, counter;
    int64_t dispatches, missing;
    double total, least, most;
};

struct summaries {
    struct trace *trace;
    KEYED_ARRAY(struct counter_summary) list;
};

// There is no total, since ratios and rates do not add up.
static const struct field fields[] = {
    {"kernel", FIELD_SYMBOL, SHOW_LAST, "Kernel"},
    {"counter", FIELD_TEXT, SHOW_FIRST, "Counter"},
    {"mean", FIELD_REAL, SHOW_ALWAYS, "Mean"},
    {"min", FIELD_REAL, SHOW_IF_ROOM, "Min"},
    {"max", FIELD_REAL, SHOW_IF_ROOM, "Max"},
    {"dispatches", FIELD_INTEGER, SHOW_ALWAYS, "Dispatches"},
    {"missing", FIELD_INTEGER, SHOW_IF_NONZERO, "Missing"},
};

static void fill(struct trace *trace, const struct sort_record *record, struct cell *cell)
{
    const struct counter_summary *row = record->payload;
    *cell++ = cell_text(catalog_bytes(trace_catalog(trace), row->kernel));
    *cell++ = cell_text(catalog_bytes(trace_catalog(trace), row->counter));
    *cell++ = cell_real(row->dispatches ? row->total / (double)row->dispatches : NAN);
    *cell++ = cell_real(row->least);
    *cell++ = cell_real(row->most);
    *cell++ = cell_integer(row->dispatches);
    *cell++ = cell_integer(row->missing);
}

static bool add_value(struct summaries *summaries, uint32_t kernel, struct counter_value value)
{
    struct counter_summary *row = keyed_array_at(&summaries->list, kernel, value.name);
    if (!row)
        return false;
    if (!row->dispatches && !row->missing)
        *row = (struct counter_summary){kernel, value.name, .least = NAN, .most = NAN};
    if (!isfinite(value.value)) {
        row->missing++;
        return true;
    }
    row->dispatches++;
    row->total += value.value;
    row->least = fmin(row->least, value.value);
    row->most = fmax(row->most, value.value);
    return true;
}

static bool add_dispatch(void *context, const struct dispatch_values *dispatch)
{
    struct summaries *summaries = context;
    uint32_t kernel = names_demangled(trace_names(summaries->trace), event_get(dispatch->about, COL_LABEL));
    for (size_t i = 0; i < dispatch->count; i++)
        if (!add_value(summaries, kernel, dispatch->values[i]))
            return false;
    return true;
}

// Kernels come in the order found, and so do the counters of each.
static bool add_rows(struct row_adder *adder)
{
    struct summaries summaries = {.trace = adder->trace};
    struct map places = {0}; // by kernel, from 1
    bool ok = !trace_count(adder->trace, ONLY(COUNTER)) || counter_values_visit(adder->trace, add_dispatch, &summaries);
    for (size_t i = 0; ok && i < summaries.list.count; i++) {
        const struct counter_summary *row = &summaries.list.items[i];
        int64_t *place = map_slot(&places, row->kernel, 0);
        if (place && !*place)
            *place = (int64_t)places.count;
        ok = place && sorter_add(adder->rows, (struct sort_key){.first = *place}, row, sizeof *row);
    }
    map_free(&places);
    keyed_array_free(&summaries.list);
    return ok;
}

const struct table_spec kernel_counters_table = {
    .name = "kernel_counters",
    .title = "Counters by kernel",
    .summary = "Each hardware counter's mean and range for each kernel",
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .add_rows = add_rows,
    .fill_from = fill,
};
