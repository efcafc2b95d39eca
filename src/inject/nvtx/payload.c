#include "inject/nvtx/payload.h"

#include "base/utf8.h"
#include "inject/common/keep_errno.h"
#include "inject/nvtx/names.h"
#include "inject/nvtx/schemas.h"
#include "schema/wide_integer.h"

#include <stdio.h>

// These two bound the time and the stack that one event takes, even where a schema contains itself.
#define STEPS_MAX 4096
#define DEPTH_MAX 8
#define TEXT_SIZE_MAX 1024
// An array's length must be in one of its struct's first entries.
#define LENGTHS_MAX 32
#define NO_LENGTH UINT32_MAX
#define KEY_SHOWN_MAX 80

enum refusal {
    REFUSAL_SCHEMA,
    REFUSAL_TYPE,
    REFUSAL_POINTER,
    REFUSAL_LAYOUT,
    REFUSAL_BOUNDS,
    REFUSAL_ROOM,
    REFUSAL_STRING,
};

static const char *const refusal_texts[] = {
    [REFUSAL_SCHEMA] = "its schema is a union, or is not registered in the event's domain. Register a struct first",
    [REFUSAL_TYPE] = "its type is a union, a 128-bit number, or not registered. Give it another, or register it first",
    [REFUSAL_POINTER] = "it points to data elsewhere, which gpuline does not read. Put the data in the payload",
    [REFUSAL_LAYOUT] = "the schema does not tell its place or its length. Give the entry an offset and a length",
    [REFUSAL_BOUNDS] = "it lies beyond the payload's size. Check that size against the schema",
    [REFUSAL_ROOM] = "an event keeps 4 KB of arguments, 1 KB of one text, and 8 levels of structs. Send less",
    [REFUSAL_STRING] = "gpuline no longer has that registered string. Put the text in the payload",
};

struct decoder {
    uint32_t domain;
    struct marker *marker;
    struct payload_args *args;
    unsigned steps, depth;
    bool is_message; // the entry being read names the event
    size_t key_size;
    uint8_t key[ARG_KEY_MAX];
    size_t text_size;
    uint8_t text[TEXT_SIZE_MAX];
};

// Says so once for each cause.
static COLD void refuse(const struct decoder *decoder, enum refusal refusal)
{
    static _Atomic unsigned said;
    if (!recorder_is_on() || (atomic_fetch_or(&said, 1U << refusal) & 1U << refusal))
        return;
    KEEP_ERRNO;
    char message[384];
    int shown = decoder->key_size < KEY_SHOWN_MAX ? (int)decoder->key_size : KEY_SHOWN_MAX;
    snprintf(message, sizeof message, "%s%.*s%s NVTX payload is missing from its marker's arguments: %s.",
             shown ? "The entry \"" : "An", shown, (const char *)decoder->key, shown ? "\" of an" : "",
             refusal_texts[refusal]);
    recorder_problem(PROBLEM_PAYLOAD_LEFT_OUT, 1, "%s", message);
}

static bool take_step(struct decoder *decoder)
{
    if (decoder->steps == STEPS_MAX)
        refuse(decoder, REFUSAL_ROOM);
    return decoder->steps++ < STEPS_MAX;
}

// ---- Keys

static void extend_key(struct decoder *decoder, struct bytes more)
{
    size_t room = sizeof decoder->key - decoder->key_size, size = more.size < room ? more.size : room;
    bytes_copy(decoder->key + decoder->key_size, more.data, size);
    decoder->key_size += size;
}

static void number_key(struct decoder *decoder, const char *before, size_t number, const char *after)
{
    char digits[DECIMAL_SIZE_MAX];
    extend_key(decoder, bytes_of(before));
    extend_key(decoder, decimal_text(number, digits));
    extend_key(decoder, bytes_of(after));
}

static bool key_is_taken(const struct decoder *decoder)
{
    struct arg arg;
    return args_find_bytes(payload_args_bytes(decoder->args), (struct bytes){decoder->key, decoder->key_size}, &arg);
}

static struct bytes name_of(const struct schema *schema, const struct member *member)
{
    return (struct bytes){(const uint8_t *)schema + member->name_at, member->name_size};
}

// A struct of one member only wraps it, so inside another it adds nothing to the key.
static void enter_member(struct decoder *decoder, const struct schema *schema, size_t index)
{
    if (schema->count == 1 && decoder->key_size)
        return;
    if (decoder->key_size)
        extend_key(decoder, bytes_of("."));
    if (schema->members[index].name_size)
        extend_key(decoder, name_of(schema, &schema->members[index]));
    else
        number_key(decoder, "entry ", index, "");
}

