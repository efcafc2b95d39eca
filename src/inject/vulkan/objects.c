#include "inject/vulkan/objects.h"

#include "inject/vulkan/commands.h"
#include "inject/vulkan/queues.h"
#include "inject/vulkan/structures.h"

static const struct object no_object;

static void free_object(struct object *object)
{
    if (object)
        free(object->owned);
    free(object);
}

void vulkan_object_add(struct vulkan_device *device, enum object_kind kind, const void *handle,
                       const struct object *object)
{
    struct object *kept = malloc(sizeof *kept);
    if (!kept) {
        free(object->owned);
        return;
    }
    *kept = *object;
    vulkan_lock_objects();
    free_object(handle_map_take(&device->objects[kind], handle));
    if (!handle_map_put(&device->objects[kind], handle, kept))
        free_object(kept);
    vulkan_unlock_objects();
}

struct object vulkan_object(struct vulkan_device *device, enum object_kind kind, const void *handle)
{
    vulkan_lock_objects();
    const struct object *found = handle_map_get(&device->objects[kind], handle);
    struct object copy;
    memcpy(&copy, found ? found : &no_object, sizeof copy);
    vulkan_unlock_objects();
    return copy;
}

void vulkan_object_destroyed(VkDevice handle, enum object_kind kind, const void *object)
{
    vulkan_lock_objects();
    free_object(handle_map_take(&vulkan_device_of(handle)->objects[kind], object));
    vulkan_unlock_objects();
}

void vulkan_objects_end(struct vulkan_device *device)
{
    for (struct handle_map *map = device->objects; map < device->objects + OBJECT_KIND_COUNT; map++) {
        for (size_t i = 0; i < map->capacity; i++)
            free_object(map->slots[i].value);
        free(map->slots);
    }
}

// ---- Names

static void set_name(struct vulkan_device *device, enum object_kind kind, const void *handle, const char *text)
{
    uint32_t name = text && *text ? vulkan_work_name(text) : 0;
    vulkan_lock_objects();
    struct object *object = handle_map_get(&device->objects[kind], handle);
    if (object)
        object->name = name;
    vulkan_unlock_objects();
    if (!object && name)
        vulkan_object_add(device, kind, handle, &(struct object){.name = name});
}

void vulkan_object_named(VkDevice handle, const VkDebugUtilsObjectNameInfoEXT *info)
{
    static const VkObjectType types[] = {
        [OBJECT_MEMORY] = VK_OBJECT_TYPE_DEVICE_MEMORY, [OBJECT_BUFFER] = VK_OBJECT_TYPE_BUFFER,
        [OBJECT_IMAGE] = VK_OBJECT_TYPE_IMAGE,          [OBJECT_VIEW] = VK_OBJECT_TYPE_IMAGE_VIEW,
        [OBJECT_MODULE] = VK_OBJECT_TYPE_SHADER_MODULE, [OBJECT_PIPELINE] = VK_OBJECT_TYPE_PIPELINE,
        [OBJECT_PASS] = VK_OBJECT_TYPE_RENDER_PASS,     [OBJECT_FRAMEBUFFER] = VK_OBJECT_TYPE_FRAMEBUFFER,
        [OBJECT_SHADER] = VK_OBJECT_TYPE_SHADER_EXT,
    };
    struct vulkan_device *device = vulkan_device_of(handle);
    void *object = (void *)(uintptr_t)info->objectHandle;
    const char *text = info->pObjectName;
    for (size_t kind = 0; kind < COUNT_OF(types); kind++)
        if (types[kind] == info->objectType)
            set_name(device, (enum object_kind)kind, object, text);
    if (info->objectType == VK_OBJECT_TYPE_COMMAND_BUFFER) {
        struct commands *commands = vulkan_commands_find(device, object);
        if (commands)
            commands->name = text && *text ? recorder_name(text) : 0;
    } else if (info->objectType == VK_OBJECT_TYPE_QUEUE) {
        struct vulkan_queue *queue = vulkan_queue_find(device, object);
        if (queue && text && *text)
            recorder_name_track(vulkan_queue_track(queue), text);
    }
}

