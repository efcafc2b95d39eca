// Growable arrays of any type. A zeroed one is empty.
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY(type)                                                                                                    \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

// `items` is the address of the array's pointer. New room is zeroed.
bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

// These set the error and give false when memory runs out. They evaluate their arguments more than once.
#define array_reserve(array, wanted)                                                                                   \
    ((wanted) <= (array)->capacity ||                                                                                  \
     array_grow(&(array)->items, &(array)->capacity, wanted, sizeof(__typeof__(*(array)->items))))
#define array_push(array, ...)                                                                                         \
    (array_reserve(array, (array)->count + 1) && ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))
// Makes `index` valid, for an array that is used as a map from small ids and never shrinks.
#define array_cover(array, index)                                                                                      \
    ((size_t)(index) < (array)->count ||                                                                               \
     (array_reserve(array, (size_t)(index) + 1) && ((array)->count = (size_t)(index) + 1)))
#define array_sort(array, compare)                                                                                     \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) : (void)0)
#define array_free(array) (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

#endif
