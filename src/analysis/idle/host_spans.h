// Adds the ranges, calls, overhead and other threads' builds that the device sweep's questions touch to the sorted
// items.
#ifndef ANALYSIS_IDLE_HOST_SPANS_H
#define ANALYSIS_IDLE_HOST_SPANS_H

#include "analysis/idle/sweeps.h"

// In a call's flags, beside its own: it took far longer than calls of its name usually do.
#define CALL_IS_OUTLIER (1U << 31)
// A build says what it compiles, and its process had compiled that before, or had not.
#define CALL_BUILDS_AGAIN (1U << 30)
#define CALL_BUILDS_NEW (1U << 29)

bool host_spans_collect(struct sweeps *sweeps);

#endif
