// Keeps each queue's submissions in order, and records those that have finished. Any thread may call these.
#ifndef INJECT_VULKAN_COLLECTOR_H
#define INJECT_VULKAN_COLLECTOR_H

#include "inject/vulkan/submission.h"

void vulkan_collector_add_device(struct vulkan_device *device);
// What has not finished by now is counted.
void vulkan_collector_remove_device(struct vulkan_device *device);

// Takes a chain of submissions.
void vulkan_collector_add(struct vulkan_queue *queue, struct submission *first);
// The driver refused these batches.
void vulkan_collector_cancel(struct vulkan_queue *queue, int64_t correlation);
// Covers every queue, since a wait for one batch is also a wait for all that it depends on.
void vulkan_collect(void);
bool vulkan_collector_is_done_with(struct vulkan_queue *queue);

void vulkan_submission_free(struct vulkan_device *device, struct submission *submission);

#endif
