#include "import/text.h"

#include "base/utf8.h"

#define UTF16_READ_SIZE (16U << 10)
#define UNITS_TO_GUESS 2

// Without a mark, UTF-16 shows by the zero beside each of the first ASCII characters.
static bool has_zeros_at(struct bytes head, size_t side)
{
    bool fits = head.size >= 2 * UNITS_TO_GUESS;
    for (size_t unit = 0; fits && unit < UNITS_TO_GUESS; unit++)
        fits = head.data[2 * unit + side] == 0 && head.data[2 * unit + 1 - side] >= '\t';
    return fits;
}

static enum text_encoding detect(struct bytes head, size_t *mark_size)
{
    *mark_size = 2;
    if (bytes_start_with(head, "\xff\xfe"))
        return TEXT_UTF16_LITTLE;
    if (bytes_start_with(head, "\xfe\xff"))
        return TEXT_UTF16_BIG;
    *mark_size = bytes_start_with(head, "\xef\xbb\xbf") ? 3 : 0;
    if (has_zeros_at(head, 1))
        return TEXT_UTF16_LITTLE;
    return has_zeros_at(head, 0) ? TEXT_UTF16_BIG : TEXT_BYTES;
}

static void convert(struct bytes units, enum text_encoding encoding, uint32_t *high_surrogate, struct buffer *out)
{
    uint8_t *start = buffer_reserve(out, (units.size / 2 + 2) * UTF8_SIZE_MAX), *to = start;
    size_t low_byte = encoding == TEXT_UTF16_BIG;
    for (size_t at = 0; start && at + 1 < units.size; at += 2) {
        uint32_t unit = units.data[at + low_byte] | (uint32_t)units.data[at + 1 - low_byte] << 8;
        if (*high_surrogate && (unit & 0xfc00) == 0xdc00)
            unit = 0x10000 + ((*high_surrogate & 0x3ff) << 10) + (unit & 0x3ff);
        else if (*high_surrogate)
            to += utf8_encode(UTF8_REPLACEMENT, to);
        *high_surrogate = unit >= 0xd800 && unit < 0xdc00 ? unit : 0;
        if (!*high_surrogate)
            to += utf8_encode(unit, to);
    }
    out->size += start ? (size_t)(to - start) : 0;
}

bool text_open(struct text *text, struct input *input)
{
    struct bytes head;
    uint8_t mark[3];
    size_t mark_size;
    *text = (struct text){.input = input};
    if (!input_peek(input, &head))
        return false;
    text->encoding = detect(head, &mark_size);
    text->offset = text->encoding == TEXT_BYTES ? mark_size : 0;
    return input_read(input, mark, &mark_size);
}

static bool read_utf16(struct text *text, uint8_t *data, size_t *size)
{
    size_t done = 0;
    for (size_t got = 1; done < *size && got;) {
        if (!text->unread.size) {
            uint8_t units[UTF16_READ_SIZE];
            got = sizeof units;
            if (!input_read(text->input, units, &got))
                return false;
            text->converted.size = 0;
            convert((struct bytes){units, got}, text->encoding, &text->high_surrogate, &text->converted);
            text->unread = buffer_bytes(&text->converted);
        }
        size_t part = *size - done < text->unread.size ? *size - done : text->unread.size;
        bytes_read(&text->unread, data + done, part);
        done += part;
    }
    *size = done;
    return !text->converted.failed;
}

bool text_read(struct text *text, void *data, size_t *size)
{
    bool ok = text->encoding == TEXT_BYTES ? input_read(text->input, data, size) : read_utf16(text, data, size);
    text->offset += *size;
    return ok;
}

void text_close(struct text *text)
{
    buffer_free(&text->converted);
}

struct bytes text_of_head(struct bytes head, struct buffer *room)
{
    size_t mark_size;
    struct bytes mark;
    uint32_t high_surrogate = 0;
    enum text_encoding encoding = detect(head, &mark_size);
    bytes_take(&head, mark_size, &mark);
    if (encoding == TEXT_BYTES)
        return head;
    convert(head, encoding, &high_surrogate, room);
    return room->size ? buffer_bytes(room) : bytes_of("");
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

struct bytes text_trim(struct bytes text)
{
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_space(text.data[0]))
        text = (struct bytes){text.data + 1, text.size - 1};
    return text;
}
