// Ties device work to the call that launched it, by process and correlation id.
#ifndef TIMELINE_LAUNCH_JOIN_H
#define TIMELINE_LAUNCH_JOIN_H

#include "timeline/trace.h"

struct launch {
    int64_t start_ns, duration_ns;
    uint32_t track, name;
    uint32_t flags;
    uint32_t unused; // so that no padding is left unset in a scratch file
};

// `launch` is NULL for work whose call is not in the trace. Returns false, with the error set, to stop.
typedef bool (*work_visitor)(void *context, const struct event *work, const struct launch *launch);

// Visits all device work whose times can be trusted, whatever the trace's filters, with COLS_BASIC, its correlation and
// `columns`. Where nested calls share a correlation, the launch is the outermost. The first join of a trace adds what
// did not pair up to its health.
bool launch_join(struct trace *trace, uint32_t columns, work_visitor visit, void *context);

// Also visits device work with no usable times, device ranges and, with `work` NULL, each launch whose work is missing.
bool launch_join_all(struct trace *trace, uint32_t columns, work_visitor visit, void *context);

// Joins only for health's sake, unless a join has run already.
bool launch_check(struct trace *trace);

#endif
