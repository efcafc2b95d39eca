#include "store/glimpse.h"

#include "dialect/steps.h"
#include "store/block_codec.h"
#include "store/compact/spool_folder.h"
#include "store/define.h"
#include "store/glimpse_names.h"
#include "store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define COLS_OF_IDS (COLS_STRINGS | COL_BIT(COL_STACK))
// No live figure needs the others, which are the slowest to copy.
#define COLS_KEPT (COLS_ALL & ~COL_BIT(COL_ARGS) & ~COLS_FROM_TO(COL_QUEUED_DELAY, COL_SUBMITTED_DELAY))
#define FILE_NAME "the glimpse of the recording"

struct glimpse_reader {
    struct glimpse_names names;
    struct block_codec *codec;
    struct batch batch;
    bool keep[BATCH_ROWS];

    // Of the glimpse that is being read.
    struct glimpse_head head;
    struct store_writer *writer;
    struct map tracks;       // as a set
    ARRAY(bool) names_steps; // by new id
};

struct glimpse_reader *glimpse_reader_new(int trace_fd, int folder_fd)
{
    struct glimpse_reader *reader = allocate(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->names.trace_fd = trace_fd;
    reader->names.index_fd = openat(folder_fd, DEFINITIONS_INDEX_FILE_NAME, O_RDONLY | O_CLOEXEC);
    if (reader->names.index_fd < 0)
        error_set("cannot open the recording's index of names: %s. Leave the .spool folder alone.", strerror(errno));
    else if ((reader->codec = block_codec_new(1)) || fail_out_of_memory())
        return reader;
    glimpse_reader_free(reader);
    return NULL;
}

void glimpse_reader_free(struct glimpse_reader *reader)
{
    if (!reader)
        return;
    if (reader->names.index_fd >= 0)
        close(reader->names.index_fd);
    glimpse_names_free(&reader->names);
    block_codec_free(reader->codec);
    batch_free(&reader->batch);
    free(reader);
}

static bool fail_malformed(void)
{
    return fail("cannot make sense of the recording's answer. Use the gpuline that is recording.");
}

static bool is_time(int64_t ns)
{
    return ns >= 0 && ns <= TIME_LIMIT;
}

bool glimpse_read_head(struct bytes glimpse, struct glimpse_head *head)
{
    const struct vitals *vitals = &head->vitals;
    return (bytes_read(&glimpse, head, sizeof *head) && head->magic == GLIMPSE_MAGIC &&
            memchr(head->trace_path, 0, sizeof head->trace_path) && is_time(vitals->start_ns) &&
            is_time(vitals->now_ns) && is_time(vitals->known.start_ns) && is_time(vitals->known.end_ns)) ||
           fail_malformed();
}

// ---- Events

static void renumber(struct glimpse_reader *reader, struct batch *batch)
{
    for (uint32_t columns = batch->present & COLS_OF_IDS; columns;) {
        int64_t *ids = batch->column[columns_pop(&columns)], last_id = 0, last_number = 0;
        for (size_t row = 0; row < batch->count; row++) {
            last_number = ids[row] == last_id ? last_number : glimpse_names_want(&reader->names, (uint32_t)ids[row]);
            last_id = ids[row];
            ids[row] = last_number;
        }
    }
}

static bool write_batch(struct glimpse_reader *reader, const struct batch *batch, enum block_type type)
{
    for (uint32_t columns = batch->present & COLS_TRACKS; columns;) {
        const int64_t *tracks = batch->column[columns_pop(&columns)];
        for (size_t row = 0; row < batch->count; row++)
            if ((!row || tracks[row] != tracks[row - 1]) && !map_slot(&reader->tracks, tracks[row], 0))
                return false;
    }
    return (type == BLOCK_EVENTS ? store_write_batch : store_write_device_clock_batch)(reader->writer, batch);
}

// Such a launch must not look unfinished.
static void excuse_old_launches(const struct glimpse_head *head, struct batch *calls)
{
    for (size_t row = 0; batch_has(calls, COL_CORRELATION) && row < calls->count; row++)
        if (calls->column[COL_START][row] <= head->results_from_ns &&
            calls->column[COL_CORRELATION][row] <= head->omitted_correlation)
            calls->column[COL_FLAGS][row] &= ~(int64_t)FLAG_LAUNCHES;
}

static bool decode(struct glimpse_reader *reader, const struct block_header *header, struct bytes payload,
                   uint32_t columns)
{
    if (!block_decode(reader->codec, header, payload, columns, &reader->batch))
        return fail_malformed();
    renumber(reader, &reader->batch);
    return batch_require(&reader->batch, columns & COLS_BASIC);
}

// Of ranges it only asks for the names, which are needed to choose among them.
static bool copy_block(struct glimpse_reader *reader, const struct block_header *header, struct bytes payload)
{
    if (KIND_BIT(header->kind) & KINDS_RANGES)
        return decode(reader, header, payload, COL_BIT(COL_NAME) | COL_BIT(COL_CATEGORY));
    if (!decode(reader, header, payload, COLS_KEPT))
        return false;
    if (header->kind == EVENT_CALL)
        excuse_old_launches(&reader->head, &reader->batch);
    return write_batch(reader, &reader->batch, (enum block_type)header->type);
}

static bool copy_steps(struct glimpse_reader *reader, const struct block_header *header, struct bytes payload)
{
    struct batch *batch = &reader->batch;
    if (!(KIND_BIT(header->kind) & KINDS_RANGES))
        return true;
    if (!decode(reader, header, payload, COLS_BASIC | COL_BIT(COL_CATEGORY) | COL_BIT(COL_VALUE)))
        return false;
    for (size_t row = 0; row < batch->count; row++) {
        size_t name = (size_t)batch->column[COL_NAME][row];
        reader->keep[row] = name < reader->names_steps.count && reader->names_steps.items[name];
    }
    batch_filter(batch, reader->keep);
    return write_batch(reader, batch, BLOCK_EVENTS);
}

static bool visit_blocks(struct glimpse_reader *reader, struct bytes blocks,
                         bool (*visit)(struct glimpse_reader *, const struct block_header *, struct bytes payload))
{
    while (blocks.size) {
        struct block_header header;
        struct bytes payload, prefix;
        if (!bytes_read(&blocks, &header, sizeof header) || !bytes_take(&blocks, header.size, &payload) ||
            !bytes_take(&payload, block_prefix_size(&header), &prefix) || header.kind >= EVENT_KIND_COUNT ||
            header.count > BATCH_ROWS)
            return fail_malformed();
        if (!visit(reader, &header, payload))
            return false;
    }
    return true;
}

static bool find_steps(struct glimpse_reader *reader)
{
    for (uint32_t name = 1; name <= reader->names.now.list.count; name++) {
        if (!step_maker_of(glimpse_names_text(&reader->names, name)))
            continue;
        if (!array_cover(&reader->names_steps, name))
            return false;
        reader->names_steps.items[name] = true;
    }
    return true;
}

static bool flush_spans(struct glimpse_reader *reader)
{
    renumber(reader, &reader->batch);
    bool ok = write_batch(reader, &reader->batch, BLOCK_EVENTS);
    batch_clear(&reader->batch);
    return ok;
}

static bool copy_open_spans(struct glimpse_reader *reader, struct bytes spans, enum event_kind kind)
{
    batch_clear(&reader->batch);
    reader->batch.kind = kind;
    for (struct glimpse_span span; bytes_read(&spans, &span, sizeof span);) {
        if (span.kind != kind || !is_time(span.start_ns))
            continue;
        struct event event;
        event_begin(&event, kind);
        event_set(&event, COL_START, span.start_ns);
        event_set(&event, COL_DURATION, most_of(0, reader->head.vitals.now_ns - span.start_ns));
        event_set(&event, COL_TRACK, span.track);
        event_set(&event, COL_NAME, span.name);
        event_set(&event, COL_CATEGORY, span.category);
        event_set(&event, COL_STACK, span.stack);
        event_set(&event, COL_FLAGS, span.flags | FLAG_UNFINISHED);
        if (!batch_append(&reader->batch, &event) || (batch_full(&reader->batch) && !flush_spans(reader)))
            return false;
    }
    return flush_spans(reader);
}

// ---- The whole

static bool write_definitions(struct glimpse_reader *reader, struct bytes given)
{
    const struct vitals *vitals = &reader->head.vitals;
    const struct arg span[] = {arg_integer("start_ns", vitals->start_ns), arg_integer("end_ns", vitals->now_ns)};
    struct buffer all = {0};
    define_fields(&all, DEFINE_RECORDING, 0, span, COUNT_OF(span));
    glimpse_names_define(&reader->names, &reader->tracks, &all);
    buffer_append(&all, given.data, given.size);
    bool ok = !all.failed && store_write_definitions(reader->writer, buffer_bytes(&all));
    buffer_free(&all);
    return ok;
}

static bool write_trace(struct glimpse_reader *reader, struct bytes rest)
{
    struct bytes head, definitions, spans;
    if (!glimpse_read_head(rest, &reader->head))
        return false;
    if (!bytes_take(&rest, sizeof reader->head, &head) ||
        !bytes_take(&rest, reader->head.definitions_size, &definitions) ||
        !bytes_take(&rest, reader->head.open_span_count * sizeof(struct glimpse_span), &spans))
        return fail_malformed();
    return glimpse_names_begin(&reader->names) && visit_blocks(reader, rest, copy_block) &&
           copy_open_spans(reader, spans, EVENT_CALL) && copy_open_spans(reader, spans, EVENT_RANGE) &&
           copy_open_spans(reader, spans, EVENT_ASYNC_RANGE) && glimpse_names_find(&reader->names) &&
           find_steps(reader) && (!reader->names_steps.count || visit_blocks(reader, rest, copy_steps)) &&
           write_definitions(reader, definitions) && store_write_end(reader->writer);
}

int glimpse_to_trace(struct glimpse_reader *reader, struct bytes glimpse)
{
    int fd = memfd_create("gpuline-glimpse", MFD_CLOEXEC);
    if (fd < 0)
        return (void)fail("cannot make a file in memory: %s", strerror(errno)), -1;
    reader->writer = store_writer_open(fd, FILE_NAME, STORE_SCRATCH);
    bool ok = reader->writer && write_trace(reader, glimpse);
    store_writer_free(reader->writer);
    map_free(&reader->tracks);
    array_free(&reader->names_steps);
    if (ok)
        return fd;
    close(fd);
    return -1;
}
