// The hooks that begin a transfer. vulkan_work_end() follows each.
#ifndef INJECT_VULKAN_TRANSFERS_H
#define INJECT_VULKAN_TRANSFERS_H

#include "inject/vulkan/chain.h"

// The two versions of each region differ only in how they begin, so one function reads both from a member on.
struct regions {
    uint32_t count;
    const void *array;
    size_t stride, offset;
};
#define REGIONS(count, array, member)                                                                                  \
    ((struct regions){count, array, sizeof *(array), offsetof(__typeof__(*(array)), member)})

void vulkan_copy_buffer(VkCommandBuffer buffer, VkBuffer from, VkBuffer to, struct regions sizes);
void vulkan_copy_to_image(VkCommandBuffer buffer, VkBuffer from, VkImage to, struct regions regions);
void vulkan_copy_from_image(VkCommandBuffer buffer, VkImage from, VkBuffer to, struct regions regions);
void vulkan_copy_image(VkCommandBuffer buffer, VkImage from, VkImage to, struct regions regions);
void vulkan_blit(VkCommandBuffer buffer, VkImage to, struct regions regions);
void vulkan_resolve(VkCommandBuffer buffer, VkImage to, struct regions regions);
void vulkan_update_buffer(VkCommandBuffer buffer, VkBuffer to, VkDeviceSize size);
void vulkan_other_copy(VkCommandBuffer buffer, const char *name); // of a size that only the device knows
void vulkan_fill_buffer(VkCommandBuffer buffer, VkBuffer to, VkDeviceSize offset, VkDeviceSize size);
void vulkan_clear_image(VkCommandBuffer buffer, VkImage to, uint32_t count, const VkImageSubresourceRange *ranges);

#endif
