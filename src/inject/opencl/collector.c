// The program's threads, the driver's callback threads and the recorder's timer all collect, and none waits for
// another. A collector pins a handful of commands, drops the lock and asks the driver. Of those who find one finished,
// the first to claim it records it. A command stays linked while it is pinned, so a walk can go on from it, and whoever
// unpins a claimed command last releases its event.
#include "inject/opencl/collector.h"

#include "inject/common/overdue.h"
#include "inject/opencl/open_launches.h"
#include "inject/opencl/results.h"
#include "inject/opencl/route.h"
#include "inject/opencl/state.h"

#include <sched.h>
#include <stdlib.h>

// An out-of-order queue may finish anywhere. A wait looks past this many unfinished commands from each end of it, and
// the timer looks at them all.
#define LOOK_AHEAD 32
// A program that never waits still gets its events released: drivers slow down as live events pile up.
// Sweeping more often costs more, since it contends with the driver for the event that is running.
#define SWEEP_INTERVAL 128
// Taking the lock and reading the clock once for each command is a large part of what a launch adds.
#define HANDFUL_MAX 32
// The driver's threads wrote each event last, so it is in another core's cache.
#define PREFETCH_AHEAD 4
#define PREFETCH_BYTES 320
#define YIELDS_MAX 200
#define SPARES_MAX 1024

enum direction {
    FROM_OLDEST,
    FROM_NEWEST,
};

enum progress {
    OUTSTANDING,
    CLAIMED,
    RECORDED,
};

struct pending {
    struct pending *next[2]; // by direction
    struct backlog *backlog;
    unsigned pins;
    _Atomic enum progress progress;
    struct device device;
    struct submission submission;
};

struct backlog {
    struct pending *first[2]; // by direction
    struct backlog *next_busy;
    bool listed_as_busy;
    bool out_of_order;
    unsigned walkers;
    unsigned added; // since the last sweep
    struct head_watch watch;
};

struct handful {
    size_t count;
    struct pending *pinned[HANDFUL_MAX];
};

static bool poll_all(void);

static struct backlog *busy;
// Reused, since going through malloc for each command also slows the driver's own allocations.
static struct pending *spares;
static size_t spare_count;
static struct handle_map by_event; // the commands whose event the program knows
static _Atomic uint32_t owner;     // the process that all of this belongs to
static atomic_size_t events_held;  // written only under the lock
static atomic_size_t threads_releasing;
static atomic_bool exiting, exit_handler_is_due;
static _Thread_local bool is_exiting_thread __attribute__((tls_model("initial-exec")));
static struct poller poller = {.poll = poll_all};

struct backlog *backlog_new(void)
{
    return calloc(1, sizeof(struct backlog));
}

// False in a forked child, until it enqueues work of its own.
static bool holds_events(void)
{
    return events_held && owner == recorder_process_id() && !route_is_closed();
}

static void unlink_pending(struct pending *pending)
{
    for (int direction = FROM_OLDEST; direction <= FROM_NEWEST; direction++) {
        struct pending *before = pending->next[!direction];
        *(before ? &before->next[direction] : &pending->backlog->first[direction]) = pending->next[direction];
    }
    if (pending->submission.program_has_event)
        handle_map_take(&by_event, pending->submission.event);
}

static struct pending *take_spare(void)
{
    struct pending *pending = spares;
    if (!pending)
        return malloc(sizeof *pending);
    spares = pending->next[0];
    spare_count--;
    return pending;
}

static void keep_spare(struct pending *pending)
{
    if (spare_count == SPARES_MAX) {
        free(pending);
        return;
    }
    pending->next[0] = spares;
    spares = pending;
    spare_count++;
}

static void count_held(size_t count)
{
    atomic_store_explicit(&events_held, count, memory_order_release);
}

// Called with the lock held, and drops it.
static void unpin_and_unlock(const struct handful *handful)
{
    cl_event events[2 * HANDFUL_MAX];
    size_t count = 0, unlinked = 0;
    for (size_t i = 0; i < handful->count; i++) {
        struct pending *pending = handful->pinned[i];
        if (--pending->pins || pending->progress == OUTSTANDING)
            continue;
        events[count++] = pending->submission.event;
        if (pending->submission.opening)
            events[count++] = pending->submission.opening;
        unlink_pending(pending);
        keep_spare(pending);
        unlinked++;
    }
    if (count) {
        threads_releasing++;
        count_held(events_held - unlinked);
    }
    state_unlock();
    for (size_t i = 0; i < count; i++)
        driver.clReleaseEvent(events[i]);
    if (count)
        threads_releasing--;
}

