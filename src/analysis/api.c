#include "analysis/by_name.h"
#include "analysis/idle/idle.h"

static const struct field fields[] = {
    NAME_ROW_FIELDS(FIELD_TEXT, "Call"),
    {"own_ns", FIELD_DURATION, SHOW_ALWAYS, "Own"},
    {"system_ns", FIELD_DURATION, SHOW_ALWAYS, "System"},
    {"idle_ns", FIELD_DURATION, SHOW_ALWAYS, "GPU idle"},
};

static bool join(struct trace *trace, struct name_rows *rows)
{
    (void)rows;
    return idle_of(trace) != NULL;
}

static void complete(struct trace *trace, struct name_group *group)
{
    group->idle_ns = idle_in_call(idle_of(trace), group->name);
}

static void fill_more(const struct name_group *group, struct cell *cell)
{
    // The two parts must add up to the total, which they can only if every call was split.
    if ((uint64_t)group->summed_calls == group->summary.count) {
        cell[0] = cell_integer(wide_sum_narrow(group->summary.total) - wide_sum_narrow(group->column_sum));
        cell[1] = cell_integer(wide_sum_narrow(group->column_sum));
    }
    cell[2] = cell_integer(group->idle_ns);
}

const struct table_spec api_table = {
    .name = "api",
    .title = "API calls",
    .summary = "Host time by API call",
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .by_name = &(const struct name_table){ONLY(CALL), COL_SYSTEM_NS, join, complete, fill_more},
};
