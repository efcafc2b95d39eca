// Exports that write a folder. Files and pipes are tested through the command.
#include "base/destination.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static void write_folder(const char *file, off_t size, bool replace, bool commit)
{
    struct destination destination;
    assert_true(destination_open(&destination, "out/", DESTINATION_FOLDER, replace));
    int fd = openat(destination.fd, file, O_WRONLY | O_CREAT, 0666);
    assert_int_equal(ftruncate(fd, size), 0);
    close(fd);
    assert_true(!commit || destination_commit(&destination));
    destination_discard(&destination);
}

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

static void a_folder_appears_whole_and_keeps_other_files(void **state)
{
    (void)state;
    char scratch[] = "destination-XXXXXX";
    assert_non_null(mkdtemp(scratch));
    assert_int_equal(chdir(scratch), 0);

    write_folder("a", 1, false, false);
    assert_int_equal(size_of("out"), -1);
    write_folder("a", 1, false, true);
    write_folder("b", 2, true, true);
    write_folder("b", 3, true, true);
    write_folder("b", 4, true, false);
    assert_int_equal(size_of("out/a"), 1);
    assert_int_equal(size_of("out/b"), 3);

    struct destination refused;
    assert_false(destination_open(&refused, "out", DESTINATION_FOLDER, false));
    assert_false(destination_open(&refused, "out/a", DESTINATION_FOLDER, true));
    assert_false(destination_open(&refused, "-", DESTINATION_FOLDER, true));

    // The folders can be removed only if nothing temporary was left in them.
    assert_false(unlink("out/a") || unlink("out/b") || rmdir("out") || chdir("..") || rmdir(scratch));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_folder_appears_whole_and_keeps_other_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
