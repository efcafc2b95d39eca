// What the parts of the fake layer share.
#ifndef TESTS_VULKAN_FAKE_LAYER_H
#define TESTS_VULKAN_FAKE_LAYER_H

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include <stdbool.h>

#define BELOW(name) ((PFN_##name)find_below_device(device, #name))
#define FAKE(name)                                                                                                     \
    {                                                                                                                  \
#name, (PFN_vkVoidFunction)fake_##name                                                                         \
    }

struct fake {
    const char *name; // NULL ends a table
    PFN_vkVoidFunction function;
};

extern PFN_vkGetDeviceProcAddr find_below_device;
extern PFN_vkEnumerateDeviceExtensionProperties list_extensions_below;
extern VkDevice device;

bool is(const char *word);
const void *structure_in(const void *chain, VkStructureType type);

// In fake_performance.c.
extern const struct fake performance_fakes[];
void performance_device_created(const VkDeviceCreateInfo *info);
void performance_submitted(uint32_t count, const VkSubmitInfo *batches);

#endif
