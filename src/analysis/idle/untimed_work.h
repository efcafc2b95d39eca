// The device sweep's entries that are not timed work: batches, work that has no times, and whatever shows that such
// work has ended.
#ifndef ANALYSIS_IDLE_UNTIMED_WORK_H
#define ANALYSIS_IDLE_UNTIMED_WORK_H

#include "analysis/idle/device_work.h"

// Adds each as a struct device_work, keyed by its device's place in the breakdown, its start and its end.
// `places` has each device's place, plus one.
bool untimed_work_find(struct trace *trace, const size_t *places, struct sorter *entries);

#endif
