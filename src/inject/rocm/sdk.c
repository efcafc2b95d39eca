#include "inject/rocm/sdk.h"

#include "vendor/rocm_choice.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

#define CLOCK_TRIES 4

__extension__ typedef __int128 wide;

struct rocm_sdk rocm_sdk;

bool rocm_sdk_agrees(int status, const char *step)
{
    if (status == ROCP_STATUS_SUCCESS)
        return true;
    const char *reason = rocm_sdk.get_status_string ? rocm_sdk.get_status_string(status) : NULL;
    recorder_problem(PROBLEM_ROCM_SDK_FAILED, 1, "rocprofiler-sdk refused to %s (error %d: %s).", step, status,
                     reason ? reason : "no details");
    return false;
}

static bool check_version(uint32_t version)
{
    unsigned major = version / 10000, minor = version / 100 % 100;
    if (!rocp_version_is_known(version))
        recorder_problem(PROBLEM_ROCM_SDK_VERSION, 1,
                         "HIP was not recorded: this gpuline does not know rocprofiler-sdk %u.%u. " ROCM_SDK_REMEDY,
                         major, minor);
    else if (version >= ROCP_7_1)
        recorder_problem(PROBLEM_ROCM_SDK_NEWER, 1,
                         "rocprofiler-sdk %u.%u is newer than those that gpuline was checked against. It is read as "
                         "1.0, which its major version promises to match.",
                         major, minor);
    return rocp_version_is_known(version);
}

static bool find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, (void *)&address, sizeof address);
    return address != NULL;
}

bool rocm_sdk_bind(uint32_t version, const void *caller)
{
    if (!check_version(version))
        return false;
    // Python loads libraries privately, and a process may hold two copies.
    Dl_info file;
    void *library = dladdr(caller, &file) ? dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : RTLD_DEFAULT;
    const char *missing = NULL;
    rocm_sdk.version = version;
    rocm_sdk.has_counters = true;
#define BIND(name, parameters)                                                                                         \
    missing = find(library, "rocprofiler_" #name, (void *)&rocm_sdk.name) ? missing : "rocprofiler_" #name;
#define BIND_EITHER(name, first_name, parameters)                                                                      \
    rocm_sdk.has_counters &= find(library, "rocprofiler_" #name, (void *)&rocm_sdk.name) ||                            \
                             find(library, "rocprofiler_" #first_name, (void *)&rocm_sdk.name);
    ROCP_FUNCTIONS(BIND)
    ROCP_COUNTER_FUNCTIONS(BIND_EITHER)
    find(library, "rocprofiler_get_status_string", (void *)&rocm_sdk.get_status_string);
    find(library, "rocprofiler_is_finalized", (void *)&rocm_sdk.is_finalized);
    if (missing)
        recorder_problem(PROBLEM_ROCM_SDK_VERSION, 1,
                         "HIP was not recorded: rocprofiler-sdk lacks %s. " ROCM_SDK_REMEDY, missing);
    return !missing;
}

// The tightest of a few tries, since any one may be interrupted.
struct device_times rocm_read_clocks(void)
{
    struct device_times best = {.queued = DEVICE_TIME_NONE, .submitted = DEVICE_TIME_NONE};
    for (int attempt = 0; attempt < CLOCK_TRIES; attempt++) {
        uint64_t after = recorder_ticks(), ns = 0;
        rocm_sdk.get_timestamp(&ns);
        uint64_t before = recorder_ticks();
        if (attempt && before - after >= best.anchor_before_ticks - best.anchor_after_ticks)
            continue;
        best.anchor = ns;
        best.anchor_after_ticks = after;
        best.anchor_before_ticks = best.seen_ticks = before;
    }
    return best;
}

static struct clock_knot latest_knot(void)
{
    return recorder_control->knots[(atomic_load(&recorder_control->knot_count) - 1) % CLOCK_KNOTS_MAX];
}

uint64_t rocm_ticks_at(const struct device_times *clocks, uint64_t sdk_ns)
{
    uint64_t rate = latest_knot().rate;
    wide since = (wide)(int64_t)(sdk_ns - clocks->anchor) * ((wide)1 << 48) / (wide)(rate ? rate : 1);
    return clocks->anchor_after_ticks + (clocks->anchor_before_ticks - clocks->anchor_after_ticks) / 2 +
           (uint64_t)since;
}

int64_t rocm_clock_offset_ns(void)
{
    struct clock_knot knot = latest_knot();
    struct device_times clocks = rocm_read_clocks();
    int64_t ticks = (int64_t)(rocm_ticks_at(&clocks, clocks.anchor) - recorder_control->base_ticks - knot.ticks);
    return (int64_t)(knot.ns + ((wide)ticks * (wide)knot.rate >> 48) - (wide)clocks.anchor);
}
