// A kernel that runs for long enough to pass for hung.
#include "workloads.h"

#include <unistd.h>

// Work that ends at once lies on both sides of it. It says so halfway.
void long_kernel(char **words)
{
    cudaStream_t held = new_stream(), other = new_stream();
    (void)words;
    launch(1, 20, held);
    launch_spin(2, 4000 * MS, held);
    launch(3, 5, held);
    launch(4, 10, other);
    sleep(2);
    SAY("running %d", cudaStreamQuery(held) == cudaErrorNotReady);
    CHECK(cudaDeviceSynchronize());
}
