// OpenCL. A loader with layer support loads the recorder itself; the preloaded probe finds the libraries without it.
#include "backends/backend.h"
#include "spool/control.h"
#include "vendor/opencl_api.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LIST_MAX 64

struct loader {
    __typeof__(clGetPlatformIDs) *get_platforms;
    __typeof__(clGetPlatformInfo) *get_platform_info;
    __typeof__(clGetDeviceIDs) *get_devices;
    __typeof__(clGetDeviceInfo) *get_device_info;
};

static bool prepare(const struct installation *installation)
{
    return environment_append("OPENCL_LAYERS", installation->inject_library);
}

static bool open_loader(struct loader *loader)
{
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        library = dlopen("libOpenCL.so", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    loader->get_platforms = (__typeof__(clGetPlatformIDs) *)dlsym(library, "clGetPlatformIDs");
    loader->get_platform_info = (__typeof__(clGetPlatformInfo) *)dlsym(library, "clGetPlatformInfo");
    loader->get_devices = (__typeof__(clGetDeviceIDs) *)dlsym(library, "clGetDeviceIDs");
    loader->get_device_info = (__typeof__(clGetDeviceInfo) *)dlsym(library, "clGetDeviceInfo");
    return loader->get_platforms && loader->get_platform_info && loader->get_devices && loader->get_device_info;
}

// Returns how many devices it has.
static cl_uint describe_platform(const struct loader *loader, cl_platform_id platform, struct buffer *found)
{
    char name[256] = "", version[256] = "";
    loader->get_platform_info(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    loader->get_platform_info(platform, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
    const char *space = strchr(version, ' ');
    int version_size = space ? (int)(space + 1 - version) + (int)strcspn(space + 1, " ") : (int)strlen(version);
    cl_device_id devices[LIST_MAX];
    cl_uint count = 0;
    if (loader->get_devices(platform, CL_DEVICE_TYPE_ALL, LIST_MAX, devices, &count) != CL_SUCCESS)
        count = 0;
    buffer_printf(found, "platform %s (%.*s)%s\n", name, version_size, version, count ? "" : ", with no device");
    for (cl_uint i = 0; i < count && i < LIST_MAX; i++) {
        char device[256] = "";
        size_t resolution = 1;
        loader->get_device_info(devices[i], CL_DEVICE_NAME, sizeof device - 1, device, NULL);
        loader->get_device_info(devices[i], CL_DEVICE_PROFILING_TIMER_RESOLUTION, sizeof resolution, &resolution, NULL);
        buffer_printf(found, "  device %u: %s%s\n", i, device,
                      resolution ? "" : " (no timer: calls are recorded, but no device times)");
    }
    return count;
}

// A loader starts its layers once it has found a platform. One that it opened and rejected stays loaded too.
static bool describe_loader(const struct installation *installation, const struct loader *loader, bool has_platforms,
                            struct buffer *found)
{
    Dl_info file = {0};
    dladdr((void *)loader->get_platforms, &file);
    void *recorder = dlopen(installation->inject_library, RTLD_NOW | RTLD_NOLOAD);
    layer_started *started = recorder ? (layer_started *)dlsym(recorder, LAYER_STARTED_NAME) : NULL;
    bool layers = started && started();
    const char *support = layers     ? ", with layer support"
                          : recorder ? ", which rejects gpuline's layer (the fallback records it)"
                                     : ", without layer support (the fallback records it)";
    buffer_printf(found, "loader %s%s\n", file.dli_fname ? file.dli_fname : "libOpenCL", has_platforms ? support : "");
    return layers;
}

static void diagnose(const struct installation *installation, struct diagnosis *diagnosis)
{
    struct loader loader;
    environment_set("OPENCL_LAYERS", installation->inject_library);
    if (!open_loader(&loader)) {
        diagnosis_fail(diagnosis, "There is no usable OpenCL loader (libOpenCL.so.1).",
                       "Install ocl-icd-libopencl1 and your device's OpenCL driver, or pocl-opencl-icd for the CPU.");
        return;
    }
    cl_platform_id platforms[LIST_MAX];
    cl_uint platform_count = 0, device_count = 0;
    if (loader.get_platforms(LIST_MAX, platforms, &platform_count) != CL_SUCCESS)
        platform_count = 0;
    bool layers = describe_loader(installation, &loader, platform_count > 0, &diagnosis->found);
    for (cl_uint i = 0; i < platform_count && i < LIST_MAX; i++)
        device_count += describe_platform(&loader, platforms[i], &diagnosis->found);

    if (!platform_count)
        diagnosis_fail(
            diagnosis, "The OpenCL loader finds no platform.",
            "Install your device's OpenCL driver, or pocl-opencl-icd for the CPU, and check /etc/OpenCL/vendors "
            "and OCL_ICD_VENDORS.");
    else if (!device_count)
        diagnosis_fail(diagnosis, "No OpenCL platform has a device.",
                       "Check that the kernel driver is loaded, and that you may open its files in /dev.");
    else if (!layers && !preload_is_wanted())
        diagnosis_fail(diagnosis, "The OpenCL loader does not take gpuline's layer, and the fallback is switched off.",
                       "Unset GPULINE_OPENCL_FALLBACK, or install ocl-icd 2.3 or later.");
    else
        diagnosis->readiness = READY;
}

const struct backend opencl_backend = {"opencl", "OpenCL", .prepare = prepare, .diagnose = diagnose};
