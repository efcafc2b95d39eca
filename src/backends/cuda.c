// CUDA. The driver loads the recorder itself, from a path in the environment.
#include "backends/backend.h"

#include "base/program_path.h"
#include "vendor/cupti_search.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef HAVE_CUDA
#include <cupti.h>
#endif

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define NO_DRIVER_CAUSE "There is no NVIDIA driver (" CUDA_DRIVER_LIBRARY ")."
#define NO_DRIVER_REMEDY "Install the driver, or in a container pass the GPU in (docker run --gpus all)."
#define NOT_BUILT_CAUSE "This gpuline was built without NVIDIA's headers."
#define NOT_BUILT_REMEDY "Build it with ./dev build, which fetches them."

static bool is_switched_off(void)
{
    const char *setting = getenv("GPULINE_CUDA");
    return setting && strcmp(setting, "0") == 0;
}

// The library of another tool that is waiting to be injected, or NULL.
static const char *other_injection(void)
{
    const char *path = getenv(INJECTION_VARIABLE);
    return path && *path && !strstr(path, "libgpuline-inject") ? path : NULL;
}

static bool prepare(const struct installation *installation)
{
#ifdef HAVE_CUDA
    const bool is_built = true;
#else
    const bool is_built = false;
#endif
    if (!is_built || is_switched_off())
        return true;
    const char *other = other_injection();
    return (!other || environment_set(OTHER_INJECTION_VARIABLE, other)) &&
           environment_set(INJECTION_VARIABLE, installation->inject_library);
}

// ---- A program that could not reach a driver

static const char *explain_absence(const struct backend_request *request, uint32_t vendors_seen)
{
    static const char *const marks[] = {".nv_fatbin", "libcudart.so.", CUDA_DRIVER_LIBRARY, NULL};
    char path[PATH_MAX];
    if ((vendors_seen & 1U << VENDOR_CUDA) || !backend_is_traced(request->traced, "cuda") || is_switched_off() ||
        program_find(request->words[0], path) != 0 || !program_file_names(path, marks))
        return NULL;
#ifdef HAVE_CUDA
    if (dlopen(CUDA_DRIVER_LIBRARY, RTLD_LAZY | RTLD_LOCAL))
        return NULL;
    return "CUDA was not recorded. " NO_DRIVER_CAUSE " " NO_DRIVER_REMEDY;
#else
    return "CUDA was not recorded. " NOT_BUILT_CAUSE " " NOT_BUILT_REMEDY;
#endif
}

// ---- Doctor

#ifdef HAVE_CUDA

#define FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))

static const char *path_of(void *library, const char *symbol)
{
    Dl_info file;
    return dladdr(dlsym(library, symbol), &file) ? file.dli_fname : "(unknown path)";
}

static int describe_devices(void *driver, struct buffer *found)
{
    int count = 0;
    if (FUNCTION(driver, cuDeviceGetCount)(&count) != CUDA_SUCCESS)
        return 0;
    for (int number = 0; number < count; number++) {
        CUdevice device = 0;
        char name[256] = "";
        FUNCTION(driver, cuDeviceGet)(&device, number);
        FUNCTION(driver, cuDeviceGetName)(name, sizeof name - 1, device);
        buffer_printf(found, "  device %d: %s\n", number, name);
    }
    return count;
}

// Returns the driver's CUDA version, or 0 where there is none that works.
static int diagnose_driver(struct diagnosis *diagnosis)
{
    void *driver = dlopen(CUDA_DRIVER_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!driver || !dlsym(driver, "cuInit")) {
        diagnosis_fail(diagnosis, NO_DRIVER_CAUSE, NO_DRIVER_REMEDY);
        return 0;
    }
    int version = 0;
    CUresult result = FUNCTION(driver, cuInit)(0);
    FUNCTION(driver, cuDriverGetVersion)(&version);
    buffer_printf(&diagnosis->found, "driver %s, for CUDA %d.%d\n", path_of(driver, "cuInit"), version / 1000,
                  version % 1000 / 10);
    if (result == CUDA_SUCCESS && describe_devices(driver, &diagnosis->found))
        return version;
    char cause[128];
    snprintf(cause, sizeof cause, "The NVIDIA driver does not start: cuInit gives error %d.", (int)result);
    if (result == CUDA_ERROR_STUB_LIBRARY)
        diagnosis_fail(diagnosis, "That " CUDA_DRIVER_LIBRARY " is the toolkit's stub, and no driver.",
                       "Take the stubs folder out of LD_LIBRARY_PATH, and install the driver.");
    else if (result == CUDA_SUCCESS || result == CUDA_ERROR_NO_DEVICE)
        diagnosis_fail(diagnosis, "The NVIDIA driver finds no GPU.", "Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
    else
        diagnosis_fail(diagnosis, cause, "Check nvidia-smi. After a driver update, reboot.");
    return 0;
}

static void ignore_callback(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)context, (void)domain, (void)id, (void)data;
}

static void try_cupti(void *cupti, struct diagnosis *diagnosis)
{
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = FUNCTION(cupti, cuptiSubscribe)(&subscriber, ignore_callback, NULL);
    if (result == CUPTI_SUCCESS)
        return;
    const char *name = "an unknown error";
    char cause[256];
    FUNCTION(cupti, cuptiGetResultString)(result, &name);
    snprintf(cause, sizeof cause, "CUPTI refuses to start, with %s.", name);
    diagnosis_fail(diagnosis, cause,
                   "Run outside any other profiler, and use a CUPTI that supports this GPU: set " CUPTI_PATH_VARIABLE
                   ".");
}

static void diagnose_cupti(int driver_version, struct diagnosis *diagnosis)
{
    void *cupti = cupti_open_installed(driver_version);
    if (!cupti || !dlsym(cupti, "cuptiSubscribe")) {
        buffer_append_text(&diagnosis->found, "no CUPTI library; a program that brings its own, as PyTorch does, "
                                              "needs none\n");
        diagnosis_fail(diagnosis, "No CUPTI library was found that suits the driver.", CUPTI_REMEDY);
        return;
    }
    buffer_printf(&diagnosis->found, "CUPTI %s", path_of(cupti, "cuptiSubscribe"));
    // Without a driver, CUPTI 13.2 overflows its stack in any call.
    uint32_t version = 0;
    if (driver_version && FUNCTION(cupti, cuptiGetVersion)(&version) == CUPTI_SUCCESS)
        buffer_printf(&diagnosis->found, ", API version %u", version);
    buffer_append_text(&diagnosis->found, "\n");
    if (driver_version)
        try_cupti(cupti, diagnosis);
}

#endif

static void diagnose(const struct installation *installation, struct diagnosis *diagnosis)
{
    (void)installation;
    if (is_switched_off())
        diagnosis_fail(diagnosis, "GPULINE_CUDA is 0.", "Unset it.");
    if (other_injection())
        diagnosis_fail(diagnosis, INJECTION_VARIABLE " names another tool, and CUDA allows one.", "Unset it.");
    unsetenv(INJECTION_VARIABLE);
#ifdef HAVE_CUDA
    diagnose_cupti(diagnose_driver(diagnosis), diagnosis);
#else
    diagnosis_fail(diagnosis, NOT_BUILT_CAUSE, NOT_BUILT_REMEDY);
#endif
    diagnosis->readiness = diagnosis->cause.size ? NOT_READY : READY;
}

const struct backend cuda_backend = {"cuda", "CUDA", .prepare = prepare, .explain_absence = explain_absence,
                                     .diagnose = diagnose};
