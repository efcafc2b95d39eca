// record --on-stall: says when no device work has finished for too long, where the program is, and when it goes on.
#ifndef LAUNCHER_LIVE_STALL_WATCH_H
#define LAUNCHER_LIVE_STALL_WATCH_H

#include "launcher/captures.h"
#include "launcher/live/onlooker.h"

// Set the first three, and zero the rest.
struct stall_watch {
    int64_t limit_ns; // or 0, for no watch
    struct captures *captures;
    struct onlooker onlooker;

    int64_t looked_ns;
    int64_t quiet_since_ns, absent_ns; // and for how much of that time the launcher was stopped
    int64_t stalled_since_ns;          // or 0
    unsigned saves;
    // For the errand.
    struct buffer before, after;
};

// Call after each drain, while some recorded process lives.
void stall_watch_work(struct stall_watch *watch);
// Call once none does.
void stall_watch_end(struct stall_watch *watch);
void stall_watch_close(struct stall_watch *watch);

#endif
