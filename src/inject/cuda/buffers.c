// CUPTI writes a record when work is launched, and fills in its times when it has run. An ordinary flush returns only
// the buffers whose records are all complete, and a forced one loses the times of the rest. On a device that is never
// idle, the buffer being filled is therefore held until it is full. So buffers are sized to fill in about 100 ms.
// held.h says what is done about a buffer that is held for longer.
//
// `lent_lock` is never held across a call to CUPTI. `flush_lock` is held across a flush, and so comes first.
#include "inject/cuda/buffers.h"

#include "inject/common/keep_errno.h"
#include "inject/core/exits.h"
#include "inject/cuda/activity.h"
#include "inject/cuda/calls.h"
#include "inject/cuda/clock.h"
#include "inject/cuda/graphs.h"
#include "inject/cuda/held.h"
#include "inject/cuda/kinds.h"
#include "inject/cuda/session.h"

#include <pthread.h>
#include <stdlib.h>

#define MILLISECOND INT64_C(1000000)
#define BUFFER_SIZE_MIN (16U << 10)
#define BUFFER_SIZE_MAX (4U << 20)
#define FILL_TIME_NS (100 * MILLISECOND)
// Flushes on the program's threads may take one part in this many of the time, and save up for a burst.
#define FLUSH_SHARE 200
#define FLUSH_BURST_NS (5 * MILLISECOND)
#define FLUSH_LOCK_WAIT_NS (20 * MILLISECOND)
// The second poll after the one that first saw a buffer to be the oldest.
#define HELD_NS (150 * MILLISECOND)
// Looking rests on what NVIDIA does not promise. Unless stalls are watched for, a kernel that is only long is no cause.
#define HELD_UNWATCHED_NS (5000 * MILLISECOND)
// No record has this many zero words in a row.
#define UNUSED_WORDS 128

// The records have an allocation to themselves, since another client of CUPTI may be handed it, and free it.
struct lent_buffer {
    struct lent_buffer *next;
    uint64_t number;
    uint8_t *records; // zeroed, so that only CUPTI's records are ever seen in it
    size_t size;
    int64_t lent_at_ns;
    bool is_back;
    struct held_buffer *held; // NULL until it is looked at
};

static pthread_mutex_t lent_lock = PTHREAD_MUTEX_INITIALIZER, flush_lock = PTHREAD_MUTEX_INITIALIZER;
static struct lent_buffer *lent; // newest first
static size_t next_size = BUFFER_SIZE_MIN;
static int64_t lent_at_ns;
static _Atomic uint64_t lent_count;
// Later buffers hold no device work. CUPTI asks for one just to describe its own flush.
static _Atomic uint64_t lent_by_last_launch;
static _Atomic bool launched_since_flush, has_stopped, cuts_work_short;
// When the flushes so far will have been paid for.
static _Atomic int64_t paid_at_ns;

static int64_t now_ns(void)
{
    return (int64_t)clock_read_ns(CLOCK_MONOTONIC);
}

void cuda_record_overhead(const char *name, uint64_t began_ticks)
{
    struct event event;
    event_begin(&event, EVENT_OVERHEAD);
    event_set(&event, COL_NAME, recorder_name(name));
    recorder_event(&event, began_ticks, recorder_ticks());
}

// ---- CUPTI's side

static bool is_collecting(void)
{
    return !atomic_load(&has_stopped) && cuda_session_is_ours();
}

static size_t choose_size(void)
{
    int64_t now = now_ns(), lasted_ns = now - lent_at_ns;
    lent_at_ns = now;
    if (lasted_ns < FILL_TIME_NS / 2 && next_size < BUFFER_SIZE_MAX)
        next_size *= 2;
    for (; lasted_ns > 2 * FILL_TIME_NS && next_size > BUFFER_SIZE_MIN; lasted_ns /= 2)
        next_size /= 2;
    return next_size;
}

