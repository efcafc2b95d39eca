#include "analysis/summary.h"
#include "analysis/tables.h"
#include "model/event_words.h"

struct allocation_row {
    int64_t calls, frees;
    wide_sum bytes;
    int64_t max_bytes; // negative while no size is known
};

static const struct field fields[] = {
    {"memory", FIELD_TEXT, SHOW_LAST, "Memory"},        {"calls", FIELD_INTEGER, SHOW_ALWAYS, "Allocations"},
    {"frees", FIELD_INTEGER, SHOW_ALWAYS, "Frees"},     {"bytes", FIELD_BYTES, SHOW_ALWAYS, "Bytes"},
    {"max_bytes", FIELD_BYTES, SHOW_ALWAYS, "Largest"},
};

static bool add_row(struct row_adder *adder, int memory, const struct allocation_row *row)
{
    struct cell *cell = row_adder_add(adder, (struct sort_key){.first = -wide_sum_narrow(row->bytes)});
    if (!cell)
        return false;
    *cell++ = cell_text(bytes_of(memory_words[memory]));
    *cell++ = cell_integer(row->calls);
    *cell++ = cell_integer(row->frees);
    if (row->max_bytes >= 0) {
        *cell++ = cell_integer(wide_sum_narrow(row->bytes));
        *cell++ = cell_integer(row->max_bytes);
    }
    return true;
}

static bool add_batch(void *context, const struct batch *batch)
{
    struct allocation_row *rows = context;
    for (size_t i = 0; i < batch->count; i++) {
        int64_t memory = batch->column[COL_DETAIL][i], bytes = batch->column[COL_VALUE][i];
        struct allocation_row *row = &rows[(uint64_t)memory < MEMORY_KIND_COUNT ? memory : MEMORY_UNKNOWN];
        if (batch->column[COL_FLAGS][i] & FLAG_FREE) {
            row->frees++;
        } else {
            row->calls++;
            row->bytes += bytes > 0 ? (uint64_t)bytes : 0;
            row->max_bytes = most_of(row->max_bytes, bytes);
        }
    }
    return true;
}

static bool add_rows(struct row_adder *adder)
{
    struct allocation_row rows[MEMORY_KIND_COUNT];
    for (int memory = 0; memory < MEMORY_KIND_COUNT; memory++)
        rows[memory] = (struct allocation_row){.max_bytes = -1};
    struct selection selection = {.kinds = ONLY(ALLOCATION), .columns = COL_BIT(COL_VALUE) | COL_BIT(COL_DETAIL)};
    bool ok = trace_visit(adder->trace, &selection, FILTER_ALL, add_batch, rows);
    for (int memory = 0; ok && memory < MEMORY_KIND_COUNT; memory++)
        if (rows[memory].calls || rows[memory].frees)
            ok = add_row(adder, memory, &rows[memory]);
    return ok;
}

const struct table_spec allocations_table = {
    .name = "allocations",
    .title = "Allocations",
    .summary = "What was allocated and freed, by kind of memory",
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .add_rows = add_rows,
};
