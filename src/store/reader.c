// Opens a file in two steps. The survey finds its whole blocks and touches no catalog, so many can run at once.
#include "base/file.h"
#include "model/findings.h"
#include "store/reader_state.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define SEARCH_SIZE (8U << 20)

// The numbered blocks of one file so far.
struct tally {
    struct map checksums; // by number
    int64_t expected;
    bool is_damaged, has_ended;
};

bool store_is_trace(struct bytes head)
{
    if (head.size >= sizeof FILE_MAGIC - 1 && memcmp(head.data, FILE_MAGIC, sizeof FILE_MAGIC - 1) == 0)
        return true;
    // The file's header may be the damaged part.
    struct block_header first;
    struct bytes file_header;
    return bytes_take(&head, sizeof(struct file_header), &file_header) && bytes_read(&head, &first, sizeof first) &&
           block_header_intact(&first);
}

bool store_holds_blocks(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    struct block_walk walk = {.fd = fd, .name = "", .end = (uint64_t)most_of(0, least_of(size, SEARCH_SIZE))};
    bool found = block_walk_next(&walk) == STEP_ITEM;
    buffer_free(&walk.payload);
    return found;
}

void store_reader_report_damage(struct store_reader *reader, uint64_t offset, uint64_t bytes, uint64_t events)
{
    health_add(&reader->catalog->health, PROBLEM_DAMAGED_BLOCK, 1,
               "%s is damaged at byte %" PRIu64 ", and %" PRIu64 " bytes were skipped.", reader->name, offset, bytes);
    health_add(&reader->catalog->health, PROBLEM_UNREADABLE_EVENTS, (int64_t)events,
               "Events were in a damaged or cut block of %s.", reader->name);
}

static void report_cut(struct store_reader *reader, const struct found_block *end)
{
    health_add(&reader->catalog->health, PROBLEM_STORE_CUT_SHORT, 1,
               "%s stops short at byte %" PRIu64
               ": it was cut, or its recording was interrupted and the .spool folder is no longer beside it.",
               reader->name, end->skipped_from);
    health_add(&reader->catalog->health, PROBLEM_UNREADABLE_EVENTS, (int64_t)end->skipped_events,
               "Events were in a damaged or cut block of %s.", reader->name);
}

static bool check_file_header(struct store_reader *reader, uint64_t size)
{
    struct file_header header;
    if (size < sizeof header)
        return true;
    if (!file_read_at(reader->fd, &header, sizeof header, 0))
        return fail("cannot read %s: %s", reader->name, strerror(errno));
    if (memcmp(header.magic, FILE_MAGIC, sizeof header.magic) != 0 || header.version != ~header.version_inverted)
        store_reader_report_damage(reader, 0, sizeof header, 0);
    else if (header.version > FILE_VERSION)
        return fail("%s has format version %u, and this gpuline reads up to %d. Upgrade gpuline.", reader->name,
                    header.version, FILE_VERSION);
    return true;
}

static bool survey_file(struct store_reader *reader, int fd, uint64_t size)
{
    struct block_walk walk = {.fd = fd, .name = reader->name, .position = sizeof(struct file_header), .end = size};
    enum step step = STEP_ITEM;
    while (walk.block.header.type != BLOCK_END && (step = block_walk_next(&walk)) == STEP_ITEM)
        if (!array_push(&reader->found, walk.block))
            return buffer_free(&walk.payload), false;
    buffer_free(&walk.payload);
    if (step == STEP_ITEM)
        walk.block = (struct found_block){.skipped_from = walk.position, .skipped_bytes = size - walk.position};
    walk.block.fd = -1;
    return step != STEP_FAILED && array_push(&reader->found, walk.block);
}

static bool survey(struct job *job)
{
    struct store_reader *reader = (struct store_reader *)job;
    struct recovery *recovery = &reader->recovery;
    return recovery_prepare(reader->fd, reader->name, recovery) && survey_file(reader, reader->fd, recovery->size) &&
           (recovery->tail_fd < 0 || survey_file(reader, recovery->tail_fd, recovery->tail_size));
}

struct store_reader *store_reader_open(int fd, const char *name)
{
    struct store_reader *reader = allocate(1, sizeof *reader);
    if (!reader)
        return close(fd), NULL;
    *reader = (struct store_reader){.survey.run = survey, .fd = fd, .name = strdup(name), .recovery.tail_fd = -1};
    if (!reader->name)
        return store_reader_close(reader), (void)fail_out_of_memory(), NULL;
    job_start(&reader->survey);
    return reader;
}

static bool index_events(struct store_reader *reader, const struct found_block *block)
{
    const struct block_header *header = &block->header;
    struct catalog *catalog = reader->catalog;
    if (header->kind >= EVENT_KIND_COUNT) {
        health_add(&catalog->health, PROBLEM_UNKNOWN_EVENTS, header->count, "%s holds events of a newer kind.",
                   reader->name);
        return true;
    }
    if (!header->count || header->count > BATCH_ROWS || header->first_ns < -TIME_LIMIT ||
        header->first_ns > header->last_ns || header->last_ns > TIME_LIMIT) {
        store_reader_report_damage(reader, block->offset, block->size, 0);
        return true;
    }
    // Times that await a clock fit could overstate the span. The host's events enclose them anyway.
    bool has_times = !(header->flags & FLAG_BAD_TIME) || header->first_ns || header->last_ns;
    if (header->type == BLOCK_EVENTS && has_times)
        catalog_cover(catalog, store_reader_shifted(reader, header->first_ns),
                      store_reader_shifted(reader, header->last_ns));
    reader->contents.counts[header->kind] += header->count;
    reader->contents.flags[header->kind] |= header->flags;
    reader->contents.columns[header->kind] |= header->columns;
    struct indexed_block indexed = {
        .found = *block, .span = {header->first_ns, header->last_ns}, .first_id = catalog->event_count + 1};
    catalog->event_count += header->count;
    return array_push(&reader->blocks, indexed);
}

