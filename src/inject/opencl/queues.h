// Command queues. Each is a stream in the trace, and has profiling switched on without the program seeing it.
#ifndef INJECT_OPENCL_QUEUES_H
#define INJECT_OPENCL_QUEUES_H

#include "inject/opencl/devices.h"

struct stream {
    struct backlog *backlog; // its unfinished commands
    cl_device_id device_handle;
    struct device device;
    uint32_t track;
    bool out_of_order;
};

extern INTERNAL atomic_bool any_queue_is_on_device;

// False only when out of memory.
bool queue_find(cl_command_queue handle, struct stream *stream);
// The track of a queue that may already have been released, or 0.
uint32_t queue_track(cl_command_queue handle);
// A track of the device, or else of the context's newest queue or its only device. 0 if there is none.
uint32_t context_track(cl_context context, cl_device_id device);
// Whether the event has times only because we asked for them.
bool event_times_are_hidden(cl_event event);

#endif
