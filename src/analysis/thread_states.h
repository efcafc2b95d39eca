// Where each thread stands at the end of a trace, whatever part is chosen.
#ifndef ANALYSIS_THREAD_STATES_H
#define ANALYSIS_THREAD_STATES_H

#include "timeline/trace.h"

#define OPEN_RANGES_KEPT 16

struct open_event {
    uint32_t name, category;
    uint32_t flags; // with FLAG_CUT, it may have begun earlier
    struct span span;
};

struct thread_state {
    uint32_t track;
    int64_t seen_ns; // the trace's end, or when the thread was last seen if it has ended
    bool has_ended;  // well before its file did

    bool is_in_call;
    struct open_event call;      // the outermost, where calls nest
    struct open_event last_call; // to return; its name is 0 where there is none

    // Outermost first. Of more than these, the innermost are kept.
    struct open_event ranges[OPEN_RANGES_KEPT];
    size_t range_count;
    uint64_t ranges_left_out;

    uint32_t stack;  // 0 where unknown
    bool is_sampled; // otherwise that is the open call's site
    enum thread_activity activity;
};

// The threads that have calls or samples, or something open: by rank, process and id.
struct thread_states {
    ARRAY(struct thread_state) list;
};

// NULL on failure.
const struct thread_states *thread_states_of(struct trace *trace);

// A ring or a save may have cut its beginning off.
bool open_event_began_earlier(struct trace *trace, uint32_t track, const struct open_event *open);
// As in "epoch > step", outermost first.
void thread_append_ranges(struct trace *trace, const struct thread_state *thread, struct buffer *out);
// With the open call in place of the driver's frames.
uint32_t thread_own_stack(struct trace *trace, const struct thread_state *thread);
// "running" or "blocked"; empty where unknown.
const char *activity_word(enum thread_activity activity);

#endif
