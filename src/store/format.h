// The layout of a .gpuline file. docs/file-format.md is its full description.
#ifndef STORE_FORMAT_H
#define STORE_FORMAT_H

#include "schema/args.h"

#define FILE_MAGIC "\x89GPULINE"
#define FILE_VERSION 2
// A block tells its own version, since the file's header may be lost.
#define BLOCK_MAGIC_1 UINT32_C(0x4b4c42a7) // "\xa7BLK"
#define BLOCK_MAGIC UINT32_C(0x324c42a7)   // "\xa7BL2"
#define BLOCK_MAGIC_SHARED 3               // bytes
#define BLOCK_SIZE_MAX (256U << 20)        // compressed or not

struct file_header {
    char magic[8];
    uint32_t version;
    uint32_t version_inverted; // tells a damaged version from a newer one
};
_Static_assert(sizeof(struct file_header) == 16, "stored layout");

enum block_type {
    BLOCK_DEFINITIONS = 1,
    BLOCK_EVENTS,
    BLOCK_DEVICE_CLOCK_EVENTS, // times still need their device's clock fit
    BLOCK_END,
};

struct block_header {
    uint32_t magic;
    uint16_t type;
    uint16_t kind;
    uint32_t size;  // of the payload that follows
    uint32_t count; // events; bytes of definitions before compression; or the blocks before the end
    uint32_t columns;
    uint32_t flags; // the union of its events' flags
    int64_t first_ns, last_ns;
    uint32_t payload_checksum;
    uint32_t header_checksum; // of the bytes before it
};
_Static_assert(sizeof(struct block_header) == 48, "stored layout");

// From version 2, each payload but the end's, which is empty, begins with this.
struct block_prefix {
    uint32_t number;       // from 0, in the order written
    uint32_t more_columns; // those from 32 to 63, whose data follows the others'
};

static inline size_t block_prefix_size(const struct block_header *header)
{
    return header->magic == BLOCK_MAGIC && header->type != BLOCK_END ? sizeof(struct block_prefix) : 0;
}

uint32_t format_checksum(const void *data, size_t size);
void block_header_seal(struct block_header *header, struct bytes payload);
bool block_header_intact(const struct block_header *header);

#endif
