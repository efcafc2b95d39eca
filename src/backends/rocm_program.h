// What the files of a command tell about the ROCm that it will use.
#ifndef BACKENDS_ROCM_PROGRAM_H
#define BACKENDS_ROCM_PROGRAM_H

#include "vendor/rocm_choice.h"

struct rocm_program {
    struct rocm_search libraries; // for Python, those of its packages
    bool is_known;                // the command names a Python or a HIP program
    bool is_python;
    bool has_script; // which may well go on to run Python
};

// Sees through scripts, and through launchers that have the real program among their words, such as env and mpirun.
// Listing an executable's libraries takes a process, so it is done for every one only with `is_thorough`.
void rocm_program_examine(char *const *words, bool is_thorough, struct rocm_program *program);
// For a command that is not known: takes the SDK of the active Python environment.
void rocm_program_assume_python(struct rocm_program *program);

#endif
