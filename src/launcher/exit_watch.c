#include "launcher/exit_watch.h"

#include "base/pidfd.h"
#include "store/define.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPARE_DESCRIPTORS 24

// The kernel's struct pidfd_info and its request, which older headers lack.
struct pidfd_facts {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t exit_status;
};
_Static_assert(sizeof(struct pidfd_facts) == 64, "the kernel's first layout");
#define GET_PIDFD_FACTS _IOWR(0xff, 11, struct pidfd_facts)
#define FACT_EXIT (1U << 3)

struct arg exit_status_field(int status)
{
    return WIFSIGNALED(status) ? arg_integer("signal", WTERMSIG(status))
                               : arg_integer("exit_code", WEXITSTATUS(status));
}

static void forget(struct exit_watch *watch, size_t index)
{
    if (watch->processes.items[index].pidfd >= 0)
        close(watch->processes.items[index].pidfd);
    watch->processes.items[index] = watch->processes.items[--watch->processes.count];
}

static void settle(struct exit_watch *watch, size_t index, int status, struct buffer *definitions)
{
    const struct arg field = exit_status_field(status);
    define_fields(definitions, DEFINE_PROCESS, watch->processes.items[index].id, &field, 1);
    forget(watch, index);
}

static size_t find(const struct exit_watch *watch, int64_t pid)
{
    size_t index = 0;
    while (index < watch->processes.count && watch->processes.items[index].pid != pid)
        index++;
    return index;
}

// Reading the spools matters more than knowing how a process ended, so the last descriptors are left for that.
static int open_pidfd(int64_t pid)
{
    struct rlimit limit;
    int fd = (int)syscall(SYS_pidfd_open, (pid_t)pid, 0);
    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur)
        return fd;
    close(fd);
    return -1;
}

void exit_watch_add(struct exit_watch *watch, uint32_t id, int64_t pid)
{
    if (pid <= 0)
        return;
    // After an exec, the exit belongs to the new program.
    size_t earlier = find(watch, pid);
    if (earlier < watch->processes.count) {
        if (watch->processes.items[earlier].id > id)
            return;
        forget(watch, earlier);
    }
    if (array_reserve(&watch->processes, watch->processes.count + 1))
        watch->processes.items[watch->processes.count++] = (struct watched_process){id, pid, open_pidfd(pid)};
}

bool exit_watch_reaped(struct exit_watch *watch, int64_t pid, int status, struct buffer *definitions)
{
    size_t index = find(watch, pid);
    if (index == watch->processes.count)
        return false;
    settle(watch, index, status, definitions);
    return true;
}

void exit_watch_poll(struct exit_watch *watch, struct buffer *definitions)
{
    for (size_t index = watch->processes.count; index--;) {
        struct pollfd reaped = {.fd = watch->processes.items[index].pidfd};
        // Its pid must not stand for it once another process could have that. A zombie still has it.
        if (reaped.fd < 0 && kill((pid_t)watch->processes.items[index].pid, 0) != 0 && errno == ESRCH)
            forget(watch, index);
        if (reaped.fd < 0 || poll(&reaped, 1, 0) <= 0 || !(reaped.revents & POLLHUP))
            continue;
        struct pidfd_facts facts = {.mask = FACT_EXIT};
        if (ioctl(reaped.fd, GET_PIDFD_FACTS, &facts) == 0 && (facts.mask & FACT_EXIT))
            settle(watch, index, facts.exit_status, definitions);
        else
            forget(watch, index);
    }
}

void exit_watch_free(struct exit_watch *watch)
{
    while (watch->processes.count)
        forget(watch, 0);
    array_free(&watch->processes);
}
