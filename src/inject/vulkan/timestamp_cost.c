// Times a row of tiny fills without timestamps, and then with them, a few times over.
#include "inject/vulkan/timestamp_cost.h"

#include "inject/vulkan/blocks.h"

#define ROUNDS 3
#define FILLS 8
#define QUERIES_PER_ROUND (2 + 2 * FILLS)
#define QUERIES (1 + ROUNDS * QUERIES_PER_ROUND)
_Static_assert(QUERIES <= BLOCK_SLOTS, "one block has them all");

struct trial {
    struct vulkan_device *device;
    const struct vulkan_queue *queue;
    struct block *block;
    VkCommandBuffer buffer;
    uint32_t queries_used;
};

static void stamp(struct trial *trial)
{
    trial->device->below->vkCmdWriteTimestamp(trial->buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, trial->block->pool,
                                              trial->block->first_query + trial->queries_used++);
}

static void record_row(struct trial *trial, bool is_timed)
{
    for (int i = 0; i < FILLS; i++) {
        if (is_timed)
            stamp(trial);
        trial->device->below->vkCmdFillBuffer(trial->buffer, trial->block->buffer, trial->block->offset, SLOT_BYTES, 0);
        if (is_timed)
            stamp(trial);
        vulkan_transfer_barrier(trial->device, trial->buffer);
    }
    stamp(trial);
}

static bool record(struct trial *trial, VkCommandPool pool)
{
    const struct vulkan_device *device = trial->device;
    const VkCommandBufferAllocateInfo wanted = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
    const VkCommandBufferBeginInfo usage = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    if (device->below->vkAllocateCommandBuffers(device->handle, &wanted, &trial->buffer) ||
        device->adopt(device->handle, trial->buffer) || device->below->vkBeginCommandBuffer(trial->buffer, &usage))
        return false;
    device->below->vkCmdResetQueryPool(trial->buffer, trial->block->pool, trial->block->first_query, QUERIES);
    stamp(trial);
    for (int round = 0; round < ROUNDS; round++) {
        record_row(trial, false);
        record_row(trial, true);
    }
    return !device->below->vkEndCommandBuffer(trial->buffer);
}

static bool run(const struct trial *trial, uint64_t counts[QUERIES])
{
    const struct vulkan_device *device = trial->device;
    const struct vulkan_queue *queue = trial->queue;
    const VkDeviceQueueInfo2 flagged = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_INFO_2, NULL, queue->flags, queue->family,
                                        queue->index};
    VkQueue handle = NULL;
    if (!queue->flags)
        device->below->vkGetDeviceQueue(device->handle, queue->family, queue->index, &handle);
    else if (device->below->vkGetDeviceQueue2)
        device->below->vkGetDeviceQueue2(device->handle, &flagged, &handle);
    const VkSubmitInfo batch = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &trial->buffer};
    return handle && !device->adopt(device->handle, handle) &&
           !device->below->vkQueueSubmit(handle, 1, &batch, VK_NULL_HANDLE) &&
           !device->below->vkQueueWaitIdle(handle) &&
           !device->below->vkGetQueryPoolResults(device->handle, trial->block->pool, trial->block->first_query, QUERIES,
                                                 QUERIES * SLOT_BYTES, counts, SLOT_BYTES, VK_QUERY_RESULT_64_BIT);
}

// Each row counts at its fastest, since a disturbance only ever adds time.
static int64_t cost_ns(const struct trial *trial, const uint64_t counts[QUERIES])
{
    uint64_t mask = vulkan_family(trial->device, trial->queue->family)->mask, plain = UINT64_MAX, timed = UINT64_MAX;
    for (const uint64_t *round = counts; round < counts + QUERIES - 1; round += QUERIES_PER_ROUND) {
        uint64_t first = (round[1] - round[0]) & mask, second = (round[QUERIES_PER_ROUND] - round[1]) & mask;
        plain = first < plain ? first : plain;
        timed = second < timed ? second : timed;
    }
    if (timed > INT32_MAX)
        return VALUE_NULL;
    const struct vulkan_clock *clock = &trial->device->clock;
    int64_t added = timed > plain ? (int64_t)(timed - plain) : 0;
    return (int64_t)(vulkan_clock_ns(clock, added) - vulkan_clock_ns(clock, 0)) / FILLS;
}

static const struct vulkan_queue *choose_queue(const struct vulkan_device *device)
{
    for (const struct vulkan_queue *queue = device->queues; queue < device->queues + device->queue_count; queue++)
        if (!vulkan_family(device, queue->family)->untimed && !vulkan_family(device, queue->family)->reads_on_host)
            return queue;
    return NULL;
}

int64_t vulkan_measure_timestamp_cost(struct vulkan_device *device)
{
    struct trial trial = {.device = device, .queue = device->times_commands ? choose_queue(device) : NULL};
    trial.block = trial.queue ? vulkan_block_take(device) : NULL;
    if (!trial.block)
        return VALUE_NULL;
    const VkCommandPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = trial.queue->family};
    VkCommandPool pool;
    uint64_t counts[QUERIES];
    bool measured = false;
    if (!device->below->vkCreateCommandPool(device->handle, &info, NULL, &pool)) {
        measured = record(&trial, pool) && run(&trial, counts);
        device->below->vkDestroyCommandPool(device->handle, pool, NULL);
    }
    vulkan_block_release(device, trial.block);
    return measured ? cost_ns(&trial, counts) : VALUE_NULL;
}
