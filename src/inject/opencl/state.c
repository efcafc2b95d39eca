#include "inject/opencl/state.h"

#include "inject/common/keep_errno.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void state_lock(void)
{
    pthread_mutex_lock(&lock);
}

void state_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void state_remember(struct handle_map *map, const void *handle, const void *value, size_t size)
{
    KEEP_ERRNO;
    void *kept = malloc(size);
    state_lock();
    free(handle_map_take(map, handle));
    if (kept && !handle_map_put(map, handle, memcpy(kept, value, size)))
        free(kept);
    state_unlock();
}

void state_guard_forks(void)
{
    static atomic_flag guarded = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&guarded))
        pthread_atfork(state_lock, state_unlock, state_unlock);
}
