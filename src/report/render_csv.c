#include "base/json_write.h"
#include "base/utf8.h"
#include "report/render.h"

#include <inttypes.h>

static bool is_one_of(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

// Spreadsheets run a cell that starts with one of these, quoted or not, and some look past blanks to find it.
static bool looks_like_formula(struct bytes text)
{
    size_t at = 0;
    while (at < text.size && text.data[at] <= ' ')
        at++;
    return (text.size && is_one_of(text.data[0], "\t\r\n")) || (at < text.size && is_one_of(text.data[at], "=+-@"));
}

// A spreadsheet may split at semicolons and tabs too, and a line that starts with # would pass for a table's title.
static bool needs_quotes(struct bytes text)
{
    for (size_t at = 0; at < text.size; at++)
        if (text.data[at] < ' ' || text.data[at] == ',' || text.data[at] == '"' || text.data[at] == ';')
            return true;
    return text.size && text.data[0] == '#';
}

static void write_text(struct output *output, struct bytes text)
{
    const char *quote = needs_quotes(text) ? "\"" : "";
    output_text(output, quote);
    if (looks_like_formula(text))
        output_char(output, '\'');
    while (text.size) {
        uint8_t encoded[UTF8_SIZE_MAX];
        uint32_t letter = utf8_next(&text);
        if (letter == '"')
            output_char(output, '"');
        // Many readers of CSV stop at a NUL.
        output_write(output, encoded, utf8_encode(letter ? letter : UTF8_REPLACEMENT, encoded));
    }
    output_text(output, quote);
}

static void write_value(struct output *output, enum field_type type, const struct cell *cell)
{
    if (field_is_text(type))
        write_text(output, cell->text);
    else if (field_is_real(type))
        json_write_real(output, cell->real);
    else if (type == FIELD_TRIPLE)
        output_printf(output, "%" PRId64 "x%" PRId64 "x%" PRId64, cell->triple[0], cell->triple[1], cell->triple[2]);
    else
        output_integer(output, cell->integer);
}

static void write_row(struct output *output, const struct table *table, const struct cell *row, void *context)
{
    (void)context;
    for (size_t i = 0; i < table->field_count; i++) {
        if (row[i].present)
            write_value(output, table->fields[i].type, &row[i]);
        output_char(output, i + 1 < table->field_count ? ',' : '\n');
    }
}

bool render_csv(struct output *output, struct table *table, uint64_t limit)
{
    for (size_t i = 0; i < table->field_count; i++) {
        write_text(output, bytes_of(table->fields[i].key));
        output_char(output, i + 1 < table->field_count ? ',' : '\n');
    }
    return render_rows(output, table, limit, write_row, NULL);
}
