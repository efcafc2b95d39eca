// The layer's arithmetic and its reading of SPIR-V. With the argument "formats", prints each format's size instead.
#include "inject/vulkan/clock.h"
#include "inject/vulkan/formats.h"
#include "inject/vulkan/spirv.h"

#include "sized_spirv.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define OP(code, words) ((words) << 16 | (code))

static void counts_turns_that_nobody_saw(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (uint32_t bits = 36; bits <= 64; bits += 14) {
        struct vulkan_clock clock;
        assert_true(vulkan_clock_start(&clock, 52.25F));
        uint64_t mask = UINT64_MAX >> (64 - bits), first = UINT64_MAX - 1000, quads = 0;
        uint64_t origin_ns =
            vulkan_clock_ns(&clock, vulkan_clock_unwrap(&clock, (struct reading){first & mask, mask}, 5));
        for (int i = 0; i < 1000; i++) {
            quads += (uint64_t)rand_r(&seed) << rand_r(&seed) % 7; // four counts are 209 ns
            struct reading now = {(first + 4 * quads) & mask, mask}, earlier = {(now.count - 77777) & mask, mask};
            int64_t elapsed = vulkan_clock_unwrap(&clock, now, 5 + quads * 209 + quads / 100);
            assert_int_equal(vulkan_clock_ns(&clock, elapsed) - origin_ns, quads * 209);
            assert_int_equal(vulkan_clock_near(&clock, earlier, elapsed), elapsed - 77777);
        }
    }
    assert_false(vulkan_clock_start(&(struct vulkan_clock){0}, 0));
}

static void readings_of_any_width_share_one_time_line(void **state)
{
    (void)state;
    unsigned seed = 2;
    for (uint32_t first_bits = 32; first_bits <= 64; first_bits += 32) {
        struct vulkan_clock clock;
        assert_true(vulkan_clock_start(&clock, 1));
        const uint64_t origin = UINT64_C(0x123456789abcdef0);
        for (uint64_t i = 0, ns = 0; i < 1000; i++, ns += (uint64_t)rand_r(&seed) * 5) {
            uint64_t mask = vulkan_clock_mask(i < 3 ? first_bits : 32 + 16 * ((uint32_t)rand_r(&seed) % 3));
            assert_int_equal(vulkan_clock_unwrap(&clock, (struct reading){(origin + ns) & mask, mask}, ns + 9), ns);
        }
        assert_false(vulkan_clock_may_wrap(&clock, UINT32_MAX, 2000000000));
        assert_true(vulkan_clock_may_wrap(&clock, UINT32_MAX, 2200000000));
    }
}

static void sizes_each_aspect_as_a_copy_lays_it_out(void **state)
{
    (void)state;
    const VkExtent3D texel = {1, 1, 1};
    assert_int_equal(vulkan_format_bytes(VK_FORMAT_D24_UNORM_S8_UINT, VK_IMAGE_ASPECT_DEPTH_BIT, texel), 4);
    assert_int_equal(vulkan_format_bytes(VK_FORMAT_D16_UNORM_S8_UINT, VK_IMAGE_ASPECT_DEPTH_BIT, texel), 2);
    assert_int_equal(vulkan_format_bytes(VK_FORMAT_D32_SFLOAT_S8_UINT, VK_IMAGE_ASPECT_STENCIL_BIT, texel), 1);
    assert_int_equal(vulkan_format_bytes(VK_FORMAT_G8_B8R8_2PLANE_420_UNORM, VK_IMAGE_ASPECT_PLANE_0_BIT, texel), 1);
    assert_int_equal(vulkan_format_bytes(VK_FORMAT_G8_B8R8_2PLANE_420_UNORM, VK_IMAGE_ASPECT_PLANE_1_BIT, texel), 2);
    assert_int_equal(vulkan_format_bytes(VK_FORMAT_UNDEFINED, VK_IMAGE_ASPECT_COLOR_BIT, texel), VALUE_NULL);
}

