// Timestamp queries and the mapped memory that their results are copied to, handed out in small blocks of both.
#ifndef INJECT_VULKAN_BLOCKS_H
#define INJECT_VULKAN_BLOCKS_H

#include "inject/vulkan/device.h"

#define BLOCK_SLOTS 64U
#define SLOT_BYTES ((VkDeviceSize)sizeof(uint64_t))

struct block {
    struct block *next_spare;
    atomic_uint references;
    VkQueryPool pool;
    uint32_t first_query;
    VkBuffer buffer;
    VkDeviceSize offset;
    uint64_t *slots; // the buffer from `offset`, as the host sees it
};

struct block *vulkan_block_take(struct vulkan_device *device); // NULL when the host's or device's memory runs out
void vulkan_block_release(struct vulkan_device *device, struct block *block);
void vulkan_blocks_end(struct vulkan_device *device);

// Orders what has been written to blocks before later transfers, and before the host's reads.
void vulkan_transfer_barrier(const struct vulkan_device *device, VkCommandBuffer buffer);

#endif
