// Text for people: any bytes made harmless, measured in columns, and fitted to the screen.
#ifndef REPORT_TERMINAL_H
#define REPORT_TERMINAL_H

#include "base/output.h"

struct terminal {
    size_t width;
    bool wraps; // false for a pipe or a file, where a sentence stays on one line for grep
    bool colour;
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
};

// From COLUMNS, NO_COLOR, TERM and what is behind `fd`.
struct terminal terminal_of(int fd);
// Applies to what follows.
void terminal_style(struct output *output, const struct terminal *terminal, enum style style);

// Each of these shows a control character, or a byte that is not UTF-8, as an escape such as \x1b.
size_t terminal_measure(struct bytes text);
// Ends with … where the text needs more than `room` columns. Returns the columns used.
size_t terminal_write(struct output *output, struct bytes text, size_t room);
// Carries on from `*column`, and breaks at spaces onto lines that are indented.
void terminal_wrap(struct output *output, const struct terminal *terminal, struct bytes text, size_t indent,
                   size_t *column);

// Text that is gathered, and then wrapped. Set the first three, and zero the rest.
struct paragraph {
    struct output *output;
    const struct terminal *terminal;
    size_t indent, column;
    struct buffer text; // not written yet
};

void paragraph_write(struct paragraph *paragraph, enum style style);
// Writes what is left, and frees it. The next paragraph may follow in the same struct.
void paragraph_end(struct paragraph *paragraph);

#endif
