#include "store/block_codec.h"

#include "store/args_codec.h"

#include <stdlib.h>

#define COLS_NOISY                                                                                                     \
    (COL_BIT(COL_START) | COL_BIT(COL_DURATION) | COL_BIT(COL_QUEUED_DELAY) | COL_BIT(COL_SUBMITTED_DELAY) |           \
     COL_BIT(COL_SYSTEM_NS))

struct block_codec *block_codec_new(int level)
{
    // Its large arrays are only for scratch, and clearing them would cost as much as a small scan.
    struct block_codec *codec = malloc(sizeof *codec);
    if (!codec)
        return (void)fail_out_of_memory(), NULL;
    codec->column.packer = (struct packer){.level = level};
    codec->best = codec->trial = (struct buffer){0};
    return codec;
}

void block_codec_free(struct block_codec *codec)
{
    if (!codec)
        return;
    packer_free(&codec->column.packer);
    buffer_free(&codec->best);
    buffer_free(&codec->trial);
    free(codec);
}

// The columns that another's contexts come from. These, in this order, depend only on those before them.
static const enum column context_sources[] = {COL_NAME, COL_DURATION, COL_START, COL_QUEUED_DELAY};

static uint32_t context_needs(enum column column)
{
    switch (column) {
    case COL_NAME:
        return 0;
    case COL_START:
        return COL_BIT(COL_DURATION);
    case COL_ARGS:
        return COL_BIT(COL_NAME) | COL_BIT(COL_CORRELATION);
    case COL_QUEUED_DELAY:
        return COL_BIT(COL_START);
    case COL_SUBMITTED_DELAY:
        return COL_BIT(COL_START) | COL_BIT(COL_DURATION) | COL_BIT(COL_QUEUED_DELAY);
    default:
        return COL_BIT(COL_NAME);
    }
}

