#include "inject/vulkan/probes.h"

#include "inject/vulkan/collector.h"

#define BLOCKS_PER_FENCE 32
// Our fence follows work that the program has waited for. A program that has not must not hang here.
#define LAST_FENCE_WAIT_NS UINT64_C(1000000000)

enum own_query {
    QUERY_START,
    QUERY_END,
    OWN_QUERY_COUNT
};

// What to do with consecutive results, which go to one block.
struct transfer {
    const struct vulkan_device *device;
    const struct batch_probe *probe;
    VkCommandBuffer buffer; // NULL on the host
    size_t index;           // of the next result
    size_t statistics_index;
    bool failed;
};

static bool on_host(const struct vulkan_queue *queue)
{
    return vulkan_family(queue->device, queue->family)->reads_on_host;
}

static struct run own_queries(const struct batch_probe *probe, enum own_query first, uint32_t count)
{
    return (struct run){.block = probe->blocks.items[0], .first = first, .count = count};
}

static void fetch_run(struct transfer *transfer, struct run run)
{
    const struct functions *below = transfer->device->below;
    if (run.stashed)
        vulkan_transfer_barrier(transfer->device, transfer->buffer);
    while (run.count) {
        const struct block *to = transfer->probe->blocks.items[transfer->index / BLOCK_SLOTS];
        uint32_t at = transfer->index % BLOCK_SLOTS, query = run.block->first_query + run.first;
        uint32_t count = run.count < BLOCK_SLOTS - at ? run.count : BLOCK_SLOTS - at;
        VkBufferCopy place = {run.block->offset + run.first * SLOT_BYTES, to->offset + at * SLOT_BYTES,
                              count * SLOT_BYTES};
        if (!transfer->buffer)
            transfer->failed |=
                below->vkGetQueryPoolResults(transfer->device->handle, run.block->pool, query, count, place.size,
                                             to->slots + at, SLOT_BYTES, VK_QUERY_RESULT_64_BIT) != VK_SUCCESS;
        else if (run.stashed)
            below->vkCmdCopyBuffer(transfer->buffer, run.block->buffer, to->buffer, 1, &place);
        else
            below->vkCmdCopyQueryPoolResults(transfer->buffer, run.block->pool, query, count, to->buffer,
                                             place.dstOffset, SLOT_BYTES,
                                             VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
        transfer->index += count;
        run.first += count;
        run.count -= count;
    }
}

static void reset_run(struct transfer *transfer, struct run run)
{
    const struct vulkan_device *device = transfer->device;
    uint32_t query = run.block->first_query + run.first;
    if (!transfer->buffer)
        device->below->vkResetQueryPoolEXT(device->handle, run.block->pool, query, run.count);
    else if (!run.stashed)
        device->below->vkCmdResetQueryPool(transfer->buffer, run.block->pool, query, run.count);
}

static void each_run(struct transfer *transfer, const struct submission *submission, size_t first, size_t end,
                     void (*action)(struct transfer *, struct run))
{
    for (size_t i = first; i < end; i++) {
        const struct script *script = submission->buffers[i].script;
        for (size_t run = 0; script && run < script->runs.count; run++)
            action(transfer, script->runs.items[run]);
    }
}

static void reset_query(struct transfer *transfer, const struct query *query)
{
    transfer->device->below->vkCmdResetQueryPool(transfer->buffer, query->pool, query->index, 1);
}

static void fetch_query(struct transfer *transfer, const struct query *query)
{
    if (query->kind == QUERY_PERFORMANCE)
        return;
    const struct block *to = transfer->probe->blocks.items[transfer->statistics_index / BLOCK_SLOTS];
    transfer->device->below->vkCmdCopyQueryPoolResults(
        transfer->buffer, query->pool, query->index, 1, to->buffer,
        to->offset + transfer->statistics_index % BLOCK_SLOTS * SLOT_BYTES, STATISTICS_SLOTS * SLOT_BYTES,
        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    transfer->statistics_index += STATISTICS_SLOTS;
}

static void each_query(struct transfer *transfer, const struct submission *submission, size_t first, size_t end,
                       void (*action)(struct transfer *, const struct query *))
{
    for (size_t i = first; i < end; i++) {
        const struct script *script = submission->buffers[i].script;
        for (size_t step = 0; script && script->query_count && step < script->steps.count; step++)
            if (script->steps.items[step].kind == STEP_QUERY)
                action(transfer, script->steps.items[step].query);
    }
}

// ---- Recording

static bool allocate_buffer(struct vulkan_queue *queue, struct batch_probe *probe)
{
    const struct vulkan_device *device = queue->device;
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          .queueFamilyIndex = queue->family};
    if (!queue->pool && device->below->vkCreateCommandPool(device->handle, &pool, NULL, &queue->pool)) {
        queue->pool = VK_NULL_HANDLE;
        return false;
    }
    const VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = queue->pool, .commandBufferCount = 1};
    VkCommandBuffer buffer;
    return array_reserve(&probe->buffers, probe->buffers.count + 1) &&
           !device->below->vkAllocateCommandBuffers(device->handle, &info, &buffer) &&
           !device->adopt(device->handle, buffer) && array_push(&probe->buffers, buffer);
}

