// How the tool library, which rocprofiler-sdk loads, reaches the recorder.
#ifndef INJECT_ROCM_ENTRY_H
#define INJECT_ROCM_ENTRY_H

#include "vendor/rocm_abi.h"

// `caller` is an address in the SDK. NULL declines.
struct rocp_tool *gpuline_rocm_configure(uint32_t version, const void *caller);

#endif
