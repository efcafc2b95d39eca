// Programs that need the headers and a driver of Vulkan 1.4: newer_cases NAME. The tests compile this themselves.
#include "setup.h"

#include "rays_spirv.h"

#include <stdlib.h>

#define FORMAT VK_FORMAT_R8G8B8A8_UNORM
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define ADDRESSED VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT

static void end_rendering(VkCommandBuffer buffer)
{
    EXTENSION(vkCmdEndRendering2KHR)(buffer, &(VkRenderingEndInfoKHR){TYPE(RENDERING_END_INFO_KHR)});
}

static void case_endings(void)
{
    VkPipeline pipeline = new_painter((struct painter){.format = FORMAT});
    VkCommandBuffer buffer = begin(0);
    VkImageView view = new_target(buffer, FORMAT, "target");
    begin_rendering(buffer, view, 64, 0);
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    EXTENSION(vkCmdDrawMultiEXT)(buffer, 2, (VkMultiDrawInfoEXT[]){{0, 3}, {0, 3}}, 1, 0, sizeof(VkMultiDrawInfoEXT));
    end_rendering(buffer);
    label(buffer, "first part");
    begin_rendering(buffer, view, 64, VK_RENDERING_SUSPENDING_BIT);
    end_rendering(buffer);
    label(buffer, NULL);
    begin_rendering(buffer, view, 64, VK_RENDERING_RESUMING_BIT);
    end_rendering(buffer);
    run(buffer);
}

static void case_shader_objects(void)
{
    const VkShaderStageFlagBits stage = VK_SHADER_STAGE_COMPUTE_BIT;
    VkSpecializationInfo constants = {1, &(VkSpecializationMapEntry){3, 0, 4}, 4, &(uint32_t){32}};
    VkShaderCreateInfoEXT infos[2] = {{TYPE(SHADER_CREATE_INFO_EXT), .stage = stage, .pName = "main",
                                       .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT, .codeSize = sized_code.codeSize,
                                       .pCode = sized_code.pCode}};
    infos[1] = infos[0];
    infos[1].pSpecializationInfo = &constants;
    VkShaderEXT shaders[2];
    CHECK(EXTENSION(vkCreateShadersEXT)(device, 2, infos, NULL, shaders));
    name_object(VK_OBJECT_TYPE_SHADER_EXT, shaders[0], "shader");
    VkPipeline pipeline = new_pipeline("pipeline", NULL, 4);
    VkCommandBuffer buffer = begin(0);
    for (int i = 0; i < 2; i++) {
        dispatch(buffer, pipeline, 1);
        EXTENSION(vkCmdBindShadersEXT)(buffer, 1, &stage, &shaders[i]);
        vkCmdDispatch(buffer, 2, 1, 1);
    }
    run(buffer);
    for (int i = 0; i < 2; i++)
        EXTENSION(vkDestroyShaderEXT)(device, shaders[i], NULL);
}

// Each of three levels runs the one below it twice.
static void case_nested(void)
{
    const VkCommandBufferInheritanceInfo nothing = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO)};
    VkCommandBuffer inner = begin_in(pool, SIMULTANEOUS, &nothing);
    dispatch(inner, new_pipeline("inner", NULL, 0), 1);
    for (int level = 0; level < 3; level++) {
        VkCommandBuffer outer = level < 2 ? begin_in(pool, SIMULTANEOUS, &nothing) : begin(0);
        vkCmdExecuteCommands(outer, 2, (VkCommandBuffer[]){end(inner), inner});
        inner = outer;
    }
    run(inner);
}

static void case_wide_usage(void)
{
    VkBufferUsageFlags2CreateInfo usage = {TYPE(BUFFER_USAGE_FLAGS_2_CREATE_INFO), .usage = TRANSFERS};
    VkBuffer staging = new_buffer_from(&(VkBufferCreateInfo){TYPE(BUFFER_CREATE_INFO), .pNext = &usage, .size = 64});
    usage.usage |= VK_BUFFER_USAGE_2_INDEX_BUFFER_BIT;
    // The narrow flags are ignored.
    VkBuffer indices = new_buffer_from(
        &(VkBufferCreateInfo){TYPE(BUFFER_CREATE_INFO), .pNext = &usage, .size = 64, .usage = TRANSFERS});
    VkCommandBuffer buffer = begin(0);
    vkCmdCopyBuffer(buffer, staging, indices, 1, &(VkBufferCopy){0, 0, 64});
    EXTENSION(vkCmdBindIndexBuffer2)(buffer, indices, 0, 64, VK_INDEX_TYPE_UINT16);
    run(buffer);
}

// No driver here takes identifiers, so this runs on a fake that ignores them, and is given the code another way.
static void case_identifiers(void)
{
    VkCommandBuffer buffer = begin(0);
    VkShaderModule module;
    CHECK(vkCreateShaderModule(device, &sized_code, NULL, &module));
    keep(VK_OBJECT_TYPE_SHADER_MODULE, module);
    for (const char *text = "aab"; *text; text++) {
        VkPipelineShaderStageModuleIdentifierCreateInfoEXT identifier = {
            TYPE(PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT), NULL, 1, (const uint8_t *)text};
        VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = layout,
                                            .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), &identifier,
                                                      .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main"}};
        VkPipeline pipeline;
        CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
        dispatch(buffer, keep(VK_OBJECT_TYPE_PIPELINE, pipeline), 1);
    }
    run(buffer);
}

static VkDeviceAddress address_of(VkBuffer buffer)
{
    return vkGetBufferDeviceAddress(device,
                                    &(VkBufferDeviceAddressInfo){TYPE(BUFFER_DEVICE_ADDRESS_INFO), NULL, buffer});
}

