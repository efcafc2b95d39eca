#include "import/json/json.h"

#include "base/utf8.h"
#include "import/decimal.h"

// A map's window may start at the end of the text, and a word may be loaded from the last byte.
#define PADDING (3 * JSON_BLOCK)
#define KEY_SIZE_MAX 256
#define ESCAPE_SIZE 6 // \u and four digits

bool json_open(struct json *json, struct buffer *text, struct buffer *room, const struct json_classifier *classifier)
{
    size_t blocks = (text->size + PADDING) / JSON_BLOCK;
    uint8_t *padding = buffer_reserve(text, PADDING);
    room->size = 0;
    if (!padding || !buffer_reserve(room, blocks * JSON_CLASS_COUNT * sizeof(uint64_t)))
        return false;
    memset(padding, 0, PADDING);
    *json = (struct json){.data = text->data, .size = text->size};
    uint64_t *maps[JSON_CLASS_COUNT];
    for (size_t i = 0; i < JSON_CLASS_COUNT; i++) {
        maps[i] = (uint64_t *)room->data + i * blocks;
        json->maps[i] = (const uint8_t *)maps[i];
    }
    classifier->classify(text->data, blocks, maps);
    return true;
}

size_t json_fail(struct json *json, size_t at)
{
    json->error = at >= json->size ? JSON_SHORT : JSON_BROKEN;
    json->error_at = at;
    return JSON_FAILED;
}

static void note(struct json *json, enum json_repair repair, size_t at)
{
    if (!(json->repaired & 1U << repair))
        json->repaired_at[repair] = at;
    json->repaired |= 1U << repair;
}

