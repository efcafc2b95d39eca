// A loader from before layers, for the one driver that OCL_ICD_VENDORS names, or PoCL.
// With OLD_LOADER_FORWARDS_TO it passes each call to that other loader instead, as vendors' shims do.
// Built with REJECTS_LAYERS, it opens the last layer as a later loader might, and wants more than that has.
#include "vendor/opencl_api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t word;
// No OpenCL function takes more arguments, and all of them are passed as words.
#define PARAMETERS                                                                                                     \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m, word n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n
typedef word any_function(PARAMETERS);

static cl_icd_dispatch functions;

#ifdef REJECTS_LAYERS
static void reject_layer(const char *layers)
{
    const char *colon = layers ? strrchr(layers, ':') : NULL;
    void *layer = layers ? dlopen(colon ? colon + 1 : layers, RTLD_NOW) : NULL;
    if (!layer || !dlsym(layer, "clInitLayer") || dlsym(layer, "clInitLayerOfTheFuture"))
        abort();
    dlclose(layer);
    dlerror();
}
#endif

static void load(void)
{
#ifdef REJECTS_LAYERS
    reject_layer(getenv("OPENCL_LAYERS"));
#endif
    const char *other = getenv("OLD_LOADER_FORWARDS_TO"), *vendor = getenv("OCL_ICD_VENDORS");
    void *library = dlopen(other ? other : vendor ? vendor : "libpocl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        abort();
    if (other) {
#define SPECIAL(name) functions.name = (__typeof__(functions.name))dlsym(library, #name);
#define STATUS(name, ...) SPECIAL(name)
#define OBJECT(name, ...) SPECIAL(name)
#include "inject/opencl/functions.def"
        return;
    }
    void *(*find)(const char *) = (void *(*)(const char *))dlsym(library, "clGetExtensionFunctionAddress");
    __typeof__(clGetPlatformIDs) *get_platforms = (__typeof__(clGetPlatformIDs) *)find("clIcdGetPlatformIDsKHR");
    cl_platform_id platform;
    get_platforms(1, &platform, NULL);
    functions = **(cl_icd_dispatch **)platform;
    functions.clGetPlatformIDs = get_platforms;
}

static pthread_once_t loaded = PTHREAD_ONCE_INIT;

#define SPECIAL(name)                                                                                                  \
    __attribute__((visibility("default"))) any_function forward_##name __asm__(#name);                                 \
    word forward_##name(PARAMETERS)                                                                                    \
    {                                                                                                                  \
        pthread_once(&loaded, load);                                                                                   \
        return ((any_function *)(void *)functions.name)(ARGUMENTS);                                                    \
    }
#define STATUS(name, ...) SPECIAL(name)
#define OBJECT(name, ...) SPECIAL(name)
#include "inject/opencl/functions.def"
