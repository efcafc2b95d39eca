#include "counters/catalog.h"

const struct counter_vendor *const counter_vendors[] = {&nvidia_counters, &amd_counters, &cpu_counters,
                                                        &vulkan_counters};
const size_t counter_vendor_count = COUNT_OF(counter_vendors);

const struct counter_vendor *counter_vendor_of(const char *device, const struct counter_sources *sources)
{
    for (size_t i = 0; i < counter_vendor_count; i++)
        if (counter_vendors[i]->claims(device))
            return counter_vendors[i];
    // The definitions may call an architecture anything.
    if (sources->definitions)
        return &amd_counters;
    error_set("there is no device '%s'. Name an NVIDIA chip or product (GH100, H100), an AMD architecture, product or "
              "PCI id (gfx942, MI300X, 0x74a1), vulkan, or cpu.",
              device);
    return NULL;
}
