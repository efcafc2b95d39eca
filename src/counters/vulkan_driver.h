// Asks this machine's Vulkan driver about VK_KHR_performance_query. The loader is opened only now, if there is one.
#ifndef COUNTERS_VULKAN_DRIVER_H
#define COUNTERS_VULKAN_DRIVER_H

#include "base/buffer.h"

// The first that has the extension.
#define VULKAN_ANY_DEVICE (-1)

struct vulkan_driver;

struct vulkan_counter {
    const char *name, *category, *description, *unit;
    uint64_t event;
};

// Gives NULL where the extension is absent. It fails only if the device of that number is.
bool vulkan_driver_open(int64_t device, struct vulkan_driver **driver);
void vulkan_driver_close(struct vulkan_driver *driver); // takes NULL
// In the order of their indices.
bool vulkan_driver_list(const struct vulkan_driver *driver, bool (*add)(void *, const struct vulkan_counter *),
                        void *context);
// Whether one pass can measure them all for a single command.
bool vulkan_driver_takes_at_once(const struct vulkan_driver *driver, const uint32_t *indices, size_t count);

#endif
