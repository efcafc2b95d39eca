// Holds vendor/nvml_abi.h against NVIDIA's header.
#include "vendor/nvml_abi.h"

#include <nvml.h>
#include <stddef.h>

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define FIELD(ours, our_field, theirs, their_field)                                                                    \
    SAME(offsetof(struct ours, our_field), offsetof(theirs, their_field));                                             \
    SAME(sizeof(((struct ours *)0)->our_field), sizeof(((theirs *)0)->their_field))

SAME(NVML_OK, NVML_SUCCESS);
SAME(NVML_UNSUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NVML_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NVML_NO_FUNCTION, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NVML_START_DETACHED, NVML_INIT_FLAG_NO_ATTACH);
SAME(NVML_UNITS_CLOCK, NVML_CLOCK_SM);
SAME(NVML_MEMORY_CLOCK, NVML_CLOCK_MEM);
SAME(NVML_DIE_SENSOR, NVML_TEMPERATURE_GPU);
SAME(NVML_FIELD_POWER_CAP_NS, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP);
SAME(NVML_FIELD_POWER_NOW, NVML_FI_DEV_POWER_INSTANT);
SAME(NVML_FIELD_SOFT_THERMAL_NS, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN);
SAME(NVML_FIELD_HARD_THERMAL_NS, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN);
SAME(NVML_FIELD_POWER_BRAKE_NS, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN);
SAME(NVML_REASON_IDLE, nvmlClocksEventReasonGpuIdle);
SAME(NVML_REASON_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME(NVML_REASON_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown);
SAME(NVML_REASON_SYNC_BOOST, nvmlClocksEventReasonSyncBoost);
SAME(NVML_REASON_SOFT_THERMAL, nvmlClocksEventReasonSwThermalSlowdown);
SAME(NVML_REASON_HARD_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(NVML_REASON_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME(NVML_REAL, NVML_VALUE_TYPE_DOUBLE);
SAME(NVML_UNSIGNED, NVML_VALUE_TYPE_UNSIGNED_INT);
SAME(NVML_UNSIGNED_LONG, NVML_VALUE_TYPE_UNSIGNED_LONG);
SAME(NVML_UNSIGNED_LONG_LONG, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME(NVML_LONG_LONG, NVML_VALUE_TYPE_SIGNED_LONG_LONG);

SAME(sizeof(nvml_handle), sizeof(nvmlDevice_t));
SAME(sizeof(struct nvml_field), sizeof(nvmlFieldValue_t));
FIELD(nvml_field, id, nvmlFieldValue_t, fieldId);
FIELD(nvml_field, scope, nvmlFieldValue_t, scopeId);
FIELD(nvml_field, type, nvmlFieldValue_t, valueType);
FIELD(nvml_field, status, nvmlFieldValue_t, nvmlReturn);
FIELD(nvml_field, value, nvmlFieldValue_t, value);
SAME(sizeof(struct nvml_memory), sizeof(nvmlMemory_t));
FIELD(nvml_memory, total, nvmlMemory_t, total);
FIELD(nvml_memory, used, nvmlMemory_t, used);
SAME(NVML_VERSION_OF(nvml_memory_2, 2), nvmlMemory_v2);
FIELD(nvml_memory_2, total, nvmlMemory_v2_t, total);
FIELD(nvml_memory_2, used, nvmlMemory_v2_t, used);
SAME(NVML_VERSION_OF(nvml_temperature, 1), nvmlTemperature_v1);
FIELD(nvml_temperature, sensor, nvmlTemperature_v1_t, sensorType);
FIELD(nvml_temperature, celsius, nvmlTemperature_v1_t, temperature);
SAME(sizeof(struct nvml_pci), sizeof(nvmlPciInfo_t));
FIELD(nvml_pci, domain, nvmlPciInfo_t, domain);
FIELD(nvml_pci, bus, nvmlPciInfo_t, bus);
FIELD(nvml_pci, device, nvmlPciInfo_t, device);

// Each name is NVIDIA's. The fake, which has their parameters, is called with ours.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define EXISTS(name, ...) SAME(sizeof(&(name)), sizeof(void *));
NVML_FUNCTIONS(EXISTS)
