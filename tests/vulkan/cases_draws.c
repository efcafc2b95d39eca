// Render passes that draw. Each draw is one triangle over the whole target.
#include "setup.h"

#include "shade_spirv.h"
#include "triangle_spirv.h"

#include <stddef.h>

#define BYTES VK_FORMAT_R8G8B8A8_UNORM
#define HALVES VK_FORMAT_R16G16B16A16_SFLOAT
// What a program may leave in a pointer that Vulkan ignores.
#define GARBAGE ((void *)8)

static VkShaderModule new_module(const uint32_t *code, size_t size)
{
    VkShaderModule module;
    VkShaderModuleCreateInfo info = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = size, .pCode = code};
    CHECK(vkCreateShaderModule(device, &info, NULL, &module));
    return keep(VK_OBJECT_TYPE_SHADER_MODULE, module);
}

VkPipeline new_painter(struct painter painter)
{
    VkSpecializationInfo constants = {1, &(VkSpecializationMapEntry){0, 0, 4}, 4, &painter.shade};
    VkPipelineShaderStageCreateInfo stages[] = {
        {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_VERTEX_BIT, .pName = "main",
         .module = new_module(triangle_spirv, sizeof triangle_spirv)},
        {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_FRAGMENT_BIT, .pName = "main",
         .module = new_module(shade_spirv, sizeof shade_spirv), .pSpecializationInfo = &constants}};
    VkPipelineRenderingCreateInfo rendering = {TYPE(PIPELINE_RENDERING_CREATE_INFO), .colorAttachmentCount = 1,
                                               .pColorAttachmentFormats = &painter.format};
    VkPipelineColorBlendAttachmentState blending = {.blendEnable = painter.blends, .colorWriteMask = 15};
    VkPipelineViewportStateCreateInfo viewport = {TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), .viewportCount = 1,
                                                  .pViewports = &(VkViewport){0, 0, 64, 64, 0, 1}, .scissorCount = 1};
    VkGraphicsPipelineCreateInfo info = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO),
        .pNext = &rendering,
        .stageCount = painter.discards ? 1 : 2,
        .pStages = stages,
        .pVertexInputState = &(VkPipelineVertexInputStateCreateInfo){TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        .pInputAssemblyState =
            &(VkPipelineInputAssemblyStateCreateInfo){TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
                                                      .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &viewport,
        .pRasterizationState =
            &(VkPipelineRasterizationStateCreateInfo){TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
                                                      .rasterizerDiscardEnable = painter.discards, .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
                                                                     .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO),
                                                                   .attachmentCount = 1, .pAttachments = &blending},
        .pDynamicState = &(VkPipelineDynamicStateCreateInfo){TYPE(PIPELINE_DYNAMIC_STATE_CREATE_INFO), NULL, 0, 1,
                                                             &(VkDynamicState){VK_DYNAMIC_STATE_SCISSOR}},
        .layout = layout};
    if (painter.discards) {
        info.pViewportState = GARBAGE;
        info.pMultisampleState = GARBAGE;
        info.pDepthStencilState = GARBAGE;
        info.pColorBlendState = GARBAGE;
    }
    VkPipeline pipeline;
    CHECK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    return keep(VK_OBJECT_TYPE_PIPELINE, pipeline);
}

void begin_rendering(VkCommandBuffer buffer, VkImageView view, uint32_t height, VkRenderingFlags flags)
{
    VkRenderingAttachmentInfo colour = {TYPE(RENDERING_ATTACHMENT_INFO), .imageView = view,
                                        .imageLayout = VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    VkRect2D area = {.extent = {64, height}};
    if (!(flags & VK_RENDERING_RESUMING_BIT))
        barrier(buffer);
    vkCmdBeginRendering(buffer, &(VkRenderingInfo){TYPE(RENDERING_INFO), NULL, flags, area, 1, 0, 1, &colour, 0, 0});
    if (!(flags & VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT))
        vkCmdSetScissor(buffer, 0, 1, &area);
}

static void draw(VkCommandBuffer buffer, VkPipeline pipeline)
{
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdDraw(buffer, 3, 1, 0, 0);
}

static void whole_pass(VkCommandBuffer buffer, VkImageView view, uint32_t height, const VkPipeline *pipelines)
{
    begin_rendering(buffer, view, height, 0);
    while (*pipelines)
        draw(buffer, *pipelines++);
    vkCmdEndRendering(buffer);
}

static VkCommandBuffer secondary_draw(VkPipeline pipeline)
{
    VkCommandBufferInheritanceRenderingInfo rendering = {
        TYPE(COMMAND_BUFFER_INHERITANCE_RENDERING_INFO), .colorAttachmentCount = 1,
        .pColorAttachmentFormats = &(VkFormat){BYTES}, .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT};
    VkCommandBufferInheritanceInfo inherited = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO), .pNext = &rendering};
    VkCommandBuffer buffer = begin_in(pool, VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT, &inherited);
    vkCmdSetScissor(buffer, 0, 1, &(VkRect2D){.extent = {64, 64}});
    draw(buffer, pipeline);
    return end(buffer);
}

