// The steps of a wrapper that enqueues device work:
//
//     BEGIN_COMMAND(clEnqueueX, blocking);
//     command_expect(&command, name), if the call itself may wait for the work
//     if (command_accepted(&command, driver.clEnqueueX(..., command.event_out)))
//         describe command.submission.work, then command_submit(&command);
//     return command.status;
#ifndef INJECT_OPENCL_COMMANDS_H
#define INJECT_OPENCL_COMMANDS_H

#include "inject/opencl/collector.h"

struct wait_list {
    cl_uint count;
    const cl_event *events;
};

struct command {
    cl_command_queue queue;
    struct wait_list waits;
    bool blocking;
    cl_event *program_event; // NULL if it wants none
    cl_event *event_out;     // for the driver
    cl_int status;
    int saved_errno;
    int64_t correlation;      // VALUE_NULL until it needs one
    struct open_launch *open; // or NULL
    struct stream stream;
    struct submission submission;
};

// Takes `queue`, `wait_count`, `waits` and `event` from the wrapper's parameters.
#define BEGIN_COMMAND(function, blocks)                                                                                \
    static struct call_site sites[] = {CALL_SITE(function, FLAG_LAUNCHES),                                             \
                                       CALL_SITE(function, FLAG_LAUNCHES | FLAG_WAITS)};                               \
    struct command command;                                                                                            \
    command_begin(&command, &sites[(blocks) != CL_FALSE], queue, (struct wait_list){wait_count, waits}, event)

void command_begin(struct command *command, struct call_site *site, cl_command_queue queue, struct wait_list waits,
                   cl_event *event);
// Lets the work be named if the call hangs. Only for a command that is timed.
void command_expect(struct command *command, uint32_t name);
// Ends the call's record. If it returns true, command_submit() must follow.
bool command_accepted(struct command *command, cl_int status);
// Starts the description of the work, and returns it.
struct event *command_describe(struct command *command, enum event_kind kind, uint32_t name);
void command_submit(struct command *command);

// False for one that was enqueued while the capture was paused.
static inline bool command_is_timed(const struct command *command)
{
    return command->event_out == &command->submission.event;
}

// Ends a successful call's record, and returns its correlation.
int64_t command_end_call(uint64_t ticks);
// Ends a call that does no work itself, but makes its queue wait.
cl_int command_end_barrier(cl_int status, cl_command_queue queue, cl_uint wait_count, const cl_event *waits);

// The id of a fixed name, which `cache` keeps.
static inline uint32_t cached_name(_Atomic uint32_t *cache, const char *name)
{
    uint32_t id = *cache;
    if (!id)
        *cache = id = recorder_name(name);
    return id;
}

#endif
