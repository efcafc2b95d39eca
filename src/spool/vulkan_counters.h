// How a counter plan names Vulkan's counters.
#ifndef SPOOL_VULKAN_COUNTERS_H
#define SPOOL_VULKAN_COUNTERS_H

#include <stdint.h>

// A probe's `kind`.
enum vulkan_counter_kind {
    VULKAN_STATISTIC,   // `event` is the position of its VkQueryPipelineStatisticFlagBits
    VULKAN_PERFORMANCE, // of VK_KHR_performance_query; `event` is from its UUID, since each family numbers it anew
};

// The statistics before this one are those of graphics.
#define STATISTIC_OF_COMPUTE 10

static inline uint64_t vulkan_counter_event(const uint8_t uuid[16])
{
    uint64_t event = 0;
    for (int i = 0; i < 16; i++)
        event = event * 257 + uuid[i];
    return event;
}

#endif
