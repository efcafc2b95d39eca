#include "inject/cuda/profiler_support.h"

#include "inject/cuda/libraries.h"
#include "vendor/cupti_profiler_abi.h"
#include "vendor/cupti_search.h"

#include <dlfcn.h>

// CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which the oldest headers lack.
#define ATTRIBUTE_MPS_ENABLED ((CUdevice_attribute)133)
#define CUPTI_VERSION_WITH_GREEN_CONTEXTS 130300

static bool rules_out(int level)
{
    return level == SUPPORT_ABSENT || level == SUPPORT_DISABLED;
}

static const char *first_obstacle(const struct profiler_support *support)
{
    if (rules_out(support->architecture))
        return "This CUPTI cannot profile this GPU's architecture. If the GPU is the newer, set " CUPTI_PATH_VARIABLE
               " to a newer CUPTI.";
    if (support->virtual_gpu == SUPPORT_DISABLED)
        return "Profiling is turned off for this virtual GPU. Ask the host's administrator to turn it on.";
    if (rules_out(support->virtual_gpu))
        return "CUPTI cannot profile this kind of virtual GPU. Use a GPU that is passed through whole.";
    if (rules_out(support->confidential_computing))
        return "CUPTI cannot profile a GPU with confidential computing on. Use one that has it off.";
    if (rules_out(support->sli))
        return "CUPTI cannot profile a GPU with SLI on. Turn SLI off.";
    if (rules_out(support->mining_processor))
        return "CUPTI cannot profile a mining processor (CMP). Use another GPU.";
    if (rules_out(support->wsl))
        return "CUPTI cannot profile under this WSL. It takes WSL 2 on Windows 11, and counters allowed in NVIDIA's "
               "control panel.";
    return "CUPTI cannot profile this GPU as it is set up, and does not say why. Try another GPU, or a newer CUPTI.";
}

const char *profiler_certain_obstacle(uint32_t device)
{
    int (*ask)(struct profiler_support *) = (__typeof__(ask))cupti_function("cuptiProfilerDeviceSupported");
    struct profiler_support support = {
        .size = PROFILER_SIZE(profiler_support, api), .device = (int)device, .api = PROFILER_TYPE_RANGE};
    return ask && ask(&support) == PROFILER_SUCCESS && rules_out(support.overall) ? first_obstacle(&support) : NULL;
}

static bool uses_mps(uint32_t device)
{
    int enabled = 0;
    return cuda_driver.cuDeviceGetAttribute &&
           cuda_driver.cuDeviceGetAttribute(&enabled, ATTRIBUTE_MPS_ENABLED, (CUdevice)device) == CUDA_SUCCESS &&
           enabled;
}

// The null stream stands for the thread's context.
static bool is_in_green_context(void)
{
    CUresult (*ask)(CUstream, void **) =
        cuda_driver.handle ? (__typeof__(ask))dlsym(cuda_driver.handle, "cuStreamGetGreenCtx") : NULL;
    void *green = NULL;
    return ask && ask(NULL, &green) == CUDA_SUCCESS && green;
}

const char *profiler_likely_obstacle(uint32_t device)
{
    if (uses_mps(device))
        return "The GPU is shared through MPS, under which CUPTI cannot profile. Run without the MPS server.";
    if (cupti.version < CUPTI_VERSION_WITH_GREEN_CONTEXTS && is_in_green_context())
        return "The kernel runs in a green context, which takes CUPTI 13.3 or later to profile.";
    return NULL;
}
