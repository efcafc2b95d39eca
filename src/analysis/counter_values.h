// Counters as users see them: one value for each dispatch and counter, with derived ones worked out and their inputs
// left out. Whatever shows or exports counters should read them here, and not from the events.
#ifndef ANALYSIS_COUNTER_VALUES_H
#define ANALYSIS_COUNTER_VALUES_H

#include "timeline/trace.h"

struct counter_value {
    uint32_t name;
    double value; // NaN for null
};

struct dispatch_values {
    const struct event *about; // its time, track, correlation and sizes; LABEL is the kernel
    int64_t number;
    const struct counter_value *values;
    size_t count;
};

typedef bool (*dispatch_visitor)(void *context, const struct dispatch_values *dispatch);
// Dispatches come by process, then by number, until `visit` fails.
bool counter_values_visit(struct trace *trace, dispatch_visitor visit, void *context);

#endif
