// VK_KHR_performance_query, for the fake layer. It aborts where the specification's rules are broken.
//
// Counters belong to one of two units, and a pass holds two counters of one unit, as on Intel's GPUs it holds one set
// of metrics. Values are worked out from the commands between a query's beginning and its end. One thread only.
#include "fake_layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNTERS (sizeof counters / sizeof *counters)
#define ACTIONS_MAX 4096
#define QUERIES_MAX 16384
#define RULE(condition) ((condition) ? (void)0 : (fprintf(stderr, "broken: %s\n", #condition), abort()))
#define STORAGE(name) VK_PERFORMANCE_COUNTER_STORAGE_##name##_KHR
#define SCOPE(name) VK_PERFORMANCE_COUNTER_SCOPE_##name##_KHR

static const struct {
    const char *name, *unit;
    VkPerformanceCounterStorageKHR storage;
    VkPerformanceCounterScopeKHR scope;
} counters[] = {
    {"Groups launched", "Compute", STORAGE(UINT64), SCOPE(COMMAND)},
    {"Draws, all kinds", "Graphics", STORAGE(UINT32), SCOPE(RENDER_PASS)},
    {"Quarter groups (%)", "Compute", STORAGE(FLOAT32), SCOPE(COMMAND)},
    {"Groups owed", "Compute", STORAGE(INT32), SCOPE(COMMAND)},
    {"Whole buffer", "Graphics", STORAGE(FLOAT64), SCOPE(COMMAND_BUFFER)},
};

struct tally {
    uint32_t groups, draws;
};

static bool is_enabled, holds_lock;
static struct {
    uint32_t count, indices[COUNTERS];
    struct {
        enum {
            UNDEFINED,
            RESET,
            AVAILABLE
        } state;
        struct tally tally;
    } queries[QUERIES_MAX];
} only_pool;
#define POOL ((VkQueryPool)&only_pool)

// What command buffers will do to queries once they are submitted.
static struct action {
    VkCommandBuffer buffer;
    uint32_t query;
    bool resets;
    struct tally tally;
} actions[ACTIONS_MAX];
static size_t action_count;
static struct action *open_query;
static bool in_pass;

void performance_device_created(const VkDeviceCreateInfo *info)
{
    const VkPhysicalDevicePerformanceQueryFeaturesKHR *features =
        structure_in(info->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PERFORMANCE_QUERY_FEATURES_KHR);
    for (uint32_t i = 0; features && features->performanceCounterQueryPools && i < info->enabledExtensionCount; i++)
        is_enabled |= !strcmp(info->ppEnabledExtensionNames[i], VK_KHR_PERFORMANCE_QUERY_EXTENSION_NAME);
}

static VkResult fake_vkEnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer, uint32_t *count,
                                                          VkExtensionProperties *all)
{
    VkResult result = list_extensions_below(physical, layer, count, all);
    if (all)
        all[*count] = (VkExtensionProperties){VK_KHR_PERFORMANCE_QUERY_EXTENSION_NAME, 1};
    ++*count;
    return result;
}

static VkResult
fake_vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR(VkPhysicalDevice physical, uint32_t family,
                                                                     uint32_t *count, VkPerformanceCounterKHR *all,
                                                                     VkPerformanceCounterDescriptionKHR *texts)
{
    (void)physical, (void)family;
    *count = COUNTERS;
    for (uint32_t i = 0; all && i < COUNTERS; i++) {
        RULE(all[i].sType == VK_STRUCTURE_TYPE_PERFORMANCE_COUNTER_KHR);
        all[i] = (VkPerformanceCounterKHR){all[i].sType, .scope = counters[i].scope, .storage = counters[i].storage,
                                           .uuid = {7, [15] = (uint8_t)i}};
    }
    for (uint32_t i = 0; texts && i < COUNTERS; i++) {
        RULE(texts[i].sType == VK_STRUCTURE_TYPE_PERFORMANCE_COUNTER_DESCRIPTION_KHR);
        snprintf(texts[i].name, sizeof texts[i].name, "%s", counters[i].name);
        snprintf(texts[i].category, sizeof texts[i].category, "%s", counters[i].unit);
        snprintf(texts[i].description, sizeof texts[i].description, "Made up");
    }
    return VK_SUCCESS;
}

