#include "analysis/tables.h"
#include "base/map.h"

struct error_row {
    uint32_t name, code_name;
    bool returned;
    int64_t code, calls, first_ns;
    size_t number; // in the order found, which settles ties
};

struct errors {
    ARRAY(struct error_row) list;
    struct map numbers; // each row's index plus one
};

static const struct field fields[] = {
    {"name", FIELD_TEXT, SHOW_LAST, "Call"},       {"code", FIELD_INTEGER, SHOW_ALWAYS, "Code"},
    {"calls", FIELD_INTEGER, SHOW_FIRST, "Calls"}, {"first_ns", FIELD_TIME, SHOW_IF_ROOM, "First at"},
    {"code_name", FIELD_TEXT, SHOW_NEVER, NULL},   {"outcome", FIELD_TEXT, SHOW_ALWAYS, "Outcome"},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct error_row *row = &((const struct errors *)rows)->list.items[index];
    struct bytes code_name = catalog_bytes(trace_catalog(trace), row->code_name);
    struct bytes failure = code_name.size ? code_name : bytes_of("failed");
    *cell++ = cell_text(names_bytes(trace_names(trace), row->name));
    *cell++ = cell_integer(row->code);
    *cell++ = cell_integer(row->calls);
    *cell++ = cell_integer(row->first_ns - trace_origin(trace));
    *cell++ = cell_label(code_name);
    *cell++ = cell_text(row->returned ? failure : bytes_of("never returned"));
}

static bool add_error(struct errors *errors, struct error_row error)
{
    int64_t *number = map_slot(&errors->numbers, 2 * (int64_t)error.name + error.returned, error.code);
    error.number = errors->list.count + 1;
    if (!number || (!*number && !array_push(&errors->list, error)))
        return false;
    *number = *number ? *number : (int64_t)error.number;
    struct error_row *row = &errors->list.items[*number - 1];
    row->calls++;
    row->first_ns = error.first_ns < row->first_ns ? error.first_ns : row->first_ns;
    return true;
}

static bool add_batch(void *context, const struct batch *batch)
{
    const int64_t *flags = batch->column[COL_FLAGS];
    for (size_t row = 0; row < batch->count; row++) {
        if (!(flags[row] & (FLAG_FAILED | FLAG_UNFINISHED)))
            continue;
        bool returned = !(flags[row] & FLAG_UNFINISHED);
        struct error_row error = {.name = (uint32_t)batch->column[COL_NAME][row],
                                  .code_name = returned ? (uint32_t)batch->column[COL_LABEL][row] : 0,
                                  .returned = returned,
                                  .code = returned ? batch->column[COL_VALUE][row] : VALUE_NULL,
                                  .first_ns = batch->column[COL_START][row]};
        if (!add_error(context, error))
            return false;
    }
    return true;
}

// A call that never returned is likely why the user is looking, so it leads.
static int compare_rows(const void *left, const void *right)
{
    const struct error_row *a = left, *b = right;
    if (a->returned != b->returned)
        return a->returned - b->returned;
    if (a->first_ns != b->first_ns)
        return a->first_ns < b->first_ns ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static bool build(struct trace *trace, void *result)
{
    struct errors *errors = result;
    struct selection selection = {.kinds = KIND_BIT(EVENT_CALL),
                                  .columns = COL_BIT(COL_VALUE) | COL_BIT(COL_LABEL),
                                  .only_flagged = FLAG_FAILED | FLAG_UNFINISHED};
    bool ok = trace_visit(trace, &selection, FILTER_ALL, add_batch, errors);
    map_free(&errors->numbers);
    array_sort(&errors->list, compare_rows);
    return ok;
}

static void release(void *result)
{
    array_free(&((struct errors *)result)->list);
}

static struct table *open_table(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct errors), build, release};
    const struct errors *errors = trace_derive(trace, &derivation);
    return errors ? table_over(trace, fields, COUNT_OF(fields), errors, errors->list.count, fill) : NULL;
}

const struct table_spec errors_table = {
    .name = "errors",
    .title = "Errors",
    .summary = "API calls that failed or never returned",
    .open = open_table,
};
