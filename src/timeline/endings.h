// When the trace stops telling of each process. The files of a run end at different times.
#ifndef TIMELINE_ENDINGS_H
#define TIMELINE_ENDINGS_H

#include "timeline/trace.h"

struct ending {
    struct span seen;   // its file's time, until recording last stopped. The process may have ended sooner.
    int64_t cut_ns;     // when recording last began. What was open then may have begun earlier.
    bool is_superseded; // a file that ends later has the same process, as with numbered files
};

// By process. NULL on failure.
const struct ending *endings_of(struct trace *trace);

// Whether a call or a range had not ended when its thread was last seen.
static inline bool span_is_open(const struct ending *ending, struct span span, int64_t flags)
{
    return !(flags & FLAG_BAD_TIME) &&
           ((flags & FLAG_UNFINISHED) || ((flags & FLAG_CUT) && span.end_ns >= ending->seen.end_ns));
}

#endif
