// What a kernel may change, learnt from the arguments that the program gave it.
#ifndef INJECT_OPENCL_COUNTERS_ARGUMENTS_H
#define INJECT_OPENCL_COUNTERS_ARGUMENTS_H

#include "inject/opencl/calls.h"

struct written_objects {
    cl_mem *objects; // the caller frees the array
    size_t count;
};

void arguments_watch(void);
// For a call that made an address an argument. Returns its status.
cl_int arguments_note_address(cl_int status, cl_kernel kernel, cl_uint index, const void *address);
// Lists the buffers and images that the kernel may write. Where it has effects that restoring those would not undo, it
// returns them, in words that follow "a kernel that".
const char *arguments_written(cl_kernel kernel, cl_device_id device, struct written_objects *written);
// Whether the kernel may wait for the host while it runs.
bool arguments_talk_to_host(cl_kernel kernel);

#endif
