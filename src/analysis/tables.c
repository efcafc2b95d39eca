#include "analysis/tables.h"

#include "base/nearest.h"

// In the order of the default report.
const struct table_spec *const tables[] = {
    // clang-format off
    &health_table,
    &advice_table,
    &frames_table,
    &kernels_table,
    &kernel_counters_table,
    &passes_table,
    &operators_table,
    &steps_table,
    &transfers_table,
    &markers_table,
    &device_ranges_table,
    &api_table,
    &errors_table,
    &allocations_table,
    &memory_table,
    &memory_timeline_table,
    &breakdown_table,
    &idle_table,
    &gaps_table,
    &queues_table,
    &ranks_table,
    &collectives_table,
    &devices_table,
    &launches_table,
    &counters_table,
    // clang-format on
};
const size_t table_count = COUNT_OF(tables);

const struct table_spec *table_find(const char *name)
{
    struct nearest nearest = {.typed = name};
    struct buffer known = {0};
    for (size_t i = 0; i < table_count; i++)
        if (strcmp(tables[i]->name, name) == 0)
            return tables[i];
    for (size_t i = 0; i < table_count; i++) {
        nearest_consider(&nearest, tables[i]->name);
        buffer_printf(&known, "%s%s", i ? ", " : "The tables are ", tables[i]->name);
    }
    if (nearest.name)
        error_set("there is no table '%s'. Did you mean '%s'? %s.", name, nearest.name, buffer_text(&known));
    else
        error_set("there is no table '%s'. %s.", name, buffer_text(&known));
    buffer_free(&known);
    return NULL;
}

struct table_over_rows {
    struct table table;
    struct trace *trace;
    const void *rows;
    row_filler fill;
};

static bool fill_row(struct table *table, uint64_t index, struct cell *row)
{
    const struct table_over_rows *over = (const struct table_over_rows *)table;
    over->fill(over->trace, over->rows, (size_t)index, row);
    return true;
}

static void close_table(struct table *table)
{
    free(table);
}

struct table *table_over(struct trace *trace, const struct field *fields, size_t field_count, const void *rows,
                         size_t row_count, row_filler fill)
{
    struct table_over_rows *over = malloc(sizeof *over);
    if (!over)
        return (void)fail_out_of_memory(), NULL;
    *over =
        (struct table_over_rows){{fields, field_count, row_count, fill_row, close_table, 0, NULL}, trace, rows, fill};
    return &over->table;
}
