// How each device's time divides. docs/report.md defines the parts.
#ifndef ANALYSIS_BREAKDOWN_H
#define ANALYSIS_BREAKDOWN_H

#include "timeline/pauses.h"

struct device_time {
    uint32_t id; // in the catalog
    int64_t rank, number;
    struct span span;  // on the events' clock
    struct span steps; // from the first to the last of the processes that use it, within the part; or SPAN_NONE
    int64_t busy_ns, compute_ns, communication_ns, overlap_ns, copy_ns, render_ns;
    int64_t paused_ns; // within the span: from the last work of each capture to the first of the next
    bool is_silent;    // only in the middle of a run: the trace has none of its work
};

// Busy and idle time together.
static inline int64_t device_span_ns(const struct device_time *time)
{
    return time->span.end_ns - time->span.start_ns - time->paused_ns;
}

// All of that but communication that no other kernel overlaps.
static inline int64_t device_own_ns(const struct device_time *time)
{
    return device_span_ns(time) - (time->communication_ns - time->overlap_ns);
}

struct breakdown {
    ARRAY(struct device_time) devices; // those with work in the chosen part, by rank and number. None with no timeline.
    const struct pauses *pauses;
    int64_t first_kernel_ns, first_step_ns; // on the events' clock; INT64_MAX where there is none
};

const struct breakdown *breakdown_of(struct trace *trace);

// In the middle of a run, work outside the part counts as an instant at its edge, where it ends or begins a gap.
static inline unsigned breakdown_filter(const struct trace *trace)
{
    return trace_is_mid_run(trace) ? 0 : FILTER_PART;
}

// It ends before it starts for work that does not count.
static inline struct span breakdown_span_of(const struct trace *trace, struct span work, struct span part)
{
    struct span span = span_within(work, part);
    if (span.start_ns <= span.end_ns || !trace_is_mid_run(trace))
        return span;
    int64_t edge_ns = work.end_ns < part.start_ns ? part.start_ns : part.end_ns;
    return (struct span){edge_ns, edge_ns};
}

#endif