static void fake_vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR(
    VkPhysicalDevice physical, const VkQueryPoolPerformanceCreateInfoKHR *info, uint32_t *passes)
{
    (void)physical;
    uint32_t of_compute = 0;
    RULE(info->counterIndexCount > 0);
    for (uint32_t i = 0; i < info->counterIndexCount; i++)
        of_compute += *counters[info->pCounterIndices[i]].unit == 'C';
    *passes = (of_compute + 1) / 2 + (info->counterIndexCount - of_compute + 1) / 2;
}

static VkResult fake_vkAcquireProfilingLockKHR(VkDevice handle, const VkAcquireProfilingLockInfoKHR *info)
{
    (void)handle, (void)info;
    holds_lock = !is("busy");
    return holds_lock ? VK_SUCCESS : VK_TIMEOUT;
}

static void fake_vkReleaseProfilingLockKHR(VkDevice handle)
{
    (void)handle;
    RULE(holds_lock);
    holds_lock = false;
}

static VkResult fake_vkCreateQueryPool(VkDevice handle, const VkQueryPoolCreateInfo *info,
                                       const VkAllocationCallbacks *allocator, VkQueryPool *pool)
{
    if (info->queryType != VK_QUERY_TYPE_PERFORMANCE_QUERY_KHR)
        return BELOW(vkCreateQueryPool)(handle, info, allocator, pool);
    const VkQueryPoolPerformanceCreateInfoKHR *wanted =
        structure_in(info->pNext, VK_STRUCTURE_TYPE_QUERY_POOL_PERFORMANCE_CREATE_INFO_KHR);
    RULE(is_enabled && wanted && !only_pool.count && info->queryCount <= QUERIES_MAX);
    for (uint32_t i = 0; i < wanted->counterIndexCount; i++)
        only_pool.indices[only_pool.count++] = wanted->pCounterIndices[i];
    *pool = POOL;
    return VK_SUCCESS;
}

static void fake_vkDestroyQueryPool(VkDevice handle, VkQueryPool pool, const VkAllocationCallbacks *allocator)
{
    if (pool != POOL)
        BELOW(vkDestroyQueryPool)(handle, pool, allocator);
}

static VkResult fake_vkBeginCommandBuffer(VkCommandBuffer buffer, const VkCommandBufferBeginInfo *info)
{
    for (size_t i = 0; i < action_count; i++)
        actions[i].buffer = actions[i].buffer == buffer ? NULL : actions[i].buffer;
    return BELOW(vkBeginCommandBuffer)(buffer, info);
}

static struct action *add_action(VkCommandBuffer buffer, uint32_t query, bool resets)
{
    RULE(action_count < ACTIONS_MAX && !in_pass && !open_query);
    for (size_t i = 0; i < action_count; i++)
        RULE(actions[i].buffer != buffer || actions[i].query != query);
    actions[action_count] = (struct action){buffer, query, resets, {0, 0}};
    return &actions[action_count++];
}

static void fake_vkCmdResetQueryPool(VkCommandBuffer buffer, VkQueryPool pool, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; pool == POOL && i < count; i++)
        add_action(buffer, first + i, true);
    if (pool != POOL)
        BELOW(vkCmdResetQueryPool)(buffer, pool, first, count);
}

static void fake_vkCmdBeginQuery(VkCommandBuffer buffer, VkQueryPool pool, uint32_t query, VkQueryControlFlags flags)
{
    RULE(pool != POOL || holds_lock);
    if (pool == POOL)
        open_query = add_action(buffer, query, false);
    else
        BELOW(vkCmdBeginQuery)(buffer, pool, query, flags);
}

static void fake_vkCmdEndQuery(VkCommandBuffer buffer, VkQueryPool pool, uint32_t query)
{
    RULE(pool != POOL || (open_query && open_query->buffer == buffer && open_query->query == query && !in_pass));
    if (pool == POOL)
        open_query = NULL;
    else
        BELOW(vkCmdEndQuery)(buffer, pool, query);
}

