// Intel's unified shared memory, through which SYCL allocates and copies. Arm's extension for shared virtual memory
// has the same copy and fill.
#include "inject/opencl/counters/arguments.h"
#include "inject/opencl/counters/measurement.h"
#include "inject/opencl/counters/quiet.h"
#include "inject/opencl/extensions.h"
#include "inject/opencl/memory.h"
#include "inject/opencl/transfers.h"

// ---- Allocations

static void add_region(const struct region *region)
{
    memory_allocated(region);
    if (region->kind != MEMORY_DEVICE)
        quiet_expect_shared_memory();
}

static void *allocate_on_host(const struct closure *call, cl_context context, const cl_ulong *properties, size_t size,
                              cl_uint alignment, cl_int *status_out)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = CL_SUCCESS;
    void *address = REAL(void *, cl_context, const cl_ulong *, size_t, cl_uint, cl_int *)(context, properties, size,
                                                                                          alignment, &status);
    if (call_end_into(status, status_out))
        add_region(&(struct region){"Host USM", MEMORY_PINNED, address, size, context, NULL});
    return address;
}

// Fills in the region's address.
static void *allocate_for_device(const struct closure *call, struct region region, const cl_ulong *properties,
                                 cl_uint alignment, cl_int *status_out)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = CL_SUCCESS;
    region.address = REAL(void *, cl_context, cl_device_id, const cl_ulong *, size_t, cl_uint,
                          cl_int *)(region.context, region.device, properties, region.size, alignment, &status);
    if (call_end_into(status, status_out))
        add_region(&region);
    return region.address;
}

static void *allocate_on_device(const struct closure *call, cl_context context, cl_device_id device,
                                const cl_ulong *properties, size_t size, cl_uint alignment, cl_int *status_out)
{
    return allocate_for_device(call, (struct region){"Device USM", MEMORY_DEVICE, NULL, size, context, device},
                               properties, alignment, status_out);
}

static void *allocate_shared(const struct closure *call, cl_context context, cl_device_id device,
                             const cl_ulong *properties, size_t size, cl_uint alignment, cl_int *status_out)
{
    return allocate_for_device(call, (struct region){"Shared USM", MEMORY_MANAGED, NULL, size, context, device},
                               properties, alignment, status_out);
}

static cl_int free_now(const struct closure *call, cl_context context, void *address)
{
    memory_freed(address);
    BEGIN_EXTENSION_CALL();
    return call_end(REAL(cl_int, cl_context, void *)(context, address));
}

static cl_int free_when_unused(const struct closure *call, cl_context context, void *address)
{
    cl_int status = free_now(call, context, address);
    collector_sweep();
    return status;
}

static cl_int set_argument(const struct closure *call, cl_kernel kernel, cl_uint index, word address)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = call_end(REAL(cl_int, cl_kernel, cl_uint, word)(kernel, index, address));
    if (UNLIKELY(measurements_are_on))
        arguments_note_address(status, kernel, index, (const void *)address);
    return status;
}

// ---- Transfers

static cl_int copy(const struct closure *call, cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                   size_t size, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(blocking);
    transfer_expect_between(&command, from, to);
    if (command_accepted(&command, REAL(cl_int, cl_command_queue, cl_bool, void *, const void *, size_t, WAIT_TYPES)(
                                       queue, blocking, to, from, size, wait_count, waits, command.event_out)))
        transfer_between(&command, from, to, (int64_t)size);
    return command.status;
}

static cl_int fill(const struct closure *call, cl_command_queue queue, void *address, const void *pattern,
                   size_t pattern_size, size_t size, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(CL_FALSE);
    if (command_accepted(&command,
                         REAL(cl_int, cl_command_queue, void *, const void *, size_t, size_t, WAIT_TYPES)(
                             queue, address, pattern, pattern_size, size, wait_count, waits, command.event_out)))
        transfer_fill(&command, (int64_t)size);
    return command.status;
}

static cl_int set_bytes(const struct closure *call, cl_command_queue queue, void *address, cl_int value, size_t size,
                        WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(CL_FALSE);
    if (command_accepted(&command, REAL(cl_int, cl_command_queue, void *, cl_int, size_t,
                                        WAIT_TYPES)(queue, address, value, size, wait_count, waits, command.event_out)))
        transfer_fill(&command, (int64_t)size);
    return command.status;
}

static cl_int migrate(const struct closure *call, cl_command_queue queue, const void *address, size_t size,
                      cl_mem_migration_flags flags, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(CL_FALSE);
    if (command_accepted(&command, REAL(cl_int, cl_command_queue, const void *, size_t, cl_mem_migration_flags,
                                        WAIT_TYPES)(queue, address, size, flags, wait_count, waits, command.event_out)))
        transfer_migration(&command, flags, (int64_t)size);
    return command.status;
}

