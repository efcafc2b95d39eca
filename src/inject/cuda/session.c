// The driver loads us from CUDA_INJECTION64_PATH while it initialises, before any context exists.
#include "inject/cuda/session.h"

#include "inject/common/keep_errno.h"
#include "inject/common/loaded_objects.h"
#include "inject/core/exits.h"
#include "inject/cuda/buffers.h"
#include "inject/cuda/calls.h"
#include "inject/cuda/clients.h"
#include "inject/cuda/clock.h"
#include "inject/cuda/counters.h"
#include "inject/cuda/graphs.h"
#include "inject/cuda/kinds.h"
#include "inject/cuda/pausing.h"
#include "inject/cuda/polls.h"
#include "vendor/cupti_search.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define WARNINGS_MAX 16
// Longer than at exit, since the next client does best with an idle device.
#define GIVE_WAY_WAIT_NS (5 * CUDA_EXIT_WAIT_NS)

// CUPTI_CB_DOMAIN_STATE, CUpti_CallbackIdState and CUpti_StateData, which the oldest headers lack.
#define DOMAIN_STATE ((CUpti_CallbackDomain)6)
enum {
    STATE_FATAL_ERROR = 1,
    STATE_ERROR,
    STATE_WARNING,
};
struct state_notice {
    CUptiResult result;
    const char *message;
};

static CUpti_SubscriberHandle subscriber;
static _Atomic uint32_t owner; // the process that subscribed
static _Atomic bool is_open;

bool cuda_session_is_ours(void)
{
    return atomic_load_explicit(&owner, memory_order_relaxed) == recorder_process_id();
}

bool cuda_session_is_open(void)
{
    return atomic_load_explicit(&is_open, memory_order_relaxed) && cuda_session_is_ours();
}

// True for the one caller that closes it.
static bool close_session(void)
{
    return cuda_session_is_ours() && atomic_exchange(&is_open, false);
}

// CUPTI has detached itself by now.
static void note_fatal_error(const struct state_notice *notice)
{
    if (close_session())
        recorder_problem(PROBLEM_CUDA_CUPTI_FAILED, 1,
                         "CUPTI gave up during the run with %s (%s), so later CUDA work is missing. Use a CUPTI as new "
                         "as the driver: set " CUPTI_PATH_VARIABLE " to its path.",
                         cupti_result_name(notice->result), notice->message ? notice->message : "no details");
}

static void note_warning(const struct state_notice *notice)
{
    static _Atomic unsigned count;
    char message[1024];
    snprintf(message, sizeof message, "CUPTI warned, with %s: %s", cupti_result_name(notice->result),
             notice->message ? notice->message : "no details");
    if (atomic_fetch_add(&count, 1) < WARNINGS_MAX)
        recorder_problem(PROBLEM_CUDA_CUPTI_WARNING, 1, "%s", message);
}

static void observe_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED)
        cuda_migrations_enable();
    else
        cuda_graphs_observe(id, resource);
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)unused;
    if ((cuda_is_own_work && domain != DOMAIN_STATE) || !cuda_session_is_ours())
        return;
    KEEP_ERRNO;
    CUDA_OWN_WORK;
    if (UNLIKELY(domain == DOMAIN_STATE))
        (id == STATE_FATAL_ERROR ? note_fatal_error : note_warning)(data);
    else if (domain != CUPTI_CB_DOMAIN_RESOURCE)
        cuda_calls_observe(domain, id, data);
    else if (cuda_session_is_open())
        observe_resource(id, data);
}

// ---- Ending

// False if some work was still running.
static bool collect_the_rest(int64_t wait_ns)
{
    recorder_leave_pauses(&cuda_pauses);
    cuda_counters_stop();
    cuda_polls_report();
    return cuda_buffers_drain(wait_ns);
}

// Registered after CUPTI was loaded, so it runs before CUPTI's destructors. Nothing may call CUPTI after it.
static void finish(void)
{
    KEEP_ERRNO;
    CUDA_OWN_WORK;
    if (close_session()) {
        recorder_stop_polling();
        collect_the_rest(CUDA_EXIT_WAIT_NS);
    }
}

// The driver takes one copy of CUPTI at a time, and a copy lets go of it only when it is finalised. That is safe only
// while nothing runs.
static void make_room_for(const void *telltale, bool is_idle)
{
    cupti.cuptiUnsubscribe(subscriber);
    CUptiResult (*finalize)(void) = (CUptiResult(*)(void))cupti_function("cuptiFinalize");
    if (finalize && is_idle && telltale != cupti.telltale)
        finalize();
}

