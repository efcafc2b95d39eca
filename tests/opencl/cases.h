// One program for all OpenCL tests: its first argument names a case, and a second says how it ends.
#ifndef TESTS_OPENCL_CASES_H
#define TESTS_OPENCL_CASES_H

#include "vendor/opencl_api.h"

#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(call, #call)

struct named_case {
    const char *name;
    void (*run)(void);
};

// Each list ends with an empty row.
extern const struct named_case device_cases[], exit_cases[], extension_cases[], fake_cases[], hang_cases[];

extern cl_platform_id platform;
extern cl_device_id device;
extern cl_context context;

void check(cl_int status, const char *call);
cl_command_queue make_queue(cl_command_queue_properties properties);
// "first", "second" and "third" take no arguments. "tiled" takes a buffer and a __local array.
cl_kernel make_kernel(const char *name);
// Over 64 items. `after` and `event` may be NULL.
void launch(cl_command_queue queue, cl_kernel kernel, cl_event after, cl_event *event);
void pause_ms(long milliseconds);
// Runs the queue behind the recorder's back, as a device would.
void finish_unseen(cl_command_queue queue);

#endif
