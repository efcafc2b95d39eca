#include "base/destination.h"

#include "base/file.h"
#include "base/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fail_to_write(const struct destination *destination)
{
    const char *remedy = errno == ENOENT ? " Make its folder first." : errno == EACCES ? " Choose another folder." : "";
    return fail("cannot write %s: %s.%s", destination->name, strerror(errno), remedy);
}

static bool fail_exists(const struct destination *destination)
{
    return fail("%s exists. Give --force to replace it, or choose another name.", destination->name);
}

static int create(const char *path, enum destination_kind kind, mode_t mode)
{
    if (kind != DESTINATION_FOLDER)
        return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0666);
    return mkdir(path, mode) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

static bool create_under_free_name(struct destination *destination, const char *folder, size_t folder_size, mode_t mode)
{
    char path[sizeof destination->temporary];
    for (unsigned attempt = 0; destination->fd < 0; attempt++) {
        int size = snprintf(path, sizeof path, "%.*s/.gpuline-%d-%u.part", (int)folder_size, folder, getpid(), attempt);
        errno = ENAMETOOLONG;
        if ((size_t)size < sizeof path)
            destination->fd = create(path, destination->kind, mode);
        if (destination->fd < 0 && errno != EEXIST)
            return false;
    }
    memcpy(destination->temporary, path, strlen(path) + 1);
    return true;
}

// A signal's handler removes the file by its name, so none may come between making it and noting that.
static bool create_temporary(struct destination *destination, const char *folder, size_t folder_size, mode_t mode)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool created = create_under_free_name(destination, folder, folder_size, mode);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return created;
}

// `path` is NULL for standard output.
static bool open_stream(struct destination *destination, const char *path)
{
    if (destination->kind == DESTINATION_FOLDER)
        return fail("this format writes a folder, so it cannot go to %s. Give -o a folder's name.", destination->name);
    int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return fail_to_write(destination);
    if (destination->kind == DESTINATION_STREAM) {
        destination->fd = fd;
        return true;
    }
    destination->stream = fd;
    const char *folder = file_scratch_folder();
    return create_temporary(destination, folder, strlen(folder), 0600) || file_fail_scratch();
}

static bool check_existing(struct destination *destination, const char *path, const struct stat *existing)
{
    bool wants_folder = destination->kind == DESTINATION_FOLDER;
    if (S_ISDIR(existing->st_mode) != wants_folder)
        return fail("%s is a %s, and this format writes a %s. Choose another name.", path,
                    wants_folder ? "file" : "folder", wants_folder ? "folder" : "file");
    if (!destination->replace)
        return fail_exists(destination);
    // A link stays a link, and what it points to is replaced.
    return realpath(path, destination->target) || fail_to_write(destination);
}

static bool check_new(struct destination *destination, const char *path)
{
    if (errno != ENOENT)
        return fail_to_write(destination);
    size_t size = strlen(path);
    if (destination->kind != DESTINATION_FOLDER && (size == 0 || path[size - 1] == '/'))
        return fail("this format writes a file, and '%s' is no name for one.", path);
    while (size && path[size - 1] == '/')
        size--;
    snprintf(destination->target, sizeof destination->target, "%.*s", (int)size, path);
    return true;
}

bool destination_open(struct destination *destination, const char *path, enum destination_kind kind, bool replace)
{
    bool standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    *destination = (struct destination){
        .fd = -1, .name = standard ? "standard output" : path, .kind = kind, .replace = replace, .stream = -1};
    if (standard)
        return open_stream(destination, NULL);
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode) && !S_ISDIR(existing.st_mode))
        return open_stream(destination, path);
    if (!(exists ? check_existing(destination, path, &existing) : check_new(destination, path)))
        return false;

    // A private file stays private, and a folder that is a mount point is filled from inside.
    mode_t mode = exists ? existing.st_mode & 0777 : 0777;
    const char *target = destination->target, *slash = strrchr(target, '/');
    if (exists && kind == DESTINATION_FOLDER)
        slash = target + strlen(target);
    return create_temporary(destination, slash ? target : ".", slash ? (size_t)(slash - target) : 1, mode) ||
           fail_to_write(destination);
}

// Moves each file of `from` into `to`, or removes it if `to` is -1. readdir() is not safe in a signal handler.
static bool empty_folder(int from, int to)
{
    _Alignas(struct dirent64) char entries[4096];
    lseek(from, 0, SEEK_SET);
    for (long size; (size = syscall(SYS_getdents64, from, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (long at = 0; at < size; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(entries + at);
            const char *name = entry->d_name;
            if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
                (to < 0 ? unlinkat(from, name, 0) : renameat(from, name, to, name)) != 0)
                return false;
        }
    }
    return true;
}

static bool copy_to_stream(struct destination *destination)
{
    struct output output;
    output_init(&output, destination->stream, destination->name);
    uint8_t piece[OUTPUT_CAPACITY];
    ssize_t size = 0;
    for (off_t at = 0; !output.failure && (size = pread(destination->fd, piece, sizeof piece, at)) > 0; at += size)
        output_write(&output, piece, (size_t)size);
    return size < 0 ? file_fail_scratch() : output_flush(&output);
}

static bool move_into_place(struct destination *destination)
{
    const char *from = destination->temporary, *to = destination->target;
    if (destination->replace)
        return rename(from, to) == 0;
    // NFS cannot refuse to replace. There, the check at the start must do.
    return syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ||
           (errno != EEXIST && rename(from, to) == 0);
}

bool destination_commit(struct destination *destination)
{
    if (!destination->temporary[0])
        return true;
    if (destination->stream >= 0)
        return copy_to_stream(destination);
    bool may_merge = destination->replace && destination->kind == DESTINATION_FOLDER;
    int folder = may_merge ? open(destination->target, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder >= 0) {
        bool moved = empty_folder(destination->fd, folder) || fail_to_write(destination);
        close(folder);
        return moved;
    }
    // Network file systems report a failed write only when a descriptor closes.
    int copy = fcntl(destination->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || close(copy) != 0 || !move_into_place(destination))
        return errno == EEXIST ? fail_exists(destination) : fail_to_write(destination);
    destination->temporary[0] = 0;
    return true;
}

void destination_discard(struct destination *destination)
{
    if (destination->temporary[0] && destination->kind != DESTINATION_FOLDER)
        unlink(destination->temporary);
    else if (destination->temporary[0] && empty_folder(destination->fd, -1))
        rmdir(destination->temporary);
    destination->temporary[0] = 0;
    if (destination->fd >= 0)
        close(destination->fd);
    if (destination->stream >= 0)
        close(destination->stream);
    destination->fd = destination->stream = -1;
}
