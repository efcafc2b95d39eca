// Reads glimpses of the launcher's own recording on a thread, which lasts for one errand. Compaction never waits for
// it.
#ifndef LAUNCHER_LIVE_ONLOOKER_H
#define LAUNCHER_LIVE_ONLOOKER_H

#include "analysis/pulse.h"
#include "launcher/worker.h"
#include "store/compact/compactor.h"

// Set the descriptors, and zero the rest.
struct onlooker {
    int trace_fd, folder_fd;
    struct buffer glimpse;
    struct glimpse_reader *reader;
    struct worker worker;
    void (*errand)(void *context);
    void *context;
    _Atomic bool is_busy;
};

// While it is, the main thread must leave alone all that the errand uses.
static inline bool onlooker_is_busy(const struct onlooker *onlooker)
{
    return atomic_load(&onlooker->is_busy);
}

// Where no thread is to be had, it runs the errand itself.
void onlooker_send(struct onlooker *onlooker, void (*errand)(void *context), void *context);
// For the errand: as pulse_of_glimpse().
bool onlooker_read(struct onlooker *onlooker, struct pulse *pulse, int64_t patience_ns);
// Waits for a while. An errand that is stuck on a disk or a full pipe must not keep the trace from being finished.
bool onlooker_comes_back(const struct onlooker *onlooker);
void onlooker_wait(struct onlooker *onlooker);
void onlooker_close(struct onlooker *onlooker);

#endif
