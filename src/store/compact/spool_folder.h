// The folder that holds a recording's control page, spools and checkpoints.
// Whoever compacts holds an exclusive flock on the control page. Once the folder is open, all goes through its
// descriptor, so that a folder that moves is followed, and a later one of the same name is never touched.
#ifndef STORE_COMPACT_SPOOL_FOLDER_H
#define STORE_COMPACT_SPOOL_FOLDER_H

#include "spool/control.h"

#include <dirent.h>
#include <stdbool.h>

#define SPOOL_FOLDER_SUFFIX ".spool"
#define SEGMENT_FILE_PREFIX "ring-"
#define CHECKPOINT_FILE_PREFIX "checkpoint-"
#define OPEN_RANGES_FILE_PREFIX "open-ranges-"
#define KERNELS_FILE_NAME "kernels"
#define DEFINITIONS_INDEX_FILE_NAME "definitions"
#define GLIMPSE_FILE_NAME "glimpse"
#define NEXT_GLIMPSE_FILE_NAME GLIMPSE_FILE_NAME "-1"

struct spool_folder {
    struct control *control; // NULL if there is none, and then nothing else is open
    int fd;
    int lock_fd; // its maker's, or -1
    bool is_writable;
};

// Makes the folder and a control page that is zero but for the uid, and locks it.
bool spool_folder_create(struct spool_folder *folder, const char *path, uint64_t uid);
// False if it holds no control page.
bool spool_folder_open(struct spool_folder *folder, const char *path);
// Whether a launcher is at work in it. For any process but that launcher.
bool spool_folder_is_live(const struct spool_folder *folder);
// Raises one counter of the control page, and waits up to two seconds for the launcher to raise the other as far.
bool spool_folder_ask(const struct spool_folder *folder, _Atomic uint32_t *wanted, _Atomic uint32_t *done);
// Whether processes can still find it to be this recording's.
bool spool_folder_is_intact(const struct spool_folder *folder);
// Deletes it, wherever it is now. It stays to be closed.
void spool_folder_delete(const struct spool_folder *folder, const char *last_path);
void spool_folder_close(struct spool_folder *folder);

// Deletes only files that a recording makes, and then the folder if that is empty.
void spool_folder_delete_at(const char *path);
// From its first entry. NULL on failure.
DIR *spool_folder_list(int folder_fd);

#endif
