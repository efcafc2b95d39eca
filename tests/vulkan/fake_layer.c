// A layer beneath gpuline's that makes lavapipe look like other devices. FAKE_VULKAN holds any of these words:
//
//   skewed         a 36-bit counter of period 2.5 ns that runs 2% fast and soon wraps; true_times gets the truth
//   uncalibrated   no calibrated timestamps
//   no_timestamps  the queue family has none
//   transfer_only  the family only transfers, so commands that reset or copy queries abort
//   two_queues     two queues, which share the real one
//   no_queries     query pools cannot be created
//   refuses        the third submit fails, where the first may be one of gpuline's
//   discrete       the device says that it is a GPU
//   addressed      it has a PCI address
//   narrow         the family's timestamps have 24 bits
//   video          a second family decodes video, and its timestamps have 24 bits
//   future         it has commands and a structure that no registry knows
//   identifiers    any shader module identifier stands for the last module that was made
//   defers         ray tracing pipelines are built when their operation is joined
//   no_structures  acceleration structures are neither built nor copied, which takes lavapipe seconds
//   performance    VK_KHR_performance_query; with "busy", its lock is never granted
#include "fake_layer.h"

#include "future_features.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VALID_BITS 36
#define COUNTS_TO_WRAP 80000000 // 0.2 s
#define WRITES_MAX 256
#define NARROW_BITS 24
#define VIDEO_DECODE_BIT 0x20
#define BELOW_INSTANCE(name) ((PFN_##name)find_below_instance(instance, #name))

PFN_vkGetDeviceProcAddr find_below_device;
PFN_vkEnumerateDeviceExtensionProperties list_extensions_below;
VkDevice device;

static PFN_vkGetInstanceProcAddr find_below_instance;
static PFN_vkGetPhysicalDeviceProperties get_properties;
static PFN_vkGetPhysicalDeviceProperties2 get_properties_2;
static PFN_vkGetPhysicalDeviceQueueFamilyProperties get_families;
static VkInstance instance;
static VkQueue real_queue;
static void *second_queue; // as a dispatchable object, it holds the loader's pointer
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;

// The skew is applied once the work is done: to the results that it copied, and only then are its fills carried out.
static struct write {
    VkDeviceSize offset;
    uint32_t results; // or 0 for a fill
} writes[WRITES_MAX];
static size_t write_count;
static VkBuffer results_buffer;
static char *last_mapping;

bool is(const char *word)
{
    const char *words = getenv("FAKE_VULKAN");
    return words && strstr(words, word);
}

const void *structure_in(const void *chain, VkStructureType type)
{
    const VkBaseInStructure *structure = chain;
    while (structure && structure->sType != type)
        structure = structure->pNext;
    return structure;
}

static uint64_t skew(uint64_t ns)
{
    static uint64_t first_ns;
    first_ns = first_ns ? first_ns : ns;
    ns -= first_ns;
    return ((ns + ns / 50) * 2 / 5 - COUNTS_TO_WRAP) % (UINT64_C(1) << VALID_BITS);
}

static void *link_of(const void *chain, VkStructureType type)
{
    const VkLayerInstanceCreateInfo *link = chain;
    while (link->sType != type || link->function != VK_LAYER_LINK_INFO)
        link = link->pNext;
    return (void *)link;
}

