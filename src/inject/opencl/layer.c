// The entry points through which a loader takes this library as a layer.
#include "inject/opencl/route.h"

// From CL/cl_layer.h, which headers before 2021 lack.
enum {
    LAYER_API_VERSION = 0x4240,
    LAYER_NAME = 0x4241,
    LAYER_API_VERSION_100 = 100,
};

ENTRY_POINT cl_int clGetLayerInfo(cl_uint what, size_t size, void *value, size_t *size_out)
{
    static const char name[] = "gpuline";
    static const cl_uint version = LAYER_API_VERSION_100;
    if (what == LAYER_API_VERSION)
        return answer_query(&version, sizeof version, size, value, size_out);
    if (what == LAYER_NAME)
        return answer_query(name, sizeof name, size, value, size_out);
    return CL_INVALID_VALUE;
}

ENTRY_POINT cl_int clInitLayer(cl_uint target_size, const cl_icd_dispatch *target, cl_uint *size_out,
                               const cl_icd_dispatch **table_out)
{
    // The loader fills each empty slot from the target, so an empty table takes us out of the path.
    static const union dispatch no_wrappers;
    static union dispatch wrappers;
    if (!target || !size_out || !table_out)
        return CL_INVALID_VALUE;
    KEEP_ERRNO;
    *size_out = target_size < DISPATCH_SLOTS ? target_size : DISPATCH_SLOTS;
    *table_out = &no_wrappers.named;
    if (!recorder_attach())
        return CL_SUCCESS;

    union dispatch next = {0};
    memcpy(&next, target, *size_out * sizeof(void *));
    if (!route_claim(&next)) {
        route_report_second_library();
        return CL_SUCCESS;
    }
    for (size_t i = 0; i < opencl_function_count; i++)
        if (next.slots[opencl_functions[i].slot])
            wrappers.slots[opencl_functions[i].slot] = opencl_functions[i].wrapper;
    *table_out = &wrappers.named;
    return CL_SUCCESS;
}

// Khronos's loader 3.1 takes only layers that have this. No property is defined yet.
ENTRY_POINT cl_int clInitLayerWithProperties(cl_uint target_size, const cl_icd_dispatch *target, cl_uint *size_out,
                                             const cl_icd_dispatch **table_out, const void *properties)
{
    (void)properties;
    return clInitLayer(target_size, target, size_out, table_out);
}
