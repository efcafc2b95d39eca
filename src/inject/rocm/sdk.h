// The copy of rocprofiler-sdk that loaded us, and its clock.
#ifndef INJECT_ROCM_SDK_H
#define INJECT_ROCM_SDK_H

#include "inject/core/recorder.h"
#include "vendor/rocm_abi.h"

#pragma GCC visibility push(hidden)

// NOLINTBEGIN(bugprone-macro-parentheses): they are declarators
#define SDK_MEMBER(name, parameters) int(*name) parameters;
#define SDK_COUNTER_MEMBER(name, first_name, parameters) int(*name) parameters;
// NOLINTEND(bugprone-macro-parentheses)

extern struct rocm_sdk {
    uint32_t version;
    rocp_id capture_context;  // calls, which a pause stops
    rocp_id standing_context; // what has to be seen during a pause too
    rocp_id work_context;     // one of those two
    bool has_counters;
    const char *(*get_status_string)(int status); // this and the next may be NULL
    int (*is_finalized)(int *stage);
    ROCP_FUNCTIONS(SDK_MEMBER)
    ROCP_COUNTER_FUNCTIONS(SDK_COUNTER_MEMBER)
} rocm_sdk;

// SDK 1.0 tells streams apart too, but may throw at hipStreamPerThread once a tool asks it to.
static inline bool rocm_sdk_tells_streams(void)
{
    return rocm_sdk.version >= ROCP_7_1;
}

// Reports why not.
bool rocm_sdk_bind(uint32_t version, const void *caller);
// Reports a status that is no success. `step` follows "refused to".
bool rocm_sdk_agrees(int status, const char *step);

// Reads both clocks now. Only the anchor and `seen_ticks` say anything.
struct device_times rocm_read_clocks(void);
// For an event on a thread's track, where no device's clock applies.
uint64_t rocm_ticks_at(const struct device_times *clocks, uint64_t sdk_ns);
// What the trace's times are ahead of the SDK's.
int64_t rocm_clock_offset_ns(void);

#pragma GCC visibility pop

#endif
