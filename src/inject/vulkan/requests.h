// What the layer adds to the program's requests for an instance and a device. The caller frees `extensions` and
// `copies`.
#ifndef INJECT_VULKAN_REQUESTS_H
#define INJECT_VULKAN_REQUESTS_H

#include "inject/vulkan/structures.h"

#include <stdlib.h>

struct instance_request {
    VkInstanceCreateInfo info;
    const char **extensions;
};

// The layout of any structure for one feature.
struct single_feature {
    VkBaseInStructure head;
    VkBool32 is_on;
};

struct device_request {
    VkDeviceCreateInfo info;
    const char **extensions;
    struct single_feature host_reset, timelines;
    VkPhysicalDeviceFeatures features;
    VkPhysicalDevicePerformanceQueryFeaturesKHR performance;
    struct chain_copies copies;
};

void vulkan_widen_instance_request(struct instance_request *request, uint32_t api_version);

bool vulkan_device_offers(const struct owner *instance, VkPhysicalDevice physical, const char *name);

// These return whether the device will have the feature.
bool vulkan_request_calibration(struct device_request *request, const struct owner *instance,
                                VkPhysicalDevice physical);
bool vulkan_request_host_reset(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical);
bool vulkan_request_timelines(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical);
bool vulkan_request_statistics(struct device_request *request, const struct owner *instance, VkPhysicalDevice physical);
// False also if the program itself uses performance queries.
bool vulkan_request_performance(struct device_request *request, const struct owner *instance,
                                VkPhysicalDevice physical);

#endif
