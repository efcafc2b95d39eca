#ifndef INJECT_VULKAN_HASH_H
#define INJECT_VULKAN_HASH_H

#include "inject/common/hash.h"

#include <string.h>

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    return hash_more(hash, &number, sizeof number);
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_more(hash, text, strlen(text) + 1);
}

// The part that a name shows.
static inline unsigned hash_digits(uint64_t hash)
{
    return (unsigned)(hash ^ hash >> 32);
}

#endif
