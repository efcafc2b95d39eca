#include "inject/system_time/system_time.h"

#include "inject/common/keep_errno.h"
#include "inject/core/process.h"
#include "inject/system_time/account.h"
#include "inject/system_time/ioctl_hook.h"

#include <pthread.h>
#include <sys/mman.h>

struct calling_thread {
    uint32_t process;   // in a forked child this is not the recorder's, and the ring is gone
    uint32_t depth;     // open calls, from the outermost that was recorded
    volatile bool busy; // in our own code or in an ioctl, where a signal handler must leave the account alone
    struct account account;
};

bool system_time_is_on;
static pthread_key_t exit_key;
// Only a pointer, since initial-exec storage is scarce.
static _Thread_local struct calling_thread *own_thread __attribute__((tls_model("initial-exec")));

HOT bool is_current(const struct calling_thread *thread)
{
    return thread && thread->process == atomic_load_explicit(&recorder_process->id, memory_order_relaxed);
}

HOT void set_busy(struct calling_thread *thread, bool busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->busy = busy;
    atomic_signal_fence(memory_order_seq_cst);
}

// NULL unless the thread is inside a recorded call, and free to account for it.
HOT struct calling_thread *thread_in_call(void)
{
    struct calling_thread *thread = own_thread;
    return is_current(thread) && thread->depth && !thread->busy ? thread : NULL;
}

static void thread_exits(void *memory)
{
    struct calling_thread *thread = memory;
    own_thread = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    if (is_current(thread))
        account_close(&thread->account);
    munmap(thread, sizeof *thread);
}

static COLD struct calling_thread *open_thread(void)
{
    KEEP_ERRNO;
    struct calling_thread *thread = own_thread;
    if (!thread)
        thread = mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED) {
        recorder_problem(PROBLEM_SYSTEM_TIME_MISSING, 1, NULL);
        return NULL;
    }
    *thread = (struct calling_thread){.process = recorder_process_id(), .busy = true};
    atomic_signal_fence(memory_order_seq_cst);
    own_thread = thread;
    pthread_setspecific(exit_key, thread);
    account_open(&thread->account);
    set_busy(thread, false);
    return thread;
}

// Records the system time up to here, while the calls that it belongs to are the open ones.
static __attribute__((noinline)) void flush(struct account *account, uint64_t ticks)
{
    account_settle(account, ticks, CAUSE_WAIT);
    intervals_record(&account->intervals, ticks);
}

static COLD uint64_t begin_nested(struct calling_thread *thread, struct call_site *site)
{
    flush(&thread->account, recorder_ticks());
    uint64_t ticks = writer_begin_call(site);
    if (ticks)
        thread->account.stretch_ticks = ticks;
    thread->depth++;
    return ticks;
}

HOT uint64_t begin_outermost(struct calling_thread *thread, struct call_site *site)
{
    struct account *account = &thread->account;
    if (UNLIKELY(account->ring.page && account_is_behind(account, 0)))
        account_catch_up(account);
    uint64_t ticks = writer_begin_call(site);
    if (UNLIKELY(!ticks))
        return 0;
    // With no ring it takes the time to tell, and reading that twice would cost every call.
    if (UNLIKELY(!account->ring.page && account_is_behind(account, ticks)))
        account_catch_up(account);
    account->stretch_ticks = ticks;
    account->intervals.count = 0;
    thread->depth = 1;
    return ticks;
}

uint64_t system_time_call_begins(struct call_site *site)
{
    struct calling_thread *thread = own_thread;
    if (UNLIKELY(!is_current(thread)))
        thread = recorder_thread.busy || !recorder_is_on() ? NULL : open_thread();
    if (UNLIKELY(!thread || thread->busy))
        return writer_begin_call(site);
    set_busy(thread, true);
    uint64_t ticks = UNLIKELY(thread->depth) ? begin_nested(thread, site) : begin_outermost(thread, site);
    set_busy(thread, false);
    return ticks;
}

void system_time_call_ends(uint64_t ticks)
{
    struct calling_thread *thread = thread_in_call();
    if (UNLIKELY(!thread))
        return;
    if (UNLIKELY(thread->account.intervals.count || account_is_behind(&thread->account, ticks))) {
        set_busy(thread, true);
        flush(&thread->account, ticks);
        set_busy(thread, false);
    }
    thread->depth--;
}

static int time_ioctl(ioctl_function *real, int fd, unsigned long request, void *argument)
{
    struct calling_thread *thread = thread_in_call();
    if (!thread || recorder_thread.busy)
        return real(fd, request, argument);
    set_busy(thread, true);
    account_settle(&thread->account, recorder_ticks(), CAUSE_WAIT);
    thread->account.stretch_ticks = recorder_ticks();
    int result = real(fd, request, argument);
    account_settle(&thread->account, recorder_ticks(), (uint32_t)request);
    set_busy(thread, false);
    return result;
}

void system_time_init(void)
{
    if (recorder_control->system_time == SYSTEM_TIME_OFF || pthread_key_create(&exit_key, thread_exits) != 0)
        return;
    thread_clocks_init();
    switch_rings_init();
    system_time_is_on = true;
    if (&gpuline_ioctl_hook)
        gpuline_ioctl_hook = time_ioctl;
    else
        recorder_problem(PROBLEM_SYSTEM_TIME_NO_IOCTL, 1, NULL);
}
