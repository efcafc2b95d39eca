// The last moments of a recording, as a trace whose part is the time that can be accounted for.
#ifndef ANALYSIS_PULSE_H
#define ANALYSIS_PULSE_H

#include "analysis/step_kinds.h"
#include "store/glimpse.h"

// For steps that are too long for the part, and for frames: from one's beginning to the next one's.
struct step_period {
    uint32_t kind;
    int64_t median_ns, count; // of those that ended in the part; else of the latest alone; or zeros
};

// A zeroed one is closed.
struct pulse {
    struct trace *trace;
    struct vitals vitals;
    bool has_work; // some has finished, at any time
    bool begins_with_first_work;
    // One of these two.
    const struct step_kinds *steps; // or NULL
    struct step_period period;
};

// For the last glimpse, after which no result can come.
#define PATIENCE_ENDED VALUE_NULL

// Results come late, so the part stops at the last that has come, or at the launch of what is still running. It waits
// for either no longer than `patience_ns`. Close the pulse whatever the result.
bool pulse_of_glimpse(struct pulse *pulse, struct glimpse_reader *reader, struct bytes glimpse, int64_t patience_ns);
// For a recording that has ended.
bool pulse_of_file(struct pulse *pulse, const char *path, int64_t length_ns);
void pulse_close(struct pulse *pulse);

// For how long no device work has finished; VALUE_NULL where none is expected. Time that the launcher has not read to
// its end counts half, since threads that poll may keep it behind for good.
static inline int64_t vitals_quiet_ns(const struct vitals *vitals)
{
    int64_t since_ns = vitals->quiet_since_ns;
    return since_ns == VALUE_NULL
               ? VALUE_NULL
               : most_of(0, most_of(vitals->known.end_ns - since_ns, (vitals->now_ns - since_ns) / 2));
}

#endif
