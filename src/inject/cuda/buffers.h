// Lends CUPTI the buffers that it writes device records into, and gets them back in good time.
#ifndef INJECT_CUDA_BUFFERS_H
#define INJECT_CUDA_BUFFERS_H

#include "inject/cuda/libraries.h"

#define CUDA_EXIT_WAIT_NS INT64_C(1000000000)

#pragma GCC visibility push(hidden)

CUptiResult cuda_buffers_start(void);
// Leaves CUPTI as another client expects to find it.
void cuda_buffers_stop(void);

// A call has begun that may queue device work, and then wait for it.
void cuda_buffers_expect_call(void);
// A call may have queued device work.
void cuda_buffers_expect_work(void);
// Whether some of that work has yet to be delivered.
bool cuda_buffers_hold_work(void);
// The program has waited for the device. Flushes, unless flushing has used up its share of the time.
void cuda_buffers_flush_if_cheap(void);
// Delivers the buffers whose records are all complete.
void cuda_buffers_flush(void);
// Waits for running work, then delivers everything. False if some had not ended.
bool cuda_buffers_drain(int64_t wait_ns);

// Records the time since `began_ticks` as taken from the calling thread.
void cuda_record_overhead(const char *name, uint64_t began_ticks);

#pragma GCC visibility pop

#endif
