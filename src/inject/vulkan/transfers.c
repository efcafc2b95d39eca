#include "inject/vulkan/transfers.h"

#include "inject/vulkan/formats.h"
#include "inject/vulkan/objects.h"
#include "inject/vulkan/work.h"

#define LEVELS_MAX 32

// One end of a transfer.
struct place {
    enum memory_kind kind;
    uint32_t name;
    VkDeviceSize buffer_bytes;
    struct image_shape shape;
};

// How a kind of region gives its size in an image.
typedef int64_t region_measure(const struct image_shape *shape, const void *region);

static struct place buffer_place(VkCommandBuffer commands, VkBuffer buffer)
{
    struct object object = vulkan_object(vulkan_device_of(commands), OBJECT_BUFFER, buffer);
    return (struct place){.kind = object.buffer.kind, .name = object.name, .buffer_bytes = object.buffer.bytes};
}

static struct place image_place(VkCommandBuffer commands, VkImage image)
{
    struct object object = vulkan_object(vulkan_device_of(commands), OBJECT_IMAGE, image);
    return (struct place){.kind = MEMORY_ARRAY, .name = object.name, .shape = object.image};
}

static void begin(VkCommandBuffer buffer, enum event_kind kind, const char *name, int64_t detail, uint32_t target_name,
                  int64_t bytes)
{
    struct commands *commands = vulkan_commands_recording(buffer);
    if (commands)
        vulkan_work_begin(commands, (struct step){.event = kind,
                                                  .name = recorder_name(name),
                                                  .transfer = {bytes, (uint32_t)detail, target_name}});
}

// With no name of its own, it is named after its direction.
static void begin_copy(VkCommandBuffer buffer, const char *name, enum memory_kind from, struct place to, int64_t bytes)
{
    static const struct way {
        const char *name;
        enum copy_direction direction;
    } ways[2][2] = {
        {{"Memcpy DtoD", COPY_DEVICE_TO_DEVICE}, {"Memcpy DtoH", COPY_DEVICE_TO_HOST}},
        {{"Memcpy HtoD", COPY_HOST_TO_DEVICE}, {"Memcpy HtoH", COPY_HOST_TO_HOST}},
    };
    const struct way *way = &ways[from == MEMORY_PINNED || from == MEMORY_PAGEABLE][to.kind == MEMORY_PINNED];
    begin(buffer, EVENT_COPY, name ? name : way->name, copy_detail(way->direction, from, to.kind), to.name, bytes);
}

static int64_t add_bytes(int64_t total, int64_t more)
{
    return total == VALUE_NULL || more == VALUE_NULL ? VALUE_NULL : (int64_t)((uint64_t)total + (uint64_t)more);
}

static int64_t times(int64_t bytes, uint32_t factor)
{
    return bytes == VALUE_NULL ? VALUE_NULL : (int64_t)((uint64_t)bytes * factor);
}

static int64_t layers_bytes(const struct image_shape *shape, VkImageSubresourceLayers layers, VkExtent3D extent)
{
    if (layers.layerCount == VK_REMAINING_ARRAY_LAYERS)
        layers.layerCount = shape->layers - layers.baseArrayLayer;
    // A copy from layers to the slices of a 3D image gives their number both ways.
    if (shape->extent.depth == 1)
        extent.depth = 1;
    return times(times(vulkan_format_bytes(shape->format, layers.aspectMask, extent), layers.layerCount),
                 shape->samples);
}

static int64_t measure_buffer_image(const struct image_shape *shape, const void *region)
{
    struct {
        VkImageSubresourceLayers layers;
        VkOffset3D offset;
        VkExtent3D extent;
    } part;
    memcpy(&part, region, sizeof part);
    return layers_bytes(shape, part.layers, part.extent);
}

// A resolve's region has the same members.
static int64_t measure_image_copy(const struct image_shape *shape, const void *region)
{
    VkImageCopy copy;
    memcpy(&copy, region, sizeof copy);
    return layers_bytes(shape, copy.srcSubresource, copy.extent);
}

static uint32_t distance(int32_t a, int32_t b)
{
    return (uint32_t)llabs((long long)a - b);
}

static int64_t measure_blit(const struct image_shape *shape, const void *region)
{
    struct {
        VkImageSubresourceLayers layers;
        VkOffset3D a, b;
    } part;
    memcpy(&part, region, sizeof part);
    VkExtent3D extent = {distance(part.a.x, part.b.x), distance(part.a.y, part.b.y), distance(part.a.z, part.b.z)};
    return layers_bytes(shape, part.layers, extent);
}

