// Programs. Each call that compiles carries a hash of what it compiles, so that repeats can be told from new code.
#include "inject/common/hash.h"
#include "inject/opencl/extensions.h"
#include "inject/opencl/state.h"

#define DEVICES_MAX 64

struct program {
    uint64_t code;   // what it was made from, and its specialisation constants
    uint64_t result; // that, with what its last build added
};

// Kernels keep a program alive, so an entry stays until another program has its handle.
static struct handle_map programs;

static uint64_t hash_number(uint64_t hash, uint64_t number)
{
    return hash_more(hash, &number, sizeof number);
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? hash_more(hash, text, strlen(text) + 1) : hash_more(hash, "", 1);
}

static void remember(cl_program handle, struct program program)
{
    state_remember(&programs, handle, &program, sizeof program);
}

// A program that we did not see made is like no other.
static struct program find_program(cl_program handle)
{
    static _Atomic uint64_t strangers;
    state_lock();
    const struct program *known = handle_map_get(&programs, handle);
    uint64_t unique = known ? 0 : hash_number(HASH_START, ++strangers);
    struct program program = known ? *known : (struct program){unique, unique};
    state_unlock();
    return program;
}

static uint64_t hash_devices(uint64_t hash, cl_uint count, const cl_device_id *devices)
{
    for (cl_uint i = 0; devices && i < count; i++)
        hash = hash_number(hash, device_hash(devices[i]));
    return hash;
}

// No list stands for all of the program's devices.
static uint64_t hash_targets(uint64_t hash, cl_program program, cl_uint count, const cl_device_id *devices)
{
    KEEP_ERRNO;
    cl_device_id all[DEVICES_MAX];
    size_t size = 0;
    if (!devices && driver.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof all, all, &size) == CL_SUCCESS)
        return hash_devices(hash, (cl_uint)(size / sizeof(cl_device_id)), all);
    return hash_devices(hash, count, devices);
}

static uint64_t hash_inputs(uint64_t hash, cl_uint count, const cl_program *inputs)
{
    for (cl_uint i = 0; inputs && i < count; i++)
        hash = hash_number(hash, find_program(inputs[i]).result);
    return hash;
}

// Ends the record of a call that returned at `ticks`. Different steps on one piece of code are not repeats.
static void end_compiling(const struct call_site *site, uint64_t ticks, uint64_t hash)
{
    recorder_call_end_with(
        ticks, &(struct call_result){.correlation = VALUE_NULL, .subject = (int64_t)hash_text(hash, site->name)});
}

static cl_program end_creation(const struct call_site *site, uint64_t ticks, cl_program program, uint64_t hash)
{
    remember(program, (struct program){hash, hash});
    end_compiling(site, ticks, hash);
    return program;
}

// True after a success, whose record the caller is to end. Only then are the call's arguments known to be readable.
static bool succeeded(cl_int status, cl_int *status_out)
{
    if (status_out)
        *status_out = status;
    if (status != CL_SUCCESS)
        call_failed(status);
    return status == CL_SUCCESS;
}

// ---- Creating

cl_program traced_clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts, const size_t *sizes,
                                            cl_int *status_out)
{
    BEGIN_CALL(clCreateProgramWithSource, 0);
    cl_int status = CL_SUCCESS;
    cl_program program = driver.clCreateProgramWithSource(context, count, texts, sizes, &status);
    if (!call_end_into(status, status_out))
        return program;
    uint64_t hash = HASH_START;
    for (cl_uint i = 0; i < count; i++)
        hash = hash_more(hash, texts[i], sizes && sizes[i] ? sizes[i] : strlen(texts[i]));
    remember(program, (struct program){hash, hash});
    return program;
}

cl_program traced_clCreateProgramWithBuiltInKernels(cl_context context, cl_uint count, const cl_device_id *devices,
                                                    const char *names, cl_int *status_out)
{
    BEGIN_CALL(clCreateProgramWithBuiltInKernels, 0);
    cl_int status = CL_SUCCESS;
    cl_program program = driver.clCreateProgramWithBuiltInKernels(context, count, devices, names, &status);
    if (call_end_into(status, status_out))
        remember(program, (struct program){hash_text(HASH_START, names), hash_text(HASH_START, names)});
    return program;
}

cl_program traced_clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                            const size_t *sizes, const unsigned char **binaries, cl_int *statuses,
                                            cl_int *status_out)
{
    BEGIN_CALL(clCreateProgramWithBinary, FLAG_COMPILES);
    cl_int status = CL_SUCCESS;
    cl_program program = driver.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, &status);
    uint64_t ticks = recorder_ticks(), hash = HASH_START;
    if (!succeeded(status, status_out))
        return program;
    for (cl_uint i = 0; i < count; i++)
        hash = hash_more(hash, binaries[i], sizes[i]);
    return end_creation(&site, ticks, program, hash_targets(hash, program, count, devices));
}

static cl_program create_from_il(struct call_site *site, __typeof__(clCreateProgramWithIL) *create, cl_context context,
                                 const void *code, size_t size, cl_int *status_out)
{
    recorder_call_begin(site);
    cl_int status = CL_SUCCESS;
    cl_program program = create(context, code, size, &status);
    uint64_t ticks = recorder_ticks();
    if (!succeeded(status, status_out))
        return program;
    return end_creation(site, ticks, program, hash_targets(hash_more(HASH_START, code, size), program, 0, NULL));
}

