// The flight recorder. Events go into segments in the spool folder, and only definitions into the trace. The oldest
// segment is deleted once the others stand for a ring's worth of spool, and only after a checkpoint no longer lists it.
#include "base/file.h"
#include "store/compact/spool_folder.h"
#include "store/compact/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define SEGMENTS 8

static const char *segment_name(uint64_t number, char name[SPOOL_NAME_SIZE])
{
    snprintf(name, SPOOL_NAME_SIZE, SEGMENT_FILE_PREFIX "%" PRIu64, number);
    return name;
}

static int open_file(const struct compactor *compactor, const struct segment *segment, int flags)
{
    char name[SPOOL_NAME_SIZE];
    return openat(compactor->folder_fd, segment_name(segment->number, name), flags | O_CLOEXEC, 0600);
}

// NULL when memory runs out. Its file is made when there is something to write.
static struct segment *open_segment(struct compactor *compactor)
{
    struct ring *ring = &compactor->ring;
    if (!ring->last_is_open &&
        !array_push(&ring->segments, (struct segment){.number = ++ring->last_number, .fd = -1})) {
        compactor->out_of_memory = true;
        return NULL;
    }
    ring->last_is_open = true;
    return &ring->segments.items[ring->segments.count - 1];
}

static struct segment *writable_segment(struct compactor *compactor)
{
    struct ring *ring = &compactor->ring;
    struct segment *segment = open_segment(compactor);
    if (!ring->writer)
        ring->writer = store_writer_new("the ring", STORE_FAST);
    if (!segment || !ring->writer)
        return NULL;
    if (segment->fd < 0) {
        segment->fd = compactor->owns_spool ? open_file(compactor, segment, O_RDWR | O_CREAT) : file_open_scratch();
        store_writer_move(ring->writer, (int)segment->fd);
    }
    return segment->fd < 0 ? NULL : segment;
}

void ring_note_time(struct compactor *compactor, int64_t ns)
{
    struct segment *segment = open_segment(compactor);
    if (segment && ns > segment->last_ns)
        segment->last_ns = ns;
}

static int64_t last_end(const struct batch *batch)
{
    int64_t last_ns = 0;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t end_ns = batch->column[COL_START][row] + batch->column[COL_DURATION][row];
        last_ns = end_ns > last_ns ? end_ns : last_ns;
    }
    return last_ns;
}

bool ring_write_batch(struct compactor *compactor, const struct batch *batch, bool on_device_clock)
{
    struct segment *segment = writable_segment(compactor);
    if (!segment ||
        !(on_device_clock ? store_write_device_clock_batch : store_write_batch)(compactor->ring.writer, batch))
        return false;
    segment->size = store_writer_size(compactor->ring.writer);
    if (!on_device_clock && batch_has(batch, COL_START) && batch_has(batch, COL_DURATION))
        ring_note_time(compactor, last_end(batch));
    return true;
}

void ring_write_clock_samples(struct compactor *compactor)
{
    struct ring *ring = &compactor->ring;
    struct segment *segment = ring->clock_samples.size ? writable_segment(compactor) : NULL;
    if (segment && store_write_definitions(ring->writer, buffer_bytes(&ring->clock_samples)))
        segment->size = store_writer_size(ring->writer);
    recent_add_definitions(&compactor->recent, buffer_bytes(&ring->clock_samples), 0);
    ring->clock_samples.size = 0;
}

// A trickle of events makes small blocks, which can take more room than their records did.
static uint64_t weight_of(const struct segment *segment)
{
    return segment->spool_bytes > segment->size ? segment->spool_bytes : segment->size;
}