// ---- Memory

static void record_allocation(struct vulkan_device *device, VkDeviceMemory memory, const struct object *object,
                              int64_t flags)
{
    bool on_device = (object->memory.properties & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) != 0;
    struct event event;
    event_begin(&event, EVENT_ALLOCATION);
    event_set(&event, COL_NAME, recorder_name(on_device ? "Device memory" : "Host memory"));
    event_set(&event, COL_LABEL, object->name);
    event_set(&event, COL_FLAGS, flags);
    event_set(&event, COL_VALUE, object->memory.bytes);
    event_set(&event, COL_ID, (int64_t)(uintptr_t)memory);
    event_set(&event, COL_DETAIL, on_device ? MEMORY_DEVICE : MEMORY_PINNED);
    event_set(&event, COL_PEER_TRACK, device->queue_count ? vulkan_queue_track(device->queues) : 0);
    uint64_t ticks = recorder_ticks();
    recorder_event(&event, ticks, ticks);
}

void vulkan_memory_created(VkDevice handle, const VkMemoryAllocateInfo *info, VkDeviceMemory memory)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    const VkMemoryType *type = &device->memory.memoryTypes[info->memoryTypeIndex % VK_MAX_MEMORY_TYPES];
    struct object object = {.memory = {(int64_t)info->allocationSize, type->propertyFlags}};
    record_allocation(device, memory, &object, 0);
    vulkan_object_add(device, OBJECT_MEMORY, memory, &object);
}

void vulkan_memory_freed(VkDevice handle, VkDeviceMemory memory)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    struct object object = vulkan_object(device, OBJECT_MEMORY, memory);
    if (object.memory.bytes)
        record_allocation(device, memory, &object, FLAG_FREE);
    vulkan_object_destroyed(handle, OBJECT_MEMORY, memory);
}

void vulkan_buffer_created(VkDevice handle, const VkBufferCreateInfo *info, VkBuffer buffer)
{
    const uint64_t transfers = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    const VkBufferUsageFlags2CreateInfo *wide =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO);
    uint64_t usage = wide ? wide->usage : info->usage;
    struct object object = {.buffer = {info->size, usage && !(usage & ~transfers), MEMORY_DEVICE}};
    vulkan_object_add(vulkan_device_of(handle), OBJECT_BUFFER, buffer, &object);
}

// Where memory is both the host's and the device's, a buffer that serves only for transfers is the host's side of them.
void vulkan_buffer_bound(VkDevice handle, VkBuffer buffer, VkDeviceMemory memory)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    VkMemoryPropertyFlags properties = vulkan_object(device, OBJECT_MEMORY, memory).memory.properties;
    vulkan_lock_objects();
    struct object *object = handle_map_get(&device->objects[OBJECT_BUFFER], buffer);
    if (object && (properties & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) &&
        (!(properties & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) || object->buffer.only_transfers))
        object->buffer.kind = MEMORY_PINNED;
    vulkan_unlock_objects();
}

void vulkan_buffers_bound(VkDevice handle, uint32_t count, const VkBindBufferMemoryInfo *bindings)
{
    for (uint32_t i = 0; i < count; i++)
        vulkan_buffer_bound(handle, bindings[i].buffer, bindings[i].memory);
}

void vulkan_image_created(VkDevice handle, const VkImageCreateInfo *info, VkImage image)
{
    struct object object = {.image = {info->format, info->extent, info->mipLevels, info->arrayLayers, info->samples}};
    vulkan_object_add(vulkan_device_of(handle), OBJECT_IMAGE, image, &object);
}

void vulkan_view_created(VkDevice handle, const VkImageViewCreateInfo *info, VkImageView view)
{
    struct vulkan_device *device = vulkan_device_of(handle);
    uint32_t samples = vulkan_object(device, OBJECT_IMAGE, info->image).image.samples;
    vulkan_object_add(device, OBJECT_VIEW, view,
                      &(struct object){.image = {.format = info->format, .samples = samples}});
}