static size_t note_lent(struct lent_buffer *buffer)
{
    pthread_mutex_lock(&lent_lock);
    size_t size = choose_size();
    *buffer = (struct lent_buffer){.next = lent,
                                   .number = atomic_load(&lent_count) + 1,
                                   .records = calloc(1, size),
                                   .size = size,
                                   .lent_at_ns = lent_at_ns};
    if (buffer->records) {
        lent = buffer;
        atomic_store(&lent_count, buffer->number);
    }
    pthread_mutex_unlock(&lent_lock);
    return buffer->records ? size : 0;
}

// A forked child may have inherited the lock in its held state. And a client that we gave way to may enable records
// before it registers its own callbacks. Neither's buffers are listed.
static void lend_buffer(uint8_t **records, size_t *size, size_t *records_max)
{
    KEEP_ERRNO;
    *records_max = 0;
    struct lent_buffer *buffer = is_collecting() ? malloc(sizeof *buffer) : NULL;
    if (buffer && (*size = note_lent(buffer))) {
        *records = buffer->records;
        return;
    }
    free(buffer);
    *records = malloc(BUFFER_SIZE_MIN);
    *size = *records ? BUFFER_SIZE_MIN : 0;
}

// With `lent_lock` held. It points to NULL if the buffer is not listed.
static struct lent_buffer **link_to(const uint8_t *records)
{
    struct lent_buffer **link = &lent;
    while (*link && (*link)->records != records)
        link = &(*link)->next;
    return link;
}

static struct held_buffer *stop_looking_at(const uint8_t *records)
{
    pthread_mutex_lock(&lent_lock);
    struct lent_buffer *buffer = *link_to(records);
    struct held_buffer *held = buffer ? buffer->held : NULL;
    if (buffer)
        buffer->is_back = true;
    pthread_mutex_unlock(&lent_lock);
    return held;
}

// A buffer that comes back part empty was flushed, and says that the next need be no larger than what was used.
static struct lent_buffer *take_back(const uint8_t *records, size_t used)
{
    pthread_mutex_lock(&lent_lock);
    struct lent_buffer **link = link_to(records), *buffer = *link;
    if (buffer)
        *link = buffer->next;
    if (used < next_size / 8 && next_size > BUFFER_SIZE_MIN)
        next_size /= 2;
    pthread_mutex_unlock(&lent_lock);
    return buffer;
}

static void count_dropped(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    size_t dropped = 0;
    CUptiResult result = cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
    if (result == CUPTI_SUCCESS && dropped)
        recorder_problem(PROBLEM_CUDA_DROPPED, dropped, NULL);
    else if (result != CUPTI_SUCCESS && !atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_CUDA_DROPPED_UNKNOWN, 1,
                         "CUPTI would not say how many records it dropped (%s), so some may be missing.",
                         cupti_result_name(result));
}

static void receive_buffer(CUcontext context, uint32_t stream, uint8_t *records, size_t size, size_t used)
{
    KEEP_ERRNO;
    CUDA_OWN_WORK;
    (void)context, (void)stream, (void)size;
    if (is_collecting()) {
        if (records)
            cuda_held_deliver(stop_looking_at(records), records, used, atomic_load(&cuts_work_short));
        count_dropped();
        free(take_back(records, used));
    }
    free(records);
}

// ---- Buffers that are held back

// CUPTI may be writing meanwhile, which held.c allows for. Returns the size of the copy, which ends in zeros unless the
// buffer is full.
static __attribute__((no_sanitize("thread"))) size_t copy_used_part(uint64_t *copy, const struct lent_buffer *buffer)
{
    const volatile uint64_t *words = (const volatile void *)buffer->records;
    size_t count = 0;
    for (size_t zeros = 0; count < buffer->size / sizeof *words && zeros < UNUSED_WORDS; count++)
        zeros = (copy[count] = words[count]) ? 0 : zeros + 1;
    return count && copy[0] ? count * sizeof *words : 0;
}

// With `lent_lock` held.
static struct lent_buffer *oldest_after(uint64_t number)
{
    struct lent_buffer *oldest = NULL;
    for (struct lent_buffer *buffer = lent; buffer && buffer->number > number; buffer = buffer->next)
        oldest = buffer->is_back ? oldest : buffer;
    return oldest;
}

