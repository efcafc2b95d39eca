#include "inject/opencl/counters/arguments.h"

#include "inject/opencl/counters/interpose.h"
#include "inject/opencl/memory.h"
#include "inject/opencl/state.h"

#include <stdlib.h>

enum printing {
    PRINTING_UNKNOWN,
    PRINTS,
    PRINTS_NOT,
};

struct argument {
    void *handle; // what the value would be, were it a memory object
    bool is_svm;
};

struct kernel_arguments {
    bool reaches_svm; // other than through an argument
    enum printing printing;
    size_t count;
    struct argument list[];
};

static cl_icd_dispatch beneath;
// Under the state lock.
static struct handle_map kernels, sub_buffers;
static _Atomic bool has_svm_atomics, missed_a_change;

static size_t size_for(size_t count)
{
    return sizeof(struct kernel_arguments) + count * sizeof(struct argument);
}

// With the lock held. NULL when memory runs out.
static struct kernel_arguments *entry_with_room(cl_kernel kernel, size_t count)
{
    struct kernel_arguments *old = handle_map_get(&kernels, kernel);
    if (old && old->count >= count)
        return old;
    struct kernel_arguments *entry = calloc(1, size_for(count));
    if (entry && old)
        memcpy(entry, old, size_for(old->count));
    free(handle_map_take(&kernels, kernel));
    if (entry && handle_map_put(&kernels, kernel, entry)) {
        entry->count = count;
        return entry;
    }
    free(entry);
    missed_a_change = true;
    return NULL;
}

static struct kernel_arguments *copy_entry(cl_kernel kernel)
{
    state_lock();
    const struct kernel_arguments *entry = entry_with_room(kernel, 0);
    struct kernel_arguments *copy = entry ? malloc(size_for(entry->count)) : NULL;
    if (copy)
        memcpy(copy, entry, size_for(entry->count));
    state_unlock();
    return copy;
}

// `entry` may be NULL. A new kernel may have the handle of an old one.
static void replace_entry(cl_kernel kernel, struct kernel_arguments *entry)
{
    state_lock();
    free(handle_map_take(&kernels, kernel));
    if (entry && !handle_map_put(&kernels, kernel, entry)) {
        free(entry);
        missed_a_change = true;
    }
    state_unlock();
}

// ---- The calls that we watch

static cl_int note_argument(cl_int status, cl_kernel kernel, cl_uint index, struct argument argument)
{
    KEEP_ERRNO;
    state_lock();
    struct kernel_arguments *entry = status == CL_SUCCESS ? entry_with_room(kernel, (size_t)index + 1) : NULL;
    if (entry)
        entry->list[index] = argument;
    state_unlock();
    return status;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    struct argument argument = {0};
    cl_int status = beneath.clSetKernelArg(kernel, index, size, value);
    if (status == CL_SUCCESS && value && size == sizeof(cl_mem))
        memcpy((void *)&argument.handle, value, size);
    return note_argument(status, kernel, index, argument);
}

cl_int arguments_note_address(cl_int status, cl_kernel kernel, cl_uint index, const void *address)
{
    return note_argument(status, kernel, index, (struct argument){.is_svm = address != NULL});
}

static cl_int set_svm_argument(cl_kernel kernel, cl_uint index, const void *address)
{
    return arguments_note_address(beneath.clSetKernelArgSVMPointer(kernel, index, address), kernel, index, address);
}

static cl_int set_execution_info(cl_kernel kernel, cl_kernel_exec_info what, size_t size, const void *value)
{
    cl_int status = beneath.clSetKernelExecInfo(kernel, what, size, value);
    KEEP_ERRNO;
    state_lock();
    struct kernel_arguments *entry = status == CL_SUCCESS ? entry_with_room(kernel, 0) : NULL;
    if (entry)
        entry->reaches_svm = true;
    state_unlock();
    return status;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status)
{
    cl_kernel kernel = beneath.clCreateKernel(program, name, status);
    if (kernel)
        replace_entry(kernel, NULL);
    return kernel;
}

static cl_int create_kernels(cl_program program, cl_uint room, cl_kernel *created, cl_uint *count_out)
{
    cl_uint count = 0;
    cl_int status = beneath.clCreateKernelsInProgram(program, room, created, count_out ? count_out : &count);
    count = status == CL_SUCCESS && count_out ? *count_out : count;
    for (cl_uint i = 0; status == CL_SUCCESS && created && i < count && i < room; i++)
        replace_entry(created[i], NULL);
    return status;
}

static cl_kernel clone_kernel(cl_kernel original, cl_int *status)
{
    cl_kernel kernel = beneath.clCloneKernel(original, status);
    KEEP_ERRNO;
    struct kernel_arguments *entry = kernel ? copy_entry(original) : NULL;
    if (entry)
        replace_entry(kernel, entry);
    else if (kernel)
        missed_a_change = true;
    return kernel;
}

static cl_int release_kernel(cl_kernel kernel)
{
    cl_uint references = 0;
    if (kernel && !beneath.clGetKernelInfo(kernel, CL_KERNEL_REFERENCE_COUNT, sizeof references, &references, NULL) &&
        references == 1)
        replace_entry(kernel, NULL);
    return beneath.clReleaseKernel(kernel);
}

static void CL_CALLBACK forget_sub_buffer(cl_mem buffer, void *unused)
{
    (void)unused;
    state_lock();
    handle_map_take(&sub_buffers, buffer);
    state_unlock();
}

static cl_mem create_sub_buffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                                cl_int *status)
{
    cl_mem buffer = beneath.clCreateSubBuffer(whole, flags, type, region, status);
    if (!buffer)
        return NULL;
    KEEP_ERRNO;
    bool is_followed = beneath.clSetMemObjectDestructorCallback(buffer, forget_sub_buffer, NULL) == CL_SUCCESS;
    state_lock();
    if (!is_followed || !handle_map_put(&sub_buffers, buffer, buffer))
        missed_a_change = true;
    state_unlock();
    return buffer;
}

