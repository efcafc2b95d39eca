#include "dialect/rank_waits.h"

#include "dialect/code.h"
#include "dialect/collectives.h"
#include "dialect/names.h"
#include "dialect/words.h"

// The first that fits decides.
struct rule {
    const char *words;
    enum rank_wait wait;
};

// Fortran's bindings and mpi4py call these too.
static const struct rule native_rules[] = {
    {"MPI_Finalize ncclCommDestroy ncclCommFinalize ncclCommAbort", RANK_WAIT_SHUTDOWN},
    {"MPI_Send* MPI_Ssend* MPI_Recv* MPI_Mrecv* MPI_Wait* MPI_Test* MPI_Probe MPI_Mprobe MPI_Iprobe MPI_Improbe "
     "ncclSend ncclRecv",
     RANK_WAIT_MESSAGE},
    {"MPI_Bcast* MPI_Reduce MPI_Reduce_c MPI_Gather* MPI_Scatter* MPI_Scan* MPI_Exscan* MPI_Neighbor_* ncclBroadcast "
     "ncclReduce ncclGather ncclScatter",
     RANK_WAIT_ROOTED},
    {"MPI_Barrier MPI_Allreduce* MPI_Allgather* MPI_Alltoall* MPI_Reduce_scatter* MPI_Init MPI_Init_thread "
     "MPI_Comm_split* MPI_Comm_dup* MPI_Comm_create MPI_Comm_create_group MPI_Cart_create MPI_Win_fence MPI_Win_create "
     "MPI_Win_allocate* MPI_File_open MPI_File_*_all ncclAllReduce ncclAllGather ncclReduceScatter ncclAlltoAll "
     "ncclGroupEnd ncclCommInitRank* ncclCommSplit c10d::Reducer::finalize_backward c10d::Work::wait",
     RANK_WAIT_COLLECTIVE},
};

static const struct rule pytorch_rules[] = {
    {"destroy_process_group", RANK_WAIT_SHUTDOWN},
    {"send recv send_object_list recv_object_list batch_isend_irecv", RANK_WAIT_MESSAGE},
    {"broadcast* reduce gather* scatter*", RANK_WAIT_ROOTED},
    {"all_* reduce_scatter* barrier monitored_barrier init_process_group new_group", RANK_WAIT_COLLECTIVE},
};

static const struct rule range_rules[] = {
    {"*send* *recv*", RANK_WAIT_MESSAGE},
    {"*broadcast* *:reduce *:reduce_ *:gather* *:scatter*", RANK_WAIT_ROOTED},
    // The functions of these libraries that are in no rule above wait for nobody.
    {"MPI_* ncclComm* ncclGroup* *distributed_c10d.py*", RANK_WAIT_NONE},
    {"*", RANK_WAIT_COLLECTIVE},
};

static enum rank_wait apply(const struct rule *rules, size_t count, struct bytes name)
{
    for (size_t i = 0; i < count; i++)
        if (words_match(rules[i].words, name))
            return rules[i].wait;
    return RANK_WAIT_NONE;
}

struct bytes rank_wait_plain_name(struct bytes name)
{
    // Open MPI's jumps there, and so leaves no frame of its own.
    if (bytes_are(name, "ompi_mpi_finalize"))
        return bytes_of("MPI_Finalize");
    return bytes_start_with(name, "PMPI_") ? (struct bytes){name.data + 1, name.size - 1} : name;
}

enum rank_wait rank_wait_of_function(struct bytes name, struct bytes file, bool is_python)
{
    if (!is_python)
        return apply(native_rules, COUNT_OF(native_rules), rank_wait_plain_name(name));
    return bytes_are(path_last_part(file), "distributed_c10d.py") ? apply(pytorch_rules, COUNT_OF(pytorch_rules), name)
                                                                  : RANK_WAIT_NONE;
}

enum rank_wait rank_wait_of_range(struct bytes name)
{
    enum rank_wait wait = rank_wait_of_function(name, (struct bytes){NULL, 0}, false);
    return wait || !range_waits_for_ranks(name) ? wait : apply(range_rules, COUNT_OF(range_rules), name);
}

enum rank_wait rank_wait_of_operations(unsigned operations)
{
    return operations && !(operations & ~POINT_TO_POINT) ? RANK_WAIT_MESSAGE : RANK_WAIT_COLLECTIVE;
}

bool module_is_mpi(struct bytes path)
{
    return words_match("libmpi.so* libmpi_* libmpich*", path_last_part(path));
}
