// Makes and grows the process's spool file, and hands out its chunks. spool/layout.h has the protocol.
// No descriptor is kept: a program may close ours and reuse the number, and we would then write into its file.
#include "inject/core/process.h"
#include "spool/futex.h"
#include "spool/room.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define EXTENT_MAX (1U << 20)
// Two for each lane, so that one is written while the other is read, and this many more.
#define SPARE_CHUNKS 256
#define BACKLOG_CHUNK_SIZE (1U << 20)
// Past this size a ring's full chunks should not count as the program's memory.
#define RESIDENT_SIZE (16U << 20)
// Of a limited address space, spare chunks and a ring's pool take at most one part in so many.
#define SPARE_ADDRESS_SHARE 64
#define RING_ADDRESS_SHARE 8
// While a save waits, a flight recorder's writer gives the launcher this much more time to catch up.
#define SAVE_BACKLOG_SIZE (256U << 20)
#define WATCH_WAIT_NS (20 * NS_PER_MS)

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static int open_page(uint32_t page, int flags)
{
    char name[SPOOL_NAME_SIZE];
    spool_file_name(recorder_process_id(), page, name);
    return address_open(&recorder_address, name, O_RDWR | flags);
}

static uint64_t limit_of(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

// Touching a mapped page that has no storage behind it raises SIGBUS, and passing the size limit raises SIGXFSZ.
static bool reserve(int fd, uint64_t offset, size_t size, enum disk_share share)
{
    const struct spool_header *spool = recorder_process->spool;
    uint64_t held = spool ? atomic_load(&spool->size) + atomic_load(&spool->backlog_bytes) : 0;
    if (held + size > recorder_control->spool_limit || offset + size > limit_of(RLIMIT_FSIZE))
        errno = EFBIG;
    else if (!room_allows(recorder_control, fd, size, share))
        errno = ENOSPC;
    else
        do
            errno = posix_fallocate(fd, (off_t)offset, (off_t)size);
        while (errno == EINTR);
    return errno == 0;
}

// NULL with errno set.
static void *map_new_part(int fd, uint64_t offset, size_t size, enum disk_share share)
{
    void *memory = reserve(fd, offset, size, share)
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset)
                       : MAP_FAILED;
    if (memory == MAP_FAILED)
        return NULL;
    atomic_fetch_add(&recorder_control->spooled_bytes, size);
    // A child that kept the mapping would keep our flock too, and make us look alive.
    madvise(memory, size, MADV_DONTFORK);
    return memory;
}

// Maps at least `least` more bytes of the file. Returns the file's new size, or 0.
static uint64_t add_extent(int fd, uint64_t offset, size_t least, enum disk_share share)
{
    least = round_up(least, (size_t)sysconf(_SC_PAGESIZE));
    size_t size = offset < EXTENT_MAX ? offset / CHUNK_SIZE * CHUNK_SIZE : EXTENT_MAX;
    char *memory = size > least ? map_new_part(fd, offset, size, SHARE_SPARE) : NULL;
    if (!memory) {
        size = least;
        memory = map_new_part(fd, offset, size, share);
    }
    if (!memory)
        return 0;
    recorder_process->room = memory;
    recorder_process->room_size = size;
    return offset + size;
}

static bool note_failure(int fd)
{
    int cause = errno;
    atomic_store(&recorder_control->spool_errno, cause);
    if (fd >= 0)
        close(fd);
    // A count of lost records does not say whose they were. A process that has entered a sandbox is not named, since
    // that may forbid the socket on pain of death.
    if (cause == EACCES && geteuid() != recorder_first_user && !recorder_process->has_sent_notice) {
        recorder_process->has_sent_notice = true;
        process_report_no_spool(cause);
    }
    return false;
}

static void *take_room(size_t size)
{
    void *taken = recorder_process->room;
    recorder_process->room += size;
    recorder_process->room_size -= size;
    return taken;
}

// A short-lived child could crash and be reaped before the launcher had taken a handle on it.
static void wait_until_watched(struct spool_header *spool)
{
    atomic_fetch_add(&recorder_control->spools_made, 1);
    control_wake_launcher(recorder_control);
    futex_wait(&spool->watched, 0, WATCH_WAIT_NS);
}

