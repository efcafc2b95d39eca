#ifndef INJECT_VULKAN_REPLAY_H
#define INJECT_VULKAN_REPLAY_H

#include "inject/vulkan/submission.h"

// Records the events of a submission that has its results, or has no probe. Call it under the collector's lock.
void vulkan_replay(struct vulkan_queue *queue, const struct submission *submission);
// For a batch that has no results yet: the name of its work if that has only one, else its own. Under the same lock.
uint32_t vulkan_unfinished_name(const struct vulkan_queue *queue, const struct submission *submission);

#endif
