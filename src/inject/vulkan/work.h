// The hooks that add work and labels to a command buffer's script, and write the timestamps around them.
//
// A timestamp costs the device time, so one serves as both an end and the next beginning where only state was set in
// between. After a barrier, say, there are two, and the gap shows.
#ifndef INJECT_VULKAN_WORK_H
#define INJECT_VULKAN_WORK_H

#include "inject/vulkan/commands.h"

// Adds the beginning or the end of a span. Where no timestamp is allowed, the span widens to the nearest one.
void vulkan_add_edge(struct commands *commands, struct step step);
void vulkan_work_begin(struct commands *commands, struct step step);

// ---- Hooks

void vulkan_pipeline_bound(VkCommandBuffer buffer, VkPipelineBindPoint point, VkPipeline pipeline);
void vulkan_shaders_bound(VkCommandBuffer buffer, uint32_t count, const VkShaderStageFlagBits *stages,
                          void *const *shaders);
void vulkan_label(VkCommandBuffer buffer, const VkDebugUtilsLabelEXT *label); // NULL ends one
void vulkan_time_passes(VkCommandBuffer buffer); // in a command that gets no event of its own
void vulkan_draw(VkCommandBuffer buffer, uint32_t count, bool has_vertices);

// vulkan_work_end() follows each of these. `grid` is NULL for an indirect command.
void vulkan_dispatch(VkCommandBuffer buffer, const uint32_t grid[3]);
void vulkan_trace_rays(VkCommandBuffer buffer, const uint32_t grid[3]);
void vulkan_other_kernel(VkCommandBuffer buffer, const char *name);
void vulkan_work_end(VkCommandBuffer buffer);

#endif
