#include "analysis/telemetry.h"
#include "analysis/telemetry/readings.h"

#include <math.h>

struct newest_samples {
    bool has_any;
    int64_t at_ns;
    struct telemetry_sample series[SERIES_COUNT]; // its device is 0 where there is none
};

static bool keep_if_newest(void *context, const struct telemetry_sample *sample)
{
    struct newest_samples *newest = (struct newest_samples *)context + sample->device;
    struct telemetry_sample *kept = &newest->series[sample->series];
    if (!kept->device || sample->at_ns >= kept->at_ns)
        *kept = *sample;
    newest->at_ns = newest->has_any ? most_of(newest->at_ns, sample->at_ns) : sample->at_ns;
    newest->has_any = true;
    return true;
}

static double value_of(const struct newest_samples *newest, int series)
{
    const struct telemetry_sample *sample = &newest->series[series];
    int64_t age_most_ns = series < SERIES_FIRST_SLOW ? 0 : READING_REACH_NS;
    return sample->device && newest->at_ns - sample->at_ns <= age_most_ns ? sample->value : (double)NAN;
}

static const char *reason_of(const struct newest_samples *newest)
{
    const char *word = NULL;
    double most = 0;
    for (enum throttle_reason reason = 0; reason < THROTTLE_REASON_COUNT; reason++) {
        double percent = value_of(newest, SERIES_THROTTLED + (int)reason);
        if (percent > most)
            word = throttle_reason_word(reason);
        else if (!word && !isnan(percent))
            word = "none";
        most = fmax(most, percent);
    }
    return word;
}

static struct latest_reading reading_of(uint32_t device, const struct newest_samples *newest)
{
    return (struct latest_reading){
        .device = device,
        .at_ns = newest->at_ns,
        .clock_hz = value_of(newest, SERIES_CLOCK),
        .memory_clock_hz = value_of(newest, SERIES_MEMORY_CLOCK),
        .power_watts = value_of(newest, SERIES_POWER),
        .power_limit_watts = value_of(newest, SERIES_POWER_LIMIT),
        .energy_joules = value_of(newest, SERIES_ENERGY),
        .temperature_celsius = value_of(newest, SERIES_TEMPERATURE),
        .memory_used_bytes = value_of(newest, SERIES_MEMORY_USED),
        .memory_total_bytes = value_of(newest, SERIES_MEMORY_TOTAL),
        .reason = reason_of(newest),
    };
}

static bool build(struct trace *trace, void *result)
{
    struct latest_readings *latest = result;
    size_t device_count = trace_catalog(trace)->devices.count;
    struct newest_samples *newest = allocate(device_count, sizeof *newest);
    bool ok = newest && telemetry_visit(trace, SPAN_ALL, keep_if_newest, newest);
    for (uint32_t device = 1; ok && device < device_count; device++)
        ok = !newest[device].has_any || array_push(&latest->devices, reading_of(device, &newest[device]));
    free(newest);
    return ok;
}

static void release(void *result)
{
    array_free(&((struct latest_readings *)result)->devices);
}

const struct latest_readings *latest_readings_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct latest_readings), build, release};
    return trace_derive(trace, &derivation);
}
