#include "analysis/keyed_array.h"
#include "analysis/tables.h"

struct error_row {
    uint32_t name, code_name;
    bool returned;
    int64_t code, calls, first_ns;
};

typedef KEYED_ARRAY(struct error_row) error_rows;

static const struct field fields[] = {
    {"name", FIELD_TEXT, SHOW_LAST, "Call"},       {"code", FIELD_INTEGER, SHOW_ALWAYS, "Code"},
    {"calls", FIELD_INTEGER, SHOW_FIRST, "Calls"}, {"first_ns", FIELD_TIME, SHOW_IF_ROOM, "First at"},
    {"code_name", FIELD_TEXT, SHOW_NEVER, NULL},   {"outcome", FIELD_TEXT, SHOW_ALWAYS, "Outcome"},
};

static void fill(struct trace *trace, const struct sort_record *record, struct cell *cell)
{
    const struct error_row *row = record->payload;
    struct bytes code_name = catalog_bytes(trace_catalog(trace), row->code_name);
    struct bytes failure = code_name.size ? code_name : bytes_of("failed");
    *cell++ = cell_text(names_bytes(trace_names(trace), row->name));
    *cell++ = cell_integer(row->code);
    *cell++ = cell_integer(row->calls);
    *cell++ = cell_integer(row->first_ns - trace_origin(trace));
    *cell++ = cell_label(code_name);
    *cell++ = cell_text(row->returned ? failure : bytes_of("never returned"));
}

static bool add_error(error_rows *errors, struct error_row error)
{
    struct error_row *row = keyed_array_at(errors, 2 * (int64_t)error.name + error.returned, error.code);
    if (!row)
        return false;
    if (!row->calls)
        *row = error;
    row->calls++;
    row->first_ns = least_of(row->first_ns, error.first_ns);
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

static bool add_rows(struct row_adder *adder)
{
    error_rows errors = {0};
    struct selection selection = {.kinds = ONLY(CALL),
                                  .columns = COL_BIT(COL_VALUE) | COL_BIT(COL_LABEL),
                                  .only_flagged = FLAG_FAILED | FLAG_UNFINISHED};
    bool ok = trace_visit(adder->trace, &selection, FILTER_ALL, add_batch, &errors);
    // A call that never returned is likely why the user is looking, so it leads.
    for (size_t i = 0; ok && i < errors.count; i++) {
        const struct error_row *row = &errors.items[i];
        ok = sorter_add(adder->rows, (struct sort_key){row->returned, row->first_ns, 0}, row, sizeof *row);
    }
    keyed_array_free(&errors);
    return ok;
}

const struct table_spec errors_table = {
    .name = "errors",
    .title = "Errors",
    .summary = "API calls that failed or never returned",
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .add_rows = add_rows,
    .fill_from = fill,
};
