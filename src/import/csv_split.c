#include "import/csv_split.h"

#include "base/text.h"

struct cursor {
    const uint8_t *at, *end;
    uint8_t separator;
};

static bool is_line_end(uint8_t byte)
{
    return byte == '\n' || byte == '\r';
}

static bool at_field_end(const struct cursor *cursor)
{
    return cursor->at == cursor->end || *cursor->at == cursor->separator || is_line_end(*cursor->at);
}

static void skip_spaces(struct cursor *cursor)
{
    while (cursor->at < cursor->end && *cursor->at == ' ')
        cursor->at++;
}

static inline const uint8_t *find_field_end(const struct cursor *cursor)
{
    const uint8_t *at = cursor->at;
    // No separator or line end lies among the digits, which most fields hold.
    while (at < cursor->end && ((uint8_t)(*at - '0') < 10 || (*at != cursor->separator && !is_line_end(*at))))
        at++;
    return at;
}

static inline __attribute__((always_inline)) bool take_quoted(struct cursor *cursor, struct bytes *field,
                                                              bool *has_escapes)
{
    const uint8_t *start = cursor->at + 1, *quote = start;
    while ((quote = memchr(quote, '"', (size_t)(cursor->end - quote))) && quote + 1 < cursor->end && quote[1] == '"') {
        *has_escapes = true;
        quote += 2;
    }
    if (!quote)
        return false;
    *field = (struct bytes){start, (size_t)(quote - start)};
    cursor->at = quote + 1;
    skip_spaces(cursor);
    return at_field_end(cursor);
}

static inline __attribute__((always_inline)) bool take_field(struct cursor *cursor, struct bytes *field,
                                                             bool *has_escapes)
{
    skip_spaces(cursor);
    const uint8_t *start = cursor->at;
    if (start < cursor->end && *start == '"')
        return take_quoted(cursor, field, has_escapes);
    cursor->at = find_field_end(cursor);
    *field = (struct bytes){start, (size_t)(cursor->at - start)};
    while (field->size && start[field->size - 1] == ' ')
        field->size--;
    return true;
}

static bool take_separator(struct cursor *cursor)
{
    bool found = cursor->at < cursor->end && *cursor->at == cursor->separator;
    cursor->at += found;
    return found;
}

bool csv_split(struct bytes text, char separator, struct csv_fields *fields)
{
    struct cursor cursor = {text.data, text.data + text.size, (uint8_t)separator};
    size_t count = 0;
    fields->has_escapes = false;
    do {
        if (count == CSV_FIELDS_MAX || !take_field(&cursor, &fields->items[count++], &fields->has_escapes))
            return false;
    } while (take_separator(&cursor));
    fields->count = count;
    fields->size = (size_t)(cursor.at - text.data);
    return true;
}

static bool unquote(struct bytes *field)
{
    *field = text_trim(*field);
    if (field->size < 2 || field->data[0] != '"' || field->data[field->size - 1] != '"')
        return false;
    *field = (struct bytes){field->data + 1, field->size - 2};
    return true;
}

bool csv_split_around(struct bytes row, char separator, size_t count, size_t name, bool may_be_bare,
                      struct csv_fields *fields)
{
    struct cursor cursor = {row.data, row.data + row.size, (uint8_t)separator};
    for (size_t i = 0; i < name; i++)
        if (!take_field(&cursor, &fields->items[i], &fields->has_escapes) || !take_separator(&cursor))
            return false;
    for (size_t i = count - 1; i > name; i--) {
        const uint8_t *last = memrchr(cursor.at, separator, (size_t)(cursor.end - cursor.at));
        if (!last)
            return false;
        fields->items[i] = (struct bytes){last + 1, (size_t)(cursor.end - last - 1)};
        unquote(&fields->items[i]);
        cursor.end = last;
    }
    fields->items[name] = (struct bytes){cursor.at, (size_t)(cursor.end - cursor.at)};
    fields->count = count;
    fields->size = row.size;
    fields->has_escapes = false;
    return unquote(&fields->items[name]) || may_be_bare;
}

size_t csv_line_size(struct bytes text)
{
    size_t size = 0;
    while (size < text.size && !is_line_end(text.data[size]))
        size++;
    return size;
}

size_t csv_after_line_end(struct bytes text, size_t at)
{
    size_t start = at;
    at += at < text.size && text.data[at] == '\r';
    at += at < text.size && text.data[at] == '\n';
    return at > start || at == text.size ? at : at + 1;
}
