#include "store/block_walk.h"

#include "base/file.h"
#include "store/packing.h"

#include <errno.h>

#define SEARCH_WINDOW 4096

static bool read_at(const struct block_walk *walk, void *data, size_t size, uint64_t offset)
{
    return file_read_at(walk->fd, data, size, offset) || fail("cannot read %s: %s", walk->name, strerror(errno));
}

// Moves to the next byte where a block could start.
static bool seek_magic(struct block_walk *walk)
{
    const uint32_t magic = BLOCK_MAGIC;
    char window[SEARCH_WINDOW];
    for (walk->position++; walk->position + sizeof magic <= walk->end;) {
        size_t size = walk->end - walk->position < sizeof window ? walk->end - walk->position : sizeof window;
        if (!read_at(walk, window, size, walk->position))
            return false;
        const char *found = memmem(window, size - 1, &magic, BLOCK_MAGIC_SHARED);
        walk->position += found ? (size_t)(found - window) : size - sizeof magic + 1;
        if (found)
            break;
    }
    return true;
}

static enum step read_block(struct block_walk *walk)
{
    struct block_header *header = &walk->block.header;
    if (!read_at(walk, header, sizeof *header, walk->position))
        return STEP_FAILED;
    if (!block_header_intact(header))
        return STEP_END;
    uint64_t offset = walk->position + sizeof *header;
    if (header->size <= walk->end - offset) {
        walk->payload.size = 0;
        if (!buffer_reserve(&walk->payload, header->size) || !read_at(walk, walk->payload.data, header->size, offset))
            return STEP_FAILED;
        walk->payload.size = header->size;
        if (format_checksum(walk->payload.data, header->size) == header->payload_checksum) {
            struct block_prefix prefix = {0};
            size_t prefix_size = block_prefix_size(header);
            bytes_copy((uint8_t *)&prefix, walk->payload.data, prefix_size);
            walk->block.number = prefix_size ? (int64_t)prefix.number : -1;
            walk->block.fd = walk->fd;
            walk->block.offset = offset + prefix_size;
            walk->block.size = header->size - (uint32_t)prefix_size;
            return STEP_ITEM;
        }
    }
    if (header->type == BLOCK_EVENTS || header->type == BLOCK_DEVICE_CLOCK_EVENTS)
        walk->block.skipped_events += header->count;
    return STEP_END;
}

enum step block_walk_next(struct block_walk *walk)
{
    walk->block.skipped_from = walk->position;
    walk->block.skipped_events = 0;
    while (walk->position + sizeof walk->block.header <= walk->end) {
        enum step step = read_block(walk);
        if (step == STEP_ITEM) {
            walk->block.skipped_bytes = walk->position - walk->block.skipped_from;
            walk->position = walk->block.offset + walk->block.size;
            return STEP_ITEM;
        }
        // Search from the next byte, not from the block's stated end: bytes may be missing from its middle.
        if (step == STEP_FAILED || !seek_magic(walk))
            return STEP_FAILED;
    }
    walk->block.skipped_bytes = walk->end > walk->block.skipped_from ? walk->end - walk->block.skipped_from : 0;
    return STEP_END;
}

bool block_read(const struct found_block *block, const char *name, struct buffer *content)
{
    content->size = 0;
    if (!buffer_reserve(content, block->size))
        return false;
    content->size = block->size;
    return read_at(&(struct block_walk){.fd = block->fd, .name = name}, content->data, block->size, block->offset);
}

bool block_read_definitions(const struct found_block *block, const char *name, struct buffer *definitions)
{
    struct packer packer = {0};
    struct buffer packed = {0};
    bool ok = block_read(block, name, &packed);
    struct bytes rest = buffer_bytes(&packed);
    ok = ok && (unpack_to_buffer(&packer, &rest, definitions, block->header.count) || fail("%s is damaged", name));
    buffer_free(&packed);
    packer_free(&packer);
    return ok;
}
