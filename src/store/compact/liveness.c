// Tells when a spool's writer is gone. Its flock is the best sign, since an exec releases that too. But overlayfs,
// which containers use, ties the lock to the descriptor and not to the mapping, and there we have to go by the pid.
#include "base/pidfd.h"
#include "base/proc.h"
#include "store/compact/state.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

// As a namespace: one that we may not see. As a pid: the namespace itself.
#define ANY 0

int64_t liveness_own_pid(const struct compactor *compactor, const struct spooled_process *process)
{
    return process->found.pid_namespace == compactor->pid_namespace && process->found.pid > 0 ? process->found.pid : 0;
}

// A process that nobody has reaped yet has exited too, which only a pidfd tells.
static bool has_exited(pid_t pid)
{
    struct pollfd exited = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    if (exited.fd < 0)
        return kill(pid, 0) != 0 && errno == ESRCH;
    bool is_over = poll(&exited, 1, 0) > 0;
    close(exited.fd);
    return is_over;
}

struct surveying {
    struct compactor *compactor;
    struct liveness_survey *survey;
    struct buffer status;
};

static void survey_process(void *context, int pid)
{
    struct surveying *surveying = context;
    uint64_t namespace = proc_namespace(pid, "ns/pid");
    if (namespace == surveying->compactor->pid_namespace || !proc_read(pid, "status", &surveying->status))
        return;
    // The line has a pid for each namespace, and the process's own comes last.
    const char *pids = proc_status_field(buffer_text(&surveying->status), "NSpid");
    long own_pid = 0, depth = 0;
    for (char *end; *pids == '\t'; pids = end, depth++)
        own_pid = strtol(pids + 1, &end, 10);
    if (depth == 1)
        return;
    surveying->survey->failed |= !own_pid || !map_slot(&surveying->survey->pids, (int64_t) namespace, own_pid) ||
                                 !map_slot(&surveying->compactor->visible_namespaces, (int64_t) namespace, ANY);
}

// A pid from another namespace means nothing here, so we look through every process that /proc shows.
static enum liveness liveness_elsewhere(struct compactor *compactor, const struct first_sight *process,
                                        struct liveness_survey *survey)
{
    if (!survey->is_made) {
        struct surveying surveying = {compactor, survey, {0}};
        survey->is_made = true;
        survey->failed |= !proc_visit(survey_process, &surveying);
        buffer_free(&surveying.status);
    }
    int64_t namespace = (int64_t)process->pid_namespace;
    if (namespace != ANY && map_find(&survey->pids, namespace, process->pid))
        return WRITER_LIVES;
    bool would_show = !survey->failed && namespace != ANY && map_find(&compactor->visible_namespaces, namespace, ANY) &&
                      !map_find(&survey->pids, ANY, process->pid);
    return would_show ? WRITER_GONE : WRITER_UNKNOWN;
}

enum liveness liveness_of(struct compactor *compactor, const struct spooled_process *process,
                          struct liveness_survey *survey)
{
    int fd = process->found.lock_is_kept ? spool_open_page(compactor, process, 0) : -1;
    if (fd >= 0) {
        bool is_gone = flock(fd, LOCK_EX | LOCK_NB) == 0;
        close(fd);
        return is_gone ? WRITER_GONE : WRITER_LIVES;
    }
    int64_t pid = liveness_own_pid(compactor, process);
    if (!pid)
        return liveness_elsewhere(compactor, &process->found, survey);
    return has_exited((pid_t)pid) ? WRITER_GONE : WRITER_LIVES;
}
