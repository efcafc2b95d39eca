// What the layer keeps for a device and its queues.
#ifndef INJECT_VULKAN_DEVICE_H
#define INJECT_VULKAN_DEVICE_H

#include "base/array.h"
#include "inject/common/handle_map.h"
#include "inject/common/overdue.h"
#include "inject/vulkan/chain.h"
#include "inject/vulkan/clock.h"
#include "inject/vulkan/untimed.h"

#include <pthread.h>
#include <semaphore.h>

#define FAMILIES_MAX 32

struct device_request;

// How a queue family's work is timed.
struct family {
    enum untimed_cause untimed;
    bool reads_on_host; // the host resets and reads its queries, and not commands in the same batch
    uint64_t mask;      // the valid bits of its timestamps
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
    OBJECT_SHADER,
    OBJECT_POOL,
    OBJECT_OPERATION,
    OBJECT_QUERY_POOL,
    OBJECT_KIND_COUNT
};

// A time on the device's clock, or why there is none. The edges of a batch also have one on the host's, which for a
// batch that was watched is all there is.
struct moment {
    uint64_t ns; // or DEVICE_TIME_NONE
    enum untimed_cause untimed;
    uint64_t ticks;
};

struct open_label {
    uint32_t name;
    struct moment start;
    int64_t correlation; // VALUE_NULL until a submission has run inside it
};
typedef ARRAY(struct open_label) label_stack;

// See watcher.h.
struct watcher {
    VkSemaphore semaphore;
    uint64_t last_value;              // that a batch was given to signal
    _Atomic uint64_t submitted_value; // the last that the driver has accepted
    sem_t wake_up;
    pthread_t thread;
    atomic_bool is_running, must_stop;
};

struct vulkan_queue {
    struct vulkan_device *device;
    VkQueue _Atomic handle; // NULL until the program asks for it
    uint32_t family, index;
    VkDeviceQueueCreateFlags flags;
    _Atomic uint32_t track;

    // Held through each submit, since a queue may be one that several threads submit to at once.
    pthread_mutex_t lock;
    VkCommandPool pool;
    struct batch_probe *oldest_probe, *newest_probe, *spare_probes;
    size_t unfenced_cost;
    bool skipped; // a submission passed unseen, as while the capture is paused
    bool last_was_watched;
    struct watcher watcher;

    // Under the collector's lock.
    struct submission *oldest, *newest;
    uint64_t collected_count;
    struct head_watch head_watch;
    label_stack queue_labels, command_labels;
    ARRAY(uint64_t) pass_shaders;   // of the render pass that is being replayed
    struct device_times last_times; // of the last batch that was recorded
    struct moment last_end;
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
    uint64_t identity;                        // a hash that is the same whenever this GPU is opened
    struct family families[FAMILIES_MAX + 1]; // the last stands for all beyond
    uint64_t widest_mask;
    bool can_calibrate;
    bool times_commands; // or else only batches
    bool watches_batches;
    atomic_bool has_unknown_commands;
    struct counting *counting; // NULL unless counters are collected

    // Under the objects' lock.
    struct handle_map objects[OBJECT_KIND_COUNT], command_buffers;
    struct handle_map format_texts;
    struct slab *slabs;
    struct block *spare_blocks;

    // Under the collector's lock.
    struct vulkan_device *next;
    struct vulkan_clock clock;
    struct calibration calibration;
    struct handle_map pass_names;

    size_t queue_count;
    struct vulkan_queue queues[];
};

// Adds what timing needs to the request. If the device is then not created, discard the result.
struct vulkan_device *vulkan_device_new(const struct owner *instance, VkPhysicalDevice physical,
                                        struct device_request *request);
void vulkan_device_discard(struct vulkan_device *device); // takes NULL
void vulkan_device_start(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical);
void vulkan_device_end(struct vulkan_device *device);

HOT struct vulkan_device *vulkan_device_of(const void *handle)
{
    return vulkan_owner(handle)->device;
}

static inline const struct family *vulkan_family(const struct vulkan_device *device, uint32_t index)
{
    return &device->families[index < FAMILIES_MAX ? index : FAMILIES_MAX];
}

#endif
