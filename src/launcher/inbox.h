// The launcher's socket, where a process that cannot reach the spool says so. spool/notice.h has the protocol.
#ifndef LAUNCHER_INBOX_H
#define LAUNCHER_INBOX_H

#include "spool/notice.h"

// A descriptor, or -1 where sockets are forbidden. /proc then still shows such a process, if it lives long enough.
int inbox_open(const struct recording_address *address);
// Takes the next notice that is waiting.
bool inbox_next(int fd, const struct recording_address *address, struct notice *notice);

#endif
