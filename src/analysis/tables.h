// A table is one file that defines one of these, and one word in EACH_TABLE.
#ifndef ANALYSIS_TABLES_H
#define ANALYSIS_TABLES_H

#include "model/table.h"
#include "timeline/trace.h"

struct row_adder {
    const struct table_spec *spec;
    struct trace *trace;
    struct sorter *rows;
    const char *note; // as in struct table
};

struct table_spec {
    const char *name;
    const char *title;
    const char *summary;   // one line, for help
    bool only_on_request;  // it is long or rarely wanted, so the default report leaves it out
    bool takes_a_playback; // so the default report leaves it out too, but the page and the database have it
    size_t least_rows;     // the default text report leaves it out with fewer
    bool single_scan;      // it keeps the promise of that name in struct trace_options
    bool needs_args;       // it reads events' free-form arguments, which an import keeps only if asked
    bool is_never_kept;    // its rows go when it closes, as they must with one for each event
    const struct field *fields;
    size_t field_count;
    // The rows come from one of the next three.
    const struct name_table *by_name;
    struct table *(*open_own)(struct trace *trace); // it brings its own fields too
    bool (*add_rows)(struct row_adder *adder);
    // Where `add_rows` gives the sorter records of its own, which are smaller than cells.
    void (*fill_from)(struct trace *trace, const struct sort_record *record, struct cell *cell);
};

// Each is NAME_table, in the order of the default report.
// clang-format off
#define EACH_TABLE(X)                                                                                                  \
    X(health) X(hang) X(advice) X(blame) X(frames) X(classes) X(kernels) X(kernel_counters) X(passes) X(call_sites)            \
    X(operator_totals) X(operators) X(shapes) X(steps) X(transfers) X(markers) X(device_ranges) X(api) X(errors)       \
    X(allocations) X(memory) X(memory_timeline) X(breakdown) X(idle) X(gaps) X(queues) X(ranks) X(collectives)         \
    X(telemetry)                                                                                                       \
    X(devices) X(launches) X(critical_path) X(critical_steps) X(what_if) X(counters) X(work) X(waits)                  \
    X(critical_segments) X(threads)
// clang-format on
#define DECLARE_TABLE(name) extern const struct table_spec name##_table;
EACH_TABLE(DECLARE_TABLE)

extern const struct table_spec *const tables[];
extern const size_t table_count;

// NULL, with the error set, if there is none of that name.
const struct table_spec *table_find(const char *name);
// Does all the scans, and may add to the trace's health. Close the table before the trace.
struct table *table_open(const struct table_spec *spec, struct trace *trace);

// The health table, without first looking for the problems that need a join.
struct table *health_table_so_far(struct trace *trace);

typedef void (*row_filler)(struct trace *trace, const void *rows, size_t index, struct cell *cell);

// A table over rows that outlive it, as those from trace_derive() do.
struct table *table_over(struct trace *trace, const struct field *fields, size_t field_count, const void *rows,
                         size_t row_count, row_filler fill);

// Gives a new row's cells, all null, to fill at once; or NULL. Rows come out by key, and then as they were added.
struct cell *row_adder_add(struct row_adder *adder, struct sort_key key);
// What the table's `add_rows` added, or NULL. Unless it is never kept, that stays the trace's.
struct sorter *table_rows(const struct table_spec *spec, struct trace *trace, const char **note);

#endif
