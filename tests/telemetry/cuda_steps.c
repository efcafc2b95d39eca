// telemetry_cuda DEVICE... keeps those devices of the fake driver busy, in steps of 1.2 s, until the file "stop"
// exists. It launches nothing while the file "idle" does. KERNEL_MS gives kernels another length than 10 ms.
#include "../cuda/case_program.h"

#include <gpuline/annotate.h>
#include <unistd.h>

#define ROUNDS_IN_STEP 120

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static void run_round(char **devices)
{
    const char *ms = getenv("KERNEL_MS");
    while (exists("idle") && !exists("stop"))
        usleep(10000);
    for (; *devices; devices++) {
        CHECK(!cudaSetDevice((int)strtol(*devices, NULL, 10)));
        spin((ms ? strtoull(ms, NULL, 10) : 10) * MILLISECOND, NULL);
    }
    CHECK(!cudaDeviceSynchronize());
}

int main(int count, char **words)
{
    CHECK(count > 1);
    for (int step = 0; !exists("stop"); step++) {
        char name[32];
        snprintf(name, sizeof name, "ProfilerStep#%d", step);
        gpuline_range_begin(name);
        for (int round = 0; round < ROUNDS_IN_STEP && !exists("stop"); round++)
            run_round(words + 1);
        gpuline_range_end();
    }
    return 0;
}
