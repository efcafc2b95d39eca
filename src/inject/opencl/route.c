#include "inject/opencl/route.h"

#include "inject/common/loaded_objects.h"
#include "inject/opencl/counters/measurement.h"
#include "inject/opencl/state.h"

#include <stdio.h>

cl_icd_dispatch driver;

#define SPECIAL(name) {#name, SLOT_OF(name), (void *)traced_##name},
#define STATUS(name, ...) SPECIAL(name)
#define OBJECT(name, ...) SPECIAL(name)
const struct function opencl_functions[] = {
#include "inject/opencl/functions.def"
};
const size_t opencl_function_count = sizeof opencl_functions / sizeof opencl_functions[0];

static union dispatch as_claimed;
static atomic_bool closed;

static _Thread_local struct {
    unsigned arrivals;
    bool is_ours;
} platform_queries __attribute__((tls_model("initial-exec")));

const struct function *opencl_function_named(const char *name)
{
    if (name[0] != 'c' || name[1] != 'l' || name[2] < 'A' || name[2] > 'Z')
        return NULL;
    for (size_t i = 0; i < opencl_function_count; i++)
        if (strcmp(name, opencl_functions[i].name) == 0)
            return &opencl_functions[i];
    return NULL;
}

// Stands in for what a library lacks. Only our own queries can reach it, and all of those return a status.
static cl_int unsupported(void)
{
    return CL_INVALID_OPERATION;
}

bool route_claim(const union dispatch *target)
{
    static bool claimed;
    union dispatch whole;
    for (size_t i = 0; i < DISPATCH_SLOTS; i++)
        whole.slots[i] = target->slots[i] ? target->slots[i] : (void *)unsupported;
    state_lock();
    bool first = !claimed;
    if (first)
        driver = as_claimed.named = whole.named;
    claimed = true;
    bool same = memcmp(as_claimed.slots, whole.slots, sizeof whole.slots) == 0;
    state_unlock();
    recorder_covers(API_OPENCL);
    if (first)
        measurements_start();
    if (same)
        closed = false;
    return same;
}

const union dispatch *route_target(void)
{
    return &as_claimed;
}

bool route_has(const void *entry)
{
    return entry != (void *)unsupported;
}

void route_report_second_library(const void *address)
{
    recorder_problem(
        PROBLEM_OPENCL_SECOND_LIBRARY, 1,
        "A process made calls through two OpenCL libraries, and those through the second, %.300s, are not recorded.",
        loaded_object_at(address).path);
}

void route_close(void)
{
    closed = true;
}

bool route_is_closed(void)
{
    return closed;
}

cl_int traced_clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    platform_queries.arrivals++;
    if (platform_queries.is_ours)
        return driver.clGetPlatformIDs(room, platforms, count);
    BEGIN_CALL(clGetPlatformIDs, 0);
    return call_end(driver.clGetPlatformIDs(room, platforms, count));
}

bool route_carries(__typeof__(clGetPlatformIDs) *get_platforms, struct platform_query *query)
{
    unsigned arrivals = platform_queries.arrivals;
    bool was_ours = platform_queries.is_ours;
    platform_queries.is_ours = was_ours || !query->is_programs;
    query->status = get_platforms(query->room, query->platforms, query->count);
    platform_queries.is_ours = was_ours;
    return platform_queries.arrivals != arrivals;
}
