#include "inject/vulkan/device.h"

#include "inject/vulkan/blocks.h"
#include "inject/vulkan/collector.h"
#include "inject/vulkan/commands.h"
#include "inject/vulkan/objects.h"
#include "inject/vulkan/probes.h"
#include "inject/vulkan/requests.h"

#include <stdio.h>

#define PHYSICAL_DEVICES_MAX 64
#define NVIDIA_VENDOR_ID 0x10de

static enum timing best_timing(const VkQueueFamilyProperties *family)
{
    if (!family->timestampValidBits)
        return TIMING_NONE;
    if (family->queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT))
        return TIMING_ON_DEVICE;
    return family->queueFlags & VK_QUEUE_TRANSFER_BIT ? TIMING_ON_HOST : TIMING_NONE;
}

static void choose_timing(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical,
                          struct device_request *request)
{
    // The members of a group each have a clock and a copy of every query.
    const VkDeviceGroupDeviceCreateInfo *group =
        vulkan_structure(request->info.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
    if (group && group->physicalDeviceCount > 1)
        return;
    VkPhysicalDeviceProperties properties;
    VkQueueFamilyProperties families[FAMILIES_MAX];
    uint32_t count = FAMILIES_MAX, valid_bits = 64;
    instance->below.vkGetPhysicalDeviceProperties(physical, &properties);
    instance->below.vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    bool needs_host_reset = false;
    for (size_t i = 0; i < device->queue_count; i++) {
        uint32_t family = device->queues[i].family;
        if (family >= count || best_timing(&families[family]) == TIMING_NONE)
            continue;
        device->timing[family] = best_timing(&families[family]);
        needs_host_reset |= device->timing[family] == TIMING_ON_HOST;
        if (families[family].timestampValidBits < valid_bits)
            valid_bits = families[family].timestampValidBits;
    }
    bool has_clock = vulkan_clock_start(&device->clock, properties.limits.timestampPeriod, valid_bits);
    bool has_host_reset = needs_host_reset && vulkan_request_host_reset(request, instance, physical);
    for (size_t family = 0; family < FAMILIES_MAX; family++)
        if (!has_clock || (device->timing[family] == TIMING_ON_HOST && !has_host_reset))
            device->timing[family] = TIMING_NONE;
    device->can_calibrate = has_clock && vulkan_request_calibration(request, instance, physical);
}

struct vulkan_device *vulkan_device_new(const struct owner *instance, VkPhysicalDevice physical,
                                        struct device_request *request)
{
    const VkDeviceQueueCreateInfo *wanted = request->info.pQueueCreateInfos;
    size_t count = 0;
    for (uint32_t i = 0; i < request->info.queueCreateInfoCount; i++)
        count += wanted[i].queueCount;
    struct vulkan_device *device = calloc(1, sizeof *device + count * sizeof *device->queues);
    if (!device)
        return NULL;
    for (uint32_t i = 0; i < request->info.queueCreateInfoCount; i++)
        for (uint32_t index = 0; index < wanted[i].queueCount; index++)
            device->queues[device->queue_count++] = (struct vulkan_queue){.device = device,
                                                                          .family = wanted[i].queueFamilyIndex,
                                                                          .index = index,
                                                                          .flags = wanted[i].flags,
                                                                          .last_correlation = VALUE_NULL};
    instance->below.vkGetPhysicalDeviceMemoryProperties(physical, &device->memory);
    const char *mode = getenv("GPULINE_VULKAN_TIMING");
    device->times_commands = !mode || strcmp(mode, "batches") != 0;
    choose_timing(device, instance, physical, request);
    return device;
}

static int64_t index_in_instance(const struct owner *instance, VkPhysicalDevice physical)
{
    VkPhysicalDevice all[PHYSICAL_DEVICES_MAX];
    uint32_t count = PHYSICAL_DEVICES_MAX;
    if (instance->below.vkEnumeratePhysicalDevices(instance->instance, &count, all) >= 0)
        for (uint32_t i = 0; i < count; i++)
            if (all[i] == physical)
                return i;
    return 0;
}

// A launcher may show each process other devices, so the index serves only where there is no UUID.
static void read_address(const struct owner *instance, VkPhysicalDevice physical, uint32_t device_version,
                         int64_t index, uint64_t address[2])
{
    VkPhysicalDeviceIDProperties ids = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &ids};
    if (instance->api_version >= VK_API_VERSION_1_1 && device_version >= VK_API_VERSION_1_1)
        instance->below.vkGetPhysicalDeviceProperties2(physical, &all);
    memcpy(address, ids.deviceUUID, 2 * sizeof *address);
    if (!address[0] && !address[1])
        address[1] = (uint64_t)index;
}