// With the lock held.
static bool claim(struct pending *pending)
{
    if (pending->progress != OUTSTANDING)
        return false;
    atomic_store_explicit(&pending->progress, CLAIMED, memory_order_relaxed);
    return true;
}

static void prefetch_event(const struct pending *pending)
{
    for (uintptr_t offset = 0; offset < PREFETCH_BYTES; offset += 64)
        __builtin_prefetch((const void *)((uintptr_t)pending->submission.event + offset));
}

static void record_over(size_t count, struct pending *const *over, struct result *results)
{
    bool is_ours[HANDFUL_MAX];
    uint64_t seen_ticks = recorder_ticks();
    state_lock();
    for (size_t i = 0; i < count; i++)
        is_ours[i] = claim(over[i]);
    state_unlock();
    for (size_t i = 0; i < count; i++) {
        if (is_ours[i]) {
            result_record(&over[i]->submission, over[i]->device, &results[i], seen_ticks);
            atomic_store_explicit(&over[i]->progress, RECORDED, memory_order_release);
        }
    }
    // Our caller may be about to end the process, while another thread is a few stores short of a record.
    for (size_t i = 0; i < count; i++)
        for (int yields = 0; yields < YIELDS_MAX && over[i]->progress != RECORDED; yields++)
            sched_yield();
}

// Puts those that are over in the trace. It stops once it has met `patience` that are not, and returns what is left of
// that.
static size_t collect(const struct handful *handful, size_t patience)
{
    struct result results[HANDFUL_MAX];
    struct pending *over[HANDFUL_MAX];
    size_t count = 0;
    for (size_t i = 0, fetched = 1; i < handful->count && patience; i++) {
        // Not before one is over: the others are still the driver's to write.
        for (; count && fetched < handful->count && fetched <= i + PREFETCH_AHEAD; fetched++)
            prefetch_event(handful->pinned[fetched]);
        struct pending *pending = handful->pinned[i];
        if (pending->progress != OUTSTANDING || result_read(&pending->submission, &results[count]))
            over[count++] = pending;
        else
            patience--;
    }
    if (count)
        record_over(count, over, results);
    return patience;
}

// Called and returns with the lock held. True if it reached the other end.
static bool walk(struct backlog *backlog, enum direction direction, size_t patience)
{
    struct pending *next = backlog->first[direction];
    if (next)
        next->pins++;
    while (next) {
        struct handful handful;
        handful.pinned[0] = next;
        for (handful.count = 1; handful.count < HANDFUL_MAX && (next = next->next[direction]); next->pins++)
            handful.pinned[handful.count++] = next;
        state_unlock();
        patience = collect(&handful, patience);
        state_lock();
        next = patience ? handful.pinned[handful.count - 1]->next[direction] : NULL;
        if (next)
            next->pins++;
        unpin_and_unlock(&handful);
        state_lock();
    }
    return patience > 0;
}

// Called and returns with the lock held.
static void sweep_backlog(struct backlog *backlog, bool thorough)
{
    backlog->added = 0;
    backlog->walkers++;
    if (!backlog->out_of_order)
        walk(backlog, FROM_OLDEST, thorough ? LOOK_AHEAD : 1);
    else if (!walk(backlog, FROM_OLDEST, thorough ? SIZE_MAX : LOOK_AHEAD))
        walk(backlog, FROM_NEWEST, LOOK_AHEAD);
    backlog->walkers--;
}

static void drop_idle_backlogs(void)
{
    for (struct backlog **link = &busy; *link;) {
        struct backlog *backlog = *link;
        if (backlog->first[FROM_OLDEST] || backlog->walkers) {
            link = &backlog->next_busy;
        } else {
            backlog->listed_as_busy = false;
            *link = backlog->next_busy;
        }
    }
}

// Every queue, since waiting for one command also waits for all that it depends on.
static void sweep_all(bool thorough)
{
    if (!holds_events())
        return;
    KEEP_ERRNO;
    state_lock();
    for (struct backlog *backlog = busy; backlog; backlog = backlog->next_busy)
        sweep_backlog(backlog, thorough);
    drop_idle_backlogs();
    state_unlock();
}

// ---- The timer

