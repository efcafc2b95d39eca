// CUPTI can be given a clock, but from 12.6 Update 2 to 13.0 that may make kernels' times zero, and the clock stays for
// the next client. So it keeps its own, and we interpolate between readings of both.
//
// Its own is CLOCK_REALTIME, which can be set. A step shows as a sudden change in its lead over the system's steady
// clock. Times have the steps taken out first, by the newest era that they then fall in.
#include "inject/cuda/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define CLOCK_VARIABLE "GPULINE_CUPTI_CLOCK"
#define SECOND INT64_C(1000000000)
#define READINGS_MAX 4096
#define ERAS_MAX 8
#define ATTEMPTS 4
#define STEP_MIN_NS 100000
// A change of up to one part in this many is drift, which the interpolation follows.
#define DRIFT_SHARE 2000
// CUPTI's fit of the device's clock may be out by a little.
#define FIT_SLACK_NS (SECOND / 2)
#define ERA_SLACK_NS (SECOND / 1000)
// Over less, two readings give a poor rate.
#define BASELINE_NS 200000

__extension__ typedef __int128 wide;

struct reading {
    int64_t steady_ns; // CUPTI's time, less its steps
    uint64_t ticks;
};

struct comparison {
    int64_t system_ns, cupti_ns, doubt_ns;
    uint64_t ticks;
};

// From one step to the next. Neighbours overlap, since a step is only known to lie between two readings.
struct era {
    int64_t steps_ns, first_ns, last_ns;
};

static bool counts_ticks;
static clockid_t steady_clock = CLOCK_MONOTONIC;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // only clocks are read under it
static struct reading readings[READINGS_MAX];            // in order
static size_t reading_count;
static struct era eras[ERAS_MAX]; // the newest first
static _Atomic size_t era_count;
static struct comparison latest;

static int64_t read_cupti(void)
{
    uint64_t ns = 0;
    return (int64_t)(cupti.cuptiGetTimestamp(&ns) == CUPTI_SUCCESS ? ns : clock_read_ns(CLOCK_REALTIME));
}

// The tightest of several tries, since any one may be interrupted.
static struct comparison read_clocks(void)
{
    struct comparison best = {.doubt_ns = INT64_MAX};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int64_t before = (int64_t)clock_read_ns(steady_clock);
        uint64_t ticks = recorder_ticks();
        int64_t theirs = counts_ticks ? before : read_cupti(), width = (int64_t)clock_read_ns(steady_clock) - before;
        if (width < best.doubt_ns)
            best = (struct comparison){before, theirs, width, ticks};
    }
    return best;
}

// The past is kept ever more thinly.
static void keep(struct reading reading)
{
    if (reading_count == READINGS_MAX) {
        reading_count /= 2;
        for (size_t i = 1; i < reading_count; i++)
            readings[i] = readings[2 * i + 1];
    }
    const struct reading *last = reading_count ? &readings[reading_count - 1] : NULL;
    if (!last || (reading.steady_ns > last->steady_ns && reading.ticks > last->ticks))
        readings[reading_count++] = reading;
}

static void report_step(int64_t step_ns)
{
    recorder_problem(PROBLEM_CUDA_CLOCK_STEPPED, 1,
                     "The system's clock, which CUPTI uses, was set %s by %lld us during the run. CUDA work of that "
                     "moment may be misplaced by as much. To be safe from that, set " CLOCK_VARIABLE "=ticks.",
                     step_ns < 0 ? "back" : "forward", llabs(step_ns) / 1000);
}

// 0 if there was none.
static int64_t step_before(const struct comparison *now)
{
    int64_t passed_ns = now->system_ns - latest.system_ns, step_ns = now->cupti_ns - latest.cupti_ns - passed_ns;
    return llabs(step_ns) > STEP_MIN_NS + now->doubt_ns + latest.doubt_ns + passed_ns / DRIFT_SHARE ? step_ns : 0;
}

static void take_in(const struct comparison *now, int64_t step_ns)
{
    int64_t steps_ns = eras[0].steps_ns + step_ns, steady_ns = now->cupti_ns - steps_ns;
    if (!era_count || step_ns) {
        memmove(&eras[1], &eras[0], sizeof eras - sizeof *eras);
        eras[0] = (struct era){.steps_ns = steps_ns, .first_ns = era_count ? eras[1].last_ns : steady_ns};
        eras[1].last_ns = steady_ns;
        era_count += era_count < ERAS_MAX;
    }
    eras[0].last_ns = steady_ns;
    keep((struct reading){steady_ns, now->ticks});
    latest = *now;
}

