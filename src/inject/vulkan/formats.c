#include "inject/vulkan/formats.h"

#include <stdlib.h>

static const struct format {
    int32_t number;
    uint8_t width, height, depth, plane_bytes[3]; // of a texel block
    const char *name;
} formats[] = {
#define FORMAT(number, name, width, height, depth, ...) {number, width, height, depth, {__VA_ARGS__}, name},
#include "inject/vulkan/registry/formats.def"
};

static int compare_numbers(const void *number, const void *format)
{
    int32_t wanted = *(const int32_t *)number, found = ((const struct format *)format)->number;
    return (wanted > found) - (wanted < found);
}

static const struct format *find(int32_t number)
{
    return bsearch(&number, formats, COUNT_OF(formats), sizeof *formats, compare_numbers);
}

static uint64_t block_bytes(const struct format *format, VkImageAspectFlags aspects)
{
    if (aspects & (VK_IMAGE_ASPECT_PLANE_1_BIT | VK_IMAGE_ASPECT_PLANE_2_BIT))
        return format->plane_bytes[aspects & VK_IMAGE_ASPECT_PLANE_1_BIT ? 1 : 2];
    return (aspects & ~(VkImageAspectFlags)VK_IMAGE_ASPECT_STENCIL_BIT ? format->plane_bytes[0] : 0) +
           (aspects & VK_IMAGE_ASPECT_STENCIL_BIT ? 1 : 0);
}

static uint64_t blocks(uint64_t texels, uint64_t per_block)
{
    return (texels + per_block - 1) / per_block;
}

int64_t vulkan_format_bytes(VkFormat format, VkImageAspectFlags aspects, VkExtent3D extent)
{
    const struct format *found = find(format);
    if (!found)
        return VALUE_NULL;
    return (int64_t)(block_bytes(found, aspects) * blocks(extent.width, found->width) *
                     blocks(extent.height, found->height) * blocks(extent.depth, found->depth));
}

const char *vulkan_format_name(VkFormat format)
{
    const struct format *found = find(format);
    return found ? found->name : NULL;
}
