#include "launcher/telemetry/sensors.h"
#include "vendor/amdgpu_metrics.h"

#include <math.h>

// From RDNA 3 on, the firmware says that the hot spot throttles at any temperature, even when idle. So that counts
// only near the spot's limit.
#define HOTSPOT_MARGIN_CELSIUS 5
#define USUAL_HOTSPOT_LIMIT_CELSIUS 110

static bool open_amdgpu(struct sensors *sensors)
{
    sysfs_find_below(&sensors->hwmon, &sensors->device, "hwmon/hwmon*", NULL);
    return true;
}

static double either(double first, double second)
{
    return isnan(first) ? second : first;
}

static void read_metrics(struct sensors *sensors, struct sensor_values *values)
{
    uint8_t file[4096];
    struct amdgpu_metrics metrics =
        amdgpu_metrics_parse((struct bytes){file, sysfs_read(&sensors->device, "gpu_metrics", file, sizeof file)});
    values->series[SERIES_ENERGY] = metrics.energy_joules;
    values->all_time = metrics.cycles;
    values->throttled_time[THROTTLE_POWER] = metrics.power_cycles;
    values->throttled_time[THROTTLE_THERMAL] = metrics.thermal_cycles;
    values->throttled_time[THROTTLE_OTHER] = metrics.prochot_cycles;
    if (!metrics.has_throttlers)
        return;
    double limit = either(sysfs_number(&sensors->hwmon, "temp2_crit") / 1e3, USUAL_HOTSPOT_LIMIT_CELSIUS);
    if (metrics.hotspot_celsius < limit - HOTSPOT_MARGIN_CELSIUS)
        metrics.throttlers &= ~AMDGPU_THROTTLER_HOTSPOT;
    // RDNA 2 names a power limit under the lightest loads too.
    if (values->series[SERIES_POWER] < values->series[SERIES_POWER_LIMIT] / 2)
        metrics.throttlers &= ~AMDGPU_THROTTLERS_POWER;
    double *throttled = values->series + SERIES_THROTTLED;
    throttled[THROTTLE_POWER] = metrics.throttlers & AMDGPU_THROTTLERS_POWER ? 100 : 0;
    throttled[THROTTLE_THERMAL] = metrics.throttlers & AMDGPU_THROTTLERS_THERMAL ? 100 : 0;
    throttled[THROTTLE_OTHER] = metrics.throttlers & AMDGPU_THROTTLERS_OTHER ? 100 : 0;
}

// A chip has one of the two files, or both.
static double read_first(struct sysfs_folder *folder, const char *file, const char *otherwise)
{
    double number = sysfs_number(folder, file);
    return isnan(number) ? sysfs_number(folder, otherwise) : number;
}

static void read_amdgpu(struct sensors *sensors, struct sensor_values *values)
{
    struct sysfs_folder *hwmon = &sensors->hwmon, *device = &sensors->device;
    double *series = values->series;
    series[SERIES_CLOCK] = sysfs_number(hwmon, "freq1_input");
    series[SERIES_MEMORY_CLOCK] = sysfs_number(hwmon, "freq2_input");
    series[SERIES_POWER] = read_first(hwmon, "power1_input", "power1_average") / 1e6;
    series[SERIES_POWER_LIMIT] = sysfs_number(hwmon, "power1_cap") / 1e6;
    series[SERIES_TEMPERATURE] = read_first(hwmon, "temp2_input", "temp1_input") / 1e3; // the hot spot, or the edge
    series[SERIES_MEMORY_USED] = sysfs_number(device, "mem_info_vram_used");
    series[SERIES_MEMORY_TOTAL] = sysfs_number(device, "mem_info_vram_total");
    sensors->is_idle = sysfs_number(device, "gpu_busy_percent") == 0;
    read_metrics(sensors, values);
}

const struct sensor_driver amdgpu_sensors = {"amdgpu", open_amdgpu, read_amdgpu};
