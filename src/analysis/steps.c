// A framework's device time by step and pass. A step is a frame, and owns the work that was launched in it.
#include "analysis/tables.h"
#include "timeline/frames.h"
#include "timeline/operator_join.h"
#include "timeline/sorter.h"

struct step_row {
    struct frame frame;
    int64_t launches;
    int64_t pass_ns[PASS_COUNT];
};

struct steps {
    struct table table;
    struct trace *trace;
    struct sorter *work, *rows;
    struct sorter_reader *reader;
};

static const struct field fields[] = {
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
    {"step", FIELD_INTEGER, SHOW_ALWAYS, "Step"},
    {"start_ns", FIELD_TIME, SHOW_IF_ROOM, "Start"},
    {"duration_ns", FIELD_DURATION, SHOW_ALWAYS, "Length"},
    {"launches", FIELD_INTEGER, SHOW_IF_ROOM, "Launches"},
    {"device_ns", FIELD_DURATION, SHOW_ALWAYS, "GPU work"},
    // In the order of enum pass.
    {"other_ns", FIELD_DURATION, SHOW_IF_NONZERO, "Other"},
    {"forward_ns", FIELD_DURATION, SHOW_ALWAYS, "Forward"},
    {"backward_ns", FIELD_DURATION, SHOW_IF_NONZERO, "Backward"},
    {"optimizer_ns", FIELD_DURATION, SHOW_IF_NONZERO, "Optimizer"},
};

static bool add_work(void *context, const struct event *work, const struct launch *launch, struct origin origin)
{
    const struct steps *steps = context;
    const struct track *tracks = trace_catalog(steps->trace)->tracks.items;
    int64_t duration_ns = event_get(work, COL_DURATION);
    struct sort_key key = {tracks[event_get(work, COL_TRACK)].process,
                           launch ? launch->start_ns : event_get(work, COL_START), origin.pass};
    return !trace_keeps(steps->trace, FILTER_KERNELS, work->kind, event_get(work, COL_NAME), 0, 0) ||
           sorter_add(steps->work, key, &duration_ns, sizeof duration_ns);
}

// Takes the work up to the frame's end.
static enum step gather(struct sorter_reader *reader, struct sort_record *work, enum step step, struct step_row *row)
{
    struct sort_key start = {row->frame.process, row->frame.start_ns, 0}, end = {start.first, row->frame.end_ns, 0};
    for (; step == STEP_ITEM && sort_key_less(&work->key, &end); step = sorter_next(reader, work)) {
        int64_t *sum = &row->pass_ns[work->key.third];
        if (sort_key_less(&work->key, &start))
            continue;
        row->launches++;
        *sum += *(const int64_t *)work->payload;
        *sum = *sum < TIME_LIMIT / 2 ? *sum : TIME_LIMIT / 2;
    }
    return step;
}

static bool build(struct steps *steps)
{
    struct frame_reader *frames = operator_join(steps->trace, 0, add_work, steps) ? frames_read(steps->trace) : NULL;
    struct sorter_reader *reader = frames ? sorter_read(steps->work) : NULL;
    struct sort_record work;
    enum step work_step = reader ? sorter_next(reader, &work) : STEP_FAILED, step = STEP_FAILED;
    struct step_row row = {0};
    while (work_step != STEP_FAILED && (step = frames_next(frames, &row.frame)) == STEP_ITEM) {
        work_step = gather(reader, &work, work_step, &row);
        struct sort_key key = {row.frame.index, trace_catalog(steps->trace)->processes.items[row.frame.process].rank,
                               0};
        if (frame_in_part(steps->trace, &row.frame) && !sorter_add(steps->rows, key, &row, sizeof row))
            work_step = STEP_FAILED;
        row = (struct step_row){0};
    }
    sorter_reader_close(reader);
    if (frames)
        frame_reader_close(frames);
    return step == STEP_END && work_step != STEP_FAILED;
}

static bool fill_row(struct table *table, uint64_t index, struct cell *cell)
{
    struct steps *steps = (struct steps *)table;
    struct sort_record record;
    (void)index;
    if (sorter_next(steps->reader, &record) != STEP_ITEM)
        return false;
    const struct step_row *row = record.payload;
    int64_t device_ns = 0;
    for (int pass = 0; pass < PASS_COUNT; pass++)
        device_ns += row->pass_ns[pass];
    *cell++ = cell_integer(record.key.second);
    *cell++ = cell_integer(row->frame.index);
    *cell++ = cell_integer(row->frame.start_ns - trace_origin(steps->trace));
    *cell++ = cell_integer(row->frame.end_ns - row->frame.start_ns);
    *cell++ = cell_integer(row->launches);
    *cell++ = cell_integer(device_ns);
    for (int pass = 0; pass < PASS_COUNT; pass++)
        *cell++ = cell_integer(row->pass_ns[pass]);
    return true;
}

static void close_table(struct table *table)
{
    struct steps *steps = (struct steps *)table;
    sorter_reader_close(steps->reader);
    sorter_close(steps->work);
    sorter_close(steps->rows);
    free(steps);
}

static struct table *open_table(struct trace *trace)
{
    struct steps *steps = malloc(sizeof *steps);
    if (!steps)
        return (void)fail_out_of_memory(), NULL;
    *steps = (struct steps){{fields, COUNT_OF(fields), 0, fill_row, close_table, 0, NULL},
                            trace,
                            sorter_open(SORTER_MEMORY),
                            sorter_open(SORTER_MEMORY),
                            NULL};
    uint64_t frames = 0;
    bool ok = steps->work && steps->rows && frames_count(trace, &frames) &&
              (!frames || !trace_may_have_operators(trace) || build(steps));
    sorter_close(steps->work);
    steps->work = NULL;
    steps->reader = ok ? sorter_read(steps->rows) : NULL;
    if (!steps->reader) {
        close_table(&steps->table);
        return NULL;
    }
    steps->table.row_count = sorter_count(steps->rows);
    return &steps->table;
}

const struct table_spec steps_table = {
    .name = "steps",
    .title = "Steps",
    .summary = "A framework's device time in each step: forward, backward and optimizer",
    .open = open_table,
};
