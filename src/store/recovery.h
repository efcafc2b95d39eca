// Completes an unfinished trace from its spool, changing neither.
#ifndef STORE_RECOVERY_H
#define STORE_RECOVERY_H

#include "store/compact/spool_folder.h"

struct recovery {
    uint64_t size; // how much of the trace to read
    int tail_fd;   // a scratch trace with the rest, for the caller to close; -1 for none
    uint64_t tail_size;
};

// A finished trace, or one with no spool, gives its own size and no tail.
bool recovery_prepare(int fd, const char *path, struct recovery *recovery);

// False, with the folder closed, unless this is an unfinished trace whose spool is there.
bool recovery_open_spool(const char *path, struct spool_folder *folder);

// Whether this is one of the numbered files that a recording writes beside its trace.
bool recovery_is_of_a_capture(int fd);

#endif
