// The first rows decide which fields are shown and how wide they are, and the rest stream through that layout. The
// row's name comes last, so that it can take whatever room is left.
#include "report/render.h"

#include "base/numbers.h"
#include "base/units.h"
#include "model/names.h"

#include <inttypes.h>
#include <stdio.h>

#define GAP 2
#define TEXT_WIDTH_MOST 40
// Optional fields give way until the name has the first of these widths, and all others until it has the second.
#define NAME_WIDTH_WANTED 56
#define NAME_WIDTH_LEAST 18
#define TEMPLATE_DEPTH_MOST 4
#define NO_FIELD SIZE_MAX

// A field that is shown before the name.
struct slot {
    size_t field, width;
};

// The symbols that share one brief form, as overloads do.
struct namesakes {
    struct bytes first;
    bool differ;
};

struct layout {
    const struct table *table;
    const struct terminal *terminal;
    enum text_detail detail;
    ARRAY(struct cell) window;
    struct strings window_texts;
    ARRAY(struct slot) slots;
    size_t name_field, name_width, key_width;
    struct strings briefs;
    ARRAY(struct namesakes) namesakes; // by brief form
    struct buffer symbol;
};

static const struct name_style brief_style = {.template_depth = TEMPLATES_WHOLE};

static struct figure triple_figure(const int64_t *triple)
{
    struct figure figure;
    int size = snprintf(figure.text, sizeof figure.text, "%" PRId64, triple[0]);
    for (int axis = 1; axis < 3 && (triple[axis] != 1 || triple[2] != 1); axis++)
        size += snprintf(figure.text + size, sizeof figure.text - (size_t)size, "x%" PRId64, triple[axis]);
    return figure;
}

// A number's text goes in `figure`.
static struct bytes cell_bytes(const struct layout *layout, enum field_type type, const struct cell *cell,
                               struct figure *figure)
{
    if (!cell->present)
        return bytes_of("-");
    switch (type) {
    case FIELD_TEXT:
    case FIELD_SYMBOL:
        return cell->text;
    case FIELD_BOOLEAN:
        return bytes_of(cell->integer ? "yes" : "no");
    case FIELD_INTEGER:
        snprintf(figure->text, sizeof figure->text, "%" PRId64, cell->integer);
        break;
    case FIELD_REAL:
        snprintf(figure->text, sizeof figure->text, "%.*g", layout->detail == DETAIL_EXACT ? 15 : 6, cell->real);
        break;
    case FIELD_PERCENT:
        snprintf(figure->text, sizeof figure->text, "%.1f", cell->real);
        break;
    case FIELD_DURATION:
        *figure = units_duration(cell->integer);
        break;
    case FIELD_TIME:
        *figure = units_time(cell->integer);
        break;
    case FIELD_BYTES:
        *figure = units_bytes((double)cell->integer);
        break;
    case FIELD_RATE:
        *figure = units_rate(cell->real);
        break;
    case FIELD_FLOP_RATE:
        *figure = units_flop_rate(cell->real);
        break;
    case FIELD_FREQUENCY:
        *figure = units_frequency(cell->real);
        break;
    case FIELD_TRIPLE:
        *figure = triple_figure(cell->triple);
        break;
    }
    return bytes_of(figure->text);
}

static struct bytes simplified(struct layout *layout, struct bytes symbol, struct name_style style)
{
    name_simplify(symbol, style, &layout->symbol);
    return buffer_bytes(&layout->symbol);
}

// Gives up the innermost template arguments first. The outermost stay, since they often are all that tells two apart.
static struct bytes fit_symbol(struct layout *layout, struct bytes symbol, size_t room)
{
    struct bytes text = simplified(layout, symbol, brief_style);
    uint32_t brief = strings_find(&layout->briefs, text);
    if (brief && layout->namesakes.items[brief].differ) {
        text = simplified(layout, symbol, (struct name_style){true, true, TEMPLATES_WHOLE});
        if (terminal_measure(text) > room)
            text = simplified(layout, symbol, (struct name_style){true, false, TEMPLATES_WHOLE});
    }
    for (int depth = TEMPLATE_DEPTH_MOST; depth > 0 && terminal_measure(text) > room; depth--)
        text = simplified(layout, symbol, (struct name_style){.template_depth = depth});
    // A name that will be cut anyway says more with its front whole.
    return terminal_measure(text) > room ? simplified(layout, symbol, brief_style) : text;
}

static struct bytes name_of(struct layout *layout, const struct cell *row, size_t room)
{
    const struct cell *name = &row[layout->name_field];
    if (!name->present || !name->text.size)
        return bytes_of("(no name)");
    return layout->table->fields[layout->name_field].type == FIELD_SYMBOL ? fit_symbol(layout, name->text, room)
                                                                          : name->text;
}

