#include "base/array.h"

#include "base/error.h"

#include <stdint.h>
#include <string.h>

#define LARGE_SIZE (8U << 20)

// Injected code has arrays too, and no error to set.
// NOLINTNEXTLINE(readability-redundant-declaration)
void error_set(const char *format, ...) __attribute__((weak, visibility("hidden")));

static bool no_memory(void)
{
    return error_set && fail_out_of_memory();
}

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    // All new room is touched, and a large array moves without being copied, so that grows in smaller steps.
    size_t grown = *capacity + *capacity / (*capacity * item_size < LARGE_SIZE ? 2 : 16);
    if (grown < wanted)
        grown = wanted < 8 ? 8 : wanted;
    if (grown > SIZE_MAX / 2 / item_size)
        return no_memory();
    char *memory;
    memcpy(&memory, items, sizeof memory);
    memory = realloc(memory, grown * item_size);
    if (!memory)
        return no_memory();
    memset(memory + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return true;
}
