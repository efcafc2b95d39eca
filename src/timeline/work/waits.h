// Each wait, with the work that ended it.
#ifndef TIMELINE_WORK_WAITS_H
#define TIMELINE_WORK_WAITS_H

#include "timeline/trace.h"

// The host's clock and a device's may disagree by enough for a wait to end this much before its work does.
#define CLOCK_DOUBT_NS 2000

struct wait {
    struct span span;
    uint32_t track; // a thread in a blocking call, or a stream
    uint32_t name;
    int64_t awaited; // an id in the work table; 0 where nothing held it up, or the trace does not tell
};

// Adds those of the chosen part, keyed by their start.
bool waits_find(struct trace *trace, struct sorter *waits);

#endif
