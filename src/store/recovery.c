#include "store/recovery.h"

#include "base/file.h"
#include "store/block_walk.h"
#include "store/compact/excerpt.h"
#include "store/define.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define RING_ATTEMPTS 50

// What the trace's first block says about its recording.
struct origin {
    int64_t uid;
    bool is_capture;
    char spool[PATH_MAX]; // where it is not beside the trace
};

static bool measure(int fd, const char *path, uint64_t *size)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail("cannot read %s: %s", path, strerror(errno));
    *size = (uint64_t)status.st_size;
    return true;
}

static bool is_finished(int fd, uint64_t size)
{
    struct block_header last;
    return size >= sizeof last && file_read_at(fd, &last, sizeof last, size - sizeof last) &&
           block_header_intact(&last) && last.type == BLOCK_END;
}

static bool read_origin(int fd, uint64_t size, struct origin *origin)
{
    struct block_walk walk = {.fd = fd, .name = "", .position = sizeof(struct file_header), .end = size};
    struct buffer definitions = {0};
    if (block_walk_next(&walk) == STEP_ITEM && walk.block.header.type == BLOCK_DEFINITIONS)
        block_read_definitions(&walk.block, "", &definitions);
    struct definition_header header;
    struct bytes rest = buffer_bytes(&definitions), fields = {0};
    bool found = definitions_next(&rest, &header, &fields) && header.tag == DEFINE_RECORDING;
    struct bytes spool = args_text(fields, "spool");
    *origin = (struct origin){.uid = args_integer(fields, "uid", VALUE_NULL),
                              .is_capture = args_integer(fields, "capture", 0) != 0};
    bytes_copy((uint8_t *)origin->spool, spool.data, spool.size < PATH_MAX ? spool.size : 0);
    buffer_free(&definitions);
    buffer_free(&walk.payload);
    return found && origin->uid != VALUE_NULL;
}

static bool open_if_ours(struct spool_folder *folder, const char *path, int64_t uid)
{
    if (spool_folder_open(folder, path) && folder->control->recording_uid != (uint64_t)uid)
        spool_folder_close(folder);
    return folder->control != NULL;
}

static bool find_spool(struct spool_folder *folder, const char *path, const struct origin *origin)
{
    char resolved[PATH_MAX], beside[PATH_MAX];
    const char *const traces[] = {path, realpath(path, resolved) ? resolved : path};
    for (size_t i = 0; i < COUNT_OF(traces); i++)
        if (snprintf(beside, sizeof beside, "%s" SPOOL_FOLDER_SUFFIX, traces[i]) < (int)sizeof beside &&
            open_if_ours(folder, beside, origin->uid))
            return true;
    return origin->spool[0] && open_if_ours(folder, origin->spool, origin->uid);
}

// Returns whether the launcher still lives: one that was just killed holds its lock for a moment longer.
static bool ask_for_flush(const struct spool_folder *folder)
{
    // A stopped launcher never answers. Its last checkpoint will do.
    spool_folder_ask(folder, &folder->control->flushes_wanted, &folder->control->flushes_done);
    return spool_folder_is_live(folder);
}

// A ring's trace holds no events, so the tail takes its place.
static bool write_ring(struct compactor *compactor, struct recovery *recovery)
{
    int fd = file_open_scratch();
    if (fd >= 0 && excerpt_write_ring(compactor, fd, "a scratch file")) {
        *recovery = (struct recovery){sizeof(struct file_header), fd, (uint64_t)lseek(fd, 0, SEEK_END)};
        return true;
    }
    if (fd >= 0)
        close(fd);
    return false;
}

// `is_late` says whether to give up if a live ring has moved on, and then whether it had.
static bool write_tail(int fd, const char *path, const struct spool_folder *folder, bool is_live,
                       struct recovery *recovery, bool *is_late)
{
    int tail_fd = file_open_scratch();
    struct store_writer *writer = tail_fd < 0 ? NULL : store_writer_open(tail_fd, "a scratch file", STORE_FAST);
    struct compactor *compactor = writer ? compactor_new(folder, writer, NULL) : NULL;
    uint64_t saved_size = 0;
    enum resumption resumption = compactor ? compactor_resume(compactor, fd, &saved_size) : NOT_RESUMED;
    *is_late = *is_late && resumption == RESUMED_LATE;
    // Measured after the checkpoint is read, since a live trace grows. If it is shorter, it is a cut copy.
    bool ok = compactor && measure(fd, path, &recovery->size);
    if (ok && resumption != NOT_RESUMED && !*is_late && saved_size <= recovery->size &&
        !is_finished(fd, recovery->size)) {
        compactor_close(compactor, is_live ? ENDING_STILL_RUNNING : ENDING_INTERRUPTED);
        bool is_ring = folder->control->capture.rules.ring_bytes != 0;
        ok = (is_ring ? write_ring(compactor, recovery) : compactor_write_end(compactor)) ||
             fail("%s. Set TMPDIR to a folder with room.", error_message());
        if (ok && !is_ring)
            *recovery = (struct recovery){saved_size, tail_fd, store_writer_size(writer)};
    }
    if (tail_fd >= 0 && recovery->tail_fd != tail_fd)
        close(tail_fd);
    compactor_free(compactor);
    store_writer_free(writer);
    return ok;
}

bool recovery_is_of_a_capture(int fd)
{
    struct origin origin = {0};
    uint64_t size;
    if (measure(fd, "", &size))
        read_origin(fd, size, &origin);
    return origin.is_capture;
}

bool recovery_open_spool(const char *path, struct spool_folder *folder)
{
    struct origin origin;
    uint64_t size;
    *folder = (struct spool_folder){0};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool found =
        fd >= 0 && measure(fd, path, &size) && read_origin(fd, size, &origin) && find_spool(folder, path, &origin);
    if (fd >= 0)
        close(fd);
    return found;
}

bool recovery_prepare(int fd, const char *path, struct recovery *recovery)
{
    *recovery = (struct recovery){.tail_fd = -1};
    struct origin origin;
    if (!measure(fd, path, &recovery->size))
        return false;
    if (is_finished(fd, recovery->size) || !read_origin(fd, recovery->size, &origin))
        return true;
    struct spool_folder folder;
    if (!find_spool(&folder, path, &origin))
        return measure(fd, path, &recovery->size); // it may have been finished meanwhile
    bool is_live = spool_folder_is_live(&folder) && (!folder.is_writable || ask_for_flush(&folder));
    bool ok = true, is_late = true;
    for (int attempt = 1; ok && is_late; attempt++) {
        is_late = is_live && attempt < RING_ATTEMPTS;
        ok = write_tail(fd, path, &folder, is_live, recovery, &is_late);
    }
    spool_folder_close(&folder);
    return ok;
}
