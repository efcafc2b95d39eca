// mpi_job FAULT RANK: steps of a kernel and an all-reduce, with no markers. After a few, that rank goes wrong, and
// each rank makes the file "reached.RANK". The fault "none" steps for ever, and "finish" ends well.
#include "../stalls/stalls.h"

#include <fcntl.h>
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#define GOOD_STEPS 20
#define ENDLESS "kernel void endless(global volatile int *flag) { while (*flag == 0) {} }"

struct setup device;
static int rank;

static SEPARATE void read_input(void)
{
    for (;;)
        sleep(1000); // sleep
}

static SEPARATE void converge(void)
{
    SPIN(UINT64_C(1000000) * NS_PER_MS); // spin
}

static cl_kernel build_endless(void)
{
    cl_context context;
    cl_int status;
    require(clGetCommandQueueInfo(device.queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void *)&context, NULL),
            "asking");
    cl_program program = clCreateProgramWithSource(context, 1, &(const char *){ENDLESS}, NULL, &status);
    require(status || clBuildProgram(program, 0, NULL, "", NULL, NULL), "building");
    cl_kernel kernel = clCreateKernel(program, "endless", &status);
    cl_mem flag = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(int), &(int){0}, &status);
    require(status || clSetKernelArg(kernel, 0, sizeof(cl_mem), (void *)&flag), "preparing");
    return kernel;
}

static SEPARATE void solve(cl_kernel kernel)
{
    require(clEnqueueNDRangeKernel(device.queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL), "launching");
    require(clFinish(device.queue), "waiting"); // kernel
}

static SEPARATE void checkpoint(void)
{
    MPI_Barrier(MPI_COMM_WORLD); // mismatch
}

static SEPARATE void exchange(MPI_Comm communicator)
{
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, communicator); // exchange
}

static SEPARATE void validate(void)
{
    for (;;)
        LAUNCH();
}

static SEPARATE void finish(void)
{
    MPI_Finalize(); // finalize
    exit(0);
}

static void go_wrong(const char *fault, cl_kernel endless)
{
    if (strcmp(fault, "sleep") == 0)
        read_input();
    else if (strcmp(fault, "spin") == 0)
        converge();
    else if (strcmp(fault, "kernel") == 0)
        solve(endless);
    else if (strcmp(fault, "mismatch") == 0)
        checkpoint();
    else if (strcmp(fault, "finalize") == 0)
        finish();
    else if (strcmp(fault, "work") == 0)
        validate();
    else if (strcmp(fault, "exit") == 0)
        _exit(3);
}

static void say_reached(void)
{
    char name[32];
    snprintf(name, sizeof name, "reached.%d", rank);
    close(creat(name, 0666));
}

int main(int count, char **words)
{
    require(count != 3 || MPI_Init(&count, &words) || MPI_Comm_rank(MPI_COMM_WORLD, &rank), "starting");
    const char *fault = words[1];
    bool is_planted = rank == strtol(words[2], NULL, 10);
    device = set_up();
    cl_kernel endless = is_planted && strcmp(fault, "kernel") == 0 ? build_endless() : NULL;
    for (long step = 0;; step++) {
        LAUNCH();
        if (step == GOOD_STEPS)
            say_reached();
        // The others wait in MPI_Finalize, while the planted rank writes its results.
        if (step == GOOD_STEPS && strcmp(fault, "finish") == 0) {
            sleep(is_planted ? 3 : 0);
            finish();
        }
        if (step == GOOD_STEPS && is_planted)
            go_wrong(fault, endless);
        exchange(MPI_COMM_WORLD);
    }
}
