// What the cases share. Everything that these functions create is destroyed by tear_down().
#ifndef TESTS_VULKAN_SETUP_H
#define TESTS_VULKAN_SETUP_H

#include <stdbool.h>
#include <stddef.h>
#include <vulkan/vulkan_core.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define CHECK(call) require((call) == VK_SUCCESS, #call)
#define EXTENSION(name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))
#define SIMULTANEOUS VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
#define TRANSFERS (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)

// What set_up() asks for besides. With a version, that includes buffers' addresses.
extern struct wishes {
    uint32_t version;
    void *features;   // to come first in the device's chain
    void **last_link; // their last pNext
    uint32_t extension_count;
    const char *const *extensions;
} wishes;

struct test_case {
    const char *name;
    void (*run)(void);
};

struct painter {
    VkFormat format;
    int32_t shade; // a specialisation constant
    bool blends, discards;
};

extern VkInstance instance;
extern VkDevice device;
extern VkQueue queues[2]; // the second only under the fake layer
extern VkCommandPool pool;
extern VkPipelineLayout layout;
extern const VkShaderModuleCreateInfo sized_code;

void require(bool holds, const char *what);
void set_up(void);
void tear_down(void);
int run_case(const struct test_case *cases, size_t count, const char *name); // gives an exit status
void *keep(VkObjectType type, void *handle);                                 // until tear_down()
void name_object(VkObjectType type, void *handle, const char *name);

VkCommandPool new_pool(void);
VkPipeline new_pipeline(const char *name, const char *module_name, uint32_t width); // 0 keeps the shader's 8
VkBuffer new_buffer(VkDeviceSize size, VkBufferUsageFlags usage);
VkBuffer new_buffer_from(const VkBufferCreateInfo *info);
VkPipeline new_painter(struct painter painter);
VkImageView new_target(VkCommandBuffer buffer, VkFormat format, const char *name); // 64 by 64
VkImage new_image(VkFormat format, uint32_t size, uint32_t levels, uint32_t layers, VkSampleCountFlagBits samples);
VkSemaphore new_timeline(void);
VkFence new_fence(void);

VkCommandBuffer begin_in(VkCommandPool from, VkCommandBufferUsageFlags flags,
                         const VkCommandBufferInheritanceInfo *inherited); // given for a secondary
VkCommandBuffer begin(VkCommandBufferUsageFlags flags);
VkCommandBuffer end(VkCommandBuffer buffer);
void barrier(VkCommandBuffer buffer);
void make_general(VkCommandBuffer buffer, VkImage image);
void dispatch(VkCommandBuffer buffer, VkPipeline pipeline, uint32_t groups);
void begin_rendering(VkCommandBuffer buffer, VkImageView view, uint32_t height, VkRenderingFlags flags);
void label(VkCommandBuffer buffer, const char *name); // NULL ends one
void submit(VkQueue queue, uint32_t count, const VkCommandBuffer *buffers, VkFence fence);
void run(VkCommandBuffer buffer); // ends it, submits it and waits

void case_draws(void);
void case_own_statistics(void);
void case_builds(void);
void case_passes(void);
void case_suspended(void);
void case_transfers(void);
void case_copies(void);
void case_hangs_on_semaphore(void);
void case_hangs_on_event(void);

#endif
