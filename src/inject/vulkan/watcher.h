// Times batches from the host, for a device that is the CPU and of which only batches are timed.
//
// On lavapipe a timestamp has to wake every rasteriser thread, and the next barrier waits for them all. Two for each
// batch cost llama.cpp a third of its speed or more. So a batch instead signals a timeline semaphore of ours, and a
// thread waits on it. The batch ends when any thread first sees the signal. It starts at its submit, or at the end of
// the batch before it.
//
// That start is wrong for a batch that waits on a semaphore, or follows one whose end was not watched. Those get a
// probe.
#ifndef INJECT_VULKAN_WATCHER_H
#define INJECT_VULKAN_WATCHER_H

#include "inject/vulkan/device.h"

extern INTERNAL atomic_bool vulkan_has_watchers;

// The value for the queue's next batch to signal, or 0 if it cannot be watched. It needs the queue's lock.
uint64_t vulkan_watcher_next(struct vulkan_queue *queue);
void vulkan_watcher_submitted(struct vulkan_queue *queue); // once the driver has accepted such batches
bool vulkan_watcher_has_passed(const struct vulkan_queue *queue, uint64_t value); // never waits
// Waits for the thread to end. Call it with no lock held.
void vulkan_watcher_stop(struct vulkan_queue *queue);
void vulkan_watcher_end(struct vulkan_queue *queue);

#endif
