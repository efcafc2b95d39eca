#include "inject/system_time/account.h"

#include "inject/common/keep_errno.h"

#include <stdio.h>

#define BRIEF_NS 20000

struct stretch {
    struct account *account;
    uint64_t start_ticks, end_ticks;
    int64_t cause;
    struct moment now;
};

// ---- Opening

static void report_no_ring(int error)
{
    static const char estimated[] =
        "waits are estimated from each thread's CPU clock, and those under 20 µs are missed";
    char message[320];
    if (error == ENOMEM || error == EMFILE || error == ENFILE) {
        snprintf(message, sizeof message, "Some threads got no perf ring, for want of %s. Their %s.",
                 error == ENOMEM ? "locked memory (ulimit -l), or since 256 others had one"
                                 : "a descriptor (ulimit -n)",
                 estimated);
    } else {
        snprintf(message, sizeof message,
                 "perf events are refused (errno %d), so %s. For exact waits, set kernel.perf_event_paranoid to 2 or "
                 "less, and let the container call perf_event_open.",
                 error, estimated);
    }
    static _Atomic int reported;
    if (atomic_exchange(&reported, error) != error)
        recorder_problem(PROBLEM_SYSTEM_TIME_FALLBACK, 1, "%s", message);
}

void account_open(struct account *account)
{
    int error = recorder_control->system_time == SYSTEM_TIME_WITHOUT_PERF ? EPERM : switch_ring_open(&account->ring);
    if (error)
        report_no_ring(error);
    // A new thread has been in the run queue without ever being switched out.
    account->usage.blocks = -1;
    account->brief_ticks = ((uint64_t)BRIEF_NS << 48) / recorder_control->knots[0].rate;
    account_catch_up(account);
}

void account_close(struct account *account)
{
    switch_ring_close(&account->ring);
}

void account_catch_up(struct account *account)
{
    KEEP_ERRNO;
    if (account->ring.page) {
        // While the head stays here, the thread's time away stays what it is now.
        account->ring.position = switch_ring_head(&account->ring);
        account->usage.away_ns = thread_away_ns();
    } else {
        thread_usage_update(&account->usage);
        account->usage_ticks = recorder_ticks();
    }
}

// ---- Estimates

// Only the amounts are known, so the interval goes at one edge of the stretch.
static void add_estimate(const struct stretch *stretch, uint64_t end_ticks, uint64_t blocked_ns, uint64_t preempted_ns)
{
    uint64_t length = end_ticks - stretch->start_ticks;
    uint64_t ticks = moment_ticks_in(stretch->now, stretch->cause == CAUSE_WAIT ? blocked_ns : preempted_ns);
    ticks = ticks < length ? ticks : length;
    if (stretch->cause == CAUSE_WAIT)
        intervals_add(&stretch->account->intervals, end_ticks - ticks, end_ticks, CAUSE_ESTIMATED_WAIT);
    else
        intervals_add(&stretch->account->intervals, stretch->start_ticks, end_ticks - ticks, stretch->cause);
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return (int64_t)(after - before) > 0 ? after - before : 0;
}

static void settle_by_usage(struct stretch *stretch)
{
    struct account *account = stretch->account;
    struct thread_usage before = account->usage;
    const struct thread_usage *after = &account->usage;
    account_catch_up(account);
    stretch->now = moment_now();
    uint64_t away_ns = growth(before.away_ns, after->away_ns), preempted_ns = 0;
    bool blocked = after->blocks != before.blocks;
    if (after->preemptions != before.preemptions)
        preempted_ns = blocked ? growth(before.queued_ns, after->queued_ns) : away_ns;
    add_estimate(stretch, stretch->end_ticks, blocked ? growth(preempted_ns, away_ns) : 0, preempted_ns);
}

// ---- Reading the ring

static uint64_t ticks_within(const struct stretch *stretch, uint64_t ns)
{
    uint64_t ticks = stretch->now.ticks - moment_ticks_in(stretch->now, growth(ns, stretch->now.ns));
    ticks = ticks < stretch->end_ticks ? ticks : stretch->end_ticks;
    return ticks > stretch->start_ticks ? ticks : stretch->start_ticks;
}

