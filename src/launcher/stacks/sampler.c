#include "launcher/stacks/sampler.h"

#include "base/proc.h"
#include "launcher/stacks/sampled_thread.h"
#include "launcher/trial_call.h"
#include "launcher/worker.h"
#include "spool/futex.h"
#include "spool/ticks.h"
#include "store/compact/host_clock.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

// A probe fires within this.
#define PROBE_PATIENCE_NS 50000
// A tick that is later than this would tend to find the program blocked, since that is what frees a processor.
#define LATENESS_MAX_NS NS_PER_MS
#define MISSES_NOTED_MAX 20
// The least that the kernel allows.
#define SLICE_NS 100000

struct sampler {
    struct worker worker;
    struct thread_table *table;
    uint64_t pid_namespace; // 0 where /proc is another's
    bool may_read_memory;
    uint64_t told; // a bit for each cause of an unsampled thread
    unsigned seed;
    uint64_t serials[SAMPLED_THREADS_MAX]; // that each slot was last seen with
    struct sampled_thread *threads[SAMPLED_THREADS_MAX];
    struct sampling sampling;
};

enum refusal {
    REFUSED_NAMESPACE,
    REFUSED_MEMORY,
    REFUSED_STATE,
};

static void tell_once(struct sampler *sampler, enum refusal refusal, int error)
{
    char message[PROBLEM_MESSAGE_MAX];
    snprintf(message, sizeof message,
             refusal == REFUSED_MEMORY
                 ? "gpuline may not read a process's memory (%s), so its stacks were not sampled. Call sites have "
                   "theirs. Unless the program forbade that itself, set kernel.yama.ptrace_scope to 1 or less, and in "
                   "a container add --cap-add SYS_PTRACE."
                 : "/proc does not say where a thread is (%s), so its samples have only Python's frames, and no state.",
             strerror(error));
    if (!(sampler->told >> refusal & 1))
        outbox_add_problem(sampler->sampling.outbox,
                           refusal == REFUSED_NAMESPACE ? PROBLEM_STACKS_OTHER_NAMESPACE : PROBLEM_STACKS_UNSAMPLED,
                           refusal == REFUSED_NAMESPACE ? NULL : message);
    sampler->told |= 1U << refusal;
}

static void tell_if_refused(struct sampler *sampler, int error)
{
    // These mean that the thread or its program has gone.
    if (error != ESRCH && error != EFAULT)
        tell_once(sampler, REFUSED_MEMORY, error);
}

static void drop_thread(struct sampler *sampler, size_t index)
{
    struct sampled_thread *thread = sampler->threads[index];
    if (!thread)
        return;
    sampled_thread_rest(thread, &sampler->sampling);
    sampled_thread_close(thread);
    if (!--thread->code->users)
        munmap(thread->code, sizeof *thread->code);
    free(thread);
    sampler->threads[index] = NULL;
}

static uint32_t define(struct stack_namer *namer, enum definition_tag tag, struct bytes content)
{
    return outbox_intern(((struct process_code *)namer)->outbox, tag, content);
}

