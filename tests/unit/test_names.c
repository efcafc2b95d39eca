#include "model/demangle.h"
#include "model/names.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define KERNEL "void at::(anonymous namespace)::add<4, at::Op<float> >(int, std::array<char*, 2>)"

static void expect_simplified(const char *name, struct name_style style, const char *expected)
{
    struct buffer out = {0};
    name_simplify(bytes_of(name), style, &out);
    assert_string_equal(buffer_text(&out), expected);
    buffer_free(&out);
}

static void simplifies_cpp(void **state)
{
    (void)state;
    struct name_style brief = {.template_depth = TEMPLATES_WHOLE};
    expect_simplified(KERNEL, brief, "add<4, Op<float> >");
    expect_simplified(KERNEL, (struct name_style){.template_depth = 1}, "add<4, Op<…> >");
    expect_simplified(KERNEL, (struct name_style){.template_depth = 0}, "add<…>");
    expect_simplified(KERNEL, (struct name_style){true, false, -1}, "add(int, array<char*, 2>)");
    expect_simplified(KERNEL, (struct name_style){false, true, -1}, "at::(anonymous namespace)::add");
    expect_simplified("std::enable_if<!(a>b), void>::type f<(1)>(2)>(int) [clone .kd]", brief,
                      "std::enable_if<!(a>b), void>::type f<(1)>(2)>(int) [clone .kd]");
    expect_simplified("std::enable_if<!(a>b), void>::type f<1>(int) [clone .kd]", brief, "f<1>");
    expect_simplified("void k<f(int)::{lambda(int)#1}>(int)", brief, "k<f(int)::{lambda(int)#1}>");
}

static void leaves_other_names_alone(void **state)
{
    (void)state;
    const char *names[] = {"", "saxpy", "Memcpy HtoD (Pageable -> Device)", "blur pass", "a < b", ")(", "(x)", "x "};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect_simplified(names[i], (struct name_style){0}, names[i]);
}

static void matches_as_a_user_expects(void **state)
{
    (void)state;
    const char *hits[] = {KERNEL, "add",        "add<4, *>", "at::*::add", "*add*", "void at::*add<*> >",
                          "a?d",  "add(int, *)"};
    const char *misses[] = {"", "ad", "at", "void", "Op", "add<5*", "int", "ADD"};
    for (size_t i = 0; i < COUNT_OF(hits); i++) {
        assert_true(name_matches(bytes_of(KERNEL), hits[i]));
        assert_false(name_matches(bytes_of(KERNEL), misses[i]));
    }
    assert_true(name_matches(bytes_of("k[0]"), "k[0]"));
}

static void demangles_once_to_one_id(void **state)
{
    (void)state;
    struct strings strings = {0};
    struct names names = {.strings = &strings};
    uint32_t plain = strings_intern(&strings, bytes_of("saxpy(int, float*)"));
    assert_int_equal(names_demangled(&names, strings_intern(&strings, bytes_of("_Z5saxpyiPf"))), plain);
    assert_int_equal(names_demangled(&names, strings_intern(&strings, bytes_of("_Z5saxpyiPf.kd"))), plain);
    uint32_t broken = strings_intern(&strings, bytes_of("_Z99x"));
    assert_int_equal(names_demangled(&names, broken), broken);
    assert_int_equal(names_demangled(&names, 0), 0);
    names_free(&names);
    strings_free(&strings);
}

static void expect_kernel(const char *symbol, const char *whole, const char *brief)
{
    struct buffer out = {0};
    assert_true(demangle(bytes_of(symbol), &out));
    assert_string_equal(buffer_text(&out), whole);
    expect_simplified(whole, (struct name_style){.template_depth = TEMPLATES_WHOLE}, brief);
    assert_true(name_matches(bytes_of(whole), brief));
    buffer_free(&out);
}

