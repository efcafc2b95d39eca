// Why a launch in another tool's trace may have no work, though nothing was lost. Such a trace is a window on a run,
// and does not say which launches failed or were captured into a graph. Our own recorder knows, and needs no excuses.
#ifndef TIMELINE_LAUNCH_EXCUSES_H
#define TIMELINE_LAUNCH_EXCUSES_H

#include "timeline/launch_join.h"

enum excuse {
    EXCUSE_NONE,
    EXCUSE_CAPTURED,    // into a graph, so it ran nothing
    EXCUSE_UNTRACED,    // its process has no kernel at all
    EXCUSE_EDGE,        // of the window
    EXCUSE_EMPTY_GRAPH, // or one whose work the tool does not tie to its launch
    EXCUSE_COUNT
};

struct stream_end {
    bool has_work;
    int64_t last_launch_ns, last_end_ns;
};

struct process_edges {
    bool has_kernels, has_launched, has_many_devices;
    uint32_t device;
    int64_t first_launch_ns, last_launch_ns; // of those that have work
    int64_t backlog_ns;                      // later launches may still have been queued at the end
    bool has_drained;
    int64_t drained_ns; // when the last wait for the whole device began
};

struct capture_mark {
    uint32_t process;
    bool begins;
    int64_t ns;
};

// Starts zeroed, but for `trace`.
struct launch_excuses {
    struct trace *trace;
    ARRAY(struct stream_end) streams;      // by track
    ARRAY(struct process_edges) processes; // by process
    ARRAY(struct capture_mark) captures;
    ARRAY(uint8_t) call_meanings; // by name
};

// What has finished all its work once a call of this name has returned.
enum drain {
    DRAINS_NOTHING,
    DRAINS_STREAM,
    DRAINS_DEVICE,
};

enum drain drain_of_call(const char *name);

bool launch_excuses_apply(struct trace *trace);
// Call for all device work, and then launch_excuses_settle(). `launch` may be NULL.
bool launch_excuses_see_work(struct launch_excuses *excuses, const struct event *work, const struct launch *launch);
bool launch_excuses_settle(struct launch_excuses *excuses);
enum excuse launch_excuse(const struct launch_excuses *excuses, const struct launch *launch);
// `counts` has the launches with each excuse.
void launch_excuses_report(struct trace *trace, const int64_t counts[EXCUSE_COUNT]);
void launch_excuses_free(struct launch_excuses *excuses);

#endif
