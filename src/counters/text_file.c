#include "counters/text_file.h"

#include "base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define FILE_SIZE_MAX (16U << 20)
#define PIECE_SIZE 65536
#define BYTE_ORDER_MARK 0xfeffU
#define NO_BREAK_SPACE 0xa0U
#define BLANKS " \t\n\v\f"

static bool read_all(struct input *input, const char *path, struct buffer *raw)
{
    struct text text = {0};
    bool ok = text_open(&text, input);
    for (size_t size = PIECE_SIZE; ok && size == PIECE_SIZE;) {
        uint8_t *room = buffer_reserve(raw, size);
        ok = room && text_read(&text, room, &size);
        raw->size += ok ? size : 0;
        if (raw->size > FILE_SIZE_MAX)
            ok = fail("%s is over 16 MB, so it is no list of names or definitions. Check the path.", path);
    }
    text_close(&text);
    return ok && (!input_damage(input) || fail("%s is damaged: %s", path, input_damage(input)));
}

static bool read_raw(const char *path, struct buffer *raw)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail("cannot read %s: %s. Check the path.", path, strerror(errno));
    struct input *input = input_open(fd, path);
    bool ok = input && read_all(input, path, raw);
    if (input)
        input_close(input);
    close(fd);
    return ok;
}

static bool normalise(struct bytes rest, const char *path, struct buffer *text)
{
    for (uint32_t last = 0, letter; rest.size; last = letter) {
        letter = utf8_next(&rest);
        if (!letter)
            return fail(
                "%s is not text: it holds a NUL byte, as UTF-16 without a byte order mark does. Save it as UTF-8.",
                path);
        // Files that were joined have a mark in the middle.
        if (letter == BYTE_ORDER_MARK || (letter == '\n' && last == '\r'))
            continue;
        uint8_t encoded[UTF8_SIZE_MAX];
        uint32_t plain = letter == NO_BREAK_SPACE ? ' ' : letter;
        buffer_append(text, encoded, utf8_encode(plain == '\r' ? '\n' : plain, encoded));
    }
    buffer_text(text);
    return !text->failed;
}

bool text_file_read(const char *path, struct buffer *text)
{
    struct buffer raw = {0};
    bool ok = read_raw(path, &raw) && normalise(buffer_bytes(&raw), path, text);
    buffer_free(&raw);
    return ok;
}

static size_t span_of(struct bytes text, const char *letters, bool inside)
{
    size_t size = 0;
    while (size < text.size && (strchr(letters, text.data[size]) != NULL) == inside)
        size++;
    return size;
}

bool text_next_line(struct bytes *rest, struct bytes *line)
{
    struct bytes end;
    if (!rest->size || !bytes_take(rest, span_of(*rest, "\n", false), line))
        return false;
    bytes_take(rest, 1, &end);
    *line = text_trim(*line);
    return true;
}

bool text_next_word(struct bytes *rest, struct bytes *word)
{
    bytes_take(rest, span_of(*rest, BLANKS ",;", true), word);
    return bytes_take(rest, span_of(*rest, BLANKS ",;", false), word) && word->size;
}
