// The part of the control page that says what is captured, and when.
//
// Any process may start or stop a capture, with no lock, so that a signal handler can and a kill does no harm. Edge 2k
// is the start of capture k, and edge 2k + 1 its stop. An edge's ticks are stored first, and `gate` then counts it.
#ifndef SPOOL_CAPTURE_H
#define SPOOL_CAPTURE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CAPTURES_MAX 200
#define WATCHES_MAX 6
#define WATCH_PATTERN_SIZE 160
#define RANGES_SEEN_MAX 48
#define SAVES_PENDING_MAX 32
#define REPLY_SIZE 512

// The gate is the number of edges plus 1, then a bit. So one test tells a marker that it has nothing special to do.
#define GATE_WATCHING 1U // markers need a closer look
#define GATE_PAUSED 2U
#define GATE_STEP 2U
#define GATE_FIRST_CAPTURE (2 * GATE_STEP)

enum watch_role {
    WATCH_CAPTURE,
    WATCH_FRAME,
    WATCH_SLOW,
    WATCH_CONTINUED, // it only holds the next part of a long pattern
};

// A marker's or a call's name that the user gave a meaning.
struct watch {
    char pattern[WATCH_PATTERN_SIZE]; // see dialect/marker_pattern.h
    uint32_t role;
    int64_t limit_ns; // of WATCH_SLOW
};

// In frames. With no `active` there is no schedule, and with no `repeat` it never ends.
struct schedule {
    int64_t skip, wait, active, repeat;
};

// Fixed before the program starts.
struct capture_rules {
    uint32_t capture_limit, slow_limit;
    bool starts_paused;
    bool program_may_pause;
    bool mutes_markers; // they are only watched
    bool filters_kernels;
    uint32_t left_out_name;
    uint64_t ring_bytes;    // or 0
    int64_t frame_limit_ns; // a longer frame is saved; or 0
    struct schedule schedule;
    uint32_t watch_count;
    struct watch watches[WATCHES_MAX];
};

enum save_state {
    SAVE_FREE,
    SAVE_CLAIMED,
    SAVE_WANTED, // the launcher frees it once the file is written
};

struct save_request {
    _Atomic uint32_t state;
    uint64_t start_ticks; // of the slow event; 0 for all that is kept
    _Atomic uint64_t end_ticks;
};

struct capture_control {
    struct capture_rules rules;

    // Every call and range reads this, so it has a cache line to itself.
    _Alignas(64) _Atomic uint32_t gate;

    _Alignas(64) _Atomic uint32_t delayed; // until this clears, nothing in the program starts a capture
    _Atomic uint32_t ranges_open;          // that hold the capture on
    _Atomic int64_t frames_begun;          // by the process that is furthest on
    _Atomic uint32_t starts_ignored, starts_refused;
    _Atomic uint32_t slow_events, slow_events_queued, saves_pending;
    _Atomic uint32_t ranges_seen[RANGES_SEEN_MAX]; // names, while no capture has begun
    struct save_request saves[SAVES_PENDING_MAX];

    // Only the launcher writes these: how many captures have their file, and what became of the last file.
    _Atomic uint32_t captures_filed;
    bool reply_is_failure;
    char reply[REPLY_SIZE];

    _Atomic uint64_t edges[2 * CAPTURES_MAX];
    _Atomic uint8_t ends_frame[CAPTURES_MAX]; // set before the schedule stops that capture

    _Atomic uint32_t watches_met;      // a bit for each that a marker has matched, so that calls no longer stand in
    _Atomic bool counts_calls;         // `frames_begun` counts calls
    _Atomic uint8_t captures_at_calls; // made by the schedule before a marker took the calls' place
    _Atomic uint32_t rest;             // see rest.h
};

static inline uint32_t gate_edges(uint32_t gate)
{
    uint32_t edges = gate / GATE_STEP - 1;
    return edges <= 2 * CAPTURES_MAX ? edges : 0; // the program may have overwritten it
}

static inline uint32_t capture_edges(const struct capture_control *capture)
{
    return gate_edges(atomic_load(&capture->gate));
}

// Turns the capture on or off at `ticks`. False if it was so already, or if no more captures are allowed.
static inline bool capture_switch(struct capture_control *capture, bool on, uint64_t ticks)
{
    uint32_t gate = atomic_load(&capture->gate), edge = gate_edges(gate);
    if (on == (edge % 2 == 1))
        return false;
    if (edge / 2 >= capture->rules.capture_limit || edge == 2 * CAPTURES_MAX) {
        atomic_fetch_add_explicit(&capture->starts_refused, 1, memory_order_relaxed);
        return false;
    }
    atomic_compare_exchange_strong(&capture->edges[edge], &(uint64_t){0}, ticks);
    atomic_compare_exchange_strong(&capture->gate, &gate, gate + GATE_STEP);
    return true;
}

// NULL if too many are waiting.
static inline struct save_request *capture_request_save(struct capture_control *capture, uint64_t start_ticks,
                                                        uint64_t end_ticks)
{
    for (struct save_request *save = capture->saves; save < capture->saves + SAVES_PENDING_MAX; save++) {
        if (!atomic_compare_exchange_strong(&save->state, &(uint32_t){SAVE_FREE}, SAVE_CLAIMED))
            continue;
        save->start_ticks = start_ticks;
        atomic_store(&save->end_ticks, end_ticks);
        atomic_fetch_add(&capture->saves_pending, 1);
        atomic_store(&save->state, SAVE_WANTED);
        return save;
    }
    return NULL;
}

#endif
