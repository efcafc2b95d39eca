// How failures travel: a function that fails sets this thread's message, and returns false or NULL.
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "schema/macros.h"

#include <stdbool.h>
#include <stddef.h>

// What a cursor's `next` gives.
enum step {
    STEP_ITEM,
    STEP_END,
    STEP_FAILED,
};

// The message names the cause and, where there is one, the remedy. It may quote error_message().
void error_set(const char *format, ...) PRINTF_LIKE(1, 2);
const char *error_message(void);

#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_out_of_memory() fail("out of memory")

// As calloc(), with the error set on failure.
void *allocate(size_t count, size_t size) __attribute__((malloc, alloc_size(1, 2)));

#endif
