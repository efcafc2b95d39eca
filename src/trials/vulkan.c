// A fill on every device, since each may have another driver. It is timed as a dispatch is, and needs no shader.
#include "trials/trial.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define LIST_MAX 64
// A loader exports every function of Vulkan 1.0.
#define VK(name) ((PFN_##name)trial_find(loader, #name))
#define CALL(name, ...) trial_check(#name, VK(name)(__VA_ARGS__))

static void *loader;

struct objects {
    VkDevice device;
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkCommandPool pool;
    uint32_t family;
};

// In Vulkan 1.0 a fill needs a queue that computes or draws.
static bool choose_family(VkPhysicalDevice physical, uint32_t *family)
{
    VkQueueFamilyProperties families[LIST_MAX];
    uint32_t count = LIST_MAX;
    VK(vkGetPhysicalDeviceQueueFamilyProperties)(physical, &count, families);
    for (*family = 0; *family < count; ++*family)
        if (families[*family].queueFlags & (VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT))
            return true;
    trial_failed("no queue computes or draws");
    return false;
}

static bool create_device(VkPhysicalDevice physical, struct objects *objects)
{
    const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = objects->family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &(float){1}};
    const VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    return CALL(vkCreateDevice, physical, &info, NULL, &objects->device);
}

static bool create_buffer(struct objects *objects)
{
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = TRIAL_FILL_SIZE,
                                     .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (!CALL(vkCreateBuffer, objects->device, &info, NULL, &objects->buffer))
        return false;
    VkMemoryRequirements needs;
    VK(vkGetBufferMemoryRequirements)(objects->device, objects->buffer, &needs);
    const VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                             .allocationSize = needs.size,
                                             .memoryTypeIndex = (uint32_t)__builtin_ctz(needs.memoryTypeBits)};
    return CALL(vkAllocateMemory, objects->device, &allocation, NULL, &objects->memory) &&
           CALL(vkBindBufferMemory, objects->device, objects->buffer, objects->memory, 0);
}

static bool record_fill(struct objects *objects, VkCommandBuffer *commands)
{
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = objects->family};
    if (!CALL(vkCreateCommandPool, objects->device, &pool, NULL, &objects->pool))
        return false;
    const VkCommandBufferAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = objects->pool, .commandBufferCount = 1};
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    if (!CALL(vkAllocateCommandBuffers, objects->device, &allocation, commands) ||
        !CALL(vkBeginCommandBuffer, *commands, &begin))
        return false;
    VK(vkCmdFillBuffer)(*commands, objects->buffer, 0, TRIAL_FILL_SIZE, 1);
    return CALL(vkEndCommandBuffer, *commands);
}

static bool submit(const struct objects *objects, VkCommandBuffer commands)
{
    VkQueue queue;
    VK(vkGetDeviceQueue)(objects->device, objects->family, 0, &queue);
    const VkSubmitInfo info = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    return CALL(vkQueueSubmit, queue, 1, &info, VK_NULL_HANDLE) && CALL(vkQueueWaitIdle, queue);
}

static void run_on(VkPhysicalDevice physical)
{
    VkPhysicalDeviceProperties properties;
    VK(vkGetPhysicalDeviceProperties)(physical, &properties);
    trial_on(properties.deviceName);
    struct objects objects = {0};
    if (!choose_family(physical, &objects.family) || !create_device(physical, &objects))
        return;
    VkCommandBuffer commands;
    if (create_buffer(&objects) && record_fill(&objects, &commands) && submit(&objects, commands))
        trial_ran("a fill");
    VK(vkDestroyCommandPool)(objects.device, objects.pool, NULL);
    VK(vkDestroyBuffer)(objects.device, objects.buffer, NULL);
    VK(vkFreeMemory)(objects.device, objects.memory, NULL);
    VK(vkDestroyDevice)(objects.device, NULL);
}

void trial_run(void)
{
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkInstance instance;
    loader = trial_open((const char *const[]){"libvulkan.so.1", NULL});
    if (!loader || !VK(vkCreateInstance) || !CALL(vkCreateInstance, &info, NULL, &instance))
        return;
    VkPhysicalDevice devices[LIST_MAX];
    uint32_t count = LIST_MAX;
    VkResult result = VK(vkEnumeratePhysicalDevices)(instance, &count, devices);
    if (result == VK_INCOMPLETE || trial_check("vkEnumeratePhysicalDevices", result))
        for (uint32_t i = 0; i < count; i++)
            run_on(devices[i]);
    VK(vkDestroyInstance)(instance, NULL);
}