void cuda_session_give_way(const char *client, const void *telltale)
{
    // A second thread of the client must not go on before we are gone.
    static pthread_mutex_t leaving = PTHREAD_MUTEX_INITIALIZER;
    if (!cuda_session_is_ours())
        return;
    CUDA_OWN_WORK;
    pthread_mutex_lock(&leaving);
    uint64_t began = recorder_ticks();
    if (close_session()) {
        int64_t ms = cuda_clock_ns_since_start(began) / 1000000;
        bool calls_ended = cuda_calls_stop(GIVE_WAY_WAIT_NS);
        recorder_problem(PROBLEM_CUDA_OTHER_PROFILER, 1,
                         "CUDA was recorded only for the first %lld.%03lld s. Then %s used CUPTI itself, as "
                         "torch.profiler, Proton and jax.profiler do.%s",
                         (long long)(ms / 1000), (long long)(ms % 1000), client,
                         calls_ended ? "" : " The calls that were open then show as if they had never returned.");
        bool work_ended = collect_the_rest(calls_ended ? GIVE_WAY_WAIT_NS : 0);
        cuda_buffers_stop();
        make_room_for(telltale, calls_ended && work_ended);
        cuda_record_overhead("Giving way to another profiler", began);
    }
    pthread_mutex_unlock(&leaving);
}

// ---- Starting

static bool start_other_tool(void)
{
    const char *path = secure_getenv(OTHER_INJECTION_VARIABLE);
    void *library = path && *path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    if (!initialize)
        return false;
    initialize();
    recorder_problem(PROBLEM_CUDA_OTHER_PROFILER, 1,
                     "CUDA was not recorded: CUDA_INJECTION64_PATH already named another tool, %s.", path);
    return true;
}

static void report_refusal(const char *step, CUptiResult result)
{
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        recorder_problem(
            PROBLEM_CUDA_OTHER_PROFILER, 1,
            "CUDA was not recorded: another profiler, such as torch.profiler, nsys or ncu, was already using CUPTI.");
    else
        cuda_report_refusal(step, result);
}

static bool subscribe(void)
{
    // A client that is refused here must make no further call, or it would disturb the one that was first.
    CUptiResult result = cupti.cuptiSubscribe(&subscriber, on_callback, NULL);
    if (result != CUPTI_SUCCESS) {
        report_refusal("start", result);
        return false;
    }
    atomic_store(&owner, recorder_process_id());
    cuda_counters_start();
    result = cuda_buffers_start();
    if (result != CUPTI_SUCCESS) {
        cuda_buffers_stop();
        cupti.cuptiUnsubscribe(subscriber);
        report_refusal("trace kernels", result);
        return false;
    }
    atomic_store(&is_open, true);
    for (CUpti_CallbackId state = STATE_FATAL_ERROR; state <= STATE_WARNING; state++)
        cupti.cuptiEnableCallback(1, subscriber, DOMAIN_STATE, state);
    cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
    cuda_graphs_start(subscriber);
    cuda_calls_start(subscriber);
    return true;
}

static bool comes_second(void)
{
    const char *client = cuda_first_client();
    if (client)
        recorder_problem(
            PROBLEM_CUDA_OTHER_PROFILER, 1,
            "CUDA was not recorded: %s was using CUPTI already, as torch.profiler, Proton and jax.profiler do.",
            client);
    return client;
}

static void warn_of_version(void)
{
    recorder_problem(
        PROBLEM_CUDA_CUPTI_UNSOUND, 1,
        "%s is the first release of CUPTI 13.0, which can crash or hang a program. It keeps tracing during a pause.",
        cupti.path);
}

static void start(void)
{
    atomic_store(&recorder_control->vendor_seen[VENDOR_CUDA], 1);
    recorder_covers(API_CUDA);
    if (start_other_tool() || comes_second())
        return;
    CUDA_OWN_WORK;
    uint64_t began = recorder_ticks();
    if (!cuda_libraries_load() || !subscribe())
        return;
    atexit(finish);
    recorder_poll_before_exits();
    cuda_clients_watch();
    if (cupti.version == CUPTI_VERSION_UNSOUND)
        warn_of_version();
    // Counters hold a lock from a launch's entry to its exit, and must see both.
    if (cupti.version == CUPTI_VERSION_UNSOUND || cuda_counter_plan)
        recorder_leave_pauses(&cuda_pauses);
    recorder_rest_if_paused(&cuda_pauses);
    cuda_record_overhead("Starting CUPTI", began);
}

ENTRY_POINT int InitializeInjection(void)
{
    static atomic_flag started = ATOMIC_FLAG_INIT;
    KEEP_ERRNO;
    // Not pthread_once(): starting CUPTI may lead the driver here again.
    if (!atomic_flag_test_and_set(&started) && recorder_attach() && recorder_traces("cuda"))
        start();
    return 1;
}
