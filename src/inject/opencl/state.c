#include "inject/opencl/state.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void state_lock(void)
{
    pthread_mutex_lock(&lock);
}

void state_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void state_guard_forks(void)
{
    static atomic_flag guarded = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&guarded))
        pthread_atfork(state_lock, state_unlock, state_unlock);
}
