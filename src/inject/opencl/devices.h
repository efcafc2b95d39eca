#ifndef INJECT_OPENCL_DEVICES_H
#define INJECT_OPENCL_DEVICES_H

#include "inject/opencl/calls.h"

struct device {
    uint32_t id; // the recorder's
    bool has_timer;
    // PoCL, up to 7.1 at least, gives for a command buffer the times of a marker after its last command.
    bool times_only_buffer_ends;
};

// Defines the device in the trace on first use. A sub-device counts as the device that it was cut from.
struct device device_describe(cl_device_id handle);
// The same for a device in every process. It defines nothing in the trace.
uint64_t device_hash(cl_device_id handle);

#endif
