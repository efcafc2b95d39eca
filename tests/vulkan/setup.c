#include "setup.h"

#include "sized_spirv.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEPT_MAX 128

VkInstance instance;
VkDevice device;
VkQueue queues[2];
VkCommandPool pool;
VkPipelineLayout layout;
struct wishes wishes;
const VkShaderModuleCreateInfo sized_code = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = sizeof sized_spirv,
                                             .pCode = sized_spirv};

static struct {
    VkObjectType type;
    void *handle;
} kept[KEPT_MAX];
static size_t kept_count;

void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

void *keep(VkObjectType type, void *handle)
{
    kept[kept_count].type = type;
    return kept[kept_count++].handle = handle;
}

// A second queue family, where the fake shows one, gets a queue that is never used.
static void create_device(VkPhysicalDevice physical)
{
    VkQueueFamilyProperties families[2];
    uint32_t family_count = 2;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &family_count, families);
    // In read-only memory, as a program's may be.
    static const VkPhysicalDeviceVulkan12Features features_1_2[] = {
        {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), .timelineSemaphore = VK_TRUE},
        {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), .timelineSemaphore = VK_TRUE, .bufferDeviceAddress = VK_TRUE}};
    VkPhysicalDeviceVulkan11Features features_1_1 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES),
                                                     .pNext = (void *)&features_1_2[wishes.version != 0],
                                                     .multiview = VK_TRUE};
    VkPhysicalDeviceVulkan13Features features = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), .pNext = &features_1_1,
                                                 .synchronization2 = VK_TRUE, .dynamicRendering = VK_TRUE};
    if (wishes.features)
        *wishes.last_link = &features;
    const float priorities[] = {1, 1};
    VkDeviceQueueCreateInfo wanted_queues[] = {
        {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = families[0].queueCount > 1 ? 2 : 1,
         .pQueuePriorities = priorities},
        {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueFamilyIndex = 1, .queueCount = 1, .pQueuePriorities = priorities}};
    VkDeviceCreateInfo wanted = {TYPE(DEVICE_CREATE_INFO),
                                 .pNext = wishes.features ? wishes.features : &features,
                                 .queueCreateInfoCount = family_count,
                                 .pQueueCreateInfos = wanted_queues,
                                 .enabledExtensionCount = wishes.extension_count,
                                 .ppEnabledExtensionNames = wishes.extensions};
    CHECK(vkCreateDevice(physical, &wanted, NULL, &device));
    for (uint32_t i = 0; i < wanted_queues[0].queueCount; i++)
        vkGetDeviceQueue(device, 0, i, &queues[i]);
    if (wishes.features)
        *wishes.last_link = NULL;
}

void set_up(void)
{
    const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    VkApplicationInfo application = {TYPE(APPLICATION_INFO),
                                     .apiVersion = wishes.version ? wishes.version : VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application,
                                 .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
    CHECK(vkCreateInstance(&info, NULL, &instance));
    VkPhysicalDevice physical;
    require(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical) >= 0, "a device");
    create_device(physical);
    CHECK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){TYPE(PIPELINE_LAYOUT_CREATE_INFO)}, NULL,
                                 &layout));
    pool = new_pool();
}

#define DESTROY(type, function)                                                                                        \
    case VK_OBJECT_TYPE_##type:                                                                                        \
        function(device, kept[kept_count].handle, NULL);                                                               \
        break

void tear_down(void)
{
    while (kept_count) {
        switch (kept[--kept_count].type) {
            DESTROY(COMMAND_POOL, vkDestroyCommandPool);
            DESTROY(PIPELINE, vkDestroyPipeline);
            DESTROY(SHADER_MODULE, vkDestroyShaderModule);
            DESTROY(BUFFER, vkDestroyBuffer);
            DESTROY(IMAGE, vkDestroyImage);
            DESTROY(IMAGE_VIEW, vkDestroyImageView);
            DESTROY(DEVICE_MEMORY, vkFreeMemory);
            DESTROY(SEMAPHORE, vkDestroySemaphore);
            DESTROY(FENCE, vkDestroyFence);
            DESTROY(RENDER_PASS, vkDestroyRenderPass);
            DESTROY(FRAMEBUFFER, vkDestroyFramebuffer);
        default:
            abort();
        }
    }
    vkDestroyPipelineLayout(device, layout, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}

int run_case(const struct test_case *cases, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, cases[i].name) != 0)
            continue;
        set_up();
        cases[i].run();
        tear_down();
        return 0;
    }
    return 2;
}

void name_object(VkObjectType type, void *handle, const char *name)
{
    VkDebugUtilsObjectNameInfoEXT info = {TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), .objectType = type,
                                          .objectHandle = (uint64_t)handle, .pObjectName = name};
    if (name)
        CHECK(EXTENSION(vkSetDebugUtilsObjectNameEXT)(device, &info));
}

VkCommandPool new_pool(void)
{
    VkCommandPool created;
    CHECK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){TYPE(COMMAND_POOL_CREATE_INFO)}, NULL, &created));
    return keep(VK_OBJECT_TYPE_COMMAND_POOL, created);
}

