// A thread of the launcher's that does something now and then, until it is stopped. A zeroed one is not running.
#ifndef LAUNCHER_WORKER_H
#define LAUNCHER_WORKER_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct worker {
    pthread_t thread;
    bool is_running;
    _Atomic uint32_t must_stop; // a futex
};

// False with errno set.
bool worker_start(struct worker *worker, void *(*run)(void *), void *argument);
// For the worker itself. False once it must stop.
bool worker_sleep(struct worker *worker, int64_t ns);
// Waits for it.
void worker_stop(struct worker *worker);

#endif
