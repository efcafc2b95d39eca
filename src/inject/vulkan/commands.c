#include "inject/vulkan/commands.h"

#include "inject/vulkan/calls.h"
#include "inject/vulkan/objects.h"
#include "inject/vulkan/passes.h"

// A thread records many commands into one buffer in a row, and then finds it without the lock.
static _Thread_local struct {
    VkCommandBuffer buffer;
    struct commands *commands;
    uint64_t frees;
} recent __attribute__((tls_model("initial-exec")));
static _Atomic uint64_t frees;

struct commands *vulkan_commands_find(struct vulkan_device *device, VkCommandBuffer buffer)
{
    vulkan_lock_objects();
    struct commands *commands = handle_map_get(&device->command_buffers, buffer);
    vulkan_unlock_objects();
    return commands;
}

struct commands *vulkan_commands_recording(VkCommandBuffer buffer)
{
    uint64_t frees_now = frees;
    if (UNLIKELY(recent.buffer != buffer || recent.frees != frees_now)) {
        recent.commands = vulkan_commands_find(vulkan_device_of(buffer), buffer);
        recent.frees = frees_now;
        recent.buffer = buffer;
    }
    struct commands *commands = recent.commands;
    return commands && commands->script && !commands->now.left_out ? commands : NULL;
}

// ---- Pools, and the lives of command buffers. A reset needs no hook, since a new beginning must follow it.

void vulkan_pool_created(VkDevice handle, const VkCommandPoolCreateInfo *info, VkCommandPool pool)
{
    struct object object = {.pool = {.family = info->queueFamilyIndex,
                                     .is_protected = (info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT) != 0}};
    vulkan_object_add(vulkan_device_of(handle), OBJECT_POOL, pool, &object);
}

static bool link_commands(struct commands *commands, VkCommandPool pool_handle)
{
    struct vulkan_device *device = commands->device;
    vulkan_lock_objects();
    struct object *pool = handle_map_get(&device->objects[OBJECT_POOL], pool_handle);
    bool linked = pool && handle_map_put(&device->command_buffers, commands->handle, commands);
    if (linked) {
        commands->is_protected = pool->pool.is_protected;
        commands->timing = pool->pool.is_protected ? TIMING_NONE : vulkan_timing_of(device, pool->pool.family);
        commands->next_in_pool = pool->pool.first;
        commands->link_in_pool = &pool->pool.first;
        if (pool->pool.first)
            pool->pool.first->link_in_pool = &commands->next_in_pool;
        pool->pool.first = commands;
    }
    vulkan_unlock_objects();
    return linked;
}

void vulkan_commands_allocated(VkDevice handle, const VkCommandBufferAllocateInfo *info, const VkCommandBuffer *buffers)
{
    for (uint32_t i = 0; i < info->commandBufferCount; i++) {
        struct commands *commands = malloc(sizeof *commands);
        if (commands)
            *commands = (struct commands){.handle = buffers[i],
                                          .device = vulkan_device_of(handle),
                                          .secondary = info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY};
        if (!commands || !link_commands(commands, info->commandPool)) {
            free(commands);
            recorder_count_lost(1);
        }
    }
}

static void free_commands(struct commands *commands)
{
    frees++;
    vulkan_script_release(commands->device, commands->script);
    free(commands);
}

void vulkan_commands_freed(VkDevice handle, uint32_t count, const VkCommandBuffer *buffers)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    for (uint32_t i = 0; i < count; i++) {
        vulkan_lock_objects();
        struct commands *commands = handle_map_take(&device->command_buffers, buffers[i]);
        vulkan_unlock_objects();
        if (!commands)
            continue;
        *commands->link_in_pool = commands->next_in_pool;
        if (commands->next_in_pool)
            commands->next_in_pool->link_in_pool = commands->link_in_pool;
        free_commands(commands);
    }
}

void vulkan_pool_destroyed(VkDevice handle, VkCommandPool pool)
{
    struct commands *commands = vulkan_object(vulkan_device_of(handle), OBJECT_POOL, pool).pool.first;
    while (commands) {
        VkCommandBuffer buffer = commands->handle;
        commands = commands->next_in_pool;
        vulkan_commands_freed(handle, 1, &buffer);
    }
    vulkan_object_destroyed(handle, OBJECT_POOL, pool);
}

void vulkan_commands_end(struct vulkan_device *device)
{
    for (size_t i = 0; i < device->command_buffers.capacity; i++)
        if (device->command_buffers.slots[i].handle)
            free_commands(device->command_buffers.slots[i].value);
    free(device->command_buffers.slots);
}

// A primary starts out allowing no timestamp, since its first command may turn out to resume a render pass.
void vulkan_commands_begun(VkCommandBuffer buffer, const VkCommandBufferBeginInfo *info)
{
    struct commands *commands = vulkan_commands_find(vulkan_device_of(buffer), buffer);
    if (!commands || !commands->device->times_commands)
        return;
    commands->script = vulkan_script_renew(commands->device, commands->script);
    if (!commands->script) {
        recorder_count_lost(1);
        return;
    }
    bool simultaneous = (info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) != 0;
    bool in_pass = commands->secondary && (info->flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT);
    commands->script->simultaneous = simultaneous;
    commands->now = (struct recording_state){
        // The host cannot reset a query between two executions.
        .timed = commands->timing == TIMING_ON_DEVICE || (commands->timing == TIMING_ON_HOST && !simultaneous),
        // Nor can the device, inside a render pass.
        .may_stamp = in_pass && !simultaneous && !vulkan_inherits_multiview(commands->device, info->pInheritanceInfo),
        .in_pass = in_pass,
    };
}

