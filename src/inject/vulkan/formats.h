#ifndef INJECT_VULKAN_FORMATS_H
#define INJECT_VULKAN_FORMATS_H

#include "inject/vulkan/chain.h"

// The packed size of one layer's aspects. VALUE_NULL for a format that is not known.
int64_t vulkan_format_bytes(VkFormat format, VkImageAspectFlags aspects, VkExtent3D extent);
// Without VK_FORMAT_. NULL for a format that is not known.
const char *vulkan_format_name(VkFormat format);

#endif
