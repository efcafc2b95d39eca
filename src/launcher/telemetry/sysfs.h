// A PCI device's files in /sys, or in the tree that GPULINE_SYSFS_ROOT names. No descriptor is kept.
#ifndef LAUNCHER_TELEMETRY_SYSFS_H
#define LAUNCHER_TELEMETRY_SYSFS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sysfs_folder {
    char path[PATH_MAX]; // empty for none, which has no files
    int refusal;         // the errno of the last read of a file that exists; or 0. The caller clears it.
};

// An address with no domain is found only if just one device of amdgpu's has it.
void sysfs_find_device(struct sysfs_folder *device, const char *pci_address);
// The first folder that matches a glob below `parent`. If there is a `name`, its file of that word must hold it.
bool sysfs_find_below(struct sysfs_folder *found, const struct sysfs_folder *parent, const char *pattern,
                      const char *name);
bool sysfs_driver_is(const struct sysfs_folder *device, const char *driver);

// Gives the size, or 0.
size_t sysfs_read(struct sysfs_folder *folder, const char *file, void *content, size_t room);
// A whole number; or NaN.
double sysfs_number(struct sysfs_folder *folder, const char *file);

// These read only what the kernel keeps itself, and so wake nothing.
bool sysfs_is_asleep(struct sysfs_folder *device);
// How long it must be left alone before it may go to sleep; 0 if it never does.
int64_t sysfs_sleep_delay_ns(struct sysfs_folder *device);
bool sysfs_any_is_asleep(const char *driver);

#endif
