// What the devices' sensors said. docs/telemetry.md defines the figures. A real that is not known is NaN.
#ifndef ANALYSIS_TELEMETRY_H
#define ANALYSIS_TELEMETRY_H

#include "dialect/telemetry_terms.h"
#include "timeline/trace.h"

// Free.
bool trace_has_telemetry(struct trace *trace);

struct latest_reading {
    uint32_t device; // in the catalog
    int64_t at_ns;   // on the events' clock. A GPU that sleeps or idles is not read, so it may be long ago.
    double clock_hz, memory_clock_hz;
    double power_watts, power_limit_watts;
    double energy_joules; // since the recording first read the device
    double temperature_celsius;
    double memory_used_bytes, memory_total_bytes;
    const char *reason; // "power", "thermal", "other", or "none" if it was not throttled; NULL where unknown
};

struct latest_readings {
    ARRAY(struct latest_reading) devices; // those that have any, by id
};

// Of the whole trace, whatever part is chosen. NULL on failure.
const struct latest_readings *latest_readings_of(struct trace *trace);

// Of one device, within the chosen part.
struct device_telemetry {
    uint32_t device;
    int64_t measured_ns; // that the readings cover
    double clock_hz, min_clock_hz, memory_clock_hz;
    double power_watts, max_power_watts, power_limit_watts, energy_joules;
    double temperature_celsius, max_temperature_celsius;
    double max_memory_bytes, memory_total_bytes;
    int64_t throttled_ns;        // VALUE_NULL where the device does not tell
    enum throttle_reason reason; // that has most of that time

    // While it ran work.
    int64_t busy_ns;           // within the measured time
    int64_t busy_throttled_ns; // VALUE_NULL as above
    enum throttle_reason busy_reason;
    int64_t first_busy_throttled_ns; // on the events' clock; or VALUE_NULL
    double busy_clock_hz, throttled_clock_hz, unthrottled_clock_hz;
};

struct telemetry_summary {
    ARRAY(struct device_telemetry) devices; // by rank and number
};

// NULL on failure.
const struct telemetry_summary *telemetry_summary_of(struct trace *trace);

#endif
