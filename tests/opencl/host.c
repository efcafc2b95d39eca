// A program that is not linked with OpenCL.
//   plugin LIBRARY ARG...  runs the library's main(), opened as Python opens an extension
//   open LOADER            opens the loader itself, and makes three calls
//   launch LOADER...       opens each in turn, launches a kernel through it without waiting, and closes it
//   probe                  prints what its lookups find
//   layer RECORDER         acts as an OpenCL 1.0 loader, and prints what the layer gives it
#include "vendor/opencl_api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma weak clGetPlatformIDs

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return library;
}

static int call_loader(const char *path)
{
    void *loader = open_library(path);
    __typeof__(clGetPlatformIDs) *get = (__typeof__(clGetPlatformIDs) *)dlsym(loader, "clGetPlatformIDs");
    cl_uint count = 0;
    for (int i = 0; i < 3; i++)
        get(0, NULL, &count);
    return !count || dlerror();
}

#define FIND(function) ((__typeof__(function) *)dlsym(loader, #function))

static int launch_through(const char *path)
{
    void *loader = open_library(path);
    const char *source = "kernel void first(void) {}";
    const size_t items = 64;
    cl_platform_id platform;
    cl_device_id device;
    if (FIND(clGetPlatformIDs)(1, &platform, NULL) ||
        FIND(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_context context = FIND(clCreateContext)(properties, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = FIND(clCreateCommandQueue)(context, device, 0, NULL);
    cl_program program = FIND(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
    if (!queue || FIND(clBuildProgram)(program, 1, &device, "", NULL, NULL))
        return 1;
    cl_kernel kernel = FIND(clCreateKernel)(program, "first", NULL);
    return FIND(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL) ||
           (*(cl_icd_dispatch **)queue)->clFinish(queue) || dlclose(loader);
}

static int launch_through_each(char **paths)
{
    for (; *paths; paths++) {
        // The next loader is to find another driver, as one that a package bundles may.
        if (strncmp(*paths, "OCL_", 4) == 0)
            putenv(*paths);
        else if (launch_through(*paths))
            return 1;
    }
    return 0;
}

static int probe(void)
{
    printf("weak %d\n", clGetPlatformIDs != NULL);
    printf("default %d\n", dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != NULL);
    const char *error = dlerror();
    printf("error names it %d\n", error && strstr(error, "clGetPlatformIDs"));
    printf("puts %d\n", dlsym(RTLD_DEFAULT, "puts") != NULL);
    printf("error %d\n", dlerror() != NULL);
    // The next definition after the program's is the one that it calls, unless a preloaded dlsym has moved the start.
    printf("next %d\n", dlsym(RTLD_NEXT, "dlsym") == (void *)dlsym);
    return 0;
}

static cl_int no_platforms(cl_uint size, cl_platform_id *platforms, cl_uint *count)
{
    (void)size, (void)platforms, (void)count;
    return CL_PLATFORM_NOT_FOUND_KHR;
}

static int act_as_loader(const char *path)
{
    typedef cl_int init_layer(cl_uint, const void *, cl_uint *, const cl_icd_dispatch **);
    init_layer *init = (init_layer *)dlsym(open_library(path), "clInitLayer");
    // Exactly this long, so that AddressSanitizer sees a read beyond it.
    void **target = calloc(2, sizeof *target);
    target[0] = (void *)no_platforms;
    cl_uint size = 0;
    const cl_icd_dispatch *layer = NULL;
    cl_int status = init(2, target, &size, &layer);
    printf("status %d size %u wraps %d %d\n", status, size, layer->clGetPlatformIDs != NULL,
           layer->clGetPlatformInfo != NULL);
    if (layer->clGetPlatformIDs)
        printf("result %d\n", layer->clGetPlatformIDs(0, NULL, NULL));
    free(target);
    return 0;
}

int main(int count, char **words)
{
    if (count < 3)
        return probe();
    if (strcmp(words[1], "open") == 0)
        return call_loader(words[2]);
    if (strcmp(words[1], "launch") == 0)
        return launch_through_each(words + 2);
    if (strcmp(words[1], "layer") == 0)
        return act_as_loader(words[2]);
    int (*plugin_main)(int, char **) = (int (*)(int, char **))dlsym(open_library(words[2]), "main");
    return plugin_main(count - 2, words + 2);
}