void cuda_clock_compare(void)
{
    struct comparison now = read_clocks();
    int64_t step_ns = 0;
    pthread_mutex_lock(&lock);
    // Another thread may have brought a later one.
    if (now.system_ns > latest.system_ns) {
        step_ns = era_count ? step_before(&now) : 0;
        take_in(&now, step_ns);
    }
    pthread_mutex_unlock(&lock);
    if (step_ns)
        report_step(step_ns);
}

bool cuda_clock_has_stepped(void)
{
    return era_count > 1;
}

static bool to_steady(uint64_t theirs, int64_t *steady_ns)
{
    const int64_t slacks[] = {ERA_SLACK_NS, FIT_SLACK_NS};
    for (size_t pass = 0; theirs && theirs < INT64_MAX / 2 && pass < 2; pass++) {
        for (const struct era *era = eras; era < eras + era_count; era++) {
            *steady_ns = (int64_t)theirs - era->steps_ns;
            if (*steady_ns >= era->first_ns - slacks[pass] && *steady_ns <= era->last_ns + slacks[pass])
                return true;
        }
    }
    return false;
}

// Outside the readings, the rate is that of them all.
static uint64_t to_ticks(int64_t steady_ns)
{
    size_t before = 0, after = reading_count - 1;
    bool is_inside = steady_ns > readings[before].steady_ns && steady_ns < readings[after].steady_ns;
    while (is_inside && after - before > 1) {
        size_t middle = (before + after) / 2;
        *(readings[middle].steady_ns <= steady_ns ? &before : &after) = middle;
    }
    const struct reading *from = &readings[before], *to = &readings[after];
    wide scaled = (wide)(steady_ns - from->steady_ns) * (wide)(to->ticks - from->ticks);
    return from->ticks + (uint64_t)(int64_t)(from == to ? 0 : scaled / (to->steady_ns - from->steady_ns));
}

int64_t cuda_clock_ns_since_start(uint64_t ticks)
{
    cuda_clock_compare();
    pthread_mutex_lock(&lock);
    struct reading first = readings[0], last = readings[reading_count - 1];
    pthread_mutex_unlock(&lock);
    wide scaled = (wide)(ticks - recorder_control->base_ticks) * (last.steady_ns - first.steady_ns);
    return last.ticks == first.ticks ? 0 : (int64_t)(scaled / (last.ticks - first.ticks));
}

static bool is_in_run(uint64_t ticks)
{
    return ticks && (int64_t)(ticks - to_ticks(readings[0].steady_ns - FIT_SLACK_NS)) >= 0 &&
           (int64_t)(ticks - to_ticks(eras[0].last_ns + FIT_SLACK_NS)) <= 0;
}

bool cuda_clock_convert(uint64_t start, uint64_t end, uint64_t *start_ticks, uint64_t *end_ticks)
{
    int64_t start_ns = 0, end_ns = 0;
    pthread_mutex_lock(&lock);
    bool is_possible = counts_ticks ? is_in_run(start) && is_in_run(end) && start <= end
                                    : to_steady(start, &start_ns) && to_steady(end, &end_ns) && start_ns <= end_ns;
    if (is_possible) {
        *start_ticks = counts_ticks ? start : to_ticks(start_ns);
        *end_ticks = counts_ticks ? end : to_ticks(end_ns);
    }
    pthread_mutex_unlock(&lock);
    return is_possible;
}

static uint64_t read_ticks(void)
{
    return recorder_ticks();
}

CUptiResult cuda_clock_start(void)
{
    const char *chosen = secure_getenv(CLOCK_VARIABLE);
    counts_ticks = chosen && strcmp(chosen, "ticks") == 0;
    if (chosen && *chosen && !counts_ticks && strcmp(chosen, "default") != 0)
        recorder_problem(PROBLEM_CUDA_SETTING_IGNORED, 1, "%s",
                         CLOCK_VARIABLE " has a value that means nothing. Set it to ticks or to default.");
    // Under WSL, CUPTI reads this clock instead.
    if (llabs(read_cupti() - (int64_t)clock_read_ns(CLOCK_MONOTONIC_RAW)) < SECOND)
        steady_clock = CLOCK_MONOTONIC_RAW;
    cuda_clock_compare();
    nanosleep(&(struct timespec){0, BASELINE_NS}, NULL);
    cuda_clock_compare();
    return counts_ticks ? cupti.cuptiActivityRegisterTimestampCallback(read_ticks) : CUPTI_SUCCESS;
}

static uint64_t read_default_clock(void)
{
    return clock_read_ns(steady_clock == CLOCK_MONOTONIC_RAW ? CLOCK_MONOTONIC_RAW : CLOCK_REALTIME);
}

void cuda_clock_stop(void)
{
    if (counts_ticks)
        cupti.cuptiActivityRegisterTimestampCallback(read_default_clock);
}
