#include "base/file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// Accounts for one partial transfer. False if the transfer cannot go on.
static bool advance(ssize_t moved, size_t *done, int errno_for_nothing)
{
    if (moved > 0)
        *done += (size_t)moved;
    else if (moved == 0)
        errno = errno_for_nothing;
    return moved > 0 || errno == EINTR;
}

bool file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;)
        if (!advance(pread(fd, (char *)data + done, size - done, (off_t)(offset + done)), &done, ENODATA))
            return false;
    return true;
}

bool file_write_at(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;)
        if (!advance(pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done)), &done, ENOSPC))
            return false;
    return true;
}

bool file_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;)
        if (!advance(write(fd, (const char *)data + done, size - done), &done, ENOSPC))
            return false;
    return true;
}

// /var/tmp comes before /tmp, which is often memory.
bool file_is_locked(int folder_fd, const char *path)
{
    int fd = openat(folder_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return is_locked;
}

static bool is_at(int fd, const char *path)
{
    struct stat own, named;
    return fstat(fd, &own) == 0 && stat(path, &named) == 0 && own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

bool file_locate(int fd, const char *last_path, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s", last_path);
    if (is_at(fd, path))
        return true;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    // NFS keeps a deleted file under such a name while it is open.
    return realpath(link, path) && is_at(fd, path) && strncmp(strrchr(path, '/'), "/.nfs", strlen("/.nfs")) != 0;
}

const char *file_scratch_folder(void)
{
    const char *chosen = getenv("TMPDIR");
    if (chosen && *chosen)
        return chosen;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

bool file_fail_scratch(void)
{
    return fail("cannot use a scratch file in %s: %s. Set TMPDIR to a folder with room.", file_scratch_folder(),
                strerror(errno));
}

int file_open_scratch(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gpuline-XXXXXX", file_scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        file_fail_scratch();
    else
        unlink(path);
    return fd;
}
