// What the kernels, api, transfers and markers tables share: events summed up by demangled name.
#ifndef ANALYSIS_BY_NAME_H
#define ANALYSIS_BY_NAME_H

#include "analysis/summary.h"
#include "analysis/tables.h"
#include "model/kernel_shape.h"

// For a table that adds up no second column.
#define NO_AMOUNT COL_COUNT

struct name_group {
    struct summary summary;
    wide_sum amount, amount_ns;
    int64_t amount_calls, marks;
    uint32_t name;
    bool is_batch; // device ranges of one name are two groups, where some are batches and some labels
};

struct name_groups {
    ARRAY(struct name_group) list;
};

bool name_groups_build(struct trace *trace, uint32_t kinds, enum column amount, struct name_groups *groups);
void name_groups_free(struct name_groups *groups);

struct name_row {
    struct bytes text;
    uint32_t name;
    struct statistics statistics;
    int64_t marks; // instants of this name, which are not in the statistics
    // The second column's sum, and the number and duration of the events that have a value in it.
    int64_t amount, amount_calls, amount_ns;
    bool is_batch;
    // The rest is for the tables that have it to set.
    int64_t device_ns, idle_ns;
    bool has_shape;
    struct kernel_shape shape;
    struct bytes label;
};

struct name_rows {
    ARRAY(struct name_row) list; // largest total first
    wide_sum total_ns;
    double run_ns;
    const char *note;               // as in struct table
    const struct name_table *wider; // whose fields these rows need, in place of their own table's; or NULL
};

bool name_rows_build(struct trace *trace, uint32_t kinds, enum column amount, struct name_rows *rows);
bool name_rows_add(struct name_rows *rows, struct bytes text, const struct name_group *group);
void name_rows_sort(struct name_rows *rows);
void name_rows_release(void *rows);

// The fields that each of these tables starts with.
// clang-format off
#define NAME_ROW_FIELDS(type, heading)                                                                                 \
    {"name", type, SHOW_LAST, heading},                                                                                \
    {"calls", FIELD_INTEGER, SHOW_ALWAYS, "Calls"},                                                                    \
    {"total_ns", FIELD_DURATION, SHOW_ALWAYS, "Total"},                                                                \
    {"mean_ns", FIELD_DURATION, SHOW_ALWAYS, "Mean"},                                                                  \
    {"min_ns", FIELD_DURATION, SHOW_IF_ROOM, "Min"},                                                                   \
    {"max_ns", FIELD_DURATION, SHOW_IF_ROOM, "Max"},                                                                   \
    {"stddev_ns", FIELD_DURATION, SHOW_IF_ROOM, "StdDev"},                                                             \
    {"p50_ns", FIELD_DURATION, SHOW_IF_ROOM, "p50"},                                                                   \
    {"p99_ns", FIELD_DURATION, SHOW_ALWAYS, "p99"},                                                                    \
    {"percent", FIELD_PERCENT, SHOW_FIRST, "Time%"},                                                                   \
    {"percent_of_run", FIELD_PERCENT, SHOW_IF_ROOM, "Run%"}
// clang-format on

struct name_table {
    const struct table_spec *spec;
    const struct field *fields;
    size_t field_count;
    uint32_t kinds;
    enum column amount;
    // Sets the rest of the rows; may be NULL.
    bool (*join)(struct trace *trace, struct name_rows *rows);
    // Fills the fields after the shared ones; may be NULL.
    void (*fill_more)(const struct name_row *row, struct cell *cell);
};

extern const struct name_table kernels_by_name, transfers_by_name, markers_by_name, api_by_name;

struct table *name_table_open(struct trace *trace, const struct name_table *subject);
void name_table_cells(const struct name_table *subject, const struct name_rows *rows, size_t index, struct cell *cell);

#endif
