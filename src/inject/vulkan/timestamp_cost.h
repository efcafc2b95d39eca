#ifndef INJECT_VULKAN_TIMESTAMP_COST_H
#define INJECT_VULKAN_TIMESTAMP_COST_H

#include "inject/vulkan/device.h"

// The device time that a pair of timestamps adds to a command, in ns, or VALUE_NULL. It submits one small batch and
// waits for it, so call it before the program has the device.
int64_t vulkan_measure_timestamp_cost(struct vulkan_device *device);

#endif
