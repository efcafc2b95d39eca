// Programs that are hard to record whole, or that a recorder could harm.
#include "scenario.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static int work(long count)
{
    record_ranges("work", count);
    return 0;
}

static int any_child_failed(void)
{
    int status, failures = 0;
    while (wait(&status) > 0)
        failures += status != 0;
    return failures != 0;
}

// All are alive at once, and each records 10 ranges before that moment and 10 after.
static int crowd(long children)
{
    int arrived[2], released[2];
    char byte = 0;
    if (pipe(arrived) != 0 || pipe(released) != 0)
        return 1;
    for (long i = 0; i < children; i++) {
        if (fork() != 0)
            continue;
        close(released[1]);
        work(10);
        _exit(write(arrived[1], &byte, 1) != 1 || read(released[0], &byte, 1) != 0 || work(10));
    }
    for (long i = 0; i < children; i++)
        if (read(arrived[0], &byte, 1) != 1)
            return 1;
    close(released[1]);
    return any_child_failed();
}

// One at a time, with 10 ranges each.
static int procession(long children)
{
    for (long i = 0; i < children; i++) {
        if (fork() == 0)
            _exit(work(10));
        if (any_child_failed())
            return 1;
    }
    say_ready_and_wait();
    return 0;
}

static int worker_as_nobody(long count)
{
    work(count);
    if (fork() == 0)
        _exit(setgid(NOBODY) != 0 || setuid(NOBODY) != 0 || work(count));
    return any_child_failed();
}

static int masked(long count)
{
    umask(0777);
    return work(count);
}

// Writes over its environment, as a daemon that sets its title does, and goes on once the fifo "go" is written.
static int titled_daemon(long count)
{
    work(count);
    if (daemon(1, 0) != 0)
        return 1;
    for (char **entry = environ; *entry; entry++) {
        char *original = *entry;
        *entry = strdup(original);
        memset(original, 0, strlen(original));
    }
    close(open("go", O_RDONLY));
    if (daemon(1, 0) != 0)
        _exit(1);
    usleep(1200 * 1000); // longer than the launcher takes to look for who is left
    _exit(work(count));
}

static int deep(long depth)
{
    for (long i = 0; i < depth; i++)
        GPULINE_RANGE_BEGIN("work");
    for (long i = 0; i < depth; i++)
        GPULINE_RANGE_END();
    return 0;
}

// Begins them all, and then ends two in every three, in an order of their own.
static int late_ends(long count)
{
    uint64_t *ids = calloc((size_t)count, sizeof *ids);
    for (long i = 0; i < count; i++)
        ids[i] = gpuline_async_begin(i % 3 ? "ended" : "open");
    for (long step = 0; step < count; step++) {
        long i = step * 7919 % count;
        if (i % 3)
            gpuline_async_end(ids[i]);
    }
    free(ids);
    say_ready_and_wait();
    return 0;
}

static int no_ends(long count)
{
    for (long i = 0; i < count; i++)
        gpuline_async_begin("open");
    say_ready_and_wait();
    return 0;
}

// For each line of input: "work N" records, and "take N" takes N megabytes of address space. Each gets an answer.
static int obedient(long unused)
{
    (void)unused;
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        long number = strtol(line + strlen("work"), NULL, 10);
        void *volatile taken = line[0] == 't' ? malloc((size_t)number << 20) : NULL;
        puts((line[0] == 't' ? !taken : work(number)) ? "failed" : "done");
        fflush(stdout);
        free(taken);
    }
    return 0;
}

const struct scenario hardships[] = {
    {"work", work},
    {"crowd", crowd},
    {"procession", procession},
    {"worker-as-nobody", worker_as_nobody},
    {"masked", masked},
    {"titled-daemon", titled_daemon},
    {"deep", deep},
    {"late-ends", late_ends},
    {"no-ends", no_ends},
    {"obedient", obedient},
    {0},
};
