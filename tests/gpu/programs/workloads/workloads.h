// cuda_workloads CASE [ARG...] runs one case, and prints what it knows to be true as lines of "KEY VALUE...".
// A launch is known by its tag, which is the width of its grid.
#ifndef TESTS_GPU_WORKLOADS_H
#define TESTS_GPU_WORKLOADS_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIB ((size_t)1 << 20)
#define MS 1000000ULL
#define CHECK(call) check((int)(call), #call)
#define SAY(format, ...) (printf(format "\n", __VA_ARGS__), fflush(stdout))
// A function of a library, as a program that is not linked against it finds it. The name may be a macro.
#define FIND(library, name) ((__typeof__(name) *)find(library, SPELLING(name)))
#define SPELLING(name) #name

// X(the case's name). Each takes the words after that name.
// clang-format off
#define CASES(X) \
    X(driver_api) X(launch_forms) X(threads) X(polling) X(paused) X(occupancy) X(which_device) \
    X(batched_copies) X(managed_memory) X(pooled_memory) X(mapped_memory) X(virtual_memory) X(counted) \
    X(graph_ranges) X(graph_origins) X(start_in_capture) X(conditional_graph) X(exit_while_running) X(worker_exits) \
    X(device_reset) X(faulting_kernel) X(cupti_client) X(cupti_costs) X(counters_available) X(timed) \
    X(long_run) X(long_kernel)
// clang-format on
#define X(name) void name(char **words);
CASES(X)
#undef X

// The host's handles of kernels.cu.
void spin(unsigned long long ns);
void tiny(void);
void increment(int *data);
void multiply(float *data, float factor);
void staged(void);

void check(int error, const char *call);
// Ends with the status that makes the check skip.
_Noreturn void unsupported(const char *why);
void *open_library(const char *name);
void *find(void *library, const char *name);
uint64_t now_ns(void);
int device_attribute(enum cudaDeviceAttr attribute);
cudaStream_t new_stream(void);

void launch(unsigned tag, unsigned count, cudaStream_t stream);
void launch_spin(unsigned tag, unsigned long long ns, cudaStream_t stream);
// Adds 1 to each int.
void launch_increment(int *data, size_t bytes);
void launch_per_thread(unsigned tag, unsigned count);
cudaGraphExec_t capture_launches(unsigned tag, unsigned count, cudaStream_t stream);
// The least time for one launch, over several rounds.
double time_launches_us(unsigned count);

#endif
