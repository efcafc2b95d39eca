// Explains one device's gaps, as far as the device's side can, and asks the launching threads about the rest.
#ifndef ANALYSIS_IDLE_GAP_CAUSES_H
#define ANALYSIS_IDLE_GAP_CAUSES_H

#include "analysis/idle/device_work.h"

// Zero all but `sweeps`.
struct gap_causes {
    struct sweeps *sweeps;
    size_t place; // the device's, in the breakdown
    bool compiles_lazily, copies_may_block;

    // The gap that is open, up to `explained_ns`: what was covered, and the stretches in which the device had nothing.
    int64_t explained_ns, batch_ns, untimed_ns;
    ARRAY(struct running) stretches; // each with what ended it

    int64_t batch_reach_ns, untimed_reach_ns;
    int64_t first_untimed_ns; // INT64_MAX until there is some
    // By track: the latest launch of work with no times that the stream may still be running, or VALUE_NULL.
    ARRAY(int64_t) doubts;
    size_t doubt_count;
};

void gap_causes_begin_device(struct gap_causes *causes, size_t place);
// Both take the device's entries in the order of their starts. `last` is the work that reaches furthest so far. For
// other entries it is NULL before the first work.
void gap_causes_add_other(struct gap_causes *causes, const struct running *last, const struct running *entry);
void gap_causes_add_work(struct gap_causes *causes, const struct running *last, const struct running *next,
                         bool is_first_run);
void gap_causes_free(struct gap_causes *causes);

#endif
