// Runs of bytes, each stored in the smallest of three ways: as it is, as one repeated byte, or through zstd.
#ifndef STORE_PACKING_H
#define STORE_PACKING_H

#include "base/buffer.h"

enum packing_content {
    PACK_NOISE,  // the low byte of timings, where looking for repeats only wastes time
    PACK_TIMING, // their higher bytes: long quiet runs, and chance repeats that are not worth a match
    PACK_PATTERNS,
};

// Ways to encode a column are compared at this level, which ranks them as a slower one does.
#define PACK_TRIAL_LEVEL 2
#define PACK_SLOWEST_LEVEL 15
// Below that level, they are compared on only so many rows.
#define PACK_TRIAL_ROWS 2048

// A zeroed one works, at the fastest level.
struct packer {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct buffer scratch;
    int level;
};

// The size is not stored: the reader must know it.
void pack(struct packer *packer, struct bytes bytes, enum packing_content content, struct buffer *out);
// Takes one run off `rest`. False if it is malformed or not `size` bytes long.
bool unpack(struct packer *packer, struct bytes *rest, uint8_t *out, size_t size);
// As unpack(), into an emptied buffer, which grows only once the run has claimed that size too.
bool unpack_to_buffer(struct packer *packer, struct bytes *rest, struct buffer *out, uint64_t size);
void packer_free(struct packer *packer);

#endif
