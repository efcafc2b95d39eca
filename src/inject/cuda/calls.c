// Only a thread's outermost call is recorded. The driver calls inside a run time call have its correlation, which is
// the one that the device's records carry.
#include "inject/cuda/calls.h"

#include "inject/cuda/buffers.h"
#include "inject/cuda/correlation.h"
#include "inject/cuda/counters.h"
#include "inject/cuda/functions.h"
#include "inject/cuda/graphs.h"
#include "inject/cuda/kinds.h"
#include "inject/cuda/parameters.h"
#include "inject/cuda/pausing.h"
#include "inject/cuda/polls.h"
#include "inject/cuda/session.h"
#include "inject/cuda/stream_waits.h"
#include "inject/cuda/tracks.h"
#include "vendor/cupti_search.h"

// CUDA 13.0 has 807 driver functions.
#define FUNCTIONS_MAX 2048

SAME_PLACE(cudaMemcpy_v3020, kind, cudaMemcpyAsync_v3020, kind);
SAME_PLACE(cuMemcpyDtoD_v2, ByteCount, cuMemcpyHtoDAsync_v2, ByteCount);
SAME_PLACE(cuMemcpyDtoD_v2, ByteCount, cuMemcpyDtoH_v2, ByteCount);
SAME_PLACE(cudaMemcpyPeer_v4000, count, cuMemcpyPeerAsync, ByteCount);
SAME_PLACE(cudaMemset_v3020, count, cuMemsetD8_v2, N);
SAME_PLACE(cudaMemset_v3020, count, cuMemsetD32Async, N);
SAME_PLACE(cuGraphLaunch, hGraph, cudaGraphLaunch_v10000, graphExec);
SAME_PLACE(cuEventRecord, hStream, cudaEventRecordWithFlags_v11010, stream);
SAME_PLACE(cuStreamWaitEvent, hEvent, cudaStreamWaitEvent_v3020, event);
_Static_assert((int)CUDA_ERROR_NOT_READY == (int)cudaErrorNotReady, "one code for both");

// By domain, the driver first. Filled in before their callbacks are enabled.
static struct cuda_function functions[2][FUNCTIONS_MAX];
static CUpti_SubscriberHandle subscriber;
static _Atomic uint32_t switches; // odd while most callbacks are off
static _Atomic uint32_t recorded_calls_open;
static _Atomic bool begins_calls = true;

enum treatment {
    CALL_RECORDED,
    CALL_SKIPPED, // it began during a pause
    CALL_REPEATED_POLL,
};

static _Thread_local struct {
    const struct cuda_function *function; // NULL between calls
    enum treatment treatment;
    uint32_t correlation, switches;
} outermost __attribute__((tls_model("initial-exec")));

static bool moves_bytes(enum cuda_action action, const CUpti_CallbackData *call)
{
    uint64_t to, from;
    size_t size;
    enum cudaMemcpyKind kind = cudaMemcpyDeviceToDevice;
    if (action == ACTION_FILL) {
        PARAMETER(call, cudaMemset_v3020, count, &size);
        return size != 0;
    }
    if (action == ACTION_PEER_COPY) {
        PARAMETER(call, cudaMemcpyPeer_v4000, count, &size);
        return size != 0;
    }
    PARAMETER(call, cudaMemcpy_v3020, dst, &to);
    PARAMETER(call, cudaMemcpy_v3020, src, &from);
    PARAMETER(call, cudaMemcpy_v3020, count, &size);
    if (action == ACTION_COPY)
        PARAMETER(call, cudaMemcpy_v3020, kind, &kind);
    // With the default kind both sides may be on the host, and the device then does nothing.
    return size && to != from && kind != cudaMemcpyHostToHost && kind != cudaMemcpyDefault;
}

