// Pipelines and shader objects, which give kernels their names and block sizes, and tell render passes apart.
#ifndef INJECT_VULKAN_PIPELINES_H
#define INJECT_VULKAN_PIPELINES_H

#include "inject/vulkan/stages.h"

// `otherwise` may be 0.
uint32_t vulkan_kernel_name(const struct object *code, uint32_t otherwise);

// ---- Hooks. Those for builds return a hash of all that was built.

uint64_t vulkan_shaders_created(VkDevice handle, uint32_t count, const VkShaderCreateInfoEXT *infos,
                                void *const *shaders);
uint64_t vulkan_compute_pipelines_created(VkDevice handle, uint32_t count, const VkComputePipelineCreateInfo *infos,
                                          const VkPipeline *pipelines);
// In graphics_pipelines.c.
uint64_t vulkan_graphics_pipelines_created(VkDevice handle, uint32_t count, const VkGraphicsPipelineCreateInfo *infos,
                                           const VkPipeline *pipelines);
void vulkan_code_destroyed(VkDevice handle, enum object_kind kind, const void *object);

#endif