// With the lock held. NULL if all have finished.
static const struct submission *oldest_outstanding(const struct backlog *backlog)
{
    const struct pending *pending = backlog->first[FROM_OLDEST];
    while (pending && pending->progress != OUTSTANDING)
        pending = pending->next[FROM_OLDEST];
    return pending ? &pending->submission : NULL;
}

static void name_overdue(void)
{
    state_lock();
    for (struct backlog *backlog = busy; backlog; backlog = backlog->next_busy) {
        const struct submission *oldest = oldest_outstanding(backlog);
        if (!oldest || oldest->was_overdue)
            continue;
        struct event work = oldest->work;
        if (!head_is_overdue(&backlog->watch, (uint64_t)event_get(&work, COL_CORRELATION)))
            continue;
        backlog->walkers++;
        state_unlock();
        overdue_record_work(&work);
        state_lock();
        backlog->walkers--;
    }
    state_unlock();
}

static bool holds_work_on(uint32_t track)
{
    if (!holds_events())
        return false;
    bool found = false;
    state_lock();
    for (const struct backlog *backlog = busy; backlog && !found; backlog = backlog->next_busy) {
        const struct submission *oldest = oldest_outstanding(backlog);
        found = oldest && event_get(&oldest->work, COL_TRACK) == track;
    }
    state_unlock();
    return found;
}

static bool poll_all(void)
{
    sweep_all(true);
    if (holds_events())
        name_overdue();
    bool any_is_open = open_launches_watch(holds_work_on);
    return any_is_open || holds_events();
}

// ---- The end of the process
//
// Our exit handler is registered with the first command, so it runs before the driver's own. The program's handlers and
// destructors may come later, and still launch or wait. Only after all of those is a command given up. We never wait
// for one: it may write to memory that the program has let go.

static void collect_at_exit(void)
{
    exiting = is_exiting_thread = true;
    exit_handler_is_due = false;
    if (owner != recorder_process_id())
        return;
    recorder_stop_polling();
    sweep_all(true);
}

// A handler that is registered during exit runs next. Another thread could keep the process alive that way.
static void collect_before_driver_exits(void)
{
    if (!exit_handler_is_due && (!exiting || is_exiting_thread) && !atomic_exchange(&exit_handler_is_due, true))
        atexit(collect_at_exit);
}

void collector_before_shutdown(void)
{
    if (exit_handler_is_due)
        collect_at_exit();
}

// The driver is gone, so the events stay pinned and are never released.
static void give_up_unfinished(int status, void *unused)
{
    (void)status, (void)unused;
    uint64_t count = 0;
    if (owner != recorder_process_id())
        return;
    state_lock();
    for (struct backlog *backlog = busy; backlog; backlog = backlog->next_busy) {
        for (struct pending *pending = backlog->first[FROM_OLDEST]; pending; pending = pending->next[FROM_OLDEST]) {
            if (!claim(pending))
                continue;
            pending->pins++;
            state_unlock();
            result_record_untimed(&pending->submission.work, pending->submission.exit_ticks);
            count++;
            state_lock();
        }
    }
    state_unlock();
    if (count)
        recorder_problem(PROBLEM_OPENCL_UNFINISHED_AT_EXIT, count, NULL);
}

// Unlike atexit(), this is tied to no library, and so runs after the destructors of all.
__attribute__((destructor)) static void give_up_last_of_all(void)
{
    if (owner)
        on_exit(give_up_unfinished, NULL);
}

// ---- Adding commands

// With the lock held. A forked child forgets its parent's commands, and leaves their events alone.
static void become_owner(uint32_t process)
{
    for (struct backlog *backlog = busy, *next; backlog; backlog = next) {
        next = backlog->next_busy;
        for (struct pending *pending = backlog->first[FROM_OLDEST], *newer; pending; pending = newer) {
            newer = pending->next[FROM_OLDEST];
            free(pending);
        }
        *backlog = (struct backlog){0};
    }
    busy = NULL;
    free(by_event.slots);
    by_event = (struct handle_map){0};
    events_held = threads_releasing = 0;
    owner = process;
}

