// Labels inside a pass get no timestamp where secondaries fill it, which forbids one, nor with multiview, where one
// takes a query per view and drivers differ in which they write.
#include "inject/vulkan/passes.h"

#include "inject/vulkan/measures.h"
#include "inject/vulkan/objects.h"
#include "inject/vulkan/pass_names.h"
#include "inject/vulkan/structures.h"
#include "inject/vulkan/work.h"

// The two versions of a subpass's description have members of the same names.
#define ADD_SUBPASS(object, index, subpass)                                                                            \
    do {                                                                                                               \
        for (uint32_t colour = 0; colour < (subpass)->colorAttachmentCount; colour++)                                  \
            if ((subpass)->pColorAttachments[colour].attachment != VK_ATTACHMENT_UNUSED)                               \
                (object).pass.with_colour |= UINT64_C(1) << (index);                                                   \
        if ((subpass)->pDepthStencilAttachment &&                                                                      \
            (subpass)->pDepthStencilAttachment->attachment != VK_ATTACHMENT_UNUSED)                                    \
            (object).pass.with_depth |= UINT64_C(1) << (index);                                                        \
    } while (0)

static uint32_t view_count(uint32_t mask)
{
    return (uint32_t)__builtin_popcount(mask);
}

void vulkan_pass_created(VkDevice handle, const VkRenderPassCreateInfo *info, VkRenderPass pass)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    const VkRenderPassMultiviewCreateInfo *views =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO);
    struct attachments attachments = {0};
    for (uint32_t i = 0; i < info->attachmentCount; i++)
        vulkan_attachments_add(&attachments, info->pAttachments[i].format, info->pAttachments[i].samples);
    // Either all subpasses have views, or none has.
    struct object object = {.pass = {.formats = vulkan_attachments_text(device, &attachments),
                                     .views = views && views->subpassCount ? view_count(views->pViewMasks[0]) : 0,
                                     .subpass_count = info->subpassCount}};
    for (uint32_t i = 0; i < info->subpassCount && i < SUBPASSES_DESCRIBED; i++)
        ADD_SUBPASS(object, i, &info->pSubpasses[i]);
    vulkan_object_add(device, OBJECT_PASS, pass, &object);
}

void vulkan_pass2_created(VkDevice handle, const VkRenderPassCreateInfo2 *info, VkRenderPass pass)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    struct attachments attachments = {0};
    for (uint32_t i = 0; i < info->attachmentCount; i++)
        vulkan_attachments_add(&attachments, info->pAttachments[i].format, info->pAttachments[i].samples);
    struct object object = {.pass = {.formats = vulkan_attachments_text(device, &attachments),
                                     .views = info->subpassCount ? view_count(info->pSubpasses[0].viewMask) : 0,
                                     .subpass_count = info->subpassCount}};
    for (uint32_t i = 0; i < info->subpassCount && i < SUBPASSES_DESCRIBED; i++)
        ADD_SUBPASS(object, i, &info->pSubpasses[i]);
    vulkan_object_add(device, OBJECT_PASS, pass, &object);
}

void vulkan_framebuffer_created(VkDevice handle, const VkFramebufferCreateInfo *info, VkFramebuffer framebuffer)
{
    vulkan_object_add(vulkan_device_of(handle), OBJECT_FRAMEBUFFER, framebuffer,
                      &(struct object){.layers = info->layers});
}

bool vulkan_inherits_multiview(struct vulkan_device *device, const VkCommandBufferInheritanceInfo *info)
{
    if (info->renderPass)
        return vulkan_object(device, OBJECT_PASS, info->renderPass).pass.views != 0;
    const VkCommandBufferInheritanceRenderingInfo *rendering =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_RENDERING_INFO);
    return rendering && rendering->viewMask;
}

static void add_beginning(struct commands *commands, uint32_t name, const char *formats, VkExtent2D extent,
                          uint32_t layers)
{
    commands->now.may_stamp = true;
    vulkan_add_edge(
        commands,
        (struct step){.kind = STEP_PASS_BEGIN, .name = name, .pass = {formats, {extent.width, extent.height, layers}}});
}

