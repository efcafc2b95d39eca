// The same shaders with other fixed state are another build, so the state is hashed too.
//
// Vulkan lets a program leave garbage in any pointer to state that the pipeline does not use. Each is therefore read
// only under the conditions that the specification gives for it in VkGraphicsPipelineCreateInfo.
#include "inject/vulkan/pipelines.h"
#include "inject/vulkan/structures.h"

enum part {
    PART_VERTEX_INPUT = VK_GRAPHICS_PIPELINE_LIBRARY_VERTEX_INPUT_INTERFACE_BIT_EXT,
    PART_BEFORE_RASTER = VK_GRAPHICS_PIPELINE_LIBRARY_PRE_RASTERIZATION_SHADERS_BIT_EXT,
    PART_FRAGMENT = VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_SHADER_BIT_EXT,
    PART_OUTPUT = VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_OUTPUT_INTERFACE_BIT_EXT,
    PARTS_WITH_SHADERS = PART_BEFORE_RASTER | PART_FRAGMENT,
    PARTS_ALL = PART_VERTEX_INPUT | PARTS_WITH_SHADERS | PART_OUTPUT,
};

#define HASH_ARRAY(hash, items, count) hash_more(hash, items, (items) ? (count) * sizeof *(items) : 0)

// The parts that the structure itself describes, and that do not come from libraries.
static unsigned own_parts(const VkGraphicsPipelineCreateInfo *info, const VkPipelineLibraryCreateInfoKHR *libraries)
{
    const VkGraphicsPipelineLibraryCreateInfoEXT *chosen =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT);
    const VkPipelineCreateFlags2CreateInfo *wide =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO);
    if (chosen)
        return chosen->flags;
    bool is_library = ((wide ? wide->flags : info->flags) & VK_PIPELINE_CREATE_LIBRARY_BIT_KHR) != 0;
    return is_library || (libraries && libraries->libraryCount) ? 0 : PARTS_ALL;
}

static bool is_dynamic(const VkGraphicsPipelineCreateInfo *info, VkDynamicState state)
{
    for (uint32_t i = 0; info->pDynamicState && i < info->pDynamicState->dynamicStateCount; i++)
        if (info->pDynamicState->pDynamicStates[i] == state)
            return true;
    return false;
}

static bool has_vertex_stage(const VkGraphicsPipelineCreateInfo *info)
{
    for (uint32_t i = 0; i < info->stageCount; i++)
        if (info->pStages[i].stage == VK_SHADER_STAGE_VERTEX_BIT)
            return true;
    return false;
}

static uint64_t hash_vertex_input(uint64_t hash, const VkGraphicsPipelineCreateInfo *info)
{
    const VkPipelineVertexInputStateCreateInfo *input = info->pVertexInputState;
    if (input && !is_dynamic(info, VK_DYNAMIC_STATE_VERTEX_INPUT_EXT)) {
        hash = HASH_ARRAY(hash, input->pVertexBindingDescriptions, input->vertexBindingDescriptionCount);
        hash = HASH_ARRAY(hash, input->pVertexAttributeDescriptions, input->vertexAttributeDescriptionCount);
    }
    return vulkan_hash_chain(hash, info->pInputAssemblyState);
}

static uint64_t hash_viewports(uint64_t hash, const VkGraphicsPipelineCreateInfo *info)
{
    const VkPipelineViewportStateCreateInfo *state = info->pViewportState;
    if (!state || is_dynamic(info, VK_DYNAMIC_STATE_VIEWPORT) || is_dynamic(info, VK_DYNAMIC_STATE_VIEWPORT_WITH_COUNT))
        return hash;
    return HASH_ARRAY(hash, state->pViewports, state->viewportCount);
}

static uint64_t hash_blending(uint64_t hash, const VkGraphicsPipelineCreateInfo *info)
{
    const VkPipelineColorBlendStateCreateInfo *state = info->pColorBlendState;
    if (!state || is_dynamic(info, VK_DYNAMIC_STATE_COLOR_BLEND_ENABLE_EXT))
        return hash;
    return HASH_ARRAY(vulkan_hash_chain(hash, state), state->pAttachments, state->attachmentCount);
}

