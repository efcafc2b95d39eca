#include "store/compact/spool_folder.h"

#include "base/error.h"
#include "base/file.h"
#include "spool/counter_plan.h"
#include "spool/futex.h"
#include "spool/layout.h"
#include "spool/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANSWER_ROUNDS 200
#define ANSWER_ROUND_NS (10 * NS_PER_MS)

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_control(int folder_fd, int flags)
{
    return openat(folder_fd, CONTROL_FILE_NAME, flags | O_CLOEXEC, 0600);
}

static bool create_uid_file(int folder_fd, uint64_t uid)
{
    char name[ADDRESS_TEXT_SIZE];
    address_uid_file(uid, name);
    int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 && close(fd) == 0;
}

bool spool_folder_create(struct spool_folder *folder, const char *path, uint64_t uid)
{
    int fd = mkdir(path, 0700) == 0 ? open_folder(path) : -1;
    int lock_fd = fd < 0 ? -1 : open_control(fd, O_RDWR | O_CREAT | O_EXCL);
    struct control *control = MAP_FAILED;
    if (lock_fd >= 0 && flock(lock_fd, LOCK_EX) == 0 && create_uid_file(fd, uid)) {
        errno = posix_fallocate(lock_fd, 0, CONTROL_SIZE);
        if (errno == 0)
            control = mmap(NULL, CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, lock_fd, 0);
    }
    *folder = (struct spool_folder){control == MAP_FAILED ? NULL : control, fd, lock_fd, true};
    if (folder->control) {
        control->recording_uid = uid;
        return true;
    }
    error_set("cannot make the spool %s: %s. Give --spool-dir a local folder with room.", path, strerror(errno));
    if (lock_fd >= 0)
        close(lock_fd);
    if (fd >= 0) {
        close(fd);
        spool_folder_delete_at(path);
    }
    return false;
}

static struct control *map_control(int fd, bool is_writable)
{
    int protection = PROT_READ | (is_writable ? PROT_WRITE : 0);
    struct control *control = MAP_FAILED;
    if (lseek(fd, 0, SEEK_END) >= CONTROL_SIZE)
        control = mmap(NULL, CONTROL_SIZE, protection, MAP_SHARED, fd, 0);
    if (control != MAP_FAILED && control->magic == CONTROL_MAGIC)
        return control;
    if (control != MAP_FAILED)
        munmap(control, CONTROL_SIZE);
    return NULL;
}

bool spool_folder_open(struct spool_folder *folder, const char *path)
{
    *folder = (struct spool_folder){.fd = open_folder(path), .lock_fd = -1};
    if (folder->fd < 0)
        return false;
    int fd = open_control(folder->fd, O_RDWR);
    folder->is_writable = fd >= 0;
    if (fd < 0)
        fd = open_control(folder->fd, O_RDONLY);
    if (fd >= 0) {
        folder->control = map_control(fd, folder->is_writable);
        close(fd);
    }
    if (!folder->control)
        close(folder->fd);
    return folder->control != NULL;
}

bool spool_folder_is_live(const struct spool_folder *folder)
{
    return file_is_locked(folder->fd, CONTROL_FILE_NAME);
}

bool spool_folder_ask(const struct spool_folder *folder, _Atomic uint32_t *wanted, _Atomic uint32_t *done)
{
    uint32_t request = atomic_fetch_add(wanted, 1) + 1;
    control_wake_launcher(folder->control);
    for (int round = 0; round < ANSWER_ROUNDS && spool_folder_is_live(folder); round++) {
        uint32_t answered = atomic_load(done);
        if ((int32_t)(answered - request) >= 0)
            return true;
        futex_wait(done, answered, ANSWER_ROUND_NS);
    }
    return false;
}

bool spool_folder_is_intact(const struct spool_folder *folder)
{
    char name[ADDRESS_TEXT_SIZE];
    address_uid_file(folder->control->recording_uid, name);
    return faccessat(folder->fd, name, F_OK, 0) == 0;
}

void spool_folder_close(struct spool_folder *folder)
{
    if (!folder->control)
        return;
    munmap(folder->control, CONTROL_SIZE);
    if (folder->lock_fd >= 0)
        close(folder->lock_fd);
    close(folder->fd);
    folder->control = NULL;
}

DIR *spool_folder_list(int folder_fd)
{
    int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !listing)
        close(fd);
    return listing;
}

static bool is_ours(const char *name)
{
    const char *const ours[] = {CONTROL_FILE_NAME,      COUNTER_PLAN_FILE_NAME,      KERNELS_FILE_NAME,
                                UID_FILE_PREFIX,        SPOOL_FILE_PREFIX,           BACKLOG_FILE_PREFIX,
                                CHECKPOINT_FILE_PREFIX, SEGMENT_FILE_PREFIX,         OPEN_RANGES_FILE_PREFIX,
                                THREAD_TABLE_FILE_NAME, DEFINITIONS_INDEX_FILE_NAME, GLIMPSE_FILE_NAME};
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        size_t size = strlen(ours[i]);
        if (strncmp(name, ours[i], size) == 0 && !name[size + strspn(name + size, "0123456789-")])
            return true;
    }
    return notice_parse(name, &(struct notice){0});
}

static void delete_files(int folder_fd, const char *prefix)
{
    DIR *listing = spool_folder_list(folder_fd);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 && is_ours(entry->d_name))
            unlinkat(folder_fd, entry->d_name, 0);
    if (listing)
        closedir(listing);
}

static void delete_folder(int folder_fd, const char *path)
{
    // Without this file, a process that is left over makes no more than the one that it may be making now.
    delete_files(folder_fd, UID_FILE_PREFIX);
    int tries = 3;
    do
        delete_files(folder_fd, "");
    while (path && rmdir(path) != 0 && --tries);
}

void spool_folder_delete(const struct spool_folder *folder, const char *last_path)
{
    char path[PATH_MAX];
    delete_folder(folder->fd, file_locate(folder->fd, last_path, path) ? path : NULL);
}

void spool_folder_delete_at(const char *path)
{
    int fd = open_folder(path);
    if (fd < 0)
        return;
    delete_folder(fd, path);
    close(fd);
}
