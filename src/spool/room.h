// How much of a disk the spools may take. We cannot know what the program will need, so we leave it nearly all.
#ifndef SPOOL_ROOM_H
#define SPOOL_ROOM_H

#include "spool/control.h"

#include <sys/statfs.h>

// All spools together take at most one part in so many of the space that would be free without them.
enum disk_share {
    SHARE_MOST = 8,   // for a backlog, and for the chunks without which a thread cannot record at all
    SHARE_SPARE = 32, // for spare chunks, which are kept until the process ends
};

// On a tiny disk, so much is allowed as long as it is at most half.
#define ROOM_LEAST (1U << 20)

// `fd` is any file on that disk.
static inline bool room_allows(const struct control *control, int fd, uint64_t size, enum disk_share share)
{
    struct statfs disk;
    // A file system with no size of its own, such as ramfs, gives zeros.
    if (fstatfs(fd, &disk) != 0 || !disk.f_blocks)
        return true;
    uint64_t spooled = atomic_load(&control->spooled_bytes);
    uint64_t room = (uint64_t)disk.f_bavail * (uint64_t)disk.f_bsize + spooled, wanted = spooled + size;
    return wanted <= room / share || (share == SHARE_MOST && wanted <= ROOM_LEAST && wanted <= room / 2);
}

#endif
