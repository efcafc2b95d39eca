// A process's rank in a job, from the variables that job launchers set.
#ifndef SPOOL_RANK_H
#define SPOOL_RANK_H

#include "schema/event.h"

#include <stdlib.h>

static inline int64_t number_in_environment(const char *name)
{
    const char *text = name ? getenv(name) : NULL;
    size_t digits = text ? strspn(text, "0123456789") : 0;
    if (digits == 0 || digits > 9 || text[digits])
        return VALUE_NULL;
    int64_t number = 0;
    while (*text)
        number = number * 10 + (*text++ - '0');
    return number;
}

// Each is VALUE_NULL where unknown.
struct place_in_job {
    int64_t rank, size;
};

// The innermost launcher comes first: torchrun or mpirun may run under srun.
static inline struct place_in_job place_from_environment(void)
{
    static const struct {
        const char *rank, *size;
    } names[] = {
        {"RANK", "WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"PMIX_RANK", NULL},
        {"PALS_RANKID", NULL},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int64_t rank = number_in_environment(names[i].rank);
        if (rank != VALUE_NULL)
            return (struct place_in_job){rank, number_in_environment(names[i].size)};
    }
    return (struct place_in_job){VALUE_NULL, VALUE_NULL};
}

// VALUE_NULL outside a job.
static inline int64_t rank_from_environment(void)
{
    return place_from_environment().rank;
}

#endif
