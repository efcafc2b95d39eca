// What the loader sees: the negotiation, the two lookups, and the lives of instances and devices.
#include "inject/vulkan/layer.h"

#include "inject/vulkan/calls.h"
#include "inject/vulkan/device.h"
#include "inject/vulkan/requests.h"

#include <pthread.h>
#include <stdio.h>

// False in a program that has our manifest on its path and no recording around it. The layer then only links the chain.
static bool recording;

static void begin_call(struct call_site *site)
{
    if (recording)
        recorder_call_begin(site);
}

static VkResult end_call(VkResult result)
{
    return recording ? vulkan_call_end(result) : result;
}

static void load_functions(struct owner *owner, VkDevice device)
{
    for (size_t i = 0; i < vulkan_function_count; i++) {
        const struct function *function = &vulkan_functions[i];
        if (function->of_instance == (device != NULL))
            continue;
        PFN_vkVoidFunction below = device ? owner->find_in_device(device, function->name) : NULL;
        // These belong to an instance extension, and some loaders offer them only through the instance.
        if (!device || (!below && strstr(function->name, "DebugUtils")))
            below = owner->find_in_instance(owner->instance, function->name);
        if (below == function->wrapper) // once an instance is built, the loader answers from the top of its chain
            below = NULL;
        memcpy((char *)&owner->below + function->offset, &below, sizeof below);
    }
}

// The loader's structures for instances and for devices begin alike.
static void *loader_structure(const void *chain, VkStructureType type, VkLayerFunction purpose)
{
    const VkLayerInstanceCreateInfo *found = vulkan_structure(chain, type);
    while (found && found->function != purpose)
        found = vulkan_structure(found->pNext, type);
    return (void *)found;
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link =
        loader_structure(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);
    struct owner *owner = link ? vulkan_owner_reserve() : NULL;
    if (!owner)
        return link ? VK_ERROR_OUT_OF_HOST_MEMORY : VK_ERROR_INITIALIZATION_FAILED;
    owner->find_in_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    owner->api_version = info->pApplicationInfo ? info->pApplicationInfo->apiVersion : VK_API_VERSION_1_0;
    const char *engine = info->pApplicationInfo ? info->pApplicationInfo->pEngineName : NULL;
    owner->is_zink = engine && !strcmp(engine, "mesa zink");
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;

    struct instance_request request = {.info = *info};
    if (recording)
        vulkan_widen_instance_request(&request, owner->api_version);
    static struct call_site site = CALL_SITE(vkCreateInstance, 0);
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)owner->find_in_instance(NULL, "vkCreateInstance");
    begin_call(&site);
    VkResult result = end_call(create(&request.info, allocator, instance));
    KEEP_ERRNO;
    free(request.extensions);
    if (result != VK_SUCCESS) {
        vulkan_owner_release(owner);
        return result;
    }
    owner->instance = *instance;
    load_functions(owner, NULL);
    vulkan_owner_publish(owner, *instance);
    return result;
}

void vulkan_destroy_instance(struct call_site *site, VkInstance instance, const VkAllocationCallbacks *allocator)
{
    struct owner *owner = vulkan_owner(instance);
    begin_call(site);
    owner->below.vkDestroyInstance(instance, allocator);
    end_call(VK_SUCCESS);
    vulkan_owner_release(owner);
}

VkResult vulkan_create_device(struct call_site *site, VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *handle)
{
    const VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    VkLayerDeviceCreateInfo *link = loader_structure(info->pNext, type, VK_LAYER_LINK_INFO);
    const VkLayerDeviceCreateInfo *adoption = loader_structure(info->pNext, type, VK_LOADER_DATA_CALLBACK);
    if (!link || !adoption)
        return VK_ERROR_INITIALIZATION_FAILED;
    const struct owner *instance = vulkan_owner(physical);
    struct owner *owner = vulkan_owner_reserve();
    if (!owner)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    owner->instance = instance->instance;
    owner->find_in_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    owner->find_in_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;

    struct device_request request = {.info = *info};
    struct vulkan_device *device = recording ? vulkan_device_new(instance, physical, &request) : NULL;
    PFN_vkCreateDevice create = (PFN_vkCreateDevice)owner->find_in_instance(owner->instance, "vkCreateDevice");
    begin_call(site);
    VkResult result = end_call(recording && !device ? VK_ERROR_OUT_OF_HOST_MEMORY
                                                    : create(physical, &request.info, allocator, handle));
    KEEP_ERRNO;
    free(request.extensions);
    vulkan_chain_copies_free(&request.copies);
    if (result != VK_SUCCESS) {
        vulkan_device_discard(device);
        vulkan_owner_release(owner);
        return result;
    }
    load_functions(owner, *handle);
    owner->device = device;
    if (device) {
        device->handle = *handle;
        device->below = &owner->below;
        device->adopt = adoption->u.pfnSetDeviceLoaderData;
        vulkan_device_start(device, instance, physical);
        // Not before now, since Mesa may try zink and then settle on another driver.
        if (instance->is_zink)
            recorder_covers(API_OPENGL);
    }
    vulkan_owner_publish(owner, *handle);
    return result;
}

