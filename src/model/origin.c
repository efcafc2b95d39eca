#include "model/origin.h"

#include "model/nesting.h"

#define SEPARATOR " > "

void origin_append(struct buffer *path, struct bytes name)
{
    if (path->size && name.size)
        buffer_append_text(path, SEPARATOR);
    for (size_t at = 0; at < name.size; at++) {
        if (name.data[at] == '\\' || (name.data[at] == '>' && (!at || name.data[at - 1] == ' ')))
            buffer_append_text(path, "\\");
        buffer_append(path, &name.data[at], 1);
    }
}

bool origin_next(struct bytes *rest, struct buffer *name)
{
    if (!rest->size)
        return false;
    size_t at = 0;
    for (name->size = 0; at < rest->size && !has_at(*rest, at, SEPARATOR); at++) {
        at += rest->data[at] == '\\' && at + 1 < rest->size;
        buffer_append(name, &rest->data[at], 1);
    }
    struct bytes taken;
    bytes_take(rest, at < rest->size ? at + strlen(SEPARATOR) : at, &taken);
    return true;
}