static bool is_on_overlay(int fd)
{
    struct statfs status;
    return fstatfs(fd, &status) == 0 && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

static bool mapping_keeps_lock(void)
{
    int fd = open_page(0, 0);
    if (fd < 0)
        return false;
    bool is_kept = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return is_kept;
}

// Each name that cannot be defined is tried again at its next use, and must not cost system calls every time.
static bool may_ask_for_room(void)
{
    return recorder_ticks() >= recorder_process->retry_ticks;
}

static bool note_answer(bool has_room)
{
    if (!has_room)
        recorder_process->retry_ticks = recorder_ticks() + RETRY_TICKS;
    return has_room;
}

static bool create_spool(void)
{
    int fd = open_page(0, O_CREAT);
    if (fd < 0 || flock(fd, LOCK_SH) != 0)
        return note_failure(fd);
    uint64_t size = add_extent(fd, 0, SPOOL_PAGE + 3 * FIRST_CHUNK_SIZE, SHARE_MOST);
    if (!size) {
        note_failure(fd);
        // The launcher would look at an empty file again and again.
        char name[SPOOL_NAME_SIZE];
        spool_file_name(recorder_process_id(), 0, name);
        address_unlink(&recorder_address, name);
        return false;
    }
    bool may_keep_lock = !is_on_overlay(fd);
    close(fd);

    struct spool_header *spool = recorder_process->spool = take_room(SPOOL_PAGE);
    struct stat pid_namespace;
    spool->pid = getpid();
    // A fork in another thread just now would hold the lock too, for a while, and prove nothing.
    spool->lock_is_kept = may_keep_lock && mapping_keeps_lock();
    spool->pid_namespace = stat("/proc/self/ns/pid", &pid_namespace) == 0 ? pid_namespace.st_ino : 0;
    atomic_store(&spool->size, size);
    spool_make_room(&recorder_process->definitions, 0); // the first lane; the extent has room for it
    atomic_store(&spool->magic, SPOOL_MAGIC);
    wait_until_watched(spool);
    return true;
}

bool spool_open(void)
{
    return recorder_process->spool || (may_ask_for_room() && note_answer(create_spool()));
}

static struct chunk *start_chunk(struct chunk *chunk, uint32_t page, size_t size)
{
    // One call costs far less than a fault per page. Kernels before 5.14 refuse it, and fault.
    madvise(chunk, size, MADV_POPULATE_WRITE);
    chunk->address = (uintptr_t)chunk;
    chunk->page = page;
    chunk->size = (uint32_t)size;
    return chunk;
}

static struct chunk *new_pooled_chunk(size_t size, enum disk_share share)
{
    struct spool_header *spool = recorder_process->spool;
    if (recorder_process->room_size < size) {
        int fd = open_page(0, 0);
        uint64_t grown = fd < 0 ? 0 : add_extent(fd, atomic_load(&spool->size), size, share);
        if (!grown) {
            note_failure(fd);
            return NULL;
        }
        close(fd);
        atomic_store(&spool->size, grown);
    }
    uint64_t offset = atomic_load(&spool->size) - recorder_process->room_size;
    recorder_process->backlogged = recorder_control->capture.rules.ring_bytes && offset > RESIDENT_SIZE;
    recorder_process->pooled_chunks += size == CHUNK_SIZE;
    return start_chunk(take_room(size), (uint32_t)(offset / SPOOL_PAGE), size);
}

// On a small disk, a smaller file may still fit.
static struct chunk *new_backlog_chunk(size_t least)
{
    struct spool_header *spool = recorder_process->spool;
    uint32_t page = BACKLOG_PAGE | atomic_load(&spool->backlog_files);
    size_t size = BACKLOG_CHUNK_SIZE;
    int fd = open_page(page, O_CREAT);
    struct chunk *chunk = fd >= 0 && size > least ? map_new_part(fd, 0, size, SHARE_MOST) : NULL;
    if (fd >= 0 && !chunk) {
        size = least > CHUNK_SIZE ? least : CHUNK_SIZE;
        chunk = map_new_part(fd, 0, size, SHARE_MOST);
    }
    if (!chunk) {
        note_failure(fd);
        return NULL;
    }
    close(fd);
    atomic_fetch_add(&spool->backlog_bytes, size);
    atomic_fetch_add(&spool->backlog_files, 1);
    return start_chunk(chunk, page, size);
}

// A ring's writer follows its unread chunks, so they all stay mapped.
static struct chunk *new_ring_chunk(size_t size)
{
    if (atomic_load(&recorder_process->spool->size) + size <= limit_of(RLIMIT_AS) / RING_ADDRESS_SHARE)
        return new_pooled_chunk(size, SHARE_MOST);
    atomic_store(&recorder_control->spool_errno, ENOMEM);
    return NULL;
}

static struct chunk *new_chunk(const struct writer *writer, size_t size)
{
    size_t pooled = recorder_process->pooled_chunks, needed = 2 * recorder_process->lanes;
    if (size == CHUNK_SIZE && pooled < needed)
        return new_pooled_chunk(size, SHARE_MOST);
    if (recorder_control->capture.rules.ring_bytes && writer != &recorder_process->definitions)
        return new_ring_chunk(size);
    bool is_spare = size == CHUNK_SIZE && pooled - needed < SPARE_CHUNKS &&
                    (pooled - needed) * CHUNK_SIZE < limit_of(RLIMIT_AS) / SPARE_ADDRESS_SHARE;
    struct chunk *chunk = is_spare ? new_pooled_chunk(size, SHARE_SPARE) : NULL;
    return chunk ? chunk : new_backlog_chunk(size);
}

// Only the holder of the lock pops, so the top cannot leave the stack and return between the load and the swap.
static struct chunk *pop_free_chunk(void)
{
    _Atomic uint64_t *top = &recorder_process->spool->free_chunks;
    for (uint64_t address = atomic_load(top); address;) {
        struct chunk *chunk = (struct chunk *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
        if (atomic_compare_exchange_weak(top, &address, chunk->next_free)) {
            atomic_store_explicit(&chunk->progress, 0, memory_order_relaxed);
            recorder_process->backlogged = false;
            return chunk;
        }
    }
    return NULL;
}

// Unlinks the lane's oldest unread chunk, if a whole ring of newer records follows it. Only the holder of the lock
// reuses chunks, so the one that the launcher is reading stays in this lane meanwhile.
static struct chunk *take_back_unread(struct writer *writer)
{
    const struct capture_control *capture = &recorder_control->capture;
    if (!capture->rules.ring_bytes || writer == &recorder_process->definitions)
        return NULL;
    uint64_t address = atomic_load(&writer->first_chunk->reading);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct chunk *reading = address ? (struct chunk *)(uintptr_t)address : writer->first_chunk, *oldest = reading->next;
    uint64_t kept = capture->rules.ring_bytes + (atomic_load(&capture->saves_pending) ? SAVE_BACKLOG_SIZE : 0);
    if (!oldest || oldest == writer->chunk || oldest->size != CHUNK_SIZE ||
        recorder_process->bytes_sealed - oldest->sealed_at < kept)
        return NULL;
    uint64_t progress = atomic_load(&reading->progress) & ~(uint64_t)CHUNK_PASSED;
    if (!atomic_compare_exchange_strong(&reading->progress, &progress,
                                        record_pair((uint32_t)progress, oldest->next->page)))
        return NULL;
    reading->next = oldest->next;
    atomic_store_explicit(&oldest->progress, 0, memory_order_relaxed);
    recorder_process->backlogged = false;
    return oldest;
}

static struct chunk *take_chunk(struct writer *writer, size_t words)
{
    size_t needed = round_up(sizeof(struct chunk) + words * sizeof(uint64_t), SPOOL_PAGE);
    if (!writer->chunk)
        return new_pooled_chunk(needed, SHARE_MOST);
    if (needed > CHUNK_SIZE)
        return new_chunk(writer, needed);
    struct chunk *chunk = pop_free_chunk();
    chunk = chunk ? chunk : take_back_unread(writer);
    return chunk ? chunk : new_chunk(writer, CHUNK_SIZE);
}

static size_t chunk_capacity(const struct chunk *chunk)
{
    return chunk->size - sizeof *chunk;
}

// Both stores pair with acquire loads in the launcher's spool_reader.c.
static void link_chunk(struct writer *writer, struct chunk *next)
{
    if (!writer->chunk) {
        if (recorder_process->last_lane)
            atomic_store_explicit(&recorder_process->last_lane->next_lane, next->page, memory_order_release);
        recorder_process->last_lane = writer->first_chunk = next;
        recorder_process->lanes++;
        return;
    }
    size_t size = writer->chunk->size;
    bool is_backlog = writer->chunk->page & BACKLOG_PAGE;
    if (writer != &recorder_process->definitions)
        recorder_process->bytes_sealed += size;
    writer->chunk->sealed_at = recorder_process->bytes_sealed;
    writer->chunk->next = next;
    atomic_store_explicit(&writer->chunk->progress, record_pair((uint32_t)writer->used, next->page),
                          memory_order_release);
    if (is_backlog)
        munmap(writer->chunk, size);
    else if (recorder_process->backlogged)
        madvise(writer->chunk, size, MADV_DONTNEED);
    control_wake_launcher(recorder_control);
}

bool spool_make_room(struct writer *writer, size_t words)
{
    if (!writer->chunk || writer->used + words * sizeof(uint64_t) > chunk_capacity(writer->chunk)) {
        // The other lanes keep their own time, since each must record where its gap is.
        bool is_shared = writer == &recorder_process->definitions && writer->chunk;
        if (is_shared && !may_ask_for_room())
            return false;
        struct chunk *next = take_chunk(writer, words);
        if (!next)
            return is_shared && note_answer(false);
        for (size_t word = 0; word < PREFETCH_WORDS; word += CACHE_LINE_WORDS)
            writer_prefetch((const uint64_t *)((uintptr_t)&next->words[word] - PREFETCH_WORDS * sizeof(uint64_t)));
        next->number = writer->chunk ? writer->chunk->number + 1 : 0;
        next->opened_ticks = recorder_ticks();
        next->next = NULL;
        next->track = writer->announced_track;
        link_chunk(writer, next);
        writer->chunk = next;
        writer->used = 0;
    }
    writer->capacity = chunk_capacity(writer->chunk);
    writer->quick_limit = recorder_uses_cpu_counter ? writer->capacity - QUICK_RECORD_SIZE_MAX : 0;
    return true;
}
