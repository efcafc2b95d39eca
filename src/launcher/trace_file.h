// The trace that is being recorded, which may be moved, deleted or written over meanwhile.
#ifndef LAUNCHER_TRACE_FILE_H
#define LAUNCHER_TRACE_FILE_H

#include "base/buffer.h"

#include <limits.h>

struct trace_file {
    int fd;
    char path[PATH_MAX]; // where it was last seen
    bool has_moved;
    struct buffer mishap; // a sentence for the user, or nothing
};

// Brings the path up to date. False if the trace has been deleted.
bool trace_file_follow(struct trace_file *trace);
// Gives a deleted trace a name again, where it can, and says in `mishap` what has happened. False if it is lost.
bool trace_file_keep(struct trace_file *trace);

#endif
