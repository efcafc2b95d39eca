// Adds the entries that are not timed work to the device sweep's input: batches, work that has no times, and whatever
// shows that such work has ended.
#ifndef ANALYSIS_IDLE_UNTIMED_WORK_H
#define ANALYSIS_IDLE_UNTIMED_WORK_H

#include "analysis/idle/device_work.h"
#include "timeline/launch_join.h"

struct process_streams {
    size_t count;
    bool has_many_devices;
    ARRAY(size_t) places; // of its devices that are in the breakdown
};

// Zero all but the first three.
struct untimed_work {
    struct trace *trace;
    struct sorter *entries;
    const size_t *places; // by device: its place in the breakdown, plus one
    ARRAY(struct process_streams) processes;
    ARRAY(uint8_t) drains; // by a call's name: its enum drain, plus one
    bool any;
};

// For what launch_join_all() gives that is not timed work.
bool untimed_work_add(struct untimed_work *untimed, const struct event *event, const struct launch *launch);
// Call after the join.
bool untimed_work_finish(struct untimed_work *untimed);
void untimed_work_free(struct untimed_work *untimed);

#endif
