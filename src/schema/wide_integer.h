// Unsigned 64-bit numbers in arguments. Those beyond a signed integer are mostly hashes and ids, which a real would
// spoil, so they are kept as decimal text. Inline and free of the locale, so that injected code can use it.
#ifndef SCHEMA_WIDE_INTEGER_H
#define SCHEMA_WIDE_INTEGER_H

#include "schema/args.h"

#define DECIMAL_SIZE_MAX 20

static inline uint8_t hex_digit(uint64_t value)
{
    return (uint8_t) "0123456789abcdef"[value & 15];
}

// Both write at the end of `room`.
static inline struct bytes decimal_text(uint64_t value, char room[DECIMAL_SIZE_MAX])
{
    size_t at = DECIMAL_SIZE_MAX;
    do
        room[--at] = (char)('0' + value % 10);
    while (value /= 10);
    return (struct bytes){(const uint8_t *)room + at, DECIMAL_SIZE_MAX - at};
}

static inline struct bytes hex_text(uint64_t value, char room[DECIMAL_SIZE_MAX])
{
    size_t at = DECIMAL_SIZE_MAX;
    do
        room[--at] = (char)hex_digit(value);
    while (value >>= 4);
    room[--at] = 'x';
    room[--at] = '0';
    return (struct bytes){(const uint8_t *)room + at, DECIMAL_SIZE_MAX - at};
}

static inline struct arg arg_unsigned(const char *key, uint64_t value, char room[DECIMAL_SIZE_MAX])
{
    return value <= INT64_MAX ? arg_integer(key, (int64_t)value) : arg_bytes(key, decimal_text(value, room));
}

// What arg_unsigned() stored; 0 for anything else.
static inline uint64_t args_unsigned(struct bytes args, const char *key)
{
    struct arg arg;
    if (!args_find(args, key, &arg))
        return 0;
    uint64_t value = arg.type == ARG_INTEGER ? (uint64_t)arg.number : 0;
    for (size_t i = 0; i < arg.text.size; i++) {
        unsigned digit = arg.text.data[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, digit, &value))
            return 0;
    }
    return value;
}

#endif
