// Reads one GPU's sensors. Any call may hang in a driver, so only the poller makes them.
#ifndef LAUNCHER_TELEMETRY_SENSORS_H
#define LAUNCHER_TELEMETRY_SENSORS_H

#include "base/buffer.h"
#include "dialect/device_address.h"
#include "dialect/telemetry_terms.h"
#include "launcher/telemetry/sysfs.h"
#include "vendor/nvml_abi.h"

#define SENSOR_TROUBLE_SIZE 240

// Either text may be empty.
struct gpu_address {
    char pci[PCI_ADDRESS_SIZE];
    char uuid[UUID_TEXT_SIZE];
    bool is_nvidia;
};

// NaN for what the GPU did not give.
struct sensor_values {
    // The energy is the GPU's own counter, and a throttled share is 100 or 0, for this moment.
    double series[SERIES_COUNT];
    // Counters of the time for which each reason held, in ns unless there is one of all time to go with them.
    double throttled_time[THROTTLE_REASON_COUNT], all_time;
};

struct sensors {
    struct gpu_address address;
    struct sysfs_folder device, hwmon;
    struct sysfs_folder engine; // Intel's files for the clock
    const char *energy_file;
    nvml_handle whole_gpu, instance; // the same, but for a MIG instance

    bool is_idle;                      // at the last reading
    char trouble[SENSOR_TROUBLE_SIZE]; // the cause and the remedy of a failure; empty if there is just nothing to read
};

struct sensor_driver {
    const char *name; // the kernel's
    bool (*open)(struct sensors *sensors);
    // `values` start as NaN.
    void (*read)(struct sensors *sensors, struct sensor_values *values);
};

extern const struct sensor_driver nvidia_sensors, amdgpu_sensors, xe_sensors, i915_sensors;

#endif
