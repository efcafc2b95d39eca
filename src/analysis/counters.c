#include "analysis/counter_values.h"
#include "analysis/tables.h"

struct counters {
    struct table table;
    struct trace *trace;
    struct counter_values *walk;
    struct dispatch_values dispatch;
    size_t next_value;
};

static const struct field fields[] = {
    {"dispatch", FIELD_INTEGER, SHOW_FIRST, "Dispatch"}, {"kernel", FIELD_SYMBOL, SHOW_LAST, "Kernel"},
    {"counter", FIELD_TEXT, SHOW_ALWAYS, "Counter"},     {"value", FIELD_REAL, SHOW_ALWAYS, "Value"},
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},        {"pid", FIELD_INTEGER, SHOW_IF_ROOM, "Process"},
    {"correlation", FIELD_INTEGER, SHOW_NEVER, NULL},
};

static bool fill_row(struct table *table, uint64_t index, struct cell *cell)
{
    struct counters *counters = (struct counters *)table;
    (void)index;
    if (counters->next_value == counters->dispatch.count) {
        counters->next_value = 0;
        if (counter_values_next(counters->walk, &counters->dispatch) != STEP_ITEM)
            return false;
    }
    const struct catalog *catalog = trace_catalog(counters->trace);
    const struct event *about = counters->dispatch.about;
    const struct process *process =
        &catalog->processes.items[catalog->tracks.items[event_get(about, COL_TRACK)].process];
    struct counter_value value = counters->dispatch.values[counters->next_value++];
    *cell++ = cell_integer(counters->dispatch.number);
    *cell++ = cell_text(names_bytes(trace_names(counters->trace), event_get(about, COL_LABEL)));
    *cell++ = cell_text(catalog_bytes(catalog, value.name));
    *cell++ = cell_real(value.value);
    *cell++ = cell_integer(process->rank);
    *cell++ = cell_integer(process->pid);
    *cell++ = cell_integer(event_get(about, COL_CORRELATION));
    return true;
}

static void close_table(struct table *table)
{
    counter_values_close(((struct counters *)table)->walk);
    free(table);
}

static bool count_rows(struct counters *counters)
{
    enum step step;
    for (struct dispatch_values dispatch; (step = counter_values_next(counters->walk, &dispatch)) == STEP_ITEM;)
        counters->table.row_count += dispatch.count;
    return step == STEP_END && counter_values_rewind(counters->walk);
}

static struct table *open_table(struct trace *trace)
{
    struct counters *counters = malloc(sizeof *counters);
    if (!counters)
        return (void)fail_out_of_memory(), NULL;
    *counters = (struct counters){.table = {fields, COUNT_OF(fields), 0, fill_row, close_table, 0, NULL},
                                  .trace = trace,
                                  .walk = counter_values_open(trace)};
    if (counters->walk && count_rows(counters))
        return &counters->table;
    close_table(&counters->table);
    return NULL;
}

const struct table_spec counters_table = {
    .name = "counters",
    .title = "Counters",
    .summary = "Each hardware counter's value for each dispatch",
    .only_on_request = true,
    .open = open_table,
};