void vulkan_destroy_device(struct call_site *site, VkDevice handle, const VkAllocationCallbacks *allocator)
{
    struct owner *owner = vulkan_owner(handle);
    if (owner->device) {
        KEEP_ERRNO;
        vulkan_device_end(owner->device);
    }
    begin_call(site);
    owner->below.vkDestroyDevice(handle, allocator);
    end_call(VK_SUCCESS);
    vulkan_owner_release(owner);
}

static bool links_the_chain(const char *name)
{
    return !strcmp(name, "vkCreateDevice") || !strcmp(name, "vkDestroyDevice") || !strcmp(name, "vkDestroyInstance");
}

static int compare_names(const void *name, const void *function)
{
    return strcmp(name, ((const struct function *)function)->name);
}

static const struct function *find_function(const char *name)
{
    return bsearch(name, vulkan_functions, vulkan_function_count, sizeof *vulkan_functions, compare_names);
}

// A function that the layer below lacks stays absent.
static PFN_vkVoidFunction wrap(const char *name, PFN_vkVoidFunction below)
{
    const struct function *function = below && (recording || links_the_chain(name)) ? find_function(name) : NULL;
    return function ? function->wrapper : below;
}

static bool begins_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

// We cannot wrap a command whose parameters we do not know, and so cannot tell whether it is used. A device offers it
// only if the program has switched its extension on.
static void check_unknown_command(struct vulkan_device *device, const char *name)
{
    if (!device->times_commands || !begins_with(name, "vkCmd") || begins_with(name, "vkCmdSet") ||
        begins_with(name, "vkCmdBind") || begins_with(name, "vkCmdPush") || find_function(name) ||
        atomic_exchange(&device->has_unknown_commands, true))
        return;
    KEEP_ERRNO;
    recorder_problem(
        PROBLEM_VULKAN_UNKNOWN_COMMANDS, 1,
        "The program switched on a Vulkan extension that this gpuline does not know. Any work of commands such as "
        "%.128s shows only as a gap in its batch.",
        name);
}

static PFN_vkVoidFunction find_in_device(VkDevice device, const char *name)
{
    if (!strcmp(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)find_in_device;
    const struct owner *owner = device ? vulkan_owner(device) : NULL;
    PFN_vkVoidFunction below = owner ? owner->find_in_device(device, name) : NULL;
    if (below && owner->device)
        check_unknown_command(owner->device, name);
    return wrap(name, below);
}

static PFN_vkVoidFunction find_in_instance(VkInstance instance, const char *name)
{
    if (!strcmp(name, "vkGetInstanceProcAddr"))
        return (PFN_vkVoidFunction)find_in_instance;
    if (!strcmp(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)find_in_device;
    if (!strcmp(name, "vkCreateInstance"))
        return (PFN_vkVoidFunction)create_instance;
    if (!strcmp(name, "vkCreateDevice")) // some layers above ask for it with no instance
        return find_function(name)->wrapper;
    const struct owner *owner = instance ? vulkan_owner(instance) : NULL;
    return owner ? wrap(name, owner->find_in_instance(instance, name)) : NULL;
}

static void start(void)
{
    recording = recorder_attach() && recorder_traces("vulkan");
    if (!recording)
        return;
    vulkan_guard_forks();
    recorder_covers(API_VULKAN);
}

ENTRY_POINT VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pVersionStruct->loaderLayerInterfaceVersion < 2)
        return VK_ERROR_INITIALIZATION_FAILED;
    KEEP_ERRNO;
    pthread_once(&once, start);
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = find_in_instance;
    pVersionStruct->pfnGetDeviceProcAddr = find_in_device;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