static bool find_namesakes(struct layout *layout)
{
    for (size_t at = layout->name_field; at < layout->window.count; at += layout->table->field_count) {
        struct bytes symbol = layout->window.items[at].text;
        uint32_t brief = strings_intern(&layout->briefs, simplified(layout, symbol, brief_style));
        if (!array_cover(&layout->namesakes, brief))
            return false;
        struct namesakes *namesakes = &layout->namesakes.items[brief];
        if (!namesakes->first.size)
            namesakes->first = symbol;
        namesakes->differ |= !bytes_equal(namesakes->first, symbol);
    }
    return true;
}

static bool measure_names(struct layout *layout)
{
    const struct field *field = &layout->table->fields[layout->name_field];
    if (field->type == FIELD_SYMBOL && !find_namesakes(layout))
        return false;
    layout->name_width = strlen(field->heading);
    for (size_t at = 0; at < layout->window.count; at += layout->table->field_count)
        layout->name_width =
            most_of(layout->name_width, terminal_measure(name_of(layout, &layout->window.items[at], SIZE_MAX)));
    return true;
}

// 0 for a field with nothing to show.
static size_t measure_field(const struct layout *layout, size_t index)
{
    const struct field *field = &layout->table->fields[index];
    size_t width = strlen(field->heading);
    bool any = false;
    for (size_t at = index; at < layout->window.count; at += layout->table->field_count) {
        const struct cell *cell = &layout->window.items[at];
        struct figure figure;
        any |= cell->present && (field->rank != SHOW_IF_NONZERO || cell->integer);
        width = most_of(width, terminal_measure(cell_bytes(layout, field->type, cell, &figure)));
    }
    bool is_exact = layout->detail == DETAIL_EXACT;
    if (field_is_text(field->type) && !is_exact)
        width = least_of(width, TEXT_WIDTH_MOST);
    if (field_is_text(field->type) && (!is_exact || layout->terminal->wraps))
        width = least_of(width, layout->terminal->width / 2);
    return any || is_exact ? width : 0;
}

static bool add_slots(struct layout *layout, enum field_rank least, enum field_rank most)
{
    for (size_t i = 0; i < layout->table->field_count; i++) {
        enum field_rank rank = layout->table->fields[i].rank;
        size_t width = rank >= least && rank <= most ? measure_field(layout, i) : 0;
        if (width && !array_push(&layout->slots, (struct slot){i, width}))
            return false;
    }
    return true;
}

// Drops slots of this rank or a later one, from the right, until the name has its room.
static void make_room(struct layout *layout, enum field_rank rank, size_t name_room)
{
    struct slot *slots = layout->slots.items;
    size_t needed = least_of(layout->name_width, name_room);
    for (size_t i = 0; i < layout->slots.count; i++)
        needed += GAP + slots[i].width;
    for (size_t i = layout->slots.count; i-- && needed + 1 > layout->terminal->width;) {
        if (layout->table->fields[slots[i].field].rank < rank)
            continue;
        needed -= GAP + slots[i].width;
        memmove(slots + i, slots + i + 1, (--layout->slots.count - i) * sizeof *slots);
    }
}

static bool plan(struct layout *layout)
{
    for (size_t i = 0; i < layout->table->field_count; i++) {
        const struct field *field = &layout->table->fields[i];
        if (field->rank == SHOW_LAST)
            layout->name_field = i;
        if (field->rank == SHOW_BELOW)
            layout->key_width = most_of(layout->key_width, terminal_measure(bytes_of(field->key)));
    }
    layout->key_width = least_of(layout->key_width, layout->terminal->width / 2);
    if ((layout->name_field != NO_FIELD && !measure_names(layout)) || !add_slots(layout, SHOW_FIRST, SHOW_FIRST) ||
        !add_slots(layout, SHOW_ALWAYS, layout->detail == DETAIL_LEAST ? SHOW_IF_NONZERO : SHOW_IF_ROOM))
        return false;
    if (layout->detail == DETAIL_EXACT)
        return true;
    make_room(layout, SHOW_IF_ROOM, least_of(NAME_WIDTH_WANTED, layout->terminal->width / 2));
    make_room(layout, SHOW_FIRST, NAME_WIDTH_LEAST);
    return true;
}

static size_t room_after(const struct layout *layout, size_t column)
{
    return layout->terminal->width - least_of(column, layout->terminal->width);
}