static struct process_code *code_of(struct sampler *sampler, const struct thread_facts *facts)
{
    for (size_t i = 0; i < SAMPLED_THREADS_MAX; i++) {
        const struct sampled_thread *other = sampler->threads[i];
        if (other && other->facts.pid == facts->pid && other->facts.process == facts->process)
            return other->code;
    }
    struct process_code *code = mmap(NULL, sizeof *code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return NULL;
    code->memory = process_memory_of(facts->tid);
    code->outbox = sampler->sampling.outbox;
    code_map_open(&code->map, &code->memory.memory, define);
    return code;
}

static bool add_thread(struct sampler *sampler, size_t index, struct thread_facts facts)
{
    if (facts.pid_namespace != sampler->pid_namespace)
        return tell_once(sampler, REFUSED_NAMESPACE, 0), false;
    if (!sampler->may_read_memory)
        return tell_once(sampler, REFUSED_MEMORY, EPERM), false;
    struct sampled_thread *thread = allocate(1, sizeof *thread);
    if (!thread || !(thread->code = code_of(sampler, &facts)))
        return free(thread), false;
    thread->code->users++;
    thread->serial = sampler->serials[index];
    thread->facts = facts;
    sampler->threads[index] = thread;
    bool is_readable = sampled_thread_open(thread);
    if (!is_readable)
        tell_if_refused(sampler, errno);
    if (is_readable && thread->call_error && thread->call_error != ESRCH)
        tell_once(sampler, REFUSED_STATE, thread->call_error);
    return is_readable;
}

static void give_up_slot(struct sampler *sampler, size_t index)
{
    drop_thread(sampler, index);
    atomic_compare_exchange_strong(&sampler->table->slots[index].serial, &(uint64_t){sampler->serials[index]},
                                   SLOT_FREE);
}

static void follow_slot(struct sampler *sampler, size_t index)
{
    struct thread_slot *slot = &sampler->table->slots[index];
    uint64_t serial = atomic_load(&slot->serial);
    if (serial == sampler->serials[index])
        return;
    drop_thread(sampler, index);
    sampler->serials[index] = serial;
    if (serial >= SLOT_FIRST_SERIAL && !add_thread(sampler, index, slot->facts))
        give_up_slot(sampler, index);
}

// Each sample that was due meanwhile has no stack, and so its time goes to no line.
static void note_misses(struct sampler *sampler, const struct sampled_thread *thread, int64_t late_ns)
{
    const struct control *control = sampler->sampling.control;
    double ticks_per_ns = ldexp(1, 48) / (double)control->knots[0].rate;
    uint64_t now = host_clock_ticks(control);
    for (int count = 0; late_ns > 0 && count < MISSES_NOTED_MAX; count++, late_ns -= SAMPLE_PERIOD_NS)
        sampled_thread_miss(thread, &sampler->sampling, now - (uint64_t)((double)late_ns * ticks_per_ns));
}

// Returns whether some sample waits for its probe.
static bool tick(struct sampler *sampler, int64_t late_ns)
{
    bool is_paused = atomic_load(&sampler->sampling.control->capture.gate) & GATE_PAUSED, is_waiting = false;
    for (size_t i = 0; i < SAMPLED_THREADS_MAX; i++) {
        follow_slot(sampler, i);
        struct sampled_thread *thread = sampler->threads[i];
        if (!thread)
            continue;
        if (is_paused) {
            sampled_thread_rest(thread, &sampler->sampling);
        } else if (late_ns > LATENESS_MAX_NS) {
            note_misses(sampler, thread, late_ns);
        } else if (sampled_thread_tick(thread, &sampler->sampling,
                                       atomic_load(&sampler->table->slots[i].python_thread_state))) {
            is_waiting |= sampled_thread_is_urgent(thread);
        } else {
            tell_if_refused(sampler, errno);
            give_up_slot(sampler, i);
        }
    }
    return is_waiting;
}

static void try_perf(void)
{
    perf_probe_open(&(struct perf_probe){0}, 0);
}

static void try_reading(void)
{
    struct process_memory own = process_memory_of(getpid());
    own.memory.read(&own.memory, (uintptr_t)&own, &(uint8_t){0}, 1);
}

static bool is_survivable(void (*call)(void))
{
    return prctl(PR_GET_SECCOMP) == 0 || trial_call_is_survivable(call);
}

// From Linux 6.12, a thread with a short slice runs as soon as it wakes, even where the program fills every processor.
static void ask_for_short_slice(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static int64_t now_ns(void)
{
    return (int64_t)clock_read_ns(CLOCK_MONOTONIC);
}

static void collect_soon(struct sampler *sampler)
{
    worker_sleep(&sampler->worker, PROBE_PATIENCE_NS);
    for (size_t i = 0; i < SAMPLED_THREADS_MAX; i++)
        if (sampler->threads[i])
            sampled_thread_collect(sampler->threads[i], &sampler->sampling);
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    prctl(PR_SET_NAME, "gpuline-sampler");
    sampler->may_read_memory = is_survivable(try_reading);
    sampler->sampling.may_ask_for_perf = is_survivable(try_perf);
    if (is_survivable(ask_for_short_slice))
        ask_for_short_slice();
    for (int64_t due_ns = now_ns(); worker_sleep(&sampler->worker, most_of(0, due_ns - now_ns()));) {
        int64_t late_ns = now_ns() - due_ns;
        if (tick(sampler, late_ns))
            collect_soon(sampler);
        // At even intervals, the samples could keep step with a loop.
        due_ns += late_ns / SAMPLE_PERIOD_NS * SAMPLE_PERIOD_NS + SAMPLE_PERIOD_NS / 2 +
                  rand_r(&sampler->seed) % SAMPLE_PERIOD_NS;
        // With many threads a tick takes longer than the interval, which is no lateness.
        due_ns = late_ns > LATENESS_MAX_NS ? due_ns : most_of(due_ns, now_ns());
    }
    for (size_t i = 0; i < SAMPLED_THREADS_MAX; i++)
        drop_thread(sampler, i);
    return NULL;
}

struct sampler *sampler_start(struct thread_table *table, const struct control *control, struct outbox *outbox)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    sampler->table = table;
    sampler->pid_namespace = proc_own_pid() == getpid() ? proc_namespace(getpid(), "ns/pid") : 0;
    sampler->seed = (unsigned)control->recording_uid;
    sampler->sampling.control = control;
    sampler->sampling.outbox = outbox;
    if (worker_start(&sampler->worker, run, sampler))
        return sampler;
    free(sampler);
    return NULL;
}

void sampler_stop(struct sampler *sampler)
{
    if (sampler)
        worker_stop(&sampler->worker);
    free(sampler);
}
