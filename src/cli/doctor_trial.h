// Doctor's proof: it records a back end's trial (trials/trial.h), and looks for the work in the trace.
#ifndef CLI_DOCTOR_TRIAL_H
#define CLI_DOCTOR_TRIAL_H

#include "backends/backend.h"

// Blocks for as long as the driver does, so call it in a child process. It leaves its files in `folder`.
void doctor_trial(const struct backend *backend, const struct installation *installation, const char *folder,
                  struct diagnosis *diagnosis);

#endif