static VkResult fake_vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                      VkInstance *created)
{
    VkLayerInstanceCreateInfo *link = link_of(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    find_below_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    fputs("the fake layer is loaded\n", stderr);
    VkResult result = BELOW_INSTANCE(vkCreateInstance)(info, allocator, created);
    instance = *created;
    get_properties = BELOW_INSTANCE(vkGetPhysicalDeviceProperties);
    get_properties_2 = BELOW_INSTANCE(vkGetPhysicalDeviceProperties2KHR);
    get_properties_2 = get_properties_2 ? get_properties_2 : BELOW_INSTANCE(vkGetPhysicalDeviceProperties2);
    list_extensions_below = BELOW_INSTANCE(vkEnumerateDeviceExtensionProperties);
    get_families = BELOW_INSTANCE(vkGetPhysicalDeviceQueueFamilyProperties);
    return result;
}

static VkResult fake_vkCreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkDevice *created)
{
    VkLayerDeviceCreateInfo *link = link_of(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)link->u.pLayerInfo->pfnNextGetInstanceProcAddr(instance, "vkCreateDevice");
    find_below_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkDeviceQueueCreateInfo queue = info->pQueueCreateInfos[0];
    queue.queueCount = 1;
    VkDeviceCreateInfo changed = *info;
    changed.queueCreateInfoCount = 1;
    changed.pQueueCreateInfos = &queue;
    const struct future_features *future = structure_in(info->pNext, FUTURE_FEATURES_TYPE);
    if (future)
        puts(future->text);
    performance_device_created(info);
    const VkBaseInStructure *first = info->pNext;
    if (first->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PERFORMANCE_QUERY_FEATURES_KHR)
        changed.pNext = first->pNext; // which lavapipe would refuse
    VkResult result = create(physical, &changed, allocator, created);
    device = *created;
    return result;
}

static void fake_vkGetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties)
{
    get_properties(physical, properties);
    if (is("skewed"))
        properties->limits.timestampPeriod = 2.5F;
    if (is("discrete"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static VkResult fake_vkEnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer, uint32_t *count,
                                                          VkExtensionProperties *all)
{
    VkResult result = list_extensions_below(physical, layer, count, all);
    if (all)
        all[*count] = (VkExtensionProperties){VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 2};
    ++*count;
    return result;
}

// The address comes last in gpuline's chain, and the driver below must not see it.
static void fake_vkGetPhysicalDeviceProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *properties)
{
    VkBaseOutStructure *last = (VkBaseOutStructure *)properties;
    while (last->pNext && last->pNext->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)
        last = last->pNext;
    VkPhysicalDevicePCIBusInfoPropertiesEXT *bus = (void *)last->pNext;
    last->pNext = NULL;
    get_properties_2(physical, properties);
    last->pNext = (void *)bus;
    if (bus)
        *bus = (VkPhysicalDevicePCIBusInfoPropertiesEXT){bus->sType, bus->pNext, 1, 0xc3, 0, 0};
}

static void fake_vkGetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t *count,
                                                          VkQueueFamilyProperties *families)
{
    bool has_second = is("video") && (!families || *count > 1);
    get_families(physical, count, families);
    *count += has_second;
    if (families && has_second)
        families[1] = (VkQueueFamilyProperties){VK_QUEUE_TRANSFER_BIT | VIDEO_DECODE_BIT, 1, NARROW_BITS, {1, 1, 1}};
    if (families && is("narrow"))
        families->timestampValidBits = NARROW_BITS;
    if (families && (is("skewed") || is("no_timestamps")))
        families->timestampValidBits = is("skewed") ? VALID_BITS : 0;
    if (families && is("transfer_only"))
        families->queueFlags = VK_QUEUE_TRANSFER_BIT;
    if (families && is("two_queues"))
        families->queueCount = 2;
}

static void fake_vkGetDeviceQueue(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue)
{
    BELOW(vkGetDeviceQueue)(handle, family, 0, &real_queue);
    *queue = index ? (VkQueue)&second_queue : real_queue;
}

static VkResult fake_vkCreateQueryPool(VkDevice handle, const VkQueryPoolCreateInfo *info,
                                       const VkAllocationCallbacks *allocator, VkQueryPool *pool)
{
    return is("no_queries") ? VK_ERROR_OUT_OF_DEVICE_MEMORY : BELOW(vkCreateQueryPool)(handle, info, allocator, pool);
}

static VkResult fake_vkMapMemory(VkDevice handle, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                                 VkMemoryMapFlags flags, void **data)
{
    VkResult result = BELOW(vkMapMemory)(handle, memory, offset, size, flags, data);
    if (is("skewed"))
        last_mapping = *data;
    return result;
}

static void forbid_if(const char *word)
{
    if (is(word))
        abort();
}

static void fake_vkCmdWriteTimestamp(VkCommandBuffer buffer, VkPipelineStageFlagBits stage, VkQueryPool pool,
                                     uint32_t query)
{
    forbid_if("no_timestamps");
    BELOW(vkCmdWriteTimestamp)(buffer, stage, pool, query);
}

