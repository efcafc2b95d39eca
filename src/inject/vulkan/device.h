// What the layer keeps for a device and its queues.
#ifndef INJECT_VULKAN_DEVICE_H
#define INJECT_VULKAN_DEVICE_H

#include "inject/common/handle_map.h"
#include "inject/common/list.h"
#include "inject/vulkan/chain.h"
#include "inject/vulkan/clock.h"

#define FAMILIES_MAX 32

struct device_request;

// How a queue family's timestamps are reset and read.
enum timing {
    TIMING_NONE,
    TIMING_ON_DEVICE, // by commands in the same batch
    TIMING_ON_HOST,   // a family that only transfers has no such commands
};

enum object_kind {
    OBJECT_MEMORY,
    OBJECT_BUFFER,
    OBJECT_IMAGE,
    OBJECT_VIEW,
    OBJECT_MODULE,
    OBJECT_PIPELINE,
    OBJECT_PASS,
    OBJECT_FRAMEBUFFER,
    OBJECT_POOL,
    OBJECT_KIND_COUNT
};

struct open_label {
    uint32_t name;
    uint64_t start_ns;   // on the device's clock, or DEVICE_TIME_NONE
    int64_t correlation; // VALUE_NULL until a submission has run inside it
};
typedef LIST(struct open_label) label_stack;

struct vulkan_queue {
    struct vulkan_device *device;
    VkQueue _Atomic handle; // NULL until the program asks for it
    uint32_t family, index;
    VkDeviceQueueCreateFlags flags;
    _Atomic uint32_t track;

    // Vulkan has the program submit from one thread at a time, so these need no lock.
    VkCommandPool pool;
    struct probe *oldest_probe, *newest_probe, *spare_probes;
    size_t unfenced_cost;
    bool skipped; // a submission passed unseen while the capture was paused

    // Under the collector's lock.
    struct submission *oldest, *newest;
    label_stack queue_labels, command_labels;
    struct device_times last_times; // of the last batch that was recorded
    int64_t last_correlation;
};

struct calibration {
    uint64_t host_ns; // 0 where there is none
    uint64_t device_ns;
    uint64_t after_ticks, before_ticks;
};

struct vulkan_device {
    VkDevice handle;
    const struct functions *below;
    PFN_vkSetDeviceLoaderData adopt; // makes a command buffer of ours known to the layers below
    uint32_t id, process;
    VkPhysicalDeviceMemoryProperties memory;
    enum timing timing[FAMILIES_MAX];
    bool can_calibrate;
    bool times_commands; // or else only batches

    // Under the objects' lock.
    struct handle_map objects[OBJECT_KIND_COUNT], command_buffers;
    struct slab *slabs;
    struct block *spare_blocks;

    // Under the collector's lock.
    struct vulkan_device *next;
    struct vulkan_clock clock;
    struct calibration calibration;

    size_t queue_count;
    struct vulkan_queue queues[];
};

// Adds what timing needs to the request. If the device is then not created, free() the result.
struct vulkan_device *vulkan_device_new(const struct owner *instance, VkPhysicalDevice physical,
                                        struct device_request *request);
void vulkan_device_start(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical);
void vulkan_device_end(struct vulkan_device *device);

HOT struct vulkan_device *vulkan_device_of(const void *handle)
{
    return vulkan_owner(handle)->device;
}

static inline enum timing vulkan_timing_of(const struct vulkan_device *device, uint32_t family)
{
    return family < FAMILIES_MAX ? device->timing[family] : TIMING_NONE;
}

#endif
