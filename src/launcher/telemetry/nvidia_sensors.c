#include "launcher/telemetry/sensors.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

static struct {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    NVML_FUNCTIONS(DECLARE)
    const char *(*nvmlErrorString)(int status);
    char load_error[SENSOR_TROUBLE_SIZE / 2]; // empty once it has loaded
    int start_status;
} nvml;

#define CALL(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_NO_FUNCTION)

static void load(void)
{
    void *library = dlopen(NVML_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(nvml.load_error, sizeof nvml.load_error, "%s", dlerror());
        return;
    }
#define FIND(name, ...) *(void **)&nvml.name = dlsym(library, #name);
    NVML_FUNCTIONS(FIND)
    FIND(nvmlErrorString, )
    // The usual start attaches to every GPU, which would wake one that the program does not use.
    nvml.start_status =
        sysfs_any_is_asleep("nvidia") ? CALL(nvmlInitWithFlags, NVML_START_DETACHED) : CALL(nvmlInit_v2, );
}

static void blame(struct sensors *sensors, const char *what, int status)
{
    const char *words = nvml.nvmlErrorString ? nvml.nvmlErrorString(status) : NULL;
    snprintf(sensors->trouble, sizeof sensors->trouble, "NVML %s: %.80s (error %d). See whether nvidia-smi works here.",
             what, words ? words : "it gave no reason", status);
}

static bool is_instance(const struct gpu_address *address)
{
    return strncmp(address->uuid, "MIG-", 4) == 0;
}

// OpenCL and Vulkan give a UUID with no prefix.
static int find_by_uuid(const struct gpu_address *address, nvml_handle *found)
{
    char uuid[sizeof address->uuid + 4];
    bool has_prefix = is_instance(address) || strncmp(address->uuid, "GPU-", 4) == 0;
    snprintf(uuid, sizeof uuid, "%s%s", has_prefix ? "" : "GPU-", address->uuid);
    return *address->uuid ? CALL(nvmlDeviceGetHandleByUUID, uuid, found) : NVML_NOT_FOUND;
}

// The address comes first, since a search by UUID may start other GPUs. An instance has only its memory to itself.
static int find(struct sensors *sensors)
{
    const struct gpu_address *address = &sensors->address;
    int status =
        *address->pci ? CALL(nvmlDeviceGetHandleByPciBusId_v2, address->pci, &sensors->whole_gpu) : NVML_NOT_FOUND;
    if (!is_instance(address)) {
        if (status != NVML_OK && *address->uuid)
            status = find_by_uuid(address, &sensors->whole_gpu);
        sensors->instance = sensors->whole_gpu;
    } else if (find_by_uuid(address, &sensors->instance) != NVML_OK) {
        sensors->instance = NULL;
    } else if (status != NVML_OK) {
        status = CALL(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, sensors->instance, &sensors->whole_gpu);
    }
    return status;
}

// Without the folder we could not tell when it sleeps.
static void find_folder(struct sensors *sensors)
{
    struct nvml_pci pci;
    char address[PCI_ADDRESS_SIZE];
    if (*sensors->address.pci || CALL(nvmlDeviceGetPciInfo_v3, sensors->whole_gpu, &pci) != NVML_OK)
        return;
    pci_address_write(address, pci.domain, pci.bus, pci.device, 0);
    sysfs_find_device(&sensors->device, address);
}

// Unless the kernel says that NVIDIA's driver has the GPU, there may rightly be no NVML for it, as under nouveau.
static bool open_nvidia(struct sensors *sensors)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    bool is_expected = sysfs_driver_is(&sensors->device, "nvidia");
    pthread_once(&once, load);
    if (*nvml.load_error) {
        if (is_expected)
            snprintf(sensors->trouble, sizeof sensors->trouble,
                     "%s. Install the driver's NVML, and in a container add utility to NVIDIA_DRIVER_CAPABILITIES.",
                     nvml.load_error);
        return false;
    }
    int status = nvml.start_status == NVML_OK ? find(sensors) : nvml.start_status;
    if (status == NVML_OK)
        find_folder(sensors);
    else if (is_expected || (status != NVML_NO_DRIVER && status != NVML_NOT_FOUND))
        blame(sensors, nvml.start_status == NVML_OK ? "did not find it" : "did not start", status);
    return status == NVML_OK;
}

static bool succeeds(struct sensors *sensors, int status)
{
    if (status != NVML_OK && status != NVML_UNSUPPORTED && status != NVML_NO_FUNCTION)
        blame(sensors, "could not read it", status);
    return status == NVML_OK;
}

static double field_value(const struct nvml_field *field)
{
    if (field->status != NVML_OK || field->type > NVML_LONG_LONG)
        return NAN;
    if (field->type == NVML_REAL)
        return field->value.real;
    return field->type == NVML_UNSIGNED ? field->value.narrow : (double)field->value.wide;
}

