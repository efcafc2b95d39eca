#include "inject/vulkan/submit.h"

#include "inject/vulkan/calls.h"
#include "inject/vulkan/collector.h"
#include "inject/vulkan/commands.h"
#include "inject/vulkan/probes.h"
#include "inject/vulkan/queues.h"
#include "inject/vulkan/structures.h"
#include "inject/vulkan/watcher.h"
#include "spool/futex.h"

// What the two versions have in common. They list command buffers differently.
struct batch {
    uint32_t count;
    bool has_infos;
    bool waits;    // for a semaphore
    bool is_plain; // it has no semaphore, and nothing in its chain that matters
    union {
        const VkCommandBuffer *handles;
        const VkCommandBufferSubmitInfo *infos;
    };
};

// What a changed batch points to, until the call returns.
struct rewrite {
    struct rewrite *next;
    struct chain_copies copies;
    uint64_t watched_value; // if not 0, the batch keeps its command buffers and signals this
    VkTimelineSemaphoreSubmitInfo timeline;
    VkSemaphoreSubmitInfo signal;
    uint32_t count;
    VkCommandBuffer *handles;
    uint32_t *device_masks;
    VkCommandBufferSubmitInfo infos[];
};

struct submit_call {
    struct vulkan_queue *queue;
    bool is_on;
    bool is_watched; // some batch of it
    int64_t correlation;
    struct submission *first, *last;
    struct rewrite *rewrites;
    void *batches; // our copy, or NULL if the call passes as it is
};

static struct submit_call prepare_call(struct call_site *site, VkQueue handle, const void *batches, size_t size)
{
    recorder_call_is_next(site);
    struct submit_call call = {.queue = vulkan_queue_find(vulkan_device_of(handle), handle),
                               .is_on = recorder_is_on(),
                               .correlation = VALUE_NULL};
    if (call.queue)
        pthread_mutex_lock(&call.queue->lock);
    call.batches = size && call.queue ? malloc(size) : NULL;
    if (call.batches)
        memcpy(call.batches, batches, size);
    else if (size)
        recorder_count_lost(1);
    return call;
}

// Returns whether any of the command buffers writes timestamps, which then have to be reset.
static bool take_scripts(struct vulkan_device *device, struct submission *submission, struct batch batch)
{
    bool stamps = false;
    for (uint32_t i = 0; i < batch.count; i++) {
        const struct commands *commands =
            vulkan_commands_find(device, batch.has_infos ? batch.infos[i].commandBuffer : batch.handles[i]);
        if (!commands)
            continue;
        submission->name = submission->name ? submission->name : commands->name;
        if (commands->is_protected)
            submission->untimed = UNTIMED_PROTECTED;
        if (!commands->script)
            continue;
        commands->script->references++;
        submission->buffers[i].script = commands->script;
        if (commands->script->query_count) {
            vulkan_collect(); // the last run's performance counters, before this one replaces them
            submission->buffers[i].ordinal = ++commands->script->submit_count;
        }
        submission->overwrites |= commands->script->overwrites;
        stamps |= commands->script->slot_count > 0;
    }
    return stamps;
}

static struct rewrite *new_rewrite(struct submit_call *call, uint32_t buffer_count)
{
    size_t most = 2 * (size_t)buffer_count + 1;
    struct rewrite *rewrite =
        malloc(sizeof *rewrite + most * (sizeof *rewrite->infos + sizeof(VkCommandBuffer) + sizeof(uint32_t)));
    if (!rewrite)
        return NULL;
    rewrite->next = call->rewrites;
    rewrite->copies = (struct chain_copies){0};
    rewrite->watched_value = rewrite->count = 0;
    rewrite->handles = (VkCommandBuffer *)(rewrite->infos + most);
    rewrite->device_masks = (uint32_t *)(rewrite->handles + most);
    call->rewrites = rewrite;
    return rewrite;
}

static void append(struct rewrite *rewrite, VkCommandBuffer handle, const VkCommandBufferSubmitInfo *given)
{
    VkCommandBufferSubmitInfo plain = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = handle};
    rewrite->infos[rewrite->count] = given ? *given : plain;
    rewrite->handles[rewrite->count] = handle;
    rewrite->device_masks[rewrite->count++] = 1;
}

