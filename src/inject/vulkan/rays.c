#include "inject/vulkan/rays.h"

#include "inject/vulkan/calls.h"
#include "inject/vulkan/stages.h"
#include "inject/vulkan/structures.h"

// With several, the shader binding table chooses, and only the device reads that.
static const VkPipelineShaderStageCreateInfo *only_ray_generator(const VkRayTracingPipelineCreateInfoKHR *info)
{
    const VkPipelineShaderStageCreateInfo *found = NULL;
    for (uint32_t i = 0; i < info->stageCount; i++) {
        if (info->pStages[i].stage != VK_SHADER_STAGE_RAYGEN_BIT_KHR)
            continue;
        if (found)
            return NULL;
        found = &info->pStages[i];
    }
    return found;
}

static struct object describe_pipeline(struct vulkan_device *device, const VkRayTracingPipelineCreateInfoKHR *info)
{
    struct object object = {.code.shaders = vulkan_stages_identity(device, info->stageCount, info->pStages) +
                                            vulkan_libraries_identity(device, info->pLibraryInfo)};
    const VkPipelineShaderStageCreateInfo *generator = only_ray_generator(info);
    const char *stem = RAYS_NAME;
    if (generator) {
        struct stage stage = vulkan_stage_of_pipeline(device, generator);
        object.code.module_name = stage.module_name;
        const char *name = strcmp(stage.entry_point, "main") ? stage.entry_point
                                                             : spirv_ray_generator_name(stage.declarations, "main");
        stem = strcmp(name, "main") ? name : stem;
    }
    object.code.fallback_name = vulkan_hashed_name(stem, object.code.shaders);
    uint64_t build = hash_number(hash_number(object.code.shaders, info->flags), info->maxPipelineRayRecursionDepth);
    for (const VkRayTracingShaderGroupCreateInfoKHR *group = info->pGroups; group != info->pGroups + info->groupCount;
         group++) {
        const uint32_t members[] = {group->generalShader, group->closestHitShader, group->anyHitShader,
                                    group->intersectionShader};
        build = hash_more(build, members, sizeof members);
    }
    object.code.build = vulkan_hash_libraries(vulkan_hash_chain(build, info->pNext), device, info->pLibraryInfo);
    return object;
}

uint64_t vulkan_ray_pipelines_created(VkDevice handle, VkDeferredOperationKHR operation, uint32_t count,
                                      const VkRayTracingPipelineCreateInfoKHR *infos, const VkPipeline *pipelines)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    struct object *awaited = operation ? calloc(count, sizeof *awaited) : NULL;
    uint64_t build = HASH_START;
    for (uint32_t i = 0; i < count; i++) {
        struct object object = describe_pipeline(device, &infos[i]);
        build = hash_number(build, object.code.build);
        if (awaited)
            awaited[i] = object;
        else if (!operation)
            vulkan_object_add(device, OBJECT_PIPELINE, pipelines[i], &object);
    }
    if (awaited)
        vulkan_object_add(device, OBJECT_OPERATION, operation,
                          &(struct object){.owned = awaited, .operation = {pipelines, count}});
    return build;
}

void vulkan_operation_done(VkDevice handle, VkDeferredOperationKHR operation)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    // Several threads may learn of it at once, and the first to return may free the array of handles.
    vulkan_lock_collector();
    struct object found = vulkan_object(device, OBJECT_OPERATION, operation);
    for (uint32_t i = 0; i < found.operation.count; i++)
        vulkan_object_add(device, OBJECT_PIPELINE, found.operation.pipelines[i], (struct object *)found.owned + i);
    vulkan_object_destroyed(handle, OBJECT_OPERATION, operation);
    vulkan_unlock_collector();
}

VkResult vulkan_join_operation(struct call_site *site, VkDevice handle, VkDeferredOperationKHR operation)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    bool compiles = vulkan_object(device, OBJECT_OPERATION, operation).operation.count != 0;
    recorder_call_begin(site);
    VkResult result = device->below->vkDeferredOperationJoinKHR(handle, operation);
    vulkan_call_end_with(result, recorder_ticks(),
                         (struct call_result){.correlation = VALUE_NULL, .flags = compiles ? FLAG_COMPILES : 0});
    KEEP_ERRNO;
    if (result == VK_SUCCESS)
        vulkan_operation_done(handle, operation);
    return result;
}
