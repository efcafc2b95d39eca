// Puts the queries for counters into the program's command buffers.
//
// A kernel has its queries around it, and so does a render pass its performance query. A pass's statistics are instead
// the sum over queries inside it, one around each unbroken row of draws. Those can be closed wherever Vulkan allows
// none to be open: at a subpass's end, before secondaries, and before a query of the program's own.
#ifndef INJECT_VULKAN_MEASURES_H
#define INJECT_VULKAN_MEASURES_H

#include "inject/vulkan/commands.h"

// All of these do nothing unless counters are being collected.
void vulkan_measure_kernel(struct commands *commands, const struct step *step);
// `is_simple`: it is one subpass, whole, with no secondaries.
void vulkan_measure_pass(struct commands *commands, bool is_simple);
// Vulkan allows our statistics only for draws that have vertices.
void vulkan_measure_draw(struct commands *commands, bool has_vertices);
void vulkan_close_statistics(struct commands *commands);
void vulkan_close_queries(struct commands *commands);

// ---- Hooks

void vulkan_query_pool_created(VkDevice handle, const VkQueryPoolCreateInfo *info, VkQueryPool pool);
void vulkan_programs_query(VkCommandBuffer buffer, VkQueryPool pool, bool begins);
void vulkan_draws_end(VkCommandBuffer buffer);

#endif
