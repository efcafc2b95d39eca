#include "inject/vulkan/script.h"

static void release_queries(struct vulkan_device *device, struct script *script)
{
    for (size_t i = 0; i < script->runs.count; i++)
        vulkan_block_release(device, script->runs.items[i].block);
    for (size_t i = 0; script->query_count && i < script->steps.count; i++)
        if (script->steps.items[i].kind == STEP_QUERY)
            vulkan_query_release(script->steps.items[i].query);
}

void vulkan_script_release(struct vulkan_device *device, struct script *script)
{
    if (!script || --script->references)
        return;
    release_queries(device, script);
    free(script->steps.items);
    free(script->runs.items);
    free(script);
}

struct script *vulkan_script_renew(struct vulkan_device *device, struct script *script)
{
    if (script && script->references == 1) {
        release_queries(device, script);
    } else {
        vulkan_script_release(device, script);
        script = calloc(1, sizeof *script);
        if (!script)
            return NULL;
    }
    *script = (struct script){.references = 1,
                              .steps = {script->steps.items, 0, script->steps.capacity},
                              .runs = {script->runs.items, 0, script->runs.capacity}};
    return script;
}

void vulkan_script_add_step(struct script *script, const struct step *step)
{
    if (!array_push(&script->steps, *step)) {
        recorder_count_lost(1);
    } else if (step->kind == STEP_QUERY) {
        step->query->references++;
        script->query_count++;
        script->statistics_count += step->query->kind != QUERY_PERFORMANCE;
    }
}

void vulkan_script_include(struct script *script, const struct script *secondary)
{
    bool has_room = array_reserve(&script->runs, script->runs.count + secondary->runs.count);
    for (size_t i = 0; i < secondary->steps.count; i++) {
        struct step step = secondary->steps.items[i];
        step.slot += script->slot_count;
        step.untimed = has_room ? step.untimed : UNTIMED_NO_MEMORY;
        vulkan_script_add_step(script, &step);
    }
    for (size_t i = 0; has_room && i < secondary->runs.count; i++) {
        const struct run *run = &secondary->runs.items[i];
        run->block->references++;
        script->runs.items[script->runs.count++] = *run;
        script->slot_count += (int32_t)run->count;
    }
    script->shares_secondaries |= secondary->shares_secondaries || (secondary->simultaneous && secondary->slot_count);
    script->resumes |= secondary->resumes;
    script->overwrites |= secondary->overwrites;
}

static struct run *latest_use(const struct script *script, const struct run *wanted)
{
    for (size_t i = script->runs.count; i-- > 0;)
        if (script->runs.items[i].block == wanted->block && script->runs.items[i].first == wanted->first)
            return &script->runs.items[i];
    return NULL;
}

// A nested secondary has a stash of its own, which its next execution writes again.
static void move_stash(const struct vulkan_device *device, VkCommandBuffer buffer, const struct run *run,
                       const struct block *to)
{
    const VkBufferCopy place = {run->block->offset, to->offset, run->count * SLOT_BYTES};
    vulkan_transfer_barrier(device, buffer);
    device->below->vkCmdCopyBuffer(buffer, run->block->buffer, to->buffer, 1, &place);
    vulkan_transfer_barrier(device, buffer);
}

static void move_queries(const struct vulkan_device *device, VkCommandBuffer buffer, const struct run *run,
                         const struct block *to)
{
    uint32_t first_query = run->block->first_query + run->first;
    device->below->vkCmdCopyQueryPoolResults(buffer, run->block->pool, first_query, run->count, to->buffer, to->offset,
                                             SLOT_BYTES, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    device->below->vkCmdResetQueryPool(buffer, run->block->pool, first_query, run->count);
}

void vulkan_script_stash(struct vulkan_device *device, struct script *script, const struct script *secondary,
                         VkCommandBuffer buffer)
{
    for (size_t i = 0; i < secondary->runs.count; i++) {
        struct run *run = latest_use(script, &secondary->runs.items[i]);
        if (!run)
            continue;
        struct block *stash = secondary->resumes ? NULL : vulkan_block_take(device);
        if (!stash) {
            script->overwrites = true;
            continue;
        }
        (run->stashed ? move_stash : move_queries)(device, buffer, run, stash);
        vulkan_block_release(device, run->block);
        *run = (struct run){.block = stash, .count = run->count, .stashed = true};
    }
}
