#include "inject/vulkan/device.h"

#include "dialect/device_address.h"
#include "inject/vulkan/blocks.h"
#include "inject/vulkan/collector.h"
#include "inject/vulkan/commands.h"
#include "inject/vulkan/counters.h"
#include "inject/vulkan/objects.h"
#include "inject/vulkan/pass_names.h"
#include "inject/vulkan/probes.h"
#include "inject/vulkan/requests.h"
#include "inject/vulkan/timestamp_cost.h"
#include "inject/vulkan/watcher.h"

#include <stdio.h>

#define PHYSICAL_DEVICES_MAX 64
#define NVIDIA_VENDOR_ID 0x10de

static bool can_copy_queries(const VkQueueFamilyProperties *family)
{
    return (family->queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)) != 0;
}

static bool has_timestamps(const VkQueueFamilyProperties *family)
{
    return family->timestampValidBits && (can_copy_queries(family) || (family->queueFlags & VK_QUEUE_TRANSFER_BIT));
}

static void time_nothing(struct vulkan_device *device, enum untimed_cause cause)
{
    for (size_t i = 0; i < COUNT_OF(device->families); i++)
        device->families[i].untimed = cause;
}

// Copying results on the device makes it wait for the batch, so that the next cannot overlap it. Where only batches are
// timed the host reads them instead. Not on lavapipe, whose vkGetQueryPoolResults waits until the device is idle.
static bool prefers_host(const struct vulkan_device *device, const VkPhysicalDeviceProperties *properties)
{
    return !device->times_commands && properties->deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
}

static void choose_timing(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical,
                          struct device_request *request)
{
    // The members of a group each have a clock and a copy of every query.
    const VkDeviceGroupDeviceCreateInfo *group =
        vulkan_structure(request->info.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
    bool is_group = group && group->physicalDeviceCount > 1;
    time_nothing(device, is_group ? UNTIMED_DEVICE_GROUP : UNTIMED_QUEUE);
    VkPhysicalDeviceProperties properties;
    instance->below.vkGetPhysicalDeviceProperties(physical, &properties);
    if (is_group || !vulkan_clock_start(&device->clock, properties.limits.timestampPeriod))
        return;
    VkQueueFamilyProperties families[FAMILIES_MAX];
    uint32_t count = FAMILIES_MAX;
    instance->below.vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (size_t i = 0; i < device->queue_count; i++) {
        uint32_t index = device->queues[i].family;
        if (index >= count || !has_timestamps(&families[index]))
            continue;
        struct family *family = &device->families[index];
        bool needs_host = !can_copy_queries(&families[index]);
        family->reads_on_host =
            (needs_host || prefers_host(device, &properties)) && vulkan_request_host_reset(request, instance, physical);
        family->untimed = needs_host && !family->reads_on_host ? UNTIMED_NO_HOST_RESET : TIMED;
        family->mask = vulkan_clock_mask(families[index].timestampValidBits);
        device->widest_mask |= family->mask;
    }
    device->watches_batches = !device->times_commands && properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU &&
                              vulkan_request_timelines(request, instance, physical);
    device->can_calibrate = vulkan_request_calibration(request, instance, physical);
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
                                                                          .lock = PTHREAD_MUTEX_INITIALIZER,
                                                                          .last_correlation = VALUE_NULL};
    instance->below.vkGetPhysicalDeviceMemoryProperties(physical, &device->memory);
    const char *mode = getenv("GPULINE_VULKAN_TIMING");
    device->times_commands = !mode || strcmp(mode, "batches") != 0;
    choose_timing(device, instance, physical, request);
    vulkan_counters_request(device, instance, physical, request);
    return device;
}

