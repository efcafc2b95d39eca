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

// Makes room for the span's name.
bool holdings_cover(struct holdings *holdings, const struct thread_span *span);
bool holdings_open(struct holdings *holdings, const struct thread_span *span);
// `around` is the layer that the span has just left.
void holdings_close(struct holdings *holdings, const struct thread_span *span, const struct layer *around);

#endif
