#include "inject/vulkan/commands.h"

#include "inject/core/capture.h"
#include "inject/vulkan/measures.h"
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
    return commands && commands->script ? commands : NULL;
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
        commands->family = vulkan_family(device, pool->pool.family);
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

static enum untimed_cause why_untimed(const struct commands *commands, VkCommandBufferUsageFlags usage)
{
    if (commands->is_protected)
        return UNTIMED_PROTECTED;
    // The host cannot reset a query between two executions.
    if (commands->family->reads_on_host && (usage & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT))
        return UNTIMED_SHARED_ON_TRANSFER_QUEUE;
    // Programs record a frame or two ahead of what they submit, so during a pause only these go without timestamps.
    if ((usage & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) && !recorder_is_on() && capture_is_far_off())
        return UNTIMED_BEFORE_CAPTURE;
    return commands->family->untimed;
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
    bool multiview = in_pass && vulkan_inherits_multiview(commands->device, info->pInheritanceInfo);
    commands->script->simultaneous = simultaneous;
    commands->now = (struct recording_state){
        .untimed = why_untimed(commands, info->flags),
        // Inside a render pass, a query cannot be reset between two executions.
        .may_stamp = in_pass && !simultaneous && !multiview,
        .in_pass = in_pass,
        .multiview = multiview,
        .in_programs_statistics =
            commands->secondary && info->pInheritanceInfo && info->pInheritanceInfo->pipelineStatistics,
    };
}

// ---- Secondaries

// One call becomes several where a secondary's earlier results must be saved before it runs again.
void vulkan_execute_commands(struct call_site *site, VkCommandBuffer buffer, uint32_t count,
                             const VkCommandBuffer *buffers)
{
    vulkan_draws_end(buffer);
    recorder_call_begin(site);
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
        primary->now.just_stamped = false;
        if (!primary->now.in_pass && secondary->now.has_work) {
            primary->now.has_work = true;
            primary->now.may_stamp = secondary->now.may_stamp;
        }
    }
    device->below->vkCmdExecuteCommands(buffer, count - done, buffers + done);
    recorder_call_end();
}