VkPipeline new_pipeline(const char *name, const char *module_name, uint32_t width)
{
    VkShaderModule module;
    CHECK(vkCreateShaderModule(device, &sized_code, NULL, &module));
    name_object(VK_OBJECT_TYPE_SHADER_MODULE, module, module_name);
    VkSpecializationInfo constants = {1, &(VkSpecializationMapEntry){3, 0, sizeof width}, sizeof width, &width};
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = layout,
                                        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO),
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module,
                                                  .pName = "main", .pSpecializationInfo = width ? &constants : NULL}};
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    vkDestroyShaderModule(device, module, NULL);
    name_object(VK_OBJECT_TYPE_PIPELINE, pipeline, name);
    return keep(VK_OBJECT_TYPE_PIPELINE, pipeline);
}

static VkDeviceMemory new_memory(VkDeviceSize size)
{
    VkDeviceMemory memory;
    VkMemoryAllocateFlagsInfo addressed = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                           .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), wishes.version ? &addressed : NULL,
                                 .allocationSize = size};
    CHECK(vkAllocateMemory(device, &info, NULL, &memory));
    return keep(VK_OBJECT_TYPE_DEVICE_MEMORY, memory);
}

VkBuffer new_buffer(VkDeviceSize size, VkBufferUsageFlags usage)
{
    return new_buffer_from(&(VkBufferCreateInfo){TYPE(BUFFER_CREATE_INFO), .size = size, .usage = usage});
}

VkBuffer new_buffer_from(const VkBufferCreateInfo *info)
{
    VkBuffer buffer;
    VkMemoryRequirements needs;
    CHECK(vkCreateBuffer(device, info, NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    CHECK(vkBindBufferMemory(device, buffer, new_memory(needs.size), 0));
    return keep(VK_OBJECT_TYPE_BUFFER, buffer);
}

VkImage new_image(VkFormat format, uint32_t size, uint32_t levels, uint32_t layers, VkSampleCountFlagBits samples)
{
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO),
                              .imageType = VK_IMAGE_TYPE_2D,
                              .format = format,
                              .extent = {size, size, 1},
                              .mipLevels = levels,
                              .arrayLayers = layers,
                              .samples = samples,
                              .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                                       VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    VkImage image;
    VkMemoryRequirements needs;
    CHECK(vkCreateImage(device, &info, NULL, &image));
    vkGetImageMemoryRequirements(device, image, &needs);
    CHECK(vkBindImageMemory(device, image, new_memory(needs.size), 0));
    return keep(VK_OBJECT_TYPE_IMAGE, image);
}

VkSemaphore new_timeline(void)
{
    VkSemaphore semaphore;
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    CHECK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){TYPE(SEMAPHORE_CREATE_INFO), .pNext = &type}, NULL,
                            &semaphore));
    return keep(VK_OBJECT_TYPE_SEMAPHORE, semaphore);
}

VkFence new_fence(void)
{
    VkFence fence;
    CHECK(vkCreateFence(device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &fence));
    return keep(VK_OBJECT_TYPE_FENCE, fence);
}

VkCommandBuffer begin_in(VkCommandPool from, VkCommandBufferUsageFlags flags,
                         const VkCommandBufferInheritanceInfo *inherited)
{
    VkCommandBufferAllocateInfo info = {
        TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = from, .commandBufferCount = 1,
        .level = inherited ? VK_COMMAND_BUFFER_LEVEL_SECONDARY : VK_COMMAND_BUFFER_LEVEL_PRIMARY};
    VkCommandBuffer buffer;
    CHECK(vkAllocateCommandBuffers(device, &info, &buffer));
    VkCommandBufferBeginInfo usage = {TYPE(COMMAND_BUFFER_BEGIN_INFO), .flags = flags, .pInheritanceInfo = inherited};
    CHECK(vkBeginCommandBuffer(buffer, &usage));
    return buffer;
}

VkCommandBuffer begin(VkCommandBufferUsageFlags flags)
{
    return begin_in(pool, flags, NULL);
}

VkCommandBuffer end(VkCommandBuffer buffer)
{
    CHECK(vkEndCommandBuffer(buffer));
    return buffer;
}

void barrier(VkCommandBuffer buffer)
{
    VkMemoryBarrier all = {TYPE(MEMORY_BARRIER), .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                           .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1, &all, 0,
                         NULL, 0, NULL);
}

void make_general(VkCommandBuffer buffer, VkImage image)
{
    VkImageMemoryBarrier change = {
        TYPE(IMAGE_MEMORY_BARRIER), .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS}};
    vkCmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0,
                         NULL, 1, &change);
}

void dispatch(VkCommandBuffer buffer, VkPipeline pipeline, uint32_t groups)
{
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdDispatch(buffer, groups, 1, 1);
}

void label(VkCommandBuffer buffer, const char *name)
{
    const VkDebugUtilsLabelEXT info = {TYPE(DEBUG_UTILS_LABEL_EXT), .pLabelName = name};
    if (name)
        EXTENSION(vkCmdBeginDebugUtilsLabelEXT)(buffer, &info);
    else
        EXTENSION(vkCmdEndDebugUtilsLabelEXT)(buffer);
}

void submit(VkQueue queue, uint32_t count, const VkCommandBuffer *buffers, VkFence fence)
{
    VkSubmitInfo batch = {TYPE(SUBMIT_INFO), .commandBufferCount = count, .pCommandBuffers = buffers};
    CHECK(vkQueueSubmit(queue, 1, &batch, fence));
}

void run(VkCommandBuffer buffer)
{
    submit(queues[0], 1, (VkCommandBuffer[]){end(buffer)}, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(queues[0]));
}
