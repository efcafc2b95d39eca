#include "launcher/replay.h"

#include "launcher/replay_merge.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void inheritance_save(struct inheritance *inheritance)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        inheritance->is_ignored[number] = sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
    }
    sigprocmask(SIG_SETMASK, NULL, &inheritance->blocked);
    getrlimit(RLIMIT_NOFILE, &inheritance->files);
    inheritance->input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
}

// A handler needs no undoing, since exec does that.
static void inheritance_restore(const struct inheritance *inheritance)
{
    struct inheritance now;
    inheritance_save(&now);
    for (int number = 1; number < NSIG; number++)
        if (now.is_ignored[number] != inheritance->is_ignored[number])
            signal(number, inheritance->is_ignored[number] ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    setrlimit(RLIMIT_NOFILE, &inheritance->files);
    if (inheritance->input_offset >= 0)
        lseek(STDIN_FILENO, inheritance->input_offset, SEEK_SET);
}

static bool record_run(const struct replay *replay, size_t run, int fd, const char *path, int *wait_status)
{
    struct recording_options options = replay->options;
    options.counter_plan = buffer_bytes(&replay->plans[run - 1]);
    options.stacks = STACKS_OFF; // only its counters are kept
    options.metrics_path = NULL;
    options.telemetry = false;
    options.definitions = (struct bytes){NULL, 0};
    struct program program;
    inheritance_restore(&replay->inheritance);
    bool forked = program_fork(&program, replay->argv);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!forked) {
        close(fd);
        return false;
    }
    struct recording recording;
    bool ran = recording_open(&recording, fd, path, &options);
    if (ran)
        ran = recording_run(&recording, &program) == 0;
    else
        program_cancel(&program);
    bool finished = ran && recording_finish(&recording);
    *wait_status = recording.wait_status;
    recording_close(&recording, !finished);
    signals_restore();
    return finished;
}

// False ends the replay, with the reason reported.
static bool add_run(const struct replay *replay, struct replay_merge *merge, size_t run, const char *first_path,
                    int first_status)
{
    struct buffer path = {0};
    char reason[1024];
    int status = 0;
    if (replay->announce)
        replay->announce(run, replay->run_count);
    buffer_printf(&path, "%s.run-%zu-%d", first_path, run, (int)getpid());
    int fd = output_create(buffer_text(&path), false);
    bool ok = fd >= 0 && record_run(replay, run, fd, buffer_text(&path), &status) &&
              (status != first_status || replay_merge_add(merge, buffer_text(&path), run));
    if (!ok)
        snprintf(reason, sizeof reason, "failed (%s)", error_message());
    else if (WIFSIGNALED(status))
        snprintf(reason, sizeof reason, "was ended by signal %d", WTERMSIG(status));
    else
        snprintf(reason, sizeof reason, "exited with %d where the first run exited with %d", WEXITSTATUS(status),
                 WEXITSTATUS(first_status));
    if (!ok || status != first_status)
        replay_merge_reject(merge, run, reason);
    if (fd >= 0)
        unlink(buffer_text(&path));
    buffer_free(&path);
    return ok && !WIFSIGNALED(status);
}

bool replay_run(const struct replay *replay, const char *path, int wait_status)
{
    struct replay_merge *merge = replay_merge_open(path);
    if (!merge)
        return false;
    // After a signal such as Ctrl-C, nobody wants the program to start again.
    bool goes_on = !WIFSIGNALED(wait_status);
    for (size_t run = 2; run <= replay->run_count; run++) {
        if (goes_on)
            goes_on = add_run(replay, merge, run, path, wait_status);
        else
            replay_merge_reject(merge, run, "was not made, as the one before ended badly");
    }
    bool ok = replay_merge_write(merge);
    replay_merge_close(merge);
    return ok;
}
