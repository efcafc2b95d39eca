// The launcher's side of capture control: it keeps --delay and --duration, and gives each capture and each save a
// numbered file once the results of its launches have come.
#ifndef LAUNCHER_CAPTURES_H
#define LAUNCHER_CAPTURES_H

#include "base/array.h"
#include "launcher/capture_plan.h"
#include "launcher/trace_file.h"
#include "store/compact/compactor.h"

// A file that is still to be written.
struct pending_file {
    unsigned number; // 0 until it has one
    int64_t next_try_ns;
    uint64_t work_seen; // at the last try
    bool is_written;    // a capture's file is written again when late results come
    bool is_settled;
    struct losses losses_before;
};

struct captures {
    const struct capture_plan *plan;
    struct control *control;
    struct compactor *compactor;
    struct trace_file *trace;
    int64_t launched_ns;

    ARRAY(struct pending_file) files; // by capture
    size_t settled;                   // all before this one
    struct pending_file saves[SAVES_PENDING_MAX];
    struct losses last_losses;

    unsigned first_number, last_number;
    unsigned written, failed;
    struct buffer failure; // the first
};

// Everything given must outlast it.
void captures_open(struct captures *captures, const struct capture_plan *plan, struct control *control,
                   struct compactor *compactor, struct trace_file *trace);
// The program has just started.
void captures_note_launch(struct captures *captures);
void captures_keep_time(struct captures *captures);
int64_t captures_shorten_sleep(struct captures *captures, int64_t ns);
// Call after a drain.
void captures_write_due(struct captures *captures);
// Has all that is kept saved, within a second or so. Gives the name that the file will have.
bool captures_save_now(struct captures *captures, struct buffer *path);
// Call after compactor_close(). Adds notes about the files to the trace.
void captures_write_rest(struct captures *captures);
void captures_close(struct captures *captures);

#endif
