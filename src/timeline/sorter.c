// Records gather in a buffer. A job sorts each full one and appends it to a scratch file, while the next one fills.
// What continues the order of the last buffer lengthens its run, and anything else begins a new run. Readers merge the
// runs.
#include "timeline/sorter.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/job.h"
#include "base/numbers.h"

#include <sys/mman.h>
#include <unistd.h>

#define USUAL_MEMORY (8U << 20)
// One fills, one is written, and sorting that one takes two more.
#define BUFFERS 4
// A feed gets so many buffers' room to bring its records into order.
#define FEED_BUFFERS 3
#define FAN_IN 512
#define READ_SIZE_LEAST (16U << 10)
#define READ_SIZE_MOST (4U << 20)
#define INSERTION_SORT_MAX 16

struct run {
    uint64_t start, end; // in the file
};

struct sorter {
    struct sorter_front front;
    size_t buffer_size, spill_size;
    bool has_spilled, is_finished;
    struct job spill;
    // The rest is the job's while that runs.
    struct sorter_records spilling;
    struct buffer spare;
    ARRAY(const struct sorter_item *) order;
    int fd;
    ARRAY(struct run) runs;
    struct sort_key last_written;
};

struct cursor {
    const uint8_t *at, *end; // in memory
    struct run rest;         // not read yet
    uint8_t *mapping;        // from a page's start up to `end`; or NULL
};

struct sorter_reader {
    struct sorter_stretch ready;
    struct sorter *sorter;
    size_t read_size;
    ARRAY(struct cursor) cursors;
    ARRAY(struct cursor *) heap;
    struct sorter_feed *feed;
    bool is_feeding;
    struct sort_key floor;
};

static const struct sorter_item *stored_at(const uint8_t *at)
{
    return (const struct sorter_item *)at;
}

// ---- In memory

// Stable, and linear on what is in order. `spare` has room for half of the records.
static void merge_sort(const struct sorter_item **items, size_t count, const struct sorter_item **spare)
{
    if (count <= INSERTION_SORT_MAX) {
        for (size_t i = 1, to; i < count; i++) {
            const struct sorter_item *moved = items[i];
            for (to = i; to && sort_key_less(&moved->key, &items[to - 1]->key); to--)
                items[to] = items[to - 1];
            items[to] = moved;
        }
        return;
    }
    const struct sorter_item **right = items + count / 2, **end = items + count, **out = right;
    merge_sort(items, count / 2, spare);
    merge_sort(right, count - count / 2, spare);
    // Only the part of the left half that overlaps the right has to move.
    while (out > items && sort_key_less(&(*right)->key, &out[-1]->key))
        *spare++ = *--out;
    for (const struct sorter_item **left_end = spare - (right - out); spare > left_end;)
        *out++ = right < end && sort_key_less(&(*right)->key, &spare[-1]->key) ? *right++ : *--spare;
}

static bool put_in_order(struct sorter *sorter, struct sorter_records *records)
{
    if (!records->is_shuffled)
        return true;
    struct buffer shuffled = records->bytes;
    size_t count = 0;
    sorter->spare.size = 0;
    if (!array_reserve(&sorter->order, shuffled.size / sizeof(struct sorter_item) * 3 / 2 + 1) ||
        !buffer_reserve(&sorter->spare, shuffled.size))
        return false;
    const struct sorter_item **order = sorter->order.items;
    for (size_t at = 0; at < shuffled.size; at += sorter_item_size(order[count++]->size))
        order[count] = stored_at(shuffled.data + at);
    merge_sort(order, count, order + count);
    for (size_t i = 0; i < count; sorter->spare.size += sorter_item_size(order[i++]->size))
        memcpy(sorter->spare.data + sorter->spare.size, order[i], sorter_item_size(order[i]->size));
    *records = (struct sorter_records){sorter->spare, false, order[count - 1]->key};
    sorter->spare = shuffled;
    return true;
}

// ---- Adding

