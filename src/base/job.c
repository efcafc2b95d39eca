// One lock guards the queue and each job's state. Workers come when there is work and leave when idle, so a program
// that uses the library is not left with threads.
#include "base/job.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Each holds buffers of its own.
#define CORES_MAX 8
#define IDLE_NS 50000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER, finished = PTHREAD_COND_INITIALIZER;
static struct job *queue;
static size_t cores, workers, idle_workers, running;

// A child gets no workers. Its waits do what was queued, and nobody forks with a job that is half done.
static void forget_workers(void)
{
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&queued, NULL);
    pthread_cond_init(&finished, NULL);
    workers = idle_workers = 0;
}

static void await_running_jobs(void)
{
    pthread_mutex_lock(&lock);
    while (running)
        pthread_cond_wait(&finished, &lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void set_up(void)
{
    cpu_set_t usable;
    cores = sched_getaffinity(0, sizeof usable, &usable) == 0 ? (size_t)CPU_COUNT(&usable) : 1;
    cores = cores < CORES_MAX ? cores : CORES_MAX;
    pthread_atfork(await_running_jobs, unlock, forget_workers);
}

size_t job_cores(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return cores;
}

// The link that points at this job. For NULL, that is the queue's end.
static struct job **link_to(const struct job *job)
{
    struct job **link = &queue;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

// Called with the lock held, which it lets go of meanwhile.
static void run_queued(struct job *job)
{
    *link_to(job) = job->next;
    job->state = JOB_RUNNING;
    running++;
    unlock();
    job->failed = !job->run(job);
    job->error = job->failed ? strdup(error_message()) : NULL;
    pthread_mutex_lock(&lock);
    job->state = JOB_DONE;
    running--;
    pthread_cond_broadcast(&finished);
}

static void *work(void *unused)
{
    pthread_mutex_lock(&lock);
    for (bool timed_out = false; queue || !timed_out;) {
        idle_workers--;
        while (queue)
            run_queued(queue);
        idle_workers++;
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until = (struct timespec){until.tv_sec + (until.tv_nsec + IDLE_NS) / 1000000000,
                                  (until.tv_nsec + IDLE_NS) % 1000000000};
        timed_out = pthread_cond_timedwait(&queued, &lock, &until) != 0;
    }
    workers--;
    idle_workers--;
    unlock();
    return unused;
}

// Signals are for the program's own threads.
static bool start_worker(void)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, work, NULL) == 0 && pthread_detach(thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void job_start(struct job *job)
{
    size_t most = job_cores() - 1;
    pthread_mutex_lock(&lock);
    job->state = JOB_QUEUED;
    job->next = NULL;
    *link_to(NULL) = job;
    if ((!idle_workers || queue != job) && workers < most && start_worker()) {
        workers++;
        idle_workers++;
    }
    unlock();
    pthread_cond_signal(&queued);
}

static bool settle(struct job *job, bool cancels)
{
    pthread_mutex_lock(&lock);
    if (cancels && job->state == JOB_QUEUED) {
        *link_to(job) = job->next;
        job->state = JOB_DONE;
    }
    while (job->state != JOB_DONE) {
        // Only a job of the same sort is sure to be about as short, and not to wait for ours.
        struct job *other = job->state == JOB_QUEUED ? job : queue;
        while (other && other->run != job->run)
            other = other->next;
        if (other && !cancels)
            run_queued(other);
        else
            pthread_cond_wait(&finished, &lock);
    }
    unlock();
    bool ok = !job->failed || cancels || (job->error ? fail("%s", job->error) : fail_out_of_memory());
    free(job->error);
    *job = (struct job){.run = job->run};
    return ok;
}

bool job_wait(struct job *job)
{
    return settle(job, false);
}

void job_cancel(struct job *job)
{
    settle(job, true);
}
