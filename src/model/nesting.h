// Follows the brackets of a C++ name, byte by byte. Inside round brackets, < and > may be operators and do not count.
#ifndef MODEL_NESTING_H
#define MODEL_NESTING_H

#include "schema/event.h"

struct nesting {
    int round, angle; // `round` counts braces and square brackets too
};

static inline void nest(struct nesting *nesting, uint8_t byte)
{
    nesting->round += (byte == '(' || byte == '{' || byte == '[') - (byte == ')' || byte == '}' || byte == ']');
    if (!nesting->round)
        nesting->angle += (byte == '<') - (byte == '>');
}

static inline bool has_at(struct bytes name, size_t at, const char *text)
{
    size_t size = strlen(text);
    return size <= name.size - at && memcmp(name.data + at, text, size) == 0;
}

// Just past the bracket that closes the one at `at`, or the name's end.
static inline size_t past_brackets(struct bytes name, size_t at)
{
    struct nesting nesting = {0};
    do
        nest(&nesting, name.data[at++]);
    while (at < name.size && (nesting.round || nesting.angle));
    return at;
}

#endif