cl_program traced_clCreateProgramWithIL(cl_context context, const void *code, size_t size, cl_int *status_out)
{
    static struct call_site site = CALL_SITE(clCreateProgramWithIL, FLAG_COMPILES);
    return create_from_il(&site, driver.clCreateProgramWithIL, context, code, size, status_out);
}

static cl_program create_from_il_extension(const struct closure *call, cl_context context, const void *code,
                                           size_t size, cl_int *status_out)
{
    return create_from_il(extension_site(call, CL_FALSE), (__typeof__(clCreateProgramWithIL) *)call->function, context,
                          code, size, status_out);
}

static cl_int set_constant(struct call_site *site, __typeof__(clSetProgramSpecializationConstant) *set,
                           cl_program handle, cl_uint id, size_t size, const void *value)
{
    recorder_call_begin(site);
    cl_int status = call_end(set(handle, id, size, value));
    if (status == CL_SUCCESS) {
        struct program program = find_program(handle);
        program.code = hash_more(hash_number(program.code, id), value, size);
        remember(handle, program);
    }
    return status;
}

cl_int traced_clSetProgramSpecializationConstant(cl_program program, cl_uint id, size_t size, const void *value)
{
    static struct call_site site = CALL_SITE(clSetProgramSpecializationConstant, 0);
    return set_constant(&site, driver.clSetProgramSpecializationConstant, program, id, size, value);
}

// Intel's SYCL run time has looked this core function up as an extension.
static cl_int set_constant_extension(const struct closure *call, cl_program program, cl_uint id, size_t size,
                                     const void *value)
{
    return set_constant(extension_site(call, CL_FALSE),
                        (__typeof__(clSetProgramSpecializationConstant) *)call->function, program, id, size, value);
}

struct extension program_extensions[] = {
    EXTENSION(clCreateProgramWithILKHR, create_from_il_extension, FLAG_COMPILES),
    EXTENSION(clSetProgramSpecializationConstant, set_constant_extension, 0),
    {0},
};

// ---- Building
//
// A build's callback may release the program before the call returns, so what needs the handle is done beforehand.

static uint64_t plan_build(cl_program handle, cl_uint count, const cl_device_id *devices, uint64_t settings)
{
    struct program program = find_program(handle);
    program.result = hash_targets(hash_number(program.code, settings), handle, count, devices);
    remember(handle, program);
    return program.result;
}

static cl_int end_build(const struct call_site *site, cl_int status, uint64_t hash)
{
    if (succeeded(status, NULL))
        end_compiling(site, recorder_ticks(), hash);
    return status;
}

cl_int traced_clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                             program_callback callback, void *data)
{
    uint64_t hash = plan_build(program, count, devices, hash_text(HASH_START, options));
    BEGIN_CALL(clBuildProgram, FLAG_COMPILES);
    return end_build(&site, driver.clBuildProgram(program, count, devices, options, callback, data), hash);
}

cl_int traced_clCompileProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                               cl_uint header_count, const cl_program *headers, const char **header_names,
                               program_callback callback, void *data)
{
    uint64_t settings = hash_inputs(hash_text(HASH_START, options), header_count, headers);
    for (cl_uint i = 0; header_names && i < header_count; i++)
        settings = hash_text(settings, header_names[i]);
    uint64_t hash = plan_build(program, count, devices, settings);
    BEGIN_CALL(clCompileProgram, FLAG_COMPILES);
    cl_int status =
        driver.clCompileProgram(program, count, devices, options, header_count, headers, header_names, callback, data);
    return end_build(&site, status, hash);
}

cl_program traced_clLinkProgram(cl_context context, cl_uint count, const cl_device_id *devices, const char *options,
                                cl_uint input_count, const cl_program *inputs, program_callback callback, void *data,
                                cl_int *status_out)
{
    uint64_t hash = hash_devices(hash_inputs(hash_text(HASH_START, options), input_count, inputs), count, devices);
    BEGIN_CALL(clLinkProgram, FLAG_COMPILES);
    cl_int status = CL_SUCCESS;
    cl_program program =
        driver.clLinkProgram(context, count, devices, options, input_count, inputs, callback, data, &status);
    return succeeded(status, status_out) ? end_creation(&site, recorder_ticks(), program, hash) : program;
}

// PoCL 3.1 generates a program's code only when it is asked for the binaries, and that takes seconds.
cl_int traced_clGetProgramInfo(cl_program program, cl_program_info what, size_t size, void *value, size_t *size_out)
{
    static struct call_site sites[] = {CALL_SITE(clGetProgramInfo, 0), CALL_SITE(clGetProgramInfo, FLAG_COMPILES)};
    bool compiles = what == CL_PROGRAM_BINARY_SIZES || what == CL_PROGRAM_BINARIES;
    recorder_call_begin(&sites[compiles]);
    cl_int status = driver.clGetProgramInfo(program, what, size, value, size_out);
    if (!compiles)
        return call_end(status);
    return end_build(&sites[1], status, hash_number(hash_number(find_program(program).result, what), value != NULL));
}
