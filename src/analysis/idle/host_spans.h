// What the blame needs to know of the host's spans beyond what one thread shows.
#ifndef ANALYSIS_IDLE_HOST_SPANS_H
#define ANALYSIS_IDLE_HOST_SPANS_H

#include "analysis/idle/sweeps.h"
#include "timeline/thread_walker.h"

// In a call's flags, beside its own: it took far longer than calls of its name usually do.
#define CALL_IS_OUTLIER (1U << 31)
// A build says what it compiles, and its process had compiled that before, or had not.
#define CALL_BUILDS_AGAIN (1U << 30)
#define CALL_BUILDS_NEW (1U << 29)

// Zero all but `sweeps`.
struct host_spans {
    struct sweeps *sweeps;
    // Overhead, and other threads' builds: each a struct thread_span, by the thread that it may hold up.
    struct sorter *borrowed;
    struct map first_builds; // by subject, and process with name: the earliest start
    struct map build_flags;  // by track and start
    bool has_lengths;
    ARRAY(uint32_t) length_index; // by name, plus one
    ARRAY(struct call_lengths) lengths;
};

bool host_spans_collect(struct host_spans *spans);
// Adds the flags above.
bool host_spans_judge_call(struct host_spans *spans, int64_t track, struct thread_span *call);
void host_spans_free(struct host_spans *spans);

#endif
