#include "inject/vulkan/collector.h"

#include "inject/vulkan/probes.h"
#include "inject/vulkan/queues.h"
#include "inject/vulkan/replay.h"
#include "inject/vulkan/watcher.h"

static bool poll_all(void);

static struct vulkan_device *devices;
static atomic_size_t outstanding;
static atomic_bool exiting;
static struct poller poller = {.poll = poll_all};

void vulkan_submission_free(struct vulkan_device *device, struct submission *submission)
{
    for (size_t i = 0; i < submission->count; i++)
        vulkan_script_release(device, submission->buffers[i].script);
    free(submission);
}

static void drop_oldest(struct vulkan_queue *queue)
{
    struct submission *submission = queue->oldest;
    queue->oldest = submission->next;
    queue->collected_count++;
    if (submission->probe)
        submission->probe->collected = true;
    vulkan_submission_free(queue->device, submission);
    outstanding--;
}

static bool is_ready(const struct vulkan_queue *queue, const struct submission *submission)
{
    if (submission->watched_value)
        return vulkan_watcher_has_passed(queue, submission->watched_value);
    return !submission->probe || vulkan_probe_read(queue, submission);
}

// Returns whether any are left.
static bool collect_queue(struct vulkan_queue *queue)
{
    while (queue->oldest && is_ready(queue, queue->oldest)) {
        vulkan_replay(queue, queue->oldest);
        drop_oldest(queue);
    }
    return queue->oldest != NULL;
}

// A forked child leaves its parent's devices alone.
static bool each_queue(bool (*action)(struct vulkan_queue *))
{
    bool any = false;
    vulkan_lock_collector();
    for (struct vulkan_device *device = devices; device; device = device->next)
        for (size_t i = 0; device->process == recorder_process_id() && i < device->queue_count; i++)
            any |= action(&device->queues[i]);
    vulkan_unlock_collector();
    return any;
}

static bool poll_queue(struct vulkan_queue *queue)
{
    if (!collect_queue(queue))
        return false;
    const struct submission *oldest = queue->oldest;
    if (!oldest->silent && head_is_overdue(&queue->head_watch, queue->collected_count + 1))
        overdue_record(vulkan_queue_track(queue), vulkan_unfinished_name(queue, oldest), oldest->correlation);
    return true;
}

static bool poll_all(void)
{
    return outstanding && each_queue(poll_queue);
}

void vulkan_collect(void)
{
    if (outstanding)
        each_queue(collect_queue);
}

bool vulkan_collector_is_done_with(struct vulkan_queue *queue)
{
    vulkan_lock_collector();
    bool is_done = !collect_queue(queue);
    vulkan_unlock_collector();
    return is_done;
}

// A watcher takes the collector's lock, so it is stopped without.
static void stop_watchers(void)
{
    for (;;) {
        struct vulkan_queue *watched = NULL;
        vulkan_lock_collector();
        for (struct vulkan_device *device = devices; device; device = device->next)
            for (size_t i = 0; device->process == recorder_process_id() && i < device->queue_count; i++)
                watched = device->queues[i].watcher.is_running ? &device->queues[i] : watched;
        vulkan_unlock_collector();
        if (!watched)
            return;
        vulkan_watcher_stop(watched);
    }
}

// Readers notice a submit that has no work at all. Only we know of one that has some, and lacks the rest.
static bool count_partial_submit(struct vulkan_queue *queue)
{
    uint64_t count = 0;
    for (const struct submission *left = queue->oldest; left; left = left->next)
        count += left->kind == SUBMISSION_BATCH && !left->silent && left->correlation == queue->last_correlation;
    if (count)
        recorder_problem(PROBLEM_VULKAN_UNFINISHED, count, NULL);
    return count != 0;
}

static void collect_at_exit(void)
{
    KEEP_ERRNO;
    exiting = true;
    recorder_stop_polling();
    stop_watchers();
    if (outstanding && each_queue(collect_queue))
        each_queue(count_partial_submit);
}

void vulkan_collector_add_device(struct vulkan_device *device)
{
    vulkan_lock_collector();
    device->next = devices;
    devices = device;
    vulkan_unlock_collector();
}

void vulkan_collector_remove_device(struct vulkan_device *device)
{
    for (size_t i = 0; device->process == recorder_process_id() && i < device->queue_count; i++)
        vulkan_watcher_stop(&device->queues[i]);
    vulkan_lock_collector();
    struct vulkan_device **link = &devices;
    while (*link != device)
        link = &(*link)->next;
    *link = device->next;
    for (struct vulkan_queue *queue = device->queues; queue < device->queues + device->queue_count; queue++) {
        if (device->process == recorder_process_id() && collect_queue(queue))
            count_partial_submit(queue);
        while (queue->oldest) {
            queue->oldest->probe = NULL; // which stays marked as not collected
            drop_oldest(queue);
        }
    }
    vulkan_unlock_collector();
}

void vulkan_collector_add(struct vulkan_queue *queue, struct submission *first)
{
    // Registered this late so that it runs before the exit handlers of the driver.
    static atomic_bool exit_handled;
    if (!exit_handled && !atomic_exchange(&exit_handled, true))
        atexit(collect_at_exit);
    vulkan_lock_collector();
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = first;
    for (struct submission *submission = first; submission; submission = submission->next) {
        queue->newest = submission;
        outstanding++;
    }
    vulkan_unlock_collector();
    if (!exiting)
        recorder_arm(&poller);
}

void vulkan_collector_cancel(struct vulkan_queue *queue, int64_t correlation)
{
    vulkan_lock_collector();
    for (struct submission *submission = queue->oldest; submission; submission = submission->next) {
        if (submission->kind != SUBMISSION_BATCH || submission->correlation != correlation)
            continue;
        if (submission->probe)
            submission->probe->collected = true;
        submission->probe = NULL;
        submission->watched_value = 0;
        submission->untimed = UNTIMED_QUEUE;
        submission->silent = true;
    }
    vulkan_unlock_collector();
}
