// How long work waits between its launch and its start, and how much of it waits at once.
#include "analysis/summary.h"
#include "analysis/tables.h"
#include "timeline/work/work.h"

// Edges come stream by stream, so only one is followed at a time.
struct queue {
    struct row_adder *adder;
    uint32_t track;
    struct summary delays;
    double summed_depth;
    int64_t waiting, max_depth;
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

static bool add_row(const struct queue *queue)
{
    if (!queue->delays.count)
        return true;
    struct cell *cell = row_adder_add(queue->adder, (struct sort_key){0});
    if (!cell)
        return false;
    struct statistics delays = summary_statistics(&queue->delays);
    const struct catalog *catalog = trace_catalog(queue->adder->trace);
    const struct track *track = &catalog->tracks.items[queue->track];
    *cell++ = cell_integer(catalog->devices.items[track->device].rank);
    *cell++ = cell_integer(catalog->devices.items[track->device].number);
    *cell++ = cell_integer(track->number);
    *cell++ = cell_integer(catalog->processes.items[track->process].pid);
    *cell++ = cell_integer(delays.calls);
    *cell++ = cell_integer(delays.p50_ns);
    *cell++ = cell_integer(delays.p99_ns);
    *cell++ = cell_integer(delays.max_ns);
    *cell++ = cell_real(queue->summed_depth / (double)delays.calls);
    *cell++ = cell_integer(queue->max_depth);
    return true;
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
    struct queue *queue = context;
    if (queue->track != edge->key.first) {
        if (!add_row(queue))
            return false;
        summary_free(&queue->delays);
        *queue = (struct queue){queue->adder, .track = (uint32_t)edge->key.first};
    }
    if (edge->key.third == EDGE_START) {
        queue->waiting--;
        return true;
    }
    queue->summed_depth += (double)(queue->waiting + 1);
    queue->max_depth = most_of(queue->max_depth, queue->waiting + 1);
    queue->waiting += edge->key.third > 0;
    return summary_add(&queue->delays, edge->key.third);
}

static bool add_rows(struct row_adder *adder)
{
    struct queue queue = {.adder = adder};
    struct sorter *edges = sorter_open();
    bool ok = edges && work_visit(adder->trace, FILTER_ALL, add_edges, edges) &&
              sorter_visit(edges, pass_edge, &queue) && add_row(&queue);
    summary_free(&queue.delays);
    sorter_close(edges);
    return ok;
}

const struct table_spec queues_table = {
    .name = "queues",
    .title = "Queues",
    .summary = "Each stream's delay from launch to start, and how much work waited at once",
    .only_on_request = true,
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .add_rows = add_rows,
};