// While buffers come back in turn, there is no need to look.
static bool oldest_is_stuck(void)
{
    static uint64_t number;
    static int64_t since_ns;
    pthread_mutex_lock(&lent_lock);
    const struct lent_buffer *oldest = oldest_after(0);
    uint64_t oldest_number = oldest ? oldest->number : 0;
    pthread_mutex_unlock(&lent_lock);
    since_ns = oldest_number == number ? since_ns : now_ns();
    number = oldest_number;
    return number && now_ns() - since_ns >= (recorder_watches_stalls() ? HELD_NS : HELD_UNWATCHED_NS);
}

// Looks at the buffer after `*number`, if that has been out for long.
static bool look_at_next(uint64_t *number)
{
    pthread_mutex_lock(&lent_lock);
    struct lent_buffer *buffer = oldest_after(*number);
    uint64_t *copy = buffer && now_ns() - buffer->lent_at_ns >= HELD_NS ? malloc(buffer->size) : NULL;
    struct held_buffer *held = copy ? cuda_held_share(&buffer->held) : NULL;
    size_t size = held ? copy_used_part(copy, buffer) : 0;
    *number = held ? buffer->number : 0;
    pthread_mutex_unlock(&lent_lock);
    if (held)
        cuda_held_look(held, (uint8_t *)copy, size);
    free(copy);
    return held != NULL;
}

static void look_at_held_buffers(void)
{
    if (!cuda_held_may_look() || !oldest_is_stuck())
        return;
    for (uint64_t number = 0; look_at_next(&number);)
        continue;
    cuda_held_end_look();
}

// ---- Flushing

bool cuda_buffers_hold_work(void)
{
    uint64_t last_with_work = atomic_load(&lent_by_last_launch);
    bool found = atomic_load(&launched_since_flush);
    pthread_mutex_lock(&lent_lock);
    for (const struct lent_buffer *buffer = lent; buffer && !found; buffer = buffer->next)
        found = buffer->number <= last_with_work;
    pthread_mutex_unlock(&lent_lock);
    return found;
}

// The wait is bounded, since another thread's flush may be stuck behind a driver that hangs.
static bool lock_flushing(int64_t wait_ns)
{
    int64_t until_ns = (int64_t)clock_read_ns(CLOCK_REALTIME) + wait_ns;
    struct timespec until = {until_ns / (1000 * MILLISECOND), until_ns % (1000 * MILLISECOND)};
    return pthread_mutex_timedlock(&flush_lock, &until) == 0;
}

static bool flush_locked(uint32_t flag)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    atomic_store(&launched_since_flush, false);
    CUptiResult result = cupti.cuptiActivityFlushAll(flag);
    // After an ordinary flush fails the records are still there to be had.
    if (result != CUPTI_SUCCESS && flag && !atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_CUDA_LAST_RECORDS_LOST, 1, "CUPTI could not deliver its last records (%s).",
                         cupti_result_name(result));
    return result == CUPTI_SUCCESS;
}

// A stray driver call can invalidate a stream capture, so flushing waits for its end.
static bool flush_completed(bool looks_at_the_rest)
{
    if (cuda_graphs_capturing() || !lock_flushing(FLUSH_LOCK_WAIT_NS))
        return false;
    bool is_open = cuda_session_is_open();
    if (is_open && flush_locked(0) && looks_at_the_rest)
        look_at_held_buffers();
    pthread_mutex_unlock(&flush_lock);
    return is_open;
}

