// What the frames table knows of a frame, which the steps table and the step times build on.
#ifndef ANALYSIS_FRAMES_H
#define ANALYSIS_FRAMES_H

#include "timeline/frames.h"
#include "timeline/work/work.h"

// What the shapes of operators tell of a frame's kernels, other than those that communicate.
struct frame_arithmetic {
    double matrix_flops;
    double peak_ns; // that those take at the peak for their type; NaN where one is not known
    int64_t kernel_ns, modelled_ns;
    uint64_t devices; // a bit for each
};

struct frame_row {
    struct frame frame;
    // Of its work, as far as that passes --kernel.
    int64_t launches; // of kernels
    int64_t span_ns, sum_ns, busy_ns;
    int64_t pass_ns[PASS_COUNT];
    struct frame_arithmetic arithmetic;
    // Of all its work.
    bool has_work;
    int64_t communication_ns;
    int64_t period_ns; // VALUE_NULL where the frame before it is not known, or either has no work
    struct span timed; // until both the host and the device were done with it; docs/steps.md has the rule
};

// A struct frame_row for each frame of the chosen part, by process and start; or NULL. It stays the trace's.
struct sorter *frame_rows_of(struct trace *trace);

struct step_row {
    struct frame_row own;
    int64_t device_busy_ns, timed_busy_ns; // the union of its process's work, within its own length and within `timed`
    double energy_joules;                  // NaN where unknown
};

// The same for steps, by number and rank.
struct sorter *step_rows_of(struct trace *trace);

#endif
