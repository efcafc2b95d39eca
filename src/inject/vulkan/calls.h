// The wrappers, and how they record a call's result.
#ifndef INJECT_VULKAN_CALLS_H
#define INJECT_VULKAN_CALLS_H

#include "inject/vulkan/chain.h"

struct function {
    const char *name;
    PFN_vkVoidFunction wrapper;
    uint32_t offset; // in struct functions
    bool of_instance;
};

// In the order of their names.
extern INTERNAL const struct function vulkan_functions[];
extern INTERNAL const size_t vulkan_function_count;

#define CALL_SITE(function, role_flags)                                                                                \
    {                                                                                                                  \
        .name = #function, .api = "vulkan", .roles = (role_flags)                                                      \
    }

INTERNAL void vulkan_call_begin(struct call_site *site);
// Both return `result`. Positive codes, such as VK_TIMEOUT and VK_SUBOPTIMAL_KHR, are answers and no failures.
INTERNAL VkResult vulkan_call_end(VkResult result);
// For a call that returned at `ticks`. `ending` counts unless it failed.
INTERNAL VkResult vulkan_call_end_with(VkResult result, uint64_t ticks, struct call_result ending);

#endif
