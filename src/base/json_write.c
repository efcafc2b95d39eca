#include "base/json_write.h"

#include "base/utf8.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define DEPTH_MAX 64

static void write_escape(struct output *output, uint8_t byte)
{
    static const char named[] = "\"\\\n\t\r", letters[] = "\"\\ntr", hex[] = "0123456789abcdef";
    const char *found = memchr(named, byte, sizeof named - 1);
    if (found)
        output_write(output, (char[]){'\\', letters[found - named]}, 2);
    else if (byte >= 0x80)
        output_text(output, UTF8_REPLACEMENT_TEXT);
    else
        output_write(output, (char[]){'\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15]}, 6);
}

// How many leading bytes may stand in a string as they are.
static size_t plain_size(struct bytes text)
{
    size_t size = 0;
    while (size < text.size) {
        uint8_t byte = text.data[size];
        if (byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\') {
            size++;
            continue;
        }
        uint32_t code_point;
        size_t more = byte < 0x80 ? 0 : utf8_decode((struct bytes){text.data + size, text.size - size}, &code_point);
        if (!more)
            break;
        size += more;
    }
    return size;
}

void json_write_string(struct output *output, struct bytes text)
{
    output_char(output, '"');
    struct bytes plain;
    uint8_t special;
    while (bytes_take(&text, plain_size(text), &plain)) {
        output_bytes(output, plain);
        if (!bytes_read(&text, &special, 1))
            break;
        write_escape(output, special);
    }
    output_char(output, '"');
}

void json_write_text(struct output *output, const char *text)
{
    json_write_string(output, bytes_of(text));
}

void json_write_integer(struct output *output, int64_t value)
{
    if (value == VALUE_NULL)
        output_text(output, "null");
    else
        output_integer(output, value);
}

void json_write_real(struct output *output, double real)
{
    if (!isfinite(real)) {
        output_text(output, "null");
        return;
    }
    char text[48];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if (strtod(text, NULL) == real)
            break;
    }
    // A program that embeds us may have set a locale with another decimal point.
    size_t whole = strspn(text, "-0123456789");
    const char *rest = text + whole + strcspn(text + whole, "0123456789e");
    output_write(output, text, whole);
    if (*rest != 'e')
        output_char(output, '.');
    output_text(output, *rest ? rest : "0");
}

void json_write_arg_value(struct output *output, const struct arg *arg)
{
    if (arg->type == ARG_INTEGER)
        json_write_integer(output, arg->number);
    else if (arg->type == ARG_REAL)
        json_write_real(output, value_to_real(arg->number));
    else if (arg->type == ARG_JSON && json_is_value(arg->text))
        output_bytes(output, arg->text);
    else
        json_write_string(output, arg->text);
}

bool json_write_args(struct output *output, struct bytes args, bool follows)
{
    for (struct arg arg; args_next(&args, &arg); follows = true) {
        if (follows)
            output_char(output, ',');
        json_write_string(output, arg.key);
        output_char(output, ':');
        json_write_arg_value(output, &arg);
    }
    return follows;
}

// ---- Checking text that claims to be JSON. Each `take` consumes what it matches.

static bool take_any(struct bytes *rest, const char *set)
{
    struct bytes taken;
    return rest->size && rest->data[0] && strchr(set, rest->data[0]) && bytes_take(rest, 1, &taken);
}

static size_t take_run(struct bytes *rest, const char *set)
{
    size_t count = 0;
    while (take_any(rest, set))
        count++;
    return count;
}

static bool take_word(struct bytes *rest, const char *word)
{
    struct bytes after = *rest, taken;
    if (!bytes_take(&after, strlen(word), &taken) || !bytes_are(taken, word))
        return false;
    *rest = after;
    return true;
}

static bool take_token(struct bytes *rest, const char *word)
{
    take_run(rest, " \t\r\n");
    return take_word(rest, word);
}

static bool take_number(struct bytes *rest)
{
    static const char digits[] = "0123456789";
    take_any(rest, "-");
    if (!take_any(rest, "0") && !take_run(rest, digits))
        return false;
    if (take_any(rest, ".") && !take_run(rest, digits))
        return false;
    if (!take_any(rest, "eE"))
        return true;
    take_any(rest, "+-");
    return take_run(rest, digits) > 0;
}

static bool take_escape(struct bytes *rest)
{
    if (!take_any(rest, "\\"))
        return false;
    if (!take_any(rest, "u"))
        return take_any(rest, "\"\\/bfnrt");
    for (int i = 0; i < 4; i++)
        if (!take_any(rest, "0123456789abcdefABCDEF"))
            return false;
    return true;
}

static bool take_rest_of_string(struct bytes *rest)
{
    struct bytes plain;
    while (bytes_take(rest, plain_size(*rest), &plain) && !take_any(rest, "\""))
        if (!take_any(rest, "\x7f") && !take_escape(rest))
            return false;
    return true;
}

static bool take_value(struct bytes *rest, int depth)
{
    if (take_token(rest, "\""))
        return take_rest_of_string(rest);
    bool object = take_word(rest, "{");
    if (!object && !take_word(rest, "["))
        return take_word(rest, "true") || take_word(rest, "false") || take_word(rest, "null") || take_number(rest);
    const char *closer = object ? "}" : "]";
    if (take_token(rest, closer))
        return true;
    do {
        if (object && !(take_token(rest, "\"") && take_rest_of_string(rest) && take_token(rest, ":")))
            return false;
        if (depth == DEPTH_MAX || !take_value(rest, depth + 1))
            return false;
    } while (take_token(rest, ","));
    return take_token(rest, closer);
}

bool json_is_value(struct bytes text)
{
    return take_value(&text, 0) && take_token(&text, "") && text.size == 0;
}

struct bytes json_of_args(struct bytes args, struct buffer *room)
{
    room->size = 0;
    if (args.size) {
        struct output output;
        output_init_memory(&output, room);
        output_char(&output, '{');
        json_write_args(&output, args, false);
        output_char(&output, '}');
        (void)output_flush(&output);
    }
    return buffer_bytes(room);
}
