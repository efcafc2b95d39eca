// How the work table is built. The join gives each row its launch. Rows then pass through up to two more sorts, where
// the trace has a use for them: by thread, to find their ranges, and by process, to find their frame.
#ifndef TIMELINE_WORK_STAGES_H
#define TIMELINE_WORK_STAGES_H

#include "timeline/work/work.h"

// Any of these shows that a launch reached the device.
#define KINDS_LAUNCHED (KINDS_DEVICE_WORK | ONLY(DEVICE_RANGE) | ONLY(STREAM_WAIT))

struct builder {
    struct trace *trace;
    const struct track *tracks;
    struct work_table *table;
    int64_t *device_order; // by device
    bool is_quiet;         // health is another table's to fill

    // What the chosen part needs. Work with no correlation goes by time.
    bool is_narrowed;
    struct span during;
    struct id_bounds correlations;

    struct sorter *by_thread;  // NULL where there are no ranges
    struct span *launches;     // by track: from its first to its last
    struct sorter *by_process; // NULL where there are no frames
    bool has_launches;         // any of that work
};

// Sets `during` and `correlations`.
bool work_narrow(struct builder *builder);
// Clears `is_narrowed`, and reports nothing, if it finds that only the whole trace can give the answer.
bool work_join(struct builder *builder);

// Each stage's `queue` takes a timed row, and its `find` passes them all on to the next.
bool work_queue_for_ranges(struct builder *builder, const struct work *work);
bool work_find_ranges(struct builder *builder);
bool work_prepare_frames(struct builder *builder);
bool work_queue_for_frame(struct builder *builder, const struct work *work);
bool work_find_frames(struct builder *builder);
bool work_store(struct builder *builder, const struct work *work);

#endif
