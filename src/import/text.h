// An input as UTF-8, however it was saved: a byte order mark is dropped, and UTF-16 is converted.
#ifndef IMPORT_TEXT_H
#define IMPORT_TEXT_H

#include "base/buffer.h"
#include "base/input.h"

enum text_encoding {
    TEXT_BYTES,
    TEXT_UTF16_LITTLE,
    TEXT_UTF16_BIG,
};

struct text {
    struct input *input;
    enum text_encoding encoding;
    // Of the next byte that text_read() gives. It is the file's own offset, but for UTF-16, where it counts UTF-8.
    uint64_t offset;

    uint32_t high_surrogate;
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

#endif