static int64_t measure_size(const struct image_shape *shape, const void *region)
{
    (void)shape;
    return *(const int64_t *)region;
}

static int64_t total_bytes(struct regions regions, region_measure *measure, const struct image_shape *shape)
{
    int64_t total = 0;
    for (uint32_t i = 0; i < regions.count; i++)
        total = add_bytes(total, measure(shape, (const char *)regions.array + i * regions.stride + regions.offset));
    return total;
}

void vulkan_copy_buffer(VkCommandBuffer buffer, VkBuffer from, VkBuffer to, struct regions sizes)
{
    begin_copy(buffer, NULL, buffer_place(buffer, from).kind, buffer_place(buffer, to),
               total_bytes(sizes, measure_size, NULL));
}

void vulkan_copy_to_image(VkCommandBuffer buffer, VkBuffer from, VkImage to, struct regions regions)
{
    struct place image = image_place(buffer, to);
    begin_copy(buffer, NULL, buffer_place(buffer, from).kind, image,
               total_bytes(regions, measure_buffer_image, &image.shape));
}

void vulkan_copy_from_image(VkCommandBuffer buffer, VkImage from, VkBuffer to, struct regions regions)
{
    struct place image = image_place(buffer, from);
    begin_copy(buffer, NULL, MEMORY_ARRAY, buffer_place(buffer, to),
               total_bytes(regions, measure_buffer_image, &image.shape));
}

void vulkan_copy_image(VkCommandBuffer buffer, VkImage from, VkImage to, struct regions regions)
{
    struct place image = image_place(buffer, from);
    begin_copy(buffer, NULL, MEMORY_ARRAY, image_place(buffer, to),
               total_bytes(regions, measure_image_copy, &image.shape));
}

void vulkan_blit(VkCommandBuffer buffer, VkImage to, struct regions regions)
{
    struct place image = image_place(buffer, to);
    begin_copy(buffer, "Blit", MEMORY_ARRAY, image, total_bytes(regions, measure_blit, &image.shape));
}

void vulkan_resolve(VkCommandBuffer buffer, VkImage to, struct regions regions)
{
    struct place image = image_place(buffer, to);
    begin_copy(buffer, "Resolve", MEMORY_ARRAY, image, total_bytes(regions, measure_image_copy, &image.shape));
}

void vulkan_update_buffer(VkCommandBuffer buffer, VkBuffer to, VkDeviceSize size)
{
    begin_copy(buffer, NULL, MEMORY_PAGEABLE, buffer_place(buffer, to), (int64_t)size);
}

void vulkan_other_copy(VkCommandBuffer buffer, const char *name)
{
    begin(buffer, EVENT_COPY, name, copy_detail(COPY_UNKNOWN, MEMORY_UNKNOWN, MEMORY_UNKNOWN), 0, VALUE_NULL);
}

void vulkan_fill_buffer(VkCommandBuffer buffer, VkBuffer to, VkDeviceSize offset, VkDeviceSize size)
{
    struct place place = buffer_place(buffer, to);
    int64_t rest = place.buffer_bytes > offset ? (int64_t)((place.buffer_bytes - offset) / 4 * 4) : VALUE_NULL;
    begin(buffer, EVENT_FILL, "Memset", 0, place.name, size == VK_WHOLE_SIZE ? rest : (int64_t)size);
}

static uint32_t at_level(uint32_t size, uint32_t level)
{
    return size >> level ? size >> level : 1;
}

static int64_t range_bytes(const struct image_shape *shape, const VkImageSubresourceRange *range)
{
    uint32_t end =
        range->levelCount == VK_REMAINING_MIP_LEVELS ? shape->levels : range->baseMipLevel + range->levelCount;
    int64_t total = shape->levels ? 0 : VALUE_NULL;
    for (uint32_t level = range->baseMipLevel; level < end && level < LEVELS_MAX; level++) {
        VkImageSubresourceLayers layers = {range->aspectMask, level, range->baseArrayLayer, range->layerCount};
        VkExtent3D extent = {at_level(shape->extent.width, level), at_level(shape->extent.height, level),
                             at_level(shape->extent.depth, level)};
        total = add_bytes(total, layers_bytes(shape, layers, extent));
    }
    return total;
}

void vulkan_clear_image(VkCommandBuffer buffer, VkImage to, uint32_t count, const VkImageSubresourceRange *ranges)
{
    struct place image = image_place(buffer, to);
    int64_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        total = add_bytes(total, range_bytes(&image.shape, &ranges[i]));
    begin(buffer, EVENT_FILL, "Clear", 0, image.name, total);
}
