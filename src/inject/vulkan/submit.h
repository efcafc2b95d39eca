// vkQueueSubmit and vkQueueSubmit2. Each batch is passed on with a probe's command buffers among its own.
#ifndef INJECT_VULKAN_SUBMIT_H
#define INJECT_VULKAN_SUBMIT_H

#include "inject/vulkan/chain.h"

VkResult vulkan_submit(struct call_site *site, PFN_vkQueueSubmit below, VkQueue queue, uint32_t count,
                       const VkSubmitInfo *given, VkFence fence);
VkResult vulkan_submit2(struct call_site *site, PFN_vkQueueSubmit2 below, VkQueue queue, uint32_t count,
                        const VkSubmitInfo2 *given, VkFence fence);

#endif
