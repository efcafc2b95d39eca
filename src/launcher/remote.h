// Steers a recording from another process, through its control page. Only the user who records can open that.
#ifndef LAUNCHER_REMOTE_H
#define LAUNCHER_REMOTE_H

#include "base/buffer.h"
#include "store/compact/spool_folder.h"

struct remote {
    struct spool_folder folder;
};

// `pid` is that of `record`, or of any process that it records. Close it whatever the result.
bool remote_open(struct remote *remote, int64_t pid);
void remote_close(struct remote *remote);

// Each leaves a line for the user in `outcome`. Stopping and saving wait for the file.
bool remote_start(struct remote *remote, struct buffer *outcome);
bool remote_stop(struct remote *remote, struct buffer *outcome);
bool remote_save(struct remote *remote, struct buffer *outcome);
// Replaces the content of `glimpse`, as in store/glimpse_layout.h.
bool remote_glimpse(struct remote *remote, struct buffer *glimpse);

#endif
