#include "analysis/work_sizes.h"
#include "base/map.h"

#define KINDS_PASSES (ONLY(RENDER_PASS) | ONLY(GRAPH))

static const struct field pass_fields[] = {
    NAME_ROW_FIELDS(FIELD_TEXT, "Pass"),
    {"size", FIELD_TRIPLE, SHOW_ALWAYS, "Size"},
    {"draws", FIELD_INTEGER, SHOW_ALWAYS, "Draws"},
    {"label", FIELD_TEXT, SHOW_IF_ROOM, "In label"},
};

static const struct field range_fields[] = {
    NAME_ROW_FIELDS(FIELD_TEXT, "Device range"),
    {"role", FIELD_TEXT, SHOW_ALWAYS, "Role"},
};

static bool join_passes(struct trace *trace, struct name_rows *rows)
{
    const struct catalog *catalog = trace_catalog(trace);
    for (size_t i = 0; i < catalog->devices.count; i++)
        if (device_times_only_batches(&catalog->devices.items[i]))
            rows->note = "Each batch was timed as a whole. For its kernels, render passes and copies, record with "
                         "--vulkan-timing commands.";
    return !trace_count(trace, ONLY(RENDER_PASS)) || work_sizes_join(trace, EVENT_RENDER_PASS, NULL, rows);
}

static void fill_pass(const struct name_group *group, struct cell *cell)
{
    if (group->size && group->size->has_shape) {
        cell[0] = cell_triple(group->size->shape.grid);
        cell[1] = cell_integer(group->summed_calls ? wide_sum_narrow(group->column_sum) : VALUE_NULL);
        cell[2] = cell_label(group->size->label);
    }
}

// A batch takes its name from a command buffer, which a program may name like the label that it writes there.
static bool tell_namesakes_apart(struct trace *trace, struct name_rows *rows)
{
    struct catalog *catalog = trace_catalog(trace);
    struct map labels = {0};
    struct buffer text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < rows->groups.count; i++)
        ok = rows->groups.items[i].is_batch || map_slot(&labels, rows->groups.items[i].name, 0);
    for (size_t i = 0; ok && i < rows->list.count; i++) {
        struct name_group *group = &rows->groups.items[rows->list.items[i].group - 1];
        if (!group->is_batch || !map_find(&labels, group->name, 0))
            continue;
        struct bytes name = catalog_bytes(catalog, group->name);
        text.size = 0;
        buffer_append(&text, name.data, name.size);
        buffer_append_text(&text, " (batch)");
        rows->list.items[i].name = group->name = strings_intern(&catalog->strings, buffer_bytes(&text));
        ok = !text.failed;
    }
    buffer_free(&text);
    map_free(&labels);
    return ok;
}

static void fill_range(const struct name_group *group, struct cell *cell)
{
    cell[0] = cell_text(bytes_of(group->is_batch ? "batch" : "label"));
}

const struct table_spec passes_table = {
    .name = "passes",
    .title = "Render passes, and work timed as a whole",
    .summary = "Device time by render pass, and by graph or batch that was timed only as a whole",
    .fields = pass_fields,
    .field_count = COUNT_OF(pass_fields),
    .by_name = &(const struct name_table){KINDS_PASSES, COL_VALUE, join_passes, .fill_more = fill_pass},
};

const struct table_spec device_ranges_table = {
    .name = "device_ranges",
    .title = "Device ranges",
    .summary = "Spans on a stream that enclose work: labels, annotations and submissions",
    .fields = range_fields,
    .field_count = COUNT_OF(range_fields),
    .by_name =
        &(const struct name_table){ONLY(DEVICE_RANGE), NO_SUMMED_COLUMN, tell_namesakes_apart, .fill_more = fill_range},
};
