// Finds a trace's telemetry among its sampled values, and puts the samples together into readings.
#ifndef ANALYSIS_TELEMETRY_READINGS_H
#define ANALYSIS_TELEMETRY_READINGS_H

#include "analysis/telemetry.h"
#include "timeline/pauses.h"

// An energy counter steps about ten times a second, so it says little of a shorter time.
#define ENERGY_LEAST_NS INT64_C(1000000000)

struct telemetry_sample {
    uint32_t device;
    enum telemetry_series series;
    int64_t at_ns;
    double value;
};

// Those within `during`, whatever the trace's part, in any order.
bool telemetry_visit(struct trace *trace, struct span during,
                     bool (*visit)(void *context, const struct telemetry_sample *sample), void *context);

struct reading {
    int64_t place; // of its device, in the caller's order
    int64_t at_ns;
    double values[SERIES_COUNT]; // NaN where unknown. The slow series are carried over from the readings before.
};

// Gives the readings by place and time.
struct readings {
    struct reading next;
    bool has_next;
    struct reading last; // the one before; its place is -1 at first
    bool is_joined;      // the two are of one device, with no gap or pause between them

    const struct pauses *pauses;
    struct sorter *samples;
    struct lookahead sample;
    int64_t stored_at_ns[SERIES_COUNT];
};

// Takes what bears on `during`. `places` is by device, or NULL for the catalog's order. Close it after a failure too.
bool readings_open(struct readings *readings, struct trace *trace, struct span during, const int64_t *places);
bool readings_advance(struct readings *readings);
void readings_close(struct readings *readings);

// What the device used from `last` to `next`; or NaN.
static inline double readings_joules(const struct readings *readings)
{
    double joules = readings->next.values[SERIES_ENERGY] - readings->last.values[SERIES_ENERGY];
    return readings->is_joined && joules >= 0 ? joules : __builtin_nan("");
}

// The energy of a time of `whole_ns`, given that of the `read_ns` in it that the counter was read for. A recording's
// last reading may come a tenth of a second before its end, so that much of a second may be missing.
static inline double energy_over(double joules, int64_t read_ns, int64_t whole_ns)
{
    bool is_known = whole_ns >= ENERGY_LEAST_NS && read_ns >= whole_ns - whole_ns / 10;
    return is_known ? joules * ((double)whole_ns / (double)read_ns) : __builtin_nan("");
}

#endif
