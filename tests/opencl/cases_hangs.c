// Cases that hang on a real driver until their input ends.
#include "cases.h"

#include <pthread.h>

static cl_event gate;
static _Alignas(4096) cl_int flag[1024];

// The kernel that reads the flag is no code of ours.
static __attribute__((no_sanitize("thread"))) void *release_at_end_of_input(void *unused)
{
    while (getchar() != EOF)
        continue;
    *(volatile cl_int *)flag = 1;
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    return unused;
}

static pthread_t start_releaser(void)
{
    pthread_t thread;
    gate = clCreateUserEvent(context, NULL);
    CHECK(pthread_create(&thread, NULL, release_at_end_of_input, NULL));
    return thread;
}

// Nothing is waited for before the hang, so only the timer can collect what has finished.
static void hangs_in_finish(void)
{
    cl_command_queue queue = make_queue(0), other = make_queue(0);
    cl_kernel first = make_kernel("first"), second = make_kernel("second"), third = make_kernel("third");
    pthread_t releaser = start_releaser();
    for (int i = 0; i < 5; i++)
        launch(queue, first, NULL, NULL);
    launch(queue, second, gate, NULL);
    for (int i = 0; i < 200; i++)
        launch(queue, third, NULL, NULL);
    for (int i = 0; i < 3; i++)
        launch(other, first, NULL, NULL);
    CHECK(clFlush(other));
    CHECK(clFinish(queue));
    CHECK(clFinish(other));
    pthread_join(releaser, NULL);
}

static void read_buffer(cl_command_queue queue, cl_event after)
{
    cl_int value;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof value, NULL, NULL);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, after != NULL, after ? &after : NULL,
                              NULL));
}

static void hangs_in_read(void)
{
    pthread_t releaser = start_releaser();
    read_buffer(make_queue(0), gate);
    pthread_join(releaser, NULL);
}

// A device that is the CPU reads the host's own memory.
static void spins_before_read(void)
{
    const char *source = "kernel void spin_on_flag(volatile global int *flag) { while (!*flag); }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "spin_on_flag", NULL);
    cl_mem shared = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof flag, flag, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &shared));
    cl_command_queue queue = make_queue(0);
    pthread_t releaser = start_releaser();
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    read_buffer(queue, NULL);
    pthread_join(releaser, NULL);
}

const struct named_case hang_cases[] = {
    {"hangs_in_finish", hangs_in_finish},
    {"hangs_in_read", hangs_in_read},
    {"spins_before_read", spins_before_read},
    {NULL, NULL},
};
