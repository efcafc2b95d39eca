#include "analysis/counter_values.h"
#include "analysis/tables.h"
#include "base/map.h"

#include <math.h>

struct counter_summary {
    uint32_t kernel, counter;
    size_t kernel_number, number; // in the order found
    int64_t dispatches, missing;
    double total, least, most;
};

struct summaries {
    ARRAY(struct counter_summary) list;
    struct map
        numbers; // by kernel and counter, the row's index plus one; with the counter -1, the kernel's first row's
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

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct counter_summary *row = &((const struct summaries *)rows)->list.items[index];
    *cell++ = cell_text(catalog_bytes(trace_catalog(trace), row->kernel));
    *cell++ = cell_text(catalog_bytes(trace_catalog(trace), row->counter));
    *cell++ = cell_real(row->dispatches ? row->total / (double)row->dispatches : NAN);
    *cell++ = cell_real(row->least);
    *cell++ = cell_real(row->most);
    *cell++ = cell_integer(row->dispatches);
    *cell++ = cell_integer(row->missing);
}

// Gives the key the next row's number, unless it has one. 0 when memory runs out.
static size_t number_for(struct summaries *summaries, int64_t kernel, int64_t counter)
{
    int64_t *number = map_slot(&summaries->numbers, kernel, counter);
    if (number && !*number)
        *number = (int64_t)summaries->list.count + 1;
    return number ? (size_t)*number : 0;
}

static bool add_value(struct summaries *summaries, uint32_t kernel, struct counter_value value)
{
    struct counter_summary fresh = {kernel, value.name, number_for(summaries, kernel, -1), .least = NAN, .most = NAN};
    fresh.number = number_for(summaries, kernel, value.name);
    if (!fresh.kernel_number || !fresh.number ||
        (fresh.number > summaries->list.count && !array_push(&summaries->list, fresh)))
        return false;
    struct counter_summary *row = &summaries->list.items[fresh.number - 1];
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

static int compare_rows(const void *left, const void *right)
{
    const struct counter_summary *a = left, *b = right;
    if (a->kernel_number != b->kernel_number)
        return a->kernel_number < b->kernel_number ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static bool build(struct trace *trace, void *result)
{
    struct summaries *summaries = result;
    if (!trace_count(trace, KIND_BIT(EVENT_COUNTER)))
        return true;
    struct counter_values *walk = counter_values_open(trace);
    enum step step = walk ? STEP_ITEM : STEP_FAILED;
    for (struct dispatch_values dispatch;
         step == STEP_ITEM && (step = counter_values_next(walk, &dispatch)) == STEP_ITEM;) {
        uint32_t kernel = names_demangled(trace_names(trace), event_get(dispatch.about, COL_LABEL));
        for (size_t i = 0; step == STEP_ITEM && i < dispatch.count; i++)
            step = add_value(summaries, kernel, dispatch.values[i]) ? STEP_ITEM : STEP_FAILED;
    }
    counter_values_close(walk);
    map_free(&summaries->numbers);
    array_sort(&summaries->list, compare_rows);
    return step == STEP_END;
}

static void release(void *result)
{
    array_free(&((struct summaries *)result)->list);
}

static struct table *open_table(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct summaries), build, release};
    const struct summaries *summaries = trace_derive(trace, &derivation);
    return summaries ? table_over(trace, fields, COUNT_OF(fields), summaries, summaries->list.count, fill) : NULL;
}

const struct table_spec kernel_counters_table = {
    .name = "kernel_counters",
    .title = "Counters by kernel",
    .summary = "Each hardware counter's mean and range for each kernel",
    .open = open_table,
};
