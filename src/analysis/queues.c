// How long work waits between its launch and its start, and how much of it waits at once.
#include "analysis/summary.h"
#include "analysis/tables.h"
#include "timeline/sorter.h"
#include "timeline/work/work.h"

struct queue_row {
    uint32_t track;
    struct summary delays;
    double summed_depth;
    int64_t waiting, max_depth;
};

struct queue_rows {
    ARRAY(struct queue_row) list;
};

// An edge's last key: a start, which sorts first, or a launch plus its delay.
enum {
    EDGE_START = -1,
};

static const struct field fields[] = {
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
    {"device", FIELD_INTEGER, SHOW_ALWAYS, "Device"},
    {"stream", FIELD_INTEGER, SHOW_ALWAYS, "Stream"},
    {"pid", FIELD_INTEGER, SHOW_IF_ROOM, "Pid"},
    {"launches", FIELD_INTEGER, SHOW_ALWAYS, "Launches"},
    {"delay_p50_ns", FIELD_DURATION, SHOW_ALWAYS, "Delay p50"},
    {"delay_p99_ns", FIELD_DURATION, SHOW_ALWAYS, "Delay p99"},
    {"delay_max_ns", FIELD_DURATION, SHOW_IF_ROOM, "Delay max"},
    {"mean_depth", FIELD_REAL, SHOW_ALWAYS, "Mean depth"},
    {"max_depth", FIELD_INTEGER, SHOW_ALWAYS, "Max depth"},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct queue_row *row = &((const struct queue_rows *)rows)->list.items[index];
    struct statistics delays = summary_statistics(&row->delays);
    const struct catalog *catalog = trace_catalog(trace);
    const struct track *track = &catalog->tracks.items[row->track];
    *cell++ = cell_integer(catalog->devices.items[track->device].rank);
    *cell++ = cell_integer(catalog->devices.items[track->device].number);
    *cell++ = cell_integer(track->number);
    *cell++ = cell_integer(catalog->processes.items[track->process].pid);
    *cell++ = cell_integer(delays.calls);
    *cell++ = cell_integer(delays.p50_ns);
    *cell++ = cell_integer(delays.p99_ns);
    *cell++ = cell_integer(delays.max_ns);
    *cell++ = cell_real(row->summed_depth / (double)delays.calls);
    *cell++ = cell_integer(row->max_depth);
}

static bool add_edges(void *edges, const struct work *work)
{
    // Clocks that disagree can put a start before its launch.
    int64_t start_ns = work->span.start_ns, launch_ns = least_of(work->launch.span.start_ns, start_ns);
    return !work->has_launch ||
           (sorter_add(edges, (struct sort_key){work->stream, launch_ns, start_ns - launch_ns}, NULL, 0) &&
            (launch_ns == start_ns ||
             sorter_add(edges, (struct sort_key){work->stream, start_ns, EDGE_START}, NULL, 0)));
}

static bool pass_edge(void *context, const struct sort_record *edge)
{
    struct queue_rows *rows = context;
    if ((!rows->list.count || rows->list.items[rows->list.count - 1].track != edge->key.first) &&
        !array_push(&rows->list, (struct queue_row){.track = (uint32_t)edge->key.first}))
        return false;
    struct queue_row *row = &rows->list.items[rows->list.count - 1];
    if (edge->key.third == EDGE_START) {
        row->waiting--;
        return true;
    }
    row->summed_depth += (double)(row->waiting + 1);
    row->max_depth = most_of(row->max_depth, row->waiting + 1);
    row->waiting += edge->key.third > 0;
    return summary_add(&row->delays, edge->key.third);
}

static bool build(struct trace *trace, void *rows)
{
    struct sorter *edges = sorter_open();
    bool ok = edges && work_visit(trace, FILTER_ALL, add_edges, edges) && sorter_visit(edges, pass_edge, rows);
    sorter_close(edges);
    return ok;
}

static void release(void *result)
{
    struct queue_rows *rows = result;
    for (size_t i = 0; i < rows->list.count; i++)
        summary_free(&rows->list.items[i].delays);
    array_free(&rows->list);
}

static struct table *open_table(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct queue_rows), build, release};
    const struct queue_rows *rows = trace_derive(trace, &derivation);
    return rows ? table_over(trace, fields, COUNT_OF(fields), rows, rows->list.count, fill) : NULL;
}

const struct table_spec queues_table = {
    .name = "queues",
    .title = "Queues",
    .summary = "Each stream's delay from launch to start, and how much work waited at once",
    .only_on_request = true,
    .open = open_table,
};
