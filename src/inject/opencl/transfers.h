// Each describes an accepted command as a transfer, and submits it.
#ifndef INJECT_OPENCL_TRANSFERS_H
#define INJECT_OPENCL_TRANSFERS_H

#include "inject/opencl/commands.h"

void transfer_read(struct command *command, enum memory_kind from, const void *to, int64_t bytes);
void transfer_write(struct command *command, const void *from, enum memory_kind to, int64_t bytes);
// The direction follows from what is allocated at each address.
void transfer_between(struct command *command, const void *from, const void *to, int64_t bytes);
void transfer_fill(struct command *command, int64_t bytes);
void transfer_map(struct command *command, enum memory_kind kind, cl_map_flags flags, const void *address,
                  int64_t bytes);
void transfer_unmap(struct command *command, const void *address);
void transfer_migration(struct command *command, cl_mem_migration_flags flags, int64_t bytes);
void transfer_objects(struct command *command, cl_mem_migration_flags flags, cl_uint count, const cl_mem *objects);

// Before the call that transfer_between() will describe. See command_expect().
void transfer_expect_between(struct command *command, const void *from, const void *to);

#endif
