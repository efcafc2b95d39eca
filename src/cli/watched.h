// A recording that `gpuline top` shows.
#ifndef CLI_WATCHED_H
#define CLI_WATCHED_H

#include "launcher/remote.h"
#include "report/pulse_text.h"

// A zeroed one is closed.
struct watched {
    struct buffer name, path;
    struct remote remote; // closed once the recording has ended
    int trace_fd;         // valid with `reader`
    struct glimpse_reader *reader;
    struct pulse pulse;  // the latest that could be had; or closed
    int64_t taken_ns;    // on the monotonic clock
    struct buffer state; // where it is not simply running
};

// Takes a trace or a pid. Close it whatever the result.
bool watched_open(struct watched *watched, const char *operand);
// Where it fails, the state says why.
bool watched_refresh(struct watched *watched);
bool watched_write(struct output *output, const struct terminal *terminal, struct watched *watched, int table_rows);
void watched_close(struct watched *watched);

static inline bool watched_is_running(const struct watched *watched)
{
    return watched->remote.folder.control != NULL;
}

#endif