static bool load_definitions(struct store_reader *reader, const struct found_block *block)
{
    struct buffer definitions = {0};
    bool is_read = block_read_definitions(block, reader->name, &definitions);
    bool ok = !is_read || dictionary_add(&reader->dictionary, buffer_bytes(&definitions));
    if (!is_read)
        store_reader_report_damage(reader, block->offset, block->size, 0);
    buffer_free(&definitions);
    return ok;
}

static bool load_block(struct store_reader *reader, struct tally *tally, const struct found_block *block)
{
    const struct block_header *header = &block->header;
    if (block->skipped_bytes)
        store_reader_report_damage(reader, block->skipped_from, block->skipped_bytes, block->skipped_events);
    tally->is_damaged |= block->skipped_bytes != 0;
    tally->has_ended = header->type == BLOCK_END;
    tally->expected = most_of(tally->expected, tally->has_ended ? header->count : block->number + 1);
    const int64_t *seen = map_find(&tally->checksums, block->number, 0);
    if (seen && *seen == header->payload_checksum) {
        health_add(&reader->catalog->health, PROBLEM_REPEATED_BLOCK, 1,
                   "%s has a block for the second time at byte %" PRIu64 ", which was left out.", reader->name,
                   block->skipped_from + block->skipped_bytes);
        return true;
    }
    if (seen)
        return store_reader_report_damage(reader, block->offset, block->size, 0), true;
    int64_t *checksum = block->number < 0 ? &(int64_t){0} : map_slot(&tally->checksums, block->number, 0);
    if (!checksum)
        return false;
    *checksum = header->payload_checksum;
    if (header->type == BLOCK_DEFINITIONS)
        return load_definitions(reader, block);
    return (header->type != BLOCK_EVENTS && header->type != BLOCK_DEVICE_CLOCK_EVENTS) || index_events(reader, block);
}

static void end_file(struct store_reader *reader, const struct tally *tally, const struct found_block *end,
                     bool is_last)
{
    struct health *health = &reader->catalog->health;
    health_add(health, PROBLEM_MISSING_BLOCK, tally->is_damaged ? 0 : tally->expected - (int64_t)tally->checksums.count,
               "%s lacks a block that was written, and the events or names in it.", reader->name);
    if (tally->has_ended)
        health_add(health, PROBLEM_TRAILING_BYTES, end->skipped_bytes != 0,
                   "%s goes on past the trace's end at byte %" PRIu64 ".", reader->name, end->skipped_from);
    else if (is_last)
        report_cut(reader, end);
    else if (end->skipped_bytes)
        store_reader_report_damage(reader, end->skipped_from, end->skipped_bytes, end->skipped_events);
}

static bool load_blocks(struct store_reader *reader)
{
    struct tally tally = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < reader->found.count; i++) {
        const struct found_block *block = &reader->found.items[i];
        if (block->fd >= 0) {
            ok = load_block(reader, &tally, block);
            continue;
        }
        end_file(reader, &tally, block, i + 1 == reader->found.count);
        map_free(&tally.checksums);
        if (tally.has_ended)
            break;
        tally = (struct tally){0};
    }
    map_free(&tally.checksums);
    array_free(&reader->found);
    return ok;
}

static bool derive_findings(struct store_reader *reader)
{
    struct selection selection = {
        .kinds = KINDS_ALL, .columns = COL_BIT(COL_NAME) | COL_BIT(COL_FLAGS), .only_flagged = FLAGS_WITH_FINDINGS};
    struct source *source = store_scan(&reader, 1, &selection);
    if (!source)
        return false;
    struct batch *batch;
    enum step step;
    while ((step = source->next(source, &batch)) == STEP_ITEM)
        findings_from_batch(reader->catalog, batch);
    source->close(source);
    return step == STEP_END;
}

bool store_reader_load(struct store_reader *reader, struct catalog *catalog)
{
    if (!job_wait(&reader->survey))
        return false;
    reader->catalog = catalog;
    dictionary_init(&reader->dictionary, catalog, reader->recovery.size + reader->recovery.tail_size);
    if (!check_file_header(reader, reader->recovery.size) || !load_blocks(reader))
        return false;
    if (!health_complete(&catalog->health))
        reader->dictionary.lost_name = catalog_intern(catalog, "(name lost)");
    if (!dictionary_finish(&reader->dictionary))
        return false;
    for (size_t i = 0; i < reader->blocks.count; i++) {
        struct indexed_block *block = &reader->blocks.items[i];
        if (block->found.header.type == BLOCK_DEVICE_CLOCK_EVENTS)
            block->span = dictionary_fit_span(&reader->dictionary, block->span);
    }
    return derive_findings(reader);
}

void store_reader_shift(struct store_reader *reader, int64_t ns)
{
    reader->shift_ns = saturating_add(reader->shift_ns, ns);
}

const struct store_contents *store_reader_contents(const struct store_reader *reader)
{
    return &reader->contents;
}

void store_reader_close(struct store_reader *reader)
{
    if (!reader)
        return;
    job_cancel(&reader->survey);
    close(reader->fd);
    if (reader->recovery.tail_fd >= 0)
        close(reader->recovery.tail_fd);
    dictionary_free(&reader->dictionary);
    array_free(&reader->blocks);
    array_free(&reader->found);
    free(reader->name);
    free(reader);
}
