#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

char *own_path;

void record_ranges(const char *name, long count)
{
    for (long i = 0; i < count; i++) {
        gpuline_range_begin(name);
        gpuline_range_end();
    }
}

void say_ready_and_wait(void)
{
    printf("ready %d\n", (int)getpid());
    fflush(stdout);
    for (char byte; read(STDIN_FILENO, &byte, 1) != 0;)
        continue;
}

static long long clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int nested(long count)
{
    GPULINE_SCOPE("whole");
    for (long i = 0; i < count; i++) {
        GPULINE_RANGE_BEGIN("outer");
        record_ranges("inner", 2);
        GPULINE_RANGE_END();
    }
    return 0;
}

// Prints bounds on the range's true length, from the system's own clock.
static int timed(long milliseconds)
{
    long long before = clock_ns(CLOCK_MONOTONIC_RAW);
    GPULINE_RANGE_BEGIN("sleep");
    long long began = clock_ns(CLOCK_MONOTONIC_RAW);
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    long long ending = clock_ns(CLOCK_MONOTONIC_RAW);
    GPULINE_RANGE_END();
    printf("%lld %lld\n", ending - began, clock_ns(CLOCK_MONOTONIC_RAW) - before);
    return 0;
}

static int names(long count)
{
    for (long i = 0; i < 2 * count; i++) {
        char name[32];
        snprintf(name, sizeof name, "name %ld", i % count);
        record_ranges(name, 1);
    }
    return 0;
}

static int long_name(long size)
{
    char *name = calloc((size_t)size + 1, 1);
    memset(name, 'x', (size_t)size);
    record_ranges(name, 2);
    record_ranges("after", 1);
    free(name);
    return 0;
}

static void *end_async(void *id)
{
    gpuline_name_thread("finisher");
    gpuline_async_end(*(uint64_t *)id);
    return NULL;
}

static int every_marker(long count)
{
    for (long i = 0; i < count; i++) {
        uint64_t id = gpuline_async_begin("handed over");
        pthread_t thread;
        pthread_create(&thread, NULL, end_async, &id);
        pthread_join(thread, NULL);
        gpuline_mark("moment");
        gpuline_sample("queue depth", (double)i / 2);
    }
    printf("%d\n", gpuline_is_recording());
    return 0;
}

static volatile sig_atomic_t handled;

static void record_in_handler(int number)
{
    (void)number;
    GPULINE_RANGE_BEGIN("handler");
    GPULINE_RANGE_END();
    handled++;
}

// Prints how many ranges it issued in all.
static int handlers(long count)
{
    record_in_handler(0);
    signal(SIGALRM, record_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    long issued = 0;
    for (; handled < count; issued++)
        record_ranges("main", 1);
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", issued + handled);
    return 0;
}

// Closes every descriptor, and reuses the numbers for a file of its own that must stay empty.
static int descriptors(long count)
{
    record_ranges("work", 1);
    for (int fd = 3; fd < 64; fd++)
        close(fd);
    for (int fd = 3; fd < 32; fd++)
        open("own-file", O_RDWR | O_CREAT, 0600);
    if (chdir("/") != 0)
        return 1;
    errno = EDOM;
    record_ranges("work", count - 1);
    return errno != EDOM;
}

static int localized(long count)
{
    if (!setlocale(LC_ALL, ""))
        return 1;
    record_ranges("größe", count);
    printf("%.1f\n", 1.5);
    return 0;
}

static int pausing(long count)
{
    GPULINE_SCOPE("whole");
    record_ranges("before", count);
    say_ready_and_wait();
    record_ranges("after", count);
    return 0;
}

// Records once for each line of input, and answers with a line.
static int bursts(long count)
{
    while (getchar() != EOF) {
        record_ranges("work", count);
        puts("done");
        fflush(stdout);
    }
    return 0;
}

static void count_signal(int number)
{
    (void)number;
    handled++;
}

// Prints how often the signal came.
static int signal_counter(long number)
{
    sigaction((int)number, &(struct sigaction){.sa_handler = count_signal}, NULL);
    record_ranges("work", 1);
    printf("ready %d\n", (int)getpid());
    fflush(stdout);
    while (!handled)
        usleep(1000);
    for (int i = 0; i < 200; i++)
        usleep(1000);
    printf("%d\n", (int)handled);
    return 0;
}

static int never_ending_ranges(long count)
{
    for (long i = 0; i < count; i++)
        GPULINE_RANGE_BEGIN("open");
    record_ranges("closed", 1);
    return 0;
}

static const struct scenario plain[] = {
    {"nested", nested},
    {"timed", timed},
    {"names", names},
    {"long-name", long_name},
    {"every-marker", every_marker},
    {"handlers", handlers},
    {"descriptors", descriptors},
    {"localized", localized},
    {"pausing", pausing},
    {"bursts", bursts},
    {"signal-counter", signal_counter},
    {"never-ending-ranges", never_ending_ranges},
    {0},
};

int main(int argc, char **argv)
{
    own_path = argv[0];
    const struct scenario *const lists[] = {plain, endings, families, hardships};
    for (size_t i = 0; argc > 1 && i < sizeof lists / sizeof lists[0]; i++)
        for (const struct scenario *scenario = lists[i]; scenario->name; scenario++)
            if (strcmp(scenario->name, argv[1]) == 0)
                return scenario->run(argc > 2 ? strtol(argv[2], NULL, 10) : 1);
    fputs("no such scenario\n", stderr);
    return 2;
}
