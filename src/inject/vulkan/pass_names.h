// Names for render passes that the program did not name, as in "Render pass 800x600 B8G8R8A8_UNORM+D16_UNORM
// #3f09c2d1".
#ifndef INJECT_VULKAN_PASS_NAMES_H
#define INJECT_VULKAN_PASS_NAMES_H

#include "inject/vulkan/script.h"

// A zeroed one is empty.
struct attachments {
    uint32_t count, samples;
    VkFormat formats[10]; // of the first ones
};

void vulkan_attachments_add(struct attachments *attachments, VkFormat format, uint32_t samples);
// Their part of a name, which lasts as long as the device. NULL when memory runs out.
const char *vulkan_attachments_text(struct vulkan_device *device, const struct attachments *attachments);

// `shaders` are those of each draw, and get sorted. Call it under the collector's lock.
uint32_t vulkan_pass_name(struct vulkan_device *device, const struct pass_target *target, uint64_t *shaders,
                          size_t count);
void vulkan_pass_names_end(struct vulkan_device *device);

#endif
