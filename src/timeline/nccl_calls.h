// What the arguments of NCCL's ranges mean.
#ifndef TIMELINE_NCCL_CALLS_H
#define TIMELINE_NCCL_CALLS_H

#include "base/map.h"
#include "dialect/collectives.h"
#include "timeline/traffic.h"

// One collective, or all that a group's end launches. It has no padding, since it goes into scratch files.
struct nccl_call {
    int64_t number;        // a group's, in its process; else 0
    int64_t count;         // of collectives
    uint64_t communicator; // 0 where unknown
    uint32_t operations;   // a bit for each
    uint16_t is_mixed;     // of several communicators
    uint16_t may_lack_kernels;
    int64_t sizes[NCCL_OPERATION_COUNT]; // the sum of NCCL's "message sizes"; negative where unknown
};

// Each map is by communicator. A zeroed one is empty.
struct nccl_groups {
    struct map sizes;          // as NCCL stated them
    struct map split_sizes;    // as the splits of this one stated them
    struct map parents;        // of those made by a split
    struct map split_members;  // of the same: how many of their ranks the run has
    struct map ranks_seen;     // as a set, with the rank
    struct map counts_of_seen; // how many those are
};

// False if a range of this name launches no collective.
bool nccl_call_read(const char *range, struct bytes args, struct nccl_call *call);
// The share of each of the call's kernels, where it had one on each of so many `devices`. 0 says that it did not.
struct traffic nccl_call_traffic(struct catalog *catalog, const struct nccl_groups *groups,
                                 const struct nccl_call *call, int64_t devices);

// For a source other than those ranges: adds what follows from the operations, given the bytes and the group's size.
void nccl_describe(struct catalog *catalog, unsigned operations, struct traffic *traffic);

// `groups` needs freeing even after a failure.
bool nccl_groups_read(const struct catalog *catalog, struct nccl_groups *groups);
// VALUE_NULL where unknown.
int64_t nccl_group_size(const struct nccl_groups *groups, uint64_t id);
void nccl_groups_free(struct nccl_groups *groups);

#endif
