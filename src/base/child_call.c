#include "base/child_call.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define POLL_MS 2
// Ends a whole answer, since the exit status is lost where SIGCHLD is ignored.
#define END_MARK 0x04

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static _Noreturn void run_child(void (*function)(const void *context, struct buffer *answer), const void *context,
                                int fd)
{
    struct buffer answer = {0};
    fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; null >= 0 && stream <= STDERR_FILENO; stream++)
        dup2(null, stream);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    function(context, &answer);
    buffer_append(&answer, &(uint8_t){END_MARK}, 1);
    // A driver's exit handlers are one more place to hang.
    _exit(answer.failed || !file_write(fd, answer.data, answer.size));
}

static void read_available(int fd, struct buffer *answer)
{
    char piece[4096];
    for (ssize_t size; (size = read(fd, piece, sizeof piece)) > 0;)
        buffer_append(answer, piece, (size_t)size);
}

static bool any_is_pending(const sigset_t *signals)
{
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, signals);
    return !sigisemptyset(&pending);
}

// The pipe's end tells nothing, since a driver's own children may hold it open.
static struct child_result await_child(pid_t child, int fd, int64_t limit_ns, const sigset_t *held,
                                       struct buffer *answer)
{
    int status = 0;
    for (int64_t start_ns = now_ns();; poll(NULL, 0, POLL_MS)) {
        bool ended = waitpid(child, &status, WNOHANG) != 0;
        read_available(fd, answer);
        if (ended)
            break;
        bool is_interrupted = held && any_is_pending(held);
        if (is_interrupted || now_ns() - start_ns > limit_ns) {
            // Not waited for: a process that is stuck in a driver may never die.
            kill(child, SIGKILL);
            return (struct child_result){is_interrupted ? CHILD_INTERRUPTED : CHILD_TIMED_OUT, 0};
        }
    }
    if (WIFSIGNALED(status))
        return (struct child_result){CHILD_CRASHED, WTERMSIG(status)};
    if (!answer->size || answer->data[--answer->size] != END_MARK)
        return (struct child_result){CHILD_EXITED, WEXITSTATUS(status)};
    return (struct child_result){CHILD_ANSWERED, 0};
}

// With no `held`, the child stays in our group, where a terminal's signals reach it.
static struct child_result call(void (*function)(const void *context, struct buffer *answer), const void *context,
                                int64_t limit_ns, const sigset_t *held, struct buffer *answer)
{
    int ends[2] = {-1, -1};
    fflush(NULL);
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 ? fork() : -1;
    if (child == 0 && held) {
        setpgid(0, 0);
        sigprocmask(SIG_UNBLOCK, held, NULL);
    }
    if (child == 0)
        run_child(function, context, ends[1]);
    struct child_result result = {CHILD_NOT_STARTED, errno};
    if (child > 0)
        result = await_child(child, ends[0], limit_ns, held, answer);
    if (child > 0 && held)
        kill(-child, SIGKILL);
    if (ends[0] >= 0) {
        close(ends[0]);
        close(ends[1]);
    }
    return result;
}

struct child_result child_call(void (*function)(const void *context, struct buffer *answer), const void *context,
                               int64_t limit_ns, struct buffer *answer)
{
    return call(function, context, limit_ns, NULL, answer);
}

struct child_result child_call_in_group(void (*function)(const void *context, struct buffer *answer),
                                        const void *context, int64_t limit_ns, const sigset_t *held,
                                        struct buffer *answer)
{
    return call(function, context, limit_ns, held, answer);
}
