#include "inject/vulkan/counters.h"

#include "inject/counters/collection.h"
#include "inject/vulkan/requests.h"
#include "inject/vulkan/submission.h"
#include "spool/vulkan_counters.h"

#define STATISTICS_PER_POOL 256U
// A command buffer may use only one pool of these, so a queue family has one, and it cannot grow.
#define PERFORMANCE_QUERIES 8192U
#define PROFILING_LOCK_WAIT_NS UINT64_C(2000000000)

struct query_pool {
    struct query_pool *next;
    VkQueryPool handle;
    struct query queries[];
};

// Under the objects' lock.
struct query_supply {
    struct query_pool *pools;
    struct query *spare;
};

// The wanted performance counters, as one queue family has them.
struct family_counters {
    uint32_t count;
    uint32_t *indices;
    struct counter_place {
        size_t probe;
        VkPerformanceCounterStorageKHR storage;
    } * places;
    struct query_supply supply;
};

struct counting {
    bool wants[QUERY_PERFORMANCE + 1];
    bool has_statistics, has_performance, holds_lock;
    struct query_supply statistics[QUERY_PERFORMANCE];
    struct family_counters families[FAMILIES_MAX];
};

static const char *const skipped_messages[] = {
    [UNMEASURED_UNTIMED] = "Vulkan work that gpuline could not time has no counters either, for the same cause.",
    [UNMEASURED_DEVICE] =
        "A Vulkan device or queue of the program does not offer these counters in one pass. Name that "
        "device with --device vulkan:NUMBER, and see 'gpuline counters list' for it.",
    [UNMEASURED_NO_QUERY] =
        "gpuline ran out of Vulkan queries for counters. Choose fewer kernels with --counter-kernel.",
    [UNMEASURED_PROGRAMS_QUERY] =
        "Vulkan allows one query of pipeline statistics at a time, and the program had its own "
        "open. Turn that off to get gpuline's.",
    [UNMEASURED_SHARED_SECONDARY] = "gpuline cannot collect counters in a Vulkan command buffer for simultaneous use "
                                    "that is a secondary or resumes a render pass. Drop that flag.",
    [UNMEASURED_DRAWS] =
        "gpuline has no pipeline statistics for a render pass with multiview, mesh shaders or generated "
        "commands. Leave it out with --counter-kernel.",
    [UNMEASURED_PASS] =
        "Vulkan's performance counters cannot cover a render pass that is suspended, or has secondaries "
        "or several subpasses. Leave it out with --counter-kernel.",
    [UNMEASURED_RUN_AGAIN] = "A Vulkan command buffer was submitted again before its performance counters could be "
                             "read. Wait for each run before the next.",
    [UNMEASURED_NAMED_LATE] = "A Vulkan pipeline got the name that --counter-kernel chooses only after its commands "
                              "were recorded. Name it sooner.",
};
_Static_assert(COUNT_OF(skipped_messages) == UNMEASURED_CAUSE_COUNT, "a message for each cause");

static const struct collection *plan(void)
{
    return collection_for(COLLECTOR_VULKAN);
}

// ---- Devices

static void free_family(struct family_counters *family)
{
    free(family->indices);
    free(family->places);
    *family = (struct family_counters){0};
}

static void match_counters(struct family_counters *family, const VkPerformanceCounterKHR *offered, uint32_t count)
{
    for (size_t probe = 0; probe < plan()->probe_count; probe++) {
        const struct probe *wanted = &plan()->probes[probe];
        for (uint32_t i = 0; wanted->kind == VULKAN_PERFORMANCE && i < count; i++) {
            if (vulkan_counter_event(offered[i].uuid) != wanted->event)
                continue;
            family->indices[family->count] = i;
            family->places[family->count++] = (struct counter_place){probe, offered[i].storage};
            break;
        }
    }
}

static size_t count_probes(enum vulkan_counter_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < plan()->probe_count; i++)
        count += plan()->probes[i].kind == kind;
    return count;
}

static VkQueryPoolPerformanceCreateInfoKHR describe_pool(const struct counting *counting, uint32_t family)
{
    return (VkQueryPoolPerformanceCreateInfoKHR){VK_STRUCTURE_TYPE_QUERY_POOL_PERFORMANCE_CREATE_INFO_KHR, NULL, family,
                                                 counting->families[family].count, counting->families[family].indices};
}