// ---- Values

bool payload_args_add(struct payload_args *args, struct arg arg)
{
    if (args_encoded_size(&arg, 1) > sizeof args->data - args->size)
        return false;
    args->size = (size_t)(args_encode(args->data + args->size, &arg, 1) - args->data);
    return true;
}

// Entries may share a name, and the keys of a JSON object may not.
static void put(struct decoder *decoder, struct arg arg)
{
    size_t key_size = decoder->key_size;
    bool is_taken = key_is_taken(decoder);
    for (size_t copy = 2; is_taken && decoder->key_size < sizeof decoder->key && take_step(decoder); copy++) {
        decoder->key_size = key_size;
        number_key(decoder, " (", copy, ")");
        is_taken = key_is_taken(decoder);
    }
    arg.key = (struct bytes){decoder->key, decoder->key_size};
    if (is_taken || !payload_args_add(decoder->args, arg)) {
        refuse(decoder, REFUSAL_ROOM);
        decoder->steps = STEPS_MAX + 1;
    }
    decoder->key_size = key_size;
}

static void add_text(struct decoder *decoder, struct bytes more)
{
    if (decoder->text_size <= sizeof decoder->text && more.size <= sizeof decoder->text - decoder->text_size)
        bytes_copy(decoder->text + decoder->text_size, more.data, more.size);
    decoder->text_size += more.size;
}

// Takes what add_text() has gathered.
static void put_text(struct decoder *decoder)
{
    struct bytes text = {decoder->text, decoder->text_size};
    decoder->text_size = 0;
    if (text.size > sizeof decoder->text)
        refuse(decoder, REFUSAL_ROOM);
    else if (decoder->is_message)
        decoder->marker->name = recorder_string((const char *)text.data, text.size);
    else
        put(decoder, arg_bytes(NULL, text));
}

