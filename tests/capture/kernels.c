// The script's OpenCL words.
#include "script.h"

#include "vendor/opencl_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[] = {"alpha", "beta", "slow"};
static cl_kernel kernels[3];
static cl_context context;
static cl_command_queue queue;
static cl_mem buffer;
static cl_event barrier;

static void require(cl_int status)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL failed with %d\n", status);
        _Exit(1);
    }
}

static void set_up(const char *text)
{
    (void)text;
    const char *source = "kernel void alpha(global uint *x) { x[0]++; }\n"
                         "kernel void beta(global uint *x) { x[0]--; }\n"
                         "kernel void slow(global uint *x) { uint v = x[0];\n"
                         "  for (int i = 0; i < 10000000; i++) v = v * v + i;\n"
                         "  x[0] = v; }\n";
    cl_platform_id platform;
    cl_device_id device;
    require(clGetPlatformIDs(1, &platform, NULL));
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(cl_uint), NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    require(clBuildProgram(program, 1, &device, "", NULL, NULL));
    for (size_t i = 0; i < 3; i++) {
        kernels[i] = clCreateKernel(program, names[i], NULL);
        require(clSetKernelArg(kernels[i], 0, sizeof(cl_mem), (void *)&buffer));
    }
    clReleaseProgram(program);
}

static void launch(const char *name)
{
    const size_t one = 1;
    for (size_t i = 0; i < 3; i++)
        if (strcmp(name, names[i]) == 0)
            require(clEnqueueNDRangeKernel(queue, kernels[i], 1, NULL, &one, &one, 0, NULL, NULL));
}

static void finish(const char *text)
{
    (void)text;
    require(clFinish(queue));
}

// Also uses the command's event, which the program must get whether or not it is captured.
static void read_back(const char *text)
{
    (void)text;
    cl_uint value;
    cl_event event;
    require(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, &event));
    require(clReleaseEvent(event));
}

// Work that is launched after this cannot start until `release`.
static void hold(const char *text)
{
    (void)text;
    barrier = clCreateUserEvent(context, NULL);
    require(clEnqueueBarrierWithWaitList(queue, 1, &barrier, NULL));
}

static void release(const char *text)
{
    (void)text;
    require(clSetUserEventStatus(barrier, CL_COMPLETE));
    require(clReleaseEvent(barrier));
}

const struct word kernel_words[] = {
    {"opencl", set_up},
    {"launch", launch},
    {"finish", finish},
    {"read", read_back},
    {"hold", hold},
    {"release", release},
    {0},
};
