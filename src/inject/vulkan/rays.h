// Ray tracing pipelines. Their build may be deferred, and their handles then appear when that operation is done.
#ifndef INJECT_VULKAN_RAYS_H
#define INJECT_VULKAN_RAYS_H

#include "inject/vulkan/chain.h"

#define RAYS_NAME "Trace rays"

// ---- Hooks

// `operation` is NULL unless the build was deferred. Returns a hash of all that is built.
uint64_t vulkan_ray_pipelines_created(VkDevice handle, VkDeferredOperationKHR operation, uint32_t count,
                                      const VkRayTracingPipelineCreateInfoKHR *infos, const VkPipeline *pipelines);
VkResult vulkan_join_operation(struct call_site *site, VkDevice handle, VkDeferredOperationKHR operation);
void vulkan_operation_done(VkDevice handle, VkDeferredOperationKHR operation);

#endif