// Whether a device record must follow this successful call, were it not captured.
static bool gives_work(enum cuda_action action, const CUpti_CallbackData *call)
{
    switch (action) {
    case ACTION_KERNEL:
        return true;
    case ACTION_COPY:
    case ACTION_DEVICE_COPY:
    case ACTION_PEER_COPY:
    case ACTION_FILL:
        return call->functionParams && moves_bytes(action, call);
    case ACTION_GRAPH_LAUNCH:
        return cuda_graphs_has_work(pointer_at(call->functionParams));
    default:
        return false;
    }
}

static void follow_event(const struct cuda_function *function, const CUpti_CallbackData *call, uint64_t ticks)
{
    if (!cuda_session_is_open() || cuda_graphs_capturing())
        return;
    struct stream_use use = {.context = call->context,
                             .per_thread = function->per_thread,
                             .correlation = cuda_correlation(call->correlationId)};
    if (function->action == ACTION_RECORD_EVENT) {
        PARAMETER(call, cuEventRecord, hEvent, &use.event);
        PARAMETER(call, cuEventRecord, hStream, &use.stream);
        cuda_note_event_record(&use);
    } else {
        PARAMETER(call, cuStreamWaitEvent, hEvent, &use.event);
        PARAMETER(call, cuStreamWaitEvent, hStream, &use.stream);
        cuda_record_stream_wait(&use, ticks);
    }
}

static void check_conditions_are_traced(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    const uint32_t cupti_12_8 = 26;
    if ((cupti.version < cupti_12_8 || cuda_driver.version < 12070) && !atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_CUDA_CONDITIONAL_NODES, 1, NULL);
}

static void follow_success(const struct cuda_function *function, const CUpti_CallbackData *call, uint64_t ticks)
{
    switch (function->action) {
    case ACTION_MAKE_CONDITION:
        check_conditions_are_traced();
        break;
    case ACTION_RECORD_EVENT:
    case ACTION_WAIT_EVENT:
        follow_event(function, call, ticks);
        break;
    default:
        break;
    }
}

static bool may_queue(const struct cuda_function *function)
{
    return function->action >= ACTION_KERNEL && function->action <= ACTION_GRAPH_LAUNCH;
}

static void collect_after(const struct cuda_function *function, const CUpti_CallbackData *call)
{
    if (!cuda_session_is_open())
        return;
    if (call->context)
        cuda_devices_describe();
    if (outermost.treatment == CALL_RECORDED && (may_queue(function) || cuda_migrations_are_expected()))
        cuda_buffers_expect_work();
    if (function->site.roles & FLAG_WAITS)
        cuda_buffers_flush_if_cheap();
}

static COLD void report_no_correlation(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_CUDA_NO_CORRELATION, 1,
                         "%s gave a launch no correlation id, so work cannot be tied to its call, range or operator. "
                         "Set " CUPTI_PATH_VARIABLE " to another version's path.",
                         cupti.path);
}

static struct call_result result_of(const struct cuda_function *function, CUpti_CallbackDomain domain,
                                    const CUpti_CallbackData *call)
{
    struct call_result result = {.correlation = cuda_work_correlation(call->correlationId)};
    if (call->functionReturnValue)
        memcpy(&result.code, call->functionReturnValue, sizeof result.code);
    if (UNLIKELY(result.code && result.code != CUDA_ERROR_NOT_READY)) {
        result.flags = FLAG_FAILED;
        result.code_name = recorder_name(cuda_error_name(domain, result.code));
    } else if (!result.code && gives_work(function->action, call) && !cuda_graphs_took_work()) {
        if (UNLIKELY(result.correlation == VALUE_NULL))
            report_no_correlation();
        else
            result.flags = FLAG_LAUNCHES;
    }
    return result;
}

static void close_outermost(void)
{
    if (outermost.treatment == CALL_RECORDED)
        atomic_fetch_sub(&recorded_calls_open, 1);
    outermost.function = NULL;
}

