// The commands that link and unlink the chain of layers. They also run when nothing is being recorded.
#ifndef INJECT_VULKAN_LAYER_H
#define INJECT_VULKAN_LAYER_H

#include "inject/vulkan/chain.h"

void vulkan_destroy_instance(struct call_site *site, VkInstance instance, const VkAllocationCallbacks *allocator);
VkResult vulkan_create_device(struct call_site *site, VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *handle);
void vulkan_destroy_device(struct call_site *site, VkDevice handle, const VkAllocationCallbacks *allocator);

#endif
