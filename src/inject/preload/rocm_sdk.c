// Gives a process the rocprofiler-sdk of the ROCm that it has really loaded, whatever the launcher took it to be.
//
// When a ROCm library starts, rocprofiler-register looks up rocprofiler_configure, and right after that reads the
// variables that name the SDK and its tools. So they can be corrected here. The SDK sets variables at that moment too.
#include "inject/preload/rocm_sdk.h"

#include "inject/common/keep_errno.h"
#include "inject/preload/lookup.h"
#include "spool/control.h"
#include "vendor/rocm_choice.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#define TOOL_ENTRY "rocprofiler_configure"

static int add_object(struct dl_phdr_info *object, size_t size, void *search)
{
    (void)size;
    rocm_search_add(search, object->dlpi_name);
    return 0;
}

static bool find_tool(char tool[PATH_MAX])
{
    const char *recorder = secure_getenv(INJECT_LIBRARY_VARIABLE), *slash = recorder ? strrchr(recorder, '/') : NULL;
    return slash && snprintf(tool, PATH_MAX, "%.*s/" ROCM_TOOL_LIBRARY, (int)(slash - recorder), recorder) < PATH_MAX;
}

// ROCm would load it next, in the same way, and abort if it could not.
static bool sdk_loads(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    return library && real_dlsym()(library, "rocprofiler_set_api_table");
}

static bool is_in_sdk(const void *address)
{
    Dl_info file;
    return dladdr(address, &file) && rocm_library_is(file.dli_fname, ROCM_SDK_LIBRARY);
}

// An SDK that the program starts itself, as PyTorch's profiler may, has read the list of tools before it asks. If it
// gets any answer, it goes on to look for tools among all loaded libraries.
static void *offer_tool(const char *tool)
{
    void *library = dlopen(tool, RTLD_LAZY | RTLD_LOCAL);
    return library && !real_dlsym()(RTLD_DEFAULT, TOOL_ENTRY) ? real_dlsym()(library, TOOL_ENTRY) : NULL;
}

static __attribute__((noinline)) void *choose(const char *chosen, const void *caller)
{
    KEEP_ERRNO;
    struct rocm_search search = {0};
    char tool[PATH_MAX];
    dl_iterate_phdr(add_object, &search);
    const char *named = getenv(ROCM_SDK_VARIABLE), *tools = getenv(ROCM_TOOLS_VARIABLE);
    bool is_users_choice = named && *named && strcmp(named, chosen) != 0;
    if (!search.sdk[0] || (is_users_choice && !search.is_linked) || !find_tool(tool))
        return NULL;
    // An SDK that did not load for the launcher may have loaded here, with the program's other libraries.
    bool was_listed = tools && strstr(tools, tool);
    if (strcmp(search.sdk, chosen) == 0 && (was_listed || !search.is_linked))
        return NULL;
    bool loads = rocm_note_choice(search.sdk) && (search.is_linked || sdk_loads(search.sdk));
    rocm_name_sdk(loads ? search.sdk : NULL, tool);
    return !was_listed && is_in_sdk(caller) ? offer_tool(tool) : NULL;
}

// A sanitizer looks names up before its own strcmp works.
static bool is_tool_entry(const char *name)
{
    const char *wanted = TOOL_ENTRY;
    while (*wanted && *name == *wanted)
        name++, wanted++;
    return *name == *wanted;
}

void *rocm_sdk_lookup(const char *name, const void *caller)
{
    const char *chosen = is_tool_entry(name) ? secure_getenv(ROCM_CHOICE_VARIABLE) : NULL;
    return chosen ? choose(chosen, caller) : NULL;
}
