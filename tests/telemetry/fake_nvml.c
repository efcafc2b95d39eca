// NVML, on NVIDIA's header. FAKE_NVML names a folder, with a folder gpuN for each GPU or MIG instance, and a file in
// that for each value, which is read at each call. tests/telemetry_fakes.py lists them. Where a file is missing the GPU
// does not support the call. In place of a number, a file may say "error N", "hang" or "crash".
//
// A counter's file holds its start and its growth in a second. If the folder has a file "calls", each call adds a line.
#include "spool/ticks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <nvml.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

#define GPUS_MAX 8
#define TEXT_SIZE 128

static struct nvmlDevice_st {
    char unused;
} gpus[GPUS_MAX];
static _Atomic uint64_t started_ns;

static int open_file(nvmlDevice_t gpu, const char *name, int flags)
{
    char path[PATH_MAX];
    const char *folder = getenv("FAKE_NVML");
    if (gpu)
        snprintf(path, sizeof path, "%s/gpu%d/%s", folder ? folder : "", (int)(gpu - gpus), name);
    else
        snprintf(path, sizeof path, "%s/%s", folder ? folder : "", name);
    return open(path, flags | O_CLOEXEC);
}

static bool read_text(nvmlDevice_t gpu, const char *name, char text[TEXT_SIZE])
{
    int fd = open_file(gpu, name, O_RDONLY);
    ssize_t size = fd < 0 ? 0 : read(fd, text, TEXT_SIZE - 1);
    text[size > 0 ? size : 0] = 0;
    text[strcspn(text, "\n")] = 0;
    return fd >= 0 && close(fd) == 0;
}

static void log_call(nvmlDevice_t gpu, const char *what)
{
    int fd = open_file(NULL, "calls", O_WRONLY | O_APPEND);
    if (fd < 0)
        return;
    dprintf(fd, "%s %d\n", what, gpu ? (int)(gpu - gpus) : -1);
    close(fd);
}

static nvmlReturn_t read_number(nvmlDevice_t gpu, const char *name, unsigned long long *number)
{
    char text[TEXT_SIZE], *rest;
    log_call(gpu, name);
    if (!started_ns)
        return NVML_ERROR_UNINITIALIZED;
    while (read_text(gpu, name, text) && strcmp(text, "hang") == 0)
        usleep(10000);
    if (!*text)
        return NVML_ERROR_NOT_SUPPORTED;
    if (strcmp(text, "crash") == 0)
        raise(SIGKILL);
    if (strncmp(text, "error ", 6) == 0)
        return (nvmlReturn_t)strtol(text + 6, NULL, 10);
    *number = strtoull(text, &rest, 10);
    *number += (unsigned long long)(strtod(rest, NULL) * (double)(clock_read_ns(CLOCK_MONOTONIC) - started_ns) / 1e9);
    return NVML_SUCCESS;
}

// An instance answers only for its memory.
static nvmlReturn_t read_of_whole(nvmlDevice_t gpu, const char *name, unsigned long long *number)
{
    char text[TEXT_SIZE];
    return !gpu || read_text(gpu, "parent", text) ? NVML_ERROR_INVALID_ARGUMENT : read_number(gpu, name, number);
}

static nvmlReturn_t read_narrow(nvmlDevice_t gpu, const char *name, unsigned *number)
{
    unsigned long long wide = 0;
    nvmlReturn_t status = read_of_whole(gpu, name, &wide);
    if (status == NVML_SUCCESS)
        *number = (unsigned)wide;
    return status;
}

// The real one loads CUDA's driver too.
static nvmlReturn_t start(const char *how)
{
    char library[TEXT_SIZE * 2];
    unsigned long long unused;
    if (read_text(NULL, "loads", library) && !dlopen(library, RTLD_NOW))
        return NVML_ERROR_LIBRARY_NOT_FOUND;
    started_ns = clock_read_ns(CLOCK_MONOTONIC);
    nvmlReturn_t status = read_number(NULL, how, &unused);
    return status == NVML_ERROR_NOT_SUPPORTED ? NVML_SUCCESS : status;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return start("start");
}

