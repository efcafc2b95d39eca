// Cases that still use OpenCL while the process exits.
#include "cases.h"

static cl_command_queue queue;
static cl_kernel kernel;
static void (*in_destructor)(void);

static void prepare(const char *name)
{
    queue = make_queue(0);
    kernel = make_kernel(name);
}

static void launch_unawaited(void)
{
    launch(queue, kernel, NULL, NULL);
    finish_unseen(queue);
}

static void wait_for_queue(void)
{
    CHECK(clFinish(queue));
}

// These handlers are older than the recorder's, and so run after it.
static void launches_at_exit(void)
{
    prepare("first");
    atexit(launch_unawaited);
    atexit(launch_unawaited);
    launch_unawaited();
}

__attribute__((destructor)) static void destruct(void)
{
    if (in_destructor)
        in_destructor();
}

static void waits_in_destructor(void)
{
    prepare("first");
    in_destructor = wait_for_queue;
    launch(queue, kernel, NULL, NULL);
}

static void leaves_work_behind(void)
{
    prepare("first");
    launch_unawaited();
    cl_event never = clCreateUserEvent(context, NULL);
    launch(queue, make_kernel("second"), never, NULL);
    launch(queue, make_kernel("second"), NULL, NULL);
}

static void copy_after_the_loader(int status, void *copy)
{
    static char from[8], to[8];
    cl_uint count;
    (void)status;
    cl_int copied = ((clEnqueueMemcpyINTEL_fn)copy)(queue, CL_TRUE, to, from, sizeof to, 0, NULL, NULL);
    printf("copy %d, core %d\n", copied, clGetPlatformIDs(0, NULL, &count));
}

static void *late_copy;

// A handler of this kind that a destructor registers runs after the destructors of all libraries.
static void defer_copy(void)
{
    on_exit(copy_after_the_loader, late_copy);
}

static void outlives_the_loader(void)
{
    prepare("first");
    launch_unawaited();
    late_copy = clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueMemcpyINTEL");
    in_destructor = defer_copy;
}

const struct named_case exit_cases[] = {
    {"launches_at_exit", launches_at_exit},
    {"waits_in_destructor", waits_in_destructor},
    {"leaves_work_behind", leaves_work_behind},
    {"outlives_the_loader", outlives_the_loader},
    {NULL, NULL},
};
