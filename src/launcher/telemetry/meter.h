// Turns what a GPU's sensors gave into the series that a trace stores.
#ifndef LAUNCHER_TELEMETRY_METER_H
#define LAUNCHER_TELEMETRY_METER_H

#include "launcher/telemetry/sensors.h"

// A zeroed one has had no reading.
struct meter {
    int64_t last_ns;
    struct sensor_values last;
    double joules; // so far
};

// NaN for what is not known.
void meter_take(struct meter *meter, int64_t at_ns, const struct sensor_values *values, double series[SERIES_COUNT]);

#endif