static bool write_run(struct job *job)
{
    struct sorter *sorter = (struct sorter *)((char *)job - offsetof(struct sorter, spill));
    const struct buffer *bytes = &sorter->spilling.bytes;
    if (!put_in_order(sorter, &sorter->spilling) || (sorter->fd < 0 && (sorter->fd = file_open_scratch()) < 0))
        return false;
    uint64_t end = sorter->runs.count ? sorter->runs.items[sorter->runs.count - 1].end : 0;
    if ((!end || sort_key_less(&stored_at(bytes->data)->key, &sorter->last_written)) &&
        !array_push(&sorter->runs, (struct run){end, end}))
        return false;
    sorter->runs.items[sorter->runs.count - 1].end += bytes->size;
    sorter->last_written = sorter->spilling.last;
    return file_write_at(sorter->fd, bytes->data, bytes->size, end) || file_fail_scratch();
}

static bool spill(struct sorter *sorter)
{
    if (!job_wait(&sorter->spill))
        return false;
    if (!sorter->front.records.bytes.size)
        return true;
    struct buffer written = sorter->spilling.bytes;
    written.size = 0;
    sorter->spilling = sorter->front.records;
    sorter->front.records = (struct sorter_records){.bytes = written};
    sorter->front.limit = 0;
    sorter->has_spilled = true;
    sorter->spill_size = sorter->buffer_size;
    job_start(&sorter->spill);
    return true;
}

struct sorter *sorter_open_within(size_t memory)
{
    struct sorter *sorter = allocate(1, sizeof *sorter);
    if (sorter)
        *sorter = (struct sorter){
            .spill.run = write_run, .buffer_size = memory / BUFFERS, .spill_size = memory / BUFFERS, .fd = -1};
    return sorter;
}

struct sorter *sorter_open(void)
{
    return sorter_open_within(USUAL_MEMORY);
}

bool sorter_make_room(struct sorter *sorter, size_t size)
{
    struct buffer *bytes = &sorter->front.records.bytes;
    if (sorter->is_finished)
        return fail("cannot sort a record that comes after reading began");
    if ((bytes->size + size > sorter->spill_size && !spill(sorter)) || !buffer_reserve(bytes, size))
        return false;
    sorter->front.limit = bytes->capacity < sorter->spill_size ? bytes->capacity : sorter->spill_size;
    return true;
}

static void free_buffers(struct sorter *sorter)
{
    buffer_free(&sorter->spilling.bytes);
    buffer_free(&sorter->spare);
    free((void *)sorter->order.items);
    sorter->order.items = NULL;
}

void sorter_close(struct sorter *sorter)
{
    if (!sorter)
        return;
    job_cancel(&sorter->spill);
    if (sorter->fd >= 0)
        close(sorter->fd);
    free_buffers(sorter);
    buffer_free(&sorter->front.records.bytes);
    array_free(&sorter->runs);
    free(sorter);
}

// ---- Reading

static bool holds_record(const uint8_t *at, const uint8_t *end)
{
    return (size_t)(end - at) >= sizeof(struct sorter_item) &&
           (size_t)(end - at) >= sorter_item_size(stored_at(at)->size);
}

static void unmap(struct cursor *cursor)
{
    if (cursor->mapping)
        munmap(cursor->mapping, (size_t)(cursor->end - cursor->mapping));
    cursor->mapping = NULL;
}

// Maps on from the record that is cut off, until that is whole or the run is over. Copying the records instead would
// take a twentieth of a report's time.
static bool refill(const struct sorter_reader *reader, struct cursor *cursor)
{
    while (!holds_record(cursor->at, cursor->end) && cursor->rest.start < cursor->rest.end) {
        size_t held = (size_t)(cursor->end - cursor->at);
        uint64_t start = cursor->rest.start - held, skipped = start % (uint64_t)sysconf(_SC_PAGESIZE);
        uint64_t size =
            (uint64_t)least_of((int64_t)(reader->read_size + 2 * held), (int64_t)(cursor->rest.end - start));
        unmap(cursor);
        uint8_t *mapping = mmap(NULL, skipped + size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, reader->sorter->fd,
                                (off_t)(start - skipped));
        if (mapping == MAP_FAILED)
            return file_fail_scratch();
        *cursor =
            (struct cursor){mapping + skipped, mapping + skipped + size, {start + size, cursor->rest.end}, mapping};
    }
    return true;
}