// What comes after the earliest save that is waiting must not push out what came before it.
static int64_t pinned_after(const struct compactor *compactor)
{
    const struct capture_control *capture = &compactor->control->capture;
    int64_t earliest_ns = INT64_MAX;
    for (size_t i = 0; i < SAVES_PENDING_MAX && atomic_load(&capture->saves_pending); i++) {
        if (atomic_load(&capture->saves[i].state) != SAVE_WANTED)
            continue;
        int64_t ns = compactor_ns(compactor, atomic_load(&capture->saves[i].end_ticks));
        earliest_ns = ns < earliest_ns ? ns : earliest_ns;
    }
    return earliest_ns;
}

static uint64_t weight_between(const struct ring *ring, int64_t after_ns, int64_t until_ns)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < ring->segments.count; i++)
        if (ring->segments.items[i].last_ns > after_ns && ring->segments.items[i].last_ns <= until_ns)
            weight += weight_of(&ring->segments.items[i]);
    return weight;
}

bool compactor_ring_is_overfull(const struct compactor *compactor)
{
    return compactor_is_ring(compactor) && weight_between(&compactor->ring, pinned_after(compactor), INT64_MAX) >=
                                               compactor->control->capture.rules.ring_bytes;
}

static void forget_events_until(struct compactor *compactor, int64_t ns)
{
    if (ns > compactor->totals.kept_from_ns)
        compactor->totals.kept_from_ns = ns;
}

// Lanes are read in turn, so the segment that was written first need not hold the oldest events.
static void evict_oldest(struct compactor *compactor)
{
    struct ring *ring = &compactor->ring;
    struct segment *oldest = ring->segments.items, *end = oldest + ring->segments.count;
    for (struct segment *segment = oldest; segment < end; segment++)
        oldest = segment->last_ns < oldest->last_ns ? segment : oldest;
    forget_events_until(compactor, oldest->last_ns);
    if (oldest->fd >= 0)
        close((int)oldest->fd);
    if (oldest->fd >= 0 && compactor->owns_spool)
        compactor->out_of_memory |= !array_push(&ring->evicted, oldest->number);
    memmove(oldest, oldest + 1, (size_t)(end - oldest - 1) * sizeof *oldest);
    ring->segments.count--;
}

void ring_note_read(struct compactor *compactor, size_t bytes)
{
    struct ring *ring = &compactor->ring;
    struct segment *segment = bytes ? open_segment(compactor) : NULL;
    uint64_t size = compactor->control->capture.rules.ring_bytes;
    if (!segment)
        return;
    segment->spool_bytes += bytes;
    if (weight_of(segment) < size / SEGMENTS)
        return;
    compactor_write_all(compactor);
    ring->last_is_open = false;
    int64_t pin_ns = pinned_after(compactor);
    while (ring->segments.count > 1 && weight_between(ring, INT64_MIN, pin_ns) > size - size / SEGMENTS)
        evict_oldest(compactor);
}

void ring_delete_evicted(struct compactor *compactor)
{
    struct ring *ring = &compactor->ring;
    for (char name[SPOOL_NAME_SIZE]; ring->evicted.count;)
        unlinkat(compactor->folder_fd, segment_name(ring->evicted.items[--ring->evicted.count], name), 0);
}

bool ring_reopen(struct compactor *compactor)
{
    bool is_whole = true;
    for (size_t i = 0; i < compactor->ring.segments.count; i++) {
        struct segment *segment = &compactor->ring.segments.items[i];
        segment->fd = segment->size ? open_file(compactor, segment, O_RDONLY) : -1;
        off_t size = segment->fd < 0 ? 0 : lseek((int)segment->fd, 0, SEEK_END);
        if ((uint64_t)size < segment->size) {
            forget_events_until(compactor, segment->last_ns);
            segment->size = 0;
            is_whole = false;
        }
    }
    return is_whole;
}

void ring_free(struct ring *ring)
{
    for (size_t i = 0; i < ring->segments.count; i++)
        if (ring->segments.items[i].fd >= 0)
            close((int)ring->segments.items[i].fd);
    array_free(&ring->segments);
    array_free(&ring->evicted);
    buffer_free(&ring->clock_samples);
    store_writer_free(ring->writer);
}
