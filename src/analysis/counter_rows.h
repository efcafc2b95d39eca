// A trace's counter events, gathered by dispatch, in bounded memory.
#ifndef ANALYSIS_COUNTER_ROWS_H
#define ANALYSIS_COUNTER_ROWS_H

#include "timeline/sorter.h"
#include "timeline/trace.h"

// The events of one dispatch, in the order recorded. A zeroed one is empty.
struct dispatch_events {
    ARRAY(struct event) list;
    uint32_t process;
};

struct counter_rows {
    struct sorter *sorter;
    struct lookahead next;
};

// Dispatches come by process, then by number. Close the rows whatever the result.
bool counter_rows_open(struct counter_rows *rows, struct trace *trace);
enum step counter_rows_next(struct counter_rows *rows, struct dispatch_events *dispatch);
bool counter_rows_rewind(struct counter_rows *rows);
void counter_rows_close(struct counter_rows *rows);

#endif
