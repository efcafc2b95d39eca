#include "analysis/counter_rows.h"

#include "timeline/packed_event.h"

struct counter_sort {
    struct sorter *sorter;
    const struct catalog *catalog;
};

static bool add_batch(void *context, const struct batch *batch)
{
    const struct counter_sort *sort = context;
    for (size_t row = 0; row < batch->count; row++) {
        struct event event;
        batch_row(batch, row, &event);
        event.args = (struct bytes){NULL, 0};
        // Where the source numbers no dispatch, its time tells it from the others.
        int64_t number = event_get(&event, COL_ID);
        struct sort_key key = {sort->catalog->tracks.items[event_get(&event, COL_TRACK)].process,
                               number == VALUE_NULL ? event_get(&event, COL_START) : number,
                               event_get(&event, COL_LABEL)};
        if (!sorter_add_event(sort->sorter, key, &event))
            return false;
    }
    return true;
}

bool counter_rows_open(struct counter_rows *rows, struct trace *trace)
{
    static const struct selection selection = {.kinds = ONLY(COUNTER), .columns = COLS_ALL & ~COL_BIT(COL_ARGS)};
    *rows = (struct counter_rows){.sorter = sorter_open()};
    struct counter_sort sort = {rows->sorter, trace_catalog(trace)};
    return rows->sorter && trace_visit(trace, &selection, FILTER_ALL, add_batch, &sort) && counter_rows_rewind(rows);
}

bool counter_rows_rewind(struct counter_rows *rows)
{
    sorter_reader_close(rows->next.reader);
    return lookahead_start(&rows->next, sorter_read(rows->sorter));
}

enum step counter_rows_next(struct counter_rows *rows, struct dispatch_events *dispatch)
{
    if (!rows->next.has_record)
        return STEP_END;
    struct sort_key key = rows->next.record.key;
    dispatch->list.count = 0;
    dispatch->process = (uint32_t)key.first;
    while (rows->next.has_record && !sort_key_less(&key, &rows->next.record.key)) {
        struct event event;
        event_from(&rows->next.record, &event);
        if (!array_push(&dispatch->list, event) || !lookahead_advance(&rows->next))
            return STEP_FAILED;
    }
    return STEP_ITEM;
}

void counter_rows_close(struct counter_rows *rows)
{
    sorter_reader_close(rows->next.reader);
    sorter_close(rows->sorter);
}
