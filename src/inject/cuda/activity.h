// Turns CUPTI's activity records into events.
#ifndef INJECT_CUDA_ACTIVITY_H
#define INJECT_CUDA_ACTIVITY_H

#include "inject/cuda/libraries.h"

// What the records of kernels, copies and fills have in common.
struct cuda_work {
    uint64_t start, end; // `end` is 0 until the work has ended
    uint64_t serial;     // tells apart the work of one launch
    uint64_t node;       // of a graph, or 0
    uint32_t device, context, stream, correlation;
    const char *name;
};

// Says which records of a buffer to read. `index` counts them from 0.
struct record_filter {
    bool (*admits)(void *context, size_t index, const CUpti_Activity *record);
    void *context;
};

#pragma GCC visibility push(hidden)

void cuda_activity_start(bool has_system_thread_ids);
// False for a record of any other kind.
bool cuda_activity_work(const CUpti_Activity *record, struct cuda_work *work);
// With `cuts_work_short`, CUPTI was made to hand over the records of work that is still running. `filter` may be NULL.
void cuda_activity_read(uint8_t *records, size_t size, bool cuts_work_short, const struct record_filter *filter);
// For a copy of a buffer that CUPTI is still filling, where a record that cannot be read is only the end.
void cuda_activity_read_early(uint8_t *records, size_t size, const struct record_filter *filter);

#pragma GCC visibility pop

#endif
