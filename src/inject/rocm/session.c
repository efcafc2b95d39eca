// rocprofiler-sdk configures its tools when the first ROCm library registers with it, and takes no service afterwards.
#include "inject/common/keep_errno.h"
#include "inject/rocm/agents.h"
#include "inject/rocm/buffer.h"
#include "inject/rocm/calls.h"
#include "inject/rocm/counters.h"
#include "inject/rocm/entry.h"
#include "inject/rocm/in_flight.h"
#include "inject/rocm/records.h"
#include "inject/rocm/rest.h"
#include "inject/rocm/roctx.h"

#include <pthread.h>
#include <stdlib.h>

#define SDK_1_3 10300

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

static void observe_dispatch(const struct rocp_callback *call, const struct rocp_correlation *correlation)
{
    if (call->operation == ROCP_KERNEL_DISPATCH_ENQUEUE && call->phase == ROCP_CALLBACK_PHASE_ENTER)
        rocm_in_flight_add(call->payload, correlation);
}

HOT void observe(const struct rocp_callback *call, const struct rocp_correlation *correlation, rocp_id context)
{
    if (call->kind <= ROCP_CALLBACK_TRACING_HIP_COMPILER_API)
        rocm_calls_observe(call, correlation->internal, context);
    else if (call->kind == ROCP_CALLBACK_TRACING_KERNEL_DISPATCH)
        observe_dispatch(call, correlation);
    else if (call->kind == ROCP_CALLBACK_TRACING_HIP_STREAM)
        rocm_calls_observe_stream(call);
    else
        observe_rare(call);
}

static void observe_6(struct rocp_callback_6 record, void *call_data, void *data)
{
    (void)call_data, (void)data;
    observe(&record.call, &record.correlation_id, record.context_id);
}

static void observe_7(struct rocp_callback_7 record, void *call_data, void *data)
{
    (void)call_data, (void)data;
    observe(&record.call, &record.correlation_id, record.context_id);
}

// No operations stands for all.
static void subscribe(rocp_id context, uint32_t kind, int32_t *operations, size_t count, const char *step)
{
    rocp_any_function *callback =
        rocm_sdk.version < ROCP_7_0 ? (rocp_any_function *)observe_6 : (rocp_any_function *)observe_7;
    rocm_sdk_agrees(rocm_sdk.configure_callback_tracing_service(context, kind, operations, count, callback, NULL),
                    step);
}

static void always_observe(uint32_t kind, const char *step)
{
    subscribe(rocm_sdk.standing_context, kind, NULL, 0, step);
}

static void trace_calls(uint32_t first_kind, uint32_t last_kind, const char *step)
{
    static int32_t starters[ROCM_FUNCTIONS_MAX];
    for (uint32_t kind = first_kind; kind <= last_kind; kind++) {
        if (!rocm_calls_describe(kind)) {
            recorder_problem(PROBLEM_ROCM_NO_MEMORY, 1, "There was no memory to %s.", step);
            continue;
        }
        subscribe(rocm_sdk.capture_context, kind, NULL, 0, step);
        size_t count = rocm_calls_starters(kind, starters);
        if (count)
            subscribe(rocm_sdk.standing_context, kind, starters, count, step);
    }
}

// There are many HSA calls for each HIP call, so they are left out unless --trace names them.
static bool traces_hsa(void)
{
    return comma_list_has(recorder_control->traced, "hsa");
}

static bool traces_devices(void)
{
    return recorder_traces("hip") || traces_hsa();
}

static bool traces_roctx(void)
{
    return recorder_traces("roctx") || recorder_watches_markers();
}

static void forget_after_fork(void)
{
    rocm_records_forget_after_fork();
    rocm_in_flight_forget();
    rocm_records_unlock();
    rocm_buffer_forget_after_fork();
    rocm_roctx_forget_after_fork();
}