static void interleave(struct rewrite *rewrite, const struct submission *submission, struct batch batch)
{
    for (uint32_t i = 0; i < batch.count; i++) {
        if (submission->buffers[i].before)
            append(rewrite, submission->buffers[i].before, NULL);
        append(rewrite, batch.has_infos ? NULL : batch.handles[i], batch.has_infos ? &batch.infos[i] : NULL);
    }
    append(rewrite, submission->probe->last, NULL);
}

static bool watch(struct submit_call *call, struct submission *submission, struct rewrite *rewrite)
{
    struct vulkan_queue *queue = call->queue;
    if (submission->follows_gap ||
        !(queue->last_was_watched || (call->first == submission && vulkan_collector_is_done_with(queue))))
        return false;
    rewrite->watched_value = submission->watched_value = vulkan_watcher_next(queue);
    rewrite->timeline = (VkTimelineSemaphoreSubmitInfo){.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                        .signalSemaphoreValueCount = 1,
                                                        .pSignalSemaphoreValues = &rewrite->watched_value};
    rewrite->signal = (VkSemaphoreSubmitInfo){.sType = VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,
                                              .semaphore = queue->watcher.semaphore,
                                              .value = rewrite->watched_value,
                                              .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    return rewrite->watched_value != 0;
}

static bool add_probe(struct vulkan_queue *queue, struct submission *submission, struct rewrite *rewrite,
                      struct batch batch, const void **chain)
{
    // This structure has a mask for each command buffer, even where the group is one device.
    const VkStructureType group_type = VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO;
    bool grouped = vulkan_structure(*chain, group_type) != NULL;
    VkDeviceGroupSubmitInfo *group = grouped ? vulkan_structure_to_change(chain, group_type, &rewrite->copies) : NULL;
    if (group || !grouped)
        vulkan_probe_attach(queue, submission);
    if (!submission->probe)
        return false;
    interleave(rewrite, submission, batch);
    if (group) {
        group->commandBufferCount = rewrite->count;
        group->pCommandBufferDeviceMasks = rewrite->device_masks;
    }
    return true;
}

// NULL if nothing is to be recorded or reset.
static struct submission *add_submission(struct submit_call *call, struct batch batch)
{
    struct vulkan_queue *queue = call->queue;
    if (!batch.count) {
        queue->skipped |= batch.waits && queue->device->watches_batches;
        return NULL;
    }
    struct submission *submission = calloc(1, sizeof *submission + batch.count * sizeof *submission->buffers);
    if (!submission) {
        recorder_count_lost(1);
        return NULL;
    }
    submission->count = batch.count;
    submission->untimed = vulkan_family(queue->device, queue->family)->untimed;
    bool stamps = take_scripts(queue->device, submission, batch);
    if (!call->is_on && !stamps) {
        vulkan_submission_free(queue->device, submission);
        queue->skipped = true;
        return NULL;
    }
    if (call->correlation == VALUE_NULL)
        call->correlation = recorder_new_correlation();
    submission->correlation = call->correlation;
    submission->silent = !call->is_on;
    submission->follows_gap = queue->skipped;
    queue->skipped = false;
    *(call->last ? &call->last->next : &call->first) = submission;
    call->last = submission;
    return submission;
}

// Returns how the batch changes, or NULL if it does not. It may point `chain` at a copy.
static const struct rewrite *add_batch(struct submit_call *call, struct batch batch, const void **chain)
{
    struct vulkan_queue *queue = call->queue;
    struct submission *submission = add_submission(call, batch);
    if (!submission)
        return NULL;
    struct rewrite *rewrite = submission->untimed ? NULL : new_rewrite(call, batch.count);
    queue->last_was_watched =
        rewrite && queue->device->watches_batches && batch.is_plain && watch(call, submission, rewrite);
    call->is_watched |= queue->last_was_watched;
    if (queue->last_was_watched || (rewrite && add_probe(queue, submission, rewrite, batch, chain)))
        return rewrite;
    submission->untimed = submission->untimed ? submission->untimed : UNTIMED_NO_MEMORY;
    return NULL;
}

// The collector gets the batches before the driver does, since another thread's wait may return before this call.
static void begin_call(struct submit_call *call, struct call_site *site)
{
    recorder_call_begin(site);
    uint64_t ticks = recorder_ticks(), now_ns = clock_read_ns(CLOCK_MONOTONIC);
    for (struct submission *submission = call->first; submission; submission = submission->next) {
        submission->entry_ticks = ticks;
        submission->entry_ns = now_ns;
    }
    if (call->first)
        vulkan_collector_add(call->queue, call->first);
}

// Mesa shows a fence as signalled a little before a timeline of the same submit. So that the end of a watched batch is
// known once the program's wait returns, the program's fence follows in a submit of its own.
static VkFence fence_for_batches(const struct submit_call *call, VkFence fence)
{
    return call->is_watched ? VK_NULL_HANDLE : fence;
}

static VkResult end_call(struct submit_call *call, VkResult result, VkFence fence)
{
    KEEP_ERRNO;
    if (call->is_watched && result >= 0) {
        vulkan_watcher_submitted(call->queue);
        if (fence)
            result = call->queue->device->below->vkQueueSubmit(call->queue->handle, 0, NULL, fence);
    }
    if (result >= 0 && call->first && call->is_on)
        recorder_call_end_with(recorder_ticks(),
                               &(struct call_result){.correlation = call->correlation, .flags = FLAG_LAUNCHES});
    else
        vulkan_call_end(result);
    if (call->first && result < 0)
        vulkan_collector_cancel(call->queue, call->correlation);
    else if (call->first)
        vulkan_probes_recycle(call->queue);
    for (struct rewrite *rewrite = call->rewrites, *next; rewrite; rewrite = next) {
        next = rewrite->next;
        vulkan_chain_copies_free(&rewrite->copies);
        free(rewrite);
    }
    free(call->batches);
    if (call->queue)
        pthread_mutex_unlock(&call->queue->lock);
    return result;
}

VkResult vulkan_submit(struct call_site *site, PFN_vkQueueSubmit below, VkQueue queue, uint32_t count,
                       const VkSubmitInfo *given, VkFence fence)
{
    struct submit_call call = prepare_call(site, queue, given, count * sizeof *given);
    VkSubmitInfo *batches = call.batches;
    for (uint32_t i = 0; batches && i < count; i++) {
        KEEP_ERRNO;
        const VkBaseInStructure *chain = given[i].pNext;
        bool has_plain_chain =
            !chain || (chain->sType == VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO && !chain->pNext);
        struct batch batch = {.count = given[i].commandBufferCount,
                              .waits = given[i].waitSemaphoreCount != 0,
                              .is_plain =
                                  has_plain_chain && !given[i].waitSemaphoreCount && !given[i].signalSemaphoreCount,
                              .handles = given[i].pCommandBuffers};
        const struct rewrite *rewrite = add_batch(&call, batch, &batches[i].pNext);
        if (rewrite && rewrite->watched_value) {
            batches[i].pNext = &rewrite->timeline;
            batches[i].signalSemaphoreCount = 1;
            batches[i].pSignalSemaphores = &rewrite->signal.semaphore;
        } else if (rewrite) {
            batches[i].commandBufferCount = rewrite->count;
            batches[i].pCommandBuffers = rewrite->handles;
        }
    }
    begin_call(&call, site);
    return end_call(&call, below(queue, count, batches ? batches : given, fence_for_batches(&call, fence)), fence);
}

VkResult vulkan_submit2(struct call_site *site, PFN_vkQueueSubmit2 below, VkQueue queue, uint32_t count,
                        const VkSubmitInfo2 *given, VkFence fence)
{
    struct submit_call call = prepare_call(site, queue, given, count * sizeof *given);
    VkSubmitInfo2 *batches = call.batches;
    for (uint32_t i = 0; batches && i < count; i++) {
        KEEP_ERRNO;
        struct batch batch = {.count = given[i].commandBufferInfoCount,
                              .has_infos = true,
                              .waits = given[i].waitSemaphoreInfoCount != 0,
                              .is_plain = !given[i].pNext && !given[i].waitSemaphoreInfoCount &&
                                          !given[i].signalSemaphoreInfoCount,
                              .infos = given[i].pCommandBufferInfos};
        const struct rewrite *rewrite = add_batch(&call, batch, &batches[i].pNext);
        if (rewrite && rewrite->watched_value) {
            batches[i].signalSemaphoreInfoCount = 1;
            batches[i].pSignalSemaphoreInfos = &rewrite->signal;
        } else if (rewrite) {
            batches[i].commandBufferInfoCount = rewrite->count;
            batches[i].pCommandBufferInfos = rewrite->infos;
        }
    }
    begin_call(&call, site);
    return end_call(&call, below(queue, count, batches ? batches : given, fence_for_batches(&call, fence)), fence);
}
