#include "spool/address.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void address_format(const struct recording_address *address, char text[ADDRESS_TEXT_SIZE])
{
    snprintf(text, ADDRESS_TEXT_SIZE, "%" PRIx64 ":%" PRIx64 ":%x:%x", address->uid, address->secret,
             (unsigned)address->launcher, (unsigned)address->folder_fd);
}

bool address_parse(struct recording_address *address, const char *folder, const char *text)
{
    if (!folder || !text || strlen(folder) >= sizeof address->folder)
        return false;
    uint64_t fields[4];
    for (int i = 0; i < 4; i++) {
        char *end;
        fields[i] = strtoull(text, &end, 16);
        if (end == text || *end != (i < 3 ? ':' : 0))
            return false;
        text = end + 1;
    }
    address->uid = fields[0];
    address->secret = fields[1];
    address->launcher = (int)fields[2];
    address->folder_fd = (int)fields[3];
    memcpy(address->folder, folder, strlen(folder) + 1);
    return true;
}

bool address_from_environment(struct recording_address *address)
{
    return address_parse(address, secure_getenv(SPOOL_FOLDER_VARIABLE), secure_getenv(RECORDING_VARIABLE));
}

void address_uid_file(uint64_t uid, char name[ADDRESS_TEXT_SIZE])
{
    snprintf(name, ADDRESS_TEXT_SIZE, UID_FILE_PREFIX "%" PRIu64, uid);
}

static void close_keeping_errno(int fd)
{
    int cause = errno;
    close(fd);
    errno = cause;
}

static int open_if_ours(const char *path, uint64_t uid)
{
    char name[ADDRESS_TEXT_SIZE];
    struct stat status;
    address_uid_file(uid, name);
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fstatat(folder, name, &status, 0) == 0)
        return folder;
    close_keeping_errno(folder);
    return -1;
}

int address_open_folder(const struct recording_address *address)
{
    int folder = open_if_ours(address->folder, address->uid);
    if (folder >= 0)
        return folder;
    int cause = errno;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", address->launcher, address->folder_fd);
    folder = open_if_ours(path, address->uid);
    errno = cause;
    return folder;
}

// The launcher must be able to open it, whatever the umask is, and also when it comes from a process under sudo.
static void hand_to_launcher(int fd, int folder)
{
    struct stat status;
    fchmod(fd, 0600);
    if (geteuid() == 0 && fstat(folder, &status) == 0 && status.st_uid != 0 &&
        fchown(fd, status.st_uid, status.st_gid) != 0)
        errno = 0; // the launcher then reports a spool that it cannot open
}

int address_open(const struct recording_address *address, const char *name, int flags)
{
    int folder = address_open_folder(address);
    if (folder < 0)
        return -1;
    int fd = openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd >= 0 && (flags & O_CREAT))
        hand_to_launcher(fd, folder);
    close_keeping_errno(folder);
    return fd;
}

void address_unlink(const struct recording_address *address, const char *name)
{
    int folder = address_open_folder(address);
    if (folder < 0)
        return;
    unlinkat(folder, name, 0);
    close(folder);
}
