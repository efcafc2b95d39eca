// An extension's functions belong to the driver, and calls to them pass no layer. So a lookup gives the program a
// closure, whose wrapper takes the call first, and then the function's own parameters.
#ifndef INJECT_OPENCL_EXTENSIONS_H
#define INJECT_OPENCL_EXTENSIONS_H

#include "inject/opencl/closures.h"
#include "inject/opencl/commands.h"

struct extension {
    void *wrapper;
    struct call_site sites[2]; // the second for a call that blocks
};

static inline struct call_site *extension_site(const struct closure *call, cl_bool blocks)
{
    return &((struct extension *)call->context)->sites[blocks != CL_FALSE];
}

// The driver's function, with this result and these parameter types.
#define REAL(result, ...) ((result(CL_API_CALL *)(__VA_ARGS__))call->function)
#define WAIT_TYPES cl_uint, const cl_event *, cl_event *
#define WAIT_PARAMETERS cl_uint wait_count, const cl_event *waits, cl_event *event

#define BEGIN_EXTENSION_CALL() recorder_call_begin(extension_site(call, CL_FALSE))
#define BEGIN_EXTENSION_COMMAND(blocks)                                                                                \
    struct command command;                                                                                            \
    command_begin(&command, extension_site(call, blocks), queue, (struct wait_list){wait_count, waits}, event)

#define EXTENSION(function, wrapper_function, role_flags)                                                              \
    {                                                                                                                  \
        (void *)(wrapper_function),                                                                                    \
        {                                                                                                              \
            CALL_SITE(function, role_flags), CALL_SITE(function, (role_flags) | FLAG_WAITS)                            \
        }                                                                                                              \
    }

// For a function that returns a status, whatever its parameters.
any_handler extension_plain_call;

// Each list ends with an empty row.
extern struct extension usm_extensions[], command_buffer_extensions[], memory_extensions[], program_extensions[],
    queue_extensions[];

#endif
