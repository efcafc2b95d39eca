#include "analysis/summary.h"
#include "analysis/tables.h"
#include "timeline/coverage.h"
#include "timeline/frame_work.h"
#include "timeline/sorter.h"

static const struct field fields[] = {
    {"index", FIELD_INTEGER, SHOW_FIRST, "Frame"},
    {"start_ns", FIELD_TIME, SHOW_ALWAYS, "Start"},
    {"duration_ns", FIELD_DURATION, SHOW_ALWAYS, "Duration"},
    {"launches", FIELD_INTEGER, SHOW_ALWAYS, "Launches"},
    {"gpu_span_ns", FIELD_DURATION, SHOW_ALWAYS, "GPU span"},
    {"gpu_sum_ns", FIELD_DURATION, SHOW_ALWAYS, "GPU sum"},
    {"gpu_busy_ns", FIELD_DURATION, SHOW_ALWAYS, "GPU busy"},
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
    {"pid", FIELD_INTEGER, SHOW_IF_ROOM, "Pid"},
    {"cut", FIELD_INTEGER, SHOW_NEVER, "Cut"},
};

struct row {
    struct frame frame;
    int64_t launches, span_ns, sum_ns, busy_ns;
};

struct frames_table {
    struct table table;
    struct trace *trace;
    struct sorter *rows; // only to keep them on disk: they come in order
    struct sorter_reader *reader;

    // The work so far of the frame that is being visited.
    struct coverage busy;
    wide_sum sum_ns;
    int64_t first_ns, launches;
};

static bool add_work(void *context, const struct frame *frame, const struct frame_work *work)
{
    struct frames_table *frames = context;
    (void)frame;
    if (!trace_keeps(frames->trace, FILTER_KERNELS, (enum event_kind)work->kind, work->name, 0, 0))
        return true;
    if (!frames->busy.begun)
        frames->first_ns = work->start_ns;
    coverage_add(&frames->busy, work->start_ns, work->start_ns + work->duration_ns);
    frames->sum_ns += (uint64_t)work->duration_ns;
    frames->launches += work->kind == EVENT_KERNEL;
    return true;
}

static bool add_row(void *context, const struct frame *frame)
{
    struct frames_table *frames = context;
    struct row row = {*frame, frames->launches, frames->busy.reach_ns - frames->first_ns,
                      wide_sum_narrow(frames->sum_ns), frames->busy.length_ns};
    frames->busy = (struct coverage){0};
    frames->sum_ns = 0;
    frames->first_ns = frames->launches = 0;
    return sorter_add(frames->rows, (struct sort_key){(int64_t)frames->table.row_count++, 0, 0}, &row, sizeof row);
}

static bool fill_row(struct table *table, uint64_t index, struct cell *cell)
{
    struct frames_table *frames = (struct frames_table *)table;
    struct sort_record record;
    (void)index;
    if (sorter_next(frames->reader, &record) != STEP_ITEM)
        return false;
    const struct row *row = record.payload;
    const struct process *process = &trace_catalog(frames->trace)->processes.items[row->frame.process];
    *cell++ = cell_integer(row->frame.index);
    *cell++ = cell_integer(row->frame.start_ns - trace_origin(frames->trace));
    *cell++ = cell_integer(row->frame.end_ns - row->frame.start_ns);
    *cell++ = cell_integer(row->launches);
    *cell++ = cell_integer(row->span_ns);
    *cell++ = cell_integer(row->sum_ns);
    *cell++ = cell_integer(row->busy_ns);
    *cell++ = cell_integer(process->rank);
    *cell++ = cell_integer(process->pid);
    *cell++ = cell_integer(row->frame.cut);
    return true;
}

static void close_table(struct table *table)
{
    struct frames_table *frames = (struct frames_table *)table;
    sorter_reader_close(frames->reader);
    sorter_close(frames->rows);
    free(frames);
}

static struct table *open_table(struct trace *trace)
{
    struct frames_table *frames = calloc(1, sizeof *frames);
    if (!frames)
        return (void)fail_out_of_memory(), NULL;
    frames->table = (struct table){fields, COUNT_OF(fields), 0, fill_row, close_table, 0, NULL};
    frames->trace = trace;
    frames->rows = sorter_open(SORTER_MEMORY);
    if (frames->rows && frame_work_visit(trace, &(struct frame_visitor){add_work, add_row}, frames))
        frames->reader = sorter_read(frames->rows);
    if (frames->reader)
        return &frames->table;
    close_table(&frames->table);
    return NULL;
}

const struct table_spec frames_table = {
    .name = "frames",
    .title = "Frames",
    .summary = "Each frame or training step, with the device work launched in it",
    .open = open_table,
};
