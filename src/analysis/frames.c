// The frames table and the steps table: a step is a frame, and owns the work that was launched in it.
#include "timeline/frames.h"
#include "analysis/tables.h"
#include "timeline/work/work.h"

static const struct field frame_fields[] = {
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

static const struct field step_fields[] = {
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

struct frame_row {
    struct frame frame;
    int64_t launches; // of kernels
    int64_t span_ns, sum_ns, busy_ns;
    int64_t pass_ns[PASS_COUNT];
};

struct framed_work {
    uint32_t kind, pass;
};

struct frame_sums {
    struct sorter *rows; // by process and start, for the frames of the chosen part
    struct lookahead work;
};

// A frame has all its work, wherever that ran.
static bool add_work(void *sorter, const struct work *work)
{
    return !work->frame || sorter_add(sorter, (struct sort_key){work->frame, work->span.start_ns, work->span.end_ns},
                                      &(struct framed_work){work->kind, work->pass}, sizeof(struct framed_work));
}

static bool add_frame(void *context, const struct frame *frame)
{
    struct frame_sums *sums = context;
    struct frame_row row = {.frame = *frame};
    struct coverage busy = {0};
    for (int64_t first_ns = 0; sums->work.has_record && sums->work.record.key.first <= frame->number;) {
        const struct framed_work *work = sums->work.record.payload;
        struct span span = {sums->work.record.key.second, sums->work.record.key.third};
        if (sums->work.record.key.first == frame->number) {
            first_ns = busy.begun ? first_ns : span.start_ns;
            coverage_add(&busy, span);
            row.launches += work->kind == EVENT_KERNEL;
            row.span_ns = busy.reach_ns - first_ns;
            row.sum_ns = saturating_add(row.sum_ns, span.end_ns - span.start_ns);
            row.pass_ns[work->pass] = saturating_add(row.pass_ns[work->pass], span.end_ns - span.start_ns);
        }
        if (!lookahead_advance(&sums->work))
            return false;
    }
    row.busy_ns = busy.length_ns;
    return sorter_add(sums->rows, (struct sort_key){0}, &row, sizeof row);
}

static bool add_frames(struct row_adder *adder)
{
    struct trace *trace = adder->trace;
    if (!trace_count(trace, ONLY(FRAME)))
        return true;
    struct frame_sums sums = {.rows = adder->rows};
    struct sorter *work = sorter_open();
    bool ok = work && work_visit(trace, FILTER_KERNELS, add_work, work) &&
              lookahead_start(&sums.work, sorter_read(work)) && frames_visit(trace, FILTER_PART, add_frame, &sums);
    sorter_reader_close(sums.work.reader);
    sorter_close(work);
    return ok;
}

static void fill_frame(struct trace *trace, const struct sort_record *record, struct cell *cell)
{
    const struct frame_row *row = record->payload;
    const struct process *process = &trace_catalog(trace)->processes.items[row->frame.process];
    *cell++ = cell_integer(row->frame.index);
    *cell++ = cell_integer(row->frame.start_ns - trace_origin(trace));
    *cell++ = cell_integer(row->frame.end_ns - row->frame.start_ns);
    *cell++ = cell_integer(row->launches);
    *cell++ = cell_integer(row->span_ns);
    *cell++ = cell_integer(row->sum_ns);
    *cell++ = cell_integer(row->busy_ns);
    *cell++ = cell_integer(process->rank);
    *cell++ = cell_integer(process->pid);
    *cell++ = cell_integer(row->frame.cut);
}

static bool add_as_step(void *context, const struct sort_record *record)
{
    const struct row_adder *adder = context;
    const struct frame *frame = &((const struct frame_row *)record->payload)->frame;
    struct sort_key key = {frame->index, trace_catalog(adder->trace)->processes.items[frame->process].rank, 0};
    return sorter_add(adder->rows, key, record->payload, record->size);
}

static bool names_an_operator(const struct catalog *catalog)
{
    for (size_t id = 1; id < strings_count(&catalog->strings); id++)
        if ((roles_of_name(catalog_bytes(catalog, (int64_t)id)) |
             roles_of_category(catalog_bytes(catalog, (int64_t)id))) &
            RANGE_OPERATOR)
            return true;
    return false;
}

// Only a framework's frames are steps.
static bool add_steps(struct row_adder *adder)
{
    struct trace *trace = adder->trace;
    if (!trace_count(trace, ONLY(FRAME)) || !trace_count(trace, KINDS_DEVICE_WORK))
        return true;
    const struct work_table *table = work_table_of(trace);
    if (!table || !(table->has_operators || names_an_operator(trace_catalog(trace))))
        return table != NULL;
    struct sorter *frames = table_rows(&frames_table, trace, NULL);
    return frames && sorter_visit(frames, add_as_step, adder);
}

static void fill_step(struct trace *trace, const struct sort_record *record, struct cell *cell)
{
    const struct frame_row *row = record->payload;
    *cell++ = cell_integer(record->key.second);
    *cell++ = cell_integer(row->frame.index);
    *cell++ = cell_integer(row->frame.start_ns - trace_origin(trace));
    *cell++ = cell_integer(row->frame.end_ns - row->frame.start_ns);
    *cell++ = cell_integer(row->launches);
    *cell++ = cell_integer(row->sum_ns);
    for (int pass = 0; pass < PASS_COUNT; pass++)
        *cell++ = cell_integer(row->pass_ns[pass]);
}

const struct table_spec frames_table = {
    .name = "frames",
    .title = "Frames",
    .summary = "Each frame or training step, with the device work launched in it",
    .fields = frame_fields,
    .field_count = COUNT_OF(frame_fields),
    .add_rows = add_frames,
    .fill_from = fill_frame,
};

const struct table_spec steps_table = {
    .name = "steps",
    .title = "Steps",
    .summary = "A framework's device time in each step: forward, backward and optimizer",
    .fields = step_fields,
    .field_count = COUNT_OF(step_fields),
    .add_rows = add_steps,
    .fill_from = fill_step,
};