static bool is_capture_edge(const struct cuda_function *function)
{
    return function->action >= ACTION_BEGIN_CAPTURE && function->action <= ACTION_END_CAPTURE_WITHOUT_GRAPH;
}

static void leave(const struct cuda_function *function, CUpti_CallbackDomain domain, const CUpti_CallbackData *call)
{
    uint64_t ticks = recorder_ticks();
    struct call_result result = result_of(function, domain, call);
    if (outermost.treatment != CALL_REPEATED_POLL)
        recorder_call_end_with(ticks, &result);
    if (function->action == ACTION_POLL)
        cuda_polls_end(function, ticks, &result);

    cuda_graphs_leave(function, call, result.code);
    if (!result.code && call->functionParams)
        follow_success(function, call, ticks);
    if (is_capture_edge(function) && cuda_session_is_open())
        cuda_pausing_follow_stream_capture(function->action == ACTION_BEGIN_CAPTURE);
    if ((result.flags & FLAG_LAUNCHES) && outermost.treatment == CALL_RECORDED)
        cuda_pausing_check_launch();
    collect_after(function, call);
    close_outermost();
}

// A rest hides the entry or the exit of a call that is under way, so this is said at whichever is seen.
static void skip_work_of(const struct cuda_function *function, const CUpti_CallbackData *call)
{
    if (may_queue(function))
        recorder_skip_work(cuda_correlation(call->correlationId));
}

static void prepare_for(const struct cuda_function *function, const CUpti_CallbackData *call)
{
    if (call->context)
        cuda_devices_describe();
    if (function->action == ACTION_END_CONTEXT)
        cuda_buffers_flush();
    if (function->action == ACTION_BEGIN_CAPTURE)
        cuda_pausing_expect_stream_capture();
    recorder_follow_pauses(&cuda_pauses);
}

static void enter(struct cuda_function *function, const CUpti_CallbackData *call)
{
    bool is_open = cuda_session_is_open();
    if (is_open)
        prepare_for(function, call);
    if (function->action == ACTION_PROFILER_STOP)
        recorder_stop_capture();
    cuda_graphs_enter(function, call);
    outermost.function = function;
    outermost.correlation = call->correlationId;
    outermost.switches = atomic_load_explicit(&switches, memory_order_relaxed);
    if (cuda_polls_is_repeat(function)) {
        outermost.treatment = CALL_REPEATED_POLL;
        return;
    }
    recorder_call_begin(&function->site);
    outermost.treatment = recorder_call_is_skipped() ? CALL_SKIPPED : CALL_RECORDED;
    if (outermost.treatment == CALL_SKIPPED) {
        skip_work_of(function, call);
        return;
    }
    atomic_fetch_add(&recorded_calls_open, 1);
    if (is_open && may_queue(function))
        cuda_buffers_expect_call();
}

// A call that was under way when its callback was turned off never shows its exit.
static void forget_if_over(const CUpti_CallbackData *next)
{
    uint32_t now = atomic_load(&switches);
    if ((now == outermost.switches && now % 2 == 0) || next->correlationId == outermost.correlation ||
        cuda_function_stays_on(outermost.function))
        return;
    if (outermost.treatment != CALL_REPEATED_POLL)
        recorder_call_end();
    close_outermost();
}

void cuda_calls_observe(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    if ((domain != CUPTI_CB_DOMAIN_DRIVER_API && domain != CUPTI_CB_DOMAIN_RUNTIME_API) || id >= FUNCTIONS_MAX)
        return;
    struct cuda_function *function = &functions[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id];
    if (!function->site.name || function->action == ACTION_SKIP)
        return;
    bool enters = call->callbackSite == CUPTI_API_ENTER;
    if (outermost.function)
        forget_if_over(call);
    // The call that started the driver may show only its exit.
    if (enters && !outermost.function && atomic_load_explicit(&begins_calls, memory_order_relaxed))
        enter(function, call);
    if (UNLIKELY(cuda_counter_plan))
        cuda_counters_observe(function, domain, call);
    if (!enters && outermost.function == function)
        leave(function, domain, call);
    else if (!enters && !outermost.function && atomic_load_explicit(&switches, memory_order_relaxed))
        skip_work_of(function, call);
    if (enters || outermost.function)
        return;
    // Also where these are the call that started the driver.
    if (function->action == ACTION_PROFILER_START)
        recorder_start_capture();
    if (function->action == ACTION_ALLOCATE_MANAGED && cuda_session_is_open())
        cuda_migrations_expect();
}