void case_draws(void)
{
    VkPipeline a = new_painter((struct painter){.format = BYTES, .shade = 1});
    VkPipeline b = new_painter((struct painter){.format = BYTES, .shade = 2});
    VkPipeline in_halves = new_painter((struct painter){.format = HALVES, .shade = 1});
    VkCommandBuffer buffer = begin(0), next = begin(0);
    VkImageView view = new_target(buffer, BYTES, NULL), halves = new_target(buffer, HALVES, NULL);
    whole_pass(buffer, view, 64, (VkPipeline[]){a, NULL});
    whole_pass(buffer, view, 64, (VkPipeline[]){a, a, a, NULL});
    whole_pass(buffer, view, 64, (VkPipeline[]){b, NULL});
    whole_pass(buffer, view, 32, (VkPipeline[]){a, NULL});
    whole_pass(buffer, halves, 64, (VkPipeline[]){in_halves, NULL});
    whole_pass(buffer, view, 64, (VkPipeline[]){NULL});
    whole_pass(buffer, view, 64, (VkPipeline[]){a, b, a, NULL});

    begin_rendering(buffer, view, 64, VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT);
    vkCmdExecuteCommands(buffer, 2, (VkCommandBuffer[]){secondary_draw(b), secondary_draw(a)});
    vkCmdEndRendering(buffer);

    begin_rendering(buffer, view, 64, VK_RENDERING_SUSPENDING_BIT);
    draw(buffer, a);
    vkCmdEndRendering(buffer);
    begin_rendering(next, view, 64, VK_RENDERING_RESUMING_BIT);
    draw(next, b);
    vkCmdEndRendering(next);
    submit(queues[0], 2, (VkCommandBuffer[]){end(buffer), end(next)}, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(queues[0]));
}

// The program opens a query of its own in the middle of the first pass.
void case_own_statistics(void)
{
    VkQueryPoolCreateInfo info = {TYPE(QUERY_POOL_CREATE_INFO), .queryType = VK_QUERY_TYPE_PIPELINE_STATISTICS,
                                  .queryCount = 1,
                                  .pipelineStatistics = VK_QUERY_PIPELINE_STATISTIC_INPUT_ASSEMBLY_VERTICES_BIT};
    VkQueryPool queries;
    CHECK(vkCreateQueryPool(device, &info, NULL, &queries));
    VkPipeline pipeline = new_painter((struct painter){.format = BYTES});
    VkCommandBuffer buffer = begin(0);
    VkImageView view = new_target(buffer, BYTES, NULL);
    vkCmdResetQueryPool(buffer, queries, 0, 1);
    begin_rendering(buffer, view, 64, 0);
    draw(buffer, pipeline);
    vkCmdBeginQuery(buffer, queries, 0, 0);
    draw(buffer, pipeline);
    vkCmdEndQuery(buffer, queries, 0);
    vkCmdEndRendering(buffer);
    whole_pass(buffer, view, 64, (VkPipeline[]){pipeline, NULL});
    run(buffer);
    uint32_t vertices = 0;
    CHECK(vkGetQueryPoolResults(device, queries, 0, 1, 4, &vertices, 4, VK_QUERY_RESULT_WAIT_BIT));
    require(vertices == 3, "the program's own count");
    vkDestroyQueryPool(device, queries, NULL);
}

void case_builds(void)
{
    for (int i = 0; i < 3; i++)
        new_pipeline(NULL, NULL, i < 2 ? 4 : 16);
    const struct painter painters[] = {
        {.format = BYTES},
        {.format = BYTES},
        {.format = BYTES, .shade = 1},
        {.format = HALVES},
        {.format = BYTES, .blends = true},
        {.format = BYTES, .discards = true},
    };
    for (size_t i = 0; i < sizeof painters / sizeof *painters; i++)
        new_painter(painters[i]);
}
