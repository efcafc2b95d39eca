// An array whose items are found by a pair of integers, and lie in the order in which their keys first came.
#ifndef ANALYSIS_KEYED_ARRAY_H
#define ANALYSIS_KEYED_ARRAY_H

#include "base/array.h"
#include "base/map.h"

#define KEYED_ARRAY(type)                                                                                              \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
        struct map numbers;                                                                                            \
    }

// The key's item, which starts zeroed. NULL when memory runs out.
#define keyed_array_at(array, first, second)                                                                           \
    (array_reserve(array, (array)->count + 1) ? keyed_item((array)->items, sizeof *(array)->items, &(array)->count,    \
                                                           map_slot(&(array)->numbers, first, second))                 \
                                              : NULL)
#define keyed_array_free(array) (array_free(array), map_free(&(array)->numbers))

// `number` is the item's index plus one, or 0 for a new key.
static inline void *keyed_item(void *items, size_t item_size, size_t *count, int64_t *number)
{
    if (number && !*number)
        *number = (int64_t)++ * count;
    return number ? (char *)items + (size_t)(*number - 1) * item_size : NULL;
}

#endif
