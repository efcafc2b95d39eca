#include "setup.h"

#include <stddef.h>

#define SIZE 64
#define FORMAT VK_FORMAT_R8G8B8A8_UNORM
#define BOTH_VIEWS 3U

static const VkRect2D area = {{0, 0}, {SIZE, SIZE}};

VkImageView new_target(VkCommandBuffer buffer, VkFormat format, const char *name)
{
    VkImageViewCreateInfo info = {TYPE(IMAGE_VIEW_CREATE_INFO),
                                  .image = new_image(format, SIZE, 1, 2, VK_SAMPLE_COUNT_1_BIT),
                                  .viewType = VK_IMAGE_VIEW_TYPE_2D_ARRAY, .format = format,
                                  .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 2}};
    make_general(buffer, info.image);
    VkImageView view;
    CHECK(vkCreateImageView(device, &info, NULL, &view));
    name_object(VK_OBJECT_TYPE_IMAGE_VIEW, view, name);
    return keep(VK_OBJECT_TYPE_IMAGE_VIEW, view);
}

static VkRenderPassBeginInfo new_pass(VkCommandBuffer buffer, const char *name, uint32_t views)
{
    static const VkClearValue black;
    VkAttachmentDescription attachment = {.format = FORMAT,
                                          .samples = VK_SAMPLE_COUNT_1_BIT,
                                          .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                          .initialLayout = VK_IMAGE_LAYOUT_GENERAL,
                                          .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkSubpassDescription subpass = {.colorAttachmentCount = 1,
                                    .pColorAttachments = &(VkAttachmentReference){0, VK_IMAGE_LAYOUT_GENERAL}};
    VkRenderPassMultiviewCreateInfo multiview = {TYPE(RENDER_PASS_MULTIVIEW_CREATE_INFO), .subpassCount = 1,
                                                 .pViewMasks = &views};
    VkRenderPassCreateInfo info = {TYPE(RENDER_PASS_CREATE_INFO), &multiview, 0, 1, &attachment, 1, &subpass, 0, NULL};
    VkRenderPassBeginInfo pass = {TYPE(RENDER_PASS_BEGIN_INFO), .renderArea = area, .clearValueCount = 1,
                                  .pClearValues = &black};
    CHECK(vkCreateRenderPass(device, &info, NULL, &pass.renderPass));
    name_object(VK_OBJECT_TYPE_RENDER_PASS, keep(VK_OBJECT_TYPE_RENDER_PASS, pass.renderPass), name);
    VkImageView view = new_target(buffer, FORMAT, NULL);
    VkFramebufferCreateInfo target = {TYPE(FRAMEBUFFER_CREATE_INFO), NULL, 0, pass.renderPass, 1, &view, SIZE, SIZE, 1};
    CHECK(vkCreateFramebuffer(device, &target, NULL, &pass.framebuffer));
    keep(VK_OBJECT_TYPE_FRAMEBUFFER, pass.framebuffer);
    return pass;
}

static void empty_label(VkCommandBuffer buffer, const char *name)
{
    label(buffer, name);
    label(buffer, NULL);
}

static void inline_pass(VkCommandBuffer buffer, const char *name, uint32_t views, const char *label_name)
{
    VkRenderPassBeginInfo pass = new_pass(buffer, name, views);
    vkCmdBeginRenderPass(buffer, &pass, VK_SUBPASS_CONTENTS_INLINE);
    empty_label(buffer, label_name);
    vkCmdEndRenderPass(buffer);
}

static void render(VkCommandBuffer buffer, VkImageView view, VkRenderingFlags flags, uint32_t views)
{
    VkRenderingAttachmentInfo colour = {TYPE(RENDERING_ATTACHMENT_INFO), .imageView = view,
                                        .imageLayout = VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    vkCmdBeginRendering(buffer,
                        &(VkRenderingInfo){TYPE(RENDERING_INFO), NULL, flags, area, 1, views, 1, &colour, 0, 0});
    vkCmdEndRendering(buffer);
}

void case_passes(void)
{
    VkCommandBuffer buffer = begin(0);
    inline_pass(buffer, NULL, 0, "in plain");
    inline_pass(buffer, "stereo", BOTH_VIEWS, "in stereo");

    VkRenderPassBeginInfo pass = new_pass(buffer, "filled", 0);
    VkCommandBufferInheritanceInfo inherited = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO), .renderPass = pass.renderPass};
    const VkCommandBufferUsageFlags continues = VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT;
    VkCommandBuffer single = begin_in(pool, continues, &inherited);
    VkCommandBuffer shared = begin_in(pool, continues | SIMULTANEOUS, &inherited);
    empty_label(single, "in single");
    empty_label(shared, "in shared");
    vkCmdBeginRenderPass2(
        buffer, &pass,
        &(VkSubpassBeginInfo){TYPE(SUBPASS_BEGIN_INFO), .contents = VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS});
    vkCmdExecuteCommands(buffer, 3, (VkCommandBuffer[]){end(single), end(shared), shared});
    vkCmdEndRenderPass2(buffer, &(VkSubpassEndInfo){TYPE(SUBPASS_END_INFO)});

    render(buffer, new_target(buffer, FORMAT, "dynamic"), 0, BOTH_VIEWS);
    run(buffer);
}

void case_suspended(void)
{
    VkCommandBuffer buffers[] = {begin(0), begin(SIMULTANEOUS), begin(0)};
    VkImageView view = new_target(buffers[0], FORMAT, "in parts");
    render(buffers[0], view, VK_RENDERING_SUSPENDING_BIT, 0);
    label(buffers[1], "middle");
    render(buffers[1], view, VK_RENDERING_RESUMING_BIT | VK_RENDERING_SUSPENDING_BIT, 0);
    label(buffers[1], NULL);
    render(buffers[2], view, VK_RENDERING_RESUMING_BIT, 0);
    submit(queues[0], 4, (VkCommandBuffer[]){end(buffers[0]), end(buffers[1]), buffers[1], end(buffers[2])},
           VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(queues[0]));
}