static int64_t wrapping_difference(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

// NULL where `available` lacks a column that they come from.
static const int64_t *contexts_of(struct block_codec *codec, const struct batch *batch, enum column column,
                                  uint32_t available)
{
    if (!context_needs(column) || (context_needs(column) & ~available))
        return NULL;
    const int64_t *starts = batch->column[COL_START];
    if (column == COL_QUEUED_DELAY) {
        // This predicts that work was queued when the work before it was.
        for (size_t row = 0; row < batch->count; row++)
            codec->contexts[row] = row + 1 < batch->count ? wrapping_difference(starts[row + 1], starts[row]) : 0;
    } else if (column == COL_SUBMITTED_DELAY) {
        // Work is submitted soon after it is queued, or after the work before it ends if that is later.
        codec->contexts[0] = 0;
        for (size_t row = 1; row < batch->count; row++) {
            int64_t gap = wrapping_difference(wrapping_difference(starts[row], starts[row - 1]),
                                              batch->column[COL_DURATION][row - 1]);
            int64_t queued = batch->column[COL_QUEUED_DELAY][row];
            codec->contexts[row] = queued != VALUE_NULL && queued < gap ? queued : gap;
        }
    } else {
        return batch->column[__builtin_ctz(context_needs(column))];
    }
    return codec->contexts;
}

static enum predictor predictor_with_context(enum column column)
{
    if (column == COL_START || column == COL_QUEUED_DELAY)
        return PREDICT_PREVIOUS_END;
    return column == COL_SUBMITTED_DELAY ? PREDICT_CONTEXT : PREDICT_SAME_CONTEXT;
}

static enum predictor usual_predictor(enum column column)
{
    switch (column) {
    case COL_START:
        return PREDICT_PREVIOUS_END;
    case COL_CORRELATION:
    case COL_ID:
        return PREDICT_PREVIOUS;
    case COL_NAME:
    case COL_TRACK:
        return PREDICT_NOTHING;
    default:
        return (COLS_NOISY & COL_BIT(column)) ? PREDICT_NOTHING : PREDICT_SAME_CONTEXT;
    }
}

// Leaves it in codec->best if it is the first or the smallest, and says so.
static bool try_encoding(struct block_codec *codec, const struct column_input *input)
{
    codec->trial.size = 0;
    column_encode(&codec->column, input, &codec->trial);
    if (codec->best.size && codec->trial.size >= codec->best.size)
        return false;
    struct buffer beaten = codec->best;
    codec->best = codec->trial;
    codec->trial = beaten;
    return true;
}

// Leaves the encoding in codec->best, which starts empty.
static void encode_column(struct block_codec *codec, const struct batch *batch, enum column column, uint32_t stored)
{
    struct column_input input = {
        .values = batch->column[column],
        .contexts = contexts_of(codec, batch, column, stored),
        .count = batch->count,
        .content = (COLS_NOISY & COL_BIT(column)) ? PACK_NOISE : PACK_PATTERNS,
    };
    bool has_context = input.contexts != NULL;
    enum predictor with_context = predictor_with_context(column);
    enum predictor usual = usual_predictor(column);
    if (usual == with_context && !has_context)
        usual = PREDICT_PREVIOUS;
    int level = codec->column.packer.level;
    bool thorough = level > 1;
    codec->column.packer.level = thorough ? PACK_TRIAL_LEVEL : level;
    input.count = column_trial_rows(level, batch->count);
    enum predictor chosen = input.predictor = usual;
    try_encoding(codec, &input);

    const enum predictor others[] = {PREDICT_NOTHING, PREDICT_PREVIOUS, with_context};
    // Which suits a delay depends on how deep the queue runs, so that is tried even in a hurry.
    bool is_delay = column == COL_QUEUED_DELAY || column == COL_SUBMITTED_DELAY;
    for (size_t i = 0; i < 2U + has_context; i++) {
        if (others[i] == usual || !(thorough || (is_delay && others[i] == with_context)))
            continue;
        input.predictor = others[i];
        chosen = try_encoding(codec, &input) ? others[i] : chosen;
    }
    codec->column.packer.level = level;
    input.predictor = chosen;
    codec->best.size = input.count == batch->count ? codec->best.size : 0;
    input.count = batch->count;
    if (thorough)
        try_encoding(codec, &input);
}

static uint32_t columns_worth_storing(const struct batch *batch)
{
    uint32_t stored = batch->present;
    for (uint32_t columns = batch->present; columns;) {
        enum column column = columns_pop(&columns);
        const int64_t *values = batch->column[column];
        if (values[0] == column_default(column) && column_is_constant(values, batch->count))
            stored &= ~COL_BIT(column);
    }
    return stored;
}

static void describe(const struct batch *batch, struct block_header *header)
{
    const int64_t *starts = batch_has(batch, COL_START) ? batch->column[COL_START] : NULL;
    const int64_t *durations = batch_has(batch, COL_DURATION) ? batch->column[COL_DURATION] : NULL;
    int64_t first = INT64_MAX, last = INT64_MIN, flags = 0;
    const int64_t *row_flags = (header->columns & COL_BIT(COL_FLAGS)) ? batch->column[COL_FLAGS] : NULL;
    for (size_t row = 0; row < batch->count; row++) {
        if (row_flags && (row_flags[row] & FLAG_BAD_TIME))
            continue;
        int64_t start = starts ? starts[row] : 0;
        int64_t end = (int64_t)((uint64_t)start + (durations ? (uint64_t)durations[row] : 0));
        first = start < first ? start : first;
        last = end > last ? end : last;
    }
    for (size_t row = 0; row_flags && row < batch->count; row++)
        flags |= row_flags[row];
    header->kind = (uint16_t)batch->kind;
    header->count = (uint32_t)batch->count;
    header->flags = (uint32_t)flags;
    header->first_ns = first <= last ? first : 0;
    header->last_ns = first <= last ? last : 0;
}

bool block_encode(struct block_codec *codec, const struct batch *batch, struct block_header *header, struct buffer *out)
{
    header->columns = columns_worth_storing(batch);
    describe(batch, header);
    for (uint32_t columns = header->columns; columns;) {
        enum column column = columns_pop(&columns);
        codec->best.size = 0;
        if (column != COL_ARGS)
            encode_column(codec, batch, column, header->columns);
        else if (!args_block_encode(&codec->column, batch, &codec->best))
            return false;
        buffer_append_varint(out, codec->best.size);
        buffer_append(out, codec->best.data, codec->best.size);
    }
    return !out->failed && !codec->best.failed && !codec->trial.failed;
}

static bool decode_column(struct block_codec *codec, struct bytes encoded, enum column column, struct batch *batch)
{
    if (column == COL_ARGS)
        return args_block_decode(&codec->column, encoded, batch);
    const int64_t *contexts = column_needs_context(encoded) ? contexts_of(codec, batch, column, batch->present) : NULL;
    int64_t *values = batch_open_column(batch, column);
    return values && column_decode(&codec->column, encoded, contexts, batch->count, values);
}

bool block_decode(struct block_codec *codec, const struct block_header *header, struct bytes payload, uint32_t columns,
                  struct batch *batch)
{
    // Columns from a later version are stepped over.
    struct bytes encoded[32] = {0};
    for (uint32_t stored = header->columns; stored;) {
        uint64_t size;
        if (!bytes_read_varint(&payload, &size) || !bytes_take(&payload, size, &encoded[columns_pop(&stored)]))
            return false;
    }
    columns &= header->columns & COLS_ALL;
    for (uint32_t unchecked = columns; unchecked;) {
        enum column column = columns_pop(&unchecked);
        bool has_context = column == COL_ARGS || column_needs_context(encoded[column]);
        uint32_t more = has_context ? context_needs(column) & header->columns & ~columns : 0;
        columns |= more;
        unchecked |= more;
    }

    batch_clear(batch);
    batch->kind = (enum event_kind)header->kind;
    batch->count = header->count;
    for (size_t i = 0; i < COUNT_OF(context_sources); i++) {
        enum column column = context_sources[i];
        if ((columns & COL_BIT(column)) && !decode_column(codec, encoded[column], column, batch))
            return false;
    }
    for (columns &= ~batch->present; columns;) {
        enum column column = columns_pop(&columns);
        if (!decode_column(codec, encoded[column], column, batch))
            return false;
    }
    return true;
}
