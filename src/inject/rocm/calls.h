// HIP and HSA calls, and what ties device work to them.
#ifndef INJECT_ROCM_CALLS_H
#define INJECT_ROCM_CALLS_H

#include "inject/rocm/sdk.h"

// ROCm 7.0 has 477 HIP functions.
#define ROCM_FUNCTIONS_MAX 4096
// In place of a distance: the work has no call, and was submitted during a pause.
#define ROCM_TAG_UNWANTED UINT32_MAX

// Learns the names of one of the SDK's API kinds. Call it before that kind is subscribed to.
INTERNAL bool rocm_calls_describe(uint32_t kind);
// Those of its functions that may start a capture. `operations` has room for ROCM_FUNCTIONS_MAX.
INTERNAL size_t rocm_calls_starters(uint32_t kind, int32_t *operations);
INTERNAL void rocm_calls_observe(const struct rocp_callback *call, uint64_t correlation, rocp_id context);
INTERNAL void rocm_calls_observe_stream(const struct rocp_callback *call);

// The SDK calls this on the submitting thread, for each kernel and copy, and puts the answer into that work's record.
INTERNAL rocp_external_callback rocm_calls_tag_work;

// With HSA traced, the SDK gives work to the innermost call. We give it to the call that the program made, so the tag
// has the distance between their ids, below the stream.
static inline int64_t rocm_launching_call(const struct rocp_correlation *work)
{
    return (int64_t)(work->internal - (uint32_t)work->external);
}

static inline bool rocm_work_is_unwanted(const struct rocp_correlation *work)
{
    return (uint32_t)work->external == ROCM_TAG_UNWANTED;
}

static inline uint32_t rocm_launching_stream(const struct rocp_correlation *work)
{
    return (uint32_t)(work->external >> 32);
}

// Where the SDK does not tell streams apart, a hardware queue stands for those that share it.
static inline uint32_t rocm_kernel_stream(rocp_id queue, const struct rocp_correlation *work)
{
    return rocm_sdk_tells_streams() ? rocm_launching_stream(work) : (uint32_t)queue;
}

#endif
