#include "analysis/tables.h"

#include "base/nearest.h"

#define LIST_TABLE(name) &name##_table,
const struct table_spec *const tables[] = {EACH_TABLE(LIST_TABLE)};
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
    struct sorter *sorter;
    struct sorter_reader *reader;
    record_filler fill_record;
};

static bool fill_row(struct table *table, uint64_t index, struct cell *row)
{
    const struct table_over_rows *over = (const struct table_over_rows *)table;
    struct sort_record record;
    if (over->fill)
        over->fill(over->trace, over->rows, (size_t)index, row);
    else if (sorter_next(over->reader, &record) == STEP_ITEM)
        over->fill_record(over->trace, &record, row);
    else
        return false;
    return true;
}

static void close_table(struct table *table)
{
    struct table_over_rows *over = (struct table_over_rows *)table;
    sorter_reader_close(over->reader);
    sorter_close(over->sorter);
    free(over);
}

struct table *table_over(struct trace *trace, const struct field *fields, size_t field_count, const void *rows,
                         size_t row_count, row_filler fill)
{
    struct table_over_rows *over = allocate(1, sizeof *over);
    if (!over)
        return NULL;
    *over = (struct table_over_rows){
        {fields, field_count, row_count, fill_row, close_table, 0, NULL}, trace, rows, .fill = fill};
    return &over->table;
}

struct table *table_over_sorter(struct trace *trace, const struct field *fields, size_t field_count,
                                bool (*add)(struct row_adder *adder), record_filler fill)
{
    struct table_over_rows *over = (struct table_over_rows *)table_over(trace, fields, field_count, NULL, 0, NULL);
    if (!over)
        return NULL;
    over->fill_record = fill;
    over->sorter = sorter_open();
    struct row_adder adder = {trace, over->sorter, NULL};
    if (!over->sorter || !add(&adder) || !(over->reader = sorter_read(over->sorter)))
        return close_table(&over->table), NULL;
    over->table.note = adder.note;
    over->table.row_count = sorter_count(over->sorter);
    return &over->table;
}
