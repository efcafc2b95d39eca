// Where a program stands at the end of its trace, whatever part is chosen: its threads, and its unfinished work.
#ifndef ANALYSIS_STANDSTILL_H
#define ANALYSIS_STANDSTILL_H

#include "analysis/thread_states.h"
#include "timeline/work/work.h"

// A launch that has no result.
struct unfinished_work {
    struct launch launch;
    int64_t age_ns;        // from the launch to the end of its file
    uint32_t name, stream; // 0 unless a back end has called it overdue
};

struct backlog {
    uint32_t process;
    int64_t count;
    // The oldest that is known to be overdue, since an older one has more likely lost its result. Else the oldest.
    struct unfinished_work oldest;
};

struct standstill {
    const struct thread_states *threads;
    ARRAY(struct backlog) backlogs; // of each process that has one, the oldest first
    int64_t unfinished_count;       // in them all
};

// NULL on failure.
const struct standstill *standstill_of(struct trace *trace);

// By process, and then in the order of their launches.
bool unfinished_work_visit(struct trace *trace, bool (*visit)(void *context, const struct unfinished_work *work),
                           void *context);

#endif
