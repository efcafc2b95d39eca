// Whether a job's ranks wait for each other in vain at the end of its traces, whatever part is chosen.
// docs/hangs.md has the rules.
#ifndef ANALYSIS_HANG_HANG_H
#define ANALYSIS_HANG_HANG_H

#include "analysis/standstill.h"
#include "dialect/rank_waits.h"

enum wait_evidence {
    SEEN_IN_RANGE,
    SEEN_IN_SAMPLES,
    SEEN_ON_DEVICE, // a launch with no result
};

struct waiting {
    enum rank_wait kind;
    enum wait_evidence evidence;
    uint32_t name, track;
    uint32_t stack;        // a sample's, or the launch's site
    uint64_t communicator; // NCCL's; 0 where unknown
    struct span span;      // from no earlier than the rank's last progress
    bool began_earlier;    // than the trace shows
};

enum rank_role {
    ROLE_WAITING,
    ROLE_ABSENT,    // it is stuck elsewhere, or has ended
    ROLE_UNKNOWN,   // nothing shows where it is
    ROLE_WORKING,   // it still makes progress
    ROLE_UNRELATED, // it is in none of the communicators that ranks wait in
    ROLE_UNTRACED,
    ROLE_COUNT
};

// Times are VALUE_NULL for never.
struct rank_state {
    int64_t rank;
    enum rank_role role;
    uint32_t process;      // the one that stands for it
    uint32_t launcher;     // the thread of its last launch, or 0
    int64_t finished_ns;   // when its last work ended
    int64_t launched_ns;   // when its last launch returned
    int64_t met_ns;        // when it was last seen in a collective
    int64_t seen_ns;       // the last that is known of it
    struct waiting wait;   // of the kind RANK_WAIT_NONE, unless its role is to wait
    bool is_known_member;  // of a communicator that ranks wait in
    bool has_ended_sooner; // than the others' wait, or at least its trace has

    // Where it is.
    const struct thread_state *thread; // or NULL
    uint32_t stack;
    enum thread_activity activity;
    struct unfinished_work unfinished; // its oldest; the launch's name is 0 for none
};

struct hang_line {
    uint32_t text;  // in the catalog's strings
    uint32_t stack; // that is worth showing under it, or 0
};

struct hang {
    ARRAY(struct rank_state) ranks; // in order. Empty where there is no hang.
    ARRAY(struct hang_line) lines;  // sentences, of which the first is the finding
};

// NULL on failure. A hang is also added to the trace's health.
const struct hang *hang_of(struct trace *trace);
// With its open call in place of the driver's frames.
uint32_t rank_own_stack(struct trace *trace, const struct rank_state *rank);

#endif
