#include "report/terminal.h"

#include "base/numbers.h"
#include "base/utf8.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define WIDTH_LEAST 20
#define WIDTH_MOST 10000
#define WIDTH_OF_SILENT_TERMINAL 80
#define WIDTH_OF_FILE 160

struct glyph {
    char text[12];
    size_t size, width;
};

struct terminal terminal_of(int fd)
{
    const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
    bool is_terminal = isatty(fd);
    long width = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;
    if (width <= 0 && is_terminal)
        width = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : WIDTH_OF_SILENT_TERMINAL;
    return (struct terminal){
        .width = width > 0 ? most_of(WIDTH_LEAST, least_of(width, WIDTH_MOST)) : WIDTH_OF_FILE,
        .wraps = width > 0,
        .colour = is_terminal && !(no_colour && *no_colour) && !(term && strcmp(term, "dumb") == 0),
    };
}

void terminal_style(struct output *output, const struct terminal *terminal, enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",     [STYLE_FAINT] = "\033[2m",
        [STYLE_GOOD] = "\033[32m", [STYLE_WARNING] = "\033[33m", [STYLE_BAD] = "\033[1;31m",
    };
    if (terminal->colour)
        output_text(output, codes[style]);
}

static locale_t unicode_locale;

static void load_unicode_locale(void)
{
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

// Negative for what must not reach a terminal: controls, and the marks that reorder or break a line.
static int width_of(uint32_t letter)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (letter < 0xa0)
        return letter >= ' ' && letter < 0x7f ? 1 : -1;
    if ((letter >= 0x2028 && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069))
        return -1;
    pthread_once(&once, load_unicode_locale);
    if (!unicode_locale)
        return 1;
    locale_t before = uselocale(unicode_locale);
    int width = wcwidth((wchar_t)letter);
    uselocale(before);
    return width;
}

static struct glyph next_glyph(struct bytes *rest)
{
    struct glyph glyph = {0};
    uint32_t letter = rest->data[0];
    size_t size = utf8_decode(*rest, &letter);
    int width = size ? width_of(letter) : -1;
    if (width >= 0) {
        memcpy(glyph.text, rest->data, size);
        glyph.size = size;
        glyph.width = (size_t)width;
    } else if (size > 1) {
        glyph.size = glyph.width = (size_t)snprintf(glyph.text, sizeof glyph.text, "\\u%04x", (unsigned)letter);
    } else {
        glyph.size = glyph.width = (size_t)snprintf(glyph.text, sizeof glyph.text, "\\x%02x", rest->data[0]);
    }
    struct bytes taken;
    bytes_take(rest, size ? size : 1, &taken);
    return glyph;
}

size_t terminal_measure(struct bytes text)
{
    size_t width = 0;
    while (text.size)
        width += next_glyph(&text).width;
    return width;
}

// Takes what fits off the front of the text.
static size_t write_front(struct output *output, struct bytes *text, size_t room)
{
    size_t used = 0;
    for (struct bytes rest = *text; rest.size; *text = rest) {
        struct glyph glyph = next_glyph(&rest);
        if (used + glyph.width > room)
            break;
        output_write(output, glyph.text, glyph.size);
        used += glyph.width;
    }
    return used;
}

size_t terminal_write(struct output *output, struct bytes text, size_t room)
{
    if (!room || terminal_measure(text) <= room)
        return write_front(output, &text, room);
    size_t used = write_front(output, &text, room - 1);
    output_text(output, "…");
    return used + 1;
}

static void break_line(struct output *output, size_t indent, size_t *column)
{
    output_char(output, '\n');
    output_repeat(output, ' ', indent);
    *column = indent;
}

void terminal_wrap(struct output *output, const struct terminal *terminal, struct bytes text, size_t indent,
                   size_t *column)
{
    size_t width = terminal->wraps ? terminal->width : SIZE_MAX / 2;
    indent = indent < width / 2 ? indent : 2;
    while (text.size) {
        size_t spaces = 0, size = 0;
        while (spaces < text.size && text.data[spaces] == ' ')
            spaces++;
        while (spaces + size < text.size && text.data[spaces + size] != ' ')
            size++;
        struct bytes word = {text.data + spaces, size};
        text = (struct bytes){word.data + size, text.size - spaces - size};
        size_t word_width = terminal_measure(word);
        if (*column + spaces + (indent + word_width <= width ? word_width : 1) > width) {
            break_line(output, indent, column);
        } else {
            output_repeat(output, ' ', spaces);
            *column += spaces;
        }
        for (*column += write_front(output, &word, width - *column); word.size;) {
            break_line(output, indent, column);
            *column += write_front(output, &word, width - *column);
        }
    }
}

void paragraph_write(struct paragraph *paragraph, enum style style)
{
    if (style != STYLE_PLAIN)
        terminal_style(paragraph->output, paragraph->terminal, style);
    terminal_wrap(paragraph->output, paragraph->terminal, buffer_bytes(&paragraph->text), paragraph->indent,
                  &paragraph->column);
    if (style != STYLE_PLAIN)
        terminal_style(paragraph->output, paragraph->terminal, STYLE_PLAIN);
    paragraph->text.size = 0;
}

void paragraph_end(struct paragraph *paragraph)
{
    paragraph_write(paragraph, STYLE_PLAIN);
    output_char(paragraph->output, '\n');
    buffer_free(&paragraph->text);
    paragraph->column = 0;
}
