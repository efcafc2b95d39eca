// The beginnings and ends of calls. Inlined into each of 700 wrappers, they would double the size of the library.
#include "inject/vulkan/calls.h"

static const struct {
    int32_t code;
    const char *name;
} failures[] = {
#define FAILURE(code, name) {code, name},
#include "inject/vulkan/registry/failures.def"
};

VkResult vulkan_call_end_with(VkResult result, uint64_t ticks, struct call_result ending)
{
    if (UNLIKELY(result < 0)) {
        ending = (struct call_result){.correlation = VALUE_NULL, .code = result, .flags = FLAG_FAILED};
        for (size_t i = 0; i < COUNT_OF(failures); i++)
            if (failures[i].code == result)
                ending.code_name = recorder_name(failures[i].name);
    }
    recorder_call_end_with(ticks, &ending);
    return result;
}

void vulkan_call_begin(struct call_site *site)
{
    recorder_call_begin(site);
}

VkResult vulkan_call_end(VkResult result)
{
    if (UNLIKELY(result < 0))
        return vulkan_call_end_with(result, recorder_ticks(), (struct call_result){0});
    recorder_call_end();
    return result;
}
