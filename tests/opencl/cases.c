#include "cases.h"

#include <signal.h>
#include <string.h>
#include <time.h>

cl_platform_id platform;
cl_device_id device;
cl_context context;
static cl_program program;

static const char *source = "kernel void first(void) {}\n"
                            "kernel void second(void) {}\n"
                            "kernel void third(void) {}\n"
                            "kernel void tiled(global int *out, local int *tile) {\n"
                            "    tile[0] = 1;\n"
                            "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                            "    out[0] = tile[0];\n"
                            "}\n";

void check(cl_int status, const char *call)
{
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "%s gave %d\n", call, status);
    exit(1);
}

cl_command_queue make_queue(cl_command_queue_properties properties)
{
    cl_command_queue queue = clCreateCommandQueue(context, device, properties, NULL);
    CHECK(!queue);
    return queue;
}

cl_kernel make_kernel(const char *name)
{
    if (!program) {
        program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
        CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    }
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    CHECK(!kernel);
    return kernel;
}

void launch(cl_command_queue queue, cl_kernel kernel, cl_event after, cl_event *event)
{
    const size_t items = 64;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, after != NULL, after ? &after : NULL, event));
}

void pause_ms(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

void finish_unseen(cl_command_queue queue)
{
    CHECK((*(cl_icd_dispatch **)queue)->clFinish(queue));
}

static const struct named_case *find_case(const char *name)
{
    const struct named_case *lists[] = {device_cases, exit_cases, extension_cases, fake_cases, hang_cases};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
        for (const struct named_case *row = lists[i]; row->name; row++)
            if (strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

int main(int count, char **words)
{
    const struct named_case *chosen = find_case(count > 1 ? words[1] : "");
    if (!chosen)
        return 2;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    CHECK(!context);
    chosen->run();
    fflush(stdout);
    if (count > 2 && strcmp(words[2], "killed") == 0)
        raise(SIGKILL);
    return 0;
}
