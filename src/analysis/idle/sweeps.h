// The two sweeps behind idle.h. The first walks each device's work in order, and settles what the device's side can
// tell. What depends on the host becomes a question for one thread, and the second walks each such thread.
#ifndef ANALYSIS_IDLE_SWEEPS_H
#define ANALYSIS_IDLE_SWEEPS_H

#include "analysis/idle/idle.h"
#include "timeline/sorter.h"

// Work that starts later than this after its launch returned, or after the work before it, was held up by something.
#define LATENCY_MAX_NS 50000
#define QUEUED_LATENCY_MAX_NS 10000

enum item_kind {
    ITEM_RANGE,
    ITEM_CALL,
    ITEM_OVERHEAD,
    ITEM_BUILD,    // a call that compiles, on another thread of the process
    ITEM_GAP,      // the device was idle. Until `late_until_ns`, this thread had not launched its next work.
    ITEM_START_UP, // the time before a device's first work
    ITEM_EXPOSED,  // a claim, for as much of this time as the thread was waiting for the device
    ITEM_COPY,     // an instant: a copy was launched that was exposed for `late_until_ns`
};

// Sorted by thread, start and latest end, which the key holds.
struct span_item {
    uint32_t kind;
    uint32_t name; // demangled; for a gap, the blocking copy's call or 0
    uint32_t flags;
    uint32_t category;
};

enum gap_flag {
    GAP_BEFORE_FIRST_RUN = 1 << 0, // of that work's name, on that device
    GAP_BEFORE_TINY_COPY = 1 << 1,
    GAP_BEFORE_TRANSFER = 1 << 2,
    GAP_COUNTED_AS_FIRST_USE = 1 << 3,
};

struct question {
    struct span_item item;
    int64_t gap_start_ns; // of the whole gap, of which this may be one stretch
    int64_t late_until_ns;
    int64_t launch_ns; // when the call that launched the next work began
    int64_t latency_ns;
    uint32_t device;  // its place in the breakdown
    uint32_t subject; // the next work's name; for ITEM_EXPOSED, the claim's kind
    double share;
};

struct sweeps {
    struct trace *trace;
    struct idle *idle;
    struct sorter *items;
    struct span *asked; // by track: what its questions cover; empty where there are none
    bool failed;        // memory ran out
};

bool sweep_devices(struct sweeps *sweeps);
bool sweep_threads(struct sweeps *sweeps);

// Adds one occurrence. Never NULL: when memory runs out, `failed` is set.
struct claim *sweeps_claim(struct sweeps *sweeps, enum claim_kind kind, uint32_t name, int64_t ns, int64_t at_ns);
void sweeps_ask(struct sweeps *sweeps, uint32_t thread, struct span span, const struct question *question);
void sweeps_blame(struct sweeps *sweeps, size_t device, const int64_t cause_ns[CAUSE_COUNT]);

static inline int64_t least_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t most_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t overlap_of(struct span a, struct span b)
{
    return most_of(0, least_of(a.end_ns, b.end_ns) - most_of(a.start_ns, b.start_ns));
}

static inline int64_t saturating_add(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

#endif
