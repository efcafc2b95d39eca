// Holds an event for each unfinished command, and records the command once the event has its times.
// Nothing here blocks or changes errno. Some drivers flush a queue when asked for an event's status.
#ifndef INJECT_OPENCL_COLLECTOR_H
#define INJECT_OPENCL_COLLECTOR_H

#include "inject/opencl/queues.h"

struct submission {
    cl_event event;
    cl_event opening; // NULL, or a command of ours whose end is this one's start
    bool program_has_event;
    bool was_overdue;                 // inside its call
    uint64_t entry_ticks, exit_ticks; // of the enqueue call
    struct event work;
};

struct backlog *backlog_new(void); // plain heap memory

// An enqueue call has begun, and may never return.
void collector_expect(void);
// Takes over one reference to each event. `finished` says that the call has waited for the command.
void collector_add(const struct stream *stream, const struct submission *submission, bool finished);

// Records what has finished, at a cost that does not grow with what has not.
void collector_sweep(void);
// The same, once the program has learnt that these events are over.
void collector_sweep_after(cl_uint count, const cl_event *events);
// Sweeps, and gives other threads a moment to finish releasing: events hold references to their queue and context.
void collector_let_go(void);

// Call while the driver still answers, if it is about to stop doing so. What is unfinished then is recorded untimed.
void collector_before_shutdown(void);

// The correlation of the event's command while that is outstanding, else VALUE_NULL.
int64_t collector_correlation(cl_event event);
// clGetEventInfo for CL_EVENT_REFERENCE_COUNT, less our own reference.
cl_int collector_count_references(cl_event event, size_t size, void *value, size_t *size_out);

#endif
