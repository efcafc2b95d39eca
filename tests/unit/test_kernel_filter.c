#include "store/compact/kernel_filter.h"
#include "store/compact/spool_folder.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

static bool keeps(const char *pattern, const char *module, const char *name)
{
    char folder[] = "filter-XXXXXX";
    assert_non_null(mkdtemp(folder));
    int fd = open(folder, O_RDONLY | O_DIRECTORY);
    assert_true(kernel_filter_store(fd, (struct bytes){(const uint8_t *)pattern, strlen(pattern) + 1}));
    struct kernel_filter *filter = kernel_filter_load(fd);
    close(fd);
    spool_folder_delete_at(folder);
    assert_int_not_equal(access(folder, F_OK), 0);
    assert_true(kernel_filter_learn(filter, &(struct definition_header){DEFINE_STRING, 7, 0}, bytes_of(name)));
    assert_true(kernel_filter_learn(filter, &(struct definition_header){DEFINE_STRING, 3, 0}, bytes_of(module)));
    bool kept = kernel_filter_keeps(filter, 7, module ? 3 : 0);
    kernel_filter_free(filter);
    return kept;
}

static void a_module_narrows_a_pattern(void **state)
{
    (void)state;
    assert_true(keeps("solve", "cloth", "solve"));
    assert_true(keeps("cloth:solve", "cloth", "solve"));
    assert_true(keeps("cloth:*", "cloth", "solve"));
    assert_true(keeps("libcloth.so:solve", "/opt/lib/libcloth.so", "solve"));
    assert_false(keeps("cloth:solve", "fluid", "solve"));
    assert_false(keeps("cloth:solve", "cloth", "collide"));
    assert_false(keeps("cloth:solve", NULL, "solve"));
}

static void other_colons_belong_to_the_name(void **state)
{
    (void)state;
    assert_true(keeps("ns::solve", "cloth", "_ZN2ns5solveEPf"));
    assert_true(keeps("cloth:ns::solve", "cloth", "_ZN2ns5solveEPf"));
    assert_false(keeps("ns::solve", "ns", "solve"));
    assert_true(keeps("pass: blur", NULL, "pass: blur"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_module_narrows_a_pattern),
        cmocka_unit_test(other_colons_belong_to_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
