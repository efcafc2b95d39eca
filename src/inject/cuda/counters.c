// The work is done around the driver's launch, as in NVIDIA's own samples. The run time's comes too early: its context
// may not exist yet, and loading its module may launch kernels.
#include "inject/cuda/counters.h"

#include "inject/cuda/correlation.h"
#include "inject/cuda/graphs.h"
#include "inject/cuda/range_profiler.h"
#include "inject/cuda/session.h"
#include "inject/cuda/tracks.h"

#include <pthread.h>
#include <stdlib.h>

#define RECENT_LAUNCHES 16384
#define SIZES 6

enum sighting {
    PROFILED = 1,
    RECORDED,
};

const struct collection *cuda_counter_plan;

// Held from a launch's entry to its exit.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static struct launch {
    struct dispatch dispatch;
    struct event kernel;
    bool is_counting;
    const char *shortfall;
} launch;
// How many launches deep this thread is. The deeper ones are CUPTI's own.
static _Thread_local unsigned depth;
static _Atomic uint64_t recent[RECENT_LAUNCHES]; // by correlation: that and its sighting

void cuda_counters_start(void)
{
    cuda_counter_plan = collection_for(COLLECTOR_CUPTI);
}

bool cuda_counters_are_read(void)
{
    return cuda_counter_plan && cuda_counter_plan->probe_count;
}

bool cuda_counters_spoil_times(const CUpti_ActivityKernel9 *kernel)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    bool spoils = kernel->kind == CUPTI_ACTIVITY_KIND_KERNEL && kernel->graphId;
    if (spoils && !atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_COUNTERS_UNTIMED_GRAPHS, 1, NULL);
    return spoils;
}

static uint64_t sighting_of(uint32_t correlation, enum sighting sighting)
{
    return (uint64_t)sighting << 32 | correlation;
}

bool cuda_counters_is_replay(uint32_t correlation)
{
    uint64_t seen = sighting_of(correlation, PROFILED), recorded = sighting_of(correlation, RECORDED);
    return !atomic_compare_exchange_strong(&recent[correlation % RECENT_LAUNCHES], &seen, recorded) && seen == recorded;
}

// The grid and then the block, or NULL for the old calls that have neither.
static const void *find_sizes(const struct cuda_function *function, const void *parameters)
{
    _Static_assert(offsetof(cuLaunchKernel_params, gridDimX) == offsetof(cuLaunchCooperativeKernel_params, gridDimX),
                   "one place for both");
    _Static_assert(offsetof(CUlaunchConfig, blockDimZ) == (SIZES - 1) * sizeof(unsigned), "the sizes come first");
    const void *config = NULL;
    if (!parameters || strstr(function->name, "MultiDevice") || !strstr(function->name, "Kernel"))
        return NULL;
    if (!strstr(function->name, "KernelEx"))
        return (const char *)parameters + offsetof(cuLaunchKernel_params, gridDimX);
    memcpy((void *)&config, (const char *)parameters + offsetof(cuLaunchKernelEx_params, config), sizeof config);
    return config;
}

static void describe(const struct cuda_function *function, const CUpti_CallbackData *call, const char *name)
{
    uint32_t device = 0;
    cuda_devices_describe();
    cupti.cuptiGetDeviceId(call->context, &device);
    event_begin(&launch.kernel, EVENT_KERNEL);
    event_set(&launch.kernel, COL_NAME, recorder_name(name));
    event_set(&launch.kernel, COL_TRACK, cuda_device_track(device));
    event_set(&launch.kernel, COL_CORRELATION, cuda_correlation(call->correlationId));
    const char *sizes = find_sizes(function, call->functionParams);
    for (unsigned i = 0, size; sizes && i < SIZES; i++) {
        memcpy(&size, sizes + i * sizeof size, sizeof size);
        event_set(&launch.kernel, (enum column)(COL_GRID_X + i), size);
    }
}

static void enter_launch(const struct cuda_function *function, const CUpti_CallbackData *call)
{
    pthread_mutex_lock(&turn);
    launch = (struct launch){0};
    // A launch into a capture runs nothing, and the profiler's own waits would break the capture.
    if (!call->context || cuda_graphs_capturing() || !cuda_session_is_open())
        return;
    const char *name = call->symbolName ? call->symbolName : "(unnamed kernel)";
    launch.dispatch = dispatch_begin(cuda_counter_plan, name);
    if (!launch.dispatch.is_chosen)
        return;
    describe(function, call, name);
    // With no probe, the launcher has said already why nothing can be read.
    if (!cuda_counters_are_read())
        return;
    launch.shortfall = range_profiler_start(cuda_counter_plan, call->context);
    launch.is_counting = !launch.shortfall;
    if (!launch.is_counting)
        return;
    collection_report_serialised();
    atomic_store(&recent[call->correlationId % RECENT_LAUNCHES], sighting_of(call->correlationId, PROFILED));
}

static void leave_launch(const CUpti_CallbackData *call)
{
    CUresult result = CUDA_SUCCESS;
    if (call->functionReturnValue)
        memcpy(&result, call->functionReturnValue, sizeof result);
    double *values = launch.is_counting ? dispatch_new_values(cuda_counter_plan) : NULL;
    if (launch.is_counting)
        launch.shortfall = range_profiler_stop(values);
    if (result != CUDA_SUCCESS && launch.dispatch.number) {
        dispatch_cancel(&launch.dispatch);
    } else if (launch.dispatch.is_chosen) {
        dispatch_record(cuda_counter_plan, &launch.dispatch, &launch.kernel, recorder_ticks(), values);
        if (launch.shortfall)
            dispatch_report_skipped(launch.shortfall);
    }
    free(values);
    pthread_mutex_unlock(&turn);
}

static void report_graph(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_COUNTERS_IN_GRAPHS, 1, NULL);
}

void cuda_counters_stop(void)
{
    // At exit another thread may be in a launch that never ends.
    if (depth || pthread_mutex_trylock(&turn) != 0)
        return;
    depth++;
    range_profiler_release();
    depth--;
    pthread_mutex_unlock(&turn);
}

static void release_context(void)
{
    depth++;
    pthread_mutex_lock(&turn);
    range_profiler_release();
    pthread_mutex_unlock(&turn);
    depth--;
}

void cuda_counters_observe(const struct cuda_function *function, CUpti_CallbackDomain domain,
                           const CUpti_CallbackData *call)
{
    bool enters = call->callbackSite == CUPTI_API_ENTER;
    if (function->action == ACTION_GRAPH_LAUNCH)
        report_graph();
    if (function->action == ACTION_END_CONTEXT && enters && !depth && cuda_session_is_open())
        release_context();
    if (function->action != ACTION_KERNEL || domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return;
    if (enters && depth++ == 0)
        enter_launch(function, call);
    if (enters || !depth)
        return;
    if (depth == 1)
        leave_launch(call);
    depth--;
}
