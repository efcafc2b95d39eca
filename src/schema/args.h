// Free-form key and value lists: an event's arguments, a device's properties, the fields of a definition.
//
// Each entry is: key length (1 byte), key, type (1 byte), then 8 bytes for a number, or a length (4 bytes) and that
// many bytes. All of it is little-endian.
#ifndef SCHEMA_ARGS_H
#define SCHEMA_ARGS_H

#include "schema/event.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "spools and traces are stored little-endian");

enum arg_type {
    ARG_INTEGER,
    ARG_REAL, // `number` holds a double's bits
    ARG_TEXT, // any bytes
    ARG_JSON, // one JSON value: an array, an object, true, false or null
    ARG_TYPE_COUNT
};

#define ARG_KEY_MAX 255

struct arg {
    struct bytes key;
    enum arg_type type;
    int64_t number;
    struct bytes text;
};

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)(text ? text : ""), text ? strlen(text) : 0};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_are(struct bytes a, const char *text)
{
    return bytes_equal(a, bytes_of(text));
}

static inline bool bytes_start_with(struct bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static inline bool bytes_contain(struct bytes text, const char *part)
{
    return text.size && memmem(text.data, text.size, part, strlen(part)) != NULL;
}

static inline struct arg arg_integer(const char *key, int64_t number)
{
    return (struct arg){.key = bytes_of(key), .type = ARG_INTEGER, .number = number};
}

static inline struct arg arg_real(const char *key, double real)
{
    return (struct arg){.key = bytes_of(key), .type = ARG_REAL, .number = value_from_real(real)};
}

static inline struct arg arg_bytes(const char *key, struct bytes text)
{
    return (struct arg){.key = bytes_of(key), .type = ARG_TEXT, .text = text};
}

static inline struct arg arg_text(const char *key, const char *text)
{
    return arg_bytes(key, bytes_of(text));
}

static inline size_t arg_key_size(const struct arg *arg)
{
    return arg->key.size < ARG_KEY_MAX ? arg->key.size : ARG_KEY_MAX;
}

static inline size_t args_encoded_size(const struct arg *args, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += 2 + arg_key_size(&args[i]) + (args[i].type <= ARG_REAL ? 8 : 4 + args[i].text.size);
    return size;
}

static inline uint8_t *bytes_copy(uint8_t *out, const void *data, size_t size)
{
    if (size)
        memcpy(out, data, size);
    return out + size;
}

// Returns the end of what it wrote.
static inline uint8_t *args_encode(uint8_t *out, const struct arg *args, size_t count)
{
    for (const struct arg *arg = args; count--; arg++) {
        *out++ = (uint8_t)arg_key_size(arg);
        out = bytes_copy(out, arg->key.data, arg_key_size(arg));
        *out++ = (uint8_t)arg->type;
        if (arg->type <= ARG_REAL) {
            out = bytes_copy(out, &arg->number, 8);
        } else {
            uint32_t size = (uint32_t)arg->text.size;
            out = bytes_copy(bytes_copy(out, &size, 4), arg->text.data, size);
        }
    }
    return out;
}

static inline bool bytes_take(struct bytes *rest, size_t size, struct bytes *taken)
{
    if (size > rest->size)
        return false;
    *taken = (struct bytes){rest->data, size};
    if (size) {
        rest->data += size;
        rest->size -= size;
    }
    return true;
}

static inline bool bytes_read(struct bytes *rest, void *out, size_t size)
{
    struct bytes taken;
    if (!bytes_take(rest, size, &taken))
        return false;
    bytes_copy(out, taken.data, size);
    return true;
}

// Takes the next entry off `rest`. False at the end, and at a malformed entry.
static inline bool args_next(struct bytes *rest, struct arg *arg)
{
    uint8_t key_size, type;
    uint32_t size;
    if (!bytes_read(rest, &key_size, 1) || !bytes_take(rest, key_size, &arg->key) || !bytes_read(rest, &type, 1) ||
        type >= ARG_TYPE_COUNT)
        return false;
    arg->type = (enum arg_type)type;
    arg->number = 0;
    arg->text = (struct bytes){NULL, 0};
    if (type <= ARG_REAL)
        return bytes_read(rest, &arg->number, 8);
    return bytes_read(rest, &size, 4) && bytes_take(rest, size, &arg->text);
}

static inline bool args_find_bytes(struct bytes args, struct bytes key, struct arg *arg)
{
    while (args_next(&args, arg))
        if (bytes_equal(arg->key, key))
            return true;
    return false;
}

static inline bool args_find(struct bytes args, const char *key, struct arg *arg)
{
    return args_find_bytes(args, bytes_of(key), arg);
}

static inline int64_t args_integer(struct bytes args, const char *key, int64_t absent)
{
    struct arg arg;
    return args_find(args, key, &arg) && arg.type == ARG_INTEGER ? arg.number : absent;
}

// Empty where the key is absent.
static inline struct bytes args_text(struct bytes args, const char *key)
{
    struct arg arg;
    return args_find(args, key, &arg) ? arg.text : (struct bytes){NULL, 0};
}

#endif