// Leaves the family with none unless it has them all, in one pass.
static void find_counters(struct counting *counting, const struct functions *below, VkPhysicalDevice physical,
                          uint32_t index)
{
    struct family_counters *family = &counting->families[index];
    uint32_t count = 0, passes = 0;
    below->vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR(physical, index, &count, NULL, NULL);
    VkPerformanceCounterKHR *offered = calloc(count + 1, sizeof *offered);
    family->indices = calloc(plan()->probe_count, sizeof *family->indices);
    family->places = calloc(plan()->probe_count, sizeof *family->places);
    for (uint32_t i = 0; offered && i < count; i++)
        offered[i].sType = VK_STRUCTURE_TYPE_PERFORMANCE_COUNTER_KHR;
    if (offered && family->indices && family->places &&
        below->vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR(physical, index, &count, offered,
                                                                               NULL) >= 0)
        match_counters(family, offered, count);
    free(offered);
    const VkQueryPoolPerformanceCreateInfoKHR pool = describe_pool(counting, index);
    if (family->count == count_probes(VULKAN_PERFORMANCE))
        below->vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR(physical, &pool, &passes);
    if (passes != 1)
        free_family(family);
}

void vulkan_counters_request(struct vulkan_device *device, const struct owner *instance, VkPhysicalDevice physical,
                             struct device_request *request)
{
    if (!plan() || !device->times_commands)
        return;
    struct counting *counting = device->counting = calloc(1, sizeof *counting);
    if (!counting) {
        dispatch_report_skipped(skipped_messages[UNMEASURED_NO_QUERY]);
        return;
    }
    for (const struct probe *probe = plan()->probes; probe < plan()->probes + plan()->probe_count; probe++) {
        enum query_kind of_statistic =
            probe->event == STATISTIC_OF_COMPUTE ? QUERY_COMPUTE_STATISTICS : QUERY_GRAPHICS_STATISTICS;
        counting->wants[probe->kind == VULKAN_PERFORMANCE ? QUERY_PERFORMANCE : of_statistic] = true;
    }
    counting->has_statistics = count_probes(VULKAN_STATISTIC) && vulkan_request_statistics(request, instance, physical);
    counting->has_performance =
        counting->wants[QUERY_PERFORMANCE] && vulkan_request_performance(request, instance, physical);
    for (size_t i = 0; counting->has_performance && i < device->queue_count; i++)
        if (device->queues[i].index == 0 && device->queues[i].family < FAMILIES_MAX &&
            !counting->families[device->queues[i].family].count)
            find_counters(counting, &instance->below, physical, device->queues[i].family);
}

static VkQueryPool create_pool(struct vulkan_device *device, enum query_kind kind, uint32_t family, uint32_t size)
{
    const VkQueryPipelineStatisticFlags of_compute = 1U << STATISTIC_OF_COMPUTE;
    VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryCount = size};
    const VkQueryPoolPerformanceCreateInfoKHR performance = describe_pool(device->counting, family);
    if (kind == QUERY_PERFORMANCE) {
        info.pNext = &performance;
        info.queryType = VK_QUERY_TYPE_PERFORMANCE_QUERY_KHR;
    } else {
        info.queryType = VK_QUERY_TYPE_PIPELINE_STATISTICS;
        info.pipelineStatistics = kind == QUERY_COMPUTE_STATISTICS ? of_compute : of_compute - 1;
    }
    VkQueryPool pool;
    return device->below->vkCreateQueryPool(device->handle, &info, NULL, &pool) ? VK_NULL_HANDLE : pool;
}

static COLD void add_pool(struct vulkan_device *device, struct query_supply *supply, enum query_kind kind,
                          uint32_t family)
{
    uint32_t size = kind == QUERY_PERFORMANCE ? PERFORMANCE_QUERIES : STATISTICS_PER_POOL;
    struct query_pool *pool = malloc(sizeof *pool + size * sizeof *pool->queries);
    if (!pool || !(pool->handle = create_pool(device, kind, family, size))) {
        free(pool);
        return;
    }
    vulkan_lock_objects();
    pool->next = supply->pools;
    supply->pools = pool;
    for (uint32_t i = size; i-- > 0; supply->spare = &pool->queries[i])
        pool->queries[i] = (struct query){supply->spare, supply, 0, kind, pool->handle, i};
    vulkan_unlock_objects();
}

