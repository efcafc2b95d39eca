#include "launcher/live/live.h"

#include "base/file.h"
#include "spool/futex.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define RECENT_EVENTS (UINT64_C(1) << 17)
// So many take `top` about a hundredth of a second.
#define TOP_RESULTS_MOST 8192

bool live_open(struct live *live, struct captures *captures, int folder_fd, const char *metrics_path)
{
    struct onlooker onlooker = {.trace_fd = captures->trace->fd, .folder_fd = folder_fd};
    *live = (struct live){captures, folder_fd, .stalls = {captures->plan->stall_ns, captures, .onlooker = onlooker},
                          .metrics = {metrics_path, captures->compactor, .onlooker = onlooker}};
    compactor_keep_recent(captures->compactor, metrics_path ? METRICS_RESULTS_MOST : RECENT_EVENTS);
    return metrics_file_begin(&live->metrics);
}

// Returns an errno. A reader that has the last one open keeps it whole.
static int publish(int folder_fd, struct bytes glimpse)
{
    int fd = openat(folder_fd, NEXT_GLIMPSE_FILE_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    // ext4 writes a file to the disk at once if it is renamed over another.
    bool ok = fd >= 0 && file_write(fd, glimpse.data, glimpse.size) &&
              (unlinkat(folder_fd, GLIMPSE_FILE_NAME, 0) == 0 || errno == ENOENT) &&
              renameat(folder_fd, NEXT_GLIMPSE_FILE_NAME, folder_fd, GLIMPSE_FILE_NAME) == 0;
    int error = ok ? 0 : errno;
    if (fd >= 0)
        close(fd);
    if (!ok)
        unlinkat(folder_fd, NEXT_GLIMPSE_FILE_NAME, 0);
    return error;
}

static void answer_top(struct live *live)
{
    struct captures *captures = live->captures;
    struct control *control = captures->control;
    uint32_t wanted = atomic_load(&control->glimpses_wanted);
    if (wanted == atomic_load(&control->glimpses_done))
        return;
    struct vitals vitals = compactor_vitals(captures->compactor);
    int64_t progress_ns = vitals.progress_ns == VALUE_NULL ? vitals.start_ns : vitals.progress_ns;
    // Where nothing has finished for long, the work that hangs was launched around the time when something last did.
    struct glimpse_choice choice = {vitals.known.end_ns - TOP_LENGTH_NS, progress_ns - TOP_LENGTH_NS, TOP_RESULTS_MOST,
                                    false};
    struct buffer glimpse = {0};
    char path[PATH_MAX];
    bool has_path = trace_file_follow(captures->trace) && realpath(captures->trace->path, path);
    bool is_made = compactor_glimpse(captures->compactor, &choice, has_path ? path : "", &glimpse);
    atomic_store(&control->glimpse_errno, is_made ? publish(live->folder_fd, buffer_bytes(&glimpse)) : ENOMEM);
    buffer_free(&glimpse);
    atomic_store(&control->glimpses_done, wanted);
    futex_wake(&control->glimpses_done);
}

void live_work(struct live *live, bool some_process_lives)
{
    answer_top(live);
    metrics_file_work(&live->metrics);
    if (some_process_lives)
        stall_watch_work(&live->stalls);
}

void live_stop(struct live *live)
{
    onlooker_wait(&live->stalls.onlooker);
    onlooker_wait(&live->metrics.onlooker);
}

void live_hand_over(struct live *live)
{
    live->metrics.path = NULL;
}

void live_end(struct live *live)
{
    stall_watch_end(&live->stalls);
    metrics_file_end(&live->metrics);
}

void live_close(struct live *live)
{
    stall_watch_close(&live->stalls);
    metrics_file_close(&live->metrics);
}
