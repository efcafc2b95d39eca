// All that the launcher says while the program runs: stalls, metrics, and glimpses for `gpuline top`.
#ifndef LAUNCHER_LIVE_LIVE_H
#define LAUNCHER_LIVE_LIVE_H

#include "launcher/live/metrics_file.h"
#include "launcher/live/stall_watch.h"

// What a glimpse for `top` covers, unless that holds too much work.
#define TOP_LENGTH_NS INT64_C(5000000000)

struct live {
    struct captures *captures;
    int folder_fd;
    struct stall_watch stalls;
    struct metrics_file metrics;
};

// Call before the first drain. `captures` and the path, which may be NULL, must outlast it.
// Close it whatever the result.
bool live_open(struct live *live, struct captures *captures, int folder_fd, const char *metrics_path);
// Call after each drain.
void live_work(struct live *live, bool some_process_lives);
// Leaves no thread of its own, until the next live_work().
void live_stop(struct live *live);
// In the parent, after a fork whose child goes on with the recording.
void live_hand_over(struct live *live);
// Call after the last drain.
void live_end(struct live *live);
void live_close(struct live *live);

#endif
