// Gives the program each signal that is meant for it, exactly once, while we live on to finish the trace.
//
// A terminal, `timeout` or a batch system signals the whole process group, and the program then has the signal already;
// `kill PID` reaches only us. A signal does not say which it was, so a witness process sits in the group and tells us.
#ifndef LAUNCHER_SIGNALS_H
#define LAUNCHER_SIGNALS_H

#include "store/compact/spool_folder.h"

#include <sys/types.h>

struct signal_relay {
    pid_t witness;
    int channel;
};

// `last_argument` is the end of our command line. A signal wakes the launcher through the control page.
void signals_start(struct signal_relay *relay, struct spool_folder *folder, int trace_fd, char *last_argument);
void signals_forward(struct signal_relay *relay, pid_t program);
// Ends the witness. Signals are still caught, and ignored.
void signals_stop_relay(struct signal_relay *relay);
// Lets signals end us again.
void signals_restore(void);

#endif