static void *allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    if (flags & CL_MEM_SVM_ATOMICS)
        has_svm_atomics = true;
    return beneath.clSVMAlloc(context, flags, size, alignment);
}

void arguments_watch(void)
{
    beneath = driver;
    INTERPOSE(clSetKernelArg, set_argument);
    INTERPOSE(clSetKernelArgSVMPointer, set_svm_argument);
    INTERPOSE(clSetKernelExecInfo, set_execution_info);
    INTERPOSE(clCreateKernel, create_kernel);
    INTERPOSE(clCreateKernelsInProgram, create_kernels);
    INTERPOSE(clCloneKernel, clone_kernel);
    INTERPOSE(clReleaseKernel, release_kernel);
    INTERPOSE(clCreateSubBuffer, create_sub_buffer);
    INTERPOSE(clSVMAlloc, allocate_svm);
}

// ---- Effects

static bool mentions_printf(const char *text, size_t size)
{
    return memmem(text, size, "printf", strlen("printf")) != NULL;
}

static bool binaries_mention_printf(cl_program program)
{
    size_t sizes[16], size = 0;
    char *binaries[16] = {0};
    bool found = driver.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &size) != CL_SUCCESS;
    size_t count = found ? 0 : size / sizeof *sizes;
    for (size_t i = 0; i < count; i++) {
        binaries[i] = calloc(sizes[i] + 1, 1);
        found = found || !binaries[i];
    }
    found = found ||
            driver.clGetProgramInfo(program, CL_PROGRAM_BINARIES, count * sizeof *binaries, (void *)binaries, NULL);
    for (size_t i = 0; i < count; i++) {
        found = found || mentions_printf(binaries[i], sizes[i]);
        free(binaries[i]);
    }
    return found;
}

// Where we cannot tell, it may.
static bool may_print(cl_program program)
{
    size_t size = 0;
    if (driver.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size) != CL_SUCCESS || size <= 1)
        return binaries_mention_printf(program);
    char *source = malloc(size);
    bool found = !source || driver.clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL) != CL_SUCCESS ||
                 mentions_printf(source, size) ||
                 (memmem(source, size, "include", strlen("include")) && binaries_mention_printf(program));
    free(source);
    return found;
}

static const char *program_hazard(cl_kernel kernel, cl_device_id device, enum printing printing)
{
    cl_program program = NULL;
    size_t variable_bytes = 0;
    if (driver.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), (void *)&program, NULL) != CL_SUCCESS)
        return "has no program that we can look at";
    if (printing == PRINTING_UNKNOWN) {
        printing = may_print(program) ? PRINTS : PRINTS_NOT;
        state_lock();
        struct kernel_arguments *entry = handle_map_get(&kernels, kernel);
        if (entry)
            entry->printing = printing;
        state_unlock();
    }
    if (printing == PRINTS)
        return "may call printf, whose output a replay would repeat";
    driver.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, sizeof variable_bytes,
                                 &variable_bytes, NULL);
    return variable_bytes ? "may change its program's global variables, which cannot be saved" : NULL;
}

static bool is_memory_object(const void *handle)
{
    state_lock();
    bool is_sub_buffer = handle_map_get(&sub_buffers, handle) != NULL;
    state_unlock();
    return is_sub_buffer || memory_is_object(handle);
}

static const char *add_argument(cl_kernel kernel, cl_uint index, void *handle, struct written_objects *written)
{
    if (!is_memory_object(handle)) {
        cl_kernel_arg_address_qualifier space = CL_KERNEL_ARG_ADDRESS_PRIVATE;
        driver.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL);
        return space == CL_KERNEL_ARG_ADDRESS_GLOBAL ? "takes memory from another API, which cannot be saved" : NULL;
    }
    cl_mem_flags flags = 0;
    cl_mem_object_type type = 0;
    driver.clGetMemObjectInfo(handle, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
    driver.clGetMemObjectInfo(handle, CL_MEM_TYPE, sizeof type, &type, NULL);
    if (type == CL_MEM_OBJECT_PIPE)
        return "uses a pipe, which cannot be saved";
    if (!(flags & CL_MEM_READ_ONLY))
        written->objects[written->count++] = handle;
    return NULL;
}

static bool uses_svm(const struct kernel_arguments *entry)
{
    bool found = entry->reaches_svm;
    for (size_t i = 0; i < entry->count; i++)
        found = found || entry->list[i].is_svm;
    return found;
}

const char *arguments_written(cl_kernel kernel, cl_device_id device, struct written_objects *written)
{
    struct kernel_arguments *entry = copy_entry(kernel);
    written->objects = entry ? (cl_mem *)calloc(entry->count + 1, sizeof(cl_mem)) : NULL;
    const char *hazard = NULL;
    if (!written->objects || missed_a_change)
        hazard = "has arguments that there was no memory to follow";
    else if (uses_svm(entry))
        hazard = "uses shared virtual memory or USM, where pointers can lead anywhere";
    else
        hazard = program_hazard(kernel, device, entry->printing);
    for (cl_uint i = 0; !hazard && i < entry->count; i++)
        if (entry->list[i].handle)
            hazard = add_argument(kernel, i, entry->list[i].handle, written);
    free(entry);
    return hazard;
}

bool arguments_talk_to_host(cl_kernel kernel)
{
    state_lock();
    const struct kernel_arguments *entry = handle_map_get(&kernels, kernel);
    bool talks = has_svm_atomics && entry && uses_svm(entry);
    state_unlock();
    return talks;
}
