// cuda_hang_cases CASE [NUMBER] hangs on the fake driver until its input ends, and then exits.
#include "case_program.h"

#include <pthread.h>
#include <stdatomic.h>

static volatile cudaStream_t never_destroyed; // LeakSanitizer must still find it

static void *release_at_end_of_input(void *unused)
{
    while (getchar() != EOF)
        continue;
    fake_released_ns = fake_now_ns();
    exit(0);
    return unused;
}

static cudaStream_t start(void)
{
    pthread_t thread;
    cudaStream_t stream;
    CHECK(!cudaSetDevice(0) && !cudaStreamCreate(&stream));
    never_destroyed = stream;
    CHECK(!pthread_create(&thread, NULL, release_at_end_of_input, NULL));
    return stream;
}

static void spin_on_flag(const char *name, cudaStream_t stream)
{
    uint64_t ns = FAKE_UNTIL_RELEASED;
    CHECK(!cudaLaunchKernel(name, (dim3){1, 1, 1}, (dim3){32, 1, 1}, (void *[]){&ns}, 0, stream));
}

// Work that ends lies on both sides of the hung kernel in its buffer.
static void among_others(void)
{
    void *memory;
    cudaStream_t stream = start();
    CHECK(!cudaMalloc(&memory, 64));
    for (long i = 0; i < number; i++)
        launch("before", stream);
    spin_on_flag("spin_on_flag", stream);
    CHECK(!cudaMemsetAsync(memory, 0, 64, NULL));
    for (long i = 0; i < number; i++)
        launch("beside", NULL);
    cudaDeviceSynchronize();
}

static void first_launch(void)
{
    spin_on_flag("spin_on_flag", start());
    cudaDeviceSynchronize();
}

static void two_streams(void)
{
    cudaStream_t stream = start();
    spin(1000000 * MILLISECOND, stream);
    for (long i = 0; i < number; i++)
        launch("behind", stream);
    spin_on_flag("spin_elsewhere", NULL);
    cudaDeviceSynchronize();
}

static void in_a_graph(void)
{
    cudaStream_t stream = start();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch("before", stream);
    spin_on_flag("spin_on_flag", stream);
    launch("behind", stream);
    CHECK(!cudaStreamEndCapture(stream, &graph) && !cudaGraphInstantiate(&executable, graph, 0));
    CHECK(!cudaGraphLaunch(executable, stream));
    cudaDeviceSynchronize();
}

int main(int count, char **words)
{
    static const struct named_case cases[] = {CASE(among_others), CASE(first_launch), CASE(two_streams),
                                              CASE(in_a_graph)};
    return run_case(cases, sizeof cases / sizeof *cases, count, words);
}
