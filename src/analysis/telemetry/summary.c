// Walks each device's readings beside its work. A value holds from its reading to the next, but for the throttled
// share, which a reading gives for the time before it.
#include "analysis/telemetry.h"
#include "analysis/telemetry/readings.h"
#include "timeline/work/work.h"

#include <math.h>

struct gauge {
    double mean, weight, least, most;
};

struct throttle_tally {
    bool is_known;
    double ns, reason_ns[THROTTLE_REASON_COUNT];
};

struct device_tally {
    uint32_t device;
    bool has_readings;
    int64_t measured_ns, busy_ns, energy_ns, first_busy_throttled_ns;
    double joules;
    struct gauge gauges[SERIES_COUNT];
    struct gauge busy_clock, throttled_clock, unthrottled_clock;
    struct throttle_tally throttled, busy_throttled;
};

// How a device's work stands at a reading.
struct work_state {
    int64_t busy_ns; // so far, within the part
    bool is_running;
};

struct sweep {
    struct trace *trace;
    struct span part;
    int64_t *places;
    struct device_tally *tallies; // by place
    struct readings readings;
    int64_t work_place;
    struct coverage work; // of that place, as far as it starts before the next reading
    struct work_state at_last;
};

static void gauge_add(struct gauge *gauge, double value, double weight)
{
    if (isnan(value) || weight <= 0)
        return;
    gauge->least = gauge->weight > 0 ? fmin(gauge->least, value) : value;
    gauge->most = gauge->weight > 0 ? fmax(gauge->most, value) : value;
    gauge->weight += weight;
    // A running mean stays exact where the value never changes.
    gauge->mean += (value - gauge->mean) * (weight / gauge->weight);
}

static double if_measured(const struct gauge *gauge, double figure)
{
    return gauge->weight > 0 ? figure : (double)NAN;
}

static double mean_of(const struct gauge *gauge)
{
    return if_measured(gauge, gauge->mean);
}

static double greatest_of(const struct gauge *gauge)
{
    return if_measured(gauge, gauge->most);
}

// Gives the share of `ns` that was throttled, or NaN. Reasons may hold together, so that is the largest of theirs.
static double throttle_add(struct throttle_tally *tally, const struct reading *reading, int64_t ns)
{
    double most = NAN;
    for (int reason = 0; reason < THROTTLE_REASON_COUNT; reason++) {
        double percent = reading->values[SERIES_THROTTLED + reason], share = fmin(fmax(percent / 100, 0), 1);
        if (isnan(percent))
            continue;
        tally->reason_ns[reason] += share * (double)ns;
        most = fmax(most, share);
    }
    tally->is_known |= !isnan(most);
    tally->ns += isnan(most) ? 0 : most * (double)ns;
    return most;
}

// A reading that was taken while the device was idle says little of its clock under load.
static double clock_under_load(const struct sweep *sweep, struct work_state at_next)
{
    double before = sweep->readings.last.values[SERIES_CLOCK], after = sweep->readings.next.values[SERIES_CLOCK];
    return at_next.is_running ? after : sweep->at_last.is_running ? before : fmax(before, after);
}

static void add_busy_time(const struct sweep *sweep, struct device_tally *tally, struct work_state at_next)
{
    int64_t busy_ns = at_next.busy_ns - sweep->at_last.busy_ns;
    double share = throttle_add(&tally->busy_throttled, &sweep->readings.next, busy_ns);
    double clock = clock_under_load(sweep, at_next);
    tally->busy_ns += busy_ns;
    gauge_add(&tally->busy_clock, clock, (double)busy_ns);
    if (share > 0)
        gauge_add(&tally->throttled_clock, clock, share * (double)busy_ns);
    else if (share == 0)
        gauge_add(&tally->unthrottled_clock, clock, (double)busy_ns);
    if (share > 0 && busy_ns && tally->first_busy_throttled_ns == VALUE_NULL)
        tally->first_busy_throttled_ns = most_of(sweep->readings.last.at_ns, sweep->part.start_ns);
}

static void add_interval(const struct sweep *sweep, struct device_tally *tally, struct work_state at_next)
{
    const struct readings *readings = &sweep->readings;
    struct span between = {readings->last.at_ns, readings->next.at_ns};
    int64_t ns = overlap_of(between, sweep->part);
    if (!ns)
        return;
    tally->has_readings = true;
    tally->measured_ns += ns;
    for (int series = 0; series < SERIES_COUNT; series++)
        gauge_add(&tally->gauges[series], readings->last.values[series], (double)ns);
    double joules = readings_joules(readings);
    if (!isnan(joules)) {
        tally->joules += joules * ((double)ns / (double)span_length(between));
        tally->energy_ns += ns;
    }
    throttle_add(&tally->throttled, &readings->next, ns);
    add_busy_time(sweep, tally, at_next);
}

// The last reading before a gap holds for no known time, but may be the least, the most or the only one.
static void add_instant(const struct sweep *sweep, const struct reading *reading)
{
    if (reading->at_ns < sweep->part.start_ns || reading->at_ns >= trace_bounds(sweep->trace).end_ns)
        return;
    struct device_tally *tally = &sweep->tallies[reading->place];
    tally->has_readings = true;
    for (int series = 0; series < SERIES_COUNT; series++)
        gauge_add(&tally->gauges[series], reading->values[series], 1);
}

