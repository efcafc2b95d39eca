#include "report/prometheus.h"

#include "analysis/telemetry.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <math.h>

#define KERNELS_SHOWN 20
#define SECOND_DECIMALS 9

struct writer {
    struct output *output;
    const struct metrics *metrics;
    const char *name; // of the family that is being written
};

static void write_label(struct output *output, const char *key, const char *value)
{
    struct buffer room = {0};
    struct bytes text = utf8_repaired(bytes_of(value), &room);
    output_printf(output, "%s=\"", key);
    for (size_t i = 0; i < text.size; i++) {
        char letter = (char)text.data[i];
        if (letter == '\\' || letter == '"' || letter == '\n')
            output_char(output, '\\');
        output_char(output, (char)(letter == '\n' ? 'n' : letter));
    }
    output_char(output, '"');
    buffer_free(&room);
}

static void add_label(const struct writer *writer, const char *key, const char *value)
{
    output_char(writer->output, ',');
    write_label(writer->output, key, value);
}

static void begin_family(struct writer *writer, const char *name, const char *help)
{
    const char *last_word = strrchr(name, '_');
    writer->name = name;
    output_printf(writer->output, "# HELP gpuline_%s %s\n# TYPE gpuline_%s %s\n", name, help, name,
                  last_word && strcmp(last_word, "_total") == 0 ? "counter" : "gauge");
}

static void begin_sample(const struct writer *writer)
{
    output_printf(writer->output, "gpuline_%s{", writer->name);
    write_label(writer->output, "recording", writer->metrics->recording);
}

static void end_sample(const struct writer *writer, int64_t value, unsigned decimals)
{
    output_text(writer->output, "} ");
    if (decimals)
        output_fixed(writer->output, value, decimals);
    else
        output_integer(writer->output, value);
    output_char(writer->output, '\n');
}

// What is not known has no sample.
static void write_single(struct writer *writer, const char *name, const char *help, int64_t value, unsigned decimals)
{
    if (value == VALUE_NULL)
        return;
    begin_family(writer, name, help);
    begin_sample(writer);
    end_sample(writer, value, decimals);
}

static void write_vitals(struct writer *writer)
{
    const struct vitals *vitals = writer->metrics->vitals;
    bool is_running = writer->metrics->is_running;
    write_single(writer, "running", "1 until the recording has ended.", is_running, 0);
    write_single(writer, "paused", "1 while no capture is on.", is_running && vitals->capture != CAPTURE_ON, 0);
    write_single(writer, "start_time_seconds", "When the recording began, since the Unix epoch.", vitals->start_ns,
                 SECOND_DECIMALS);
    write_single(writer, "seconds_since_progress",
                 "For how long no device work has finished. 0 once the recording has ended.",
                 is_running ? vitals_quiet_ns(vitals) : 0, SECOND_DECIMALS);
    write_single(writer, "lost_records_total", "Records that are missing from the trace.", vitals->lost_records, 0);
    write_single(writer, "unexamined_seconds_total",
                 "Time that is neither in the busy nor in the idle totals, since work came too fast.",
                 writer->metrics->totals->unexamined_ns, SECOND_DECIMALS);
}

static void begin_device_sample(const struct writer *writer, const struct device_key *key)
{
    begin_sample(writer);
    if (key->rank != VALUE_NULL)
        output_printf(writer->output, ",rank=\"%" PRId64 "\"", key->rank);
    if (key->number != VALUE_NULL)
        output_printf(writer->output, ",device=\"%" PRId64 "\"", key->number);
    add_label(writer, "device_name", key->name.text);
    if (key->id.text[0])
        add_label(writer, "device_id", key->id.text);
}

static void write_devices(struct writer *writer)
{
    const struct running_totals *totals = writer->metrics->totals;
    if (!totals->devices.count)
        return;
    begin_family(writer, "device_busy_seconds_total", "Time in which the device ran this program's work.");
    for (size_t i = 0; i < totals->devices.count; i++) {
        begin_device_sample(writer, &totals->devices.items[i].key);
        end_sample(writer, totals->devices.items[i].busy_ns, SECOND_DECIMALS);
    }
    begin_family(writer, "device_idle_seconds_total", "Time in which it ran none, by cause.");
    for (size_t i = 0; i < totals->devices.count; i++) {
        for (int cause = 0; cause < CAUSE_COUNT; cause++) {
            begin_device_sample(writer, &totals->devices.items[i].key);
            add_label(writer, "cause", cause_names[cause].key);
            end_sample(writer, totals->devices.items[i].idle_ns[cause], SECOND_DECIMALS);
        }
    }
}

