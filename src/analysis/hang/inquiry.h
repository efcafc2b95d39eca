// How a hang is found. Each stage runs only if those before it leave room for one, so a healthy job pays little.
#ifndef ANALYSIS_HANG_INQUIRY_H
#define ANALYSIS_HANG_INQUIRY_H

#include "analysis/hang/hang.h"
#include "timeline/endings.h"

#define ONE_SECOND_NS INT64_C(1000000000)
// No shorter wait is looked at.
#define WAIT_LEAST_NS ONE_SECOND_NS

struct inquiry {
    struct trace *trace;
    const struct ending *endings;
    struct hang *hang;
    uint32_t *rank_numbers; // by process: its rank's index, plus one; or 0
    const struct thread_states *threads;
    bool has_failure;    // a rank ended with an error of its own, as when a collective times out
    bool knows_size;     // of the job
    bool knows_members;  // of every communicator that ranks wait in
    bool lacks_members;  // one of those has ranks of which there is no trace
    struct waiting lead; // the wait that the finding is about. Of its ranks', the shortest.
};

// NULL for a track of no rank.
static inline struct rank_state *inquiry_rank(const struct inquiry *inquiry, int64_t track)
{
    uint32_t number = inquiry->rank_numbers[trace_catalog(inquiry->trace)->tracks.items[track].process];
    return number ? &inquiry->hang->ranks.items[number - 1] : NULL;
}

static inline const struct process *inquiry_process(const struct inquiry *inquiry, const struct rank_state *rank)
{
    return &trace_catalog(inquiry->trace)->processes.items[rank->process];
}

static inline int64_t rank_progress_ns(const struct rank_state *rank)
{
    return most_of(rank->finished_ns, rank->launched_ns);
}

static inline bool waits_are_alike(const struct waiting *a, const struct waiting *b)
{
    return a->name == b->name && a->communicator == b->communicator;
}

// progress.c: lists the traced ranks, with when each last got anywhere.
bool inquiry_list_ranks(struct inquiry *inquiry);
bool inquiry_find_progress(struct inquiry *inquiry);

// host_waits.c and device_waits.c: give ranks their `wait`. The device's says more, so it comes second.
bool inquiry_find_host_waits(struct inquiry *inquiry);
bool inquiry_find_device_waits(struct inquiry *inquiry);
// Also sets `is_known_member`.
bool inquiry_find_members(struct inquiry *inquiry);
// What a sample says, in `kind`, `name` and `stack`. False if it says nothing, for want of frames or of their names.
bool sample_read_wait(struct trace *trace, uint32_t stack, struct waiting *wait);
// Whether two stacks are in the same wait at the same line.
bool waits_share_place(struct trace *trace, const struct waiting *a, const struct waiting *b);

// precedent.c: the longest wait like the lead that came to an end.
bool inquiry_find_precedent(struct inquiry *inquiry, int64_t *longest_ns);
// whereabouts.c: each rank's stack, and then, once it has its role, its unfinished work.
bool inquiry_find_whereabouts(struct inquiry *inquiry);
bool inquiry_find_unfinished(struct inquiry *inquiry);
bool rank_was_last_waiting(struct trace *trace, const struct rank_state *rank);
// words.c
bool inquiry_write_lines(struct inquiry *inquiry);

#endif
