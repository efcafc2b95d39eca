#include "store/writer.h"

#include "base/file.h"
#include "base/job.h"
#include "store/block_codec.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define ENCODINGS 3
#define RESERVE_AHEAD_MAX (16U << 20)

static const int levels[] = {
    [STORE_SCRATCH] = 0, [STORE_FAST] = 1, [STORE_SMALL] = 5, [STORE_SMALLEST] = PACK_SLOWEST_LEVEL};

struct encoding {
    struct job job;
    struct batch batch;
    struct block_codec *codec;
    struct block_header header;
    struct buffer block;
};

struct store_writer {
    int fd;
    char *name;
    uint64_t size;
    uint64_t spare, reserved;
    uint32_t block_count;
    struct block_codec *codec;
    struct buffer block;
    struct encoding encodings[ENCODINGS]; // in turn
    size_t handed_over;
};

struct store_writer *store_writer_new(const char *name, enum store_effort effort)
{
    struct store_writer *writer = calloc(1, sizeof *writer);
    if (writer) {
        *writer = (struct store_writer){.fd = -1, .name = strdup(name)};
        writer->codec = block_codec_new(levels[effort]);
    }
    if (writer && writer->name && writer->codec)
        return writer;
    store_writer_free(writer);
    (void)fail_out_of_memory();
    return NULL;
}

