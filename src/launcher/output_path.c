#include "launcher/output_path.h"

#include "base/file.h"
#include "spool/rank.h"
#include "store/compact/spool_folder.h"
#include "store/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MEMORY_SPOOL_LIMIT (UINT64_C(1) << 30)

// `rest` follows "%q{". Returns what follows the brace, or NULL.
static const char *expand_variable(const char *rest, struct buffer *path)
{
    char name[256];
    const char *end = strchr(rest, '}');
    if (!end || snprintf(name, sizeof name, "%.*s", (int)(end - rest), rest) >= (int)sizeof name) {
        error_set("%%q{ in the output's name has no closing brace");
        return NULL;
    }
    const char *value = getenv(name);
    if (!value) {
        error_set("the output's name uses %%q{%s}, but %s is not set", name, name);
        return NULL;
    }
    buffer_append_text(path, value);
    return end + 1;
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *expand_one(const char *at, int64_t pid, struct buffer *path)
{
    if (after(at, "%q{"))
        return expand_variable(at + 3, path);
    if (after(at, "%rank%")) {
        int64_t rank = rank_from_environment();
        buffer_printf(path, "%" PRId64, rank == VALUE_NULL ? 0 : rank);
        return after(at, "%rank%");
    }
    struct utsname system = {0};
    if (at[1] == 'p')
        buffer_printf(path, "%" PRId64, pid);
    else if (at[1] == 'h' && uname(&system) == 0)
        buffer_append_text(path, system.nodename);
    else if (at[1] == '%')
        buffer_append_text(path, "%");
    else {
        error_set(
            "the output's name has an unknown %.2s. Use %%p, %%h, %%q{VAR}, %%rank%%, or %%%% for a percent sign.", at);
        return NULL;
    }
    return at + 2;
}

bool output_path_expand(const char *pattern, int64_t pid, struct buffer *path)
{
    const char *at = pattern;
    while (at && *at) {
        if (*at == '%')
            at = expand_one(at, pid, path);
        else
            buffer_append(path, at++, 1);
    }
    return at && !path->failed;
}

// Its trace may have been deleted, or be on a file system with no locks.
static bool has_live_spool(const char *path)
{
    char beside[PATH_MAX];
    struct spool_folder folder;
    snprintf(beside, sizeof beside, "%s" SPOOL_FOLDER_SUFFIX, path);
    bool is_live = spool_folder_open(&folder, beside) && spool_folder_is_live(&folder);
    spool_folder_close(&folder);
    return is_live;
}

static int refuse_shared(const char *path)
{
    error_set("%s is being recorded into now. Give -o another name; %%p and %%rank%% keep ranks apart.", path);
    return -1;
}

int output_claim(const char *path, bool force)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | (force ? 0 : O_EXCL), 0666);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(fd);
        return refuse_shared(path);
    }
    if (fd >= 0 && ftruncate(fd, 0) == 0)
        return fd;
    if (errno == EEXIST)
        error_set("%s exists. Give --force to replace it, or -o another name.", path);
    else
        error_set("cannot write %s: %s. Give -o a path in a folder that you can write to.", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

bool output_is_claimed(const char *path)
{
    return file_is_locked(AT_FDCWD, path);
}

int output_create(const char *path, bool force)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
        error_set("cannot record into %s, which is not a plain file. Give -o a file's name.", path);
        return -1;
    }
    return has_live_spool(path) ? refuse_shared(path) : output_claim(path, force);
}

const char *output_numbered(const char *trace, unsigned number, struct buffer *path)
{
    size_t size = strlen(trace), suffix = strlen(".gpuline");
    if (size > suffix && strcmp(trace + size - suffix, ".gpuline") == 0)
        size -= suffix;
    path->size = 0;
    buffer_printf(path, "%.*s.%u.gpuline", (int)size, trace, number);
    return buffer_text(path);
}

bool output_numbers_are_free(const char *trace)
{
    struct buffer first = {0};
    struct stat status;
    bool is_free =
        lstat(output_numbered(trace, 1, &first), &status) != 0 ||
        fail("%s exists, and the first capture would go there. Give --force to replace it, or -o another name.",
             buffer_text(&first));
    buffer_free(&first);
    return is_free;
}

void output_remove_numbered(const char *trace)
{
    struct buffer path = {0};
    int fd;
    for (unsigned number = 1;
         (fd = open(output_numbered(trace, number, &path), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) >= 0; number++) {
        if (recovery_is_of_a_capture(fd))
            unlink(buffer_text(&path));
        close(fd);
    }
    buffer_free(&path);
}

int output_create_for(const char *program, bool numbers_files, struct buffer *path)
{
    const char *slash = strrchr(program, '/');
    int64_t rank = rank_from_environment();
    for (unsigned attempt = 0;; attempt++) {
        path->size = 0;
        buffer_printf(path, "%.200s", slash ? slash + 1 : program);
        if (rank != VALUE_NULL)
            buffer_printf(path, ".rank%" PRId64, rank);
        if (attempt)
            buffer_printf(path, ".%u", attempt);
        buffer_append_text(path, ".gpuline");
        if (path->failed)
            return -1;
        if (numbers_files && !output_numbers_are_free(buffer_text(path)))
            continue;
        int fd = output_create(buffer_text(path), false);
        struct stat status;
        if (fd >= 0 || (lstat(buffer_text(path), &status) != 0 && !has_live_spool(buffer_text(path))))
            return fd;
    }
}

// Shared mappings and flock are slow or unsound on these.
static bool is_remote(const struct statfs *status)
{
    const uint32_t remote[] = {
        NFS_SUPER_MAGIC, V9FS_MAGIC, AFS_SUPER_MAGIC, SMB_SUPER_MAGIC,
        0xff534d42, // CIFS
        0xfe534d42, // SMB2
        0x0bd00bd0, // Lustre
        0x47504653, // GPFS
        0x19830326, // BeeGFS
        0x00c36400, // Ceph
        0x65735546, // FUSE
        0xaad7aaea, // PanFS
        0x18031977, // WekaFS
    };
    for (size_t i = 0; i < COUNT_OF(remote); i++)
        if ((uint32_t)status->f_type == remote[i])
            return true;
    return false;
}

static const char *local_folder(void)
{
    const char *const candidates[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    struct statfs status;
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i] && access(candidates[i], W_OK) == 0 && statfs(candidates[i], &status) == 0 &&
            !is_remote(&status))
            return candidates[i];
    return NULL;
}

bool spool_place_choose(const char *trace, const char *parent, uint64_t uid, struct spool_place *place)
{
    struct statfs status = {0};
    if (!parent && statfs(trace, &status) == 0 && is_remote(&status))
        parent = local_folder();
    char absolute[PATH_MAX];
    if (!realpath(parent ? parent : trace, absolute))
        return fail("cannot put the spool in %s: %s", parent ? parent : trace, strerror(errno));
    place->is_beside_trace = !parent;
    if (parent)
        buffer_printf(&place->folder, "%s/gpuline-%016" PRIx64 SPOOL_FOLDER_SUFFIX, absolute, uid);
    else
        buffer_printf(&place->folder, "%s" SPOOL_FOLDER_SUFFIX, absolute);

    struct rlimit limit;
    place->limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
    if (statfs(absolute, &status) == 0 && status.f_type == TMPFS_MAGIC && place->limit > MEMORY_SPOOL_LIMIT)
        place->limit = MEMORY_SPOOL_LIMIT;
    return !place->folder.failed;
}