static void fake_vkCmdResetQueryPool(VkCommandBuffer buffer, VkQueryPool pool, uint32_t first, uint32_t count)
{
    forbid_if("transfer_only");
    BELOW(vkCmdResetQueryPool)(buffer, pool, first, count);
}

static void fake_vkCmdCopyQueryPoolResults(VkCommandBuffer buffer, VkQueryPool pool, uint32_t first, uint32_t count,
                                           VkBuffer to, VkDeviceSize offset, VkDeviceSize stride,
                                           VkQueryResultFlags flags)
{
    forbid_if("transfer_only");
    forbid_if("discrete"); // it would make the device wait for the batch
    BELOW(vkCmdCopyQueryPoolResults)(buffer, pool, first, count, to, offset, stride, flags);
    if (is("skewed")) {
        results_buffer = to;
        writes[write_count++] = (struct write){offset, count};
    }
}

static void fake_vkCmdFillBuffer(VkCommandBuffer buffer, VkBuffer to, VkDeviceSize offset, VkDeviceSize size,
                                 uint32_t value)
{
    if (to == results_buffer)
        writes[write_count++] = (struct write){offset, 0};
    else
        BELOW(vkCmdFillBuffer)(buffer, to, offset, size, value);
}

static void skew_results(void)
{
    BELOW(vkQueueWaitIdle)(real_queue);
    FILE *truth = fopen("true_times", "a");
    for (const struct write *write = writes; truth && write < writes + write_count; write++) {
        uint64_t *results = (uint64_t *)(last_mapping + write->offset);
        for (uint32_t i = 0; i < write->results; i++) {
            fprintf(truth, "%" PRIu64 " ", results[i]);
            results[i] = skew(results[i]);
        }
        if (!write->results) {
            fputc('\n', truth);
            __atomic_store_n(results, 1, __ATOMIC_RELEASE);
        }
    }
    if (truth)
        fclose(truth);
    write_count = 0;
}

static VkResult fake_vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence)
{
    static int submits;
    (void)queue;
    pthread_mutex_lock(&queue_lock);
    VkResult result = ++submits == 3 && is("refuses") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                                      : BELOW(vkQueueSubmit)(real_queue, count, batches, fence);
    performance_submitted(count, batches);
    if (write_count)
        skew_results();
    pthread_mutex_unlock(&queue_lock);
    return result;
}

static VkResult fake_vkGetCalibratedTimestampsEXT(VkDevice handle, uint32_t count,
                                                  const VkCalibratedTimestampInfoEXT *infos, uint64_t *times,
                                                  uint64_t *deviation)
{
    VkResult result = BELOW(vkGetCalibratedTimestampsEXT)(handle, count, infos, times, deviation);
    for (uint32_t i = 0; i < count && is("skewed"); i++)
        if (infos[i].timeDomain == VK_TIME_DOMAIN_DEVICE_EXT)
            times[i] = skew(times[i]);
    return result;
}

static VkShaderModule last_module;

static VkResult fake_vkCreateShaderModule(VkDevice handle, const VkShaderModuleCreateInfo *info,
                                          const VkAllocationCallbacks *allocator, VkShaderModule *module)
{
    VkResult result = BELOW(vkCreateShaderModule)(handle, info, allocator, module);
    last_module = *module;
    return result;
}

static VkResult fake_vkCreateComputePipelines(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                              const VkComputePipelineCreateInfo *infos,
                                              const VkAllocationCallbacks *allocator, VkPipeline *pipelines)
{
    VkComputePipelineCreateInfo info = *infos;
    info.stage.pNext = NULL;
    info.stage.module = last_module;
    return BELOW(vkCreateComputePipelines)(handle, cache, count, &info, allocator, pipelines);
}

static const VkRayTracingPipelineCreateInfoKHR *deferred_info;
static VkPipeline *deferred_pipeline;