static void finds_the_size_of_the_right_entry_point(void **state)
{
    (void)state;
    // "a" has a literal size; "b" has ids, of which the first is a constant that can be specialised as number 9.
    static const uint32_t words[] = {
        0x07230203, 0x10600, 0,  20,        0,  OP(15, 4), 5,          1,         'a', OP(15, 4), 5,  2,  'b',
        OP(16, 6),  1,       17, 4,         5,  6,         OP(331, 6), 2,         38,  11,        12, 12, OP(71, 4),
        11,         1,       9,  OP(50, 4), 10, 11,        7,          OP(43, 4), 10,  12,        3,
    };
    struct spirv declarations = spirv_kernel_declarations((struct spirv){words, COUNT_OF(words)});
    uint32_t size[3];
    assert_true(spirv_local_size(declarations, "a", NULL, size));
    assert_memory_equal(size, ((uint32_t[]){4, 5, 6}), sizeof size);
    assert_true(spirv_local_size(declarations, "b", NULL, size));
    assert_memory_equal(size, ((uint32_t[]){7, 3, 3}), sizeof size);
    VkSpecializationInfo given = {1, &(VkSpecializationMapEntry){9, 0, 4}, 4, &(uint32_t){128}};
    assert_true(spirv_local_size(declarations, "b", &given, size));
    assert_memory_equal(size, ((uint32_t[]){128, 3, 3}), sizeof size);
    assert_false(spirv_local_size(declarations, "c", NULL, size));
}

static void finds_a_ray_generators_name_in_its_source(void **state)
{
    (void)state;
    uint32_t words[] = {0x07230203, 0x10600,  0, 20,  0,        OP(15, 4), 5313,          7,
                        'm',        OP(5, 3), 6, 'x', OP(5, 3), 7,         'r' | 'g' << 8};
    struct spirv declarations = spirv_kernel_declarations((struct spirv){words, COUNT_OF(words)});
    assert_string_equal(spirv_ray_generator_name(declarations, "m"), "rg");
    assert_string_equal(spirv_ray_generator_name(declarations, "other"), "other");
    words[COUNT_OF(words) - 1] = UINT32_MAX; // a name with no end
    assert_string_equal(spirv_ray_generator_name(declarations, "m"), "m");
}

static void stays_inside_a_damaged_module(void **state)
{
    (void)state;
    unsigned seed = 1, readable = 0;
    for (int round = 0; round < 20000; round++) {
        size_t count = 1 + (size_t)rand_r(&seed) % COUNT_OF(sized_spirv);
        uint32_t *words = malloc(count * sizeof *words), size[3];
        memcpy(words, sized_spirv, count * sizeof *words);
        words[(size_t)rand_r(&seed) % count] ^= 1U << rand_r(&seed) % 32;
        struct spirv declarations = spirv_kernel_declarations((struct spirv){words, count});
        assert_true(declarations.count <= count);
        readable += spirv_local_size(declarations, "main", NULL, size);
        free(words);
    }
    assert_in_range(readable, 1, 19999);
}

int main(int count, char **words)
{
    if (count == 2 && !strcmp(words[1], "formats")) {
        for (int format = 1; format <= VK_FORMAT_ASTC_12x12_SRGB_BLOCK; format++)
            printf("%lld\n", (long long)vulkan_format_bytes((VkFormat)format, VK_IMAGE_ASPECT_COLOR_BIT,
                                                            (VkExtent3D){121, 119, 2}));
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_turns_that_nobody_saw),
        cmocka_unit_test(readings_of_any_width_share_one_time_line),
        cmocka_unit_test(sizes_each_aspect_as_a_copy_lays_it_out),
        cmocka_unit_test(finds_the_size_of_the_right_entry_point),
        cmocka_unit_test(finds_a_ray_generators_name_in_its_source),
        cmocka_unit_test(stays_inside_a_damaged_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
