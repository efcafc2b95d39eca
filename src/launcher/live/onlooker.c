#include "launcher/live/onlooker.h"

#include "spool/futex.h"

#define LOOK_NS NS_PER_MS
#define LOOKS_MAX 20000

static void *run(void *argument)
{
    struct onlooker *onlooker = argument;
    onlooker->errand(onlooker->context);
    atomic_store(&onlooker->is_busy, false);
    return NULL;
}

void onlooker_send(struct onlooker *onlooker, void (*errand)(void *context), void *context)
{
    onlooker_wait(onlooker);
    // Here, since the spool folder may be gone before the last errand has begun.
    if (!onlooker->reader)
        onlooker->reader = glimpse_reader_new(onlooker->trace_fd, onlooker->folder_fd);
    onlooker->errand = errand;
    onlooker->context = context;
    atomic_store(&onlooker->is_busy, true);
    if (!worker_start(&onlooker->worker, run, onlooker))
        run(onlooker);
}

bool onlooker_read(struct onlooker *onlooker, struct pulse *pulse, int64_t patience_ns)
{
    *pulse = (struct pulse){0};
    bool ok = (onlooker->reader || fail("the recording's index of names is missing. Leave the .spool folder alone.")) &&
              (!onlooker->glimpse.failed || fail_out_of_memory()) &&
              pulse_of_glimpse(pulse, onlooker->reader, buffer_bytes(&onlooker->glimpse), patience_ns);
    buffer_free(&onlooker->glimpse);
    return ok;
}

bool onlooker_comes_back(const struct onlooker *onlooker)
{
    for (int look = 0; look < LOOKS_MAX && onlooker_is_busy(onlooker); look++)
        nanosleep(&(struct timespec){0, LOOK_NS}, NULL);
    return !onlooker_is_busy(onlooker);
}

void onlooker_wait(struct onlooker *onlooker)
{
    worker_stop(&onlooker->worker);
}

void onlooker_close(struct onlooker *onlooker)
{
    onlooker_wait(onlooker);
    glimpse_reader_free(onlooker->reader);
    buffer_free(&onlooker->glimpse);
}
