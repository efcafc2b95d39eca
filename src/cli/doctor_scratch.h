// The folder for doctor's trials, and for the caches that drivers fill meanwhile. It goes even if doctor is
// interrupted.
#ifndef CLI_DOCTOR_SCRATCH_H
#define CLI_DOCTOR_SCRATCH_H

#include <limits.h>
#include <signal.h>

struct doctor_scratch {
    char folder[PATH_MAX]; // absolute; empty where none could be made
    sigset_t held;         // the signals that would have ended us, and now wait until the folder is gone
};

void doctor_scratch_open(struct doctor_scratch *scratch);
// Points this process's caches and temporary files at the folder.
void doctor_scratch_enter(const struct doctor_scratch *scratch);
// Does not return if one of the held signals came.
void doctor_scratch_close(struct doctor_scratch *scratch);

#endif