// The SDK tells of a kernel's name only when it is loaded, and throws at a stream that it did not see being made.
static bool trace_devices(void)
{
    if (!rocm_agents_describe() || !rocm_buffer_start())
        return false;
    const char *unregistered = getenv("HSA_TOOLS_DISABLE_REGISTER");
    if (unregistered && strcmp(unregistered, "1") == 0)
        recorder_problem(PROBLEM_ROCM_HSA_HIDDEN, 1, NULL);
    always_observe(ROCP_CALLBACK_TRACING_CODE_OBJECT, "name kernels");
    // On the context that has the records, so that each kernel that is seen here gets one, with the same correlation.
    subscribe(rocm_sdk.work_context, ROCP_CALLBACK_TRACING_KERNEL_DISPATCH, &(int32_t){ROCP_KERNEL_DISPATCH_ENQUEUE}, 1,
              "follow kernels that are enqueued");
    if (rocm_sdk_tells_streams())
        always_observe(ROCP_CALLBACK_TRACING_HIP_STREAM, "tell streams apart");
    return true;
}

static void trace_roctx(void)
{
    if (traces_roctx()) {
        always_observe(ROCP_CALLBACK_TRACING_MARKER_CORE_API, "trace ROCTx");
        rocm_roctx_check_library();
    }
    always_observe(ROCP_CALLBACK_TRACING_MARKER_CONTROL_API, "obey ROCTx");
    always_observe(ROCP_CALLBACK_TRACING_MARKER_NAME_API, "obey ROCTx");
}

static int initialize(void *finalizer, void *data)
{
    KEEP_ERRNO;
    (void)finalizer, (void)data;
    if (!rocm_sdk_agrees(rocm_sdk.create_context(&rocm_sdk.standing_context), "start") ||
        !rocm_sdk_agrees(rocm_sdk.create_context(&rocm_sdk.capture_context), "start"))
        return 0;
    // From 1.3 the SDK moves its queues' write index whenever the tracing of kernels is switched. That can hang a
    // thread that is launching, and crashes a forked child.
    rocm_sdk.work_context = rocm_sdk.version < SDK_1_3 ? rocm_sdk.capture_context : rocm_sdk.standing_context;
    pthread_atfork(rocm_records_lock, rocm_records_unlock, forget_after_fork);
    if (recorder_traces("hip"))
        trace_calls(ROCP_CALLBACK_TRACING_HIP_RUNTIME_API, ROCP_CALLBACK_TRACING_HIP_COMPILER_API, "trace HIP calls");
    if (traces_hsa())
        trace_calls(ROCP_CALLBACK_TRACING_HSA_CORE_API, ROCP_CALLBACK_TRACING_HSA_FINALIZE_EXT_API, "trace HSA calls");
    bool counts = traces_devices() && trace_devices() && rocm_counters_start();
    trace_roctx();
    bool is_started = rocm_sdk_agrees(rocm_sdk.start_context(rocm_sdk.standing_context), "start") &&
                      rocm_sdk_agrees(rocm_sdk.start_context(rocm_sdk.capture_context), "start");
    // Counters number every launch, paused or not, so that several runs agree.
    rocm_rest_start(is_started && traces_devices() && !counts);
    return 0;
}

static void finalize(void *data)
{
    KEEP_ERRNO;
    (void)data;
    rocm_rest_finish();
    rocm_buffer_finish();
    if (traces_roctx())
        rocm_roctx_check_library();
}

ENTRY_POINT struct rocp_tool *gpuline_rocm_configure(uint32_t version, const void *caller)
{
    static struct rocp_tool tool = {sizeof tool, initialize, finalize, NULL};
    static atomic_flag configured = ATOMIC_FLAG_INIT;
    if (!recorder_attach() || !(traces_devices() || recorder_traces("roctx")))
        return NULL;
    atomic_store(&recorder_control->vendor_seen[VENDOR_ROCM], 1);
    recorder_covers(API_HIP);
    if (!atomic_flag_test_and_set(&configured))
        return rocm_sdk_bind(version, caller) ? &tool : NULL;
    recorder_problem(PROBLEM_ROCM_SECOND_SDK, 1, NULL);
    return NULL;
}
