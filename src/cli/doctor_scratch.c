#include "cli/doctor_scratch.h"

#include "base/error.h"
#include "base/file.h"

#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define OPEN_FOLDERS_MAX 8
#define REMOVAL_TRIES 20
#define REMOVAL_PAUSE_MS 10

static void hold_signals(sigset_t *held)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigemptyset(held);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        sigaction(endings[i], NULL, &action);
        if (action.sa_handler != SIG_IGN && !sigismember(&blocked, endings[i]))
            sigaddset(held, endings[i]);
    }
    sigprocmask(SIG_BLOCK, held, NULL);
}

static bool make_folder(const char *parent, char *folder)
{
    char absolute[PATH_MAX];
    return realpath(parent, absolute) && snprintf(folder, PATH_MAX, "%s/gpuline-doctor.XXXXXX", absolute) < PATH_MAX &&
           mkdtemp(folder);
}

void doctor_scratch_open(struct doctor_scratch *scratch)
{
    // A TMPDIR that cannot be written has a line of its own in the findings, and is no back end's fault.
    const char *parents[] = {file_scratch_folder(), "/tmp", "/dev/shm", "."};
    hold_signals(&scratch->held);
    for (size_t i = 0; i < COUNT_OF(parents); i++)
        if (make_folder(parents[i], scratch->folder))
            return;
    scratch->folder[0] = 0;
}

void doctor_scratch_enter(const struct doctor_scratch *scratch)
{
    struct statvfs system;
    if (statvfs(scratch->folder, &system) != 0)
        return;
    setenv("TMPDIR", scratch->folder, 1);
    setenv("CUDA_CACHE_PATH", scratch->folder, 1);
    // PoCL runs the files in its cache.
    if (!(system.f_flag & ST_NOEXEC))
        setenv("XDG_CACHE_HOME", scratch->folder, 1);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void doctor_scratch_close(struct doctor_scratch *scratch)
{
    // A process that has just been killed may yet finish making a file.
    for (int tries = 0; tries < REMOVAL_TRIES && access(scratch->folder, F_OK) == 0; tries++) {
        poll(NULL, 0, tries ? REMOVAL_PAUSE_MS : 0);
        nftw(scratch->folder, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    }
    sigprocmask(SIG_UNBLOCK, &scratch->held, NULL);
}
