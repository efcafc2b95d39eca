// Callbacks are on whenever records are: they are what tells the work of a pause from that of a capture.
//
// Switching kinds of record makes driver calls, which can invalidate a stream capture. So it waits for the end of that.
#include "inject/cuda/pausing.h"

#include "inject/cuda/buffers.h"
#include "inject/cuda/calls.h"
#include "inject/cuda/graphs.h"
#include "inject/cuda/kinds.h"
#include "inject/cuda/session.h"
#include "inject/cuda/stream_waits.h"

#include <pthread.h>

// Held while kinds are switched. A stream capture cannot begin meanwhile.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned captures_beginning;
static _Atomic bool kinds_are_due;

static bool may_switch_kinds(void)
{
    return !captures_beginning && !cuda_graphs_capturing();
}

static bool rest(void)
{
    CUDA_OWN_WORK;
    pthread_mutex_lock(&lock);
    bool rests = cuda_session_is_open() && may_switch_kinds() && !cuda_calls_are_open() && !cuda_buffers_hold_work();
    if (rests) {
        cuda_kinds_disable();
        cuda_calls_switch(false);
        cuda_forget_event_records();
    }
    pthread_mutex_unlock(&lock);
    return rests;
}

static void enable_kinds_if_due(void)
{
    if (!atomic_load(&kinds_are_due) || !may_switch_kinds())
        return;
    CUptiResult result = cuda_kinds_enable();
    atomic_store(&kinds_are_due, false);
    if (result != CUPTI_SUCCESS)
        recorder_problem(PROBLEM_CUDA_RESUME_REFUSED, 1, "CUPTI refused to trace kernels again after a pause, with %s.",
                         cupti_result_name(result));
}

static void resume(void)
{
    CUDA_OWN_WORK;
    if (!cuda_session_is_open())
        return;
    cuda_calls_switch(true);
    pthread_mutex_lock(&lock);
    atomic_store(&kinds_are_due, true);
    enable_kinds_if_due();
    pthread_mutex_unlock(&lock);
}

void cuda_pausing_expect_stream_capture(void)
{
    pthread_mutex_lock(&lock);
    captures_beginning++;
    pthread_mutex_unlock(&lock);
}

void cuda_pausing_follow_stream_capture(bool began)
{
    pthread_mutex_lock(&lock);
    captures_beginning -= began && captures_beginning;
    enable_kinds_if_due();
    pthread_mutex_unlock(&lock);
}

void cuda_pausing_check_launch(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (UNLIKELY(atomic_load_explicit(&kinds_are_due, memory_order_relaxed)) && !atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_CAPTURE_BEGAN_IN_GRAPH, 1,
                         "A capture began while the program was building a CUDA graph, and other work is missing until "
                         "that graph was done.");
}

struct pause_follower cuda_pauses = {.tracing = "CUDA tracing", .rest = rest, .resume = resume};
