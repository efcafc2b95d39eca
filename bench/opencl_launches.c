// The cost of a kernel launch, with its share of the waits: opencl_launches [COUNT [LAUNCHES_PER_WAIT
// [timed|unpopped]]] With "timed" it reads each kernel's times itself, which is the least that any profiler must ask of
// the driver. With "unpopped" it begins a range before each launch, and ends none.
#include "opencl_setup.h"

#include <gpuline/annotate.h>

#include <stdbool.h>
#include <string.h>

static void launch(struct setup setup, long count, long per_wait)
{
    const size_t items = 1;
    for (long i = 1; i <= count; i++) {
        require(clEnqueueNDRangeKernel(setup.queue, setup.kernel, 1, NULL, &items, NULL, 0, NULL, NULL), "launching");
        if (i % per_wait == 0 || i == count)
            require(clFinish(setup.queue), "waiting");
    }
}

static void launch_unpopped(struct setup setup, long count, long per_wait)
{
    const size_t items = 1;
    for (long i = 1; i <= count; i++) {
        GPULINE_RANGE_BEGIN("step");
        require(clEnqueueNDRangeKernel(setup.queue, setup.kernel, 1, NULL, &items, NULL, 0, NULL, NULL), "launching");
        if (i % per_wait == 0 || i == count)
            require(clFinish(setup.queue), "waiting");
    }
}

static void launch_timed(struct setup setup, long count, long per_wait)
{
    const size_t items = 1;
    cl_event *events = calloc((size_t)per_wait, sizeof(cl_event));
    require(events ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "allocating");
    for (long left = count; left > 0; left -= per_wait) {
        long now = left < per_wait ? left : per_wait;
        for (long i = 0; i < now; i++)
            require(clEnqueueNDRangeKernel(setup.queue, setup.kernel, 1, NULL, &items, NULL, 0, NULL, &events[i]),
                    "launching");
        require(clFinish(setup.queue), "waiting");
        for (long i = 0; i < now; i++) {
            cl_ulong time;
            for (cl_uint which = CL_PROFILING_COMMAND_QUEUED; which <= CL_PROFILING_COMMAND_END; which++)
                require(clGetEventProfilingInfo(events[i], which, sizeof time, &time, NULL), "reading a time");
            clReleaseEvent(events[i]);
        }
    }
    free((void *)events);
}

int main(int count, char **words)
{
    long launches = count > 1 ? strtol(words[1], NULL, 10) : 20000;
    long per_wait = count > 2 ? strtol(words[2], NULL, 10) : 100;
    if (launches < 1 || per_wait < 1)
        return 2;
    bool is_timed = count > 3 && strcmp(words[3], "timed") == 0;
    struct setup setup = set_up_with(is_timed ? CL_QUEUE_PROFILING_ENABLE : 0);
    launch(setup, 1, 1); // the driver compiles the kernel now
    uint64_t start = thread_cpu_ns();
    (is_timed ? launch_timed : count > 3 ? launch_unpopped : launch)(setup, launches, per_wait);
    printf("{\"operations\": %ld, \"ns\": %.1f}\n", launches, (double)(thread_cpu_ns() - start) / (double)launches);
    return 0;
}
