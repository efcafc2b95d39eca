#include "analysis/by_name.h"

static const struct field fields[] = {
    NAME_ROW_FIELDS(FIELD_TEXT, "Transfer"),
    {"bytes", FIELD_BYTES, SHOW_ALWAYS, "Bytes"},
    {"bytes_per_second", FIELD_RATE, SHOW_ALWAYS, "Rate"},
};

static void fill_more(const struct name_group *group, struct cell *cell)
{
    if (group->summed_calls)
        cell[0] = cell_integer(wide_sum_narrow(group->column_sum));
    if (group->summed_ns)
        cell[1] = cell_real(1e9 * (double)group->column_sum / (double)group->summed_ns);
}

const struct table_spec transfers_table = {
    .name = "transfers",
    .title = "Transfers",
    .summary = "Copies and fills, with their bytes and bandwidth",
    .single_scan = true,
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .by_name = &(const struct name_table){KINDS_TRANSFERS, COL_VALUE, .fill_more = fill_more},
};
