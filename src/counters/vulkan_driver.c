#include "counters/vulkan_driver.h"

#ifdef HAVE_VULKAN

#include "spool/vulkan_counters.h"

#include <dlfcn.h>
#include <stdlib.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define LIST_MAX 64
#define CALL(driver, name) ((PFN_##name)(driver)->find((driver)->instance, #name))

struct vulkan_driver {
    PFN_vkGetInstanceProcAddr find;
    VkInstance instance;
    VkPhysicalDevice device;
    uint32_t family, count;
    VkPerformanceCounterKHR *counters;
    VkPerformanceCounterDescriptionKHR *descriptions;
};

// Returns how many devices there are.
static uint32_t open_instance(struct vulkan_driver *driver, VkPhysicalDevice devices[LIST_MAX])
{
    void *library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    driver->find = library ? (PFN_vkGetInstanceProcAddr)dlsym(library, "vkGetInstanceProcAddr") : NULL;
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    VkInstance instance;
    if (!driver->find || CALL(driver, vkCreateInstance)(&info, NULL, &instance) != VK_SUCCESS)
        return 0;
    driver->instance = instance;
    uint32_t count = LIST_MAX;
    return CALL(driver, vkEnumeratePhysicalDevices)(instance, &count, devices) >= 0 ? count : 0;
}

static bool has_extension(const struct vulkan_driver *driver, VkPhysicalDevice device)
{
    uint32_t count = 0;
    CALL(driver, vkEnumerateDeviceExtensionProperties)(device, NULL, &count, NULL);
    VkExtensionProperties *all = calloc(count + 1, sizeof *all);
    bool found = false;
    if (all && CALL(driver, vkEnumerateDeviceExtensionProperties)(device, NULL, &count, all) >= 0)
        for (uint32_t i = 0; i < count; i++)
            found |= strcmp(all[i].extensionName, VK_KHR_PERFORMANCE_QUERY_EXTENSION_NAME) == 0;
    free(all);
    return found;
}

static uint32_t first_family_that_computes(const struct vulkan_driver *driver)
{
    VkQueueFamilyProperties families[LIST_MAX];
    uint32_t count = LIST_MAX;
    CALL(driver, vkGetPhysicalDeviceQueueFamilyProperties)(driver->device, &count, families);
    for (uint32_t i = 0; i < count; i++)
        if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)
            return i;
    return 0;
}

static bool read_counters(struct vulkan_driver *driver)
{
    PFN_vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR list =
        CALL(driver, vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR);
    driver->family = first_family_that_computes(driver);
    if (!list || list(driver->device, driver->family, &driver->count, NULL, NULL) < 0)
        return false;
    driver->counters = calloc(driver->count + 1, sizeof *driver->counters);
    driver->descriptions = calloc(driver->count + 1, sizeof *driver->descriptions);
    if (!driver->counters || !driver->descriptions)
        return false;
    for (uint32_t i = 0; i < driver->count; i++) {
        driver->counters[i].sType = VK_STRUCTURE_TYPE_PERFORMANCE_COUNTER_KHR;
        driver->descriptions[i].sType = VK_STRUCTURE_TYPE_PERFORMANCE_COUNTER_DESCRIPTION_KHR;
    }
    return list(driver->device, driver->family, &driver->count, driver->counters, driver->descriptions) >= 0;
}

bool vulkan_driver_open(int64_t device, struct vulkan_driver **opened)
{
    struct vulkan_driver *driver = calloc(1, sizeof *driver);
    if (!driver)
        return fail_out_of_memory();
    VkPhysicalDevice devices[LIST_MAX];
    uint32_t count = open_instance(driver, devices);
    for (uint32_t i = 0; i < count && !driver->device; i++)
        if ((device == VULKAN_ANY_DEVICE || device == i) && has_extension(driver, devices[i]))
            driver->device = devices[i];
    if (driver->device && read_counters(driver))
        *opened = driver;
    else
        vulkan_driver_close(driver);
    return device < count ||
           fail("there is no Vulkan device %lld. 'gpuline doctor' lists this machine's.", (long long)device);
}

void vulkan_driver_close(struct vulkan_driver *driver)
{
    if (!driver)
        return;
    if (driver->instance)
        CALL(driver, vkDestroyInstance)(driver->instance, NULL);
    free(driver->counters);
    free(driver->descriptions);
    free(driver);
}

static const char *unit_name(VkPerformanceCounterUnitKHR unit)
{
    static const char *const names[] = {"",       "percent", "nanoseconds", "bytes",   "bytes per second",
                                        "kelvin", "watts",   "volts",       "amperes", "hertz",
                                        "cycles"};
    return (size_t)unit < COUNT_OF(names) ? names[unit] : "";
}

bool vulkan_driver_list(const struct vulkan_driver *driver, bool (*add)(void *, const struct vulkan_counter *),
                        void *context)
{
    for (uint32_t i = 0; i < driver->count; i++) {
        const VkPerformanceCounterDescriptionKHR *texts = &driver->descriptions[i];
        struct vulkan_counter counter = {texts->name, texts->category, texts->description,
                                         unit_name(driver->counters[i].unit),
                                         vulkan_counter_event(driver->counters[i].uuid)};
        if (!add(context, &counter))
            return false;
    }
    return true;
}

bool vulkan_driver_takes_at_once(const struct vulkan_driver *driver, const uint32_t *indices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (driver->counters[indices[i]].scope == VK_PERFORMANCE_COUNTER_SCOPE_COMMAND_BUFFER_KHR)
            return false;
    const VkQueryPoolPerformanceCreateInfoKHR pool = {VK_STRUCTURE_TYPE_QUERY_POOL_PERFORMANCE_CREATE_INFO_KHR, NULL,
                                                      driver->family, (uint32_t)count, indices};
    uint32_t passes = 0;
    CALL(driver, vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR)(driver->device, &pool, &passes);
    return passes == 1;
}

#else

bool vulkan_driver_open(int64_t device, struct vulkan_driver **driver)
{
    (void)driver;
    return device == VULKAN_ANY_DEVICE ||
           fail("this gpuline was built without Vulkan's headers. Install libvulkan-dev, and build again.");
}

void vulkan_driver_close(struct vulkan_driver *driver)
{
    (void)driver;
}

bool vulkan_driver_list(const struct vulkan_driver *driver, bool (*add)(void *, const struct vulkan_counter *),
                        void *context)
{
    (void)driver, (void)add, (void)context;
    return true;
}

bool vulkan_driver_takes_at_once(const struct vulkan_driver *driver, const uint32_t *indices, size_t count)
{
    (void)driver, (void)indices, (void)count;
    return false;
}

#endif
