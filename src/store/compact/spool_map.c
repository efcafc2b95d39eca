// Maps the files of a process's spool. No descriptor is kept, since there may be more processes than we may have
// descriptors. Nothing points into a mapping for long either, so all can be given up when address space runs short.
#include "store/compact/state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

// Of a limited address space, mappings take at most one part in so many, unless one process alone needs more.
#define ADDRESS_SHARE 4

int spool_open_page(const struct compactor *compactor, const struct spooled_process *process, uint32_t page)
{
    char name[SPOOL_NAME_SIZE];
    spool_file_name(process->id, page, name);
    return openat(compactor->folder_fd, name, (compactor->owns_spool ? O_RDWR : O_RDONLY) | O_CLOEXEC);
}

static void unmap(struct compactor *compactor, struct mapping *mapping)
{
    if (mapping->memory)
        munmap(mapping->memory, mapping->size);
    compactor->mapped_bytes -= mapping->size;
    *mapping = (struct mapping){0};
}

void spool_unmap_backlog(struct compactor *compactor, struct lane *lane)
{
    unmap(compactor, &lane->backlog);
}

void spool_unmap(struct compactor *compactor, struct spooled_process *process)
{
    unmap(compactor, &process->pool);
    for (size_t i = 0; i < process->lanes.count; i++)
        spool_unmap_backlog(compactor, &process->lanes.items[i]);
}

static void unmap_all(struct compactor *compactor)
{
    for (size_t i = 0; i < compactor->processes.count; i++)
        spool_unmap(compactor, &compactor->processes.items[i]);
}

static bool is_short_of_addresses(const struct compactor *compactor, size_t more)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && compactor->mapped_bytes + more > limit.rlim_cur / ADDRESS_SHARE;
}

static bool map_file(struct compactor *compactor, struct mapping *mapping, int fd, size_t size)
{
    if (is_short_of_addresses(compactor, size - mapping->size))
        unmap_all(compactor);
    int protection = PROT_READ | (compactor->owns_spool ? PROT_WRITE : 0);
    void *memory = mapping->memory ? mremap(mapping->memory, mapping->size, size, MREMAP_MAYMOVE)
                                   : mmap(NULL, size, protection, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED && errno == ENOMEM) {
        unmap_all(compactor);
        memory = mmap(NULL, size, protection, MAP_SHARED, fd, 0);
    }
    if (memory == MAP_FAILED)
        return false;
    compactor->mapped_bytes += size - mapping->size;
    *mapping = (struct mapping){memory, size};
    return true;
}

// Maps the file of a page at its present size, or at `most`. A failure that may pass is left in `process->error`.
static void map_page(struct compactor *compactor, struct spooled_process *process, uint32_t page,
                     struct mapping *mapping, size_t most)
{
    struct stat status;
    int fd = spool_open_page(compactor, process, page);
    bool ok = fd >= 0 && fstat(fd, &status) == 0;
    size_t size = !ok ? 0 : (size_t)status.st_size < most ? (size_t)status.st_size : most;
    if (size > mapping->size)
        ok = map_file(compactor, mapping, fd, size);
    if (!ok && errno != ENOENT)
        process->error = errno;
    if (fd >= 0)
        close(fd);
}

static bool pool_reaches(struct compactor *compactor, struct spooled_process *process, uint64_t end)
{
    // A second reader stops at the size that it first saw, or a live writer could keep it going for ever.
    if (end > process->pool.size)
        map_page(compactor, process, 0, &process->pool,
                 compactor->owns_spool || !process->is_found ? SIZE_MAX : process->found.size);
    return end <= process->pool.size;
}

struct spool_header *spool_header_of(struct compactor *compactor, struct spooled_process *process)
{
    return pool_reaches(compactor, process, SPOOL_PAGE + FIRST_CHUNK_SIZE) ? (struct spool_header *)process->pool.memory
                                                                           : NULL;
}

bool spool_find(struct compactor *compactor, struct spooled_process *process)
{
    process->error = 0;
    const struct spool_header *header = spool_header_of(compactor, process);
    process->is_found = header && atomic_load(&header->magic) == SPOOL_MAGIC;
    if (process->is_found)
        process->found = (struct first_sight){header->pid, header->pid_namespace, header->lock_is_kept != 0,
                                              process->pool.size, atomic_load(&header->backlog_files)};
    return process->is_found;
}

static struct chunk *chunk_if_sound(uint8_t *memory, uint32_t page, size_t bytes)
{
    struct chunk *chunk = (struct chunk *)memory;
    return chunk && chunk->page == page && sizeof *chunk + bytes <= chunk->size ? chunk : NULL;
}

struct chunk *spool_pooled_chunk(struct compactor *compactor, struct spooled_process *process, uint64_t page,
                                 size_t bytes)
{
    if (page == 0 || page >= BACKLOG_PAGE ||
        !pool_reaches(compactor, process, page * SPOOL_PAGE + sizeof(struct chunk) + bytes))
        return NULL;
    return chunk_if_sound(process->pool.memory + page * SPOOL_PAGE, (uint32_t)page, bytes);
}

struct chunk *spool_current_chunk(struct compactor *compactor, struct spooled_process *process, struct lane *lane,
                                  size_t bytes)
{
    uint32_t page = lane->at.page;
    if (!(page & BACKLOG_PAGE))
        return spool_pooled_chunk(compactor, process, page, bytes);
    if (!lane->backlog.memory && (compactor->owns_spool || page - BACKLOG_PAGE < process->found.backlog_files))
        map_page(compactor, process, page, &lane->backlog, SIZE_MAX);
    struct chunk *chunk =
        sizeof *chunk + bytes <= lane->backlog.size ? chunk_if_sound(lane->backlog.memory, page, bytes) : NULL;
    // The numbers only rise, so a chain of these cannot loop.
    return chunk && chunk->number == lane->at.chunk_number ? chunk : NULL;
}

bool spool_has_grown(struct compactor *compactor, struct spooled_process *process)
{
    const struct spool_header *header = compactor->owns_spool ? NULL : spool_header_of(compactor, process);
    return header && (atomic_load(&header->size) > process->found.size ||
                      atomic_load(&header->backlog_files) > process->found.backlog_files);
}

uint64_t spool_delete_file(struct compactor *compactor, const char *name)
{
    struct stat status;
    if (fstatat(compactor->folder_fd, name, &status, 0) != 0 || unlinkat(compactor->folder_fd, name, 0) != 0)
        return 0;
    // A file can have grown where mapping it then failed, and that was never counted.
    uint64_t size = (uint64_t)status.st_size, spooled = atomic_load(&compactor->control->spooled_bytes);
    atomic_fetch_sub(&compactor->control->spooled_bytes, size < spooled ? size : spooled);
    return size;
}
