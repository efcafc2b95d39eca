// Turns a finished command's event into a record.
#ifndef INJECT_OPENCL_RESULTS_H
#define INJECT_OPENCL_RESULTS_H

#include "inject/opencl/collector.h"

struct result {
    cl_int status; // CL_COMPLETE, or the error that ended the command
    struct device_times times;
};

// False while the command is still under way.
bool result_read(const struct submission *submission, struct result *result);
// `seen_ticks` is from after the result was read.
void result_record(const struct submission *submission, struct device device, struct result *result,
                   uint64_t seen_ticks);
// Counts work that we could not time, at the time of its call. The caller reports why.
void result_record_untimed(const struct event *work, uint64_t ticks);

#endif
