// Prints a trace's events as JSON lines, with the columns that no table shows.
#include "timeline/trace.h"

#include <inttypes.h>
#include <stdio.h>

static bool print_batch(void *trace, const struct batch *batch)
{
    static const struct {
        const char *key;
        enum column column;
    } fields[] = {
        {"start", COL_START},
        {"duration", COL_DURATION},
        {"track", COL_TRACK},
        {"peer", COL_PEER_TRACK},
        {"flags", COL_FLAGS},
        {"correlation", COL_CORRELATION},
        {"value", COL_VALUE},
        {"detail", COL_DETAIL},
        {"id", COL_ID},
        {"queued_delay", COL_QUEUED_DELAY},
        {"submitted_delay", COL_SUBMITTED_DELAY},
    };
    for (size_t row = 0; row < batch->count; row++) {
        struct event event;
        batch_row(batch, row, &event);
        printf("{\"name\": \"%s\"", strings_text(&trace_catalog(trace)->strings, event_get(&event, COL_NAME)));
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (event_get(&event, fields[i].column) != VALUE_NULL)
                printf(", \"%s\": %" PRId64, fields[i].key, event_get(&event, fields[i].column));
        puts("}");
    }
    return true;
}

int main(int count, const char **words)
{
    struct trace *trace = trace_open(words + 1, (size_t)count - 1, &TRACE_OPTIONS_DEFAULT);
    // On a busy machine any work can be overdue, and would then show twice.
    const struct selection selection = {.kinds = KINDS_ALL & ~ONLY(OVERDUE), .columns = COLS_ALL};
    bool printed = trace && trace_visit(trace, &selection, 0, print_batch, trace);
    if (!printed)
        fprintf(stderr, "%s\n", error_message());
    if (trace)
        trace_close(trace);
    return !printed;
}
