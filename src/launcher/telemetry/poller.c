// The launcher's end of the poller.
#include "launcher/telemetry/poller.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// The last process to let go of an NVIDIA GPU waits while the driver shuts it down.
#define DYING_LIMIT_MS 2000

// Our environment is the program's, which would have the recorder loaded into the poller. The caller frees it.
static char **plain_environment(void)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **variables = (char **)calloc(count + 1, sizeof *variables);
    for (size_t i = 0; variables && i < count; i++)
        if (!bytes_start_with(bytes_of(environ[i]), "LD_PRELOAD=") &&
            !bytes_start_with(bytes_of(environ[i]), "CUDA_INJECTION64_PATH="))
            variables[kept++] = environ[i];
    return variables;
}

// Signals for the program must not end it, so it has them all blocked. Gives an errno.
static int spawn(pid_t *pid, int channel)
{
    char **variables = plain_environment();
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = variables ? posix_spawn_file_actions_adddup2(&files, channel, STDIN_FILENO) : ENOMEM;
    if (!error)
        error = posix_spawn(pid, "/proc/self/exe", &files, &attributes, (char *[]){POLLER_NAME, NULL}, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    free((void *)variables);
    return error;
}

bool poller_start(struct poller *poller)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t pid = 0;
    int error = spawn(&pid, ends[1]);
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        *poller = (struct poller){pid, true, ends[0]};
    errno = error;
    return !error;
}

bool poller_order(const struct poller *poller, const struct poll_order *order)
{
    return send(poller->channel, order, sizeof *order, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *order;
}

enum step poller_receive(const struct poller *poller, struct poll_report *report)
{
    ssize_t size = recv(poller->channel, report, sizeof *report, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return STEP_END;
    report->trouble[sizeof report->trouble - 1] = 0;
    return size == sizeof *report ? STEP_ITEM : STEP_FAILED;
}

void poller_dismiss(struct poller *poller)
{
    if (poller->is_listening)
        close(poller->channel);
    poller->is_listening = false;
    // The launcher's own wait may have reaped it.
    if (poller->pid && waitpid(poller->pid, NULL, WNOHANG) != 0)
        poller->pid = 0;
}

void poller_stop(struct poller *poller)
{
    poller_dismiss(poller);
    if (poller->pid)
        kill(poller->pid, SIGKILL);
    for (int ms = 0; poller->pid && ms < DYING_LIMIT_MS; ms++) {
        poll(NULL, 0, 1);
        poller_dismiss(poller);
    }
    poller->pid = 0;
}
