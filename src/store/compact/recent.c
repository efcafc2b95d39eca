#include "store/compact/recent.h"

#include "base/file.h"
#include "store/compact/spool_folder.h"
#include "store/define.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

// More than a launch takes with its result, so that only large arguments meet this limit.
#define BYTES_PER_EVENT 16
#define CLOCK_SAMPLE_BYTES 16384
// A program makes several calls, and opens several ranges, for each piece of work.
#define HOST_EVENTS_PER_RESULT 4
// However old they are, so that slow steps have a time too.
#define FRAMES_LEAST 64
#define READINGS_FRESH_NS INT64_C(3000000000)

void recent_open(struct recent *recent, int folder_fd, uint64_t most_events)
{
    *recent = (struct recent){.most_events = most_events};
    recent->index_fd = openat(folder_fd, DEFINITIONS_INDEX_FILE_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static bool has_launches(const struct batch *calls)
{
    for (size_t row = 0; batch_has(calls, COL_FLAGS) && row < calls->count; row++)
        if (calls->column[COL_FLAGS][row] & FLAG_LAUNCHES)
            return true;
    return false;
}

// SHELF_COUNT for what no glimpse needs.
static enum shelf_subject subject_of(const struct batch *batch)
{
    static const uint32_t kinds[SHELF_COUNT] = {
        [SHELF_RESULTS] = KINDS_DEVICE_WORK | ONLY(DEVICE_RANGE) | ONLY(STREAM_WAIT),
        [SHELF_CALLS] = ONLY(CALL) | ONLY(OVERHEAD),
        [SHELF_RANGES] = KINDS_RANGES,
        [SHELF_FRAMES] = ONLY(FRAME),
        [SHELF_STACKS] = ONLY(STACK_SAMPLE),
        [SHELF_READINGS] = ONLY(SAMPLE),
        [SHELF_OVERDUE] = ONLY(OVERDUE),
    };
    if (batch->kind == EVENT_CALL && has_launches(batch))
        return SHELF_LAUNCHES;
    enum shelf_subject subject = 0;
    while (subject < SHELF_COUNT && !(kinds[subject] & KIND_BIT(batch->kind)))
        subject++;
    return subject;
}

static void reach_cover(struct reach *reach, struct reach more)
{
    *reach = (struct reach){most_of(reach->ns, more.ns), most_of(reach->correlation, more.correlation)};
}

static struct shelved_block *block_at(const struct shelf *shelf, size_t index)
{
    return &shelf->blocks[(shelf->first + index) % SHELF_BLOCKS];
}

static void drop_oldest(struct shelf *shelf)
{
    struct shelved_block *oldest = block_at(shelf, 0);
    reach_cover(&shelf->dropped, oldest->reach);
    shelf->bytes -= oldest->size;
    shelf->events -= oldest->events;
    free(oldest->data);
    shelf->first++;
    shelf->count--;
}

void recent_add_block(struct recent *recent, const struct batch *batch, struct bytes block, int64_t end_ns)
{
    enum shelf_subject subject = subject_of(batch);
    if (!recent->most_events || subject == SHELF_COUNT)
        return;
    if (subject == SHELF_RESULTS)
        recent->last_result_ns = most_of(recent->last_result_ns, end_ns);
    struct shelf *shelf = &recent->shelves[subject];
    struct shelved_block added = {NULL,
                                  (uint32_t)block.size,
                                  (uint32_t)batch->count,
                                  subject == SHELF_RESULTS && !(KIND_BIT(batch->kind) & KINDS_DEVICE_WORK),
                                  {end_ns, 0}};
    for (size_t row = 0; batch_has(batch, COL_CORRELATION) && row < batch->count; row++)
        added.reach.correlation = most_of(added.reach.correlation, batch->column[COL_CORRELATION][row]);
    while (shelf->count == SHELF_BLOCKS || shelf->events > recent->most_events ||
           shelf->bytes > recent->most_events * BYTES_PER_EVENT)
        drop_oldest(shelf);
    if (!shelf->blocks)
        shelf->blocks = calloc(SHELF_BLOCKS, sizeof *shelf->blocks);
    if (!shelf->blocks || !(added.data = malloc(block.size))) {
        reach_cover(&shelf->dropped, added.reach);
        return;
    }
    memcpy(added.data, block.data, block.size);
    *block_at(shelf, shelf->count++) = added;
    shelf->bytes += added.size;
    shelf->events += added.events;
}

static void add_clock_samples(struct buffer *kept, uint32_t device, struct bytes samples)
{
    define_bytes(kept, DEFINE_CLOCK_SAMPLES, device, samples);
    if (kept->size < (size_t)2 * CLOCK_SAMPLE_BYTES)
        return;
    struct bytes rest = buffer_bytes(kept);
    for (struct definition_header header; rest.size > CLOCK_SAMPLE_BYTES && definitions_next(&rest, &header, &samples);)
        continue;
    memmove(kept->data, rest.data, rest.size);
    kept->size = rest.size;
}

void recent_add_definitions(struct recent *recent, struct bytes definitions, uint64_t offset)
{
    struct definitions_entry entry = {.offset = offset, .least_id = UINT32_MAX};
    struct definition_header header;
    for (struct bytes content; recent->most_events && definitions_next(&definitions, &header, &content);) {
        if (header.tag == DEFINE_CLOCK_SAMPLES) {
            add_clock_samples(&recent->clock_samples, header.id, content);
        } else if (definition_has_id_of_string(header.tag)) {
            entry.least_id = least_of(entry.least_id, header.id);
            entry.most_id = most_of(entry.most_id, header.id);
        } else {
            entry.has_others = true;
        }
    }
    // With no room for it, a glimpse lacks these names, and the trace has them all the same.
    if ((entry.most_id || entry.has_others) &&
        file_write_at(recent->index_fd, &entry, sizeof entry, recent->index_size))
        recent->index_size += sizeof entry;
}

// Takes blocks from the newest back: `least` events in any case, and up to `most` while they reach beyond `wanted`.
static struct reach copy_shelf(const struct shelf *shelf, struct reach wanted, uint64_t least, uint64_t most,
                               struct buffer *out)
{
    size_t first = shelf->count;
    for (uint64_t taken = 0, counted = 0; first && taken < most; first--) {
        const struct shelved_block *block = block_at(shelf, first - 1);
        if (counted >= least && block->reach.ns < wanted.ns && block->reach.correlation <= wanted.correlation)
            break;
        taken += block->events;
        counted += block->is_aside ? 0 : block->events;
    }
    struct reach omitted = shelf->dropped;
    for (size_t i = 0; i < shelf->count; i++) {
        const struct shelved_block *block = block_at(shelf, i);
        if (i < first)
            reach_cover(&omitted, block->reach);
        else
            buffer_append(out, block->data, block->size);
    }
    return omitted;
}

struct left_out_blocks recent_copy(const struct recent *recent, const struct glimpse_choice *choice, int64_t now_ns,
                                   struct buffer *out)
{
    const struct shelf *shelves = recent->shelves;
    uint64_t most = choice->most_results * HOST_EVENTS_PER_RESULT;
    struct reach omitted = copy_shelf(&shelves[SHELF_RESULTS], (struct reach){choice->results_since_ns, INT64_MAX}, 1,
                                      choice->most_results, out);
    // A deep queue's launches are far older than their results.
    struct reach launches = copy_shelf(&shelves[SHELF_LAUNCHES], omitted, 1, most, out);
    copy_shelf(&shelves[SHELF_OVERDUE], omitted, 1, most, out);
    struct reach fresh = {most_of(choice->since_ns, omitted.ns), INT64_MAX};
    copy_shelf(&shelves[SHELF_CALLS], fresh, 0, choice->most_results, out);
    copy_shelf(&shelves[SHELF_STACKS], fresh, 1, choice->is_for_totals ? 0 : most, out);
    fresh.ns = choice->since_ns;
    copy_shelf(&shelves[SHELF_RANGES], fresh, 1, most, out);
    copy_shelf(&shelves[SHELF_FRAMES], fresh, FRAMES_LEAST, choice->most_results, out);
    fresh.ns = now_ns - READINGS_FRESH_NS;
    copy_shelf(&shelves[SHELF_READINGS], fresh, 0, most, out);
    return (struct left_out_blocks){omitted, launches};
}

void recent_free(struct recent *recent)
{
    for (struct shelf *shelf = recent->shelves; shelf < recent->shelves + SHELF_COUNT; shelf++) {
        while (shelf->count)
            drop_oldest(shelf);
        free(shelf->blocks);
    }
    buffer_free(&recent->clock_samples);
    if (recent->most_events && recent->index_fd >= 0)
        close(recent->index_fd);
}
