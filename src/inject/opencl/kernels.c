// Kernel launches.
#include "inject/opencl/commands.h"
#include "inject/opencl/counters/measurement.h"
#include "inject/opencl/state.h"

#include <stdlib.h>

#define RECENT_KERNELS 4

struct kernel {
    uint32_t name;
    cl_device_id device; // that the sizes are for
    int64_t private_bytes;
    int64_t local_bytes; // with the __local arguments; only in `recent`
};

// Any release forgets the kernel, so that a reused handle is never taken for it.
static struct handle_map kernels;
// Rises with each release and each __local argument. Until then a thread may go on using the last few that it found.
static _Atomic uint64_t kernels_version = 1;
static _Thread_local struct {
    uint64_t version;
    size_t found;
    cl_kernel handles[RECENT_KERNELS];
    struct kernel kernels[RECENT_KERNELS];
} recent __attribute__((tls_model("initial-exec")));

static uint32_t read_name(cl_kernel kernel)
{
    size_t size = 0;
    char *text = NULL;
    if (driver.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size) == CL_SUCCESS)
        text = calloc(size + 1, 1);
    if (text)
        driver.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, text, NULL);
    uint32_t name = recorder_name(text && *text ? text : "Unnamed kernel");
    free(text);
    return name;
}

static int64_t read_bytes(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what)
{
    cl_ulong bytes = 0;
    return driver.clGetKernelWorkGroupInfo(kernel, device, what, sizeof bytes, &bytes, NULL) ? VALUE_NULL
                                                                                             : (int64_t)bytes;
}

static struct kernel find_kernel(cl_kernel handle, cl_device_id device)
{
    state_lock();
    const struct kernel *known = handle_map_get(&kernels, handle);
    struct kernel kernel = known ? *known : (struct kernel){0};
    state_unlock();
    if (kernel.name && kernel.device == device)
        return kernel;
    kernel = (struct kernel){kernel.name ? kernel.name : read_name(handle), device,
                             read_bytes(handle, device, CL_KERNEL_PRIVATE_MEM_SIZE), VALUE_NULL};
    state_remember(&kernels, handle, &kernel, sizeof kernel);
    return kernel;
}

static const struct kernel *kernel_as_of_now(cl_kernel handle, cl_device_id device)
{
    uint64_t version = kernels_version;
    if (recent.version != version)
        recent.found = 0;
    recent.version = version;
    for (size_t i = 0; i < RECENT_KERNELS && i < recent.found; i++)
        if (recent.handles[i] == handle && recent.kernels[i].device == device)
            return &recent.kernels[i];
    size_t slot = recent.found++ % RECENT_KERNELS;
    recent.handles[slot] = handle;
    recent.kernels[slot] = find_kernel(handle, device);
    recent.kernels[slot].local_bytes = read_bytes(handle, device, CL_KERNEL_LOCAL_MEM_SIZE);
    return &recent.kernels[slot];
}

// The driver has yet to accept the handle, so nothing is remembered of it.
static __attribute__((noinline)) uint32_t look_up_name(cl_kernel handle)
{
    KEEP_ERRNO;
    state_lock();
    const struct kernel *known = handle_map_get(&kernels, handle);
    uint32_t name = known ? known->name : 0;
    state_unlock();
    return name ? name : read_name(handle);
}

// Some drivers, such as PoCL's basic one, run a kernel inside its call.
static void expect_kernel(struct command *command, cl_kernel handle)
{
    if (!command_is_timed(command) || !handle)
        return;
    uint32_t name = 0;
    for (size_t i = 0; !name && i < RECENT_KERNELS && i < recent.found && recent.version == kernels_version; i++)
        name = recent.handles[i] == handle ? recent.kernels[i].name : 0;
    command_expect(command, name ? name : look_up_name(handle));
}

static void set_sizes(struct event *work, enum column first, cl_uint dimensions, const size_t *sizes)
{
    for (cl_uint i = 0; sizes && i < 3; i++)
        event_set(work, first + i, i < dimensions ? (int64_t)sizes[i] : 1);
}

