// A fill, which HIP does with a kernel of its own, so that no compiler is needed. Like the CUDA trial, it stops at the
// first GPU that runs it.
#include "trials/trial.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HIP_LIBRARY "libamdhip64.so"

static struct {
    int (*hipGetDeviceCount)(int *count);
    int (*hipDeviceGetName)(char *name, int size, int device);
    int (*hipSetDevice)(int device);
    int (*hipMalloc)(void **memory, size_t size);
    int (*hipMemset)(void *memory, int value, size_t size);
    int (*hipDeviceSynchronize)(void);
} hip;

// That is the HIP which the SDK was built for. Only the one that `record` chose is known here.
static void *open_beside_sdk(void)
{
    const char *sdk = getenv("ROCPROFILER_REGISTER_LIBRARY"), *slash = sdk ? strrchr(sdk, '/') : NULL;
    if (!slash)
        return NULL;
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%.*s/" HIP_LIBRARY "*", (int)(slash - sdk), sdk);
    glob_t found = {0};
    void *library = glob(pattern, 0, NULL, &found) == 0 ? dlopen(found.gl_pathv[0], RTLD_LAZY | RTLD_LOCAL) : NULL;
    globfree(&found);
    return library;
}

static bool load(void)
{
    void *library = open_beside_sdk();
    if (!library)
        library = trial_open((const char *const[]){HIP_LIBRARY ".7", HIP_LIBRARY ".6", HIP_LIBRARY, NULL});
    return library && TRIAL_FIND(hip, library, hipGetDeviceCount) && TRIAL_FIND(hip, library, hipDeviceGetName) &&
           TRIAL_FIND(hip, library, hipSetDevice) && TRIAL_FIND(hip, library, hipMalloc) &&
           TRIAL_FIND(hip, library, hipMemset) && TRIAL_FIND(hip, library, hipDeviceSynchronize);
}

static bool run_on(int device)
{
    char name[TRIAL_NAME_SIZE] = "";
    void *memory;
    hip.hipDeviceGetName(name, sizeof name - 1, device);
    trial_on(name);
    if (!TRIAL_CALL(hip, hipSetDevice, device) || !TRIAL_CALL(hip, hipMalloc, &memory, TRIAL_FILL_SIZE) ||
        !TRIAL_CALL(hip, hipMemset, memory, 1, TRIAL_FILL_SIZE) ||
        !trial_check("hipDeviceSynchronize", hip.hipDeviceSynchronize()))
        return false;
    trial_ran("a fill");
    return true;
}

void trial_run(void)
{
    int count = 0;
    if (!load() || !TRIAL_CALL(hip, hipGetDeviceCount, &count))
        return;
    for (int device = 0; device < count; device++)
        if (run_on(device))
            return;
}
