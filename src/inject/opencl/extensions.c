#include "inject/opencl/extensions.h"

#include "inject/opencl/results.h"
#include "inject/opencl/route.h"
#include "inject/opencl/state.h"

#include <stdio.h>
#include <stdlib.h>

// The lowest error code that the registry has given out is far above this.
#define LOWEST_ERROR (-20000)

// One that enqueues something, and whose parameters we do not know.
struct unknown_extension {
    struct extension extension;
    struct unknown_extension *next;
    char name[];
};

static struct unknown_extension *unknowns; // under the state lock

word extension_plain_call(const struct closure *call, ANY_PARAMETERS)
{
    BEGIN_EXTENSION_CALL();
    return (word)call_end((cl_int)CALL_ANY(call->function));
}

// ---- Commands that only order others

static cl_int hand_over(const struct closure *call, cl_command_queue queue, cl_uint count, const cl_mem *objects,
                        WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = REAL(cl_int, cl_command_queue, cl_uint, const cl_mem *, WAIT_TYPES)(queue, count, objects,
                                                                                        wait_count, waits, event);
    return command_end_barrier(status, queue, wait_count, waits);
}

static cl_int use_semaphores(const struct closure *call, cl_command_queue queue, cl_uint count, const void *semaphores,
                             const cl_ulong *payloads, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = REAL(cl_int, cl_command_queue, cl_uint, const void *, const cl_ulong *,
                         WAIT_TYPES)(queue, count, semaphores, payloads, wait_count, waits, event);
    return command_end_barrier(status, queue, wait_count, waits);
}

static struct extension ordering_extensions[] = {
    EXTENSION(clEnqueueAcquireExternalMemObjectsKHR, hand_over, 0),
    EXTENSION(clEnqueueReleaseExternalMemObjectsKHR, hand_over, 0),
    EXTENSION(clEnqueueAcquireEGLObjectsKHR, hand_over, 0),
    EXTENSION(clEnqueueReleaseEGLObjectsKHR, hand_over, 0),
    EXTENSION(clEnqueueAcquireVA_APIMediaSurfacesINTEL, hand_over, 0),
    EXTENSION(clEnqueueReleaseVA_APIMediaSurfacesINTEL, hand_over, 0),
    EXTENSION(clEnqueueAcquireGrallocObjectsIMG, hand_over, 0),
    EXTENSION(clEnqueueReleaseGrallocObjectsIMG, hand_over, 0),
    EXTENSION(clEnqueueWaitSemaphoresKHR, use_semaphores, 0),
    EXTENSION(clEnqueueSignalSemaphoresKHR, use_semaphores, 0),
    {0},
};

// ---- Commands that we cannot time

// The result may be an address as well as a status.
static bool is_error_code(word result)
{
    return (cl_int)result < 0 && (cl_int)result > LOWEST_ERROR && (result >> 32 == 0 || (intptr_t)result < 0);
}

static void report_untimed(const char *name)
{
    char message[512];
    if (route_is_closed())
        snprintf(message, sizeof message,
                 "The program called %.200s after its OpenCL loader had shut down, so gpuline could not time that "
                 "work. Enqueue it before exiting.",
                 name);
    else
        snprintf(message, sizeof message,
                 "gpuline does not know the parameters of the OpenCL extension %.200s, so it could not time that work. "
                 "Use the core functions in its place, if the program can.",
                 name);
    recorder_problem(PROBLEM_OPENCL_EXTENSION_COMMANDS, 1, "%s", message);
}

static word call_untimed(const struct closure *call, ANY_PARAMETERS)
{
    struct call_site *site = extension_site(call, CL_FALSE);
    bool is_skipped = !recorder_call_begin(site) && recorder_call_is_skipped();
    word result = CALL_ANY(call->function);
    if (is_skipped || is_error_code(result)) {
        call_end(is_skipped ? CL_SUCCESS : (cl_int)result);
        return result;
    }
    uint64_t ticks = recorder_ticks();
    struct event work;
    event_begin(&work, EVENT_GRAPH);
    event_set(&work, COL_CORRELATION, command_end_call(ticks));
    KEEP_ERRNO;
    event_set(&work, COL_NAME, recorder_name(site->name));
    // The queue comes first in all but a few. Otherwise the work is shown on the calling thread.
    uint32_t track = queue_track((cl_command_queue)w0);
    if (track)
        event_set(&work, COL_TRACK, track);
    result_record_untimed(&work, ticks);
    report_untimed(site->name);
    return result;
}

static struct extension *unknown_named(const char *name)
{
    size_t size = strlen(name) + 1;
    state_lock();
    struct unknown_extension *unknown = unknowns;
    while (unknown && strcmp(unknown->name, name) != 0)
        unknown = unknown->next;
    if (!unknown && (unknown = calloc(1, sizeof *unknown + size))) {
        unknown->extension = (struct extension)EXTENSION(unnamed, call_untimed, FLAG_LAUNCHES);
        unknown->extension.sites[0].name = memcpy(unknown->name, name, size);
        unknown->next = unknowns;
        unknowns = unknown;
    }
    state_unlock();
    return unknown ? &unknown->extension : NULL;
}

// ---- Lookups

static word enter_extension(const struct closure *call, ANY_PARAMETERS)
{
    const struct extension *extension = call->context;
    if (!UNLIKELY(route_is_closed()))
        return closure_returned(((any_handler *)extension->wrapper)(call, ANY_ARGUMENTS));
    return extension->sites[0].roles & FLAG_LAUNCHES ? closure_returned(call_untimed(call, ANY_ARGUMENTS))
                                                     : CALL_ANY(call->function);
}

static struct extension *known_named(const char *name)
{
    struct extension *const lists[] = {usm_extensions,     command_buffer_extensions, memory_extensions,
                                       program_extensions, queue_extensions,          ordering_extensions};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
        for (struct extension *extension = lists[i]; extension->wrapper; extension++)
            if (strcmp(extension->sites[0].name, name) == 0)
                return extension;
    return NULL;
}

// Ends the lookup's record, and gives what the program is to call.
static void *extension_found(const char *name, void *function)
{
    recorder_call_end();
    if (!name || !function)
        return function;
    KEEP_ERRNO;
    bool enqueues = strncmp(name, "clEnqueue", strlen("clEnqueue")) == 0;
    const struct function *core = enqueues ? opencl_function_named(name) : NULL;
    // Some drivers give out core functions too. For OpenGL sharing, a loader gives its own exports.
    if (core && route_has(route_target()->slots[core->slot]))
        return strstr(name, "GLObjects") ? function : core->wrapper;
    struct extension *extension = known_named(name);
    if (!extension && !enqueues)
        return function;
    extension = extension ? extension : unknown_named(name);
    void *closure = extension ? closure_pointer((struct closure){(void *)enter_extension, function, extension}) : NULL;
    if (!closure)
        recorder_problem(PROBLEM_OPENCL_TOO_MANY_EXTENSIONS, 1, NULL);
    return closure ? closure : function;
}

void *traced_clGetExtensionFunctionAddress(const char *name)
{
    BEGIN_CALL(clGetExtensionFunctionAddress, 0);
    return extension_found(name, driver.clGetExtensionFunctionAddress(name));
}

void *traced_clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    BEGIN_CALL(clGetExtensionFunctionAddressForPlatform, 0);
    return extension_found(name, driver.clGetExtensionFunctionAddressForPlatform(platform, name));
}
