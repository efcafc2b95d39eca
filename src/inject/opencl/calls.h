// What every wrapper needs: the functions beneath us, and a way to record a call's result.
#ifndef INJECT_OPENCL_CALLS_H
#define INJECT_OPENCL_CALLS_H

#include "inject/common/keep_errno.h"
#include "inject/core/recorder.h"
#include "vendor/opencl_api.h"

typedef void(CL_CALLBACK *program_callback)(cl_program, void *);

// The next layer, or the library that the program linked. Calls through it are not recorded.
extern INTERNAL cl_icd_dispatch driver;

#define STATUS(name, ...) INTERNAL __typeof__(name) traced_##name;
#define OBJECT(name, ...) INTERNAL __typeof__(name) traced_##name;
#define SPECIAL(name) INTERNAL __typeof__(name) traced_##name;
#include "inject/opencl/functions.def"

#define CALL_SITE(function, role_flags)                                                                                \
    {                                                                                                                  \
        .name = #function, .api = "opencl", .roles = (role_flags)                                                      \
    }
#define BEGIN_CALL(function, role_flags)                                                                               \
    static struct call_site site = CALL_SITE(function, role_flags);                                                    \
    recorder_call_begin(&site)

const char *opencl_error_name(cl_int code); // NULL for a vendor's own code
COLD void call_failed(cl_int status);

HOT cl_int call_end(cl_int status)
{
    if (UNLIKELY(status != CL_SUCCESS))
        call_failed(status);
    else
        recorder_call_end();
    return status;
}

// For the functions that give their status through a pointer, which may be NULL.
HOT bool call_end_into(cl_int status, cl_int *status_out)
{
    if (status_out)
        *status_out = status;
    return call_end(status) == CL_SUCCESS;
}

// Answers a clGet*Info query.
cl_int answer_query(const void *answer, size_t answer_size, size_t size, void *value, size_t *size_out);

#endif
