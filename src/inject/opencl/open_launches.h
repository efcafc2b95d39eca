// The enqueue calls that are under way, for a driver that runs or awaits the command inside its call. The collector
// gets a command only when that call has returned.
#ifndef INJECT_OPENCL_OPEN_LAUNCHES_H
#define INJECT_OPENCL_OPEN_LAUNCHES_H

#include "inject/opencl/calls.h"

// NULL if too many are open.
struct open_launch *open_launch_begin(cl_command_queue queue, uint32_t name, int64_t correlation);
// Returns whether it was named as overdue meanwhile.
bool open_launch_end(struct open_launch *launch);

// For the helper thread. Names those that are overdue and have no earlier work on their track. Returns whether any is
// open.
bool open_launches_watch(bool (*has_earlier_work)(uint32_t track));

#endif
