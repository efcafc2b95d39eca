// Slices leave in blocks. Each column of a block is a run of varints, on a line of its own in base64.
#include "export/html/html.h"

#define BLOCK_SLICES 32768
#define BLOCK_NUMBERS_SIZE (1U << 20)

static void write_base64(struct output *output, struct bytes bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < bytes.size; i += 3) {
        size_t taken = bytes.size - i < 3 ? bytes.size - i : 3;
        uint32_t bits = 0;
        char group[4] = {'=', '=', '=', '='};
        for (size_t k = 0; k < taken; k++)
            bits |= (uint32_t)bytes.data[i + k] << (16 - 8 * k);
        for (size_t k = 0; k <= taken; k++)
            group[k] = digits[bits >> (18 - 6 * k) & 63];
        output_write(output, group, sizeof group);
    }
}

void blocks_append_signed(struct buffer *column, int64_t value)
{
    buffer_append_varint(column, zigzag((uint64_t)value));
}

bool blocks_flush(struct page *page)
{
    if (!page->block_slices)
        return true;
    output_printf(&page->output, "<script type=\"text/plain\" class=\"block\">%zu", page->block_slices);
    for (struct buffer *column = page->columns; column < page->columns + BLOCK_COLUMN_COUNT; column++) {
        if (column->failed)
            return false;
        output_char(&page->output, '\n');
        write_base64(&page->output, buffer_bytes(column));
        column->size = 0;
    }
    output_text(&page->output, "</script>\n");
    page->block_slices = 0;
    return output_flush(&page->output);
}

bool blocks_add(struct page *page, const struct slice *slice)
{
    struct page_row *row = &page->rows.items[slice->row];
    buffer_append_varint(&page->columns[BLOCK_ROW], slice->row);
    blocks_append_signed(&page->columns[BLOCK_START], (int64_t)((uint64_t)slice->start_ns - (uint64_t)row->end_ns));
    buffer_append_varint(&page->columns[BLOCK_DURATION], (uint64_t)slice->duration_ns);
    buffer_append_varint(&page->columns[BLOCK_SHAPE], slice->shape - 1);
    buffer_append_varint(&page->columns[BLOCK_TIES], slice->ties);
    if (slice->ties) {
        blocks_append_signed(&page->columns[BLOCK_TIES], (int64_t)(slice->first_tie - page->last_tie));
        page->last_tie = slice->first_tie;
    }
    row->slices++;
    row->end_ns = slice->start_ns + slice->duration_ns;
    bool full = ++page->block_slices == BLOCK_SLICES || page->columns[BLOCK_NUMBERS].size >= BLOCK_NUMBERS_SIZE;
    return !full || blocks_flush(page);
}
