#include "inject/cuda/polls.h"

static _Thread_local struct {
    bool is_polling, has_answer;
    int32_t last_code, last_failure;
    uint64_t repeat_ticks; // when the open poll began, if it is a repeat
} run __attribute__((tls_model("initial-exec")));
static _Atomic uint64_t left_out, reported;

bool cuda_polls_is_repeat(const struct cuda_function *function)
{
    bool is_poll = function->action == ACTION_POLL && !function->starts_captures && recorder_is_on();
    if (!is_poll || !run.is_polling) {
        run = (__typeof__(run)){.is_polling = is_poll};
        return false;
    }
    run.repeat_ticks = recorder_ticks();
    return true;
}

void cuda_polls_report(void)
{
    uint64_t known = atomic_load(&reported), count = atomic_load(&left_out);
    if (count > known && atomic_compare_exchange_strong(&reported, &known, count))
        recorder_problem(PROBLEM_CUDA_POLLS_LEFT_OUT, count - known, NULL);
}

static void record_repeat(const struct cuda_function *function, uint64_t ticks, const struct call_result *result)
{
    struct event call;
    event_begin(&call, EVENT_CALL);
    event_set(&call, COL_NAME, recorder_name(function->site.name));
    event_set(&call, COL_CATEGORY, recorder_name(function->site.api));
    event_set(&call, COL_CORRELATION, result->correlation);
    if (result->flags & FLAG_FAILED) {
        event_set(&call, COL_FLAGS, FLAG_FAILED);
        event_set(&call, COL_VALUE, result->code);
        event_set(&call, COL_LABEL, result->code_name);
    }
    recorder_event(&call, run.repeat_ticks, ticks);
}

void cuda_polls_end(const struct cuda_function *function, uint64_t ticks, const struct call_result *result)
{
    bool answers = !result->code && run.last_code == CUDA_ERROR_NOT_READY && !run.has_answer;
    bool fails_anew = (result->flags & FLAG_FAILED) && result->code != run.last_failure;
    run.has_answer |= answers;
    run.last_code = result->code;
    run.last_failure = fails_anew ? result->code : run.last_failure;
    if (!run.repeat_ticks)
        return;
    if (answers || fails_anew) {
        record_repeat(function, ticks, result);
        return;
    }
    // At each doubling, so that a process that is killed has told most of it.
    uint64_t count = atomic_fetch_add_explicit(&left_out, 1, memory_order_relaxed) + 1;
    if (!(count & (count - 1)))
        cuda_polls_report();
}
