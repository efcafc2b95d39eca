// Finds the whole blocks of a file, stepping over damage.
#ifndef STORE_BLOCK_WALK_H
#define STORE_BLOCK_WALK_H

#include "base/buffer.h"
#include "store/format.h"

struct found_block {
    struct block_header header;
    int64_t number; // -1 in version 1
    // What follows the prefix.
    int fd;
    uint32_t size;
    uint64_t offset;
    // What was stepped over to reach it, or the end.
    uint64_t skipped_from, skipped_bytes;
    uint64_t skipped_events; // in blocks whose header could still be read
};

struct block_walk {
    int fd;
    const char *name;
    uint64_t position, end;
    struct found_block block;
    struct buffer payload; // for the caller to free
};

enum step block_walk_next(struct block_walk *walk);
// Each replaces the buffer's content. `name` is for the error.
bool block_read(const struct found_block *block, const char *name, struct buffer *content);
bool block_read_definitions(const struct found_block *block, const char *name, struct buffer *definitions);

#endif
