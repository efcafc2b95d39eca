// A row for each step of each rank.
#include "dialect/steps.h"
#include "analysis/frames.h"
#include "analysis/step_times.h"
#include "analysis/tables.h"
#include "analysis/telemetry/step_energy.h"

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
    {"device_period_ns", FIELD_DURATION, SHOW_IF_ROOM, "Period"},
    {"device_busy_ns", FIELD_DURATION, SHOW_IF_ROOM, "GPU busy"},
    {"time_ns", FIELD_DURATION, SHOW_NEVER, "Step time"},
    {"kind", FIELD_TEXT, SHOW_NEVER, "Kind"},
    {"name", FIELD_TEXT, SHOW_LAST, "Name"},
    {"flops", FIELD_INTEGER, SHOW_NEVER, "Operations"},
    {"mfu_percent", FIELD_PERCENT, SHOW_ALWAYS, "MFU%"},
    {"modelled_percent", FIELD_PERCENT, SHOW_ALWAYS, "Modelled%"},
    {"energy_joules", FIELD_REAL, SHOW_ALWAYS, "Joules"},
};

// How long a process's devices had been busy, at times that come in order.
struct busy_clock {
    struct lookahead next_work;
    uint32_t process;
    int64_t now_ns;
    struct coverage busy; // of the work that has been read
};

struct busy_sweep {
    struct row_adder *adder;
    const uint32_t *owners;
    struct sorter *work; // by the process whose steps take it, and start
    struct busy_clock own, timed;
    struct step_energies energies;
};

static bool add_work(void *context, const struct work *work)
{
    const struct busy_sweep *sweep = context;
    uint32_t process = trace_catalog(sweep->adder->trace)->tracks.items[work->stream].process;
    return sorter_add(sweep->work, (struct sort_key){sweep->owners[process], work->span.start_ns, work->span.end_ns},
                      NULL, 0);
}

static bool read_clock(struct busy_clock *clock, uint32_t process, int64_t ns, int64_t *busy_ns)
{
    struct lookahead *next = &clock->next_work;
    if (process != clock->process)
        *clock = (struct busy_clock){.next_work = *next, .process = process, .now_ns = ns};
    clock->now_ns = most_of(clock->now_ns, ns);
    while (lookahead_is_before(next, (struct sort_key){process, clock->now_ns, INT64_MIN})) {
        if (next->record.key.first == process)
            coverage_add(&clock->busy, (struct span){next->record.key.second, next->record.key.third});
        if (!lookahead_advance(next))
            return false;
    }
    *busy_ns = clock->busy.length_ns - (clock->busy.begun ? most_of(0, clock->busy.reach_ns - clock->now_ns) : 0);
    return true;
}

static bool measure_busy(struct busy_clock *clock, uint32_t process, struct span span, int64_t *busy_ns)
{
    int64_t before_ns;
    if (!read_clock(clock, process, span.start_ns, &before_ns) || !read_clock(clock, process, span.end_ns, busy_ns))
        return false;
    *busy_ns -= before_ns;
    return true;
}

static bool add_step(void *context, const struct sort_record *record)
{
    struct busy_sweep *sweep = context;
    struct step_row row = {.own = *(const struct frame_row *)record->payload};
    const struct frame *frame = &row.own.frame;
    if (!measure_busy(&sweep->own, frame->process, (struct span){frame->start_ns, frame->end_ns},
                      &row.device_busy_ns) ||
        !measure_busy(&sweep->timed, frame->process, row.own.timed, &row.timed_busy_ns) ||
        !step_energies_next(&sweep->energies, &row.energy_joules))
        return false;
    struct sort_key key = {frame->index, trace_catalog(sweep->adder->trace)->processes.items[frame->process].rank, 0};
    return sorter_add(sweep->adder->rows, key, &row, sizeof row);
}

static bool add_steps(struct row_adder *adder)
{
    struct trace *trace = adder->trace;
    if (!trace_has_steps(trace))
        return true;
    struct sorter *frames = frame_rows_of(trace);
    if (!frames)
        return false;
    struct busy_sweep sweep = {.adder = adder, .owners = work_table_of(trace)->frame_owners, .work = sorter_open()};
    sweep.own.process = sweep.timed.process = UINT32_MAX;
    bool ok = sweep.work && work_visit(trace, 0, add_work, &sweep) &&
              lookahead_start(&sweep.own.next_work, sorter_read(sweep.work)) &&
              lookahead_start(&sweep.timed.next_work, sorter_read(sweep.work)) &&
              step_energies_open(&sweep.energies, trace, frames) && sorter_visit(frames, add_step, &sweep);
    step_energies_close(&sweep.energies);
    sorter_reader_close(sweep.own.next_work.reader);
    sorter_reader_close(sweep.timed.next_work.reader);
    sorter_close(sweep.work);
    return ok;
}

struct sorter *step_rows_of(struct trace *trace)
{
    return table_rows(&steps_table, trace, NULL);
}

static void fill_utilisation(const struct frame_row *row, struct cell *cell)
{
    const struct frame_arithmetic *arithmetic = &row->arithmetic;
    if (!arithmetic->modelled_ns)
        return;
    double offered_ns = (double)span_length(row->timed) * __builtin_popcountll(arithmetic->devices);
    // Where most of the work is unknown, so are most of its operations.
    if (arithmetic->matrix_flops > 0 && arithmetic->modelled_ns >= arithmetic->kernel_ns / 2) {
        cell[0] = cell_amount(arithmetic->matrix_flops);
        // More than the whole means that a peak is wrong.
        if (arithmetic->peak_ns <= offered_ns)
            cell[1] = cell_real(100 * arithmetic->peak_ns / offered_ns);
    }
    cell[2] = cell_percent((double)arithmetic->modelled_ns, (double)arithmetic->kernel_ns);
}

static void fill(struct trace *trace, const struct sort_record *record, struct cell *cell)
{
    const struct step_row *step = record->payload;
    const struct frame_row *row = &step->own;
    const struct catalog *catalog = trace_catalog(trace);
    *cell++ = cell_integer(record->key.second);
    *cell++ = cell_integer(row->frame.index);
    *cell++ = cell_integer(row->frame.start_ns - trace_origin(trace));
    *cell++ = cell_integer(row->frame.end_ns - row->frame.start_ns);
    *cell++ = cell_integer(row->launches);
    *cell++ = cell_integer(row->sum_ns);
    for (int pass = 0; pass < PASS_COUNT; pass++)
        *cell++ = cell_integer(row->pass_ns[pass]);
    *cell++ = cell_integer(row->period_ns);
    *cell++ = cell_integer(step->device_busy_ns);
    *cell++ = cell_integer(span_length(row->timed));
    *cell++ = cell_label(step_kind_of(catalog_bytes(catalog, row->frame.name)));
    *cell++ = cell_label(catalog_bytes(catalog, row->frame.name));
    fill_utilisation(row, cell);
    cell[3] = cell_rounded(step->energy_joules, 100);
}

const struct table_spec steps_table = {
    .name = "steps",
    .title = "Steps",
    .summary = "Each step of each rank: its length, its work by pass, and how busy the device was in it",
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .add_rows = add_steps,
    .fill_from = fill,
};
