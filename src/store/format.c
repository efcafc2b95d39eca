#include "store/format.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t format_checksum(const void *data, size_t size)
{
    return (uint32_t)XXH3_64bits(size ? data : "", size);
}

void block_header_seal(struct block_header *header, struct bytes payload)
{
    header->magic = BLOCK_MAGIC;
    header->size = (uint32_t)payload.size;
    header->payload_checksum = format_checksum(payload.data, payload.size);
    header->header_checksum = format_checksum(header, offsetof(struct block_header, header_checksum));
}

bool block_header_intact(const struct block_header *header)
{
    return (header->magic == BLOCK_MAGIC || header->magic == BLOCK_MAGIC_1) &&
           header->size >= block_prefix_size(header) && header->size <= BLOCK_SIZE_MAX &&
           header->header_checksum == format_checksum(header, offsetof(struct block_header, header_checksum));
}