static VkResult fake_vkCreateRayTracingPipelinesKHR(VkDevice handle, VkDeferredOperationKHR operation,
                                                    VkPipelineCache cache, uint32_t count,
                                                    const VkRayTracingPipelineCreateInfoKHR *infos,
                                                    const VkAllocationCallbacks *allocator, VkPipeline *pipelines)
{
    (void)handle, (void)operation, (void)cache, (void)count, (void)allocator;
    deferred_info = infos;
    deferred_pipeline = pipelines;
    return VK_OPERATION_DEFERRED_KHR;
}

static VkResult fake_vkDeferredOperationJoinKHR(VkDevice handle, VkDeferredOperationKHR operation)
{
    (void)operation;
    return BELOW(vkCreateRayTracingPipelinesKHR)(handle, NULL, NULL, 1, deferred_info, NULL, deferred_pipeline);
}

static PFN_vkVoidFunction find_in_device(VkDevice handle, const char *name);
static PFN_vkVoidFunction find_in_instance(VkInstance handle, const char *name);

static void do_nothing(void)
{
}

static const struct fake structure_fakes[] = {
    {"vkCmdBuildAccelerationStructuresKHR", do_nothing}, {"vkCmdCopyAccelerationStructureKHR", do_nothing}, {0}};
static const struct fake identifier_fakes[] = {FAKE(vkCreateShaderModule), FAKE(vkCreateComputePipelines), {0}};
static const struct fake deferring_fakes[] = {
    FAKE(vkCreateRayTracingPipelinesKHR), FAKE(vkDeferredOperationJoinKHR), {0}};
static const struct fake future_fakes[] = {{"vkCmdSetFutureStateFAKE", abort}, {"vkCmdDoFutureWorkFAKE", abort}, {0}};
static const struct fake address_fakes[] = {
    FAKE(vkEnumerateDeviceExtensionProperties),
    FAKE(vkGetPhysicalDeviceProperties2),
    {"vkGetPhysicalDeviceProperties2KHR", (PFN_vkVoidFunction)fake_vkGetPhysicalDeviceProperties2},
    {0}};
static const struct fake fakes[] = {
    {"vkGetInstanceProcAddr", (PFN_vkVoidFunction)find_in_instance},
    {"vkGetDeviceProcAddr", (PFN_vkVoidFunction)find_in_device},
    FAKE(vkCreateInstance),
    FAKE(vkCreateDevice),
    FAKE(vkGetPhysicalDeviceProperties),
    FAKE(vkGetPhysicalDeviceQueueFamilyProperties),
    FAKE(vkGetDeviceQueue),
    FAKE(vkCreateQueryPool),
    FAKE(vkMapMemory),
    FAKE(vkCmdWriteTimestamp),
    FAKE(vkCmdResetQueryPool),
    FAKE(vkCmdCopyQueryPoolResults),
    FAKE(vkCmdFillBuffer),
    FAKE(vkQueueSubmit),
    FAKE(vkGetCalibratedTimestampsEXT),
    {0},
};

static PFN_vkVoidFunction choose(const char *name, PFN_vkVoidFunction below)
{
    if (is("uncalibrated") && strstr(name, "Calibrate"))
        return NULL;
    const struct fake *const tables[] = {is("performance") ? performance_fakes : NULL,
                                         is("identifiers") ? identifier_fakes : NULL,
                                         is("defers") ? deferring_fakes : NULL,
                                         is("future") ? future_fakes : NULL,
                                         is("no_structures") ? structure_fakes : NULL,
                                         is("addressed") ? address_fakes : NULL,
                                         fakes};
    for (size_t i = 0; i < sizeof tables / sizeof(const struct fake *); i++)
        for (const struct fake *fake = tables[i]; fake && fake->name; fake++)
            if (!strcmp(name, fake->name))
                return fake->function;
    return below;
}

static PFN_vkVoidFunction find_in_device(VkDevice handle, const char *name)
{
    return choose(name, find_below_device(handle, name));
}

static PFN_vkVoidFunction find_in_instance(VkInstance handle, const char *name)
{
    return choose(name, handle && find_below_instance ? find_below_instance(handle, name) : NULL);
}

__attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct)
{
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = find_in_instance;
    pVersionStruct->pfnGetDeviceProcAddr = find_in_device;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