static void write_steps(struct writer *writer)
{
    const struct running_totals *totals = writer->metrics->totals;
    if (totals->step_count)
        begin_family(writer, "step_seconds", "The median time of the latest steps or frames.");
    for (size_t i = 0; i < totals->step_count; i++) {
        begin_sample(writer);
        add_label(writer, "kind", totals->steps[i].kind.text);
        end_sample(writer, totals->steps[i].median_ns, SECOND_DECIMALS);
    }
}

static void write_kernel_samples(const struct writer *writer, bool are_times)
{
    const struct running_totals *totals = writer->metrics->totals;
    for (size_t i = 0; i < totals->kernels.count && i < KERNELS_SHOWN; i++) {
        const struct kernel_totals *kernel = &totals->kernels.items[i];
        begin_sample(writer);
        add_label(writer, "kernel", kernel->name.text);
        end_sample(writer, are_times ? kernel->total_ns : kernel->calls, are_times ? SECOND_DECIMALS : 0);
    }
}

static void write_kernels(struct writer *writer)
{
    const struct kernel_totals *all = &writer->metrics->totals->all_kernels;
    if (!all->calls)
        return;
    write_single(writer, "all_kernel_seconds_total", "The durations of all kernels, added up.", all->total_ns,
                 SECOND_DECIMALS);
    write_single(writer, "all_kernel_calls_total", "All kernels that have finished.", all->calls, 0);
    begin_family(writer, "kernel_seconds_total", "The durations of each of the kernels with the most time.");
    write_kernel_samples(writer, true);
    begin_family(writer, "kernel_calls_total", "How often each of those has finished.");
    write_kernel_samples(writer, false);
}

static const struct sensor {
    const char *name, *help;
    size_t offset; // in struct latest_reading
} sensors[] = {
    {"device_clock_hertz", "The device's clock.", offsetof(struct latest_reading, clock_hz)},
    {"device_power_watts", "The power that it draws.", offsetof(struct latest_reading, power_watts)},
    {"device_energy_joules_total", "The energy that it has used while it was read.",
     offsetof(struct latest_reading, energy_joules)},
    {"device_temperature_celsius", "Its temperature.", offsetof(struct latest_reading, temperature_celsius)},
    {"device_memory_used_bytes", "Its memory that is in use, by any program.",
     offsetof(struct latest_reading, memory_used_bytes)},
};

// A file with the same labels twice is refused whole.
static bool begin_reading_sample(struct writer *writer, const struct latest_readings *readings, size_t index)
{
    const struct catalog *catalog = trace_catalog(writer->metrics->trace);
    struct device_key key = device_key_of(catalog, readings->devices.items[index].device);
    for (size_t i = 0; i < index; i++) {
        struct device_key earlier = device_key_of(catalog, readings->devices.items[i].device);
        if (device_keys_equal(&earlier, &key))
            return false;
    }
    begin_device_sample(writer, &key);
    return true;
}

static void write_sensor(struct writer *writer, const struct latest_readings *readings, const struct sensor *sensor)
{
    for (size_t i = 0; i < readings->devices.count; i++) {
        double value;
        memcpy(&value, (const char *)&readings->devices.items[i] + sensor->offset, sizeof value);
        if (isfinite(value) && writer->name != sensor->name)
            begin_family(writer, sensor->name, sensor->help);
        if (isfinite(value) && begin_reading_sample(writer, readings, i))
            output_printf(writer->output, "} %.15g\n", value);
    }
}

static void write_throttling(struct writer *writer, const struct latest_readings *readings)
{
    static const char name[] = "device_throttled";
    for (size_t i = 0; i < readings->devices.count; i++) {
        const char *reason = readings->devices.items[i].reason;
        if (reason && writer->name != name)
            begin_family(writer, name, "1 for the reason that slows the device now, if one does.");
        for (int each = 0; reason && each < THROTTLE_REASON_COUNT && begin_reading_sample(writer, readings, i);
             each++) {
            add_label(writer, "reason", throttle_reason_word((enum throttle_reason)each));
            end_sample(writer, strcmp(reason, throttle_reason_word((enum throttle_reason)each)) == 0, 0);
        }
    }
}

static bool write_telemetry(struct writer *writer)
{
    const struct latest_readings *readings = latest_readings_of(writer->metrics->trace);
    for (size_t i = 0; readings && i < COUNT_OF(sensors); i++)
        write_sensor(writer, readings, &sensors[i]);
    if (readings)
        write_throttling(writer, readings);
    return readings != NULL;
}

bool prometheus_write(struct output *output, const struct metrics *metrics)
{
    struct writer writer = {output, metrics, NULL};
    write_vitals(&writer);
    write_devices(&writer);
    write_steps(&writer);
    write_kernels(&writer);
    return !metrics->trace || write_telemetry(&writer);
}
