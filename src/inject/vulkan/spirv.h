// The little that the layer needs from a shader. Any words are safe to pass.
#ifndef INJECT_VULKAN_SPIRV_H
#define INJECT_VULKAN_SPIRV_H

#include "inject/vulkan/chain.h"

struct spirv {
    const uint32_t *words;
    size_t count;
};

// What precedes the functions. Empty unless the module has a compute or ray generation entry point.
struct spirv spirv_kernel_declarations(struct spirv module);
// What its source called it, if the module says. Slang, for one, exports every entry point as "main".
const char *spirv_ray_generator_name(struct spirv declarations, const char *entry_point);
// False where the size is missing, or is computed from other constants.
bool spirv_local_size(struct spirv declarations, const char *entry_point, const VkSpecializationInfo *specialization,
                      uint32_t size[3]);

#endif