static void names_sycl_kernels_as_their_authors_did(void **state)
{
    (void)state;
    expect_kernel("_ZTS10vector_add", "vector_add", "vector_add");
    expect_kernel("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIN2ns3eyeIdEEEE", "ns::eye<double>", "eye<double>");
    expect_kernel("_ZTSN2cl4sycl6detail19__pf_kernel_wrapperI3addEE", "add", "add");
    expect_kernel("_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EN2ns4PairIifEEEE",
                  "ns::Pair<int, float>", "Pair<int, float>");
    expect_kernel("_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZ4mainEUlNS0_2idILi1EEEE_EE",
                  "main::{lambda(sycl::id<1>)#1}", "main::{lambda#1}");
    expect_kernel("_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_E5scale", "main::{lambda(sycl::handler&)#1}::scale",
                  "scale");
    expect_kernel("_ZTSZZN2ns4gemmERN4sycl3_V15queueEiENKUlRNS1_7handlerEE0_clES5_EUlNS1_7nd_itemILi2EEEE_",
                  "ns::gemm(sycl::queue&, int)::{lambda(sycl::handler&)#2}::{lambda(sycl::nd_item<2>)#1}",
                  "gemm::{lambda#2}::{lambda#1}");
    expect_kernel("_ZTSZZ4mainENKUlRT_E_clIN4sycl3_V17handlerEEEDaS0_EUlvE_", "main::{lambda(auto:1&)#1}::{lambda()#1}",
                  "main::{lambda#1}::{lambda#1}");
    expect_kernel("_ZTSZNK6Solver4stepIfEEvvEUlvE_", "Solver::step<float>()::{lambda()#1}", "step<float>::{lambda#1}");
    expect_kernel("typeinfo name for sycl::_V1::detail::__pf_kernel_wrapper<ns::eye<double> >", "ns::eye<double>",
                  "eye<double>");
}

static void no_jumble_of_sycl_pieces_grows_or_vanishes(void **state)
{
    (void)state;
    const char *pieces[] = {"sycl::",
                            "_V1::",
                            "detail::",
                            "sycl::detail::RoundedRangeKernel<",
                            "sycl::detail::__pf_kernel_wrapper<",
                            "::operator()",
                            " const",
                            "::",
                            "{lambda",
                            "(",
                            ")",
                            "<",
                            ">",
                            "}",
                            "#1",
                            ",",
                            " ",
                            "a"};
    struct buffer symbol = {0}, whole = {0}, brief = {0};
    uint64_t random = 1;
    for (int round = 0; round < 20000; round++) {
        symbol.size = 0;
        buffer_append_text(&symbol, "typeinfo name for ");
        for (int i = 0; i < round % 12; i++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            buffer_append_text(&symbol, pieces[(random >> 33) % COUNT_OF(pieces)]);
        }
        assert_true(demangle(buffer_bytes(&symbol), &whole));
        assert_in_range(whole.size, 1, symbol.size);
        name_simplify(buffer_bytes(&whole), (struct name_style){round & 1, round & 2, TEMPLATES_WHOLE}, &brief);
        assert_in_range(brief.size, 0, whole.size);
    }
    buffer_free(&symbol);
    buffer_free(&whole);
    buffer_free(&brief);
}

static bool demangles_repeated(const char *piece, size_t count, struct buffer *out)
{
    struct buffer symbol = {0};
    buffer_append_text(&symbol, "_Z1f");
    while (count--)
        buffer_append_text(&symbol, piece);
    buffer_append_text(&symbol, "i");
    bool done = demangle(buffer_bytes(&symbol), out);
    buffer_free(&symbol);
    return done;
}

static void copes_with_long_and_deep_symbols(void **state)
{
    (void)state;
    struct buffer out = {0};
    assert_true(demangles_repeated("N2ns4TypeE", 900, &out));
    assert_int_equal(out.size, strlen("f(int)") + 900 * strlen("ns::Type, "));
    assert_false(demangles_repeated("P", 200000, &out));
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplifies_cpp),
        cmocka_unit_test(leaves_other_names_alone),
        cmocka_unit_test(matches_as_a_user_expects),
        cmocka_unit_test(demangles_once_to_one_id),
        cmocka_unit_test(names_sycl_kernels_as_their_authors_did),
        cmocka_unit_test(no_jumble_of_sycl_pieces_grows_or_vanishes),
        cmocka_unit_test(copes_with_long_and_deep_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
