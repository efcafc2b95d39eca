#include "inject/vulkan/submit.h"

#include "inject/vulkan/calls.h"
#include "inject/vulkan/collector.h"
#include "inject/vulkan/commands.h"
#include "inject/vulkan/probes.h"
#include "inject/vulkan/queues.h"
#include "inject/vulkan/structures.h"
#include "spool/futex.h"

// The two versions list command buffers differently.
struct buffer_list {
    uint32_t count;
    bool has_infos;
    union {
        const VkCommandBuffer *handles;
        const VkCommandBufferSubmitInfo *infos;
    };
};

// What a changed batch points to, until the call returns.
struct rewrite {
    struct rewrite *next;
    struct chain_copies copies;
    uint32_t count;
    VkCommandBuffer *handles;
    uint32_t *device_masks;
    VkCommandBufferSubmitInfo infos[];
};

struct submit_call {
    struct vulkan_queue *queue;
    bool is_on;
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
static bool take_scripts(struct vulkan_device *device, struct submission *submission, struct buffer_list list)
{
    bool stamps = false;
    for (uint32_t i = 0; i < list.count; i++) {
        const struct commands *commands =
            vulkan_commands_find(device, list.has_infos ? list.infos[i].commandBuffer : list.handles[i]);
        if (!commands)
            continue;
        submission->name = submission->name ? submission->name : commands->name;
        if (commands->is_protected)
            submission->untimed = UNTIMED_PROTECTED;
        if (!commands->script)
            continue;
        commands->script->references++;
        submission->buffers[i].script = commands->script;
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
    rewrite->count = 0;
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

static void interleave(struct rewrite *rewrite, const struct submission *submission, struct buffer_list list)
{
    for (uint32_t i = 0; i < list.count; i++) {
        if (submission->buffers[i].before)
            append(rewrite, submission->buffers[i].before, NULL);
        append(rewrite, list.has_infos ? NULL : list.handles[i], list.has_infos ? &list.infos[i] : NULL);
    }
    append(rewrite, submission->probe->last, NULL);
}

// Returns the batch's new command buffers, or NULL if it keeps its own. It may point `chain` at a copy.
static const struct rewrite *add_batch(struct submit_call *call, struct buffer_list list, const void **chain)
{
    struct vulkan_queue *queue = call->queue;
    if (!list.count)
        return NULL;
    struct submission *submission = calloc(1, sizeof *submission + list.count * sizeof *submission->buffers);
    if (!submission) {
        recorder_count_lost(1);
        return NULL;
    }
    submission->count = list.count;
    submission->untimed = vulkan_family(queue->device, queue->family)->untimed;
    bool stamps = take_scripts(queue->device, submission, list);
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

    if (submission->untimed)
        return NULL;
    submission->untimed = UNTIMED_NO_MEMORY; // until it has its probe
    struct rewrite *rewrite = new_rewrite(call, list.count);
    if (!rewrite)
        return NULL;
    // This structure has a mask for each command buffer, even where the group is one device.
    const VkStructureType group_type = VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO;
    bool grouped = vulkan_structure(*chain, group_type) != NULL;
    VkDeviceGroupSubmitInfo *group = grouped ? vulkan_structure_to_change(chain, group_type, &rewrite->copies) : NULL;
    if (group || !grouped)
        vulkan_probe_attach(queue, submission);
    if (!submission->probe)
        return NULL;
    submission->untimed = TIMED;
    interleave(rewrite, submission, list);
    if (group) {
        group->commandBufferCount = rewrite->count;
        group->pCommandBufferDeviceMasks = rewrite->device_masks;
    }
    return rewrite;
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

static VkResult end_call(struct submit_call *call, VkResult result)
{
    KEEP_ERRNO;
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
        struct buffer_list list = {.count = given[i].commandBufferCount, .handles = given[i].pCommandBuffers};
        const struct rewrite *rewrite = add_batch(&call, list, &batches[i].pNext);
        if (rewrite) {
            batches[i].commandBufferCount = rewrite->count;
            batches[i].pCommandBuffers = rewrite->handles;
        }
    }
    begin_call(&call, site);
    return end_call(&call, below(queue, count, batches ? batches : given, fence));
}

VkResult vulkan_submit2(struct call_site *site, PFN_vkQueueSubmit2 below, VkQueue queue, uint32_t count,
                        const VkSubmitInfo2 *given, VkFence fence)
{
    struct submit_call call = prepare_call(site, queue, given, count * sizeof *given);
    VkSubmitInfo2 *batches = call.batches;
    for (uint32_t i = 0; batches && i < count; i++) {
        KEEP_ERRNO;
        struct buffer_list list = {
            .count = given[i].commandBufferInfoCount, .has_infos = true, .infos = given[i].pCommandBufferInfos};
        const struct rewrite *rewrite = add_batch(&call, list, &batches[i].pNext);
        if (rewrite) {
            batches[i].commandBufferInfoCount = rewrite->count;
            batches[i].pCommandBufferInfos = rewrite->infos;
        }
    }
    begin_call(&call, site);
    return end_call(&call, below(queue, count, batches ? batches : given, fence));
}
