// The trace that is being recorded, which may be moved, deleted or written over meanwhile.
#ifndef LAUNCHER_TRACE_FILE_H
#define LAUNCHER_TRACE_FILE_H

#include "base/buffer.h"

#include <limits.h>

// Takes in the checksum of the first block, which holds the recording's uid.
#define TRACE_START_SIZE 64

struct trace_file {
    int fd;
    char path[PATH_MAX]; // where it was last seen
    bool has_moved;
    uint8_t start[TRACE_START_SIZE]; // as we wrote it
    struct buffer mishap;            // a sentence for the user, or nothing
};

// Call once the first block is written.
bool trace_file_note_start(struct trace_file *trace);
// Brings the path up to date. False if the trace has been deleted.
bool trace_file_follow(struct trace_file *trace);
// Gives a deleted trace a name again, where it can, and says in `mishap` what has happened. False if it is lost.
bool trace_file_keep(struct trace_file *trace);

#endif