// Writes the slots of a row, or with NULL their headings. Returns the room that is left for the name.
static size_t write_slots(struct output *output, const struct layout *layout, const struct cell *row)
{
    bool may_cut = layout->detail != DETAIL_EXACT || layout->terminal->wraps;
    size_t column = 0;
    for (size_t i = 0; i < layout->slots.count; i++) {
        const struct slot *slot = &layout->slots.items[i];
        const struct field *field = &layout->table->fields[slot->field];
        struct figure figure;
        struct bytes text =
            row ? cell_bytes(layout, field->type, &row[slot->field], &figure) : bytes_of(field->heading);
        size_t width = terminal_measure(text), padding = slot->width - least_of(width, slot->width);
        size_t before = (i ? GAP : 1) + (field_is_text(field->type) ? 0 : padding);
        output_repeat(output, ' ', before);
        column += before + terminal_write(output, text, may_cut && field_is_text(field->type) ? slot->width : width);
        if (field_is_text(field->type) && (i + 1 < layout->slots.count || layout->name_field != NO_FIELD)) {
            output_repeat(output, ' ', padding);
            column += padding;
        }
    }
    size_t gap = column ? GAP : 1;
    if (layout->name_field != NO_FIELD)
        output_repeat(output, ' ', gap);
    return room_after(layout, column + gap);
}

static void write_below(struct output *output, const struct layout *layout, const struct field *field,
                        const struct cell *cell)
{
    struct figure figure;
    size_t indent = 4, column = indent + layout->key_width + GAP;
    output_repeat(output, ' ', indent);
    output_repeat(output, ' ', column - indent - terminal_write(output, bytes_of(field->key), layout->key_width));
    terminal_wrap(output, layout->terminal, cell_bytes(layout, field->type, cell, &figure), column, &column);
    output_char(output, '\n');
}

static void write_row(struct output *output, const struct table *table, const struct cell *row, void *context)
{
    struct layout *layout = context;
    size_t room = write_slots(output, layout, row);
    if (layout->name_field != NO_FIELD)
        terminal_write(output, name_of(layout, row, room), room);
    output_char(output, '\n');
    for (size_t i = 0; layout->detail == DETAIL_FULL && i < table->field_count; i++)
        if (table->fields[i].rank == SHOW_BELOW && row[i].present)
            write_below(output, layout, &table->fields[i], &row[i]);
}

static void write_headings(struct output *output, const struct layout *layout)
{
    terminal_style(output, layout->terminal, STYLE_FAINT);
    size_t room = write_slots(output, layout, NULL);
    if (layout->name_field != NO_FIELD)
        terminal_write(output, bytes_of(layout->table->fields[layout->name_field].heading), room);
    terminal_style(output, layout->terminal, STYLE_PLAIN);
    output_char(output, '\n');
}

static bool read_window(struct layout *layout, struct table *table, uint64_t limit)
{
    while (table->next_row < limit && table->next_row < table->row_count && table->next_row < WINDOW_ROWS) {
        size_t at = layout->window.count;
        if (!array_cover(&layout->window, at + table->field_count - 1) ||
            table_next(table, layout->window.items + at) != STEP_ITEM)
            return false;
        for (size_t i = 0; i < table->field_count; i++) {
            struct cell *cell = &layout->window.items[at + i];
            if (cell->present && field_is_text(table->fields[i].type))
                cell->text = strings_bytes(&layout->window_texts, strings_intern(&layout->window_texts, cell->text));
        }
    }
    return !layout->window_texts.failed;
}

void render_note(struct output *output, const struct terminal *terminal, const char *note)
{
    size_t column = 1;
    output_char(output, ' ');
    terminal_style(output, terminal, STYLE_FAINT);
    terminal_wrap(output, terminal, bytes_of(note), column, &column);
    terminal_style(output, terminal, STYLE_PLAIN);
    output_char(output, '\n');
}

bool render_text(struct output *output, struct table *table, uint64_t limit, const struct terminal *terminal,
                 enum text_detail detail)
{
    struct layout layout = {.table = table, .terminal = terminal, .detail = detail, .name_field = NO_FIELD};
    bool ok = read_window(&layout, table, limit) && plan(&layout);
    if (ok) {
        write_headings(output, &layout);
        for (size_t at = 0; at < layout.window.count; at += table->field_count)
            write_row(output, table, &layout.window.items[at], &layout);
        ok = render_rows(output, table, limit, write_row, &layout);
    }
    if (ok && table->next_row < table->row_count) {
        terminal_style(output, terminal, STYLE_FAINT);
        output_printf(output, " … %" PRIu64 " more", table->row_count - table->next_row);
        terminal_style(output, terminal, STYLE_PLAIN);
        output_char(output, '\n');
    }
    if (ok && table->note)
        render_note(output, terminal, table->note);
    array_free(&layout.window);
    strings_free(&layout.window_texts);
    array_free(&layout.slots);
    array_free(&layout.namesakes);
    strings_free(&layout.briefs);
    buffer_free(&layout.symbol);
    return ok;
}
