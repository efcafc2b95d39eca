// Which functions and ranges wait for other ranks, and how.
#ifndef DIALECT_RANK_WAITS_H
#define DIALECT_RANK_WAITS_H

#include "schema/args.h"

// Of several that a rank is in at once, the later says more.
enum rank_wait {
    RANK_WAIT_NONE,
    RANK_WAIT_SHUTDOWN, // a healthy job's ranks wait there for as long as one has work left
    RANK_WAIT_MESSAGE,  // or a request, which could be anything
    RANK_WAIT_ROOTED,   // a collective that a rank may leave before another comes
    RANK_WAIT_COLLECTIVE,
};

// A native function's name has no arguments.
enum rank_wait rank_wait_of_function(struct bytes name, struct bytes file, bool is_python);
enum rank_wait rank_wait_of_range(struct bytes name);
// Takes a set of enum nccl_operation, which is empty where unknown.
enum rank_wait rank_wait_of_operations(unsigned operations);
// MPI_Bcast for PMPI_Bcast, which is the same function.
struct bytes rank_wait_plain_name(struct bytes name);

bool module_is_mpi(struct bytes path);

#endif
