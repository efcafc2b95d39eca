// instance STEP...: "list" lists Vulkan's extensions, "fail" asks for an instance with one that does not exist, "hide"
// turns implicit layers off, and "make" makes an instance.
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
    if (!loader)
        return 1;
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)dlsym(loader, "vkCreateInstance");
    PFN_vkEnumerateInstanceExtensionProperties list =
        (PFN_vkEnumerateInstanceExtensionProperties)dlsym(loader, "vkEnumerateInstanceExtensionProperties");
    for (int i = 1; i < argc; i++) {
        uint32_t count, fails = strcmp(argv[i], "fail") == 0;
        const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                           .enabledExtensionCount = fails,
                                           .ppEnabledExtensionNames = (const char *[]){"VK_EXT_nonesuch"}};
        VkInstance instance;
        if (strcmp(argv[i], "list") == 0)
            list(NULL, &count, NULL);
        else if (strcmp(argv[i], "hide") == 0)
            setenv("VK_LOADER_LAYERS_DISABLE", "~implicit~", 1);
        else if ((create(&info, NULL, &instance) != VK_SUCCESS) != fails)
            return 1;
    }
    return 0;
}
