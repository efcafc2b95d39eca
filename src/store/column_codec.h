// One column of a block. Each value is predicted from earlier ones, and the small remainders are split into byte
// planes, so that the noisy low bytes do not spoil the compression of the quiet high ones.
#ifndef STORE_COLUMN_CODEC_H
#define STORE_COLUMN_CODEC_H

#include "model/batch.h"
#include "store/packing.h"

enum predictor {
    PREDICT_NOTHING,
    PREDICT_PREVIOUS,     // the row before
    PREDICT_PREVIOUS_END, // the row before plus its context value: starts, given durations
    PREDICT_SAME_CONTEXT, // the last row with the same context value: anything, given names
    PREDICT_CONTEXT,      // the row's own context value
    PREDICTOR_COUNT
};

#define CONTEXT_SLOTS 4096

struct column_codec {
    struct packer packer;
    uint64_t residuals[BATCH_ROWS];
    int64_t values[BATCH_ROWS]; // those that are not null, and their contexts
    int64_t contexts[BATCH_ROWS];
    uint8_t plane[BATCH_ROWS];
    uint8_t nulls[BATCH_ROWS];
    uint64_t last_of_context[CONTEXT_SLOTS];
};

struct column_input {
    const int64_t *values;
    const int64_t *contexts; // NULL only with a predictor that needs none
    size_t count;            // 1 to BATCH_ROWS
    enum predictor predictor;
    enum packing_content content;
};

static inline size_t column_trial_rows(int level, size_t count)
{
    return level > 1 && level < PACK_SLOWEST_LEVEL && count > PACK_TRIAL_ROWS ? PACK_TRIAL_ROWS : count;
}

void column_encode(struct column_codec *codec, const struct column_input *input, struct buffer *out);
bool column_needs_context(struct bytes encoded);
// False if it is malformed.
bool column_decode(struct column_codec *codec, struct bytes encoded, const int64_t *contexts, size_t count,
                   int64_t *values);
bool column_is_constant(const int64_t *values, size_t count);

#endif
