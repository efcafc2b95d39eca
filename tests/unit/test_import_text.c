// Numbers, the names of operators, and what a call's name says.
#include "base/error.h"
#include "dialect/calls.h"
#include "dialect/operator_name.h"
#include "import/decimal.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#undef fail
#include <cmocka.h>

static void microseconds_become_exact_nanoseconds(void **state)
{
    static const struct {
        const char *text;
        enum decimal_fit fit;
        int64_t ns;
    } cases[] = {
        {"1700000000000000.001", DECIMAL_EXACT, INT64_C(1700000000000000001)},
        {"-0,5", DECIMAL_EXACT, -500},
        {"+.25", DECIMAL_EXACT, 250},
        {"7.", DECIMAL_EXACT, 7000},
        {"1.2345e2", DECIMAL_EXACT, 123450},
        {"0e999999999999", DECIMAL_EXACT, 0},
        {"64559.813999999998", DECIMAL_ROUNDED, 64559814},
        {"0.0005", DECIMAL_ROUNDED, 1},
        {"9.9999999999999995e-07", DECIMAL_ROUNDED, 0},
        {"1.7E+15", DECIMAL_COARSE, INT64_C(1700000000000000000)},
        {"9223372036854775.807", DECIMAL_EXACT, INT64_MAX},
        {"9223372036854775.808", DECIMAL_TOO_LARGE, 0},
        {"1e400", DECIMAL_TOO_LARGE, 0},
        {"", DECIMAL_INVALID, 0},
        {"-.", DECIMAL_INVALID, 0},
        {"1e", DECIMAL_INVALID, 0},
        {"nan", DECIMAL_INVALID, 0},
        {"1.2.3", DECIMAL_INVALID, 0},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t ns = 0;
        assert_int_equal(decimal_parse(bytes_of(cases[i].text), DECIMAL_NS_FROM_US, &ns), cases[i].fit);
        assert_int_equal(ns, cases[i].ns);
    }
}

static void what_printf_writes_reads_back(void **state)
{
    uint64_t noise = 1;
    (void)state;
    for (int i = 0; i < 20000; i++) {
        char text[64];
        noise = noise * 6364136223846793005U + 1442695040888963407U;
        int64_t ns = (int64_t)(noise >> (1 + i % 63)), read_ns;
        snprintf(text, sizeof text, "%" PRId64 ".%03" PRId64, ns / 1000, ns % 1000);
        assert_int_equal(decimal_parse(bytes_of(text), DECIMAL_NS_FROM_US, &read_ns), DECIMAL_EXACT);
        assert_int_equal(read_ns, ns);
        double real;
        assert_true(decimal_parse_real(bytes_of(text), &real));
        assert_int_equal(value_from_real(real), value_from_real(strtod(text, NULL)));
        snprintf(text, sizeof text, i % 2 ? "%" PRIu64 : "0x%" PRIx64, noise);
        assert_true(decimal_parse_id(bytes_of(text), &read_ns));
        assert_int_equal(read_ns, noise);
    }
}

static void ids_are_cut_off_names(void **state)
{
    static const char *const cases[][2] = {
        {"aten::mm, seq = 7, op_id = 31, sizes = [[2, 3]]", "aten::mm"},
        {"aten::empty, op_id = 9", "aten::empty"},
        {"MulBackward0, stashed seq = 3", "MulBackward0"},
        {"ProfilerStep#12", "ProfilerStep"},
        {"ProfilerStep#12, op_id = 4", "ProfilerStep"},
        {"ProfileStep#3[1.250 ms]", "ProfileStep"},
        {"matmul[12.000 us]", "matmul"},
        {"<built-in method add of Tensor object at 0x7f3a2c>", "<built-in method add of Tensor object"},
        {"Optimizer.step#SGD.step", NULL},
        {"ProfilerStep#", NULL},
        {"layer#3", NULL},
        {"load, then run", NULL},
        {"[1 ms]", NULL},
        {"wait[some ms]", NULL},
        {", seq = 1", NULL},
        {"<abc>", NULL},
        {"<", NULL},
        {"", NULL},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(operator_name_size(cases[i][0], strlen(cases[i][0])), strlen(cases[i][!!cases[i][1]]));
}

static void a_name_tells_what_a_call_does(void **state)
{
    static const struct {
        const char *name;
        unsigned roles;
    } cases[] = {
        {"cudaLaunchKernel", FLAG_LAUNCHES},
        {"cudaLaunchKernelExC_v11060", FLAG_LAUNCHES},
        {"cuLaunchCooperativeKernel", FLAG_LAUNCHES},
        {"hipExtModuleLaunchKernel", FLAG_LAUNCHES},
        {"hipGraphLaunch", FLAG_LAUNCHES},
        {"clEnqueueNDRangeKernel", FLAG_LAUNCHES},
        {"cudaStreamSynchronize", FLAG_WAITS},
        {"cuMemcpyDtoH_v2", FLAG_WAITS},
        {"hsa_signal_wait_scacquire", FLAG_WAITS},
        {"clFinish", FLAG_WAITS},
        {"cuModuleLoadDataEx", FLAG_COMPILES},
        {"clBuildProgram", FLAG_COMPILES},
        {"cudaFree", FLAG_ALLOCATES},
        {"hipHostMalloc", FLAG_ALLOCATES},
        {"hsa_amd_memory_pool_allocate", FLAG_ALLOCATES},
        {"cudaLaunchHostFunc", 0},
        {"cudaMemcpyAsync", 0},
        {"cudaStreamWaitEvent", 0},
        {"cudaGraphAddKernelNode", 0},
        {"cutlassLaunchKernel", 0},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (call_roles(bytes_of(cases[i].name)) != cases[i].roles)
            fail_msg("%s", cases[i].name);
    assert_true(bytes_are(call_plain_name(bytes_of("cudaMalloc_v3020")), "cudaMalloc"));
    assert_true(bytes_are(call_plain_name(bytes_of("cuMemAlloc_v2")), "cuMemAlloc_v2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(microseconds_become_exact_nanoseconds),
        cmocka_unit_test(what_printf_writes_reads_back),
        cmocka_unit_test(ids_are_cut_off_names),
        cmocka_unit_test(a_name_tells_what_a_call_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