void vulkan_device_discard(struct vulkan_device *device)
{
    if (device)
        vulkan_counters_end(device);
    free(device);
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

struct device_address {
    uint64_t words[2]; // of its identity
    char pci[PCI_ADDRESS_SIZE], uuid[UUID_TEXT_SIZE];
};

// A launcher may show each process other devices, so the index serves only where there is no UUID. An instance of
// Vulkan 1.0 has the query through the extension that we add.
static struct device_address read_address(const struct owner *instance, VkPhysicalDevice physical,
                                          const VkPhysicalDeviceProperties *given, int64_t index)
{
    bool is_core = instance->api_version >= VK_API_VERSION_1_1 && given->apiVersion >= VK_API_VERSION_1_1;
    PFN_vkGetPhysicalDeviceProperties2 query =
        is_core ? instance->below.vkGetPhysicalDeviceProperties2 : instance->below.vkGetPhysicalDeviceProperties2KHR;
    VkPhysicalDevicePCIBusInfoPropertiesEXT bus = {.sType =
                                                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
    void *chain = vulkan_device_offers(instance, physical, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME) ? &bus : NULL;
    VkPhysicalDeviceIDProperties ids = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES, .pNext = chain};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = is_core ? &ids : chain};
    if (query && all.pNext && (is_core || instance->api_version < VK_API_VERSION_1_1))
        query(physical, &all);
    struct device_address address = {0};
    memcpy(address.words, ids.deviceUUID, sizeof address.words);
    if (!address.words[0] && !address.words[1])
        address.words[1] = (uint64_t)index;
    pci_address_write(address.pci, bus.pciDomain, bus.pciBus, bus.pciDevice, bus.pciFunction);
    if (given->deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU)
        uuid_write(address.uuid, "", ids.deviceUUID);
    return address;
}

// Leaves out those that are null or empty. Gives the number that are left.
static size_t keep_known(struct arg *properties, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (properties[i].type == ARG_TEXT ? properties[i].text.size != 0 : properties[i].number != VALUE_NULL)
            properties[kept++] = properties[i];
    return kept;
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

static void define_device(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical)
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
    int64_t index = index_in_instance(instance, physical);
    struct device_address address = read_address(instance, physical, &given, index);
    struct arg properties[] = {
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
        arg_text("batch_timer", device->watches_batches ? "host" : "device"),
        arg_integer("timestamp_cost_ns", vulkan_measure_timestamp_cost(device)),
        arg_text(PROPERTY_PCI_ADDRESS, address.pci),
        arg_text(PROPERTY_UUID, address.uuid),
    };
    snprintf(identity, sizeof identity, "vulkan/%s/%llx-%llx", given.deviceName, (unsigned long long)address.words[0],
             (unsigned long long)address.words[1]);
    device->identity = hash_text(HASH_START, identity);
    device->id =
        recorder_device(identity, index, given.deviceName, properties, keep_known(properties, COUNT_OF(properties)));
}

void vulkan_device_start(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical)
{
    device->can_calibrate = device->can_calibrate && device->below->vkGetCalibratedTimestampsEXT;
    for (struct family *family = device->families; family < device->families + FAMILIES_MAX; family++)
        if (family->reads_on_host && !device->below->vkResetQueryPoolEXT)
            family->untimed = UNTIMED_NO_HOST_RESET;
    device->watches_batches = device->watches_batches && device->below->vkWaitSemaphoresKHR;
    define_device(device, instance, physical);
    vulkan_counters_start(device);
    device->process = recorder_process_id();
    vulkan_collector_add_device(device);
}

void vulkan_device_end(struct vulkan_device *device)
{
    vulkan_collector_remove_device(device);
    for (size_t i = 0; i < device->queue_count; i++) {
        vulkan_watcher_end(&device->queues[i]);
        vulkan_probes_end(&device->queues[i]);
        free(device->queues[i].queue_labels.items);
        free(device->queues[i].command_labels.items);
        free(device->queues[i].pass_shaders.items);
    }
    vulkan_commands_end(device);
    vulkan_objects_end(device);
    vulkan_pass_names_end(device);
    vulkan_blocks_end(device);
    vulkan_device_discard(device);
}
