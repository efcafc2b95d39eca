// A trial is a tiny program that gives a device one piece of work and waits for it. Doctor records it as it would any
// program, and compares the trace with the trial's own account: a line for each device that it tried.
//
// The account goes to the file that the first argument names, since drivers print too, or else to standard output.
#ifndef TRIALS_TRIAL_H
#define TRIALS_TRIAL_H

#include <stdbool.h>

// How a line of the account begins.
#define TRIAL_RAN "ran "
#define TRIAL_FAILED "failed "

#define TRIAL_NAME_SIZE 256
// Too large for a driver to do on the host.
#define TRIAL_FILL_SIZE (4 << 20)

// Each trial defines this.
void trial_run(void);

// Names the device for the lines that follow.
void trial_on(const char *device);
// `work` is such as "a kernel".
void trial_ran(const char *work);
void trial_failed(const char *cause);
// Whether a call's status is 0. Any other is a failure in the account.
bool trial_check(const char *call, int status);

// These give NULL, and a failure in the account, for what is missing. The list of files ends with NULL.
void *trial_open(const char *const *files);
void *trial_find(void *library, const char *function);

#define TRIAL_TEXT(name) #name
#define TRIAL_MEMBER(name) __typeof__(name) *name // NOLINT(bugprone-macro-parentheses): a declaration
// Sets the member of `api` that has a function's name. The name may be a macro for a later version's.
#define TRIAL_FIND(api, library, name) ((api).name = (__typeof__((api).name))trial_find(library, TRIAL_TEXT(name)))
#define TRIAL_CALL(api, name, ...) trial_check(#name, (int)(api).name(__VA_ARGS__))

#endif
