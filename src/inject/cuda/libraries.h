// The functions of CUPTI and of the driver that the back end calls, found at run time.
#ifndef INJECT_CUDA_LIBRARIES_H
#define INJECT_CUDA_LIBRARIES_H

#include "inject/core/recorder.h"

#include <cupti.h>

#pragma GCC visibility push(hidden)

// Every CUPTI from 12.1 on has these.
#define CUPTI_FUNCTIONS(X)                                                                                             \
    X(cuptiGetVersion)                                                                                                 \
    X(cuptiGetResultString)                                                                                            \
    X(cuptiSubscribe)                                                                                                  \
    X(cuptiUnsubscribe)                                                                                                \
    X(cuptiEnableCallback)                                                                                             \
    X(cuptiGetCallbackName)                                                                                            \
    X(cuptiGetContextId)                                                                                               \
    X(cuptiGetDeviceId)                                                                                                \
    X(cuptiGetStreamIdEx)                                                                                              \
    X(cuptiGetTimestamp)                                                                                               \
    X(cuptiSetThreadIdType)                                                                                            \
    X(cuptiActivityRegisterTimestampCallback)                                                                          \
    X(cuptiActivityRegisterCallbacks)                                                                                  \
    X(cuptiActivityEnable)                                                                                             \
    X(cuptiActivityDisable)                                                                                            \
    X(cuptiActivityFlushAll)                                                                                           \
    X(cuptiActivityGetNextRecord)                                                                                      \
    X(cuptiActivityGetNumDroppedRecords)

// Any of these may be NULL.
#define DRIVER_FUNCTIONS(X)                                                                                            \
    X(cuDriverGetVersion)                                                                                              \
    X(cuGetErrorName)                                                                                                  \
    X(cuDeviceGetCount)                                                                                                \
    X(cuDeviceGet)                                                                                                     \
    X(cuDeviceGetName)                                                                                                 \
    X(cuDeviceGetAttribute)                                                                                            \
    X(cuDeviceTotalMem_v2)                                                                                             \
    X(cuDeviceGetUuid_v2)

#define CUPTI_TAP_ENTRY_NAME "gpuline_tap_start"
// The first release of 13.0 can hang when kernel tracing is turned off, and crash in a flush or with graphs.
#define CUPTI_VERSION_UNSOUND 130000

#define FUNCTION_MEMBER(name) __typeof__(name) *(name);

extern struct cupti_library {
    CUPTI_FUNCTIONS(FUNCTION_MEMBER)
    void *handle;
    const void *telltale; // tells this copy from others
    const char *path;
    uint32_t version; // 18 for CUDA 12.1, 28 for 12.9, 130001 for 13.0 Update 1
} cupti;

extern struct driver_library {
    DRIVER_FUNCTIONS(FUNCTION_MEMBER)
    void *handle;
    int version; // 13000 for CUDA 13.0; 0 where unknown
} cuda_driver;

// Set while a thread works for the back end. The callbacks that it causes, and its calls to CUPTI, are not the
// program's.
extern _Thread_local bool cuda_is_own_work __attribute__((tls_model("initial-exec")));

static inline bool cuda_own_work_begin(void)
{
    bool was_own = cuda_is_own_work;
    cuda_is_own_work = true;
    return was_own;
}

static inline void cuda_own_work_end(const bool *was_own)
{
    cuda_is_own_work = *was_own;
}

// To the end of the block.
#define CUDA_OWN_WORK                                                                                                  \
    const bool was_own_work __attribute__((cleanup(cuda_own_work_end), unused)) = cuda_own_work_begin()

// False, with the problem recorded, if there is no CUPTI that can be used.
bool cuda_libraries_load(void);

// For what only some versions have. NULL where this one lacks it.
void *cupti_function(const char *name);

const char *cupti_result_name(CUptiResult result);

void cuda_report_refusal(const char *step, CUptiResult result);

#pragma GCC visibility pop

#endif
