// How a process finds its recording, and never another.
//
// A path is not enough: the folder may have been moved, or replaced by that of a later recording of the same name. So
// the folder holds an empty file named after the recording's uid, and every use of the folder looks for that first.
#ifndef SPOOL_ADDRESS_H
#define SPOOL_ADDRESS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define SPOOL_FOLDER_VARIABLE "GPULINE_SPOOL"
#define RECORDING_VARIABLE "GPULINE_RECORDING" // the fields below but the folder
#define UID_FILE_PREFIX "recording-"
#define ADDRESS_TEXT_SIZE 80

struct recording_address {
    uint64_t uid;
    uint64_t secret; // shows the launcher that a notice comes from one of its descendants
    // The launcher keeps the folder open, so /proc leads to it wherever it has gone.
    int launcher, folder_fd;
    char folder[PATH_MAX];
};

// The value of RECORDING_VARIABLE.
void address_format(const struct recording_address *address, char text[ADDRESS_TEXT_SIZE]);
// Takes the values of the two variables, which may be NULL.
bool address_parse(struct recording_address *address, const char *folder, const char *text);
bool address_from_environment(struct recording_address *address);

void address_uid_file(uint64_t uid, char name[ADDRESS_TEXT_SIZE]);
// These give a descriptor, or -1 with errno set. A folder that is another recording's gives ENOENT.
int address_open_folder(const struct recording_address *address);
int address_open(const struct recording_address *address, const char *name, int flags);
void address_unlink(const struct recording_address *address, const char *name);

#endif