static bool is_one_of(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

// ---- Looking ahead, to tell the quote that ends a string from one within it. The text's end fits anything.

// Whether a key starts at `at`. A record's is known by its name, and any other by its colon.
static bool is_key(const struct json *json, size_t at, enum json_context context)
{
    if (json->data[at] != '"')
        return at >= json->size;
    size_t end = json_find(json, JSON_STOPS, at + 1);
    if (json->data[end] != '"' || end - at > KEY_SIZE_MAX)
        return end >= json->size;
    if (context == JSON_IN_RECORD)
        return json->is_record_key((struct bytes){json->data + at + 1, end - at - 1});
    size_t colon = json_skip_space(json, end + 1);
    return json->data[colon] == ':' || colon >= json->size;
}

bool json_starts_record(const struct json *json, size_t at)
{
    size_t before = at;
    bool starts_line = false;
    while (before && json->data[before - 1] && json->data[before - 1] <= ' ')
        starts_line |= json->data[--before] == '\n';
    uint8_t previous = before ? json->data[before - 1] : 0;
    return json->data[at] == '{' && (!previous || previous == ',' || (starts_line && previous != ':')) &&
           is_key(json, json_skip_space(json, at + 1), JSON_IN_RECORD);
}

static bool may_follow_closer(const struct json *json, size_t at, enum json_context context)
{
    at = json_skip_space(json, at);
    uint8_t next = json->data[at];
    if (next != ',')
        return !next || is_one_of(next, context == JSON_IN_RECORD ? "]{" : "]}");
    at = json_skip_space(json, at + 1);
    next = json->data[at];
    if (context == JSON_IN_RECORD)
        return !next || next == '{' || next == ']';
    return is_one_of(next, "[{") || is_key(json, at, JSON_IN_OBJECT);
}

static bool may_follow_value(const struct json *json, size_t at, enum json_context context)
{
    at = json_skip_space(json, at);
    uint8_t closer = context == JSON_IN_ARRAY ? ']' : '}', next = json->data[at];
    bool has_comma = next == ',';
    if (has_comma)
        next = json->data[at = json_skip_space(json, at + 1)];
    if (next == closer)
        return may_follow_closer(json, at + 1, context);
    if (context == JSON_IN_ARRAY)
        return !next || (has_comma && is_one_of(next, "\"[{-0123456789tfn"));
    return !next || ((has_comma || context == JSON_IN_RECORD) && is_key(json, at, context));
}

// ---- Strings

static int hex_value(const uint8_t *digits)
{
    int64_t value;
    return decimal_parse_hexadecimal((struct bytes){digits, 4}, &value) ? (int)value : -1;
}

static bool is_escape(const uint8_t *backslash)
{
    return backslash[1] == 'u' ? hex_value(backslash + 2) >= 0 : is_one_of(backslash[1], "\"\\/bfnrt");
}

// Whether the quote at `at` opens the next record's first key, so that the string before it was never closed.
static bool opens_record(const struct json *json, size_t at)
{
    size_t brace = at - 1;
    while (brace && json->data[brace] && json->data[brace] <= ' ')
        brace--;
    return json_starts_record(json, brace);
}

// One backslash that starts no escape shows that the writer escaped nothing, so the \t in C:\temp\x stays too.
static size_t read_string(struct json *json, size_t quote, enum json_context context, bool guesses,
                          struct json_value *value)
{
    bool has_escapes = false, is_raw = false;
    for (size_t at = quote + 1;; at++) {
        at = json_find(json, JSON_STOPS, at);
        const uint8_t *stop = json->data + at;
        if (!stop[0] && (at >= json->size || !stop[1]))
            return json_fail(json, at);
        if (stop[0] == '"' && (!guesses || may_follow_value(json, at + 1, context))) {
            *value = json_value_between(has_escapes && !is_raw ? JSON_ESCAPED : JSON_STRING, quote + 1, at);
            return at + 1;
        }
        if (stop[0] == '"' && opens_record(json, at))
            return json_fail(json, at);
        if (stop[0] != '\\') {
            note(json, stop[0] == '"' ? JSON_RAW_QUOTE : JSON_RAW_CONTROL, at);
        } else if (!is_escape(stop) || (guesses && stop[1] == '"' && may_follow_value(json, at + 2, context))) {
            note(json, JSON_RAW_BACKSLASH, at);
            is_raw = true;
        } else {
            has_escapes = true;
            at++;
        }
    }
}

// Returns the escape's size.
static size_t append_escape(struct bytes rest, struct buffer *out)
{
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    if (rest.data[1] != 'u') {
        const char *letter = strchr(letters, rest.data[1]);
        buffer_append(out, letter ? (const uint8_t *)meanings + (letter - letters) : rest.data + 1, 1);
        return 2;
    }
    uint32_t code = (uint32_t)hex_value(rest.data + 2);
    const uint8_t *next = rest.data + ESCAPE_SIZE;
    bool is_pair = (code & 0xfc00) == 0xd800 && rest.size >= 2 * ESCAPE_SIZE && memcmp(next, "\\u", 2) == 0 &&
                   (hex_value(next + 2) & 0xfc00) == 0xdc00;
    if (is_pair)
        code = 0x10000 + ((code & 0x3ff) << 10) + ((uint32_t)hex_value(next + 2) & 0x3ff);
    uint8_t encoded[UTF8_SIZE_MAX];
    buffer_append(out, encoded, utf8_encode(code, encoded));
    return is_pair ? 2 * ESCAPE_SIZE : ESCAPE_SIZE;
}

struct bytes json_text(const struct json *json, struct json_value value, struct buffer *room)
{
    struct bytes rest = json_bytes(json, value), taken = {0};
    if (value.type != JSON_ESCAPED)
        return rest;
    room->size = 0;
    for (const uint8_t *backslash; (backslash = memchr(rest.data, '\\', rest.size));) {
        bytes_take(&rest, (size_t)(backslash - rest.data), &taken);
        buffer_append(room, taken.data, taken.size);
        bytes_take(&rest, append_escape(rest, room), &taken);
    }
    buffer_append(room, rest.data, rest.size);
    return room->failed ? bytes_of("") : buffer_bytes(room);
}

void json_append_compact(const struct json *json, struct json_value value, struct buffer *out)
{
    struct bytes text = json_bytes(json, value);
    uint8_t *to = buffer_reserve(out, text.size);
    size_t size = 0;
    bool in_string = false, is_escaped = false;
    for (size_t i = 0; to && i < text.size; i++) {
        uint8_t byte = to[size] = text.data[i];
        size += in_string || byte > ' ';
        in_string ^= byte == '"' && !is_escaped;
        is_escaped = byte == '\\' && !is_escaped;
    }
    out->size += size;
}

// ---- Other values

static bool is_literal(struct bytes word)
{
    return is_digit(word.data[word.data[0] == '-']) || bytes_are(word, "true") || bytes_are(word, "false") ||
           bytes_are(word, "null");
}

static size_t read_scalar(struct json *json, size_t start, enum json_context context, struct json_value *value)
{
    size_t end = json_find(json, JSON_ENDS, start);
    bool may_repair = json->repairs && context != JSON_IN_ARRAY;
    if (end == start && !(may_repair && is_one_of(json->data[end], ",}")))
        return json_fail(json, end);
    while (may_repair && json->data[end] == ',' && is_digit(json->data[end + 1]) && is_digit(json->data[end - 1])) {
        note(json, JSON_DECIMAL_COMMA, end);
        end = json_find(json, JSON_ENDS, end + 1);
    }
    *value = json_value_between(end > start ? JSON_SCALAR : JSON_ABSENT, start, end);
    if (end == start)
        note(json, JSON_PUNCTUATION, start);
    else if (!is_literal(json_bytes(json, *value)))
        note(json, JSON_BARE_WORD, start);
    return end;
}

// Each bit becomes the parity of those up to it, which marks a string from its opening quote to before its closing one.
static inline uint64_t running_parity(uint64_t bits)
{
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    bits ^= bits << 8;
    bits ^= bits << 16;
    return bits ^ bits << 32;
}

// A stray quote turns strings inside out, and then shows as a closing quote with a letter after it. An inner object
// could be the next record after a cut, so it gets the closer look too.
size_t json_skip_plain(const struct json *json, size_t at)
{
    const uint64_t window = (UINT64_C(1) << JSON_WINDOW) - 1;
    uint64_t in_string = 0;
    uint8_t closer = json->data[at++] + 2;
    for (size_t depth = 1;; at += JSON_WINDOW) {
        uint64_t quotes = json_bits(json, JSON_QUOTES, at), strings = running_parity(quotes) ^ in_string;
        uint64_t doubts = (json_bits(json, JSON_STOPS, at) & ~quotes & strings) |
                          (quotes & ~strings & ~(json_bits(json, JSON_ENDS, at) >> 1));
        doubts &= window;
        uint64_t before_doubts = (doubts - 1) & ~doubts & window;
        for (uint64_t bits = json_bits(json, JSON_BRACKETS, at) & ~strings & before_doubts; bits; bits &= bits - 1) {
            size_t bracket = at + (size_t)__builtin_ctzll(bits);
            uint8_t byte = json->data[bracket];
            depth += byte == '[' ? 1 : SIZE_MAX;
            if (!depth)
                return byte == closer ? bracket + 1 : JSON_FAILED;
            if ((byte != '[' && byte != ']') || depth > JSON_DEPTH_MAX)
                return JSON_FAILED;
        }
        if (doubts)
            return JSON_FAILED;
        in_string = 0 - (strings >> (JSON_WINDOW - 1) & 1);
    }
}

static size_t read_leaf(struct json *json, size_t at, enum json_context context, struct json_value *value)
{
    return json->data[at] == '"' ? read_string(json, at, context, json->repairs, value)
                                 : read_scalar(json, at, context, value);
}

static bool is_opener(uint8_t byte)
{
    return byte == '[' || byte == '{';
}

// An opening bracket's code is two less than its closing one's.
static size_t skip_carefully(struct json *json, size_t at)
{
    uint8_t closers[JSON_DEPTH_MAX];
    size_t depth = 0;
    struct json_value ignored;
    for (;;) {
        if (!depth || is_opener(json->data[at])) {
            if (depth == JSON_DEPTH_MAX) {
                json_fail(json, at);
                json->error = JSON_TOO_DEEP;
                return JSON_FAILED;
            }
            closers[depth++] = json->data[at] + 2;
            at = json_skip_space(json, at + 1);
        } else {
            at = read_leaf(json, at, closers[depth - 1] == ']' ? JSON_IN_ARRAY : JSON_IN_OBJECT, &ignored);
            at = at == JSON_FAILED ? at : json_after_value(json, at, closers[depth - 1]);
        }
        while (at != JSON_FAILED && json->data[at] == closers[depth - 1]) {
            if (!--depth)
                return at + 1;
            at = json_after_value(json, at + 1, closers[depth - 1]);
        }
        if (at != JSON_FAILED && closers[depth - 1] == '}')
            at = json_read_key(json, at, &ignored);
        if (at == JSON_FAILED)
            return at;
    }
}

size_t json_read_odd_value(struct json *json, size_t at, enum json_context context, struct json_value *value)
{
    if (!is_opener(json->data[at]))
        return read_leaf(json, at, context, value);
    size_t end = json_skip_plain(json, at);
    if (end == JSON_FAILED)
        end = skip_carefully(json, at);
    if (end != JSON_FAILED)
        *value = json_value_between(json->data[at] == '[' ? JSON_ARRAY : JSON_OBJECT, at, end);
    return end;
}

size_t json_read_odd_key(struct json *json, size_t at, struct json_value *key)
{
    if (json->data[at] != '"')
        return json_fail(json, at);
    at = read_string(json, at, JSON_IN_OBJECT, false, key);
    if (at == JSON_FAILED)
        return at;
    at = json_skip_space(json, at);
    return json->data[at] == ':' ? json_skip_space(json, at + 1) : json_fail(json, at);
}

size_t json_after_odd_value(struct json *json, size_t at, uint8_t closer)
{
    size_t commas = 0;
    for (at = json_skip_space(json, at); json->data[at] == ','; commas++)
        at = json_skip_space(json, at + 1);
    if (commas == (json->data[at] != closer))
        return at;
    if (!json->repairs || (!commas && (closer != '}' || !is_key(json, at, JSON_IN_OBJECT))))
        return json_fail(json, at);
    note(json, JSON_PUNCTUATION, at);
    return at;
}

struct json_items json_items_of(struct json *json, struct json_value container)
{
    if (container.type != JSON_ARRAY && container.type != JSON_OBJECT)
        return (struct json_items){.at = JSON_FAILED};
    return (struct json_items){
        .json = json, .at = json_skip_space(json, container.start + 1), .closer = json->data[container.start] + 2};
}

bool json_items_next(struct json_items *items)
{
    struct json *json = items->json;
    size_t at = items->at;
    if (at == JSON_FAILED || json->data[at] == items->closer)
        return false;
    if (items->closer == '}')
        at = json_read_key(json, at, &items->key);
    if (at != JSON_FAILED)
        at = json_read_value(json, at, items->closer == '}' ? JSON_IN_OBJECT : JSON_IN_ARRAY, &items->value);
    items->at = at == JSON_FAILED ? at : json_after_value(json, at, items->closer);
    return at != JSON_FAILED;
}
