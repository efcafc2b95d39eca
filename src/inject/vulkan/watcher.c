#include "inject/vulkan/watcher.h"

#include "inject/vulkan/collector.h"

#include <signal.h>
#include <sys/prctl.h>

// How long the thread may take to stop while a batch is still running.
#define WAIT_NS UINT64_C(100000000)

atomic_bool vulkan_has_watchers;

static bool read_progress(const struct vulkan_queue *queue, uint64_t *value)
{
    return !queue->device->below->vkGetSemaphoreCounterValueKHR(queue->device->handle, queue->watcher.semaphore, value);
}

bool vulkan_watcher_has_passed(const struct vulkan_queue *queue, uint64_t value)
{
    uint64_t reached;
    return read_progress(queue, &reached) && reached >= value;
}

// Waiting for a value that is not yet submitted is allowed, but stalls the validation layer of 1.3.239.
static void follow_batches(struct vulkan_queue *queue)
{
    struct watcher *watcher = &queue->watcher;
    for (uint64_t value; !watcher->must_stop && read_progress(queue, &value);) {
        vulkan_collect();
        const VkSemaphoreWaitInfo info = {
            VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &watcher->semaphore, &value};
        if (++value > watcher->submitted_value ||
            queue->device->below->vkWaitSemaphoresKHR(queue->device->handle, &info, WAIT_NS) < 0)
            return;
    }
}

static void *watch(void *argument)
{
    struct vulkan_queue *queue = argument;
    prctl(PR_SET_NAME, "gpuline");
    while (!queue->watcher.must_stop) {
        sem_wait(&queue->watcher.wake_up);
        while (sem_trywait(&queue->watcher.wake_up) == 0)
            continue;
        follow_batches(queue);
    }
    return NULL;
}

static COLD bool start(struct vulkan_queue *queue)
{
    const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
    VkSemaphore semaphore;
    if (queue->device->below->vkCreateSemaphore(queue->device->handle, &info, NULL, &semaphore))
        return false;
    queue->watcher.semaphore = semaphore;
    sem_init(&queue->watcher.wake_up, 0, 0);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&queue->watcher.thread, NULL, watch, queue) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    vulkan_has_watchers = true;
    return started;
}

uint64_t vulkan_watcher_next(struct vulkan_queue *queue)
{
    struct watcher *watcher = &queue->watcher;
    if (!watcher->semaphore && !watcher->must_stop)
        watcher->is_running = start(queue);
    return watcher->is_running ? ++watcher->last_value : 0;
}

void vulkan_watcher_submitted(struct vulkan_queue *queue)
{
    queue->watcher.submitted_value = queue->watcher.last_value;
    sem_post(&queue->watcher.wake_up);
}

void vulkan_watcher_stop(struct vulkan_queue *queue)
{
    struct watcher *watcher = &queue->watcher;
    watcher->must_stop = true;
    if (!atomic_exchange(&watcher->is_running, false))
        return;
    sem_post(&watcher->wake_up);
    pthread_join(watcher->thread, NULL);
}

void vulkan_watcher_end(struct vulkan_queue *queue)
{
    queue->device->below->vkDestroySemaphore(queue->device->handle, queue->watcher.semaphore, NULL);
}