static void enter(struct commands *commands, bool multiview, bool is_inline, bool suspends)
{
    commands->now.in_pass = commands->now.has_work = true;
    commands->now.just_stamped = false;
    commands->now.multiview = multiview;
    commands->now.suspends = suspends;
    commands->now.may_stamp = is_inline && !multiview;
}

void vulkan_pass_begin(VkCommandBuffer buffer, const VkRenderPassBeginInfo *info, VkSubpassContents contents)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (!commands)
        return;
    struct object pass = vulkan_object(commands->device, OBJECT_PASS, info->renderPass);
    struct object framebuffer = vulkan_object(commands->device, OBJECT_FRAMEBUFFER, info->framebuffer);
    vulkan_measure_pass(commands, pass.pass.subpass_count == 1 && contents == VK_SUBPASS_CONTENTS_INLINE);
    add_beginning(commands, pass.name ? pass.name : framebuffer.name, pass.pass.formats, info->renderArea.extent,
                  pass.pass.views ? pass.pass.views : framebuffer.layers);
    enter(commands, pass.pass.views != 0, contents == VK_SUBPASS_CONTENTS_INLINE, false);
}

void vulkan_subpass(VkCommandBuffer buffer, VkSubpassContents contents)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (!commands)
        return;
    vulkan_close_statistics(commands);
    enter(commands, commands->now.multiview, contents == VK_SUBPASS_CONTENTS_INLINE, false);
}

static void add_attachment(struct vulkan_device *device, struct attachments *attachments,
                           const VkRenderingAttachmentInfo *given)
{
    if (!given || !given->imageView)
        return;
    struct object view = vulkan_object(device, OBJECT_VIEW, given->imageView);
    vulkan_attachments_add(attachments, view.image.format, view.image.samples);
}

static void add_dynamic_beginning(struct commands *commands, const VkRenderingInfo *info)
{
    struct vulkan_device *device = commands->device;
    const VkRenderingAttachmentInfo *depth = info->pDepthAttachment;
    struct attachments attachments = {0};
    for (uint32_t i = 0; i < info->colorAttachmentCount; i++)
        add_attachment(device, &attachments, &info->pColorAttachments[i]);
    // Where there are both, they are one view.
    add_attachment(device, &attachments, depth && depth->imageView ? depth : info->pStencilAttachment);
    const VkRenderingAttachmentInfo *first = info->colorAttachmentCount ? info->pColorAttachments : depth;
    vulkan_measure_pass(
        commands, !(info->flags & (VK_RENDERING_SUSPENDING_BIT | VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT)));
    add_beginning(commands, first ? vulkan_object(device, OBJECT_VIEW, first->imageView).name : 0,
                  vulkan_attachments_text(device, &attachments), info->renderArea.extent,
                  info->viewMask ? view_count(info->viewMask) : info->layerCount);
}

// A pass that is suspended and resumed is one event, since no timestamp may come between its parts.
void vulkan_rendering_begin(VkCommandBuffer buffer, const VkRenderingInfo *info)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (!commands)
        return;
    if (!(info->flags & VK_RENDERING_RESUMING_BIT))
        add_dynamic_beginning(commands, info);
    else if (!commands->now.has_work)
        commands->script->resumes = true;
    enter(commands, info->viewMask != 0, !(info->flags & VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT),
          (info->flags & VK_RENDERING_SUSPENDING_BIT) != 0);
}

void vulkan_pass_end(VkCommandBuffer buffer)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (!commands)
        return;
    commands->now.in_pass = commands->now.just_stamped = false;
    commands->now.may_stamp = !commands->now.suspends;
    if (!commands->now.suspends)
        vulkan_add_edge(commands, (struct step){.kind = STEP_PASS_END});
    vulkan_close_queries(commands);
}
