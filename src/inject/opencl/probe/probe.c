// Preloaded into every recorded process, to notice an OpenCL library that does not take our layer.
//
// It defines no OpenCL function, so a program that probes for OpenCL finds just what it would have found. It looks once
// at start-up, and again in each dlsym(), since that is how a program gets at whatever it has opened since. Until it
// sees an OpenCL library it loads nothing.
#include "inject/opencl/fallback.h"
#include "spool/control.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

typedef void *lookup(void *handle, const char *name);

static _Atomic(char *) recorder_path; // set once the C library and any sanitizer are ready
static _Thread_local bool probing __attribute__((tls_model("initial-exec")));

static lookup *real_dlsym(void)
{
    // glibc 2.34 moved it, and the older version differs by architecture.
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static _Atomic(lookup *) real;
    for (size_t i = 0; !real && i < sizeof versions / sizeof versions[0]; i++)
        real = (lookup *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return real;
}

static fallback_entry *load_fallback(void)
{
    static _Atomic(fallback_entry *) entry;
    if (!entry) {
        void *recorder = dlopen(recorder_path, RTLD_NOW | RTLD_LOCAL);
        if (recorder)
            entry = (fallback_entry *)real_dlsym()(recorder, FALLBACK_ENTRY_NAME);
    }
    return entry;
}

// Returns what the program should get for `name`, or NULL to leave the answer to the C library.
static __attribute__((noinline)) void *probe(void *handle, const char *name)
{
    if (!recorder_path || probing)
        return NULL;
    int saved_errno = errno;
    probing = true;
    void *wrapper = NULL, *seen = real_dlsym()(handle, "clGetPlatformIDs");
    fallback_entry *fallback = seen ? load_fallback() : NULL;
    if (fallback)
        wrapper = fallback(name, name && name[0] == 'c' && name[1] == 'l' ? real_dlsym()(handle, name) : NULL);
    dlerror(); // our failed lookups are not the program's
    probing = false;
    errno = saved_errno;
    return wrapper;
}

// The C library takes the scope of RTLD_NEXT and RTLD_DEFAULT from the return address, so the last call must be a
// jump. sources.cmake sets the options that make it one, and a test checks it.
EXPORTED void *dlsym(void *restrict handle, const char *restrict name)
{
    void *wrapper = handle == RTLD_NEXT ? NULL : probe(handle, name);
    if (wrapper)
        return wrapper;
    return real_dlsym()(handle, name);
}

// AddressSanitizer refuses to start behind a preloaded library, in case that replaces malloc. This one does not.
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

__attribute__((constructor)) static void probe_at_start(void)
{
    const char *path = getenv(INJECT_LIBRARY_VARIABLE);
    static char kept[4096];
    if (!path || strlen(path) >= sizeof kept)
        return;
    recorder_path = memcpy(kept, path, strlen(path) + 1);
    probe(RTLD_DEFAULT, NULL);
}