// Advice moves no data, so it is only a call.
static cl_int advise(const struct closure *call, cl_command_queue queue, const void *address, size_t size,
                     cl_uint advice, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = REAL(cl_int, cl_command_queue, const void *, size_t, cl_uint,
                         WAIT_TYPES)(queue, address, size, advice, wait_count, waits, event);
    return command_end_barrier(status, queue, wait_count, waits);
}

// ---- Arm's shared virtual memory

static void *allocate_svm(const struct closure *call, cl_context context, cl_bitfield flags, size_t size,
                          cl_uint alignment)
{
    BEGIN_EXTENSION_CALL();
    return memory_end_svm_allocation(
        context, REAL(void *, cl_context, cl_bitfield, size_t, cl_uint)(context, flags, size, alignment), size);
}

static void free_svm(const struct closure *call, cl_context context, void *address)
{
    memory_freed(address);
    BEGIN_EXTENSION_CALL();
    REAL(void, cl_context, void *)(context, address);
    recorder_call_end();
}

static cl_int free_svm_later(const struct closure *call, cl_command_queue queue, cl_uint count, void *addresses[],
                             void *free_function, void *data, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_CALL();
    cl_int status = call_end(REAL(cl_int, cl_command_queue, cl_uint, void **, void *, void *,
                                  WAIT_TYPES)(queue, count, addresses, free_function, data, wait_count, waits, event));
    for (cl_uint i = 0; status == CL_SUCCESS && !free_function && i < count; i++)
        memory_freed(addresses[i]);
    return status;
}

static cl_int map_svm(const struct closure *call, cl_command_queue queue, cl_bool blocking, cl_map_flags flags,
                      void *address, size_t size, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(blocking);
    if (command_accepted(&command, REAL(cl_int, cl_command_queue, cl_bool, cl_map_flags, void *, size_t, WAIT_TYPES)(
                                       queue, blocking, flags, address, size, wait_count, waits, command.event_out)))
        transfer_map(&command, MEMORY_MANAGED, flags, address, (int64_t)size);
    return command.status;
}

static cl_int unmap_svm(const struct closure *call, cl_command_queue queue, void *address, WAIT_PARAMETERS)
{
    BEGIN_EXTENSION_COMMAND(CL_FALSE);
    if (command_accepted(&command, REAL(cl_int, cl_command_queue, void *, WAIT_TYPES)(queue, address, wait_count, waits,
                                                                                      command.event_out)))
        transfer_unmap(&command, address);
    return command.status;
}

struct extension usm_extensions[] = {
    EXTENSION(clHostMemAllocINTEL, allocate_on_host, FLAG_ALLOCATES),
    EXTENSION(clDeviceMemAllocINTEL, allocate_on_device, FLAG_ALLOCATES),
    EXTENSION(clSharedMemAllocINTEL, allocate_shared, FLAG_ALLOCATES),
    EXTENSION(clMemFreeINTEL, free_now, FLAG_ALLOCATES),
    EXTENSION(clMemBlockingFreeINTEL, free_when_unused, FLAG_ALLOCATES),
    EXTENSION(clGetMemAllocInfoINTEL, extension_plain_call, 0),
    EXTENSION(clSetKernelArgMemPointerINTEL, set_argument, 0),
    EXTENSION(clSetKernelArgDevicePointerEXT, set_argument, 0),
    EXTENSION(clEnqueueMemcpyINTEL, copy, FLAG_LAUNCHES),
    EXTENSION(clEnqueueMemFillINTEL, fill, FLAG_LAUNCHES),
    EXTENSION(clEnqueueMemsetINTEL, set_bytes, FLAG_LAUNCHES),
    EXTENSION(clEnqueueMigrateMemINTEL, migrate, FLAG_LAUNCHES),
    EXTENSION(clEnqueueMemAdviseINTEL, advise, 0),
    EXTENSION(clSVMAllocARM, allocate_svm, FLAG_ALLOCATES),
    EXTENSION(clSVMFreeARM, free_svm, FLAG_ALLOCATES),
    EXTENSION(clEnqueueSVMFreeARM, free_svm_later, FLAG_ALLOCATES),
    EXTENSION(clSetKernelArgSVMPointerARM, set_argument, 0),
    EXTENSION(clEnqueueSVMMemcpyARM, copy, FLAG_LAUNCHES),
    EXTENSION(clEnqueueSVMMemFillARM, fill, FLAG_LAUNCHES),
    EXTENSION(clEnqueueSVMMapARM, map_svm, FLAG_LAUNCHES),
    EXTENSION(clEnqueueSVMUnmapARM, unmap_svm, FLAG_LAUNCHES),
    {0},
};