static VkCommandBuffer begin_buffer(struct vulkan_queue *queue, struct batch_probe *probe)
{
    if (probe->buffers_used == probe->buffers.count && !allocate_buffer(queue, probe))
        return NULL;
    const VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                           .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VkCommandBuffer buffer = probe->buffers.items[probe->buffers_used++];
    return queue->device->below->vkBeginCommandBuffer(buffer, &info) ? NULL : buffer;
}

static void stamp(const struct vulkan_device *device, const struct batch_probe *probe, VkCommandBuffer buffer,
                  enum own_query query)
{
    const struct block *block = probe->blocks.items[0];
    device->below->vkCmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, block->pool,
                                       block->first_query + query);
}

static bool shares_queries(const struct submission *submission, size_t first, size_t index)
{
    const struct script *script = submission->buffers[index].script;
    if (!script || !script->slot_count || !(script->simultaneous || script->shares_secondaries))
        return false;
    for (size_t i = first; i < index; i++) {
        const struct script *earlier = submission->buffers[i].script;
        if (earlier == script || (earlier && earlier->shares_secondaries && script->shares_secondaries))
            return true;
    }
    return false;
}

// How far one reset of the queries reaches.
static size_t stretch_end(struct submission *submission, size_t first)
{
    for (size_t end = first + 1; end < submission->count; end++) {
        if (!shares_queries(submission, first, end))
            continue;
        if (!submission->buffers[end].script->resumes)
            return end;
        submission->overwrites = true;
    }
    return submission->count;
}

static bool record_for_device(struct vulkan_queue *queue, struct batch_probe *probe, struct submission *submission)
{
    const struct functions *below = queue->device->below;
    struct transfer transfer = {.device = queue->device,
                                .probe = probe,
                                .buffer = begin_buffer(queue, probe),
                                .statistics_index = vulkan_probe_first_statistic(probe)};
    if (!transfer.buffer)
        return false;
    reset_run(&transfer, own_queries(probe, QUERY_START, OWN_QUERY_COUNT));
    for (size_t first = 0, end; first < submission->count; first = end) {
        end = stretch_end(submission, first);
        each_run(&transfer, submission, first, end, reset_run);
        each_query(&transfer, submission, first, end, reset_query);
        if (first == 0)
            stamp(queue->device, probe, transfer.buffer, QUERY_START);
        submission->buffers[first].before = transfer.buffer;
        if (below->vkEndCommandBuffer(transfer.buffer))
            return false;
        transfer.buffer = begin_buffer(queue, probe);
        if (!transfer.buffer)
            return false;
        if (end == submission->count)
            stamp(queue->device, probe, transfer.buffer, QUERY_END);
        if (first == 0)
            fetch_run(&transfer, own_queries(probe, QUERY_START, 1));
        each_run(&transfer, submission, first, end, fetch_run);
        each_query(&transfer, submission, first, end, fetch_query);
        if (end < submission->count)
            vulkan_transfer_barrier(queue->device, transfer.buffer); // before a stash is written again
    }
    fetch_run(&transfer, own_queries(probe, QUERY_END, 1));
    vulkan_transfer_barrier(queue->device, transfer.buffer);
    const struct block *flag = probe->blocks.items[transfer.index / BLOCK_SLOTS];
    *vulkan_probe_result(probe, transfer.index) = 0;
    below->vkCmdFillBuffer(transfer.buffer, flag->buffer, flag->offset + transfer.index % BLOCK_SLOTS * SLOT_BYTES,
                           SLOT_BYTES, 1);
    vulkan_transfer_barrier(queue->device, transfer.buffer);
    probe->last = transfer.buffer;
    return !below->vkEndCommandBuffer(transfer.buffer);
}

static VkCommandBuffer record_stamp(struct vulkan_queue *queue, struct batch_probe *probe, enum own_query query)
{
    VkCommandBuffer buffer = begin_buffer(queue, probe);
    if (!buffer)
        return NULL;
    stamp(queue->device, probe, buffer, query);
    return queue->device->below->vkEndCommandBuffer(buffer) ? NULL : buffer;
}

static bool record_for_host(struct vulkan_queue *queue, struct batch_probe *probe, struct submission *submission)
{
    vulkan_collect(); // the last execution's results, before they are reset
    struct transfer transfer = {.device = queue->device, .probe = probe};
    reset_run(&transfer, own_queries(probe, QUERY_START, OWN_QUERY_COUNT));
    each_run(&transfer, submission, 0, submission->count, reset_run);
    submission->buffers[0].before = record_stamp(queue, probe, QUERY_START);
    probe->last = record_stamp(queue, probe, QUERY_END);
    return submission->buffers[0].before && probe->last;
}

