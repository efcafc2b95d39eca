#include "export/sql/result.h"

#include "base/file.h"
#include "model/strings.h"
#include "report/render.h"
#include "timeline/sorter.h"

// A double holds every integer up to this.
#define EXACT_IN_REAL (INT64_C(1) << 53)

// What a column has held.
struct contents {
    bool has_real, has_text, has_large_integer;
};

struct result {
    struct table table;
    struct field *fields;
    struct contents *contents;
    struct sorter *rows; // each encoded as in args.h, with empty keys, and ARG_JSON for null
    struct sorter_reader *reader;
    struct strings kept;     // the keys, and the text of the rows that a renderer holds on to
    struct strings fleeting; // the text of any later row
    struct buffer text;
};

// A key that repeats, as in a join, gains a number.
static bool name_field(struct result *result, struct field *field, const char *name)
{
    result->text.size = 0;
    buffer_append_text(&result->text, name && *name ? name : "?");
    size_t size = result->text.size;
    for (int number = 2; !result->text.failed && strings_find(&result->kept, buffer_bytes(&result->text)); number++) {
        result->text.size = size;
        buffer_printf(&result->text, ":%d", number);
    }
    field->key = field->heading =
        strings_text(&result->kept, strings_intern(&result->kept, buffer_bytes(&result->text)));
    field->rank = SHOW_ALWAYS;
    return !result->text.failed && !result->kept.failed;
}

static struct arg value_of(struct result *result, sqlite3_stmt *statement, int column)
{
    struct contents *contents = &result->contents[column];
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return (struct arg){.type = ARG_JSON};
    if (type == SQLITE_INTEGER) {
        int64_t integer = sqlite3_column_int64(statement, column);
        contents->has_large_integer |= integer > EXACT_IN_REAL || integer < -EXACT_IN_REAL;
        return arg_integer("", integer);
    }
    contents->has_real |= type == SQLITE_FLOAT;
    if (type == SQLITE_FLOAT)
        return arg_real("", sqlite3_column_double(statement, column));
    contents->has_text = true;
    const uint8_t *data = sqlite3_column_blob(statement, column);
    struct bytes bytes = {data, (size_t)sqlite3_column_bytes(statement, column)};
    if (type == SQLITE_TEXT)
        return arg_bytes("", bytes);
    result->text.size = 0;
    for (size_t i = 0; i < bytes.size; i++)
        buffer_printf(&result->text, "%02x", bytes.data[i]);
    return arg_bytes("", buffer_bytes(&result->text));
}

static bool fail_step(sqlite3 *handle)
{
    int code = sqlite3_errcode(handle);
    if (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
        return file_fail_scratch();
    return fail("the statement failed: %s.", sqlite3_errmsg(handle));
}

static bool read_rows(struct result *result, sqlite3_stmt *statement)
{
    struct buffer row = {0};
    bool ok = true;
    int status = SQLITE_DONE;
    while (ok && (status = sqlite3_step(statement)) == SQLITE_ROW) {
        row.size = 0;
        for (size_t i = 0; i < result->table.field_count; i++)
            buffer_append_arg(&row, value_of(result, statement, (int)i));
        ok = !row.failed && !result->text.failed && sorter_add(result->rows, (struct sort_key){0}, row.data, row.size);
    }
    buffer_free(&row);
    return ok && (status == SQLITE_DONE || fail_step(sqlite3_db_handle(statement)));
}

// SQL gives each value a type, and a table each column.
static enum field_type type_for(struct contents contents)
{
    if (contents.has_text || (contents.has_real && contents.has_large_integer))
        return FIELD_TEXT;
    return contents.has_real ? FIELD_REAL : FIELD_INTEGER;
}

static struct cell cell_of(struct result *result, struct strings *home, enum field_type type, struct arg value)
{
    if (value.type == ARG_JSON)
        return (struct cell){0};
    if (type == FIELD_INTEGER)
        return (struct cell){.present = true, .integer = value.number};
    if (type == FIELD_REAL)
        return cell_real(value.type == ARG_REAL ? value_to_real(value.number) : (double)value.number);
    result->text.size = 0;
    if (value.type == ARG_INTEGER)
        buffer_printf(&result->text, "%lld", (long long)value.number);
    else if (value.type == ARG_REAL)
        buffer_printf(&result->text, "%.15g", value_to_real(value.number));
    else if (home == &result->fleeting)
        return cell_text(value.text);
    return cell_text(
        strings_bytes(home, strings_intern(home, value.type == ARG_TEXT ? value.text : buffer_bytes(&result->text))));
}

static bool fill_row(struct table *table, uint64_t index, struct cell *row)
{
    struct result *result = (struct result *)table;
    struct sort_record record;
    if (sorter_next(result->reader, &record) != STEP_ITEM)
        return false;
    if (strings_count(&result->fleeting) > WINDOW_ROWS)
        strings_free(&result->fleeting);
    struct strings *home = index < WINDOW_ROWS ? &result->kept : &result->fleeting;
    struct bytes rest = {record.payload, record.size};
    struct arg value;
    for (size_t i = 0; args_next(&rest, &value); i++)
        row[i] = cell_of(result, home, table->fields[i].type, value);
    return !home->failed && !result->text.failed;
}

static void close_result(struct table *table)
{
    struct result *result = (struct result *)table;
    sorter_reader_close(result->reader);
    sorter_close(result->rows);
    strings_free(&result->kept);
    strings_free(&result->fleeting);
    buffer_free(&result->text);
    free(result->fields);
    free(result->contents);
    free(result);
}

struct table *sql_result(sqlite3_stmt *statement)
{
    size_t count = (size_t)sqlite3_column_count(statement);
    struct result *result = allocate(1, sizeof *result);
    if (!result)
        return NULL;
    result->fields = allocate(count, sizeof *result->fields);
    result->contents = allocate(count, sizeof *result->contents);
    result->table = (struct table){result->fields, count, 0, fill_row, close_result, 0, NULL};
    result->rows = sorter_open();
    bool ok = result->rows && result->fields && result->contents;
    for (size_t i = 0; ok && i < count; i++)
        ok = name_field(result, &result->fields[i], sqlite3_column_name(statement, (int)i));
    if (ok && read_rows(result, statement))
        result->reader = sorter_read(result->rows);
    if (!ok || !result->reader) {
        close_result(&result->table);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        result->fields[i].type = type_for(result->contents[i]);
    result->table.row_count = sorter_count(result->rows);
    return &result->table;
}
