#include "launcher/telemetry/telemetry.h"

#include "spool/futex.h"
#include "spool/ticks.h"

#include <errno.h>
#include <math.h>

#define WORK_PERIOD_NS (10 * NS_PER_MS)
#define REPEAT_PERIOD_NS (850 * NS_PER_MS)
// Starting NVML takes seconds where the driver has to start the GPUs too.
#define SILENCE_LIMIT_NS (10000 * NS_PER_MS)
#define LAST_SILENCE_LIMIT_NS (3000 * NS_PER_MS)
// A longer round was spent stopped, as by Ctrl-Z, which is not the poller's fault.
#define ROUND_MOST_NS (200 * NS_PER_MS)
// A script may go on for hours after its GPU program, or want to reset the GPU, which NVML would be holding.
#define UNNEEDED_LIMIT_NS (2000 * NS_PER_MS)
// Work after a lull of this length may be for a GPU that is being let go to sleep.
#define LULL_NS (1000 * NS_PER_MS)

static int64_t now_ns(void)
{
    return (int64_t)clock_read_ns(CLOCK_MONOTONIC);
}

void telemetry_open(struct telemetry *telemetry, bool is_on, struct control *control, struct compactor *compactor)
{
    *telemetry = (struct telemetry){.is_on = is_on, .control = control, .compactor = compactor};
}

void telemetry_see_definition(struct telemetry *telemetry, const struct definition_header *header, struct bytes content)
{
    if (telemetry->is_on && used_gpus_learn(&telemetry->used, header, content))
        telemetry->needed_at_ns = now_ns();
}

// ---- Storing

static uint32_t name_of(struct telemetry *telemetry, int series)
{
    if (!telemetry->names[series]) {
        telemetry->names[series] = atomic_fetch_add(&telemetry->control->last_string, 1) + 1;
        define_bytes(compactor_definitions(telemetry->compactor), DEFINE_STRING, telemetry->names[series],
                     bytes_of(series_name(series)));
    }
    return telemetry->names[series];
}

static uint32_t track_of(struct telemetry *telemetry, struct traced_device *device)
{
    if (!device->track) {
        const struct arg fields[] = {arg_integer("device", device->id), arg_text("name", TELEMETRY_TRACK_NAME)};
        device->track = atomic_fetch_add(&telemetry->control->last_track, 1) + 1;
        define_fields(compactor_definitions(telemetry->compactor), DEFINE_TRACK, device->track, fields,
                      COUNT_OF(fields));
    }
    return device->track;
}

// A capture may have a file of its own, so its first reading has every series.
static void store_reading(struct telemetry *telemetry, struct traced_device *device, const struct window *window,
                          int64_t at_ns, const double *values)
{
    for (int series = 0; series < SERIES_COUNT; series++) {
        bool is_fresh = device->stored_at_ns[series] >= most_of(window->start_ns, at_ns - REPEAT_PERIOD_NS);
        if (!isfinite(values[series]) ||
            (series >= SERIES_FIRST_SLOW && is_fresh && values[series] == device->stored[series]))
            continue;
        device->stored[series] = values[series];
        device->stored_at_ns[series] = at_ns;
        struct event event;
        event_begin(&event, EVENT_SAMPLE);
        event_set(&event, COL_START, at_ns);
        event_set(&event, COL_DURATION, 0);
        event_set(&event, COL_TRACK, track_of(telemetry, device));
        event_set(&event, COL_NAME, name_of(telemetry, series));
        event_set(&event, COL_VALUE, value_from_real(values[series]));
        compactor_add_event(telemetry->compactor, &event);
    }
}

// NULL for a time in a pause.
static const struct window *window_at(struct telemetry *telemetry, int64_t ns)
{
    size_t count;
    const struct window *windows = compactor_windows(telemetry->compactor, &count);
    while (count && windows[count - 1].start_ns > ns)
        count--;
    return count && ns < windows[count - 1].stop_ns ? &windows[count - 1] : NULL;
}

static void take_reading(struct telemetry *telemetry, const struct poll_report *report, bool is_kept)
{
    double values[SERIES_COUNT];
    int64_t at_ns = compactor_ns(telemetry->compactor, report->ticks);
    meter_take(&telemetry->used.gpus.items[report->gpu].meter, at_ns, &report->values, values);
    const struct window *window = is_kept ? window_at(telemetry, at_ns) : NULL;
    for (size_t i = 0; window && i < telemetry->used.devices.count; i++) {
        struct traced_device *device = &telemetry->used.devices.items[i];
        if (device->gpu == report->gpu && device->is_used)
            store_reading(telemetry, device, window, at_ns, values);
    }
}

// ---- Minding the poller

// Once for each GPU.
static void blame(struct telemetry *telemetry, struct polled_gpu *gpu, const char *trouble)
{
    if (*trouble && !gpu->was_blamed)
        define_problem(compactor_definitions(telemetry->compactor), PROBLEM_TELEMETRY_MISSING, 1,
                       "Telemetry of the GPU %s is missing, since %s",
                       *gpu->address.pci ? gpu->address.pci : gpu->address.uuid, trouble);
    gpu->was_blamed |= *trouble != 0;
}

