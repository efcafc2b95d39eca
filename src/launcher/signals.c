#include "launcher/signals.h"

#include "base/error.h"
#include "spool/futex.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

// A sender that walks a list of processes may reach the witness a little after us.
#define WITNESS_PATIENCE_NS (20 * NS_PER_MS)

static const int relayed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

enum sender {
    NOT_PENDING,
    FROM_PROCESS,
    FROM_TERMINAL,
};

static _Atomic int pending[NSIG];
static struct control *_Atomic sleeper;

static void note_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    atomic_store(&pending[number], info->si_code == SI_KERNEL ? FROM_TERMINAL : FROM_PROCESS);
    struct control *control = atomic_load(&sleeper);
    if (control)
        atomic_store(&control->launcher_asleep, 0);
}

static _Noreturn void run_witness(int channel, char *last_argument)
{
    // If `pkill gpuline` reached the witness too, we would take it for a signal to the whole group.
    prctl(PR_SET_NAME, "signal-witness");
    size_t line_size = (size_t)(last_argument + strlen(last_argument) - program_invocation_name);
    strncpy(program_invocation_name, "signal-witness", line_size);
    for (int number; recv(channel, &number, sizeof number, 0) == sizeof number;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        bool received = sigtimedwait(&asked, NULL, &(struct timespec){0, WITNESS_PATIENCE_NS}) == number;
        send(channel, &received, sizeof received, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void start_witness(struct signal_relay *relay, struct spool_folder *folder, int trace_fd, char *last_argument)
{
    int channel[2];
    *relay = (struct signal_relay){-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) != 0)
        return;
    *relay = (struct signal_relay){fork(), channel[0]};
    if (relay->witness == 0) {
        // These would keep the launcher's locks after its death.
        spool_folder_close(folder);
        close(trace_fd);
        close(channel[0]);
        run_witness(channel[1], last_argument);
    }
    close(channel[1]);
}

void signals_start(struct signal_relay *relay, struct spool_folder *folder, int trace_fd, char *last_argument)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    start_witness(relay, folder, trace_fd, last_argument);
    atomic_store(&sleeper, folder->control);
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_NOCLDSTOP | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaction(relayed[i], &action, NULL);
    sigaction(SIGCHLD, &action, NULL);
    sigdelset(&before, SIGCHLD);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static bool witness_received(const struct signal_relay *relay, int number)
{
    bool received = false;
    if (send(relay->channel, &number, sizeof number, MSG_NOSIGNAL) > 0)
        recv(relay->channel, &received, sizeof received, 0);
    return received;
}

void signals_forward(struct signal_relay *relay, pid_t program)
{
    for (size_t i = 0; i < COUNT_OF(relayed); i++) {
        int number = relayed[i], sender = atomic_exchange(&pending[number], NOT_PENDING);
        if (sender == NOT_PENDING)
            continue;
        bool has_left_group = getpgid(program) != getpgrp();
        if (!witness_received(relay, number) || (has_left_group && sender == FROM_PROCESS))
            kill(program, number);
    }
}

void signals_stop_relay(struct signal_relay *relay)
{
    atomic_store(&sleeper, NULL);
    if (relay->channel >= 0)
        close(relay->channel);
    // It may have been killed and reaped already, and its pid given to another.
    if (relay->witness > 0 && waitpid(relay->witness, NULL, WNOHANG) == 0) {
        kill(relay->witness, SIGKILL);
        waitpid(relay->witness, NULL, 0);
    }
    *relay = (struct signal_relay){-1, -1};
}

void signals_restore(void)
{
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        signal(relayed[i], SIG_DFL);
}
