// Waits for the device without ever hanging. Work that only the host can release, through a user event, a callback or
// a native kernel, may be waiting for the very thread that we hold up. While there is any, patience is bounded.
#ifndef INJECT_OPENCL_COUNTERS_QUIET_H
#define INJECT_OPENCL_COUNTERS_QUIET_H

#include "inject/opencl/commands.h"

void quiet_watch(void);
// `driver`, for our own callbacks and native kernels, which hold nothing back.
const cl_icd_dispatch *quiet_unwatched(void);
// The host and kernels can now signal each other through memory, which nothing shows. No wait is endless after this.
void quiet_expect_shared_memory(void);
// Whether the driver is calling the program on this thread.
bool quiet_is_in_callback(void);
// Waits for the work of every queue. False if a launch on this queue, with this wait list, could not start at once.
bool quiet_await_earlier(cl_command_queue queue, struct wait_list waits);
// False if the command failed, or is held back.
bool quiet_await(cl_event event);

#endif
