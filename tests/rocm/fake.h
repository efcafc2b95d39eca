// How the player, which stands for ROCm's run times, makes things happen in the fake rocprofiler-sdk.
//
// FAKE_ROCM_VERSION chooses the version that it claims and the layouts that it uses. FAKE_ROCM_REFUSE names a function
// that fails. FAKE_ROCM_GPU names a GPU that is there from the start. It aborts where the real one would, and where a
// tool breaks one of its rules.
#ifndef TESTS_ROCM_FAKE_H
#define TESTS_ROCM_FAKE_H

#include "vendor/rocm_abi.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define FAKE_AGENT_ID(number) (UINT64_C(0x5000) + (uint64_t)(number))
#define FAKE_STREAM_IS_MADE 0 // in place of a phase
#define FAKE_STREAM_PER_THREAD 63

// A start of 0 or 1 is now, and the end is then a duration, which 0 waits out.
// A correlation of 0 is the innermost call's, or a new one.
struct fake_timing {
    uint64_t correlation, start, end;
};

struct fake_sdk {
    void (*add_agent)(const struct rocp_agent *agent);
    int32_t (*operation)(uint32_t kind, const char *name); // calls get their numbers before the tools start
    void (*enter)(uint32_t kind, int32_t operation, uint64_t correlation, uint64_t argument);
    void (*leave)(uint64_t result);
    void (*set_stream)(uint32_t phase, uint64_t stream);
    void (*load)(struct rocp_symbol symbol);
    void (*kernel)(struct fake_timing timing, struct rocp_dispatch_info info);
    void (*copy)(struct fake_timing timing, int32_t operation, rocp_id from, rocp_id to, uint64_t bytes);
    void (*allocate)(struct fake_timing timing, int32_t operation, rocp_id agent, uint64_t address, uint64_t bytes);
    void (*scratch)(struct fake_timing timing, int32_t operation, rocp_id agent, uint64_t flags, uint64_t bytes);
    // The next records are dropped, or the next one claims this many more bytes.
    void (*drop)(uint64_t count);
    void (*resize)(int64_t bytes);
    bool (*is_tracing_work)(void);
};

// Between the fake's own files.
#pragma GCC visibility push(hidden)
uint32_t fake_version(void);
int fake_configuring(const char *function, rocp_id context);
bool fake_is_started(rocp_id context);
void fake_count(const struct rocp_kernel *kernel);
#pragma GCC visibility pop

static inline void require(bool condition, const char *rule)
{
    if (condition)
        return;
    fprintf(stderr, "fake ROCm: %s\n", rule);
    abort();
}

// As rocprofiler-register does: any sign of a tool loads the SDK, unless one is in sight, and a failure to is fatal.
static inline void *load_sdk(void)
{
    const char *enabled = getenv("ROCPROFILER_REGISTER_ENABLED");
    if (enabled && *enabled == '0')
        return NULL;
    bool has_tool = dlsym(RTLD_DEFAULT, "rocprofiler_configure");
    const char *chosen = getenv("ROCPROFILER_REGISTER_LIBRARY");
    if (!has_tool && !chosen && !getenv("ROCP_TOOL_LIBRARIES"))
        return NULL;
    Dl_info file;
    if (dladdr(dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table"), &file))
        chosen = file.dli_fname;
    void *library = dlopen(chosen ? chosen : "librocprofiler-sdk.so", RTLD_LAZY | RTLD_GLOBAL);
    require(library, "rocprofiler_set_api_table not found");
    return library;
}

#endif