bool cuda_calls_are_open(void)
{
    return atomic_load(&recorded_calls_open) != 0;
}

bool cuda_calls_stop(int64_t wait_ns)
{
    atomic_store(&begins_calls, false);
    // The caller may itself be inside a call, as in a host function's callback.
    uint32_t own = outermost.function && outermost.treatment == CALL_RECORDED;
    uint64_t deadline = clock_read_ns(CLOCK_MONOTONIC) + (uint64_t)wait_ns;
    while (atomic_load(&recorded_calls_open) > own && clock_read_ns(CLOCK_MONOTONIC) < deadline)
        nanosleep(&(struct timespec){0, 1000000}, NULL);
    return atomic_load(&recorded_calls_open) <= own;
}

// ---- Asking for callbacks

enum {
    DRIVER,
    RUNTIME
};
// It counts only where no run time call encloses it, so those must be seen during a rest too.
static bool driver_call_starts_captures;
static const CUpti_CallbackDomain domains[] = {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};

// Succeeds if some kind of launch will be reported.
static CUptiResult switch_domain(size_t domain, bool on, bool switches_all)
{
    CUptiResult launch_result = CUPTI_ERROR_INVALID_PARAMETER;
    for (CUpti_CallbackId id = 1; id < FUNCTIONS_MAX; id++) {
        const struct cuda_function *function = &functions[domain][id];
        if (!function->site.name || function->action == ACTION_SKIP ||
            (!switches_all && cuda_function_stays_on(function)))
            continue;
        CUptiResult result = cupti.cuptiEnableCallback(on, subscriber, domains[domain], id);
        if (function->action == ACTION_KERNEL && launch_result != CUPTI_SUCCESS)
            launch_result = result;
    }
    return launch_result;
}

// The run time's calls enclose the driver's, so they are the first to be turned on and the last to be turned off.
static void switch_callbacks(bool on, bool switches_all)
{
    CUptiResult runtime = on ? switch_domain(RUNTIME, on, switches_all) : CUPTI_SUCCESS;
    CUptiResult driver = switch_domain(DRIVER, on, switches_all);
    if (!on && !driver_call_starts_captures)
        switch_domain(RUNTIME, on, switches_all);
    if (on && (runtime != CUPTI_SUCCESS || driver != CUPTI_SUCCESS))
        recorder_problem(PROBLEM_CUDA_KIND_REFUSED, 1, "CUPTI refused to report CUDA calls, with %s.",
                         cupti_result_name(driver != CUPTI_SUCCESS ? driver : runtime));
}

void cuda_calls_switch(bool on)
{
    atomic_fetch_add(&switches, 1);
    switch_callbacks(on, false);
}

// CUPTI knows no name beyond its last function.
void cuda_calls_start(CUpti_SubscriberHandle subscribed)
{
    subscriber = subscribed;
    for (size_t domain = 0; domain < 2; domain++) {
        for (CUpti_CallbackId id = 1; id < FUNCTIONS_MAX; id++) {
            const char *name = NULL;
            if (cupti.cuptiGetCallbackName(domains[domain], id, &name) == CUPTI_SUCCESS && name)
                cuda_function_describe(&functions[domain][id], domains[domain], name);
            driver_call_starts_captures |= domain == DRIVER && functions[domain][id].starts_captures;
        }
    }
    switch_callbacks(true, true);
}