void vulkan_counters_start(struct vulkan_device *device)
{
    struct counting *counting = device->counting;
    if (!counting || !counting->has_performance)
        return;
    const VkAcquireProfilingLockInfoKHR lock = {.sType = VK_STRUCTURE_TYPE_ACQUIRE_PROFILING_LOCK_INFO_KHR,
                                                .timeout = PROFILING_LOCK_WAIT_NS};
    counting->holds_lock = device->below->vkAcquireProfilingLockKHR &&
                           device->below->vkAcquireProfilingLockKHR(device->handle, &lock) == VK_SUCCESS;
    if (!counting->holds_lock)
        recorder_problem(PROBLEM_COUNTERS_LOCK_REFUSED, 1, NULL);
    for (uint32_t i = 0; counting->holds_lock && i < FAMILIES_MAX; i++)
        if (counting->families[i].count)
            add_pool(device, &counting->families[i].supply, QUERY_PERFORMANCE, i);
}

static void free_supply(const struct vulkan_device *device, const struct query_supply *supply)
{
    for (struct query_pool *pool = supply->pools, *next; pool; pool = next) {
        next = pool->next;
        device->below->vkDestroyQueryPool(device->handle, pool->handle, NULL);
        free(pool);
    }
}

void vulkan_counters_end(struct vulkan_device *device)
{
    struct counting *counting = device->counting;
    if (!counting)
        return;
    for (size_t i = 0; i < COUNT_OF(counting->statistics); i++)
        free_supply(device, &counting->statistics[i]);
    for (size_t i = 0; i < FAMILIES_MAX; i++) {
        free_supply(device, &counting->families[i].supply);
        free_family(&counting->families[i]);
    }
    if (counting->holds_lock)
        device->below->vkReleaseProfilingLockKHR(device->handle);
    free(counting);
}

// ---- Names. Steps keep only their ids, so the patterns are tried while the text is at hand.

static struct handle_map chosen_names; // under the objects' lock

uint32_t vulkan_work_name(const char *text)
{
    uint32_t name = recorder_name(text);
    if (name && plan() && plan()->pattern_count && dispatch_name_is_chosen(plan(), text)) {
        vulkan_lock_objects();
        bool kept = handle_map_put(&chosen_names, (void *)(uintptr_t)name, &chosen_names);
        vulkan_unlock_objects();
        if (!kept)
            recorder_count_lost(1);
    }
    return name;
}

bool vulkan_counters_choose(uint32_t name)
{
    vulkan_lock_objects();
    bool is_listed = handle_map_get(&chosen_names, (void *)(uintptr_t)name) != NULL;
    vulkan_unlock_objects();
    return is_listed || !plan()->pattern_count;
}

// ---- Queries

bool vulkan_counters_want(const struct vulkan_device *device, enum query_kind kind)
{
    return device->counting->wants[kind];
}

static struct query *take_spare(struct query_supply *supply)
{
    vulkan_lock_objects();
    struct query *query = supply->spare;
    if (query)
        supply->spare = query->next_spare;
    vulkan_unlock_objects();
    return query;
}

struct query *vulkan_query_take(struct vulkan_device *device, enum query_kind kind, uint32_t family,
                                enum unmeasured_cause *cause)
{
    struct counting *counting = device->counting;
    bool is_performance = kind == QUERY_PERFORMANCE;
    *cause = UNMEASURED_DEVICE;
    if (is_performance ? !counting->holds_lock || !counting->families[family].count : !counting->has_statistics)
        return NULL;
    struct query_supply *supply = is_performance ? &counting->families[family].supply : &counting->statistics[kind];
    struct query *query = take_spare(supply);
    if (!query && !is_performance) {
        add_pool(device, supply, kind, family);
        query = take_spare(supply);
    }
    *cause = query ? MEASURED : UNMEASURED_NO_QUERY;
    return query;
}

