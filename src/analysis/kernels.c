#include "analysis/work_sizes.h"

#define UNNAMED_NOTE                                                                                                   \
    "A hash stands for a kernel that the program did not name. To get names, give the pipelines some with "            \
    "vkSetDebugUtilsObjectNameEXT, or put debug-utils labels around the dispatches. For llama.cpp and ggml, set "      \
    "GGML_VK_DEBUG_MARKERS=1."

static const struct field fields[] = {NAME_ROW_FIELDS(FIELD_SYMBOL, "Kernel")};

static const struct field unnamed_fields[] = {
    NAME_ROW_FIELDS(FIELD_SYMBOL, "Kernel"),
    {"grid", FIELD_TRIPLE, SHOW_ALWAYS, "Grid"},
    {"block", FIELD_TRIPLE, SHOW_ALWAYS, "Block"},
    {"label", FIELD_TEXT, SHOW_ALWAYS, "In label"},
};

static void fill_more(const struct name_group *group, struct cell *cell)
{
    if (group->size && group->size->has_shape) {
        cell[0] = cell_triple(group->size->shape.grid);
        cell[1] = cell_triple(group->size->shape.block);
        cell[2] = cell_label(group->size->label);
    }
}

static const struct name_table with_unnamed_kernels = {
    &kernels_table, unnamed_fields, COUNT_OF(unnamed_fields), KIND_BIT(EVENT_KERNEL), NO_AMOUNT, NULL, NULL, fill_more};

static bool join(struct trace *trace, struct name_rows *rows)
{
    for (size_t i = 0; i < rows->list.count; i++) {
        if (name_is_a_hash(strings_bytes(rows->strings, rows->list.items[i].name))) {
            rows->note = UNNAMED_NOTE;
            rows->wider = &with_unnamed_kernels;
            return work_sizes_join(trace, EVENT_KERNEL, name_is_a_hash, rows);
        }
    }
    return true;
}

const struct name_table kernels_by_name = {
    &kernels_table, fields, COUNT_OF(fields), KIND_BIT(EVENT_KERNEL), NO_AMOUNT, join, NULL, NULL};

static struct table *open_table(struct trace *trace)
{
    return name_table_open(trace, &kernels_by_name);
}

const struct table_spec kernels_table = {
    .name = "kernels",
    .title = "Kernels",
    .summary = "Device time by kernel",
    .single_scan = true,
    .open = open_table,
};
