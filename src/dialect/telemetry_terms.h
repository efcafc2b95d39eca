// Telemetry is stored as sampled values with these names, on a track of the device that belongs to no process. The
// samples that share a track and a time are one reading.
#ifndef DIALECT_TELEMETRY_TERMS_H
#define DIALECT_TELEMETRY_TERMS_H

#include <stdint.h>

#define TELEMETRY_TRACK_NAME "Telemetry"

// Nothing is known of the time between two readings that lie further apart.
#define READING_REACH_NS INT64_C(2000000000)

enum throttle_reason {
    THROTTLE_POWER,
    THROTTLE_THERMAL,
    THROTTLE_OTHER,
    THROTTLE_REASON_COUNT
};

enum telemetry_series {
    // Each reading has all of these that the device gave.
    SERIES_CLOCK,
    SERIES_POWER,
    SERIES_ENERGY,    // a running total. The growth between two readings counts only if both have it.
    SERIES_THROTTLED, // one for each reason: the percentage of the time since the reading before
    // These are stored when they change, and at least once a second.
    SERIES_FIRST_SLOW = SERIES_THROTTLED + THROTTLE_REASON_COUNT,
    SERIES_MEMORY_CLOCK = SERIES_FIRST_SLOW,
    SERIES_POWER_LIMIT,
    SERIES_TEMPERATURE,
    SERIES_MEMORY_USED,
    SERIES_MEMORY_TOTAL,
    SERIES_COUNT
};

// Traces hold these, so they never change.
static inline const char *series_name(int series)
{
    static const char *const names[SERIES_COUNT] = {
        [SERIES_CLOCK] = "GPU clock (Hz)",
        [SERIES_POWER] = "GPU power (W)",
        [SERIES_ENERGY] = "GPU energy (J)",
        [SERIES_THROTTLED + THROTTLE_POWER] = "GPU throttled: power (%)",
        [SERIES_THROTTLED + THROTTLE_THERMAL] = "GPU throttled: thermal (%)",
        [SERIES_THROTTLED + THROTTLE_OTHER] = "GPU throttled: other (%)",
        [SERIES_MEMORY_CLOCK] = "GPU memory clock (Hz)",
        [SERIES_POWER_LIMIT] = "GPU power limit (W)",
        [SERIES_TEMPERATURE] = "GPU temperature (C)",
        [SERIES_MEMORY_USED] = "GPU memory used (B)",
        [SERIES_MEMORY_TOTAL] = "GPU memory total (B)",
    };
    return names[series];
}

static inline const char *throttle_reason_word(enum throttle_reason reason)
{
    return (const char *const[THROTTLE_REASON_COUNT]){"power", "thermal", "other"}[reason];
}

#endif