// Synchronising would be simpler, but would hang a program that exits while a kernel never ends.
static bool drain_locked(int64_t wait_ns)
{
    int64_t deadline_ns = now_ns() + wait_ns;
    for (int64_t pause_ns = MILLISECOND / 10; cuda_buffers_hold_work() && now_ns() < deadline_ns;
         pause_ns += pause_ns / 4) {
        if (cuda_graphs_capturing())
            break;
        flush_locked(0);
        if (cuda_buffers_hold_work())
            nanosleep(&(struct timespec){0, pause_ns}, NULL);
    }
    bool has_ended = !cuda_buffers_hold_work();
    atomic_store(&cuts_work_short, !has_ended);
    flush_locked(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    atomic_store(&cuts_work_short, false);
    count_dropped();
    return has_ended;
}

// Stores only where something changes, so that launching threads do not fight over the cache line.
static void await_lent_buffers(void)
{
    uint64_t count = atomic_load_explicit(&lent_count, memory_order_relaxed);
    uint64_t known = atomic_load_explicit(&lent_by_last_launch, memory_order_relaxed);
    while (known < count && !atomic_compare_exchange_weak(&lent_by_last_launch, &known, count))
        ;
}

// Work of the pause can hold back the buffer that has them. Once for each pause, or a busy one would never rest.
static void await_last_migrations(void)
{
    static uint32_t awaited_at_gate;
    uint32_t gate = gate_now();
    if (gate != awaited_at_gate)
        await_lent_buffers();
    awaited_at_gate = gate;
}

// Migrations come with no call, so polling goes on for them until a flush has followed the capture's stop.
static bool poll_results(void)
{
    CUDA_OWN_WORK;
    bool awaits_migrations = cuda_migrations_are_expected(), was_on = recorder_is_on();
    if (awaits_migrations && !was_on)
        await_last_migrations();
    if (recorder_poll_is_last() && lock_flushing(FLUSH_LOCK_WAIT_NS)) {
        if (cuda_session_is_open())
            drain_locked(CUDA_EXIT_WAIT_NS);
        pthread_mutex_unlock(&flush_lock);
    } else if ((awaits_migrations || cuda_buffers_hold_work() || cuda_calls_are_open()) && flush_completed(true)) {
        awaits_migrations = awaits_migrations && was_on && !recorder_program_has_no_threads();
    }
    return cuda_session_is_open() && (awaits_migrations || cuda_calls_are_open() || cuda_buffers_hold_work());
}

static struct poller poller = {.poll = poll_results};

void cuda_buffers_expect_call(void)
{
    recorder_arm(&poller);
}

void cuda_buffers_expect_work(void)
{
    await_lent_buffers();
    if (!atomic_load_explicit(&launched_since_flush, memory_order_relaxed))
        atomic_store(&launched_since_flush, true);
    recorder_arm(&poller);
}

void cuda_buffers_flush(void)
{
    uint64_t began = recorder_ticks();
    if (cuda_buffers_hold_work() && flush_completed(false))
        cuda_record_overhead("Flushing CUPTI", began);
}

void cuda_buffers_flush_if_cheap(void)
{
    int64_t began_ns = now_ns(), paid_ns = atomic_load(&paid_at_ns);
    if (paid_ns - began_ns > FLUSH_BURST_NS * FLUSH_SHARE || !cuda_buffers_hold_work())
        return;
    cuda_buffers_flush();
    atomic_store(&paid_at_ns, (paid_ns > began_ns ? paid_ns : began_ns) + (now_ns() - began_ns) * FLUSH_SHARE);
}

bool cuda_buffers_drain(int64_t wait_ns)
{
    uint64_t began = recorder_ticks();
    if (!lock_flushing(CUDA_EXIT_WAIT_NS)) {
        recorder_problem(PROBLEM_CUDA_FLUSH_STUCK, 1, NULL);
        return false;
    }
    bool has_ended = drain_locked(wait_ns);
    pthread_mutex_unlock(&flush_lock);
    cuda_record_overhead("Collecting the last CUDA results", began);
    return has_ended;
}

// ---- Starting and stopping

// The clock and the kind of thread id must be settled before the first record.
CUptiResult cuda_buffers_start(void)
{
    cuda_activity_start(cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM) == CUPTI_SUCCESS);
    cuda_held_start();
    CUptiResult result = cuda_clock_start();
    if (result == CUPTI_SUCCESS)
        result = cupti.cuptiActivityRegisterCallbacks(lend_buffer, receive_buffer);
    return result == CUPTI_SUCCESS ? cuda_kinds_enable() : result;
}

void cuda_buffers_stop(void)
{
    cuda_kinds_disable();
    cuda_migrations_disable();
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    atomic_store(&has_stopped, true);
    cuda_clock_stop();
    cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
}
