// Follows the program's descendants through /proc: to name those that cannot speak for themselves, and to tell when
// the last is gone.
#ifndef LAUNCHER_DESCENDANTS_H
#define LAUNCHER_DESCENDANTS_H

#include "base/array.h"
#include "launcher/inspection.h"

struct listed_process;

struct descendants {
    struct inspector inspector;
    ARRAY(struct listed_process) listed, next; // all of /proc, by pid
    bool is_detached;                          // orphans no longer become our children
    int newest_pid;
    bool has_news;
    uint64_t listed_at_ns, changed_at_ns, due_at_ns, paid_until_ns;
};

void descendants_open(struct descendants *descendants, const struct recording_address *address, notice_taker *take,
                      void *context);
// Looks, if it is time to. Returns how long it is until the next look.
int64_t descendants_watch(struct descendants *descendants);

struct headcount {
    size_t alive;
    size_t attached; // with the recorder in them, though they may not have recorded yet
};

// Looks now. Once detached, a process in the middle of an exec can be missed, so ask twice.
struct headcount descendants_count(struct descendants *descendants);
// For a forked copy of the launcher that goes on in the background. It leaves the terminal, and lets go of every
// descriptor that our caller may be waiting to see closed.
void descendants_detach(struct descendants *descendants);
void descendants_close(struct descendants *descendants);

#endif
