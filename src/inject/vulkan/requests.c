#include "inject/vulkan/requests.h"

#define TIME_DOMAINS_MAX 16

static bool add_extension(const char *name, uint32_t *count, const char *const **names, const char ***storage)
{
    for (uint32_t i = 0; i < *count; i++)
        if (!strcmp((*names)[i], name))
            return true;
    const char **longer = malloc((*count + 1) * sizeof *longer);
    if (!longer)
        return false;
    bytes_copy((uint8_t *)longer, *names, *count * sizeof *longer);
    longer[(*count)++] = name;
    free(*storage);
    *names = *storage = longer;
    return true;
}

// Both device extensions depend on this one, which the loader stands in for where a driver lacks it.
void vulkan_widen_instance_request(struct instance_request *request, uint32_t api_version)
{
    if (api_version < VK_API_VERSION_1_1)
        add_extension(VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME, &request->info.enabledExtensionCount,
                      &request->info.ppEnabledExtensionNames, &request->extensions);
}

bool vulkan_device_offers(const struct owner *instance, VkPhysicalDevice physical, const char *name)
{
    uint32_t count = 0;
    instance->below.vkEnumerateDeviceExtensionProperties(physical, NULL, &count, NULL);
    VkExtensionProperties *all = calloc(count + 1, sizeof *all);
    bool offered = false;
    if (all && instance->below.vkEnumerateDeviceExtensionProperties(physical, NULL, &count, all) >= 0)
        for (uint32_t i = 0; i < count && !offered; i++)
            offered = !strcmp(all[i].extensionName, name);
    free(all);
    return offered;
}

static bool add_if_offered(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical,
                           const char *name)
{
    return vulkan_device_offers(instance, physical, name) &&
           add_extension(name, &request->info.enabledExtensionCount, &request->info.ppEnabledExtensionNames,
                         &request->extensions);
}

bool vulkan_request_calibration(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical)
{
    if (!instance->below.vkGetPhysicalDeviceCalibrateableTimeDomainsEXT ||
        !add_if_offered(request, instance, physical, VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME))
        return false;
    VkTimeDomainEXT domains[TIME_DOMAINS_MAX];
    uint32_t count = TIME_DOMAINS_MAX;
    if (instance->below.vkGetPhysicalDeviceCalibrateableTimeDomainsEXT(physical, &count, domains) < 0)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (domains[i] == VK_TIME_DOMAIN_DEVICE_EXT)
            return true;
    return false;
}

// Where a structure keeps a feature's flag.
struct flag {
    VkStructureType type;
    size_t offset;
};
#define FLAG_IN(type, structure, member)                                                                               \
    ((struct flag){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, offsetof(structure, member)})

// For a structure that the chain has.
static bool set_flag(struct device_request *request, struct flag flag)
{
    if (*(const VkBool32 *)((const char *)vulkan_structure(request->info.pNext, flag.type) + flag.offset))
        return true;
    char *copy = vulkan_structure_to_change(&request->info.pNext, flag.type, &request->copies);
    if (copy)
        memcpy(copy + flag.offset, &(VkBool32){VK_TRUE}, sizeof(VkBool32));
    return copy != NULL;
}

static void prepend(struct device_request *request, void *structure)
{
    ((VkBaseInStructure *)structure)->pNext = request->info.pNext;
    request->info.pNext = structure;
}

// A feature that became part of the core has a flag in two structures, and a chain may hold only one of them. `spare`
// is the feature's own structure, which is used if the chain has neither.
static bool switch_on(struct device_request *request, struct flag in_core, struct single_feature *spare,
                      VkStructureType own_type)
{
    if (vulkan_structure(request->info.pNext, in_core.type))
        return set_flag(request, in_core);
    if (vulkan_structure(request->info.pNext, own_type))
        return set_flag(request, (struct flag){own_type, offsetof(struct single_feature, is_on)});
    *spare = (struct single_feature){.head.sType = own_type, .is_on = VK_TRUE};
    prepend(request, spare);
    return true;
}

bool vulkan_request_host_reset(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical)
{
    return add_if_offered(request, instance, physical, VK_EXT_HOST_QUERY_RESET_EXTENSION_NAME) &&
           switch_on(request, FLAG_IN(VULKAN_1_2_FEATURES, VkPhysicalDeviceVulkan12Features, hostQueryReset),
                     &request->host_reset, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES);
}

bool vulkan_request_timelines(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical)
{
    return add_if_offered(request, instance, physical, VK_KHR_TIMELINE_SEMAPHORE_EXTENSION_NAME) &&
           switch_on(request, FLAG_IN(VULKAN_1_2_FEATURES, VkPhysicalDeviceVulkan12Features, timelineSemaphore),
                     &request->timelines, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES);
}

bool vulkan_request_statistics(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical)
{
    VkPhysicalDeviceFeatures offered;
    instance->below.vkGetPhysicalDeviceFeatures(physical, &offered);
    if (!offered.pipelineStatisticsQuery)
        return false;
    if (vulkan_structure(request->info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2))
        return set_flag(request, FLAG_IN(FEATURES_2, VkPhysicalDeviceFeatures2, features.pipelineStatisticsQuery));
    if (request->info.pEnabledFeatures)
        request->features = *request->info.pEnabledFeatures;
    request->features.pipelineStatisticsQuery = VK_TRUE;
    request->info.pEnabledFeatures = &request->features;
    return true;
}

bool vulkan_request_performance(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical)
{
    const struct flag flag = FLAG_IN(PERFORMANCE_QUERY_FEATURES_KHR, VkPhysicalDevicePerformanceQueryFeaturesKHR,
                                     performanceCounterQueryPools);
    const VkPhysicalDevicePerformanceQueryFeaturesKHR *given = vulkan_structure(request->info.pNext, flag.type);
    if (given && given->performanceCounterQueryPools) {
        recorder_problem(PROBLEM_COUNTERS_IN_USE, 1, NULL);
        return false;
    }
    if (!instance->below.vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR ||
        !add_if_offered(request, instance, physical, VK_KHR_PERFORMANCE_QUERY_EXTENSION_NAME))
        return false;
    if (given)
        return set_flag(request, flag);
    request->performance = (VkPhysicalDevicePerformanceQueryFeaturesKHR){flag.type, NULL, VK_TRUE, VK_FALSE};
    prepend(request, &request->performance);
    return true;
}
