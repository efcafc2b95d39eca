// A binary heap in an array, with the item that comes before all others at its front.
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include "schema/macros.h"

#include <stdbool.h>
#include <string.h>

#define HEAP_ITEM_SIZE_MAX 32

struct heap {
    void *items;
    size_t count, item_size;
    bool (*before)(const void *item, const void *other, const void *context);
    const void *context;
};

HOT void *heap_item(struct heap heap, size_t at)
{
    return (char *)heap.items + at * heap.item_size;
}

HOT void heap_swap(struct heap heap, size_t a, size_t b)
{
    char held[HEAP_ITEM_SIZE_MAX];
    memcpy(held, heap_item(heap, a), heap.item_size);
    memmove(heap_item(heap, a), heap_item(heap, b), heap.item_size);
    memcpy(heap_item(heap, b), held, heap.item_size);
}

// For an item that may belong further back.
HOT void heap_sink(struct heap heap, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < heap.count; at = child) {
        child +=
            child + 1 < heap.count && heap.before(heap_item(heap, child + 1), heap_item(heap, child), heap.context);
        if (!heap.before(heap_item(heap, child), heap_item(heap, at), heap.context))
            break;
        heap_swap(heap, at, child);
    }
}

// For an item that was just put last.
HOT void heap_rise(struct heap heap)
{
    for (size_t at = heap.count - 1;
         at && heap.before(heap_item(heap, at), heap_item(heap, (at - 1) / 2), heap.context); at = (at - 1) / 2)
        heap_swap(heap, at, (at - 1) / 2);
}

HOT void heap_build(struct heap heap)
{
    for (size_t at = heap.count / 2; at--;)
        heap_sink(heap, at);
}

// Moves the front item to the last place, which is then no longer the heap's.
HOT void heap_pop(struct heap heap)
{
    heap_swap(heap, 0, --heap.count);
    heap_sink(heap, 0);
}

#endif