static bool take_reading(struct sweep *sweep)
{
    struct readings *readings = &sweep->readings;
    struct work_state at_next = {0};
    if (readings->next.place == sweep->work_place && sweep->work.begun) {
        int64_t ahead_ns = most_of(0, sweep->work.reach_ns - readings->next.at_ns);
        at_next = (struct work_state){sweep->work.length_ns - ahead_ns, ahead_ns > 0};
    }
    if (readings->is_joined)
        add_interval(sweep, &sweep->tallies[readings->next.place], at_next);
    sweep->at_last = at_next;
    if (!readings_advance(readings))
        return false;
    if (!readings->is_joined)
        add_instant(sweep, &readings->last);
    return true;
}

static bool take_readings_before(struct sweep *sweep, int64_t place, int64_t ns)
{
    const struct reading *next = &sweep->readings.next;
    while (sweep->readings.has_next && (next->place < place || (next->place == place && next->at_ns < ns)))
        if (!take_reading(sweep))
            return false;
    return true;
}

static bool add_work(void *context, const struct work *work)
{
    struct sweep *sweep = context;
    int64_t place = sweep->places[trace_catalog(sweep->trace)->tracks.items[work->stream].device];
    struct span span = span_within(work->span, sweep->part);
    if (!take_readings_before(sweep, place, span.start_ns))
        return false;
    if (place != sweep->work_place)
        sweep->work = (struct coverage){0};
    sweep->work_place = place;
    coverage_add(&sweep->work, span);
    return true;
}

static int64_t throttled_ns_of(const struct throttle_tally *tally, enum throttle_reason *main_reason)
{
    *main_reason = 0;
    for (enum throttle_reason reason = 0; reason < THROTTLE_REASON_COUNT; reason++)
        *main_reason = tally->reason_ns[reason] > tally->reason_ns[*main_reason] ? reason : *main_reason;
    return tally->is_known ? llround(tally->ns) : VALUE_NULL;
}

static struct device_telemetry telemetry_of(const struct device_tally *tally)
{
    const struct gauge *gauges = tally->gauges;
    struct device_telemetry result = {
        .device = tally->device,
        .measured_ns = tally->measured_ns,
        .clock_hz = mean_of(&gauges[SERIES_CLOCK]),
        .min_clock_hz = if_measured(&gauges[SERIES_CLOCK], gauges[SERIES_CLOCK].least),
        .memory_clock_hz = mean_of(&gauges[SERIES_MEMORY_CLOCK]),
        .power_watts = mean_of(&gauges[SERIES_POWER]),
        .max_power_watts = greatest_of(&gauges[SERIES_POWER]),
        .power_limit_watts = mean_of(&gauges[SERIES_POWER_LIMIT]),
        .energy_joules = energy_over(tally->joules, tally->energy_ns, tally->measured_ns),
        .temperature_celsius = mean_of(&gauges[SERIES_TEMPERATURE]),
        .max_temperature_celsius = greatest_of(&gauges[SERIES_TEMPERATURE]),
        .max_memory_bytes = greatest_of(&gauges[SERIES_MEMORY_USED]),
        .memory_total_bytes = greatest_of(&gauges[SERIES_MEMORY_TOTAL]),
        .busy_ns = tally->busy_ns,
        .first_busy_throttled_ns = tally->first_busy_throttled_ns,
        .busy_clock_hz = mean_of(&tally->busy_clock),
        .throttled_clock_hz = mean_of(&tally->throttled_clock),
        .unthrottled_clock_hz = mean_of(&tally->unthrottled_clock),
    };
    result.throttled_ns = throttled_ns_of(&tally->throttled, &result.reason);
    result.busy_throttled_ns = throttled_ns_of(&tally->busy_throttled, &result.busy_reason);
    return result;
}

static bool build(struct trace *trace, void *result)
{
    if (!trace_has_telemetry(trace))
        return true;
    struct telemetry_summary *summary = result;
    size_t count = trace_catalog(trace)->devices.count;
    struct sweep sweep = {.trace = trace,
                          .part = trace_part(trace),
                          .places = work_device_order(trace_catalog(trace)),
                          .tallies = allocate(count, sizeof *sweep.tallies),
                          .work_place = -1};
    bool ok = sweep.places && sweep.tallies;
    for (uint32_t device = 0; ok && device < count; device++)
        sweep.tallies[sweep.places[device]] =
            (struct device_tally){.device = device, .first_busy_throttled_ns = VALUE_NULL};
    ok = ok && readings_open(&sweep.readings, trace, sweep.part, sweep.places) &&
         work_visit(trace, FILTER_PART, add_work, &sweep) && take_readings_before(&sweep, INT64_MAX, 0);
    for (size_t place = 0; ok && place < count; place++)
        ok = !sweep.tallies[place].has_readings || array_push(&summary->devices, telemetry_of(&sweep.tallies[place]));
    readings_close(&sweep.readings);
    free(sweep.places);
    free(sweep.tallies);
    return ok;
}

static void release(void *result)
{
    array_free(&((struct telemetry_summary *)result)->devices);
}

const struct telemetry_summary *telemetry_summary_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct telemetry_summary), build, release};
    return trace_derive(trace, &derivation);
}