static void link_pending(struct pending *pending, bool out_of_order)
{
    struct backlog *backlog = pending->backlog;
    struct pending *newest = backlog->first[FROM_NEWEST];
    // The backlog may still hold the commands of a released queue that had the same handle.
    backlog->out_of_order = out_of_order || (newest && backlog->out_of_order);
    pending->next[FROM_OLDEST] = NULL;
    pending->next[FROM_NEWEST] = newest;
    *(newest ? &newest->next[FROM_OLDEST] : &backlog->first[FROM_OLDEST]) = pending;
    backlog->first[FROM_NEWEST] = pending;
    if (!backlog->listed_as_busy) {
        backlog->listed_as_busy = true;
        backlog->next_busy = busy;
        busy = backlog;
    }
    if (pending->submission.program_has_event)
        handle_map_put(&by_event, pending->submission.event, pending);
    count_held(events_held + 1);
}

// Called with the lock held, and drops it.
static void collect_and_unlock(struct pending *pending)
{
    struct handful alone;
    alone.count = 1;
    alone.pinned[0] = pending;
    pending->pins++;
    state_unlock();
    collect(&alone, 1);
    state_lock();
    unpin_and_unlock(&alone);
}

// Most columns are absent, and copying them all costs more than finding those that are not.
static void copy_submission(struct submission *to, const struct submission *from)
{
    event_begin(&to->work, from->work.kind);
    to->work.present = from->work.present;
    for (uint32_t columns = from->work.present; columns; columns &= columns - 1)
        to->work.value[__builtin_ctz(columns)] = from->work.value[__builtin_ctz(columns)];
    to->event = from->event;
    to->opening = from->opening;
    to->program_has_event = from->program_has_event;
    to->was_overdue = from->was_overdue;
    to->entry_ticks = from->entry_ticks;
    to->exit_ticks = from->exit_ticks;
}

void collector_expect(void)
{
    if (!exiting)
        recorder_arm(&poller);
}

void collector_add(const struct stream *stream, const struct submission *submission, bool finished)
{
    collect_before_driver_exits();
    uint32_t process = recorder_process_id();
    state_lock();
    if (owner != process)
        become_owner(process);
    struct pending *pending = take_spare();
    if (!pending) {
        state_unlock();
        recorder_count_lost(1);
        driver.clReleaseEvent(submission->event);
        return;
    }
    pending->backlog = stream->backlog;
    pending->pins = 0;
    atomic_init(&pending->progress, OUTSTANDING);
    pending->device = stream->device;
    copy_submission(&pending->submission, submission);
    link_pending(pending, stream->out_of_order);
    if (finished) {
        pending->pins++;
        state_unlock();
        sweep_all(false); // first, to keep the trace in order
        state_lock();
        pending->pins--;
        collect_and_unlock(pending);
    } else {
        if (++stream->backlog->added == SWEEP_INTERVAL)
            sweep_backlog(stream->backlog, false);
        state_unlock();
    }
    if (events_held && !exiting)
        recorder_arm(&poller);
}

void collector_sweep(void)
{
    sweep_all(false);
}

void collector_sweep_after(cl_uint count, const cl_event *events)
{
    sweep_all(false);
    for (cl_uint i = 0; events && i < count && holds_events(); i++) {
        KEEP_ERRNO;
        state_lock();
        struct pending *pending = handle_map_get(&by_event, events[i]);
        if (pending)
            collect_and_unlock(pending);
        else
            state_unlock();
    }
}

// Bounded, since a release may run one of the program's destructor callbacks, which may be our caller.
static void await_releases(void)
{
    for (int i = 0; i < YIELDS_MAX && threads_releasing; i++)
        sched_yield();
}

void collector_let_go(void)
{
    sweep_all(false);
    await_releases();
}

int64_t collector_correlation(cl_event event)
{
    state_lock();
    const struct pending *pending = handle_map_get(&by_event, event);
    int64_t correlation = pending ? event_get(&pending->submission.work, COL_CORRELATION) : VALUE_NULL;
    state_unlock();
    return correlation;
}

cl_int collector_count_references(cl_event event, size_t size, void *value, size_t *size_out)
{
    bool ours = holds_events();
    state_lock();
    struct pending *pending = ours ? handle_map_get(&by_event, event) : NULL;
    if (pending)
        pending->pins++;
    state_unlock();
    if (!pending)
        await_releases();
    cl_int status = driver.clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, size, value, size_out);
    if (!pending)
        return status;
    if (status == CL_SUCCESS && value) {
        cl_uint count;
        memcpy(&count, value, sizeof count);
        count--;
        memcpy(value, &count, sizeof count);
    }
    state_lock();
    unpin_and_unlock(&(struct handful){1, {pending}});
    return status;
}
