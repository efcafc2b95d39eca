// The wrappers that record only a call and its result.
#include "inject/opencl/calls.h"

typedef void(CL_CALLBACK *error_callback)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *memory_callback)(cl_mem, void *);
typedef void(CL_CALLBACK *context_callback)(cl_context, void *);

// EACH(f, A, B) gives f(A, p2), f(B, p1).
#define EACH_1(f, type) f(type, p1)
#define EACH_2(f, type, ...) f(type, p2), EACH_1(f, __VA_ARGS__)
#define EACH_3(f, type, ...) f(type, p3), EACH_2(f, __VA_ARGS__)
#define EACH_4(f, type, ...) f(type, p4), EACH_3(f, __VA_ARGS__)
#define EACH_5(f, type, ...) f(type, p5), EACH_4(f, __VA_ARGS__)
#define EACH_6(f, type, ...) f(type, p6), EACH_5(f, __VA_ARGS__)
#define EACH_7(f, type, ...) f(type, p7), EACH_6(f, __VA_ARGS__)
#define EACH_8(f, type, ...) f(type, p8), EACH_7(f, __VA_ARGS__)
#define EACH_9(f, type, ...) f(type, p9), EACH_8(f, __VA_ARGS__)
#define TENTH(a, b, c, d, e, f, g, h, i, tenth, ...) tenth
#define EACH(f, ...)                                                                                                   \
    TENTH(__VA_ARGS__, EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, none)(f, __VA_ARGS__)
#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name

// While paused, these are only a jump to the driver.
#define STATUS(name, roles, ...)                                                                                       \
    static struct call_site site_##name = CALL_SITE(name, roles);                                                      \
    static __attribute__((noinline)) cl_int recorded_##name(EACH(PARAMETER, __VA_ARGS__))                              \
    {                                                                                                                  \
        recorder_call_begin(&site_##name);                                                                             \
        return call_end(driver.name(EACH(ARGUMENT, __VA_ARGS__)));                                                     \
    }                                                                                                                  \
    cl_int traced_##name(EACH(PARAMETER, __VA_ARGS__))                                                                 \
    {                                                                                                                  \
        return UNLIKELY(recorder_ignores_call(&site_##name)) ? driver.name(EACH(ARGUMENT, __VA_ARGS__))                \
                                                             : recorded_##name(EACH(ARGUMENT, __VA_ARGS__));           \
    }
#define OBJECT(name, roles, result, ...)                                                                               \
    result traced_##name(EACH(PARAMETER, __VA_ARGS__), cl_int *status_out)                                             \
    {                                                                                                                  \
        BEGIN_CALL(name, roles);                                                                                       \
        cl_int status = CL_SUCCESS;                                                                                    \
        result object = driver.name(EACH(ARGUMENT, __VA_ARGS__), &status);                                             \
        call_end_into(status, status_out);                                                                             \
        return object;                                                                                                 \
    }
#define SPECIAL(name)
#include "inject/opencl/functions.def"

void call_failed(cl_int status)
{
    uint64_t ticks = recorder_ticks();
    recorder_call_end_with(ticks, &(struct call_result){.correlation = VALUE_NULL,
                                                        .code = status,
                                                        .code_name = recorder_name(opencl_error_name(status)),
                                                        .flags = FLAG_FAILED});
}

cl_int answer_query(const void *answer, size_t answer_size, size_t size, void *value, size_t *size_out)
{
    if (value && size < answer_size)
        return CL_INVALID_VALUE;
    if (value)
        bytes_copy(value, answer, answer_size);
    if (size_out)
        *size_out = answer_size;
    return CL_SUCCESS;
}

cl_int traced_clUnloadCompiler(void)
{
    BEGIN_CALL(clUnloadCompiler, 0);
    return call_end(driver.clUnloadCompiler());
}
