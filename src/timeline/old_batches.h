// The first release did not mark a Vulkan batch, so its traces are mended as they are read.
#ifndef TIMELINE_OLD_BATCHES_H
#define TIMELINE_OLD_BATCHES_H

#include "model/batch.h"
#include "model/catalog.h"

struct old_queue {
    bool was_seen, needs_marks;
    int64_t start_ns, end_ns; // of its last batch
};

// For one scan. A zeroed one is ready.
struct old_batches {
    ARRAY(struct old_queue) queues; // by track
};

// Takes every device range of the scan, in the file's order, with DETAIL.
bool old_batches_mark(struct old_batches *old, const struct catalog *catalog, struct batch *ranges);

#endif
