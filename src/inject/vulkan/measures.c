#include "inject/vulkan/measures.h"

#include "inject/vulkan/objects.h"
#include "inject/vulkan/pipelines.h"

static void add_lack(struct commands *commands, enum query_kind kind, enum unmeasured_cause cause)
{
    vulkan_script_add_step(commands->script, &(struct step){.kind = STEP_UNMEASURED, .lack = {kind, cause}});
}

// Performance counters are the whole device's, so what they measure has to run alone.
static void drain(const struct commands *commands)
{
    commands->device->below->vkCmdPipelineBarrier(commands->handle, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                                  VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 0, NULL);
}

static enum unmeasured_cause why_unmeasured(const struct commands *commands, enum query_kind kind)
{
    if (commands->now.untimed || commands->family->reads_on_host)
        return UNMEASURED_UNTIMED;
    // Nothing could reset the query between two executions.
    if (commands->script->simultaneous && (commands->secondary || commands->script->resumes))
        return UNMEASURED_SHARED_SECONDARY;
    return kind != QUERY_PERFORMANCE && commands->now.in_programs_statistics ? UNMEASURED_PROGRAMS_QUERY : MEASURED;
}

// With a `cause`, it only notes the lack.
static void open_query(struct commands *commands, enum query_kind kind, enum unmeasured_cause cause)
{
    struct vulkan_device *device = commands->device;
    if (!vulkan_counters_want(device, kind))
        return;
    cause = cause ? cause : why_unmeasured(commands, kind);
    if (!cause && !array_reserve(&commands->script->steps, commands->script->steps.count + 1))
        cause = UNMEASURED_NO_QUERY;
    struct query *query =
        cause ? NULL : vulkan_query_take(device, kind, (uint32_t)(commands->family - device->families), &cause);
    if (!query) {
        add_lack(commands, kind, cause);
        return;
    }
    vulkan_script_add_step(commands->script, &(struct step){.kind = STEP_QUERY, .query = query});
    if (kind == QUERY_PERFORMANCE)
        drain(commands);
    device->below->vkCmdBeginQuery(commands->handle, query->pool, query->index, 0);
    *(kind == QUERY_PERFORMANCE ? &commands->now.open_performance : &commands->now.open_statistics) = query;
    commands->now.just_stamped = false;
}

static void close_query(struct commands *commands, struct query **open)
{
    if (!*open)
        return;
    if ((*open)->kind == QUERY_PERFORMANCE)
        drain(commands);
    commands->device->below->vkCmdEndQuery(commands->handle, (*open)->pool, (*open)->index);
    commands->now.just_stamped = false;
    *open = NULL;
}

void vulkan_close_statistics(struct commands *commands)
{
    close_query(commands, &commands->now.open_statistics);
}

void vulkan_close_queries(struct commands *commands)
{
    vulkan_close_statistics(commands);
    close_query(commands, &commands->now.open_performance);
}

void vulkan_measure_kernel(struct commands *commands, const struct step *step)
{
    if (!commands->device->counting)
        return;
    struct object code = vulkan_object(commands->device, step->kernel.code.kind, step->kernel.code.handle);
    // The lack is reported only if the kernel turns out to be chosen after all.
    enum unmeasured_cause cause =
        vulkan_counters_choose(vulkan_kernel_name(&code, step->name)) ? MEASURED : UNMEASURED_NAMED_LATE;
    open_query(commands, QUERY_PERFORMANCE, cause);
    open_query(commands, QUERY_COMPUTE_STATISTICS, cause);
}

void vulkan_measure_pass(struct commands *commands, bool is_simple)
{
    if (commands->device->counting)
        open_query(commands, QUERY_PERFORMANCE, is_simple ? MEASURED : UNMEASURED_PASS);
}

void vulkan_measure_draw(struct commands *commands, bool has_vertices)
{
    if (!commands->device->counting)
        return;
    bool is_allowed = has_vertices && !commands->now.multiview;
    if (!is_allowed)
        vulkan_close_statistics(commands);
    if (!commands->now.open_statistics)
        open_query(commands, QUERY_GRAPHICS_STATISTICS, is_allowed ? MEASURED : UNMEASURED_DRAWS);
}

void vulkan_query_pool_created(VkDevice handle, const VkQueryPoolCreateInfo *info, VkQueryPool pool)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    if (device->counting && info->queryType == VK_QUERY_TYPE_PIPELINE_STATISTICS)
        vulkan_object_add(device, OBJECT_QUERY_POOL, pool, &(struct object){.has_statistics = true});
}

void vulkan_programs_query(VkCommandBuffer buffer, VkQueryPool pool, bool begins)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (!commands)
        return;
    commands->now.just_stamped = false;
    if (commands->device->counting && vulkan_object(commands->device, OBJECT_QUERY_POOL, pool).has_statistics) {
        vulkan_close_statistics(commands);
        commands->now.in_programs_statistics = begins;
    }
}

void vulkan_draws_end(VkCommandBuffer buffer)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        vulkan_close_statistics(commands);
}