nvmlReturn_t nvmlInitWithFlags(unsigned int flags)
{
    return start(flags & NVML_INIT_FLAG_NO_ATTACH ? "start_detached" : "start");
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    if (result == NVML_ERROR_GPU_IS_LOST)
        return "GPU is lost";
    return result == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "Driver/library version mismatch" : "Unknown Error";
}

static nvmlReturn_t find(const char *name, const char *wanted, nvmlDevice_t *device)
{
    char text[TEXT_SIZE];
    if (!started_ns)
        return NVML_ERROR_UNINITIALIZED;
    for (nvmlDevice_t gpu = gpus; gpu < gpus + GPUS_MAX; gpu++) {
        if (read_text(gpu, name, text) && strcmp(text, wanted) == 0) {
            log_call(gpu, name);
            *device = gpu;
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    return find("uuid", uuid, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *pciBusId, nvmlDevice_t *device)
{
    return find("pci", pciBusId, device);
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t migDevice, nvmlDevice_t *device)
{
    unsigned long long index;
    if (read_number(migDevice, "parent", &index) != NVML_SUCCESS)
        return NVML_ERROR_INVALID_ARGUMENT;
    *device = &gpus[index % GPUS_MAX];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    char text[TEXT_SIZE], *rest;
    if (!read_text(device, "pci", text))
        return NVML_ERROR_UNKNOWN;
    *pci = (nvmlPciInfo_t){.domain = (unsigned)strtoul(text, &rest, 16)};
    pci->bus = (unsigned)strtoul(rest + 1, &rest, 16);
    pci->device = (unsigned)strtoul(rest + 1, NULL, 16);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned int *clock)
{
    return read_narrow(device,
                       type == NVML_CLOCK_SM    ? "clock"
                       : type == NVML_CLOCK_MEM ? "memory_clock"
                                                : "none",
                       clock);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int *power)
{
    return read_narrow(device, "mean_power", power);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned int *limit)
{
    return read_narrow(device, "power_limit", limit);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy)
{
    return read_of_whole(device, "energy", energy);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    unsigned long long reserved = 0;
    nvmlReturn_t status = read_number(device, "memory_used", &memory->used);
    if (status != NVML_SUCCESS || (status = read_number(device, "memory_total", &memory->total)) != NVML_SUCCESS)
        return status;
    read_number(device, "memory_reserved", &reserved);
    memory->used += reserved;
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

#ifdef OLD_DRIVER

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *reasons)
{
    return read_of_whole(device, "reasons", reasons);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType, unsigned int *temp)
{
    return sensorType == NVML_TEMPERATURE_GPU ? read_narrow(device, "temperature", temp) : NVML_ERROR_INVALID_ARGUMENT;
}

#else

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *reasons)
{
    return read_of_whole(device, "reasons", reasons);
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature)
{
    if (temperature->version != nvmlTemperature_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return temperature->sensorType == NVML_TEMPERATURE_GPU
               ? read_narrow(device, "temperature", (unsigned *)&temperature->temperature)
               : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    nvmlReturn_t status = read_number(device, "memory_used", &memory->used);
    return status == NVML_SUCCESS ? read_number(device, "memory_total", &memory->total) : status;
}

static const char *field_name(unsigned id)
{
    switch (id) {
    case NVML_FI_DEV_POWER_INSTANT:
        return "power";
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP:
        return "power_cap_ns";
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN:
        return "soft_thermal_ns";
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN:
        return "hard_thermal_ns";
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN:
        return "power_brake_ns";
    default:
        return "none";
    }
}

// A value is undefined where its own status is a failure, and so are the bytes that its type does not use.
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount, nvmlFieldValue_t *values)
{
    for (nvmlFieldValue_t *field = values; field < values + valuesCount; field++) {
        bool is_narrow = field->fieldId == NVML_FI_DEV_POWER_INSTANT;
        field->value.ullVal = 0x5555555555555555;
        field->valueType = is_narrow ? NVML_VALUE_TYPE_UNSIGNED_INT : NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->nvmlReturn = is_narrow ? read_narrow(device, field_name(field->fieldId), &field->value.uiVal)
                                      : read_of_whole(device, field_name(field->fieldId), &field->value.ullVal);
    }
    return NVML_SUCCESS;
}

#endif

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
