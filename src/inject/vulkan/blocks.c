#include "inject/vulkan/blocks.h"

// A device allows as few as 4096 allocations, so each of ours serves many blocks.
#define SLAB_BLOCKS 64U

struct slab {
    struct slab *next;
    VkQueryPool pool;
    VkBuffer buffer;
    VkDeviceMemory memory;
    struct block blocks[SLAB_BLOCKS];
};

static bool find_memory_type(const struct vulkan_device *device, uint32_t allowed, VkMemoryPropertyFlags wanted,
                             uint32_t *type)
{
    for (*type = 0; *type < device->memory.memoryTypeCount; ++*type)
        if ((allowed >> *type & 1) && (device->memory.memoryTypes[*type].propertyFlags & wanted) == wanted)
            return true;
    return false;
}

static uint64_t *map_new_buffer(const struct vulkan_device *device, struct slab *slab)
{
    const struct functions *below = device->below;
    // No content passes from one queue family to another, so exclusive use needs no transfer of ownership.
    const VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .size = SLAB_BLOCKS * BLOCK_SLOTS * SLOT_BYTES,
                                       .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer created;
    if (below->vkCreateBuffer(device->handle, &buffer, NULL, &created))
        return NULL;
    slab->buffer = created;
    VkMemoryRequirements needs;
    below->vkGetBufferMemoryRequirements(device->handle, slab->buffer, &needs);
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size};
    const VkMemoryPropertyFlags mapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkDeviceMemory memory;
    if ((!find_memory_type(device, needs.memoryTypeBits, mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
                           &info.memoryTypeIndex) &&
         !find_memory_type(device, needs.memoryTypeBits, mapped, &info.memoryTypeIndex)) ||
        below->vkAllocateMemory(device->handle, &info, NULL, &memory))
        return NULL;
    slab->memory = memory;
    void *slots;
    if (below->vkBindBufferMemory(device->handle, slab->buffer, memory, 0) ||
        below->vkMapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0, &slots))
        return NULL;
    return slots;
}

static void free_slab(const struct vulkan_device *device, struct slab *slab)
{
    device->below->vkDestroyQueryPool(device->handle, slab->pool, NULL);
    device->below->vkDestroyBuffer(device->handle, slab->buffer, NULL);
    device->below->vkFreeMemory(device->handle, slab->memory, NULL);
    free(slab);
}

// Returns its first block, and makes the others spare.
static COLD struct block *add_slab(struct vulkan_device *device)
{
    struct slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return NULL;
    const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = SLAB_BLOCKS * BLOCK_SLOTS};
    if (device->below->vkCreateQueryPool(device->handle, &info, NULL, &slab->pool)) {
        free(slab);
        return NULL;
    }
    uint64_t *slots = map_new_buffer(device, slab);
    if (!slots) {
        free_slab(device, slab);
        return NULL;
    }
    for (uint32_t i = 0, first = 0; i < SLAB_BLOCKS; i++, first += BLOCK_SLOTS)
        slab->blocks[i] = (struct block){.next_spare = &slab->blocks[i + 1],
                                         .pool = slab->pool,
                                         .first_query = first,
                                         .buffer = slab->buffer,
                                         .offset = first * SLOT_BYTES,
                                         .slots = slots + first};
    vulkan_lock_objects();
    slab->next = device->slabs;
    device->slabs = slab;
    slab->blocks[SLAB_BLOCKS - 1].next_spare = device->spare_blocks;
    device->spare_blocks = &slab->blocks[1];
    vulkan_unlock_objects();
    return &slab->blocks[0];
}

struct block *vulkan_block_take(struct vulkan_device *device)
{
    vulkan_lock_objects();
    struct block *block = device->spare_blocks;
    if (block)
        device->spare_blocks = block->next_spare;
    vulkan_unlock_objects();
    if (!block)
        block = add_slab(device);
    if (block)
        block->references = 1;
    return block;
}

void vulkan_block_release(struct vulkan_device *device, struct block *block)
{
    if (--block->references)
        return;
    vulkan_lock_objects();
    block->next_spare = device->spare_blocks;
    device->spare_blocks = block;
    vulkan_unlock_objects();
}

void vulkan_blocks_end(struct vulkan_device *device)
{
    for (struct slab *slab = device->slabs, *next; slab; slab = next) {
        next = slab->next;
        free_slab(device, slab);
    }
}

void vulkan_transfer_barrier(const struct vulkan_device *device, VkCommandBuffer buffer)
{
    const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT |
                                                      VK_ACCESS_HOST_READ_BIT};
    device->below->vkCmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_TRANSFER_BIT,
                                        VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                                        NULL, 0, NULL);
}
