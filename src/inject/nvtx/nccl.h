// Follows the ranges of NCCL's domain, while paused too, for what a reader could not work out from a part of the run:
// which calls a group's kernel serves, and how many ranks a communicator has. dialect/nccl_terms.h has the results'
// keys.
#ifndef INJECT_NVTX_NCCL_H
#define INJECT_NVTX_NCCL_H

#include "inject/nvtx/payload.h"

// Each takes the range's decoded payload. `name` may be NULL.
INTERNAL void nccl_range_begins(const char *name, struct payload_args *args);
INTERNAL void nccl_range_ends(struct bytes args);

#endif
