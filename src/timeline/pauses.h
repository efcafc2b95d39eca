// Where a trace of several captures starts again. What lies between two captures was not seen, so it is not idle.
#ifndef TIMELINE_PAUSES_H
#define TIMELINE_PAUSES_H

#include "timeline/trace.h"

struct pauses {
    ARRAY(struct span) list; // in order
    bool is_captured;        // the trace shows only a part of its run, which need not include the start
};

// NULL on failure.
const struct pauses *pauses_of(struct trace *trace);
// Whether a pause ends within this span.
static inline bool pauses_split(const struct pauses *pauses, struct span span)
{
    size_t first = 0, last = pauses->list.count;
    while (first < last) {
        size_t middle = (first + last) / 2;
        if (pauses->list.items[middle].end_ns <= span.start_ns)
            first = middle + 1;
        else
            last = middle;
    }
    return first < pauses->list.count && pauses->list.items[first].end_ns <= span.end_ns;
}

#endif
