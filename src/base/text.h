// An input as UTF-8, without its byte order mark. Where that says UTF-16, the text is converted.
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"
#include "base/input.h"

#include <iconv.h>

struct text {
    struct input *input;
    // Of the next byte that text_read() gives. It is the file's own offset, but for UTF-16, where it counts UTF-8.
    uint64_t offset;

    bool is_utf16;
    iconv_t utf16;
    uint8_t left[3]; // of a character that the last read cut
    size_t left_size;
    struct buffer converted;
    struct bytes unread;
};

// The input stays the caller's.
bool text_open(struct text *text, struct input *input);
// Fills `data`. `*size` comes back smaller only at the end.
bool text_read(struct text *text, void *data, size_t *size);
void text_close(struct text *text);

// A file's beginning as text. The result points into `head` or `room`.
struct bytes text_of_head(struct bytes head, struct buffer *room);
// Without ASCII white space at either end.
struct bytes text_trim(struct bytes text);
// What follows the first `mark`; empty if there is none.
struct bytes text_after(struct bytes text, const char *mark);

// What is left from `at`, which points into the text or at its end.
static inline struct bytes text_from(struct bytes text, const void *at)
{
    return (struct bytes){at, (size_t)(text.data + text.size - (const uint8_t *)at)};
}

#endif
