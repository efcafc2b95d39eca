// A process's calls reach the wrappers by one route, the layer or the fallback, so that none is counted twice.
#ifndef INJECT_OPENCL_ROUTE_H
#define INJECT_OPENCL_ROUTE_H

#include "inject/opencl/calls.h"

#define DISPATCH_SLOTS (sizeof(cl_icd_dispatch) / sizeof(void *))
#define SLOT_OF(function) (offsetof(cl_icd_dispatch, function) / sizeof(void *))

union dispatch {
    cl_icd_dispatch named;
    void *slots[DISPATCH_SLOTS];
};

struct function {
    const char *name;
    size_t slot;
    void *wrapper;
};

extern const struct function opencl_functions[];
extern const size_t opencl_function_count;

// NULL for a name that is not a recorded core function's.
const struct function *opencl_function_named(const char *name);

// Sends the wrappers' calls on to `target`. False if they already go to another library.
bool route_claim(const union dispatch *target);
// What was claimed, before counter collection changed `driver`.
const union dispatch *route_target(void);
// Whether an entry of `driver` is a function that the library really has.
bool route_has(const void *entry);
// Says that calls are made through the library at this address, and miss the wrappers.
void route_report_second_library(const void *address);

// The library has shut down, so nothing may call `driver` unasked. Another claim opens the route again.
void route_close(void);
bool route_is_closed(void);

// Calls a library's clGetPlatformIDs, and says whether the call came to our wrapper. It is recorded only if it is
// the program's own.
struct platform_query {
    cl_uint room;
    cl_platform_id *platforms;
    cl_uint *count;
    bool is_programs;
    cl_int status;
};
bool route_carries(__typeof__(clGetPlatformIDs) *get_platforms, struct platform_query *query);

#endif
