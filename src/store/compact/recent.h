// Keeps the newest blocks in memory, for a glimpse (store/glimpse_layout.h). Each sort of event has a shelf of its own,
// so a thread that polls in a hang cannot push out the launches that hang, as it does in a ring.
#ifndef STORE_COMPACT_RECENT_H
#define STORE_COMPACT_RECENT_H

#include "model/batch.h"
#include "store/glimpse_layout.h"

#define SHELF_BLOCKS 1024

enum shelf_subject {
    SHELF_RESULTS,
    SHELF_LAUNCHES, // the blocks of calls that hold any
    SHELF_CALLS,
    SHELF_RANGES,
    SHELF_FRAMES,
    SHELF_STACKS,
    SHELF_READINGS,
    SHELF_OVERDUE,
    SHELF_COUNT
};

// No event of some blocks ends later, or has a greater correlation.
struct reach {
    int64_t ns, correlation;
};

struct shelved_block {
    uint8_t *data;
    uint32_t size, events;
    bool is_aside; // results that are no work, such as waits between streams
    struct reach reach;
};

struct shelf {
    struct shelved_block *blocks; // a circle
    size_t first, count;
    uint64_t bytes, events;
    struct reach dropped;
};

// A zeroed one keeps nothing.
struct recent {
    uint64_t most_events; // on a shelf
    struct shelf shelves[SHELF_COUNT];
    int64_t last_result_ns;      // the latest end of any
    struct buffer clock_samples; // as definitions
    int index_fd;
    uint64_t index_size;
};

void recent_open(struct recent *recent, int folder_fd, uint64_t most_events);
// `block` is the batch as it was written, and `end_ns` the latest that one of its events can have ended.
void recent_add_block(struct recent *recent, const struct batch *batch, struct bytes block, int64_t end_ns);
// For those that have been written in one block, at `offset` in the trace or, if they are clock samples, anywhere.
void recent_add_definitions(struct recent *recent, struct bytes definitions, uint64_t offset);

// How far the blocks reach that were left out; zeros for none.
struct left_out_blocks {
    struct reach results, launches;
};

// Appends blocks.
struct left_out_blocks recent_copy(const struct recent *recent, const struct glimpse_choice *choice, int64_t now_ns,
                                   struct buffer *out);
void recent_free(struct recent *recent);

#endif
