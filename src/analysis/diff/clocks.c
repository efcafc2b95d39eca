#include "analysis/diff/clocks.h"

#include "analysis/telemetry.h"
#include "base/units.h"

#include <math.h>

// Less than this cannot make a row slower or faster by itself.
#define CLOCK_CHANGE_LEAST 0.03

struct clock_pair {
    double hz[2];
    const struct device *device; // NULL for the means of all
};

static double change_of(const struct clock_pair *pair)
{
    return pair->hz[AFTER] / pair->hz[BEFORE] - 1;
}

static const struct device *device_of(struct trace *trace, const struct device_telemetry *row)
{
    return &trace_catalog(trace)->devices.items[row->device];
}

static double mean_busy_clock(const struct telemetry_summary *summary)
{
    double sum = 0, weight = 0;
    for (size_t i = 0; i < summary->devices.count; i++) {
        const struct device_telemetry *row = &summary->devices.items[i];
        if (row->busy_clock_hz > 0) {
            sum += row->busy_clock_hz * (double)row->busy_ns;
            weight += (double)row->busy_ns;
        }
    }
    return weight > 0 ? sum / weight : (double)NAN;
}

// One slow device holds back a whole job, and would be lost in a mean. Both lists are by rank and number.
static void find_widest_pair(struct trace *traces[2], const struct telemetry_summary *summaries[2],
                             struct clock_pair *widest)
{
    for (size_t i = 0, j = 0; i < summaries[BEFORE]->devices.count && j < summaries[AFTER]->devices.count;) {
        const struct device_telemetry *before = &summaries[BEFORE]->devices.items[i];
        const struct device_telemetry *after = &summaries[AFTER]->devices.items[j];
        const struct device *a = device_of(traces[BEFORE], before), *b = device_of(traces[AFTER], after);
        int order =
            sort_key_compare((struct sort_key){a->rank, a->number, 0}, (struct sort_key){b->rank, b->number, 0});
        struct clock_pair pair = {{before->busy_clock_hz, after->busy_clock_hz}, b};
        if (!order && pair.hz[BEFORE] > 0 && fabs(change_of(&pair)) >= fabs(change_of(widest)))
            *widest = pair;
        i += order <= 0;
        j += order >= 0;
    }
}

bool diff_warn_of_clocks(struct trace *traces[2], struct buffer *warning)
{
    if (!trace_has_telemetry(traces[BEFORE]) || !trace_has_telemetry(traces[AFTER]))
        return true;
    const struct telemetry_summary *summaries[2];
    struct clock_pair widest = {0};
    for (enum side side = BEFORE; side <= AFTER; side++) {
        if (!(summaries[side] = telemetry_summary_of(traces[side])))
            return false;
        widest.hz[side] = mean_busy_clock(summaries[side]);
    }
    find_widest_pair(traces, summaries, &widest);
    if (!(fabs(change_of(&widest)) >= CLOCK_CHANGE_LEAST))
        return true;
    buffer_printf(warning, "%sWarning: the clocks differ. Under load, ", warning->size ? " " : "");
    if (widest.device)
        device_append_title(warning, widest.device);
    else
        buffer_append_text(warning, "the devices");
    buffer_printf(warning,
                  " ran at %s before and %s after (%+.1f%%), which changes times by itself. See --table telemetry in "
                  "each report, or lock the clocks.",
                  units_frequency(widest.hz[BEFORE]).text, units_frequency(widest.hz[AFTER]).text,
                  100 * change_of(&widest));
    return true;
}
