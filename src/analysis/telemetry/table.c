#include "analysis/tables.h"
#include "analysis/telemetry.h"

#include <math.h>

static const struct field fields[] = {
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
    {"device", FIELD_INTEGER, SHOW_ALWAYS, "Device"},
    {"device_name", FIELD_TEXT, SHOW_NEVER, NULL},
    {"clock_hz", FIELD_FREQUENCY, SHOW_ALWAYS, "Clock"},
    {"min_clock_hz", FIELD_FREQUENCY, SHOW_IF_ROOM, "Least"},
    {"power_watts", FIELD_REAL, SHOW_ALWAYS, "Watts"},
    {"max_power_watts", FIELD_REAL, SHOW_IF_ROOM, "Most"},
    {"energy_joules", FIELD_REAL, SHOW_ALWAYS, "Joules"},
    {"throttled_ns", FIELD_DURATION, SHOW_ALWAYS, "Throttled"},
    {"reason", FIELD_TEXT, SHOW_ALWAYS, "Reason"},
    {"max_temperature_celsius", FIELD_REAL, SHOW_IF_ROOM, "Hottest"},
    {"max_memory_bytes", FIELD_BYTES, SHOW_IF_ROOM, "Memory"},
    {"measured_ns", FIELD_DURATION, SHOW_IF_ROOM, "Measured"},
    {"busy_clock_hz", FIELD_FREQUENCY, SHOW_IF_ROOM, "Busy clock"},
    {"busy_throttled_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"memory_clock_hz", FIELD_FREQUENCY, SHOW_NEVER, NULL},
    {"power_limit_watts", FIELD_REAL, SHOW_NEVER, NULL},
    {"temperature_celsius", FIELD_REAL, SHOW_NEVER, NULL},
    {"memory_total_bytes", FIELD_BYTES, SHOW_NEVER, NULL},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct device_telemetry *row = &((const struct telemetry_summary *)rows)->devices.items[index];
    const struct catalog *catalog = trace_catalog(trace);
    const struct device *device = &catalog->devices.items[row->device];
    *cell++ = cell_integer(device->rank);
    *cell++ = cell_integer(device->number);
    *cell++ = cell_label(catalog_bytes(catalog, device->name));
    *cell++ = cell_real(round(row->clock_hz));
    *cell++ = cell_real(row->min_clock_hz);
    *cell++ = cell_rounded(row->power_watts, 100);
    *cell++ = cell_rounded(row->max_power_watts, 100);
    *cell++ = cell_rounded(row->energy_joules, 100);
    *cell++ = cell_integer(row->throttled_ns);
    *cell++ = cell_label(bytes_of(row->throttled_ns > 0 ? throttle_reason_word(row->reason) : NULL));
    *cell++ = cell_real(row->max_temperature_celsius);
    *cell++ = cell_amount(row->max_memory_bytes);
    *cell++ = cell_integer(row->measured_ns);
    *cell++ = cell_real(round(row->busy_clock_hz));
    *cell++ = cell_integer(row->busy_throttled_ns);
    *cell++ = cell_real(round(row->memory_clock_hz));
    *cell++ = cell_rounded(row->power_limit_watts, 100);
    *cell++ = cell_rounded(row->temperature_celsius, 10);
    *cell++ = cell_amount(row->memory_total_bytes);
}

static struct table *open_table(struct trace *trace)
{
    const struct telemetry_summary *summary = telemetry_summary_of(trace);
    return summary ? table_over(trace, fields, COUNT_OF(fields), summary, summary->devices.count, fill) : NULL;
}

const struct table_spec telemetry_table = {
    .name = "telemetry",
    .title = "Telemetry",
    .summary = "Each device's clock, power, energy, temperature and memory, and how long it was throttled",
    .open_own = open_table,
};
