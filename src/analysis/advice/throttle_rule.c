// A device that ran its work at a lowered clock. How much a kernel loses by that depends on what bounds it, so no time
// is claimed.
#include "analysis/advice/rule.h"
#include "analysis/telemetry.h"

#include <inttypes.h>
#include <math.h>

#define THROTTLED_PERCENT_LEAST 5
// One reading may be a blip.
#define THROTTLED_NS_LEAST 200000000

static const struct {
    const char *cause, *remedy;
} wordings[THROTTLE_REASON_COUNT] = {
    [THROTTLE_POWER] = {"by its power limit",
                        "Raise the limit if the board allows it, or lock a lower clock to get steady timings."},
    [THROTTLE_THERMAL] = {"by heat", "Check its cooling: fans, airflow and the air's temperature."},
    [THROTTLE_OTHER] = {"from outside", "Check the power supply and its cables, and the GPUs that share its clock."},
};

static double throttled_percent(const struct device_telemetry *row)
{
    return 100 * (double)row->busy_throttled_ns / (double)row->busy_ns;
}

static void append_evidence(struct buffer *message, const struct device_telemetry *row)
{
    if (!isnan(row->throttled_clock_hz))
        buffer_printf(message, ", at %s", units_frequency(row->throttled_clock_hz).text);
    if (!isnan(row->throttled_clock_hz) && !isnan(row->unthrottled_clock_hz))
        buffer_printf(message, " against %s otherwise", units_frequency(row->unthrottled_clock_hz).text);
    buffer_append_text(message, ".");
    if (row->busy_reason == THROTTLE_POWER && !isnan(row->power_limit_watts))
        buffer_printf(message, " The limit is %.0f W.", row->power_limit_watts);
    if (row->busy_reason == THROTTLE_THERMAL && !isnan(row->max_temperature_celsius))
        buffer_printf(message, " It reached %.0f °C.", row->max_temperature_celsius);
}

static void add_item(struct adviser *adviser, const struct device_telemetry *worst, int64_t devices)
{
    const struct device *device = &trace_catalog(adviser->trace)->devices.items[worst->device];
    struct claim claim = {.count = devices, .at_ns = worst->first_busy_throttled_ns};
    struct buffer *message = adviser_add(adviser, "throttled", ADVICE_CAVEAT, &claim);
    buffer_append_text(message, "The clock of ");
    device_append_title(message, device);
    buffer_printf(message, " was throttled %s for %s, %.0f%% of its busy time", wordings[worst->busy_reason].cause,
                  units_duration(worst->busy_throttled_ns).text, throttled_percent(worst));
    append_evidence(message, worst);
    if (devices > 1)
        buffer_printf(message, " So %s %" PRId64 " more.", devices > 2 ? "were" : "was", devices - 1);
    buffer_printf(message, " %s", wordings[worst->busy_reason].remedy);
}

void note_throttling(struct adviser *adviser)
{
    const struct telemetry_summary *summary = telemetry_summary_of(adviser->trace);
    adviser->failed |= !summary;
    for (enum throttle_reason reason = 0; summary && reason < THROTTLE_REASON_COUNT; reason++) {
        const struct device_telemetry *worst = NULL;
        int64_t devices = 0;
        for (size_t i = 0; i < summary->devices.count; i++) {
            const struct device_telemetry *row = &summary->devices.items[i];
            if (row->busy_reason != reason || row->busy_throttled_ns < THROTTLED_NS_LEAST ||
                throttled_percent(row) < THROTTLED_PERCENT_LEAST)
                continue;
            devices++;
            worst = worst && throttled_percent(worst) >= throttled_percent(row) ? worst : row;
        }
        if (worst)
            add_item(adviser, worst, devices);
    }
}