struct absence {
    enum switch_kind kind;
    uint64_t from_ns, to_ns;
};

static bool next_absence(const struct switch_ring *ring, uint64_t *position, uint64_t head, struct absence *absence)
{
    struct thread_switch out = {SWITCH_BACK, 0};
    while (*position < head) {
        struct thread_switch next = switch_ring_read(ring, position);
        if (next.kind == SWITCH_BACK && out.kind != SWITCH_BACK) {
            *absence = (struct absence){out.kind, out.ns, next.ns};
            return true;
        }
        out = next;
    }
    return false;
}

// The CPU clock tells how long the thread was away in the lost records, and those that are left tell why.
static void estimate_lost(struct stretch *stretch, uint64_t head, uint64_t away_ns)
{
    const struct switch_ring *ring = &stretch->account->ring;
    uint64_t seen_ns = 0, blocked_ns = 0, position = ring->position;
    uint64_t end_ticks = ticks_within(stretch, switch_ring_read(ring, &(uint64_t){position}).ns);
    for (struct absence absence; next_absence(ring, &position, head, &absence);) {
        seen_ns += growth(absence.from_ns, absence.to_ns);
        blocked_ns += absence.kind == SWITCH_BLOCKED ? growth(absence.from_ns, absence.to_ns) : 0;
    }
    uint64_t lost_ns = growth(seen_ns, away_ns);
    __extension__ uint64_t share_ns = seen_ns ? (uint64_t)((unsigned __int128)lost_ns * blocked_ns / seen_ns) : 0;
    add_estimate(stretch, end_ticks, share_ns, lost_ns - share_ns);
    stretch->start_ticks = end_ticks;

    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (share_ns && !atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_SYSTEM_TIME_OVERFLOW, 1, NULL);
}

static void settle_by_ring(struct stretch *stretch)
{
    KEEP_ERRNO;
    struct account *account = stretch->account;
    struct switch_ring *ring = &account->ring;
    uint64_t head, before_ns = account->usage.away_ns;
    do {
        head = switch_ring_head(ring);
        account->usage.away_ns = thread_away_ns();
    } while (head != switch_ring_head(ring) && head - ring->position < ring->mapped_size);
    stretch->now = moment_now();
    if (switch_ring_skip_lost(ring, head))
        estimate_lost(stretch, head, growth(before_ns, account->usage.away_ns));

    bool in_driver = stretch->cause != CAUSE_WAIT;
    for (struct absence absence; next_absence(ring, &ring->position, head, &absence);) {
        if (absence.kind != (in_driver ? SWITCH_PREEMPTED : SWITCH_BLOCKED))
            continue;
        uint64_t from_ticks = ticks_within(stretch, absence.from_ns), to_ticks = ticks_within(stretch, absence.to_ns);
        if (in_driver)
            intervals_add(&account->intervals, stretch->start_ticks, from_ticks, stretch->cause);
        else
            intervals_add(&account->intervals, from_ticks, to_ticks, CAUSE_WAIT);
        stretch->start_ticks = to_ticks;
    }
    if (in_driver)
        intervals_add(&account->intervals, stretch->start_ticks, stretch->end_ticks, stretch->cause);
}

void account_settle(struct account *account, uint64_t end_ticks, int64_t cause)
{
    struct stretch stretch = {account, account->stretch_ticks, end_ticks, cause, {0, 0}};
    if (end_ticks <= stretch.start_ticks)
        return;
    account->stretch_ticks = end_ticks;
    if (!account_is_behind(account, end_ticks)) {
        if (cause != CAUSE_WAIT)
            intervals_add(&account->intervals, stretch.start_ticks, end_ticks, cause);
    } else if (account->ring.page) {
        settle_by_ring(&stretch);
    } else {
        settle_by_usage(&stretch);
    }
}
