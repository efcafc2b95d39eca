// What the back end remembers about OpenCL objects lives in handle maps, under one lock.
//
// The lock is never held across a call to the driver or the dynamic loader: both run the program's code, which may
// call us again. The recorder is never called under it either, so it has no place in any lock order.
#ifndef INJECT_OPENCL_STATE_H
#define INJECT_OPENCL_STATE_H

#include "inject/common/handle_map.h"

void state_lock(void);
void state_unlock(void);
// Takes the lock, and puts a heap copy of the value in place of any that the handle has. Out of memory, it has none.
void state_remember(struct handle_map *map, const void *handle, const void *value, size_t size);
// Keeps a forked child from inheriting the lock in its held state. Call before first taking it.
void state_guard_forks(void);

#endif
