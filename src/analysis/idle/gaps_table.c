#include "analysis/idle/idle.h"
#include "analysis/tables.h"

struct gap_rows {
    const struct idle *idle;
    uint32_t ranges[GAPS_KEPT]; // each gap's, joined
};

static const struct field fields[] = {
    {"start_ns", FIELD_TIME, SHOW_FIRST, "Start"},
    {"duration_ns", FIELD_DURATION, SHOW_ALWAYS, "Idle"},
    {"cause", FIELD_TEXT, SHOW_ALWAYS, "Cause"},
    {"rank", FIELD_INTEGER, SHOW_IF_ROOM, "Rank"},
    {"device", FIELD_INTEGER, SHOW_IF_NONZERO, "Device"},
    {"before", FIELD_SYMBOL, SHOW_BELOW, "After"},
    {"after", FIELD_SYMBOL, SHOW_LAST, "Until"},
    {"thread", FIELD_INTEGER, SHOW_IF_ROOM, "Thread"},
    {"thread_name", FIELD_TEXT, SHOW_NEVER, NULL},
    {"ranges", FIELD_TEXT, SHOW_BELOW, "In"},
    // In the order of enum idle_cause.
    {"host_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"first_use_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"allocation_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"launch_latency_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"stream_wait_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"profiler_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"unknown_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"batch_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"untimed_ns", FIELD_DURATION, SHOW_NEVER, NULL},
};
_Static_assert(COUNT_OF(fields) == 10 + CAUSE_COUNT, "each cause needs a field");

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct gap_rows *gaps = rows;
    const struct gap *gap = &gaps->idle->gaps.items[index];
    const struct catalog *catalog = trace_catalog(trace);
    const struct device_time *device = &gaps->idle->breakdown->devices.items[gap->device];
    *cell++ = cell_integer(gap->start_ns - trace_origin(trace));
    *cell++ = cell_integer(gap->end_ns - gap->start_ns);
    *cell++ = cell_text(bytes_of(cause_names[gap_main_cause(gap)].key));
    *cell++ = cell_integer(device->rank);
    *cell++ = cell_integer(device->number);
    *cell++ = cell_text(catalog_bytes(catalog, gap->before));
    *cell++ = cell_text(catalog_bytes(catalog, gap->after));
    *cell++ = cell_integer(catalog->tracks.items[gap->thread].number);
    *cell++ = cell_label(catalog_bytes(catalog, catalog->tracks.items[gap->thread].name));
    *cell++ = cell_label(catalog_bytes(catalog, gaps->ranges[index]));
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        *cell++ = cell_integer(gap->cause_ns[cause]);
}

static bool build(struct trace *trace, void *result)
{
    struct gap_rows *rows = result;
    struct catalog *catalog = trace_catalog(trace);
    struct buffer path = {0};
    rows->idle = idle_of(trace);
    for (size_t i = 0; rows->idle && i < rows->idle->gaps.count; i++) {
        const struct gap *gap = &rows->idle->gaps.items[i];
        path.size = 0;
        for (size_t depth = 0; depth < gap->range_count; depth++) {
            struct bytes name = catalog_bytes(catalog, gap->ranges[depth]);
            buffer_append_text(&path, depth ? " > " : "");
            buffer_append(&path, name.data, name.size);
        }
        rows->ranges[i] = strings_intern(&catalog->strings, buffer_bytes(&path));
    }
    bool ok = rows->idle && !path.failed;
    buffer_free(&path);
    return ok;
}

static struct table *open_table(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct gap_rows), build, NULL};
    const struct gap_rows *rows = trace_derive(trace, &derivation);
    return rows ? table_over(trace, fields, COUNT_OF(fields), rows, rows->idle->gaps.count, fill) : NULL;
}

const struct table_spec gaps_table = {
    .name = "gaps",
    .title = "Longest idle gaps",
    .summary = "The longest idle gaps, with their cause and the launching thread's ranges",
    .open = open_table,
};
