#include "inject/cuda/libraries.h"

#include "inject/cuda/clients.h"
#include "vendor/cupti_search.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define CUPTI_VERSION_OLDEST 18
#define CUPTI_TAP_VARIABLE "GPULINE_CUPTI_TAP"

struct cupti_library cupti;
struct driver_library cuda_driver;
_Thread_local bool cuda_is_own_work;
static void *tap;

const char *cupti_result_name(CUptiResult result)
{
    const char *name = NULL;
    return cupti.cuptiGetResultString(result, &name) == CUPTI_SUCCESS && name ? name : "an unknown error";
}

void cuda_report_refusal(const char *step, CUptiResult result)
{
    recorder_problem(PROBLEM_CUDA_CUPTI_FAILED, 1,
                     "CUDA was not recorded: %s refused to %s, with %s. Check that it supports this GPU and this "
                     "driver (CUDA %d.%d), or set " CUPTI_PATH_VARIABLE " to one that does.",
                     cupti.path, step, cupti_result_name(result), cuda_driver.version / 1000,
                     cuda_driver.version % 1000 / 10);
}

static void load_driver(void)
{
    cuda_driver.handle = dlopen(CUDA_DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (!cuda_driver.handle)
        return;
#define RESOLVE(name) cuda_driver.name = (__typeof__(name) *)dlsym(cuda_driver.handle, #name);
    DRIVER_FUNCTIONS(RESOLVE)
#undef RESOLVE
    if (!cuda_driver.cuDriverGetVersion || cuda_driver.cuDriverGetVersion(&cuda_driver.version) != CUDA_SUCCESS)
        cuda_driver.version = 0;
}

// The hardware check logs what passes between us and CUPTI, through a library that stands in for its functions.
static void load_tap(void)
{
    const char *path = secure_getenv(CUPTI_TAP_VARIABLE);
    void *library = path && *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    void (*start)(void *) = library ? (void (*)(void *))dlsym(library, CUPTI_TAP_ENTRY_NAME) : NULL;
    if (start) {
        start(cupti.handle);
        tap = library;
    }
}

void *cupti_function(const char *name)
{
    void *real = dlsym(cupti.handle, name), *tapped = real && tap ? dlsym(tap, name) : NULL;
    return tapped ? tapped : real;
}

// Returns the name of a function that is missing, or NULL.
static const char *resolve_cupti(void)
{
    const char *missing = NULL;
    load_tap();
#define RESOLVE(name)                                                                                                  \
    cupti.name = (__typeof__(name) *)cupti_function(#name);                                                            \
    missing = cupti.name ? missing : #name;
    CUPTI_FUNCTIONS(RESOLVE)
#undef RESOLVE
    Dl_info file;
    cupti.telltale = dlsym(cupti.handle, CUPTI_TELLTALE);
    cupti.path = dladdr(cupti.telltale, &file) ? file.dli_fname : "The CUPTI library";
    return missing;
}

static void report_no_cupti(void)
{
    const char *chosen = secure_getenv(CUPTI_PATH_VARIABLE), *error = dlerror();
    if (chosen && *chosen)
        recorder_problem(
            PROBLEM_CUDA_NO_CUPTI, 1,
            "CUDA was not recorded: " CUPTI_PATH_VARIABLE
            " names no library that loads (%s). Set it to the path of libcupti.so.12 or libcupti.so.13, or unset it.",
            error ? error : chosen);
    else if (cuda_driver.version && cuda_driver.version / 1000 < CUPTI_MAJOR_OLDEST)
        recorder_problem(PROBLEM_CUDA_NO_CUPTI, 1,
                         "CUDA was not recorded: the driver is for CUDA %d. Install one for CUDA 12 or 13.",
                         cuda_driver.version / 1000);
    else
        recorder_problem(
            PROBLEM_CUDA_NO_CUPTI, 1,
            "CUDA was not recorded: no CUPTI library was found that suits this driver (CUDA %d). " CUPTI_REMEDY,
            cuda_driver.version / 1000);
}

bool cuda_libraries_load(void)
{
    load_driver();
    cupti.handle = cupti_open_loaded(cuda_driver.version);
    if (!cupti.handle)
        cupti.handle = cupti_open_installed(cuda_driver.version);
    if (!cupti.handle) {
        report_no_cupti();
        return false;
    }
    if (!cupti_suits_driver(cupti.handle, cuda_driver.version)) {
        recorder_problem(PROBLEM_CUDA_NO_CUPTI, 1,
                         "CUDA was not recorded: " CUPTI_PATH_VARIABLE
                         " names a CUPTI that is too new for this driver (CUDA %d). Unset it, or name an older one.",
                         cuda_driver.version / 1000);
        return false;
    }
    const char *missing = resolve_cupti();
    CUptiResult result = missing ? CUPTI_SUCCESS : cupti.cuptiGetVersion(&cupti.version);
    if (result != CUPTI_SUCCESS) {
        cuda_report_refusal("start", result);
        return false;
    }
    if (!missing && cupti.version >= CUPTI_VERSION_OLDEST)
        return true;
    recorder_problem(PROBLEM_CUDA_NO_CUPTI, 1,
                     "CUDA was not recorded: %s %s%s, and CUPTI 12.1 or later is needed. " CUPTI_REMEDY, cupti.path,
                     missing ? "lacks " : "is too old", missing ? missing : "");
    return false;
}
