// xe and i915 have much the same files, in different places. The clock is that of the first tile's render engine.
#include "launcher/telemetry/sensors.h"

#include <math.h>
#include <stdio.h>

static const struct {
    const char *name;
    enum throttle_reason reason;
} limits[] = {
    {"pl1", THROTTLE_POWER},           {"pl2", THROTTLE_POWER},
    {"pl4", THROTTLE_POWER},           {"vr_tdc", THROTTLE_POWER},
    {"iccmax", THROTTLE_POWER},        {"psys_pl1", THROTTLE_POWER},
    {"psys_pl2", THROTTLE_POWER},      {"thermal", THROTTLE_THERMAL},
    {"ratl", THROTTLE_THERMAL},        {"vr_thermalert", THROTTLE_THERMAL},
    {"soc_thermal", THROTTLE_THERMAL}, {"soc_avg_thermal", THROTTLE_THERMAL},
    {"mem_thermal", THROTTLE_THERMAL}, {"vr_thermal", THROTTLE_THERMAL},
    {"prochot", THROTTLE_OTHER},
};

static void read_throttling(struct sysfs_folder *engine, const char *status_file, const char *prefix, double *throttled)
{
    double status = sysfs_number(engine, status_file);
    for (int reason = 0; reason < THROTTLE_REASON_COUNT && !isnan(status); reason++)
        throttled[reason] = 0;
    for (size_t i = 0; i < COUNT_OF(limits) && status > 0; i++) {
        char file[64];
        snprintf(file, sizeof file, "%s%s", prefix, limits[i].name);
        if (sysfs_number(engine, file) > 0)
            throttled[limits[i].reason] = 100;
    }
    if (status > 0 && throttled[THROTTLE_POWER] + throttled[THROTTLE_THERMAL] == 0)
        throttled[THROTTLE_OTHER] = 100;
}

// Channel 1 is the whole card, and 2 the chip's package.
static void read_common(struct sensors *sensors, double megahertz, double *series)
{
    struct sysfs_folder *hwmon = &sensors->hwmon;
    // An engine that is parked reads 0, which is no speed that anything ran at.
    sensors->is_idle = megahertz == 0;
    series[SERIES_CLOCK] = sensors->is_idle ? (double)NAN : megahertz * 1e6;
    series[SERIES_TEMPERATURE] = fmax(sysfs_number(hwmon, "temp1_input"), sysfs_number(hwmon, "temp2_input")) / 1e3;
    double limit = sysfs_number(hwmon, "power1_max");
    series[SERIES_POWER_LIMIT] = (limit > 0 ? limit : sysfs_number(hwmon, "power2_max")) / 1e6;
    series[SERIES_ENERGY] = sysfs_number(hwmon, sensors->energy_file) / 1e6;
}

// The energy must come from the same counter each time, even if one read of it fails.
static bool open_hwmon(struct sensors *sensors, const char *name)
{
    sysfs_find_below(&sensors->hwmon, &sensors->device, "hwmon/hwmon*", name);
    sensors->energy_file = isnan(sysfs_number(&sensors->hwmon, "energy1_input")) && !sensors->hwmon.refusal
                               ? "energy2_input"
                               : "energy1_input";
    return true;
}

static bool open_xe(struct sensors *sensors)
{
    sysfs_find_below(&sensors->engine, &sensors->device, "tile0/gt0/freq0", NULL);
    return open_hwmon(sensors, "xe");
}

static void read_xe(struct sensors *sensors, struct sensor_values *values)
{
    // The clock comes first, since reading a register may rouse the engine.
    double megahertz = sysfs_number(&sensors->engine, "act_freq");
    read_throttling(&sensors->engine, "throttle/status", "throttle/reason_", values->series + SERIES_THROTTLED);
    read_common(sensors, megahertz, values->series);
}

static bool open_i915(struct sensors *sensors)
{
    sysfs_find_below(&sensors->engine, &sensors->device, "drm/card*", NULL);
    return open_hwmon(sensors, "i915");
}

static void read_i915(struct sensors *sensors, struct sensor_values *values)
{
    double megahertz = sysfs_number(&sensors->engine, "gt/gt0/rps_act_freq_mhz");
    megahertz = isnan(megahertz) ? sysfs_number(&sensors->engine, "gt_act_freq_mhz") : megahertz;
    read_throttling(&sensors->engine, "gt/gt0/throttle_reason_status", "gt/gt0/throttle_reason_",
                    values->series + SERIES_THROTTLED);
    read_common(sensors, megahertz, values->series);
}

const struct sensor_driver xe_sensors = {"xe", open_xe, read_xe};
const struct sensor_driver i915_sensors = {"i915", open_i915, read_i915};
