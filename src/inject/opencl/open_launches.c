// A thread takes a slot by setting its correlation, and then gives it a name. The helper thread negates the correlation
// of a launch that it names, which fails if the call has returned by then.
#include "inject/opencl/open_launches.h"

#include "inject/common/overdue.h"
#include "inject/opencl/queues.h"

#define SLOT_COUNT 64

static struct open_launch {
    _Alignas(64) _Atomic int64_t correlation; // 0 while the slot is free
    _Atomic uint32_t name;                    // 0 until the rest is there
    _Atomic uint32_t process;                 // a forked child inherits its parent's open calls
    _Atomic(cl_command_queue) queue;
} slots[SLOT_COUNT];

struct open_launch *open_launch_begin(cl_command_queue queue, uint32_t name, int64_t correlation)
{
    // A thread keeps to the slot that it last found free, so its cache line stays with it.
    static _Thread_local size_t own __attribute__((tls_model("initial-exec")));
    for (size_t tries = 0; tries < SLOT_COUNT; tries++, own = (own + 1) % SLOT_COUNT) {
        struct open_launch *launch = &slots[own];
        if (!atomic_compare_exchange_strong(&launch->correlation, &(int64_t){0}, correlation))
            continue;
        atomic_store_explicit(&launch->process, recorder_process_id(), memory_order_relaxed);
        atomic_store_explicit(&launch->queue, queue, memory_order_relaxed);
        // Pairs with the load in watch_slot().
        atomic_store_explicit(&launch->name, name, memory_order_release);
        return launch;
    }
    return NULL;
}

bool open_launch_end(struct open_launch *launch)
{
    atomic_store_explicit(&launch->name, 0, memory_order_relaxed);
    return atomic_exchange(&launch->correlation, 0) < 0;
}

static bool watch_slot(struct open_launch *launch, struct head_watch *watch, bool (*has_earlier_work)(uint32_t track))
{
    int64_t correlation = launch->correlation;
    uint32_t name = launch->name;
    if (!correlation || (name && launch->process != recorder_process_id()))
        return false;
    uint32_t track = name ? queue_track(launch->queue) : 0;
    if (name && correlation > 0 && !has_earlier_work(track) && head_is_overdue(watch, (uint64_t)correlation) &&
        atomic_compare_exchange_strong(&launch->correlation, &correlation, -correlation))
        overdue_record(track, name, correlation);
    return true;
}

bool open_launches_watch(bool (*has_earlier_work)(uint32_t track))
{
    static struct head_watch watches[SLOT_COUNT];
    bool any = false;
    for (size_t i = 0; i < SLOT_COUNT; i++)
        any |= watch_slot(&slots[i], &watches[i], has_earlier_work);
    return any;
}
