// Where an export goes. It is written under a temporary name and then renamed, so that a failure leaves nothing half
// written and harms no earlier file. Standard output, pipes and devices are written in place.
#ifndef BASE_DESTINATION_H
#define BASE_DESTINATION_H

#include <limits.h>
#include <stdbool.h>

enum destination_kind {
    DESTINATION_STREAM,   // written from front to back
    DESTINATION_SEEKABLE, // reaches a pipe by way of a scratch file
    DESTINATION_FOLDER,   // of plain files
};

struct destination {
    int fd;                   // write here
    char temporary[PATH_MAX]; // the path of `fd`; empty when it is written in place
    const char *name;         // for messages

    enum destination_kind kind;
    bool replace;
    int stream; // the pipe or device, or -1
    char target[PATH_MAX];
};

// `path` is "-" for standard output. Without `replace`, an existing file or folder is an error. With it, a folder
// keeps those of its files that the export does not write. Discard the destination whatever the result.
bool destination_open(struct destination *destination, const char *path, enum destination_kind kind, bool replace);
bool destination_commit(struct destination *destination);
// Removes what was not committed. A signal handler may call it.
void destination_discard(struct destination *destination);

#endif
