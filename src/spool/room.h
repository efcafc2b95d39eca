// How much of a disk the spools may take. We cannot know what the program will need, so we leave it nearly all.
#ifndef SPOOL_ROOM_H
#define SPOOL_ROOM_H

#include "spool/control.h"

#include <sys/statfs.h>

// All spools together take at most one part in so many of the space that would be free without them.
enum disk_share {
    SHARE_NEEDED = 2,  // for the chunks without which a thread cannot record at all
    SHARE_BACKLOG = 8, // for what is given back once the launcher has caught up
    SHARE_SPARE = 32,  // for what is kept until the process ends
};

// `fd` is any file on that disk.
static inline bool room_allows(const struct control *control, int fd, uint64_t size, enum disk_share share)
{
    struct statfs disk;
    // A file system with no size of its own, such as ramfs, gives zeros.
    if (fstatfs(fd, &disk) != 0 || !disk.f_blocks)
        return true;
    uint64_t spooled = atomic_load(&control->spooled_bytes);
    return spooled + size <= ((uint64_t)disk.f_bavail * (uint64_t)disk.f_bsize + spooled) / share;
}

#endif
