#include "inject/core/pauses.h"

#include "inject/common/keep_errno.h"
#include "inject/core/capture.h"
#include "inject/core/exits.h"
#include "spool/rest.h"

#include <stdio.h>
#include <stdlib.h>

// A shorter pause, as between two steps that are both captured, is not worth the switch.
#define SETTLE_NS (50 * NS_PER_MS)
#define LOOK_NS (1000 * NS_PER_MS)

static struct pause_follower *_Atomic followers;

static _Atomic uint32_t *rest_word(void)
{
    return &recorder_control->capture.rest;
}

static bool join_round(struct pause_follower *follower)
{
    uint32_t seen = atomic_load(rest_word());
    do {
        if ((seen & REST_WAKING) || (seen & REST_COUNT) == REST_COUNT)
            return false;
    } while (!atomic_compare_exchange_weak(rest_word(), &seen, seen + 1));
    follower->round = rest_round(seen);
    atomic_store(&follower->counted_in, recorder_process_id());
    return true;
}

static void leave_round(struct pause_follower *follower)
{
    if (atomic_exchange(&follower->counted_in, 0) != recorder_process_id())
        return;
    uint32_t seen = atomic_load(rest_word());
    while (rest_round(seen) == follower->round && !atomic_compare_exchange_weak(rest_word(), &seen, seen - 1))
        ;
    futex_wake(rest_word());
}

void pauses_leave_rounds(void)
{
    for (struct pause_follower *follower = atomic_load(&followers); follower; follower = follower->next)
        leave_round(follower);
}

static void try_to_rest(struct pause_follower *follower)
{
    if (!join_round(follower))
        return;
    follower->is_resting = capture_edges(&recorder_control->capture) % 2 == 0 && follower->rest();
    if (!follower->is_resting)
        leave_round(follower);
}

static void report_late(const struct pause_follower *follower)
{
    recorder_problem(PROBLEM_CAPTURE_BEGAN_LATE, 1,
                     "A capture began before this process could turn %s back on, so its first work may be missing.",
                     follower->tracing);
}

static void get_up(struct pause_follower *follower)
{
    if (!atomic_load(&follower->ended)) {
        follower->resume();
        if (rest_round(atomic_load(rest_word())) != follower->round || recorder_is_on())
            report_late(follower);
    }
    follower->is_resting = false;
    leave_round(follower);
}

static bool must_end(struct pause_follower *follower)
{
    if (recorder_program_has_no_threads())
        atomic_store(&follower->ended, true);
    return atomic_load(&follower->ended);
}

static void await_waking(struct pause_follower *follower)
{
    uint32_t seen;
    while (((seen = atomic_load(rest_word())) & ~REST_COUNT) == follower->round && !recorder_is_on() &&
           !must_end(follower))
        futex_wait(rest_word(), seen, LOOK_NS);
}

static void *follow(void *context)
{
    struct pause_follower *follower = context;
    for (;;) {
        if (follower->is_resting) {
            await_waking(follower);
            get_up(follower);
        }
        uint32_t gate = gate_now();
        futex_wait(&follower->ended, 0, SETTLE_NS);
        if (recorder_is_on() || must_end(follower))
            break;
        if (gate_now() == gate)
            try_to_rest(follower);
    }
    atomic_store(&follower->followed_in, 0);
    return NULL;
}

// A forked child inherits the state, and not the thread.
static bool claim(struct pause_follower *follower)
{
    uint32_t process = recorder_process_id();
    if (atomic_load_explicit(&follower->followed_in, memory_order_relaxed) == process ||
        atomic_load_explicit(&follower->ended, memory_order_relaxed) ||
        atomic_exchange(&follower->followed_in, process) == process)
        return false;
    follower->is_resting = false;
    return true;
}

// Without a thread, tracing stays on for good.
static void start_thread(struct pause_follower *follower)
{
    KEEP_ERRNO;
    if (process_start_thread(follow, follower))
        return;
    if (follower->is_resting)
        get_up(follower);
    atomic_store(&follower->ended, true);
    atomic_store(&follower->followed_in, 0);
}

void pauses_start_following(struct pause_follower *follower)
{
    if (claim(follower))
        start_thread(follower);
}

void recorder_rest_if_paused(struct pause_follower *follower)
{
    follower->next = atomic_load(&followers);
    while (!atomic_compare_exchange_weak(&followers, &follower->next, follower))
        ;
    const char *setting = secure_getenv(PAUSE_TRACING_VARIABLE);
    if (setting && strcmp(setting, "on") == 0)
        atomic_store(&follower->ended, true);
    if (recorder_is_on() || !claim(follower))
        return;
    try_to_rest(follower);
    start_thread(follower);
}

void recorder_leave_pauses(struct pause_follower *follower)
{
    KEEP_ERRNO;
    atomic_store(&follower->ended, true);
    uint64_t deadline = clock_read_ns(CLOCK_MONOTONIC) + REST_WAKE_WAIT_NS;
    // Again and again, since the thread may be just about to sleep.
    while (atomic_load(&follower->followed_in) == recorder_process_id() && clock_read_ns(CLOCK_MONOTONIC) < deadline) {
        futex_wake(&follower->ended);
        futex_wake(rest_word());
        nanosleep(&(struct timespec){0, NS_PER_MS / 10}, NULL);
    }
}

bool recorder_watches_call(const char *name)
{
    const struct capture_rules *rules = &recorder_control->capture.rules;
    uint32_t watches = rules->watch_count ? watches_of_text(name, strlen(name)) : 0;
    for (uint32_t i = 0; i < WATCHES_MAX; i++)
        if ((watches >> i & 1) && rules->watches[i].role == WATCH_FRAME)
            return true;
    return false;
}
