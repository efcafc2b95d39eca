#include "base/text.h"

#include <errno.h>

#define UTF16_READ_SIZE (16U << 10)
#define UTF8_MARK "\xef\xbb\xbf"
#define UTF8_REPLACEMENT_TEXT "\xef\xbf\xbd"

// Goes by the byte order mark at the start of `head`, and gives how many bytes to drop. iconv reads UTF-16's itself.
static bool choose_encoding(struct text *text, struct bytes head, size_t *mark_size)
{
    *mark_size = bytes_start_with(head, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    if (!bytes_start_with(head, "\xff\xfe") && !bytes_start_with(head, "\xfe\xff"))
        return true;
    text->utf16 = iconv_open("UTF-8", "UTF-16");
    text->is_utf16 = (intptr_t)text->utf16 != -1;
    return text->is_utf16 || fail("this C library cannot read UTF-16. Save the file as UTF-8.");
}

// Gives how many bytes it has left, which are the start of a character.
static size_t convert(iconv_t utf16, struct bytes units, struct buffer *out)
{
    size_t room = units.size / 2 * 3;
    char *from = (char *)units.data, *start = (char *)buffer_reserve(out, room + 1), *to = start;
    // Half of a surrogate pair.
    while (start && iconv(utf16, &from, &units.size, &to, &room) == (size_t)-1 && errno == EILSEQ) {
        to = stpcpy(to, UTF8_REPLACEMENT_TEXT);
        room -= strlen(UTF8_REPLACEMENT_TEXT);
        from += 2;
        units.size -= 2;
    }
    out->size += start ? (size_t)(to - start) : 0;
    return start ? units.size : 0;
}

bool text_open(struct text *text, struct input *input)
{
    struct bytes head;
    uint8_t mark[sizeof UTF8_MARK];
    size_t mark_size;
    *text = (struct text){.input = input};
    if (!input_peek(input, &head) || !choose_encoding(text, head, &mark_size))
        return false;
    text->offset = mark_size;
    return input_read(input, mark, &mark_size);
}

static bool read_utf16(struct text *text, uint8_t *data, size_t *size)
{
    size_t done = 0;
    for (size_t got = 1; done < *size && got;) {
        if (!text->unread.size) {
            uint8_t units[UTF16_READ_SIZE];
            memcpy(units, text->left, text->left_size);
            got = sizeof units - text->left_size;
            if (!input_read(text->input, units + text->left_size, &got))
                return false;
            size_t end = text->left_size + got;
            text->converted.size = 0;
            text->left_size = convert(text->utf16, (struct bytes){units, end}, &text->converted);
            memcpy(text->left, units + end - text->left_size, text->left_size);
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
    bool ok = text->is_utf16 ? read_utf16(text, data, size) : input_read(text->input, data, size);
    text->offset += *size;
    return ok;
}

void text_close(struct text *text)
{
    if (text->is_utf16)
        iconv_close(text->utf16);
    text->is_utf16 = false;
    buffer_free(&text->converted);
}

struct bytes text_of_head(struct bytes head, struct buffer *room)
{
    struct text text = {0};
    size_t mark_size;
    if (!choose_encoding(&text, head, &mark_size) || !text.is_utf16)
        return mark_size ? (struct bytes){head.data + mark_size, head.size - mark_size} : head;
    convert(text.utf16, head, room);
    text_close(&text);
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

struct bytes text_after(struct bytes text, const char *mark)
{
    const uint8_t *found = text.size ? memmem(text.data, text.size, mark, strlen(mark)) : NULL;
    return found ? text_from(text, found + strlen(mark)) : bytes_of("");
}
