// Small text files that people edit on any system.
#ifndef COUNTERS_TEXT_FILE_H
#define COUNTERS_TEXT_FILE_H

#include "base/text.h"

// Reads UTF-8 or UTF-16 into UTF-8, with no byte order mark, no NUL, and "\n" for every kind of line end.
bool text_file_read(const char *path, struct buffer *text);
// Takes the next line off `rest`, without the blanks around it. False at the end.
bool text_next_line(struct bytes *rest, struct bytes *line);
// Takes the next word off `rest`. Words are parted by blanks, commas and semicolons.
bool text_next_word(struct bytes *rest, struct bytes *word);

#endif
