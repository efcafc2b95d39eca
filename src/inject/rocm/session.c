// rocprofiler-sdk configures its tools when the first ROCm library registers with it, and takes no service afterwards.
#include "inject/common/keep_errno.h"
#include "inject/rocm/agents.h"
#include "inject/rocm/buffer.h"
#include "inject/rocm/calls.h"
#include "inject/rocm/counters.h"
#include "inject/rocm/entry.h"
#include "inject/rocm/records.h"
#include "inject/rocm/roctx.h"

#include <pthread.h>

static void observe_code(const struct rocp_callback *call)
{
    // Records of a kernel may come after it is unloaded, so it is never forgotten.
    if (call->operation != ROCP_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER || call->phase != ROCP_CALLBACK_PHASE_ENTER)
        return;
    rocm_records_lock();
    rocm_learn_kernel(call->payload);
    rocm_records_unlock();
}

static __attribute__((noinline)) void observe_rare(const struct rocp_callback *call)
{
    KEEP_ERRNO;
    if (call->kind == ROCP_CALLBACK_TRACING_CODE_OBJECT)
        observe_code(call);
    else
        rocm_roctx_observe(call);
}

HOT void observe(const struct rocp_callback *call, uint64_t correlation)
{
    if (call->kind <= ROCP_CALLBACK_TRACING_HIP_COMPILER_API)
        rocm_calls_observe(call, correlation);
    else if (call->kind == ROCP_CALLBACK_TRACING_HIP_STREAM)
        rocm_calls_observe_stream(call);
    else
        observe_rare(call);
}

static void observe_6(struct rocp_callback_6 record, void *call_data, void *data)
{
    (void)call_data, (void)data;
    observe(&record.call, record.correlation_id.internal);
}

static void observe_7(struct rocp_callback_7 record, void *call_data, void *data)
{
    (void)call_data, (void)data;
    observe(&record.call, record.correlation_id.internal);
}

static void subscribe(uint32_t first_kind, uint32_t last_kind, const char *step)
{
    rocp_any_function *callback =
        rocm_sdk.version < ROCP_7_0 ? (rocp_any_function *)observe_6 : (rocp_any_function *)observe_7;
    for (uint32_t kind = first_kind; kind <= last_kind; kind++) {
        if (kind <= ROCP_CALLBACK_TRACING_HIP_COMPILER_API && !rocm_calls_describe(kind))
            rocm_problem("rocm_sdk_failed", SEVERITY_INCOMPLETE, "There was no memory to %s. Free some.", step);
        else
            rocm_sdk_agrees(
                rocm_sdk.configure_callback_tracing_service(rocm_sdk.context, kind, NULL, 0, callback, NULL), step);
    }
}

// There are many HSA calls for each HIP call, so they are left out unless --trace names them.
static bool traces_hsa(void)
{
    return comma_list_has(recorder_control->traced, "hsa");
}

static void forget_after_fork(void)
{
    rocm_records_forget_after_fork();
    rocm_records_unlock();
    rocm_buffer_forget_after_fork();
    rocm_roctx_forget_after_fork();
}

static void trace_devices(void)
{
    if (!rocm_agents_describe() || !rocm_buffer_start())
        return;
    subscribe(ROCP_CALLBACK_TRACING_CODE_OBJECT, ROCP_CALLBACK_TRACING_CODE_OBJECT, "name kernels");
    if (rocm_sdk.version >= ROCP_7_0)
        subscribe(ROCP_CALLBACK_TRACING_HIP_STREAM, ROCP_CALLBACK_TRACING_HIP_STREAM, "tell streams apart");
    rocm_counters_start();
}

static int initialize(void *finalizer, void *data)
{
    KEEP_ERRNO;
    (void)finalizer, (void)data;
    if (!rocm_sdk_agrees(rocm_sdk.create_context(&rocm_sdk.context), "start"))
        return 0;
    pthread_atfork(rocm_records_lock, rocm_records_unlock, forget_after_fork);
    if (recorder_traces("hip"))
        subscribe(ROCP_CALLBACK_TRACING_HIP_RUNTIME_API, ROCP_CALLBACK_TRACING_HIP_COMPILER_API, "trace HIP calls");
    if (traces_hsa())
        subscribe(ROCP_CALLBACK_TRACING_HSA_CORE_API, ROCP_CALLBACK_TRACING_HSA_FINALIZE_EXT_API, "trace HSA calls");
    if (recorder_traces("hip") || traces_hsa())
        trace_devices();
    if (recorder_traces("roctx") || recorder_watches_markers())
        subscribe(ROCP_CALLBACK_TRACING_MARKER_CORE_API, ROCP_CALLBACK_TRACING_MARKER_CORE_API, "trace ROCTx");
    subscribe(ROCP_CALLBACK_TRACING_MARKER_CONTROL_API, ROCP_CALLBACK_TRACING_MARKER_NAME_API, "obey ROCTx");
    rocm_sdk_agrees(rocm_sdk.start_context(rocm_sdk.context), "start");
    return 0;
}

static void finalize(void *data)
{
    KEEP_ERRNO;
    (void)data;
    rocm_buffer_finish();
}

ENTRY_POINT struct rocp_tool *gpuline_rocm_configure(uint32_t version, const void *caller)
{
    static struct rocp_tool tool = {sizeof tool, initialize, finalize, NULL};
    static atomic_flag configured = ATOMIC_FLAG_INIT;
    if (!recorder_attach() || !(recorder_traces("hip") || traces_hsa() || recorder_traces("roctx")))
        return NULL;
    atomic_store(&recorder_control->rocm_sdk_seen, 1);
    recorder_covers(API_HIP);
    if (!atomic_flag_test_and_set(&configured))
        return rocm_sdk_bind(version, caller) ? &tool : NULL;
    rocm_problem("rocm_second_sdk", SEVERITY_INCOMPLETE,
                 "A process holds two copies of rocprofiler-sdk, and only what reports to the first was recorded. Set "
                 "ROCPROFILER_REGISTER_LIBRARY to the copy that the program brings.");
    return NULL;
}