// Among equal keys the earlier run comes first, which keeps the order stable.
static bool cursor_before(const void *item, const void *other, const void *context)
{
    const struct cursor *a = *(struct cursor *const *)item, *b = *(struct cursor *const *)other;
    const struct sort_key *own = &stored_at(a->at)->key, *its = &stored_at(b->at)->key;
    (void)context;
    return a < b ? !sort_key_less(its, own) : sort_key_less(own, its);
}

HOT struct heap heap_of(const struct sorter_reader *reader)
{
    return (struct heap){(void *)reader->heap.items, reader->heap.count, sizeof(struct cursor *), cursor_before, NULL};
}

static bool open_runs(struct sorter_reader *reader, size_t first, size_t count)
{
    reader->read_size = READ_SIZE_LEAST + READ_SIZE_MOST / (count + 1);
    if (!array_reserve(&reader->cursors, count))
        return false;
    while (reader->cursors.count < count) {
        struct cursor *cursor = &reader->cursors.items[reader->cursors.count++];
        cursor->rest = reader->sorter->runs.items[first++];
        if (!refill(reader, cursor) || !array_push(&reader->heap, cursor))
            return false;
    }
    heap_build(heap_of(reader));
    return true;
}

// Takes what the first run has before the second one's turn.
static enum step merge_on(struct sorter_reader *reader)
{
    struct cursor **heap = reader->heap.items;
    if (reader->heap.count && reader->ready.at)
        heap[0]->at = reader->ready.at;
    if (reader->heap.count && !refill(reader, heap[0]))
        return STEP_FAILED;
    if (reader->heap.count && heap[0]->at == heap[0]->end)
        heap[0] = heap[--reader->heap.count];
    if (!reader->heap.count)
        return STEP_END;
    heap_sink(heap_of(reader), 0);
    size_t second = reader->heap.count > 2 && cursor_before(&heap[2], &heap[1], NULL) ? 2 : 1;
    struct cursor *first = heap[0];
    reader->ready.at = first->at;
    size_t largest = reader->sorter->front.largest_item;
    if (reader->heap.count == 1 && (size_t)(first->end - first->at) > largest) {
        reader->ready.end = first->end - largest;
        return STEP_ITEM;
    }
    do
        first->at += sorter_item_size(stored_at(first->at)->size);
    while (holds_record(first->at, first->end) &&
           (reader->heap.count == 1 || cursor_before(&heap[0], &heap[second], NULL)));
    reader->ready.end = first->at;
    return STEP_ITEM;
}

static bool visit_all(struct sorter_reader *reader, bool (*visit)(void *, const struct sort_record *), void *context)
{
    struct sort_record record;
    enum step step = reader ? sorter_next(reader, &record) : STEP_FAILED;
    while (step == STEP_ITEM)
        step = visit(context, &record) ? sorter_next(reader, &record) : STEP_FAILED;
    sorter_reader_close(reader);
    return step == STEP_END;
}

static bool add_again(void *sorter, const struct sort_record *record)
{
    return sorter_add(sorter, record->key, record->payload, record->size);
}

// Makes one run of each FAN_IN, in a new file.
static bool merge_runs(struct sorter *sorter)
{
    struct sorter *merged = sorter_open_within(sorter->buffer_size * BUFFERS);
    bool ok = merged != NULL;
    for (size_t first = 0; ok && first < sorter->runs.count; first += FAN_IN) {
        struct sorter_reader *reader = allocate(1, sizeof *reader);
        if (reader)
            reader->sorter = sorter;
        ok = reader &&
             open_runs(reader, first, sorter->runs.count - first < FAN_IN ? sorter->runs.count - first : FAN_IN);
        if (!ok)
            sorter_reader_close(reader);
        ok = ok && visit_all(reader, add_again, merged) && spill(merged) && job_wait(&merged->spill);
    }
    if (ok) {
        struct sorter old = *sorter;
        *sorter = *merged;
        *merged = old;
    }
    sorter_close(merged);
    return ok;
}