// ---- Steps

// Makes the script's last run one that the next query extends.
static bool open_run(struct commands *commands)
{
    struct script *script = commands->script;
    struct recording_state *now = &commands->now;
    bool has_room = now->block && now->block_used < BLOCK_SLOTS;
    if (has_room && script->runs.items[script->runs.count - 1].block == now->block)
        return true;
    if (!list_reserve(&script->runs, 1))
        return false;
    if (has_room) {
        now->block->references++;
    } else {
        now->block = vulkan_block_take(commands->device);
        now->block_used = 0;
        if (!now->block)
            return false;
    }
    script->runs.items[script->runs.count++] = (struct run){.block = now->block, .first = now->block_used};
    return true;
}

// Every timestamp waits for the commands before it, so spans on a queue do not overlap, and their times add up.
static bool stamp(struct commands *commands)
{
    if (!commands->now.timed || !open_run(commands))
        return false;
    const struct block *block = commands->now.block;
    commands->device->below->vkCmdWriteTimestamp(commands->handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, block->pool,
                                                 block->first_query + commands->now.block_used++);
    commands->script->runs.items[commands->script->runs.count - 1].count++;
    commands->script->slot_count++;
    return true;
}

void vulkan_add_edge(struct commands *commands, enum step_kind kind, uint32_t name)
{
    struct step step = {.kind = kind, .timed = commands->now.timed, .slot = commands->script->slot_count, .name = name};
    if (commands->now.may_stamp)
        step.timed = stamp(commands);
    else if (kind == STEP_LABEL_BEGIN || kind == STEP_PASS_BEGIN)
        step.slot--;
    vulkan_script_add_step(commands->script, &step);
}

void vulkan_work_begin(struct commands *commands, struct step step)
{
    struct script *script = commands->script;
    if (!list_reserve(&script->steps, 1)) {
        recorder_count_lost(1);
        return;
    }
    step.kind = STEP_WORK;
    step.slot = script->slot_count;
    script->steps.items[script->steps.count++] = step;
    commands->now.may_stamp = commands->now.has_work = true;
    commands->now.in_work = stamp(commands);
}

void vulkan_work_end(VkCommandBuffer buffer)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (!commands || !commands->now.in_work)
        return;
    commands->now.in_work = false;
    commands->script->steps.items[commands->script->steps.count - 1].timed = stamp(commands);
}

void vulkan_pipeline_bound(VkCommandBuffer buffer, VkPipelineBindPoint point, VkPipeline pipeline)
{
    struct commands *commands = point == VK_PIPELINE_BIND_POINT_COMPUTE ? vulkan_commands_recording(buffer) : NULL;
    if (commands)
        commands->now.pipeline = pipeline;
}

void vulkan_dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        vulkan_work_begin(commands,
                          (struct step){.event = EVENT_KERNEL, .kernel = {commands->now.pipeline, true, {x, y, z}}});
}

void vulkan_dispatch_indirect(VkCommandBuffer buffer)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        vulkan_work_begin(commands, (struct step){.event = EVENT_KERNEL, .kernel.pipeline = commands->now.pipeline});
}

void vulkan_named_kernel(VkCommandBuffer buffer, const char *name)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        vulkan_work_begin(commands, (struct step){.event = EVENT_KERNEL, .name = recorder_name(name)});
}

void vulkan_label(VkCommandBuffer buffer, const VkDebugUtilsLabelEXT *label)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        vulkan_add_edge(commands, label ? STEP_LABEL_BEGIN : STEP_LABEL_END,
                        label ? recorder_name(label->pLabelName) : 0);
}

// ---- Secondaries

// One call becomes several where a secondary's earlier results must be saved before it runs again.
void traced_vkCmdExecuteCommands(VkCommandBuffer buffer, uint32_t count, const VkCommandBuffer *buffers)
{
    BEGIN_CALL(vkCmdExecuteCommands, 0);
    struct vulkan_device *device = vulkan_device_of(buffer);
    struct commands *primary = vulkan_commands_find(device, buffer);
    uint32_t done = 0;
    for (uint32_t i = 0; primary && primary->script && i < count; i++) {
        KEEP_ERRNO;
        const struct commands *secondary = vulkan_commands_find(device, buffers[i]);
        if (!secondary || !secondary->script)
            continue;
        if (secondary->script->simultaneous && secondary->script->slot_count && primary->script->shares_secondaries) {
            if (i > done)
                device->below->vkCmdExecuteCommands(buffer, i - done, buffers + done);
            done = i;
            vulkan_script_stash(device, primary->script, secondary->script, buffer);
        }
        vulkan_script_include(primary->script, secondary->script);
        if (!primary->now.in_pass && secondary->now.has_work) {
            primary->now.has_work = true;
            primary->now.may_stamp = secondary->now.may_stamp;
        }
    }
    device->below->vkCmdExecuteCommands(buffer, count - done, buffers + done);
    recorder_call_end();
}
