// Vulkan. The recorder is an implicit layer, on a search path that only the recorded program gets. Unlike VK_LAYER_PATH
// and VK_INSTANCE_LAYERS, that hides none of the user's layers with any loader, and puts us above them.
#include "backends/backend.h"

#include <stdlib.h>

static const struct option_spec options[] = {
    {"vulkan-timing", 0, "MODE", "time Vulkan's commands one by one (the default), or only batches, which costs less"},
    {0},
};

static bool choose(const struct backend_request *request)
{
    const char *mode = request->option(request, "vulkan-timing");
    if (mode && strcmp(mode, "commands") != 0 && strcmp(mode, "batches") != 0)
        return fail("--vulkan-timing takes commands or batches, not '%s'.", mode);
    return environment_set("GPULINE_VULKAN_TIMING", mode ? mode : "commands");
}

#ifdef HAVE_VULKAN

#include <dlfcn.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define LAYER_NAME "VK_LAYER_GPULINE_recorder"
#define LIST_MAX 64
#define FIND(find, instance, name) ((PFN_##name)(find)(instance, #name))

static bool is_set(const char *name)
{
    const char *value = getenv(name);
    return value && *value;
}

// Loaders from 1.3.296 on look nowhere else once this is set.
static bool extend_implicit_path(const struct installation *installation)
{
    if (!getenv("VK_IMPLICIT_LAYER_PATH"))
        return true;
    struct buffer folder = {0};
    buffer_printf(&folder, "%s/vulkan/implicit_layer.d", installation->library_folder);
    bool set = !folder.failed && environment_append("VK_IMPLICIT_LAYER_PATH", buffer_text(&folder));
    buffer_free(&folder);
    return set;
}

// A filter such as ~implicit~ is meant for other layers than the one that the user is asking for.
static bool pass_layer_filter(void)
{
    if (!is_set("VK_LOADER_LAYERS_DISABLE"))
        return true;
    const char *enabled = getenv("VK_LOADER_LAYERS_ENABLE");
    struct buffer list = {0};
    buffer_printf(&list, "%s%s" LAYER_NAME, enabled ? enabled : "", enabled && *enabled ? "," : "");
    bool set = !list.failed && environment_set("VK_LOADER_LAYERS_ENABLE", buffer_text(&list));
    buffer_free(&list);
    return set;
}

static bool prepare(const struct installation *installation)
{
    return (is_set("XDG_CONFIG_DIRS") || environment_set("XDG_CONFIG_DIRS", "/etc/xdg")) &&
           environment_append("XDG_CONFIG_DIRS", installation->library_folder) && extend_implicit_path(installation) &&
           pass_layer_filter();
}

static const char *describe_timing(PFN_vkGetInstanceProcAddr find, VkInstance instance, VkPhysicalDevice device)
{
    VkQueueFamilyProperties families[LIST_MAX];
    uint32_t count = LIST_MAX, timed = 0;
    FIND(find, instance, vkGetPhysicalDeviceQueueFamilyProperties)(device, &count, families);
    for (uint32_t i = 0; i < count; i++)
        timed += families[i].timestampValidBits != 0;
    if (!timed)
        return " (no timestamps: calls are recorded, but no device times)";
    return timed < count ? " (some of its queues have no timestamps)" : "";
}

// Returns how many there are.
static uint32_t describe_devices(PFN_vkGetInstanceProcAddr find, VkInstance instance, struct buffer *found)
{
    VkPhysicalDevice devices[LIST_MAX];
    uint32_t count = LIST_MAX;
    if (FIND(find, instance, vkEnumeratePhysicalDevices)(instance, &count, devices) < 0)
        return 0;
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        FIND(find, instance, vkGetPhysicalDeviceProperties)(devices[i], &properties);
        buffer_printf(found, "  device %u: %s, Vulkan %u.%u%s\n", i, properties.deviceName,
                      VK_API_VERSION_MAJOR(properties.apiVersion), VK_API_VERSION_MINOR(properties.apiVersion),
                      describe_timing(find, instance, devices[i]));
    }
    return count;
}

static void describe_loader(PFN_vkGetInstanceProcAddr find, struct buffer *found)
{
    Dl_info file = {0};
    dladdr((void *)find, &file);
    uint32_t version = VK_API_VERSION_1_0;
    PFN_vkEnumerateInstanceVersion get_version = FIND(find, NULL, vkEnumerateInstanceVersion);
    if (get_version)
        get_version(&version);
    buffer_printf(found, "loader %s (%u.%u.%u)\n", file.dli_fname ? file.dli_fname : "libvulkan",
                  VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version), VK_API_VERSION_PATCH(version));
}

static void diagnose(const struct installation *installation, struct diagnosis *diagnosis)
{
    if (!prepare(installation)) {
        diagnosis_fail(diagnosis, "The layer cannot be put on the loader's path.", error_message());
        return;
    }
    void *library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    PFN_vkGetInstanceProcAddr find = library ? (PFN_vkGetInstanceProcAddr)dlsym(library, "vkGetInstanceProcAddr") : 0;
    if (!find) {
        diagnosis_fail(diagnosis, "There is no usable Vulkan loader (libvulkan.so.1).",
                       "Install libvulkan1 and your device's Vulkan driver, or mesa-vulkan-drivers for the CPU.");
        return;
    }
    describe_loader(find, &diagnosis->found);
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkInstance instance;
    if (FIND(find, NULL, vkCreateInstance)(&info, NULL, &instance) != VK_SUCCESS ||
        !describe_devices(find, instance, &diagnosis->found))
        diagnosis_fail(diagnosis, "The Vulkan loader finds no device.",
                       "Install your device's Vulkan driver, or mesa-vulkan-drivers for the CPU, and check "
                       "VK_ICD_FILENAMES and VK_DRIVER_FILES.");
    else if (!dlopen(installation->inject_library, RTLD_NOW | RTLD_NOLOAD))
        diagnosis_fail(diagnosis, "The Vulkan loader does not load gpuline's layer.",
                       "Unset GPULINE_VULKAN_DISABLE, close Vulkan Configurator, or install gpuline again.");
    else
        diagnosis->readiness = READY;
}

#else

static bool prepare(const struct installation *installation)
{
    (void)installation;
    return true;
}

static void diagnose(const struct installation *installation, struct diagnosis *diagnosis)
{
    (void)installation;
    diagnosis_fail(diagnosis, "This gpuline was built without Vulkan's headers.",
                   "Install libvulkan-dev, and build again.");
}

#endif

const struct backend vulkan_backend = {"vulkan", "Vulkan", options, choose, prepare, .diagnose = diagnose};
