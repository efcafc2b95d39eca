#include "launcher/worker.h"

#include "spool/futex.h"

#include <errno.h>
#include <signal.h>

bool worker_start(struct worker *worker, void *(*run)(void *), void *argument)
{
    // Signals are the main thread's, which they must wake.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    atomic_store(&worker->must_stop, 0);
    int error = pthread_create(&worker->thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    worker->is_running = !error;
    errno = error;
    return worker->is_running;
}

bool worker_sleep(struct worker *worker, int64_t ns)
{
    futex_wait(&worker->must_stop, 0, ns);
    return !atomic_load(&worker->must_stop);
}

void worker_stop(struct worker *worker)
{
    if (!worker->is_running)
        return;
    atomic_store(&worker->must_stop, 1);
    futex_wake(&worker->must_stop);
    pthread_join(worker->thread, NULL);
    worker->is_running = false;
}
