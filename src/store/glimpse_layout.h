// What a launcher hands out when it is asked how its program is doing: a head, definitions, the spans that are open,
// and copies of the newest blocks. Its size does not depend on how long the recording has run.
//
// The names that those blocks use stay in the trace. The spool folder has an index of the blocks that define them.
#ifndef STORE_GLIMPSE_LAYOUT_H
#define STORE_GLIMPSE_LAYOUT_H

#include "model/span.h"
#include "schema/definition.h"

#include <limits.h>

// Back ends collect results every 100 ms.
#define RESULTS_PATIENCE_NS INT64_C(300000000)
#define GLIMPSE_MAGIC UINT64_C(0x3153504d494c4750) // "PGLIMPS1"

enum capture_state {
    CAPTURE_ON,
    CAPTURE_STOPPED,  // or none has begun
    CAPTURE_FOLLOWED, // by another, long enough ago for its results to have come
};

// Times are on the events' clock, and VALUE_NULL where there is none.
struct vitals {
    int64_t start_ns, now_ns;
    int64_t capture, capture_start_ns; // the latest, unless they are taken in turn
    // The glimpse has all that was recorded in this time, of what tells whether a device was busy. It may be empty.
    struct span known;
    int64_t progress_ns; // when a result of device work last came
    // The same, or when the capture began, the first launch was seen or, before that, the first process. None while
    // paused.
    int64_t quiet_since_ns;
    int64_t has_launched;
    int64_t lost_records;
};

struct glimpse_choice {
    int64_t since_ns;
    int64_t results_since_ns; // no later; for them and their launches
    uint64_t most_results;    // it is shorter where there are more, but a block counts whole
    // Otherwise it has stacks and launches even if that makes it shorter, and is about the latest capture.
    bool is_for_totals;
};

struct glimpse_head {
    uint64_t magic;
    struct vitals vitals;
    // A launch from before this time, with no greater a correlation, may have its result in a block that is left out.
    int64_t results_from_ns, omitted_correlation;
    uint64_t definitions_size, open_span_count;
    char trace_path[PATH_MAX];
};

struct glimpse_span {
    int64_t start_ns;
    uint32_t kind, track, name, category, stack, flags;
};

struct definitions_entry {
    uint64_t offset;              // of a block of definitions, in the trace
    uint32_t least_id, most_id;   // of those that are drawn from the strings'; the first is greater where it has none
    uint32_t has_others, padding; // processes, devices, tracks or problems
};

#endif