static uint64_t hash_fragment_state(uint64_t hash, struct vulkan_device *device,
                                    const VkGraphicsPipelineCreateInfo *info, unsigned parts)
{
    const VkPipelineRenderingCreateInfo *rendering =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO);
    bool has_colour = false, has_depth = false;
    if (info->renderPass && info->subpass < SUBPASSES_DESCRIBED) {
        struct object pass = vulkan_object(device, OBJECT_PASS, info->renderPass);
        has_colour = pass.pass.with_colour >> info->subpass & 1;
        has_depth = pass.pass.with_depth >> info->subpass & 1;
        hash = hash_number(hash_text(hash, pass.pass.formats ? pass.pass.formats : ""), info->subpass);
    } else if (!info->renderPass && rendering && (parts & PART_OUTPUT)) {
        has_colour = rendering->colorAttachmentCount != 0;
        has_depth = rendering->depthAttachmentFormat || rendering->stencilAttachmentFormat;
        hash = HASH_ARRAY(hash, rendering->pColorAttachmentFormats, rendering->colorAttachmentCount);
        hash = hash_number(hash_number(hash, rendering->depthAttachmentFormat), rendering->stencilAttachmentFormat);
    }
    if (has_depth && (parts & PART_FRAGMENT))
        hash = vulkan_hash_chain(hash, info->pDepthStencilState);
    if (parts & PART_OUTPUT)
        hash = vulkan_hash_chain(hash, info->pMultisampleState);
    return has_colour && (parts & PART_OUTPUT) ? hash_blending(hash, info) : hash;
}

static uint64_t hash_state(struct vulkan_device *device, const VkGraphicsPipelineCreateInfo *info, unsigned parts)
{
    uint64_t hash = vulkan_hash_chain(hash_number(HASH_START, info->flags), info->pNext);
    if (info->pDynamicState)
        hash = HASH_ARRAY(hash, info->pDynamicState->pDynamicStates, info->pDynamicState->dynamicStateCount);
    if ((parts & PART_VERTEX_INPUT) && (!(parts & PART_BEFORE_RASTER) || has_vertex_stage(info)))
        hash = hash_vertex_input(hash, info);
    if (parts & PART_BEFORE_RASTER) {
        const VkPipelineRasterizationStateCreateInfo *raster = info->pRasterizationState;
        hash = vulkan_hash_chain(hash, raster);
        if (raster && raster->rasterizerDiscardEnable && !is_dynamic(info, VK_DYNAMIC_STATE_RASTERIZER_DISCARD_ENABLE))
            return hash;
        hash = hash_viewports(hash, info);
    }
    return parts & (PART_FRAGMENT | PART_OUTPUT) ? hash_fragment_state(hash, device, info, parts) : hash;
}

static struct object describe_pipeline(struct vulkan_device *device, const VkGraphicsPipelineCreateInfo *info)
{
    const VkPipelineLibraryCreateInfoKHR *libraries =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_LIBRARY_CREATE_INFO_KHR);
    unsigned parts = own_parts(info, libraries);
    struct object object = {.code.shaders = vulkan_libraries_identity(device, libraries)};
    if (parts & PARTS_WITH_SHADERS)
        object.code.shaders += vulkan_stages_identity(device, info->stageCount, info->pStages);
    // A library may hold mesh shaders or discard everything, and so void any of the state that is given here.
    bool is_linked = libraries && libraries->libraryCount;
    uint64_t state = hash_state(device, info, is_linked ? 0 : parts);
    object.code.build = vulkan_hash_libraries(hash_number(state, object.code.shaders), device, libraries);
    return object;
}

uint64_t vulkan_graphics_pipelines_created(VkDevice handle, uint32_t count, const VkGraphicsPipelineCreateInfo *infos,
                                           const VkPipeline *pipelines)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    uint64_t build = HASH_START;
    for (uint32_t i = 0; i < count; i++) {
        struct object object = describe_pipeline(device, &infos[i]);
        vulkan_object_add(device, OBJECT_PIPELINE, pipelines[i], &object);
        build = hash_number(build, object.code.build);
    }
    return build;
}
