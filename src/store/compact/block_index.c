// Finds again what the compactor has written, for the files that are cut from it.
#include "store/compact/state.h"
#include "store/define.h"

bool block_index_add(struct compactor *compactor, int fd, uint64_t from, uint64_t to)
{
    struct block_walk walk = {.fd = fd, .name = "the recording", .position = from, .end = to};
    enum step step;
    while ((step = block_walk_next(&walk)) == STEP_ITEM && array_push(&compactor->index.blocks, walk.block))
        continue;
    buffer_free(&walk.payload);
    return step == STEP_END;
}

bool block_index_update(struct compactor *compactor)
{
    struct block_index *index = &compactor->index;
    uint64_t size = store_writer_size(compactor->writer);
    index->blocks.count = index->trace_blocks;
    if (!block_index_add(compactor, store_writer_fd(compactor->writer), index->indexed_size, size))
        return false;
    index->indexed_size = size;
    index->trace_blocks = index->blocks.count;
    for (size_t i = 0; i < compactor->ring.segments.count; i++) {
        const struct segment *segment = &compactor->ring.segments.items[i];
        if (segment->fd >= 0 && !block_index_add(compactor, (int)segment->fd, 0, segment->size))
            return false;
    }
    return true;
}

bool block_index_visit_definitions(struct compactor *compactor, definition_visitor visit, void *context)
{
    struct buffer definitions = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < compactor->index.blocks.count; i++) {
        const struct found_block *block = &compactor->index.blocks.items[i];
        if (block->header.type != BLOCK_DEFINITIONS)
            continue;
        ok = block_read_definitions(block, "the recording", &definitions);
        struct bytes rest = buffer_bytes(&definitions), content;
        for (struct definition_header header; ok && definitions_next(&rest, &header, &content);)
            ok = visit(context, &header, content);
    }
    buffer_free(&definitions);
    return ok;
}
