// The text of COL_CAPTURED_IN: the names of ranges, outermost first, as in "decode > layer 3 > aten::mm". Within a
// name, a backslash goes before each backslash, and before each > that comes first or follows a space.
#ifndef MODEL_ORIGIN_H
#define MODEL_ORIGIN_H

#include "base/buffer.h"

void origin_append(struct buffer *path, struct bytes name);
// Takes the next name off `rest`, and puts it in `name` in place of what was there. False at the end.
bool origin_next(struct bytes *rest, struct buffer *name);

#endif
