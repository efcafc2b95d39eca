// Render passes. Their timestamps lie just outside them, where one is allowed whatever the pass is like.
#ifndef INJECT_VULKAN_PASSES_H
#define INJECT_VULKAN_PASSES_H

#include "inject/vulkan/device.h"

bool vulkan_inherits_multiview(struct vulkan_device *device, const VkCommandBufferInheritanceInfo *info);

// ---- Hooks

void vulkan_pass_created(VkDevice handle, const VkRenderPassCreateInfo *info, VkRenderPass pass);
void vulkan_pass2_created(VkDevice handle, const VkRenderPassCreateInfo2 *info, VkRenderPass pass);
void vulkan_framebuffer_created(VkDevice handle, const VkFramebufferCreateInfo *info, VkFramebuffer framebuffer);
void vulkan_pass_begin(VkCommandBuffer buffer, const VkRenderPassBeginInfo *info, VkSubpassContents contents);
void vulkan_subpass(VkCommandBuffer buffer, VkSubpassContents contents);
void vulkan_rendering_begin(VkCommandBuffer buffer, const VkRenderingInfo *info);
void vulkan_pass_end(VkCommandBuffer buffer);

#endif