static bool reserve_up_to(struct store_writer *writer, uint64_t end)
{
    if (fallocate(writer->fd, FALLOC_FL_KEEP_SIZE, (off_t)writer->size, (off_t)(end - writer->size)) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return false;
    writer->reserved = end;
    return true;
}

// Checks the file size limit by hand, since running into it raises a signal.
bool store_writer_has_room(struct store_writer *writer, uint64_t size)
{
    uint64_t end = writer->size + size + writer->spare;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    // Reserving block by block splinters the file, and makes the final sync slow.
    uint64_t ahead = end < RESERVE_AHEAD_MAX ? end : RESERVE_AHEAD_MAX;
    return !writer->spare || end <= writer->reserved || reserve_up_to(writer, end + ahead) ||
           reserve_up_to(writer, end);
}

static bool append(struct store_writer *writer, const void *data, size_t size)
{
    // Whatever part of a failed write arrives is overwritten by the next block, or cut off at the end.
    if (!store_writer_has_room(writer, size) || !file_write_at(writer->fd, data, size, writer->size))
        return fail("cannot write %s: %s", writer->name, strerror(errno));
    writer->size += size;
    return true;
}

struct store_writer *store_writer_open(int fd, const char *name, enum store_effort effort)
{
    struct file_header header = {.version = FILE_VERSION, .version_inverted = ~(uint32_t)FILE_VERSION};
    memcpy(header.magic, FILE_MAGIC, sizeof header.magic);
    struct store_writer *writer = store_writer_new(name, effort);
    if (writer)
        store_writer_move(writer, fd);
    if (writer && append(writer, &header, sizeof header))
        return writer;
    store_writer_free(writer);
    return NULL;
}

void store_writer_move(struct store_writer *writer, int fd)
{
    writer->fd = fd;
    writer->size = writer->reserved = 0;
}

static struct buffer *begin_block(struct buffer *block)
{
    static const char blank[sizeof(struct block_header) + sizeof(struct block_prefix)];
    block->size = 0;
    buffer_append(block, blank, sizeof blank);
    return block;
}

static bool end_block(struct store_writer *writer, struct block_header *header, struct buffer *block)
{
    if (block->failed)
        return false;
    if (block->size > BLOCK_SIZE_MAX)
        return fail("cannot write %s: one event or name is larger than %u MB", writer->name, BLOCK_SIZE_MAX >> 20);
    memcpy(block->data + sizeof *header, &(struct block_prefix){writer->block_count, 0}, sizeof(struct block_prefix));
    block_header_seal(header, (struct bytes){block->data + sizeof *header, block->size - sizeof *header});
    memcpy(block->data, header, sizeof *header);
    bool written = append(writer, block->data, block->size);
    writer->block_count += written;
    return written;
}

static bool write_events(struct store_writer *writer, const struct batch *batch, enum block_type type)
{
    struct block_header header = {.type = (uint16_t)type};
    return !batch->count || (block_encode(writer->codec, batch, &header, begin_block(&writer->block)) &&
                             end_block(writer, &header, &writer->block));
}

static bool encode(struct job *job)
{
    struct encoding *encoding = (struct encoding *)job;
    encoding->header = (struct block_header){.type = BLOCK_EVENTS};
    return block_encode(encoding->codec, &encoding->batch, &encoding->header, begin_block(&encoding->block));
}

static bool finish_encoding(struct store_writer *writer, struct encoding *encoding)
{
    bool ok =
        job_wait(&encoding->job) && (!encoding->batch.count || end_block(writer, &encoding->header, &encoding->block));
    batch_clear(&encoding->batch);
    return ok;
}

bool store_hand_over_batch(struct store_writer *writer, struct batch *batch)
{
    if (!batch->count)
        return true;
    struct encoding *encoding = &writer->encodings[writer->handed_over++ % ENCODINGS];
    if (!finish_encoding(writer, encoding) ||
        (!encoding->codec && !(encoding->codec = block_codec_new(writer->codec->column.packer.level))))
        return false;
    struct batch emptied = encoding->batch;
    encoding->batch = *batch;
    emptied.kind = batch->kind;
    *batch = emptied;
    encoding->job.run = encode;
    job_start(&encoding->job);
    return true;
}

bool store_write_batch(struct store_writer *writer, const struct batch *batch)
{
    return write_events(writer, batch, BLOCK_EVENTS);
}

bool store_write_device_clock_batch(struct store_writer *writer, const struct batch *batch)
{
    return write_events(writer, batch, BLOCK_DEVICE_CLOCK_EVENTS);
}

bool store_write_definitions(struct store_writer *writer, struct bytes definitions)
{
    if (!definitions.size)
        return true;
    struct block_header header = {.type = BLOCK_DEFINITIONS, .count = (uint32_t)definitions.size};
    pack(&writer->codec->column.packer, definitions, PACK_PATTERNS, begin_block(&writer->block));
    return end_block(writer, &header, &writer->block);
}

bool store_write_end(struct store_writer *writer)
{
    for (size_t i = 0; i < ENCODINGS; i++)
        if (!finish_encoding(writer, &writer->encodings[(writer->handed_over + i) % ENCODINGS]))
            return false;
    struct block_header header = {.type = BLOCK_END, .count = writer->block_count};
    block_header_seal(&header, (struct bytes){NULL, 0});
    if (!append(writer, &header, sizeof header))
        return false;
    return ftruncate(writer->fd, (off_t)writer->size) == 0 || errno == EINVAL ||
           fail("cannot finish %s: %s", writer->name, strerror(errno));
}

void store_writer_keep_spare(struct store_writer *writer, uint64_t bytes)
{
    writer->spare = bytes;
}

struct bytes store_writer_last_block(const struct store_writer *writer)
{
    return buffer_bytes(&writer->block);
}

uint64_t store_writer_size(const struct store_writer *writer)
{
    return writer->size;
}

int store_writer_fd(const struct store_writer *writer)
{
    return writer->fd;
}

void store_writer_free(struct store_writer *writer)
{
    if (!writer)
        return;
    for (struct encoding *encoding = writer->encodings; encoding < writer->encodings + ENCODINGS; encoding++) {
        job_cancel(&encoding->job);
        batch_free(&encoding->batch);
        block_codec_free(encoding->codec);
        buffer_free(&encoding->block);
    }
    block_codec_free(writer->codec);
    buffer_free(&writer->block);
    free(writer->name);
    free(writer);
}
