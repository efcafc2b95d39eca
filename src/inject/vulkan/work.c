#include "inject/vulkan/work.h"

#include "inject/vulkan/measures.h"
#include "inject/vulkan/objects.h"
#include "inject/vulkan/rays.h"

// ---- Timestamps

// Makes the script's last run one that the next query extends.
static bool open_run(struct commands *commands)
{
    struct script *script = commands->script;
    struct recording_state *now = &commands->now;
    bool has_room = now->block && now->block_used < BLOCK_SLOTS;
    if (has_room && script->runs.items[script->runs.count - 1].block == now->block)
        return true;
    if (!array_reserve(&script->runs, script->runs.count + 1))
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

// Makes the script's last slot a timestamp of this point. Every timestamp waits for the commands before it, so spans on
// a queue do not overlap, and their times add up.
static enum untimed_cause stamp(struct commands *commands)
{
    struct recording_state *now = &commands->now;
    if (now->untimed || now->just_stamped)
        return now->untimed;
    if (!open_run(commands))
        return UNTIMED_NO_MEMORY;
    commands->device->below->vkCmdWriteTimestamp(commands->handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                                 now->block->pool, now->block->first_query + now->block_used++);
    commands->script->runs.items[commands->script->runs.count - 1].count++;
    commands->script->slot_count++;
    now->just_stamped = !commands->device->has_unknown_commands;
    return TIMED;
}

void vulkan_time_passes(VkCommandBuffer buffer)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        commands->now.just_stamped = false;
}

void vulkan_add_edge(struct commands *commands, struct step step)
{
    bool takes_next = !commands->now.may_stamp && (step.kind == STEP_LABEL_END || step.kind == STEP_PASS_END);
    step.untimed = commands->now.may_stamp ? stamp(commands) : commands->now.untimed;
    step.slot = commands->script->slot_count - !takes_next;
    vulkan_script_add_step(commands->script, &step);
}

void vulkan_label(VkCommandBuffer buffer, const VkDebugUtilsLabelEXT *label)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        vulkan_add_edge(commands, (struct step){.kind = label ? STEP_LABEL_BEGIN : STEP_LABEL_END,
                                                .name = label ? recorder_name(label->pLabelName) : 0});
}

// ---- Bound code

void vulkan_pipeline_bound(VkCommandBuffer buffer, VkPipelineBindPoint point, VkPipeline pipeline)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (!commands)
        return;
    struct recording_state *now = &commands->now;
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE) {
        now->compute = (struct bound_code){pipeline, OBJECT_PIPELINE};
    } else if (point == VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR) {
        now->rays = (struct bound_code){pipeline, OBJECT_PIPELINE};
    } else if (point == VK_PIPELINE_BIND_POINT_GRAPHICS) {
        memset(now->shader_objects, 0, sizeof now->shader_objects);
        now->graphics_shaders = vulkan_object(commands->device, OBJECT_PIPELINE, pipeline).code.shaders;
    }
}

void vulkan_shaders_bound(VkCommandBuffer buffer, uint32_t count, const VkShaderStageFlagBits *stages,
                          void *const *shaders)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    for (uint32_t i = 0; commands && i < count; i++) {
        struct recording_state *now = &commands->now;
        const void *shader = shaders ? shaders[i] : NULL;
        if (stages[i] == VK_SHADER_STAGE_COMPUTE_BIT) {
            now->compute = (struct bound_code){shader, OBJECT_SHADER};
            continue;
        }
        now->graphics_shaders = 0;
        for (unsigned stage = 0; stage < COUNT_OF(now->shader_objects); stage++) {
            if (stages[i] == 1U << stage)
                now->shader_objects[stage] = vulkan_object(commands->device, OBJECT_SHADER, shader).code.shaders;
            now->graphics_shaders += now->shader_objects[stage];
        }
    }
}

// ---- Work

static void add_draws(struct commands *commands, uint32_t count, bool has_vertices)
{
    struct script *script = commands->script;
    vulkan_measure_draw(commands, has_vertices);
    struct step *last = script->steps.count ? &script->steps.items[script->steps.count - 1] : NULL;
    commands->now.just_stamped = false;
    if (last && last->kind == STEP_DRAWS && last->draws.shaders == commands->now.graphics_shaders)
        last->draws.count += count;
    else
        vulkan_script_add_step(script,
                               &(struct step){.kind = STEP_DRAWS, .draws = {commands->now.graphics_shaders, count}});
}

void vulkan_draw(VkCommandBuffer buffer, uint32_t count, bool has_vertices)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        add_draws(commands, count, has_vertices);
}

void vulkan_work_begin(struct commands *commands, struct step step)
{
    struct script *script = commands->script;
    if (commands->now.in_pass) { // such as generated commands, whose time is the pass's
        add_draws(commands, 1, false);
        return;
    }
    if (step.event == EVENT_KERNEL)
        vulkan_measure_kernel(commands, &step);
    if (!array_reserve(&script->steps, script->steps.count + 1)) {
        recorder_count_lost(1);
        return;
    }
    step.kind = STEP_WORK;
    step.untimed = stamp(commands);
    step.slot = script->slot_count - 1;
    script->steps.items[script->steps.count++] = step;
    commands->now.may_stamp = commands->now.has_work = true;
    commands->now.just_stamped = false;
    commands->now.in_work = !step.untimed;
}

void vulkan_work_end(VkCommandBuffer buffer)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (!commands || commands->now.in_pass)
        return;
    if (commands->now.in_work)
        commands->script->steps.items[commands->script->steps.count - 1].untimed = stamp(commands);
    commands->now.in_work = false;
    vulkan_close_queries(commands);
}

static void begin_kernel(struct commands *commands, struct step step, const uint32_t grid[3])
{
    step.event = EVENT_KERNEL;
    step.kernel.has_grid = grid != NULL;
    if (grid)
        memcpy(step.kernel.grid, grid, sizeof step.kernel.grid);
    vulkan_work_begin(commands, step);
}

void vulkan_dispatch(VkCommandBuffer buffer, const uint32_t grid[3])
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        begin_kernel(commands, (struct step){.kernel.code = commands->now.compute}, grid);
}

void vulkan_trace_rays(VkCommandBuffer buffer, const uint32_t grid[3])
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        begin_kernel(commands,
                     (struct step){.name = vulkan_work_name(RAYS_NAME),
                                   .kernel = {.code = commands->now.rays, .grid_counts_rays = true}},
                     grid);
}

void vulkan_other_kernel(VkCommandBuffer buffer, const char *name)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        begin_kernel(commands, (struct step){.name = vulkan_work_name(name)}, NULL);
}
