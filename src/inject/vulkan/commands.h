// The program's command buffers. While one is recorded, the layer writes timestamps into it, and builds its script.
#ifndef INJECT_VULKAN_COMMANDS_H
#define INJECT_VULKAN_COMMANDS_H

#include "inject/vulkan/script.h"

// Vulkan has the program use a command buffer from one thread at a time, so this needs no lock.
struct commands {
    VkCommandBuffer handle;
    struct vulkan_device *device;
    struct commands *next_in_pool, **link_in_pool;
    const struct family *family;
    bool secondary, is_protected;
    uint32_t name;
    struct script *script;

    struct recording_state {
        enum untimed_cause untimed; // why its steps get no times
        bool may_stamp;             // a timestamp is allowed here
        bool just_stamped;          // nothing that takes time has come since the last one
        bool has_work;
        bool in_work, in_pass, suspends, multiview;
        struct block *block; // where the next query comes from
        uint32_t block_used;
        struct query *open_statistics, *open_performance;
        bool in_programs_statistics;
        struct bound_code compute, rays;
        uint64_t graphics_shaders;  // the identity of all that are bound
        uint64_t shader_objects[8]; // of each, by the bit of its stage
    } now;
};

struct commands *vulkan_commands_find(struct vulkan_device *device, VkCommandBuffer buffer);
// NULL unless the command buffer has a script to add to.
struct commands *vulkan_commands_recording(VkCommandBuffer buffer);
void vulkan_commands_end(struct vulkan_device *device);

// ---- Hooks

void vulkan_pool_created(VkDevice handle, const VkCommandPoolCreateInfo *info, VkCommandPool pool);
void vulkan_pool_destroyed(VkDevice handle, VkCommandPool pool);
void vulkan_commands_allocated(VkDevice handle, const VkCommandBufferAllocateInfo *info,
                               const VkCommandBuffer *buffers);
void vulkan_commands_freed(VkDevice handle, uint32_t count, const VkCommandBuffer *buffers);
void vulkan_commands_begun(VkCommandBuffer buffer, const VkCommandBufferBeginInfo *info);
void vulkan_execute_commands(struct call_site *site, VkCommandBuffer buffer, uint32_t count,
                             const VkCommandBuffer *buffers);

#endif
