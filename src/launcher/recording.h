// One run of `gpuline record`: from making the files to finishing the trace.
#ifndef LAUNCHER_RECORDING_H
#define LAUNCHER_RECORDING_H

#include "base/map.h"
#include "launcher/captures.h"
#include "launcher/descendants.h"
#include "launcher/exit_watch.h"
#include "launcher/live/live.h"
#include "launcher/output_path.h"
#include "launcher/program.h"
#include "launcher/signals.h"
#include "launcher/stacks/stacks.h"
#include "launcher/telemetry/telemetry.h"
#include "launcher/trace_file.h"
#include "store/compact/compactor.h"
#include "store/compact/host_clock.h"

struct recording_options {
    const char *spool_parent; // or NULL
    const char *metrics_path; // or NULL
    int64_t spool_limit;      // or 0
    enum system_time system_time;
    enum stack_mode stacks;
    bool telemetry;
    struct capture_plan capture;
    struct bytes counter_plan; // as in spool/counter_plan.h; may be empty
    struct bytes definitions;  // that the trace starts with, such as problems known before the run
};

struct recording {
    struct trace_file trace;
    struct spool_folder spool;
    struct recording_address address;
    struct control *control; // the spool's
    struct calibration calibration;
    struct store_writer *writer;
    struct compactor *compactor;
    struct captures captures;
    struct stacks stacks;
    struct live live;
    struct telemetry telemetry;
    struct exit_watch exits;
    struct signal_relay relay;
    struct descendants descendants;
    int inbox;
    struct map named_missing; // as a set: pids
    bool wants_counters;

    struct program *program;
    bool program_ended;
    int wait_status;

    size_t living; // recorded processes
    struct headcount lingering;
    uint64_t reap_at_ns, saved_at_ns;
    int64_t longest_rest_ns;
};

// Takes over `fd`, the empty trace at `path`.
bool recording_open(struct recording *recording, int fd, const char *path, const struct recording_options *options);
// Runs the program to its end. 0, or the exit status for a program that could not start, with the error set.
int recording_run(struct recording *recording, struct program *program);
// Finishes the trace, or leaves that to a background process while the program's children linger.
// `trace` then says where it is, and what has happened to it.
bool recording_finish(struct recording *recording);
// `discard` removes the spool of a recording that never ran.
void recording_close(struct recording *recording, bool discard);

#endif
