// Adds up what the ranges and calls of each name held, with no work for each open span when time passes.
//
// Each holding has a clock, which runs while it applies. A name notes the clock when it opens, and gains the difference
// when it closes. If the idle clock reads 30 when "load" opens and 42 when it closes, "load" held 12 of idle time,
// whatever opened inside it meanwhile.
#ifndef ANALYSIS_IDLE_HOLDINGS_H
#define ANALYSIS_IDLE_HOLDINGS_H

#include "analysis/idle/idle.h"
#include "timeline/thread_walker.h"

// Bounds the work per edge where thousands of ranges are open at once.
#define SEARCH_DEPTH 64

struct holdings {
    struct idle *idle;
    uint64_t clocks[HOLDING_COUNT];
};

static inline struct name_holdings *holdings_of_name(const struct holdings *holdings, const struct thread_span *span)
{
    return span->kind == EVENT_CALL ? &holdings->idle->calls.items[span->name]
                                    : &holdings->idle->ranges.items[span->name];
}

// Makes room for the span's name.
static inline bool holdings_cover(struct holdings *holdings, const struct thread_span *span)
{
    return span->kind == EVENT_CALL ? array_cover(&holdings->idle->calls, span->name)
                                    : array_cover(&holdings->idle->ranges, span->name);
}

HOT bool holdings_open(struct holdings *holdings, const struct thread_span *span)
{
    if (!holdings_cover(holdings, span))
        return false;
    struct name_holdings *name = holdings_of_name(holdings, span);
    if (!name->open++)
        for (int holding = 0; holding < HOLDING_COUNT; holding++)
            name->ns[holding] -= holdings->clocks[holding];
    name->is_wait = (span->flags & (FLAG_WAITS | FLAG_LAUNCHES)) == FLAG_WAITS;
    name->roles = span->roles;
    return true;
}

// `around` is the layer that the span has just left.
void holdings_close(struct holdings *holdings, const struct thread_span *span, const struct layer *around);

#endif