static void blame_silence(struct telemetry *telemetry, int64_t limit_ns)
{
    for (size_t i = 0; i < telemetry->used.gpus.count; i++)
        if (telemetry->used.gpus.items[i].silent_ns > limit_ns)
            blame(telemetry, &telemetry->used.gpus.items[i],
                  "its driver did not answer for seconds on end. See whether the vendor's own tool hangs too.");
}

static void give_up(struct telemetry *telemetry, const char *trouble)
{
    for (size_t i = 0; i < telemetry->used.gpus.count; i++) {
        struct polled_gpu *gpu = &telemetry->used.gpus.items[i];
        if (gpu->is_used && !gpu->has_ended)
            blame(telemetry, gpu, trouble);
        gpu->has_ended |= gpu->is_used;
    }
    poller_dismiss(&telemetry->poller);
}

static void take_reports(struct telemetry *telemetry, bool keeps_readings)
{
    struct poll_report report;
    enum step step;
    while ((step = poller_receive(&telemetry->poller, &report)) == STEP_ITEM &&
           report.gpu < telemetry->used.gpus.count) {
        struct polled_gpu *gpu = &telemetry->used.gpus.items[report.gpu];
        gpu->silent_ns = 0;
        gpu->has_ended |= report.outcome == POLL_ENDED;
        if (report.outcome == POLL_READ)
            take_reading(telemetry, &report, keeps_readings);
        else if (report.outcome != POLL_SKIPPED)
            blame(telemetry, gpu, report.trouble);
    }
    if (step != STEP_END)
        give_up(telemetry, "the process that read it crashed or was killed. Give --telemetry off if it happens again.");
}

static bool work_has_resumed(struct telemetry *telemetry)
{
    uint64_t count = compactor_device_work(telemetry->compactor);
    if (count == telemetry->device_work)
        return false;
    bool follows_lull = now_ns() - telemetry->device_work_at_ns >= LULL_NS;
    telemetry->device_work = count;
    telemetry->device_work_at_ns = now_ns();
    return follows_lull;
}

static void give_orders(struct telemetry *telemetry, bool is_polling, int64_t round_ns)
{
    bool has_resumed = work_has_resumed(telemetry);
    for (uint32_t i = 0; i < telemetry->used.gpus.count; i++) {
        struct polled_gpu *gpu = &telemetry->used.gpus.items[i];
        struct poll_order order = {i, is_polling && gpu->is_used && !gpu->has_ended,
                                   telemetry->control->ticks_are_cpu_counter != 0, gpu->address};
        if ((order.is_wanted != gpu->is_ordered || (order.is_wanted && has_resumed)) &&
            poller_order(&telemetry->poller, &order))
            gpu->is_ordered = order.is_wanted;
        gpu->silent_ns += gpu->is_ordered ? round_ns : 0;
    }
    blame_silence(telemetry, SILENCE_LIMIT_NS);
}

static bool has_gpu_to_read(const struct telemetry *telemetry)
{
    for (size_t i = 0; i < telemetry->used.gpus.count; i++)
        if (telemetry->used.gpus.items[i].is_used && !telemetry->used.gpus.items[i].has_ended)
            return true;
    return false;
}

static void forget_uses(struct used_gpus *used)
{
    for (size_t i = 0; i < used->gpus.count; i++)
        used->gpus.items[i].is_used = false;
    for (size_t i = 0; i < used->devices.count; i++)
        used->devices.items[i].is_used = false;
}

static void start_poller(struct telemetry *telemetry)
{
    for (size_t i = 0; i < telemetry->used.gpus.count; i++)
        telemetry->used.gpus.items[i].is_ordered = false;
    if (poller_start(&telemetry->poller))
        return;
    char trouble[SENSOR_TROUBLE_SIZE];
    snprintf(trouble, sizeof trouble,
             "the process that reads it could not start: %s. Raise the limits that ulimit shows.", strerror(errno));
    give_up(telemetry, trouble);
}

void telemetry_work(struct telemetry *telemetry, bool any_process_lives)
{
    int64_t round_ns = telemetry->used.gpus.count ? now_ns() - telemetry->worked_at_ns : 0;
    if (round_ns < WORK_PERIOD_NS)
        return;
    telemetry->worked_at_ns += round_ns;
    if (any_process_lives)
        telemetry->needed_at_ns = telemetry->worked_at_ns;
    else if (telemetry->worked_at_ns - telemetry->needed_at_ns > UNNEEDED_LIMIT_NS)
        forget_uses(&telemetry->used);
    bool is_polling = any_process_lives && !(atomic_load(&telemetry->control->capture.gate) & GATE_PAUSED);
    bool is_needed = has_gpu_to_read(telemetry);
    if (!is_needed || !telemetry->poller.is_listening)
        poller_dismiss(&telemetry->poller);
    if (is_needed && is_polling && !telemetry->poller.pid)
        start_poller(telemetry);
    if (telemetry->poller.is_listening)
        take_reports(telemetry, any_process_lives);
    if (telemetry->poller.is_listening)
        give_orders(telemetry, is_polling, least_of(round_ns, ROUND_MOST_NS));
}

void telemetry_stop(struct telemetry *telemetry)
{
    blame_silence(telemetry, LAST_SILENCE_LIMIT_NS);
    poller_stop(&telemetry->poller);
}

void telemetry_close(struct telemetry *telemetry)
{
    poller_stop(&telemetry->poller);
    used_gpus_free(&telemetry->used);
}
