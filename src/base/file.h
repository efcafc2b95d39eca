// Whole reads and writes, and scratch files.
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// These leave the cause in errno, for the caller to put beside the file's name. A short read is ENODATA.
bool file_read_at(int fd, void *data, size_t size, uint64_t offset);
bool file_write_at(int fd, const void *data, size_t size, uint64_t offset);
bool file_write(int fd, const void *data, size_t size);

// Whether someone holds an exclusive flock on the file. `folder_fd` is as for openat().
bool file_is_locked(int folder_fd, const char *path);
// Where an open file or folder is now, given where it was. False if it has been deleted.
bool file_locate(int fd, const char *last_path, char path[PATH_MAX]);

const char *file_scratch_folder(void);
// A file with no name in $TMPDIR or /var/tmp, gone when closed; -1 with the error set.
int file_open_scratch(void);
// Sets the error for a failed write to a scratch file, from errno. Returns false.
bool file_fail_scratch(void);

#endif
