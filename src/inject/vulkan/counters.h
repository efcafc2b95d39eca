// --counters, for one device: pipeline statistics, and the counters of VK_KHR_performance_query. This part owns the
// queries and turns their results into events. measures.h puts them into command buffers.
#ifndef INJECT_VULKAN_COUNTERS_H
#define INJECT_VULKAN_COUNTERS_H

#include "inject/vulkan/device.h"

// Each holds the results of one query of statistics.
#define STATISTICS_SLOTS 16U

enum query_kind {
    QUERY_COMPUTE_STATISTICS,
    QUERY_GRAPHICS_STATISTICS,
    QUERY_PERFORMANCE,
};

// Why a kernel or a render pass lacks some of its counters.
enum unmeasured_cause {
    MEASURED,
    UNMEASURED_UNTIMED,
    UNMEASURED_DEVICE,
    UNMEASURED_NO_QUERY,
    UNMEASURED_PROGRAMS_QUERY,
    UNMEASURED_SHARED_SECONDARY,
    UNMEASURED_DRAWS,
    UNMEASURED_PASS,
    UNMEASURED_RUN_AGAIN,
    UNMEASURED_NAMED_LATE,
    UNMEASURED_CAUSE_COUNT
};

struct query {
    struct query *next_spare;
    struct query_supply *supply;
    atomic_uint references;
    enum query_kind kind;
    VkQueryPool pool;
    uint32_t index;
};

// What the queries of one kernel or render pass gave. A zeroed one is empty.
struct measurement {
    uint64_t statistics[STATISTICS_SLOTS];
    const struct query *performance;
    enum unmeasured_cause lacks_statistics, lacks_performance;
};

// Sets the device's `counting` if counters are wanted, and adds what they need to the request.
void vulkan_counters_request(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical,
                             struct device_request *request);
void vulkan_counters_start(struct vulkan_device *device);
// Also for a device that was not created.
void vulkan_counters_end(struct vulkan_device *device);

// As recorder_name(), for a name that a kernel or a render pass may get, and that --counter-kernel may choose.
uint32_t vulkan_work_name(const char *text);
bool vulkan_counters_choose(uint32_t name);

bool vulkan_counters_want(const struct vulkan_device *device, enum query_kind kind);
// Gives NULL and the cause if there is none. The script that it is added to takes the first reference.
struct query *vulkan_query_take(struct vulkan_device *device, enum query_kind kind, uint32_t family,
                                enum unmeasured_cause *cause);
void vulkan_query_release(struct query *query);

// `results` is for a query of statistics.
void vulkan_measurement_add(struct measurement *measurement, const struct query *query, const uint64_t *results);
// Numbers the kernel or pass, and records its counters if it is chosen. Call it under the collector's lock.
void vulkan_measurement_record(struct vulkan_queue *queue, const struct submission *submission, size_t buffer,
                               const struct measurement *measurement, const struct event *work);

#endif