static const char *type_name(VkPhysicalDeviceType type)
{
    if (type == VK_PHYSICAL_DEVICE_TYPE_OTHER)
        return "custom";
    return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? "cpu" : "gpu";
}

static int64_t local_memory_bytes(const VkPhysicalDeviceMemoryProperties *memory)
{
    uint64_t largest = 0;
    for (uint32_t i = 0; i < memory->memoryHeapCount; i++)
        if ((memory->memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) && memory->memoryHeaps[i].size > largest)
            largest = memory->memoryHeaps[i].size;
    return (int64_t)largest;
}

static uint32_t define_device(const struct vulkan_device *device, const struct owner *instance,
                              VkPhysicalDevice physical)
{
    VkPhysicalDeviceProperties given;
    instance->below.vkGetPhysicalDeviceProperties(physical, &given);
    char version[32], driver[32], identity[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE + 64];
    snprintf(version, sizeof version, "%u.%u.%u", VK_API_VERSION_MAJOR(given.apiVersion),
             VK_API_VERSION_MINOR(given.apiVersion), VK_API_VERSION_PATCH(given.apiVersion));
    uint32_t packed = given.driverVersion;
    if (given.vendorID == NVIDIA_VENDOR_ID) // its fields have other widths
        snprintf(driver, sizeof driver, "%u.%u.%u", packed >> 22, packed >> 14 & 0xff, packed >> 6 & 0xff);
    else
        snprintf(driver, sizeof driver, "%u.%u.%u", packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff);
    const struct arg properties[] = {
        arg_text("api", "vulkan"),
        arg_text("type", type_name(given.deviceType)),
        arg_text("version", version),
        arg_text("driver_version", driver),
        arg_integer("vendor_id", given.vendorID),
        arg_integer("device_id", given.deviceID),
        arg_integer("memory_bytes", local_memory_bytes(&device->memory)),
        arg_integer("shared_memory_per_block", given.limits.maxComputeSharedMemorySize),
        arg_integer("max_threads_per_block", given.limits.maxComputeWorkGroupInvocations),
        arg_real("timestamp_period_ns", given.limits.timestampPeriod),
        arg_text("clock", device->can_calibrate ? "calibrated" : "bounded"),
        arg_text("timing", device->times_commands ? "commands" : "batches"),
    };
    int64_t index = index_in_instance(instance, physical);
    uint64_t address[2];
    read_address(instance, physical, given.apiVersion, index, address);
    snprintf(identity, sizeof identity, "vulkan/%s/%llx-%llx", given.deviceName, (unsigned long long)address[0],
             (unsigned long long)address[1]);
    return recorder_device(identity, index, given.deviceName, properties, COUNT_OF(properties));
}

void vulkan_device_start(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical)
{
    device->can_calibrate = device->can_calibrate && device->below->vkGetCalibratedTimestampsEXT;
    for (size_t family = 0; family < FAMILIES_MAX; family++)
        if (device->timing[family] == TIMING_ON_HOST && !device->below->vkResetQueryPoolEXT)
            device->timing[family] = TIMING_NONE;
    device->id = define_device(device, instance, physical);
    device->process = recorder_process_id();
    vulkan_collector_add_device(device);
}

void vulkan_device_end(struct vulkan_device *device)
{
    vulkan_collector_remove_device(device);
    for (size_t i = 0; i < device->queue_count; i++) {
        vulkan_probes_end(&device->queues[i]);
        free(device->queues[i].queue_labels.items);
        free(device->queues[i].command_labels.items);
    }
    vulkan_commands_end(device);
    vulkan_objects_end(device);
    vulkan_blocks_end(device);
    free(device);
}
