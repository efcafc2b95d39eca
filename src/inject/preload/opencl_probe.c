// Notices an OpenCL library, which may not take our layer, and hands it to the recorder. Until then it loads nothing.
#include "inject/opencl/fallback.h"
#include "inject/preload/lookup.h"
#include "spool/control.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static _Atomic(char *) recorder_path; // set once the C library and any sanitizer are ready
static _Thread_local bool probing __attribute__((tls_model("initial-exec")));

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

void *opencl_probe(void *handle, const char *name)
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

__attribute__((constructor)) static void probe_at_start(void)
{
    const char *path = getenv(INJECT_LIBRARY_VARIABLE);
    static char kept[4096];
    if (!path || strlen(path) >= sizeof kept)
        return;
    recorder_path = memcpy(kept, path, strlen(path) + 1);
    opencl_probe(RTLD_DEFAULT, NULL);
}