static void fake_vkCmdDispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z)
{
    if (open_query)
        open_query->tally.groups += x * y * z;
    BELOW(vkCmdDispatch)(buffer, x, y, z);
}

static void fake_vkCmdDraw(VkCommandBuffer buffer, uint32_t vertices, uint32_t instances, uint32_t first_vertex,
                           uint32_t first_instance)
{
    if (open_query)
        open_query->tally.draws++;
    BELOW(vkCmdDraw)(buffer, vertices, instances, first_vertex, first_instance);
}

static void fake_vkCmdBeginRendering(VkCommandBuffer buffer, const VkRenderingInfo *info)
{
    in_pass = true;
    BELOW(vkCmdBeginRendering)(buffer, info);
}

static void fake_vkCmdEndRendering(VkCommandBuffer buffer)
{
    in_pass = false;
    BELOW(vkCmdEndRendering)(buffer);
}

static void fake_vkCmdExecuteCommands(VkCommandBuffer buffer, uint32_t count, const VkCommandBuffer *buffers)
{
    RULE(!open_query);
    BELOW(vkCmdExecuteCommands)(buffer, count, buffers);
}

static void carry_out(VkCommandBuffer buffer)
{
    for (const struct action *action = actions; action < actions + action_count; action++) {
        if (action->buffer != buffer)
            continue;
        RULE(action->resets || (holds_lock && only_pool.queries[action->query].state == RESET));
        only_pool.queries[action->query].state = action->resets ? RESET : AVAILABLE;
        only_pool.queries[action->query].tally = action->tally;
    }
}

void performance_submitted(uint32_t count, const VkSubmitInfo *batches)
{
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t buffer = 0; buffer < batches[i].commandBufferCount; buffer++)
            carry_out(batches[i].pCommandBuffers[buffer]);
}

static VkResult fake_vkGetQueryPoolResults(VkDevice handle, VkQueryPool pool, uint32_t first, uint32_t count,
                                           size_t size, void *data, VkDeviceSize stride, VkQueryResultFlags flags)
{
    if (pool != POOL)
        return BELOW(vkGetQueryPoolResults)(handle, pool, first, count, size, data, stride, flags);
    VkPerformanceCounterResultKHR *results = data;
    RULE(count == 1 && !(flags & ~VK_QUERY_RESULT_WAIT_BIT) && stride % sizeof *results == 0);
    RULE(size >= only_pool.count * sizeof *results);
    uint32_t passes;
    fake_vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR(
        NULL, &(VkQueryPoolPerformanceCreateInfoKHR){.counterIndexCount = only_pool.count, only_pool.indices}, &passes);
    if (only_pool.queries[first].state != AVAILABLE || passes > 1)
        return VK_NOT_READY;
    struct tally tally = only_pool.queries[first].tally;
    VkPerformanceCounterResultKHR all[COUNTERS];
    memset(all, 0x55, sizeof all); // so that reading the wrong member shows
    all[0].uint64 = tally.groups;
    all[1].uint32 = tally.draws;
    all[2].float32 = (float)tally.groups / 4;
    all[3].int32 = -(int32_t)tally.groups;
    for (uint32_t i = 0; i < only_pool.count; i++)
        results[i] = all[only_pool.indices[i]];
    return VK_SUCCESS;
}

const struct fake performance_fakes[] = {
    FAKE(vkEnumerateDeviceExtensionProperties),
    FAKE(vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR),
    FAKE(vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR),
    FAKE(vkAcquireProfilingLockKHR),
    FAKE(vkReleaseProfilingLockKHR),
    FAKE(vkCreateQueryPool),
    FAKE(vkDestroyQueryPool),
    FAKE(vkBeginCommandBuffer),
    FAKE(vkCmdResetQueryPool),
    FAKE(vkCmdBeginQuery),
    FAKE(vkCmdEndQuery),
    FAKE(vkCmdDispatch),
    FAKE(vkCmdDraw),
    FAKE(vkCmdBeginRendering),
    FAKE(vkCmdEndRendering),
    FAKE(vkCmdExecuteCommands),
    FAKE(vkGetQueryPoolResults),
    {0},
};
