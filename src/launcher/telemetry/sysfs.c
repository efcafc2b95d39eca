#include "launcher/telemetry/sysfs.h"

#include "spool/futex.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define WORD_SIZE 32
// For a driver that keeps its own timer, as NVIDIA's does.
#define UNSTATED_DELAY_MS 15000
#define LONGEST_DELAY_MS 3600000

static const char *root(void)
{
    const char *given = getenv("GPULINE_SYSFS_ROOT");
    return given && *given ? given : "/sys";
}

// Empty if it is too long, or if there is no folder.
static const char *join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (!*folder || snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        path[0] = 0;
    return path;
}

size_t sysfs_read(struct sysfs_folder *folder, const char *file, void *content, size_t room)
{
    char path[PATH_MAX];
    int fd = open(join(path, folder->path, file), O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, content, room);
    if (size < 0 && errno != ENOENT && errno != EOPNOTSUPP)
        folder->refusal = errno;
    if (fd >= 0)
        close(fd);
    return size > 0 ? (size_t)size : 0;
}

static const char *read_word(struct sysfs_folder *folder, const char *file, char word[WORD_SIZE])
{
    word[sysfs_read(folder, file, word, WORD_SIZE - 1)] = 0;
    word[strcspn(word, "\n")] = 0;
    return word;
}

static bool holds_word(struct sysfs_folder *folder, const char *file, const char *wanted)
{
    char word[WORD_SIZE];
    return strcmp(read_word(folder, file, word), wanted) == 0;
}

double sysfs_number(struct sysfs_folder *folder, const char *file)
{
    char word[WORD_SIZE], *end;
    read_word(folder, file, word);
    errno = 0;
    long long number = strtoll(word, &end, 10);
    return end == word || *end || errno ? (double)NAN : (double)number;
}

// Only the last part of the pattern may be a glob.
static bool find_where(struct sysfs_folder *found, const char *parent, const char *pattern,
                       bool (*fits)(struct sysfs_folder *folder, const char *word), const char *word)
{
    char folder[PATH_MAX];
    join(folder, parent, pattern);
    char *glob = strrchr(folder, '/');
    if (glob)
        *glob++ = 0;
    DIR *listing = glob ? opendir(folder) : NULL;
    bool is_found = false;
    for (const struct dirent *entry; listing && !is_found && (entry = readdir(listing));)
        is_found = !fnmatch(glob, entry->d_name, 0) && *join(found->path, folder, entry->d_name) && fits(found, word);
    if (listing)
        closedir(listing);
    if (!is_found)
        found->path[0] = 0;
    return is_found;
}

static bool has_name(struct sysfs_folder *folder, const char *name)
{
    return !name || holds_word(folder, "name", name);
}

bool sysfs_find_below(struct sysfs_folder *found, const struct sysfs_folder *parent, const char *pattern,
                      const char *name)
{
    return find_where(found, parent->path, pattern, has_name, name);
}

bool sysfs_driver_is(const struct sysfs_folder *device, const char *driver)
{
    char path[PATH_MAX], target[PATH_MAX];
    ssize_t size = readlink(join(path, device->path, "driver"), target, sizeof target - 1);
    target[size > 0 ? size : 0] = 0;
    const char *slash = strrchr(target, '/');
    return strcmp(slash ? slash + 1 : target, driver) == 0;
}

static bool is_other_amd_gpu(struct sysfs_folder *device, const char *known_path)
{
    return sysfs_driver_is(device, "amdgpu") && strcmp(device->path, known_path) != 0;
}

void sysfs_find_device(struct sysfs_folder *device, const char *pci_address)
{
    char name[PATH_MAX];
    bool has_domain = strchr(pci_address, ':') != strrchr(pci_address, ':');
    snprintf(name, sizeof name, "bus/pci/devices/%s%s", has_domain ? "" : "*:", pci_address);
    struct sysfs_folder second;
    if (has_domain)
        join(device->path, root(), name);
    else if (!find_where(device, root(), name, is_other_amd_gpu, "") ||
             find_where(&second, root(), name, is_other_amd_gpu, device->path))
        device->path[0] = 0;
}

bool sysfs_is_asleep(struct sysfs_folder *device)
{
    char word[WORD_SIZE];
    read_word(device, "power/runtime_status", word);
    return !strcmp(word, "suspended") || !strcmp(word, "suspending") || !strcmp(word, "resuming");
}

int64_t sysfs_sleep_delay_ns(struct sysfs_folder *device)
{
    if (!holds_word(device, "power/control", "auto") || !holds_word(device, "power/runtime_status", "active"))
        return 0;
    double ms = sysfs_number(device, "power/autosuspend_delay_ms");
    return ms < 0 ? 0 : (int64_t)(isnan(ms) ? UNSTATED_DELAY_MS : fmin(fmax(ms, 1), LONGEST_DELAY_MS)) * NS_PER_MS;
}

static bool sleeps_under(struct sysfs_folder *device, const char *driver)
{
    return sysfs_driver_is(device, driver) && sysfs_is_asleep(device);
}

bool sysfs_any_is_asleep(const char *driver)
{
    struct sysfs_folder found;
    return find_where(&found, root(), "bus/pci/devices/*:*", sleeps_under, driver);
}
