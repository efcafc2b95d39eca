// What one stage of a pipeline runs, however the program gave its code.
#ifndef INJECT_VULKAN_STAGES_H
#define INJECT_VULKAN_STAGES_H

#include "inject/vulkan/objects.h"
#include "inject/vulkan/spirv.h"

struct stage {
    uint64_t hash; // of its code and specialisation constants
    const char *entry_point;
    uint32_t module_name;      // the program's own, or 0
    struct spirv declarations; // of a compute or ray generation shader
    const VkSpecializationInfo *constants;
};

struct stage vulkan_stage_of_pipeline(struct vulkan_device *device, const VkPipelineShaderStageCreateInfo *info);
struct stage vulkan_stage_of_shader(const VkShaderCreateInfoEXT *info);

// These add up: a pipeline's is the sum over its stages, whether or not they come through libraries.
uint64_t vulkan_stage_identity(const struct stage *stage);
uint64_t vulkan_stages_identity(struct vulkan_device *device, uint32_t count,
                                const VkPipelineShaderStageCreateInfo *infos);
uint64_t vulkan_libraries_identity(struct vulkan_device *device, const VkPipelineLibraryCreateInfoKHR *libraries);
// Adds how the libraries were built. They may be NULL.
uint64_t vulkan_hash_libraries(uint64_t hash, struct vulkan_device *device,
                               const VkPipelineLibraryCreateInfoKHR *libraries);

uint32_t vulkan_hashed_name(const char *stem, uint64_t hash); // stem#1234abcd

// Returns the hash of its code.
uint64_t vulkan_module_created(VkDevice handle, const VkShaderModuleCreateInfo *info, VkShaderModule module);

#endif