// The counters catch throttling that comes and goes between two readings.
static void read_fields(struct sensors *sensors, struct sensor_values *values)
{
    static const uint32_t ids[] = {NVML_FIELD_POWER_NOW, NVML_FIELD_POWER_CAP_NS, NVML_FIELD_SOFT_THERMAL_NS,
                                   NVML_FIELD_HARD_THERMAL_NS, NVML_FIELD_POWER_BRAKE_NS};
    struct nvml_field fields[COUNT_OF(ids)];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        fields[i] = (struct nvml_field){.id = ids[i], .status = NVML_UNSUPPORTED};
    if (CALL(nvmlDeviceGetFieldValues, sensors->whole_gpu, COUNT_OF(fields), fields) != NVML_OK)
        return;
    values->series[SERIES_POWER] = field_value(&fields[0]) / 1e3;
    values->throttled_time[THROTTLE_POWER] = field_value(&fields[1]);
    values->throttled_time[THROTTLE_THERMAL] = field_value(&fields[2]) + field_value(&fields[3]);
    values->throttled_time[THROTTLE_OTHER] = field_value(&fields[4]);
}

// Being idle, and clocks that the user or the display has set, are no throttling.
static void read_reasons(struct sensors *sensors, double *throttled)
{
    const unsigned long long thermal = NVML_REASON_SOFT_THERMAL | NVML_REASON_HARD_THERMAL;
    unsigned long long reasons = 0;
    if (CALL(nvmlDeviceGetCurrentClocksEventReasons, sensors->whole_gpu, &reasons) != NVML_OK &&
        !succeeds(sensors, CALL(nvmlDeviceGetCurrentClocksThrottleReasons, sensors->whole_gpu, &reasons)))
        return;
    sensors->is_idle = (reasons & NVML_REASON_IDLE) != 0;
    bool is_unexplained = (reasons & NVML_REASON_SLOWDOWN) && !(reasons & thermal);
    throttled[THROTTLE_POWER] = reasons & NVML_REASON_POWER_CAP ? 100 : 0;
    throttled[THROTTLE_THERMAL] = reasons & thermal ? 100 : 0;
    throttled[THROTTLE_OTHER] =
        is_unexplained || (reasons & (NVML_REASON_POWER_BRAKE | NVML_REASON_SYNC_BOOST)) ? 100 : 0;
}

static double read_temperature(struct sensors *sensors)
{
    struct nvml_temperature newer = {NVML_VERSION_OF(nvml_temperature, 1), NVML_DIE_SENSOR, 0};
    unsigned celsius;
    if (CALL(nvmlDeviceGetTemperatureV, sensors->whole_gpu, &newer) == NVML_OK)
        return newer.celsius;
    return succeeds(sensors, CALL(nvmlDeviceGetTemperature, sensors->whole_gpu, NVML_DIE_SENSOR, &celsius))
               ? celsius
               : (double)NAN;
}

// The newer call leaves out what the driver reserves, as nvidia-smi does.
static void read_memory(struct sensors *sensors, double *series)
{
    struct nvml_memory_2 newer = {.version = NVML_VERSION_OF(nvml_memory_2, 2)};
    struct nvml_memory memory;
    if (!sensors->instance)
        return;
    if (CALL(nvmlDeviceGetMemoryInfo_v2, sensors->instance, &newer) == NVML_OK)
        memory = (struct nvml_memory){.total = newer.total, .used = newer.used};
    else if (!succeeds(sensors, CALL(nvmlDeviceGetMemoryInfo, sensors->instance, &memory)))
        return;
    series[SERIES_MEMORY_USED] = (double)memory.used;
    series[SERIES_MEMORY_TOTAL] = (double)memory.total;
}

static void read_nvidia(struct sensors *sensors, struct sensor_values *values)
{
    nvml_handle gpu = sensors->whole_gpu;
    double *series = values->series;
    unsigned number;
    unsigned long long millijoules;
    read_memory(sensors, series);
    series[SERIES_TEMPERATURE] = read_temperature(sensors);
    if (succeeds(sensors, CALL(nvmlDeviceGetEnforcedPowerLimit, gpu, &number)))
        series[SERIES_POWER_LIMIT] = number / 1e3;
    if (succeeds(sensors, CALL(nvmlDeviceGetClockInfo, gpu, NVML_MEMORY_CLOCK, &number)))
        series[SERIES_MEMORY_CLOCK] = number * 1e6;
    if (succeeds(sensors, CALL(nvmlDeviceGetClockInfo, gpu, NVML_UNITS_CLOCK, &number)))
        series[SERIES_CLOCK] = number * 1e6;
    read_reasons(sensors, series + SERIES_THROTTLED);
    read_fields(sensors, values);
    // From Ampere on, this is a mean over the last second.
    if (isnan(series[SERIES_POWER]) && succeeds(sensors, CALL(nvmlDeviceGetPowerUsage, gpu, &number)))
        series[SERIES_POWER] = number / 1e3;
    // Last, since the reading's time is taken next.
    if (succeeds(sensors, CALL(nvmlDeviceGetTotalEnergyConsumption, gpu, &millijoules)))
        series[SERIES_ENERGY] = (double)millijoules / 1e3;
}

const struct sensor_driver nvidia_sensors = {"nvidia", open_nvidia, read_nvidia};
