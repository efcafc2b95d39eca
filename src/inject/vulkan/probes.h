// A probe times one batch, with command buffers of our own around the program's.
//
// The first resets the batch's queries. The last copies their results to the probe's mapped memory and then sets a
// flag there, so every execution has its own results, and the host learns of them without a call or a wait. One more
// goes between two of the program's that use the same queries. All this precedes the batch's semaphores and fence.
//
// The flag does not prove that our command buffers may be recorded again. A fence of ours does, once in many batches.
#ifndef INJECT_VULKAN_PROBES_H
#define INJECT_VULKAN_PROBES_H

#include "inject/vulkan/submission.h"

struct batch_probe {
    struct batch_probe *next;
    ARRAY(VkCommandBuffer) buffers;
    size_t buffers_used;
    VkCommandBuffer last;
    // The results: the batch's start, every script's slots in order, the batch's end. Then the flag, and
    // the pipeline statistics.
    ARRAY(struct block *) blocks;
    size_t result_count;
    VkFence fence;
    bool fenced;
    atomic_bool collected;
};

// These three need the queue's lock, unless the device is being destroyed.
// Sets the submission's probe and the command buffers to insert, unless memory runs out.
void vulkan_probe_attach(struct vulkan_queue *queue, struct submission *submission);
// Call after each submit that succeeds.
void vulkan_probes_recycle(struct vulkan_queue *queue);
void vulkan_probes_end(struct vulkan_queue *queue);

// Whether the submission's results are in its probe. Never waits.
bool vulkan_probe_read(const struct vulkan_queue *queue, const struct submission *submission);

static inline uint64_t *vulkan_probe_result(const struct batch_probe *probe, size_t index)
{
    return &probe->blocks.items[index / BLOCK_SLOTS]->slots[index % BLOCK_SLOTS];
}

static inline size_t vulkan_probe_first_statistic(const struct batch_probe *probe)
{
    return (probe->result_count / STATISTICS_SLOTS + 1) * STATISTICS_SLOTS;
}

#endif