void vulkan_query_release(struct query *query)
{
    if (--query->references)
        return;
    vulkan_lock_objects();
    query->next_spare = query->supply->spare;
    query->supply->spare = query;
    vulkan_unlock_objects();
}

// ---- Results

void vulkan_measurement_add(struct measurement *measurement, const struct query *query, const uint64_t *results)
{
    if (query->kind == QUERY_PERFORMANCE)
        measurement->performance = query;
    else if (query->kind == QUERY_COMPUTE_STATISTICS)
        measurement->statistics[STATISTIC_OF_COMPUTE] += results[0];
    for (int i = 0; query->kind == QUERY_GRAPHICS_STATISTICS && i < STATISTIC_OF_COMPUTE; i++)
        measurement->statistics[i] += results[i];
}

static double value_of(VkPerformanceCounterResultKHR result, VkPerformanceCounterStorageKHR storage)
{
    switch (storage) {
    case VK_PERFORMANCE_COUNTER_STORAGE_INT32_KHR:
        return result.int32;
    case VK_PERFORMANCE_COUNTER_STORAGE_INT64_KHR:
        return (double)result.int64;
    case VK_PERFORMANCE_COUNTER_STORAGE_UINT32_KHR:
        return result.uint32;
    case VK_PERFORMANCE_COUNTER_STORAGE_UINT64_KHR:
        return (double)result.uint64;
    case VK_PERFORMANCE_COUNTER_STORAGE_FLOAT32_KHR:
        return result.float32;
    default:
        return result.float64;
    }
}

// Few drivers can copy these results on the device, so they stay in the query, where a later run would replace them.
static enum unmeasured_cause read_performance(const struct vulkan_queue *queue, const struct submitted *run,
                                              const struct query *query, double *values)
{
    const struct vulkan_device *device = queue->device;
    const struct family_counters *family = &device->counting->families[queue->family];
    VkPerformanceCounterResultKHR *results = calloc(family->count, sizeof *results);
    size_t size = family->count * sizeof *results;
    enum unmeasured_cause cause = UNMEASURED_NO_QUERY;
    if (results && run->script->submit_count == run->ordinal &&
        !device->below->vkGetQueryPoolResults(device->handle, query->pool, query->index, 1, size, results, size, 0))
        cause = MEASURED;
    if (run->script->submit_count != run->ordinal)
        cause = UNMEASURED_RUN_AGAIN;
    for (uint32_t i = 0; !cause && i < family->count; i++)
        values[family->places[i].probe] = value_of(results[i], family->places[i].storage);
    free(results);
    return cause;
}

void vulkan_measurement_record(struct vulkan_queue *queue, const struct submission *submission, size_t buffer,
                               const struct measurement *measurement, const struct event *work)
{
    const struct collection *collection = plan();
    struct dispatch dispatch = dispatch_count(collection, vulkan_counters_choose((uint32_t)event_get(work, COL_NAME)));
    if (!dispatch.is_chosen)
        return;
    double *values = dispatch_new_values(collection);
    enum unmeasured_cause lacks_statistics = count_probes(VULKAN_STATISTIC) ? measurement->lacks_statistics : MEASURED;
    enum unmeasured_cause lacks_performance =
        count_probes(VULKAN_PERFORMANCE) ? measurement->lacks_performance : MEASURED;
    for (size_t i = 0; values && !lacks_statistics && i < collection->probe_count; i++)
        if (collection->probes[i].kind == VULKAN_STATISTIC)
            values[i] = (double)measurement->statistics[collection->probes[i].event % STATISTICS_SLOTS];
    if (values && !lacks_performance && measurement->performance) {
        lacks_performance = read_performance(queue, &submission->buffers[buffer], measurement->performance, values);
        collection_report_serialised();
    }
    enum unmeasured_cause cause = lacks_statistics ? lacks_statistics : lacks_performance;
    if (cause || !values)
        dispatch_report_skipped(skipped_messages[values ? cause : UNMEASURED_NO_QUERY]);
    dispatch_record(collection, &dispatch, work, submission->entry_ticks, values);
    free(values);
}
