#include "analysis/summary.h"
#include "analysis/tables.h"
#include "model/event_words.h"

struct allocation_row {
    enum memory_kind memory;
    int64_t calls, frees;
    wide_sum bytes;
    int64_t max_bytes; // negative while no size is known
};

struct allocations {
    struct allocation_row rows[MEMORY_KIND_COUNT];
    size_t count;
};

static const struct field fields[] = {
    {"memory", FIELD_TEXT, SHOW_LAST, "Memory"},        {"calls", FIELD_INTEGER, SHOW_ALWAYS, "Allocations"},
    {"frees", FIELD_INTEGER, SHOW_ALWAYS, "Frees"},     {"bytes", FIELD_BYTES, SHOW_ALWAYS, "Bytes"},
    {"max_bytes", FIELD_BYTES, SHOW_ALWAYS, "Largest"},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct allocation_row *row = &((const struct allocations *)rows)->rows[index];
    (void)trace;
    *cell++ = cell_text(bytes_of(memory_words[row->memory]));
    *cell++ = cell_integer(row->calls);
    *cell++ = cell_integer(row->frees);
    if (row->max_bytes >= 0) {
        *cell++ = cell_integer(wide_sum_narrow(row->bytes));
        *cell++ = cell_integer(row->max_bytes);
    }
}

static bool add_batch(void *context, const struct batch *batch)
{
    struct allocations *allocations = context;
    for (size_t i = 0; i < batch->count; i++) {
        int64_t memory = batch->column[COL_DETAIL][i], bytes = batch->column[COL_VALUE][i];
        struct allocation_row *row = &allocations->rows[(uint64_t)memory < MEMORY_KIND_COUNT ? memory : MEMORY_UNKNOWN];
        if (batch->column[COL_FLAGS][i] & FLAG_FREE) {
            row->frees++;
        } else {
            row->calls++;
            row->bytes += bytes > 0 ? (uint64_t)bytes : 0;
            row->max_bytes = bytes > row->max_bytes ? bytes : row->max_bytes;
        }
    }
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const struct allocation_row *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (int)a->memory - (int)b->memory;
}

static bool build(struct trace *trace, void *result)
{
    struct allocations *allocations = result;
    struct allocation_row *rows = allocations->rows;
    for (int memory = 0; memory < MEMORY_KIND_COUNT; memory++)
        rows[memory] = (struct allocation_row){.memory = (enum memory_kind)memory, .max_bytes = -1};
    struct selection selection = {.kinds = KIND_BIT(EVENT_ALLOCATION),
                                  .columns = COL_BIT(COL_VALUE) | COL_BIT(COL_DETAIL)};
    if (!trace_visit(trace, &selection, FILTER_ALL, add_batch, allocations))
        return false;
    qsort(rows, MEMORY_KIND_COUNT, sizeof *rows, compare_rows);
    for (size_t i = 0; i < MEMORY_KIND_COUNT; i++)
        if (rows[i].calls || rows[i].frees)
            rows[allocations->count++] = rows[i];
    return true;
}

static struct table *open_table(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct allocations), build, NULL};
    const struct allocations *allocations = trace_derive(trace, &derivation);
    return allocations ? table_over(trace, fields, COUNT_OF(fields), allocations, allocations->count, fill) : NULL;
}

const struct table_spec allocations_table = {
    .name = "allocations",
    .title = "Allocations",
    .summary = "What was allocated and freed, by kind of memory",
    .open = open_table,
};
