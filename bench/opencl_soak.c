// A server that never rests: opencl_soak RANGES_PER_LAUNCH COUNT_FILE. It takes steps until its input closes, and keeps
// the count of its events in the first 8 bytes of that file. A step has launches from stacks of several depths, ranges
// of a thousand names, and a wait.
#include "opencl_setup.h"

#include <gpuline/annotate.h>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAMES 1000
#define LAUNCHES_PER_STEP 50
#define DEPTHS 16

static char names[NAMES][32];

static __attribute__((noinline)) void launch_from(int depth, struct setup setup) // NOLINT(misc-no-recursion)
{
    if (depth)
        launch_from(depth - 1, setup);
    else
        require(clEnqueueNDRangeKernel(setup.queue, setup.kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL),
                "launching");
    __asm__ volatile(""); // no tail call
}

static void step(struct setup setup, long ranges_per_launch, unsigned *seed)
{
    gpuline_frame();
    for (int launch = 0; launch < LAUNCHES_PER_STEP; launch++) {
        gpuline_range_begin(names[rand_r(seed) % NAMES]);
        for (long range = 1; range < ranges_per_launch; range++) {
            GPULINE_RANGE_BEGIN("operator");
            GPULINE_RANGE_END();
        }
        launch_from(rand_r(seed) % DEPTHS, setup);
        gpuline_range_end();
    }
    require(clFinish(setup.queue), "waiting");
}

int main(int count, char **words)
{
    long ranges_per_launch = count > 1 ? strtol(words[1], NULL, 10) : 1;
    int fd = count > 2 ? open(words[2], O_RDWR | O_CLOEXEC) : -1;
    volatile int64_t *events = mmap(NULL, sizeof *events, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ranges_per_launch < 1 || events == MAP_FAILED)
        return 2;
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], sizeof names[i], "layer %d", i);
    struct setup setup = set_up();
    for (unsigned seed = 1; !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0);) {
        step(setup, ranges_per_launch, &seed);
        // A launch is a call and a kernel. The frame and the wait are the other two.
        *events += LAUNCHES_PER_STEP * (ranges_per_launch + 2) + 2;
    }
    return 0;
}
