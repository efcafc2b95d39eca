// OpenCL has no call that names them. So we hold a roll call: one native kernel for each compute unit, each of which
// gives its thread's id and then waits for the others, so that no thread can answer twice.
#include "inject/opencl/counters/workers.h"

#include "inject/opencl/counters/quiet.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define NAP_NS 200000
#define PATIENCE_NAPS 5000

static struct {
    size_t expected;
    _Atomic size_t arrived;
    _Atomic int naps_left;
    pid_t *threads;
} roll;

static void CL_CALLBACK answer(void *unused)
{
    (void)unused;
    roll.threads[atomic_fetch_add(&roll.arrived, 1)] = own_thread_id();
    for (int naps = 0; roll.arrived < roll.expected && naps < roll.naps_left; naps++)
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    roll.naps_left = 0;
}

bool workers_include(const struct workers *workers, pid_t thread)
{
    for (size_t i = 0; i < workers->count; i++)
        if (workers->threads[i] == thread)
            return true;
    return false;
}

static void call_roll(cl_context context, cl_device_id device)
{
    const cl_icd_dispatch *direct = quiet_unwatched();
    cl_command_queue *queues = (cl_command_queue *)calloc(roll.expected, sizeof(cl_command_queue));
    size_t count = 0;
    while (queues && count < roll.expected && (queues[count] = direct->clCreateCommandQueue(context, device, 0, NULL)))
        count++;
    for (size_t i = 0; count == roll.expected && i < count; i++) {
        direct->clEnqueueNativeKernel(queues[i], answer, NULL, 0, 0, NULL, NULL, 0, NULL, NULL);
        direct->clFlush(queues[i]);
    }
    for (size_t i = 0; i < count; i++) {
        direct->clFinish(queues[i]);
        direct->clReleaseCommandQueue(queues[i]);
    }
    free((void *)queues);
}

// A driver that borrows the calling thread may borrow any, so its answer is of no use.
static bool learn(struct workers *workers, cl_context context, cl_device_id device)
{
    cl_uint units = 0;
    cl_device_exec_capabilities abilities = 0;
    driver.clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    driver.clGetDeviceInfo(device, CL_DEVICE_EXECUTION_CAPABILITIES, sizeof abilities, &abilities, NULL);
    if (!(abilities & CL_EXEC_NATIVE_KERNEL) || !units || units > WORKERS_MAX)
        return false;
    roll.expected = units;
    roll.arrived = 0;
    roll.naps_left = PATIENCE_NAPS;
    roll.threads = workers->threads;
    call_roll(context, device);
    for (workers->count = 0; workers->count < roll.arrived; workers->count++)
        if (workers_include(workers, workers->threads[workers->count]))
            return false;
    return workers->count == units && !workers_include(workers, own_thread_id());
}

static bool all_live(const struct workers *workers)
{
    for (size_t i = 0; i < workers->count; i++)
        if (syscall(SYS_tgkill, getpid(), workers->threads[i], 0) != 0)
            return false;
    return true;
}

static void list_all_threads(struct workers *workers)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_COUNTERS_WHOLE_PROCESS, 1, NULL);
    DIR *listing = opendir("/proc/self/task");
    const struct dirent *entry = NULL;
    workers->are_known = false;
    for (workers->count = 0; listing && (entry = readdir(listing)) && workers->count < WORKERS_MAX;)
        if (entry->d_name[0] != '.')
            workers->threads[workers->count++] = (pid_t)strtol(entry->d_name, NULL, 10);
    if (entry)
        workers->count = 0;
    if (listing)
        closedir(listing);
}

void workers_find(struct workers *workers, cl_context context, cl_device_id device)
{
    static cl_device_id last_device;
    static struct workers last;
    if (device != last_device || (last.are_known && !all_live(&last)))
        last.are_known = learn(&last, context, device);
    last_device = device;
    if (last.are_known)
        *workers = last;
    else
        list_all_threads(workers);
}
