// Extensions that make buffers, or move the data of buffers, pipes and programs' variables.
#include "inject/opencl/extensions.h"
#include "inject/opencl/memory.h"
#include "inject/opencl/transfers.h"

// CL_MEM_LOCATION_HOST_NV
#define NVIDIA_ON_HOST 1

static cl_mem create_for_intel(const struct closure *call, cl_context context, const cl_ulong *properties,
                               cl_mem_flags flags, size_t size, void *host, cl_int *status_out)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = CL_SUCCESS;
    cl_mem buffer = REAL(cl_mem, cl_context, const cl_ulong *, cl_mem_flags, size_t, void *,
                         cl_int *)(context, properties, flags, size, host, &status);
    if (call_end_into(status, status_out))
        memory_add_object(context, buffer, memory_buffer_kind(flags));
    return buffer;
}

static cl_mem create_for_nvidia(const struct closure *call, cl_context context, cl_mem_flags flags,
                                cl_bitfield nvidia_flags, size_t size, void *host, cl_int *status_out)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = CL_SUCCESS;
    cl_mem buffer = REAL(cl_mem, cl_context, cl_mem_flags, cl_bitfield, size_t, void *,
                         cl_int *)(context, flags, nvidia_flags, size, host, &status);
    if (call_end_into(status, status_out))
        memory_add_object(context, buffer, nvidia_flags & NVIDIA_ON_HOST ? MEMORY_PINNED : memory_buffer_kind(flags));
    return buffer;
}

static cl_int migrate(const struct closure *call, cl_command_queue queue, cl_uint count, const cl_mem *objects,
                      cl_mem_migration_flags flags, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(CL_FALSE);
    if (command_accepted(&command,
                         REAL(cl_int, cl_command_queue, cl_uint, const cl_mem *, cl_mem_migration_flags,
                              WAIT_TYPES)(queue, count, objects, flags, wait_count, waits, command.event_out)))
        transfer_objects(&command, flags, count, objects);
    return command.status;
}

static void transfer_with_device(struct command *command, bool reads, const void *host, int64_t bytes)
{
    if (reads)
        transfer_read(command, MEMORY_DEVICE, host, bytes);
    else
        transfer_write(command, host, MEMORY_DEVICE, bytes);
}

static cl_int use_pipe(const struct closure *call, bool reads, cl_command_queue queue, cl_program program,
                       const char *name, cl_bool blocking, void *host, size_t size, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(blocking);
    cl_int status = REAL(cl_int, cl_command_queue, cl_program, const char *, cl_bool, void *, size_t,
                         WAIT_TYPES)(queue, program, name, blocking, host, size, wait_count, waits, command.event_out);
    if (command_accepted(&command, status))
        transfer_with_device(&command, reads, host, (int64_t)size);
    return status;
}

static cl_int read_pipe(const struct closure *call, cl_command_queue queue, cl_program program, const char *name,
                        cl_bool blocking, void *host, size_t size, WAIT_PARAMETERS)
{
    return use_pipe(call, true, queue, program, name, blocking, host, size, wait_count, waits, event);
}

static cl_int write_pipe(const struct closure *call, cl_command_queue queue, cl_program program, const char *name,
                         cl_bool blocking, void *host, size_t size, WAIT_PARAMETERS)
{
    return use_pipe(call, false, queue, program, name, blocking, host, size, wait_count, waits, event);
}

// For SYCL's device globals.
static cl_int access_variable(const struct closure *call, bool reads, cl_command_queue queue, cl_program program,
                              const char *name, cl_bool blocking, size_t size, size_t offset, void *host,
                              WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(blocking);
    cl_int status =
        REAL(cl_int, cl_command_queue, cl_program, const char *, cl_bool, size_t, size_t, void *,
             WAIT_TYPES)(queue, program, name, blocking, size, offset, host, wait_count, waits, command.event_out);
    if (command_accepted(&command, status))
        transfer_with_device(&command, reads, host, (int64_t)size);
    return status;
}

static cl_int read_variable(const struct closure *call, cl_command_queue queue, cl_program program, const char *name,
                            cl_bool blocking, size_t size, size_t offset, void *host, WAIT_PARAMETERS)
{
    return access_variable(call, true, queue, program, name, blocking, size, offset, host, wait_count, waits, event);
}

static cl_int write_variable(const struct closure *call, cl_command_queue queue, cl_program program, const char *name,
                             cl_bool blocking, size_t size, size_t offset, void *host, WAIT_PARAMETERS)
{
    return access_variable(call, false, queue, program, name, blocking, size, offset, host, wait_count, waits, event);
}

static cl_int generate_mipmap(const struct closure *call, cl_command_queue queue, cl_mem from, cl_mem to,
                              cl_uint filter, const size_t *layers, const size_t *levels, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(CL_FALSE);
    if (command_accepted(&command, REAL(cl_int, cl_command_queue, cl_mem, cl_mem, cl_uint, const size_t *,
                                        const size_t *, WAIT_TYPES)(queue, from, to, filter, layers, levels, wait_count,
                                                                    waits, command.event_out))) {
        command_describe(&command, EVENT_KERNEL, recorder_name("Generate mipmap"));
        command_submit(&command);
    }
    return command.status;
}

struct extension memory_extensions[] = {
    EXTENSION(clCreateBufferWithPropertiesINTEL, create_for_intel, FLAG_ALLOCATES),
    EXTENSION(clCreateBufferNV, create_for_nvidia, FLAG_ALLOCATES),
    EXTENSION(clEnqueueMigrateMemObjectEXT, migrate, FLAG_LAUNCHES),
    EXTENSION(clEnqueueReadHostPipeINTEL, read_pipe, FLAG_LAUNCHES),
    EXTENSION(clEnqueueWriteHostPipeINTEL, write_pipe, FLAG_LAUNCHES),
    EXTENSION(clEnqueueReadGlobalVariableINTEL, read_variable, FLAG_LAUNCHES),
    EXTENSION(clEnqueueWriteGlobalVariableINTEL, write_variable, FLAG_LAUNCHES),
    EXTENSION(clEnqueueGenerateMipmapIMG, generate_mipmap, FLAG_LAUNCHES),
    {0},
};
