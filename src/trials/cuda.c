// An empty kernel through the driver's API. One driver serves every GPU, and the others may be somebody else's, so
// this stops at the first that runs it.
#include "trials/trial.h"
#include "vendor/cupti_search.h"

#include <cuda.h>

// Every driver that we support compiles this for its own GPUs.
static const char ptx[] = ".version 6.0\n"
                          ".target sm_50\n"
                          ".address_size 64\n"
                          ".visible .entry gpuline_trial()\n"
                          "{\n"
                          "    ret;\n"
                          "}\n";

static struct {
    TRIAL_MEMBER(cuInit);
    TRIAL_MEMBER(cuDeviceGetCount);
    TRIAL_MEMBER(cuDeviceGet);
    TRIAL_MEMBER(cuDeviceGetName);
    TRIAL_MEMBER(cuDevicePrimaryCtxRetain);
    TRIAL_MEMBER(cuCtxSetCurrent);
    TRIAL_MEMBER(cuModuleLoadData);
    TRIAL_MEMBER(cuModuleGetFunction);
    TRIAL_MEMBER(cuLaunchKernel);
    TRIAL_MEMBER(cuMemAlloc);
    TRIAL_MEMBER(cuMemsetD8);
    TRIAL_MEMBER(cuStreamSynchronize);
} cuda;

static bool load(void)
{
    void *library = trial_open((const char *const[]){CUDA_DRIVER_LIBRARY, NULL});
    return library && TRIAL_FIND(cuda, library, cuInit) && TRIAL_FIND(cuda, library, cuDeviceGetCount) &&
           TRIAL_FIND(cuda, library, cuDeviceGet) && TRIAL_FIND(cuda, library, cuDeviceGetName) &&
           TRIAL_FIND(cuda, library, cuDevicePrimaryCtxRetain) && TRIAL_FIND(cuda, library, cuCtxSetCurrent) &&
           TRIAL_FIND(cuda, library, cuModuleLoadData) && TRIAL_FIND(cuda, library, cuModuleGetFunction) &&
           TRIAL_FIND(cuda, library, cuLaunchKernel) && TRIAL_FIND(cuda, library, cuMemAlloc) &&
           TRIAL_FIND(cuda, library, cuMemsetD8) && TRIAL_FIND(cuda, library, cuStreamSynchronize);
}

static bool launch(CUmodule module)
{
    CUfunction kernel;
    return TRIAL_CALL(cuda, cuModuleGetFunction, &kernel, module, "gpuline_trial") &&
           TRIAL_CALL(cuda, cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

static bool fill(void)
{
    CUdeviceptr memory;
    return TRIAL_CALL(cuda, cuMemAlloc, &memory, TRIAL_FILL_SIZE) &&
           TRIAL_CALL(cuda, cuMemsetD8, memory, 1, TRIAL_FILL_SIZE);
}

static bool run_on(int number)
{
    char name[TRIAL_NAME_SIZE] = "";
    CUdevice device;
    CUcontext context;
    CUmodule module;
    if (!TRIAL_CALL(cuda, cuDeviceGet, &device, number))
        return false;
    cuda.cuDeviceGetName(name, sizeof name - 1, device);
    trial_on(name);
    if (!TRIAL_CALL(cuda, cuDevicePrimaryCtxRetain, &context, device) || !TRIAL_CALL(cuda, cuCtxSetCurrent, context))
        return false;
    // A container may lack the PTX compiler, which a program that was built for its GPU does not need.
    bool has_kernel = cuda.cuModuleLoadData(&module, ptx) == CUDA_SUCCESS;
    if (!(has_kernel ? launch(module) : fill()) || !TRIAL_CALL(cuda, cuStreamSynchronize, NULL))
        return false;
    trial_ran(has_kernel ? "a kernel" : "a fill");
    return true;
}

void trial_run(void)
{
    int count = 0;
    if (!load() || !TRIAL_CALL(cuda, cuInit, 0) || !TRIAL_CALL(cuda, cuDeviceGetCount, &count))
        return;
    for (int number = 0; number < count; number++)
        if (run_on(number))
            return;
}