static void submit_kernel(struct command *command, struct measurement *measurement, cl_kernel handle,
                          cl_uint dimensions, const size_t *global, const size_t *local)
{
    const struct kernel *kernel = kernel_as_of_now(handle, command->stream.device_handle);
    struct event *work = command_describe(command, EVENT_KERNEL, kernel->name);
    event_set(work, COL_FLAGS, FLAG_GRID_IN_ITEMS);
    set_sizes(work, COL_GRID_X, dimensions, global);
    set_sizes(work, COL_BLOCK_X, dimensions, local);
    event_set(work, COL_STATIC_SHARED, kernel->local_bytes);
    event_set(work, COL_PRIVATE_BYTES, kernel->private_bytes);
    if (UNLIKELY(measurement))
        measurement_end(measurement, &command->submission);
    command_submit(command);
}

cl_int traced_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                                     const size_t *global, const size_t *local, cl_uint wait_count,
                                     const cl_event *waits, cl_event *event)
{
    struct measurement *measurement = NULL;
    if (UNLIKELY(measurements_are_on))
        measurement = measurement_begin(
            &(struct kernel_launch){queue, kernel, dimensions, offset, global, local, {wait_count, waits}});
    BEGIN_COMMAND(clEnqueueNDRangeKernel, CL_FALSE);
    expect_kernel(&command, kernel);
    if (command_accepted(&command, driver.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                                 wait_count, waits, command.event_out)))
        submit_kernel(&command, measurement, kernel, dimensions, global, local);
    else if (measurement)
        measurement_end(measurement, NULL);
    return command.status;
}

cl_int traced_clEnqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count, const cl_event *waits,
                            cl_event *event)
{
    static const size_t one = 1;
    struct measurement *measurement = NULL;
    if (UNLIKELY(measurements_are_on))
        measurement =
            measurement_begin(&(struct kernel_launch){queue, kernel, 1, NULL, &one, &one, {wait_count, waits}});
    BEGIN_COMMAND(clEnqueueTask, CL_FALSE);
    expect_kernel(&command, kernel);
    if (command_accepted(&command, driver.clEnqueueTask(queue, kernel, wait_count, waits, command.event_out)))
        submit_kernel(&command, measurement, kernel, 1, &one, &one);
    else if (measurement)
        measurement_end(measurement, NULL);
    return command.status;
}

cl_int traced_clEnqueueNativeKernel(cl_command_queue queue, void(CL_CALLBACK *function)(void *), void *arguments,
                                    size_t size, cl_uint buffer_count, const cl_mem *buffers, const void **places,
                                    cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    static _Atomic uint32_t name;
    BEGIN_COMMAND(clEnqueueNativeKernel, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueNativeKernel(queue, function, arguments, size, buffer_count, buffers,
                                                                places, wait_count, waits, command.event_out))) {
        command_describe(&command, EVENT_KERNEL, cached_name(&name, "Native kernel"));
        command_submit(&command);
    }
    return command.status;
}

static struct call_site set_argument_site = CALL_SITE(clSetKernelArg, 0);

static __attribute__((noinline)) cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    recorder_call_begin(&set_argument_site);
    return call_end(driver.clSetKernelArg(kernel, index, size, value));
}

// While paused, this is little more than a jump to the driver. A __local argument has a size and no value.
cl_int traced_clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    if (UNLIKELY(!value))
        kernels_version++;
    return UNLIKELY(recorder_ignores_call(&set_argument_site)) ? driver.clSetKernelArg(kernel, index, size, value)
                                                               : set_argument(kernel, index, size, value);
}

cl_int traced_clReleaseKernel(cl_kernel kernel)
{
    kernels_version++;
    state_lock();
    free(handle_map_take(&kernels, kernel));
    state_unlock();
    BEGIN_CALL(clReleaseKernel, 0);
    return call_end(driver.clReleaseKernel(kernel));
}