static VkDeviceAddress aligned_room(VkDeviceSize size, VkBufferUsageFlags usage)
{
    return (address_of(new_buffer(size + 256, usage | ADDRESSED)) + 255) / 256 * 256;
}

static VkPipeline new_ray_pipeline(void)
{
    VkShaderModuleCreateInfo code = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = sizeof rays_spirv,
                                     .pCode = rays_spirv};
    VkPipelineShaderStageCreateInfo stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), &code,
                                             .stage = VK_SHADER_STAGE_RAYGEN_BIT_KHR, .pName = "primary"};
    VkRayTracingShaderGroupCreateInfoKHR group = {
        TYPE(RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR), .closestHitShader = VK_SHADER_UNUSED_KHR,
        .anyHitShader = VK_SHADER_UNUSED_KHR, .intersectionShader = VK_SHADER_UNUSED_KHR};
    VkRayTracingPipelineCreateInfoKHR info = {TYPE(RAY_TRACING_PIPELINE_CREATE_INFO_KHR),
                                              .stageCount = 1,
                                              .pStages = &stage,
                                              .groupCount = 1,
                                              .pGroups = &group,
                                              .layout = layout};
    VkDeferredOperationKHR operation = VK_NULL_HANDLE;
    VkPipeline pipeline = VK_NULL_HANDLE;
    // Only the fake defers. The validation layer hands lavapipe a wrong pipeline after an operation that was not.
    if (getenv("FAKE_VULKAN"))
        CHECK(EXTENSION(vkCreateDeferredOperationKHR)(device, NULL, &operation));
    VkResult result = EXTENSION(vkCreateRayTracingPipelinesKHR)(device, operation, NULL, 1, &info, NULL, &pipeline);
    if (result == VK_OPERATION_DEFERRED_KHR)
        CHECK(EXTENSION(vkDeferredOperationJoinKHR)(device, operation));
    EXTENSION(vkDestroyDeferredOperationKHR)(device, operation, NULL);
    return keep(VK_OBJECT_TYPE_PIPELINE, pipeline);
}

static void case_rays(void)
{
    VkPipeline unnamed = new_ray_pipeline(), named = new_ray_pipeline();
    name_object(VK_OBJECT_TYPE_PIPELINE, named, "shadows");
    VkBuffer sizes = new_buffer(12, TRANSFERS | ADDRESSED | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT);
    const VkStridedDeviceAddressRegionKHR none = {0},
                                          generator = {aligned_room(64, VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR),
                                                       64, 64};
    VkCommandBuffer buffer = begin(0);
    vkCmdUpdateBuffer(buffer, sizes, 0, 12, (uint32_t[]){1, 1, 1});
    barrier(buffer);
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, unnamed);
    dispatch(buffer, new_pipeline("between", NULL, 0), 1);
    EXTENSION(vkCmdTraceRaysKHR)(buffer, &generator, &none, &none, &none, 4, 3, 2);
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, named);
    EXTENSION(vkCmdTraceRaysIndirectKHR)(buffer, &generator, &none, &none, &none, address_of(sizes));
    run(buffer);
}

// For a fake that ignores these commands.
static void case_structures(void)
{
    VkCommandBuffer buffer = begin(0);
    EXTENSION(vkCmdBuildAccelerationStructuresKHR)(buffer, 0, NULL, NULL);
    EXTENSION(vkCmdCopyAccelerationStructureKHR)(buffer, NULL);
    run(buffer);
}

int main(int count, char **words)
{
    static const struct test_case cases[] = {
        {"endings", case_endings},         {"shader_objects", case_shader_objects},
        {"nested", case_nested},           {"wide_usage", case_wide_usage},
        {"identifiers", case_identifiers}, {"rays", case_rays},
        {"structures", case_structures},   {"copies", case_copies},
    };
    static const char *const extensions[] = {"VK_KHR_maintenance10",           "VK_EXT_shader_object",
                                             "VK_EXT_nested_command_buffer",   "VK_EXT_multi_draw",
                                             "VK_KHR_acceleration_structure",  "VK_KHR_ray_tracing_pipeline",
                                             "VK_KHR_deferred_host_operations"};
    VkPhysicalDeviceNestedCommandBufferFeaturesEXT nested = {TYPE(PHYSICAL_DEVICE_NESTED_COMMAND_BUFFER_FEATURES_EXT),
                                                             NULL, VK_TRUE, VK_TRUE, VK_TRUE};
    VkPhysicalDeviceShaderObjectFeaturesEXT objects = {TYPE(PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT), &nested,
                                                       VK_TRUE};
    VkPhysicalDeviceMaintenance10FeaturesKHR tenth = {TYPE(PHYSICAL_DEVICE_MAINTENANCE_10_FEATURES_KHR), &objects,
                                                      VK_TRUE};
    VkPhysicalDeviceMultiDrawFeaturesEXT draws = {TYPE(PHYSICAL_DEVICE_MULTI_DRAW_FEATURES_EXT), &tenth, VK_TRUE};
    VkPhysicalDeviceAccelerationStructureFeaturesKHR structures = {
        TYPE(PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR), &draws, .accelerationStructure = VK_TRUE};
    VkPhysicalDeviceRayTracingPipelineFeaturesKHR rays = {TYPE(PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR),
                                                          &structures, .rayTracingPipeline = VK_TRUE,
                                                          .rayTracingPipelineTraceRaysIndirect = VK_TRUE};
    VkPhysicalDeviceVulkan14Features core = {TYPE(PHYSICAL_DEVICE_VULKAN_1_4_FEATURES), &rays, .maintenance5 = VK_TRUE};
    wishes = (struct wishes){VK_API_VERSION_1_4, &core, &nested.pNext, COUNT_OF(extensions), extensions};
    return run_case(cases, COUNT_OF(cases), count == 2 ? words[1] : "");
}