static uint64_t load_unsigned(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

static int64_t load_signed(const uint8_t *at, size_t size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((load_unsigned(at, size) ^ sign) - sign);
}

static double real_from_float(uint64_t bits)
{
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static double real_from_half(uint64_t bits)
{
    uint64_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent ? real_from_float((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13)
                                : (double)fraction / (1 << 24);
    return bits >> 15 ? -magnitude : magnitude;
}

static double load_real(const uint8_t *at, size_t size)
{
    if (size > sizeof(double)) {
        long double real;
        memcpy(&real, at, sizeof real);
        return (double)real;
    }
    uint64_t bits = load_unsigned(at, size);
    return size == 2 ? real_from_half(bits) : size == 4 ? real_from_float(bits) : value_to_real((int64_t)bits);
}

static void put_bytes(struct decoder *decoder, const uint8_t *at, size_t count)
{
    for (size_t i = 0; i < count && i <= TEXT_SIZE_MAX; i++)
        add_text(decoder, (struct bytes){(const uint8_t[]){hex_digit(at[i] >> 4), hex_digit(at[i])}, 2});
    put_text(decoder);
}

static void put_characters(struct decoder *decoder, const uint8_t *at, size_t unit, size_t count)
{
    for (size_t i = 0; i < count && i <= TEXT_SIZE_MAX; i++) {
        uint32_t code = (uint32_t)load_unsigned(at + i * unit, unit);
        if (!code)
            break;
        bool starts_pair = unit == 2 && code >> 10 == 0xd800 >> 10 && i + 1 < count;
        if (starts_pair && load_unsigned(at + 2 * i + 2, 2) >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((code & 1023) << 10 | (uint32_t)(load_unsigned(at + 2 * ++i, 2) & 1023));
        uint8_t utf8[UTF8_SIZE_MAX] = {(uint8_t)code};
        add_text(decoder, (struct bytes){utf8, unit == 1 ? 1 : utf8_encode(code, utf8)});
    }
    put_text(decoder);
}

// Its name, else the names of its flags, else the number.
static void put_enum(struct decoder *decoder, const struct schema *schema, const uint8_t *at)
{
    uint64_t value = load_unsigned(at, schema->size), mask = UINT64_MAX >> (64 - 8 * schema->size), named = 0;
    for (const struct member *member = schema->members; member < schema->members + schema->count; member++) {
        uint64_t bits = member->type & mask;
        if (bits == value) {
            decoder->text_size = 0;
            add_text(decoder, name_of(schema, member));
            put_text(decoder);
            return;
        }
        if (member->flags && (bits & ~named) && !(bits & ~value)) {
            add_text(decoder, bytes_of(named ? "|" : ""));
            add_text(decoder, name_of(schema, member));
            named |= bits;
        }
    }
    if (named && named == value) {
        put_text(decoder);
        return;
    }
    decoder->text_size = 0;
    put(decoder, arg_integer(NULL, load_signed(at, schema->size)));
}

static void put_registered_string(struct decoder *decoder, nv_handle handle)
{
    const char *text = nvtx_registered_text(handle);
    if (decoder->is_message)
        decoder->marker->name = nvtx_registered_name(handle);
    else if (text || !handle)
        put(decoder, arg_text(NULL, text));
    else
        refuse(decoder, REFUSAL_STRING);
}

static void put_scalar(struct decoder *decoder, struct type type, const uint8_t *at)
{
    char digits[DECIMAL_SIZE_MAX];
    if (type.form == FORM_SIGNED || (type.form == FORM_CHARACTER && type.size == 1))
        put(decoder, arg_integer(NULL, load_signed(at, type.size)));
    else if (type.form == FORM_REAL)
        put(decoder, arg_real(NULL, load_real(at, type.size)));
    else if (type.form == FORM_BFLOAT)
        put(decoder, arg_real(NULL, real_from_float(load_unsigned(at, type.size) << 16)));
    else if (type.form == FORM_ADDRESS)
        put(decoder, arg_bytes(NULL, hex_text(load_unsigned(at, type.size), digits)));
    else if (type.form == FORM_ENUM)
        put_enum(decoder, type.schema, at);
    else if (type.form == FORM_REGISTERED_STRING)
        put_registered_string(decoder, load_unsigned(at, type.size));
    else if (type.form == FORM_CATEGORY && decoder->marker)
        decoder->marker->category = nvtx_category(decoder->domain, (uint32_t)load_unsigned(at, type.size));
    else
        put(decoder, arg_unsigned(NULL, load_unsigned(at, type.size), digits));
}

// ---- Structs and arrays

static void put_struct(struct decoder *decoder, const struct schema *schema, struct bytes data);

// NOLINTBEGIN(misc-no-recursion): DEPTH_MAX bounds it
static void put_elements(struct decoder *decoder, struct type type, const uint8_t *at, size_t count, bool is_array)
{
    if (type.form == FORM_BYTE) {
        put_bytes(decoder, at, count);
        return;
    }
    if (type.form == FORM_STRING || (type.form == FORM_CHARACTER && is_array)) {
        put_characters(decoder, at, type.size, count);
        return;
    }
    size_t key_size = decoder->key_size;
    for (size_t i = 0; i < count && take_step(decoder); i++, at += type.size) {
        if (is_array)
            number_key(decoder, "[", i, "]");
        if (type.form == FORM_STRUCT)
            put_struct(decoder, type.schema, (struct bytes){at, type.size});
        else
            put_scalar(decoder, type, at);
        decoder->key_size = key_size;
    }
}

// Those before the element that is all zeros; UNKNOWN if there is none.
static size_t count_to_zero(struct bytes rest, size_t element_size)
{
    struct bytes element;
    for (size_t count = 0; element_size && bytes_take(&rest, element_size, &element); count++) {
        while (element.size && !element.data[element.size - 1])
            element.size--;
        if (!element.size)
            return count;
    }
    return UNKNOWN;
}

// Where a struct's walk has got to.
struct walk {
    struct bytes data;
    size_t index, end;
    uint32_t lengths[LENGTHS_MAX]; // by entry: its value, if that could be an array's length
};

// Also moves the walk's end past the member.
static size_t count_elements(struct walk *walk, const struct member *member, struct type type, size_t offset)
{
    size_t count = member_fixed_count(member, type), terminators = 0;
    uint64_t array = count == UNKNOWN ? member->flags & NV_ENTRY_ARRAY_KIND : 0;
    if (array == NV_ARRAY_COUNTED && member->length < walk->index && member->length < LENGTHS_MAX &&
        walk->lengths[member->length] != NO_LENGTH)
        count = walk->lengths[member->length];
    // With a length, a string that is marked like this is a list of strings.
    if (array == NV_ARRAY_ZERO_ENDED && offset <= walk->data.size && !(type.form == FORM_STRING && member->length)) {
        count = count_to_zero((struct bytes){walk->data.data + offset, walk->data.size - offset}, type.size);
        terminators = count != UNKNOWN;
    }
    walk->end = member_end(offset, type, count + terminators);
    return count;
}

static void put_member(struct decoder *decoder, const struct schema *schema, struct walk *walk)
{
    const struct member *member = &schema->members[walk->index];
    struct type type = member_type(decoder->domain, schema, member);
    size_t offset = member_offset(member, type, walk->end), count = count_elements(walk, member, type, offset);
    bool is_array = (member->flags & NV_ENTRY_ARRAY_KIND) != 0, fits = walk->end <= walk->data.size;
    if (walk->index < LENGTHS_MAX) {
        bool is_integer = fits && !is_array && (type.form == FORM_SIGNED || type.form == FORM_UNSIGNED);
        uint64_t value = is_integer ? load_unsigned(walk->data.data + offset, type.size) : NO_LENGTH;
        walk->lengths[walk->index] = value < NO_LENGTH ? (uint32_t)value : NO_LENGTH;
    }
    bool was_message = decoder->is_message;
    decoder->is_message |= decoder->marker && (member->flags & NV_ENTRY_MESSAGE);
    if (!(member->flags & NV_ENTRY_HIDDEN) || decoder->is_message) {
        if (type.form == FORM_OPAQUE)
            refuse(decoder, member_is_indirect(member) ? REFUSAL_POINTER : REFUSAL_TYPE);
        else if (!fits)
            refuse(decoder, walk->end == UNKNOWN ? REFUSAL_LAYOUT : REFUSAL_BOUNDS);
        else
            put_elements(decoder, type, walk->data.data + offset, count, is_array);
    }
    decoder->is_message = was_message;
}

static void put_struct(struct decoder *decoder, const struct schema *schema, struct bytes data)
{
    if (decoder->depth == DEPTH_MAX) {
        refuse(decoder, REFUSAL_ROOM);
        return;
    }
    struct walk walk = {.data = data};
    size_t key_size = decoder->key_size;
    decoder->depth++;
    for (; walk.index < schema->count && take_step(decoder); walk.index++) {
        enter_member(decoder, schema, walk.index);
        put_member(decoder, schema, &walk);
        decoder->key_size = key_size;
    }
    decoder->depth--;
}
// NOLINTEND(misc-no-recursion)

// A payload of a predefined type or an enum is one value, or as many as its size has room for.
static void put_bare(struct decoder *decoder, struct type type, struct bytes data, bool has_size)
{
    size_t count = has_size ? data.size / type.size : type.form == FORM_STRING ? count_to_zero(data, type.size) : 1;
    extend_key(decoder, bytes_of("data"));
    if (!has_size && type.form == FORM_BYTE)
        refuse(decoder, REFUSAL_LAYOUT);
    else if (!count && type.form != FORM_STRING)
        refuse(decoder, REFUSAL_BOUNDS);
    else
        put_elements(decoder, type, data.data, count, count > 1);
    decoder->key_size = 0;
}

static void put_payload(struct decoder *decoder, const struct nv_payload *payload)
{
    struct type type = schemas_type(decoder->domain, payload->schema == NV_SCHEMA_RAW ? NV_TYPE_BYTE : payload->schema);
    bool has_size = payload->size != SIZE_MAX;
    struct bytes data = {payload->data, payload->size < PTRDIFF_MAX ? payload->size : PTRDIFF_MAX};
    if (type.form == FORM_STRUCT && type.size && type.size < data.size)
        data.size = type.size;
    if (type.form == FORM_OPAQUE)
        refuse(decoder, REFUSAL_SCHEMA);
    else if (type.form == FORM_STRUCT)
        put_struct(decoder, type.schema, data);
    else
        put_bare(decoder, type, data, has_size);
}

void payload_decode(uint32_t domain, struct payloads payloads, struct marker *marker, struct payload_args *args)
{
    // Its two buffers are not worth clearing.
    struct decoder decoder;
    decoder.domain = domain;
    decoder.marker = marker;
    decoder.args = args;
    decoder.is_message = false;
    decoder.key_size = decoder.text_size = decoder.steps = decoder.depth = 0;
    for (size_t i = 0; payloads.items && i < payloads.count && take_step(&decoder); i++)
        if (payloads.items[i].data && payloads.items[i].schema != NV_SCHEMA_REFERENCED)
            put_payload(&decoder, &payloads.items[i]);
}
