#include "base/json_write.h"
#include "report/render.h"

static void write_value(struct output *output, enum field_type type, const struct cell *cell)
{
    switch (type) {
    case FIELD_INTEGER:
    case FIELD_DURATION:
    case FIELD_TIME:
    case FIELD_BYTES:
        output_integer(output, cell->integer);
        break;
    case FIELD_REAL:
    case FIELD_PERCENT:
    case FIELD_RATE:
        json_write_real(output, cell->real);
        break;
    case FIELD_TEXT:
    case FIELD_SYMBOL:
        json_write_string(output, cell->text);
        break;
    case FIELD_TRIPLE:
        for (int axis = 0; axis < 3; axis++) {
            output_text(output, axis ? ", " : "[");
            output_integer(output, cell->triple[axis]);
        }
        output_char(output, ']');
        break;
    }
}

static void write_row(struct output *output, const struct table *table, const struct cell *row, void *context)
{
    (void)context;
    output_text(output, table->next_row > 1 ? ",\n    " : "\n    ");
    for (size_t i = 0; i < table->field_count; i++) {
        output_text(output, i ? ", " : "{");
        json_write_text(output, table->fields[i].key);
        output_text(output, ": ");
        if (row[i].present)
            write_value(output, table->fields[i].type, &row[i]);
        else
            output_text(output, "null");
    }
    output_char(output, '}');
}

bool render_json(struct output *output, struct table *table, uint64_t limit)
{
    output_char(output, '[');
    if (!render_rows(output, table, limit, write_row, NULL))
        return false;
    output_text(output, table->next_row ? "\n  ]" : "]");
    return true;
}
