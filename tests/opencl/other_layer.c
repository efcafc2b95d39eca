// Another tool's layer, which prints a line for each launch and each question about platforms.
#include "vendor/opencl_api.h"

#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))

static cl_icd_dispatch beneath;

static cl_int get_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    puts("platforms");
    return beneath.clGetPlatformIDs(room, platforms, count);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint wait_count, const cl_event *waits,
                     cl_event *event)
{
    puts("launch");
    return beneath.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, wait_count, waits, event);
}

static cl_int event_info(cl_event event, cl_uint what, size_t size, void *value, size_t *size_out)
{
    return beneath.clGetEventInfo(event, what, size, value, size_out);
}

// Gives CL_LAYER_API_VERSION, which is all that a loader asks for.
EXPORTED cl_int clGetLayerInfo(cl_uint what, size_t size, void *value, size_t *size_out)
{
    (void)what, (void)size, (void)size_out;
    *(cl_uint *)value = 100;
    return CL_SUCCESS;
}

EXPORTED cl_int clInitLayer(cl_uint size, const cl_icd_dispatch *target, cl_uint *size_out,
                            const cl_icd_dispatch **table_out)
{
    static const cl_icd_dispatch table = {
        .clGetPlatformIDs = get_platforms, .clEnqueueNDRangeKernel = launch, .clGetEventInfo = event_info};
    (void)size;
    beneath = *target;
    *size_out = sizeof table / sizeof(void *);
    *table_out = &table;
    return CL_SUCCESS;
}

EXPORTED cl_int clInitLayerWithProperties(cl_uint size, const cl_icd_dispatch *target, cl_uint *size_out,
                                          const cl_icd_dispatch **table_out, const void *properties)
{
    (void)properties;
    return clInitLayer(size, target, size_out, table_out);
}
