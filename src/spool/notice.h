// How a process says that it, or its use of some API, is not being recorded.
//
// A notice is an empty file in the spool folder, whose name holds it all. So it takes no room, outlives both sides, and
// can be withdrawn. A process that cannot reach the folder sends that name to the launcher's socket instead. The socket
// is abstract, which no change of user or of mounts hides, and gives the sender no way into the spool.
#ifndef SPOOL_NOTICE_H
#define SPOOL_NOTICE_H

#include "spool/address.h"
#include "spool/gpu_api.h"

#include <sys/socket.h>
#include <sys/un.h>

#define NOTICE_FILE_PREFIX "notice-"
#define NOTICE_TEXT_SIZE 256
#define NOTICE_NAME_SIZE 56

// A killed recording's folder holds these numbers: only append.
enum absence {
    ABSENCE_NONE,
    // The whole process is missing.
    ABSENCE_NO_SPOOL, // `error` says why
    ABSENCE_OTHER_USER,
    ABSENCE_PRIVILEGED,
    ABSENCE_NO_ENVIRONMENT,
    ABSENCE_NO_RECORDER, // it cannot see our libraries
    ABSENCE_32_BIT,
    ABSENCE_SANDBOX,
    ABSENCE_OTHER_RECORDING,
    // Its use of `api` is.
    ABSENCE_NO_BACK_END,
    ABSENCE_NO_LOADER,
    ABSENCE_LAYER_REJECTED,
    ABSENCE_VARIABLE, // the one in `detail` keeps us out
    ABSENCE_NO_ROCM_SDK,
    ABSENCE_HIP_WITHOUT_REGISTER,
    ABSENCE_COUNT
};

struct notice {
    uint64_t serial; // keeps apart the notices of processes with one pid
    uint32_t pid, user;
    enum gpu_api api; // API_COUNT for any
    enum absence cause;
    int error;
    char program[NOTICE_NAME_SIZE];
    char library[NOTICE_NAME_SIZE]; // that shows the API to be in use
    char detail[NOTICE_NAME_SIZE];
};

// Keeps what fits of a path's last part.
void notice_set_name(char name[NOTICE_NAME_SIZE], const char *path);
void notice_format(const struct notice *notice, char text[NOTICE_TEXT_SIZE]);
bool notice_parse(const char *text, struct notice *notice);

// These are about the calling process, and fill in its name and numbers. They may change errno.
void notice_post(const struct recording_address *address, struct notice *notice);
void notice_withdraw(const struct recording_address *address, const struct notice *notice);

struct notice_datagram {
    uint64_t secret;
    char text[NOTICE_TEXT_SIZE];
};

socklen_t notice_socket_name(uint64_t uid, struct sockaddr_un *name);

#endif
