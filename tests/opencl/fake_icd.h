// What the fake driver offers beyond OpenCL.
#ifndef TESTS_OPENCL_FAKE_ICD_H
#define TESTS_OPENCL_FAKE_ICD_H

#include "vendor/opencl_api.h"

// clGetPlatformInfo gives a cl_long for each.
enum {
    FAKE_LIVE_EVENTS = 0x7f00,
    FAKE_STATUS_QUERIES, // that the calling thread has made
};

// With this it calls the function that the value points to, as if the driver ran that code itself.
#define FAKE_RUN 0x7f10

// An extension that gpuline has never heard of. The sum is (a + 2b + ... + 7g) * ratio + scale.
cl_int clEnqueueNoveltyFAKE(cl_command_queue queue, float ratio, long a, long b, long c, long d, long e, long f,
                            double scale, long g, double *sum);

#endif
