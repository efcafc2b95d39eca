// What our own Chrome JSON calls each kind, column and flag. The writer and the reader share these, so they agree.
#ifndef MODEL_CHROME_TERMS_H
#define MODEL_CHROME_TERMS_H

#include "base/error.h"
#include "model/event_words.h"
#include "schema/args.h"

struct chrome_column_key {
    enum column column;
    uint32_t kinds;
    const char *key;
};

enum chrome_key {
    CHROME_KEY_DEVICE,
    CHROME_KEY_STREAM,
    CHROME_KEY_GRID,
    CHROME_KEY_BLOCK,
    CHROME_KEY_GLOBAL_SIZE,
    CHROME_KEY_SHARED,
    CHROME_KEY_BANDWIDTH,
    CHROME_KEY_FROM,
    CHROME_KEY_TO,
    CHROME_KEY_AWAITED_STREAM,
    CHROME_KEY_TRUE_CATEGORY,
    CHROME_KEY_TRUE_START,
    CHROME_KEY_TRUE_DURATION,
    CHROME_KEY_NAME_BYTES,
    CHROME_KEY_COUNT
};

// The first row that fits an event names its column.
extern const struct chrome_column_key chrome_column_keys[];
extern const size_t chrome_column_key_count;
extern const char *const chrome_other_keys[];
extern const char *const chrome_directions[], *const chrome_memories[];

// The keys of the columns, of the flags and the others, in turn, and then NULL.
const char *chrome_own_key(size_t index);

static inline const char *chrome_category_of_kind(enum event_kind kind)
{
    return kind_words[kind].chrome_category;
}

#endif
