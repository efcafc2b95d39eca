// A training loop on OpenCL that does what each line of its input says. It answers each with its own count of kernels,
// and the time that the driver gave them.
//
//   steps N [MS]   so many steps, each of which first sleeps in load_batch()
//   marked N [MS]  the same, marked as PyTorch marks its steps
//   run [MS]       steps until the next line comes
//   hang, poll     launches a kernel that cannot start until the next line, and blocks or spins until then
//   chatty N       launches until the next line comes, with so many other calls before each
//   names N        so many ranges, each with a new name
//   kernels N      one launch each of so many different kernels
#include "vendor/opencl_api.h"

#include <gpuline/annotate.h>

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BODY "(global float *x) { for (int i = 0; i < 300000; i++) x[0] = x[0] * 0.5f + 1; }\n"
#define LINE_SIZE 256

static cl_context context;
static cl_device_id device;
static cl_command_queue queue;
static cl_mem memory;
static cl_kernel forward, stuck;
static unsigned long long kernel_count, kernel_ns;

static void require(cl_int status)
{
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "OpenCL failed with %d\n", status);
    exit(1);
}

static cl_program build(const char *source)
{
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    require(clBuildProgram(program, 1, &device, "", NULL, NULL));
    return program;
}

static cl_kernel kernel_of(cl_program program, const char *name)
{
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    require(clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&memory));
    return kernel;
}

static void count(cl_event done)
{
    cl_ulong start, end;
    require(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    require(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    clReleaseEvent(done);
    kernel_count++;
    kernel_ns += end - start;
}

static void compute(cl_kernel kernel)
{
    cl_event done;
    require(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, &done)); // LAUNCH
    require(clFinish(queue));
    count(done);
}

static void load_batch(long ms)
{
    usleep((useconds_t)ms * 1000); // LOAD
}

static void step(long ms, bool is_marked)
{
    static int number;
    char name[LINE_SIZE];
    snprintf(name, sizeof name, "ProfilerStep#%d", number++);
    if (is_marked)
        gpuline_range_begin(name);
    else
        gpuline_frame();
    load_batch(ms);
    compute(forward);
    if (is_marked)
        gpuline_range_end();
}

static bool read_order(char *line)
{
    return fgets(line, LINE_SIZE, stdin) != NULL; // ORDER
}

static bool has_order(void)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) != 0;
}

static void *release_later(void *gate)
{
    char line[LINE_SIZE];
    read_order(line);
    clSetUserEventStatus(gate, CL_COMPLETE);
    return NULL;
}

static void wait_for_gradients(bool spins)
{
    cl_event gate = clCreateUserEvent(context, NULL), done;
    pthread_t releaser;
    pthread_create(&releaser, NULL, release_later, gate);
    GPULINE_RANGE_BEGIN("epoch");
    GPULINE_RANGE_BEGIN("backward \x1b[31m");
    require(clEnqueueNDRangeKernel(queue, stuck, 1, NULL, &(size_t){1}, NULL, 1, &gate, &done)); // STUCK
    for (cl_int status = CL_QUEUED; spins && status != CL_COMPLETE;)
        require(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    require(clFinish(queue)); // WAIT
    GPULINE_RANGE_END();
    GPULINE_RANGE_END();
    pthread_join(releaser, NULL);
    clReleaseEvent(gate);
    count(done);
}

static void chatter(long calls)
{
    while (!has_order()) {
        for (long i = 0; i < calls; i++)
            require(clSetKernelArg(forward, 0, sizeof(cl_mem), (const void *)&memory));
        compute(forward);
    }
}

static void make_names(long total)
{
    static long number;
    for (char name[LINE_SIZE]; total--; gpuline_range_end()) {
        snprintf(name, sizeof name, "request %ld", number++);
        gpuline_range_begin(name);
    }
}

static void run_kernels(long total)
{
    char *source = calloc((size_t)total + 1, LINE_SIZE), *end = source, name[LINE_SIZE];
    for (long i = 0; i < total; i++)
        end += sprintf(end, "kernel void k%ld(global float *x) { x[0] = 1; }\n", i);
    cl_program program = build(source);
    for (long i = 0; i < total; i++) {
        snprintf(name, sizeof name, "k%ld", i);
        cl_kernel kernel = kernel_of(program, name);
        compute(kernel);
        clReleaseKernel(kernel);
    }
    clReleaseProgram(program);
    free(source);
}

static void obey(char *line)
{
    const char *verb = strsep(&line, " \n");
    long first = line ? strtol(line, &line, 10) : 0, second = line ? strtol(line, NULL, 10) : 0;
    if (strcmp(verb, "steps") == 0 || strcmp(verb, "marked") == 0)
        while (first--)
            step(second, *verb == 'm');
    else if (strcmp(verb, "run") == 0)
        while (!has_order())
            step(first, false);
    else if (strcmp(verb, "hang") == 0 || strcmp(verb, "poll") == 0)
        wait_for_gradients(*verb == 'p');
    else if (strcmp(verb, "chatty") == 0)
        chatter(first);
    else if (strcmp(verb, "names") == 0)
        make_names(first);
    else if (strcmp(verb, "kernels") == 0)
        run_kernels(first);
}

int main(void)
{
    cl_platform_id platform;
    setvbuf(stdin, NULL, _IONBF, 0);
    require(clGetPlatformIDs(1, &platform, NULL));
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(float), &(float){0}, NULL);
    cl_program program = build("kernel void forward" BODY "kernel void stuck_gradients" BODY);
    forward = kernel_of(program, "forward");
    stuck = kernel_of(program, "stuck_gradients");
    for (char line[LINE_SIZE]; read_order(line); fflush(stdout)) {
        obey(line);
        printf("%llu %llu\n", kernel_count, kernel_ns);
    }
    return 0;
}
