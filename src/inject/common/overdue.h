// Names work that has long had no result, since work that hangs never gets one. A poller collects what has finished,
// and then shows the head of each queue to that queue's watch. A queue that moves costs no event, however deep it is.
#ifndef INJECT_COMMON_OVERDUE_H
#define INJECT_COMMON_OVERDUE_H

#include "inject/core/recorder.h"

// The third poll after the one that first saw the work.
#define OVERDUE_NS UINT64_C(250000000)

// A zeroed one has seen nothing.
struct head_watch {
    uint64_t head, since_ns;
    bool has_fired;
};

// `head` tells the queue's oldest unfinished work from its other work, and is not 0. True once for each.
static inline bool head_is_overdue(struct head_watch *watch, uint64_t head)
{
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    if (watch->head != head)
        *watch = (struct head_watch){head, now_ns, false};
    bool fires = !watch->has_fired && now_ns - watch->since_ns >= OVERDUE_NS;
    watch->has_fired |= fires;
    return fires;
}

// With a `track` of 0, it goes on the calling thread's.
static inline void overdue_record(uint32_t track, uint32_t name, int64_t correlation)
{
    struct event event;
    event_begin(&event, EVENT_OVERDUE);
    if (track)
        event_set(&event, COL_TRACK, track);
    event_set(&event, COL_NAME, name);
    event_set(&event, COL_CORRELATION, correlation);
    uint64_t ticks = recorder_ticks();
    recorder_event(&event, ticks, ticks);
}

// From the event that the work's result will be.
static inline void overdue_record_work(const struct event *work)
{
    overdue_record((uint32_t)event_get(work, COL_TRACK), (uint32_t)event_get(work, COL_NAME),
                   event_get(work, COL_CORRELATION));
}

#endif