static bool begin_reading(struct sorter_reader *reader)
{
    struct sorter *sorter = reader->sorter;
    if (sorter->has_spilled ? !spill(sorter) || !job_wait(&sorter->spill)
                            : !put_in_order(sorter, &sorter->front.records))
        return false;
    while (sorter->runs.count > FAN_IN)
        if (!merge_runs(sorter))
            return false;
    sorter->is_finished = true;
    sorter->front.limit = 0;
    free_buffers(sorter);
    if (sorter->has_spilled)
        buffer_free(&sorter->front.records.bytes);
    reader->ready.at = reader->ready.end = sorter->front.records.bytes.data;
    if (reader->ready.at)
        reader->ready.end += sorter->front.records.bytes.size;
    return open_runs(reader, 0, sorter->runs.count);
}

struct sorter_reader *sorter_read(struct sorter *sorter)
{
    struct sorter_reader *reader = sorter ? allocate(1, sizeof *reader) : NULL;
    if (reader)
        reader->sorter = sorter;
    if (reader && begin_reading(reader))
        return reader;
    sorter_reader_close(reader);
    return NULL;
}

struct sorter_reader *sorter_read_feed(struct sorter_feed *feed)
{
    struct sorter *sorter = sorter_open();
    struct sorter_reader *reader = sorter ? allocate(1, sizeof *reader) : NULL;
    if (!reader) {
        sorter_close(sorter);
        feed->close(feed);
        return NULL;
    }
    sorter->spill_size *= FEED_BUFFERS;
    *reader = (struct sorter_reader){.sorter = sorter, .feed = feed, .is_feeding = true, .floor = {INT64_MIN, 0, 0}};
    return reader;
}

// Drops what was given out, and takes more. What is held back is sorted again only once it has doubled.
static enum step feed_on(struct sorter_reader *reader)
{
    struct sorter *sorter = reader->sorter;
    struct buffer *bytes = &sorter->front.records.bytes;
    if (reader->ready.end) {
        bytes->size -= (size_t)(reader->ready.end - bytes->data);
        memmove(bytes->data, reader->ready.end, bytes->size);
    }
    reader->ready.at = reader->ready.end = NULL;
    enum step step;
    size_t held = bytes->size;
    do
        step = reader->feed->add(reader->feed, sorter, &reader->floor);
    while (step == STEP_ITEM && (sorter->has_spilled || bytes->size <= 2 * held));
    reader->is_feeding = step == STEP_ITEM;
    sorter->front.limit = 0; // sorting may change the buffer
    if (step == STEP_FAILED ||
        !(step == STEP_END ? begin_reading(reader) : put_in_order(sorter, &sorter->front.records)))
        return STEP_FAILED;
    if (!reader->is_feeding)
        return STEP_ITEM;
    const uint8_t *end = bytes->data + bytes->size;
    reader->ready = (struct sorter_stretch){
        bytes->data, sort_key_less(&sorter->front.records.last, &reader->floor) ? end : bytes->data};
    while (reader->ready.end < end && sort_key_less(&stored_at(reader->ready.end)->key, &reader->floor))
        reader->ready.end += sorter_item_size(stored_at(reader->ready.end)->size);
    return STEP_ITEM;
}

enum step sorter_read_on(struct sorter_reader *reader)
{
    enum step step = STEP_ITEM;
    while (step == STEP_ITEM && reader->ready.at >= reader->ready.end)
        step = reader->is_feeding ? feed_on(reader) : merge_on(reader);
    return step;
}

void sorter_reader_close(struct sorter_reader *reader)
{
    if (!reader)
        return;
    if (reader->feed) {
        reader->feed->close(reader->feed);
        sorter_close(reader->sorter);
    }
    for (size_t i = 0; i < reader->cursors.count; i++)
        unmap(&reader->cursors.items[i]);
    array_free(&reader->cursors);
    free((void *)reader->heap.items);
    free(reader);
}

bool sorter_visit(struct sorter *sorter, bool (*visit)(void *context, const struct sort_record *record), void *context)
{
    return visit_all(sorter_read(sorter), visit, context);
}