static bool take_blocks(struct vulkan_device *device, struct batch_probe *probe, const struct submission *submission)
{
    probe->result_count = OWN_QUERY_COUNT;
    size_t statistics_count = 0;
    for (size_t i = 0; i < submission->count; i++) {
        const struct script *script = submission->buffers[i].script;
        probe->result_count += script ? (size_t)script->slot_count : 0;
        statistics_count += script ? script->statistics_count : 0;
    }
    size_t slot_count = vulkan_probe_first_statistic(probe) + statistics_count * STATISTICS_SLOTS;
    while (!probe->blocks.count || probe->blocks.count * BLOCK_SLOTS < slot_count) {
        struct block *block = array_reserve(&probe->blocks, probe->blocks.count + 1) ? vulkan_block_take(device) : NULL;
        if (!block)
            return false;
        probe->blocks.items[probe->blocks.count++] = block;
    }
    return true;
}

static void make_spare(struct vulkan_queue *queue, struct batch_probe *probe)
{
    while (probe->blocks.count > 1)
        vulkan_block_release(queue->device, probe->blocks.items[--probe->blocks.count]);
    probe->buffers_used = 0;
    probe->collected = false;
    probe->next = queue->spare_probes;
    queue->spare_probes = probe;
}

void vulkan_probe_attach(struct vulkan_queue *queue, struct submission *submission)
{
    struct batch_probe *probe = queue->spare_probes ? queue->spare_probes : calloc(1, sizeof *probe);
    if (!probe)
        return;
    queue->spare_probes = probe->next;
    if (!take_blocks(queue->device, probe, submission) ||
        !(on_host(queue) ? record_for_host : record_for_device)(queue, probe, submission)) {
        make_spare(queue, probe);
        return;
    }
    probe->next = NULL;
    *(queue->oldest_probe ? &queue->newest_probe->next : &queue->oldest_probe) = probe;
    queue->newest_probe = probe;
    queue->unfenced_cost += probe->blocks.count;
    submission->probe = probe;
}

bool vulkan_probe_read(const struct vulkan_queue *queue, const struct submission *submission)
{
    const struct batch_probe *probe = submission->probe;
    if (!on_host(queue))
        return __atomic_load_n(vulkan_probe_result(probe, probe->result_count), __ATOMIC_ACQUIRE) != 0;
    struct transfer transfer = {.device = queue->device, .probe = probe, .index = probe->result_count - 1};
    fetch_run(&transfer, own_queries(probe, QUERY_END, 1));
    if (transfer.failed)
        return false;
    transfer.index = 0;
    fetch_run(&transfer, own_queries(probe, QUERY_START, 1));
    each_run(&transfer, submission, 0, submission->count, fetch_run);
    return !transfer.failed;
}

// ---- Reuse

// Frees the probes up to the oldest fence, if that has been signalled.
static bool retire_oldest(struct vulkan_queue *queue)
{
    const struct vulkan_device *device = queue->device;
    struct batch_probe *last = queue->oldest_probe;
    while (last && last->collected && !last->fenced)
        last = last->next;
    if (!last || !last->collected || device->below->vkGetFenceStatus(device->handle, last->fence) ||
        device->below->vkResetFences(device->handle, 1, &last->fence))
        return false;
    last->fenced = false;
    for (struct batch_probe *probe = NULL; probe != last;) {
        probe = queue->oldest_probe;
        queue->oldest_probe = probe->next;
        make_spare(queue, probe);
    }
    return true;
}

void vulkan_probes_recycle(struct vulkan_queue *queue)
{
    if (queue->unfenced_cost < BLOCKS_PER_FENCE)
        return;
    const struct vulkan_device *device = queue->device;
    const VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    struct batch_probe *newest = queue->newest_probe;
    if (!newest->fence && device->below->vkCreateFence(device->handle, &info, NULL, &newest->fence))
        newest->fence = VK_NULL_HANDLE;
    newest->fenced = newest->fence && !device->below->vkQueueSubmit(queue->handle, 0, NULL, newest->fence);
    queue->unfenced_cost = 0;
    vulkan_collect();
    while (retire_oldest(queue))
        continue;
}

static void free_probes(const struct vulkan_device *device, struct batch_probe *probe)
{
    for (struct batch_probe *next; probe; probe = next) {
        next = probe->next;
        if (probe->fenced)
            device->below->vkWaitForFences(device->handle, 1, &probe->fence, VK_TRUE,
                                           probe->collected ? LAST_FENCE_WAIT_NS : 0);
        device->below->vkDestroyFence(device->handle, probe->fence, NULL);
        free(probe->buffers.items);
        free(probe->blocks.items);
        free(probe);
    }
}

void vulkan_probes_end(struct vulkan_queue *queue)
{
    free_probes(queue->device, queue->oldest_probe);
    free_probes(queue->device, queue->spare_probes);
    queue->device->below->vkDestroyCommandPool(queue->device->handle, queue->pool, NULL);
}
