// telemetry_latest TRACE prints each device's latest reading on a line, while only the trace's first 1 ms is chosen.
#include "analysis/telemetry.h"

#include <inttypes.h>
#include <stdio.h>

int main(int count, char **words)
{
    struct trace_options options = TRACE_OPTIONS_DEFAULT;
    options.end_ns = 1000000;
    struct trace *trace = trace_open((const char *const *)words + 1, (size_t)count - 1, &options);
    const struct latest_readings *latest = trace ? latest_readings_of(trace) : NULL;
    for (size_t i = 0; latest && i < latest->devices.count; i++) {
        const struct latest_reading *reading = &latest->devices.items[i];
        printf("%" PRId64 " %" PRId64 " %g %g %g %g %g %g %s\n",
               trace_catalog(trace)->devices.items[reading->device].number, reading->at_ns, reading->clock_hz,
               reading->power_watts, reading->power_limit_watts, reading->temperature_celsius,
               reading->memory_used_bytes, reading->memory_total_bytes, reading->reason ? reading->reason : "unknown");
    }
    bool has_failed = !latest;
    trace_close(trace);
    return has_failed;
}
