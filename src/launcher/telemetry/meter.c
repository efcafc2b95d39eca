#include "launcher/telemetry/meter.h"

#include <math.h>

// A counter that grew faster did not count: xe takes a register that was reset for one that wrapped.
#define WATTS_MOST 10000

// NaN where the counter wrapped, restarted or leapt.
static double joules_since(const struct meter *meter, const struct sensor_values *values, double ns)
{
    double joules = values->series[SERIES_ENERGY] - meter->last.series[SERIES_ENERGY];
    return joules >= 0 && joules <= WATTS_MOST * (1 + ns / 1e9) ? joules : (double)NAN;
}

// A counter is exact where it has moved. Where it has not, it may only be slow to, so the flag has the last word.
static double percent_throttled(const struct meter *meter, const struct sensor_values *values, int reason, double ns)
{
    double flag = values->series[SERIES_THROTTLED + reason];
    double whole = isnan(values->all_time) ? ns : values->all_time - meter->last.all_time;
    double part = values->throttled_time[reason] - meter->last.throttled_time[reason];
    if (!(whole > 0 && part >= 0) || (part == 0 && !isnan(flag)))
        return flag;
    return fmin(100, round(1000 * part / whole) / 10);
}

void meter_take(struct meter *meter, int64_t at_ns, const struct sensor_values *values, double series[SERIES_COUNT])
{
    memcpy(series, values->series, sizeof values->series);
    bool follows = meter->last_ns && at_ns > meter->last_ns && at_ns - meter->last_ns <= READING_REACH_NS;
    bool has_energy = !isnan(values->series[SERIES_ENERGY]);
    if (follows) {
        double ns = (double)(at_ns - meter->last_ns), joules = joules_since(meter, values, ns);
        // A total that is left out tells a reader that the time on either side is not counted.
        has_energy &= !isnan(joules) || isnan(meter->last.series[SERIES_ENERGY]);
        meter->joules += isnan(joules) ? 0 : joules;
        if (isnan(series[SERIES_POWER]))
            series[SERIES_POWER] = round(joules * 1e12 / ns) / 1e3;
        for (int reason = 0; reason < THROTTLE_REASON_COUNT; reason++)
            series[SERIES_THROTTLED + reason] = percent_throttled(meter, values, reason, ns);
    }
    series[SERIES_ENERGY] = has_energy ? meter->joules : (double)NAN;
    // A limit of 0 is none.
    if (series[SERIES_POWER_LIMIT] <= 0)
        series[SERIES_POWER_LIMIT] = NAN;
    meter->last_ns = at_ns;
    meter->last = *values;
}
