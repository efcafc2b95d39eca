// Reads the buffers that CUPTI holds back.
//
// One kernel that hangs keeps its whole buffer from being delivered, with the results of all the work around it. A
// forced flush would deliver that buffer, but the work still running would then never get its times. The memory is
// ours, though, and CUPTI completes each record where it lies. So we read a copy: records that have their times go into
// the trace now and are passed over at delivery, and each stream's oldest that has none is its overdue work.
//
// NVIDIA does not promise what a held buffer shows. So a record is taken only if its times are possible and were the
// same at the look before. Delivery checks what we saw, and a difference ends the looking for good.
#ifndef INJECT_CUDA_HELD_H
#define INJECT_CUDA_HELD_H

#include "inject/cuda/libraries.h"

// What has been seen of one buffer.
struct held_buffer;

#pragma GCC visibility push(hidden)

void cuda_held_start(void);
bool cuda_held_may_look(void);

// Gives a new reference. `*held` starts as NULL, and keeps one more for cuda_held_deliver(). NULL when out of memory.
struct held_buffer *cuda_held_share(struct held_buffer **held);

// For the helper thread, just after a flush: each buffer's copy, the oldest first, and then the end of the look. It
// gives up the reference.
void cuda_held_look(struct held_buffer *held, uint8_t *copy, size_t size);
void cuda_held_end_look(void);

// Reads what was not read early, and gives up the reference. `held` is NULL for a buffer that was never looked at.
void cuda_held_deliver(struct held_buffer *held, uint8_t *records, size_t used, bool cuts_work_short);

#pragma GCC visibility pop

#endif
