// Work that another core may do meanwhile. A job belongs to its starter, who touches nothing that it uses between
// job_start() and job_wait(). With one core, or no thread to be had, the wait itself does the work.
#ifndef BASE_JOB_H
#define BASE_JOB_H

#include "base/error.h"

// Zero all but `run`. It may be started again after each wait.
struct job {
    bool (*run)(struct job *job);
    enum {
        JOB_DONE,
        JOB_QUEUED,
        JOB_RUNNING
    } state;
    bool failed;
    char *error;
    struct job *next;
};

void job_start(struct job *job);
// Gives its result, with its error set on this thread. True for one that was never started.
bool job_wait(struct job *job);
// As job_wait(), but one that has not begun never runs, and the result is dropped.
void job_cancel(struct job *job);
// How many jobs can run at once, counting the waiter's.
size_t job_cores(void);

#endif
