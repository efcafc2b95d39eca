#include "launcher/remote.h"

#include "base/file.h"
#include "base/proc.h"
#include "spool/rest.h"
#include "store/compact/host_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define POLL_NS (10 * NS_PER_MS)
// A script may give us the pid of a `record` that it started a moment ago.
#define SEARCH_POLLS 100
#define ANSWER_POLLS 6000

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){0, POLL_NS}, NULL);
}

static bool open_by_mapping(struct spool_folder *folder, int pid, struct buffer *text)
{
    const char *const control = SPOOL_FOLDER_SUFFIX "/" CONTROL_FILE_NAME "\n";
    char *end = proc_read(pid, "maps", text) ? strstr((char *)text->data, control) : NULL;
    if (!end)
        return false;
    end[strlen(SPOOL_FOLDER_SUFFIX)] = 0;
    const char *line = strrchr((char *)text->data, '\n');
    return spool_folder_open(folder, strchr(line ? line : (char *)text->data, '/'));
}

static bool open_by_environment(struct spool_folder *folder, int pid, struct buffer *text)
{
    struct recording_address address;
    if (!proc_read(pid, "environ", text) ||
        !address_parse(&address, proc_variable(text, SPOOL_FOLDER_VARIABLE), proc_variable(text, RECORDING_VARIABLE)))
        return false;
    // A process that is left from an earlier recording names the folder of a later one.
    if (spool_folder_open(folder, address.folder) && folder->control->recording_uid != address.uid)
        spool_folder_close(folder);
    return folder->control != NULL;
}

static bool is_own_process(int64_t pid)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%" PRId64, pid);
    if (stat(path, &status) != 0)
        return fail("there is no process %" PRId64, pid);
    return status.st_uid == geteuid() ||
           fail("process %" PRId64
                " belongs to another user. Only the user who records can control or watch a recording.",
                pid);
}

bool remote_open(struct remote *remote, int64_t pid)
{
    *remote = (struct remote){0};
    for (int poll = 0; poll < SEARCH_POLLS; poll++) {
        if (poll)
            pause_briefly();
        if (!is_own_process(pid))
            return false;
        struct buffer text = {0};
        bool found =
            open_by_mapping(&remote->folder, (int)pid, &text) || open_by_environment(&remote->folder, (int)pid, &text);
        buffer_free(&text);
        if (found)
            return remote->folder.is_writable || fail("cannot write in the spool of process %" PRId64
                                                      ". Only the user who records can control a recording.",
                                                      pid);
    }
    return fail("process %" PRId64 " is not being recorded. Give the pid of gpuline record, or of its program.", pid);
}

void remote_close(struct remote *remote)
{
    spool_folder_close(&remote->folder);
}

bool remote_start(struct remote *remote, struct buffer *outcome)
{
    struct capture_control *capture = &remote->folder.control->capture;
    bool started = capture_wake_and_start(remote->folder.control, host_clock_ticks);
    uint32_t edges = capture_edges(capture);
    if (!started && edges % 2 == 0)
        return fail("the recording has reached its limit of %u captures. Record with a larger --max-files.",
                    capture->rules.capture_limit);
    control_wake_launcher(remote->folder.control);
    buffer_printf(outcome, "Capture %u %s.", (edges + 1) / 2, started ? "has started" : "was on already");
    return true;
}

// What the launcher is to do: file so many captures, or else answer one request for a save.
struct errand {
    uint32_t captures;
    const struct save_request *save;
    uint64_t save_ticks;
};

static bool is_done(const struct capture_control *capture, const struct errand *errand)
{
    return errand->save ? atomic_load(&errand->save->end_ticks) != errand->save_ticks
                        : atomic_load(&capture->captures_filed) >= errand->captures;
}

static bool await_file(struct remote *remote, const struct errand *errand, struct buffer *outcome)
{
    const struct capture_control *capture = &remote->folder.control->capture;
    control_wake_launcher(remote->folder.control);
    for (int poll = 0; !is_done(capture, errand); poll++) {
        if (!spool_folder_is_live(&remote->folder) && !is_done(capture, errand))
            return fail("gpuline record is gone, so no file was written. Its trace still has what was recorded.");
        if (poll == ANSWER_POLLS)
            return fail("gpuline record has not written the file yet. If it is stopped, let it go on.");
        pause_briefly();
    }
    if (capture->reply_is_failure)
        return fail("%.*s", REPLY_SIZE, capture->reply);
    buffer_printf(outcome, "%.*s", REPLY_SIZE, capture->reply);
    return true;
}

bool remote_stop(struct remote *remote, struct buffer *outcome)
{
    struct capture_control *capture = &remote->folder.control->capture;
    bool stopped = capture_switch(capture, false, host_clock_ticks(remote->folder.control));
    if (stopped && !capture->rules.ring_bytes)
        return await_file(remote, &(struct errand){.captures = capture_edges(capture) / 2}, outcome);
    buffer_append_text(outcome, stopped ? "The ring has stopped, and keeps what it holds." : "No capture was on.");
    return true;
}

bool remote_save(struct remote *remote, struct buffer *outcome)
{
    struct capture_control *capture = &remote->folder.control->capture;
    if (!capture_edges(capture))
        return fail("nothing has been captured yet. Start a capture first: gpuline control PID start");
    struct errand errand = {.save_ticks = host_clock_ticks(remote->folder.control)};
    errand.save = capture_request_save(capture, 0, errand.save_ticks);
    return errand.save ? await_file(remote, &errand, outcome)
                       : fail("too many saves are waiting. Try again in a moment.");
}

static int open_glimpse(const struct spool_folder *folder)
{
    int fd = openat(folder->fd, GLIMPSE_FILE_NAME, O_RDONLY | O_CLOEXEC);
    // It is gone for a moment while the launcher answers another.
    for (int poll = 0; fd < 0 && errno == ENOENT && poll < SEARCH_POLLS && spool_folder_is_intact(folder); poll++) {
        pause_briefly();
        fd = openat(folder->fd, GLIMPSE_FILE_NAME, O_RDONLY | O_CLOEXEC);
    }
    return fd;
}

bool remote_glimpse(struct remote *remote, struct buffer *glimpse)
{
    struct control *control = remote->folder.control;
    if (!remote->folder.is_writable)
        return fail("cannot write in the recording's spool. Only the user who records can watch a recording.");
    if (!spool_folder_ask(&remote->folder, &control->glimpses_wanted, &control->glimpses_done))
        return fail("gpuline record does not answer: it is stopped, very busy, or of an older version");
    if (atomic_load(&control->glimpse_errno))
        return fail("gpuline record cannot write in its spool: %s", strerror(atomic_load(&control->glimpse_errno)));
    struct stat status;
    int fd = open_glimpse(&remote->folder);
    glimpse->size = 0;
    bool ok = (fd >= 0 && fstat(fd, &status) == 0 && buffer_reserve(glimpse, (size_t)status.st_size) &&
               file_read_at(fd, glimpse->data, (size_t)status.st_size, 0)) ||
              fail("cannot read the recording's answer: %s", strerror(errno));
    glimpse->size = ok ? (size_t)status.st_size : 0;
    if (fd >= 0)
        close(fd);
    return ok;
}
