// The CSV of AMD's Radeon Compute Profiler, in its OpenCL layout: a row for each dispatch, a column for each counter.
// A trace with no counters gives a row for each kernel.
#include "analysis/counter_values.h"
#include "base/map.h"
#include "base/output.h"
#include "export/exporter.h"
#include "model/kernel_shape.h"
#include "timeline/sorter.h"
#include "timeline/work/work.h"

#include <inttypes.h>
#include <math.h>

#define COLS_OF_LAUNCH COLS_FROM_TO(COL_GRID_X, COL_PRIVATE_BYTES)
#define NS_PER_LAST_DIGIT 10 // of a time in milliseconds with five decimals

// Numbers are VALUE_NULL where unknown.
struct row {
    int64_t name, device, start_ns, duration_ns, thread, correlation;
    int64_t global[3], group[3];
    int64_t local_bytes, registers;
    struct counter_value values[];
};

// In the order that they sort within a launch.
enum source_of_row {
    FROM_KERNEL,
    FROM_COUNTERS,
};

struct rcp {
    const struct export_job *job;
    struct catalog *catalog;
    struct sorter *by_launch, *by_start;
    struct buffer scratch;
    ARRAY(uint32_t) columns;
    struct map column_numbers, kernel_numbers; // from 1
    ARRAY(double) cells;
    bool has_counters;
    int64_t rows_written, renamed, without_counters;
    struct output output;
};

// ---- Gathering

static struct row row_of(const struct rcp *rcp, const struct event *event, enum column name)
{
    struct row row = {
        .name = names_demangled(trace_names(rcp->job->trace), event_get(event, name)),
        .device = rcp->catalog->tracks.items[event_get(event, COL_TRACK)].device,
        .start_ns = event_get(event, COL_START),
        .duration_ns = event->kind == EVENT_KERNEL ? event_get(event, COL_DURATION) : VALUE_NULL,
        .thread = VALUE_NULL,
        .correlation = event_get(event, COL_CORRELATION),
        .local_bytes = kernel_shape_of(event).shared_bytes,
        .registers = event_get(event, COL_REGISTERS),
    };
    for (int axis = 0; axis < 3; axis++) {
        row.global[axis] = event_get(event, (enum column)(COL_GRID_X + axis));
        row.group[axis] = event_get(event, (enum column)(COL_BLOCK_X + axis));
        row.global[axis] = axis && row.global[axis] < 0 ? 1 : row.global[axis];
        row.group[axis] = axis && row.group[axis] < 0 ? 1 : row.group[axis];
        if (!(event_get(event, COL_FLAGS) & FLAG_GRID_IN_ITEMS) &&
            (row.group[axis] < 0 || __builtin_mul_overflow(row.global[axis], row.group[axis], &row.global[axis])))
            row.global[0] = VALUE_NULL;
    }
    return row;
}

// With no correlation, a kernel and its counters meet by their start.
static struct sort_key launch_key(const struct rcp *rcp, const struct event *event, enum source_of_row source)
{
    int64_t correlation = event_get(event, COL_CORRELATION);
    return (struct sort_key){rcp->catalog->tracks.items[event_get(event, COL_TRACK)].process,
                             correlation == VALUE_NULL ? event_get(event, COL_START) : correlation, source};
}

static bool add_kernel(void *context, const struct work *work, const struct event *kernel)
{
    struct rcp *rcp = context;
    struct row row = row_of(rcp, kernel, COL_NAME);
    row.thread = rcp->catalog->tracks.items[work->launch.thread].number;
    if (!rcp->has_counters)
        return sorter_add(rcp->by_start, (struct sort_key){.first = row.start_ns}, &row, sizeof row);
    rcp->without_counters++;
    return sorter_add(rcp->by_launch, launch_key(rcp, kernel, FROM_KERNEL), &row, sizeof row);
}

static bool add_dispatch(void *context, const struct dispatch_values *dispatch)
{
    struct rcp *rcp = context;
    struct row row = row_of(rcp, dispatch->about, COL_LABEL);
    rcp->scratch.size = 0;
    buffer_append(&rcp->scratch, &row, sizeof row);
    for (size_t i = 0; i < dispatch->count; i++) {
        struct counter_value value;
        memset(&value, 0, sizeof value); // its padding goes to a scratch file
        value.name = dispatch->values[i].name;
        value.value = dispatch->values[i].value;
        buffer_append(&rcp->scratch, &value, sizeof value);
        int64_t *number = map_slot(&rcp->column_numbers, value.name, 0);
        if (!number || (!*number && !array_push(&rcp->columns, value.name)))
            return false;
        *number = *number ? *number : (int64_t)rcp->columns.count;
    }
    rcp->has_counters = true;
    return !rcp->scratch.failed && sorter_add(rcp->by_launch, launch_key(rcp, dispatch->about, FROM_COUNTERS),
                                              rcp->scratch.data, rcp->scratch.size);
}

// A launch of several kernels, such as a graph's, does not say which one the counters are of.
static bool join(struct rcp *rcp)
{
    struct sorter_reader *reader = sorter_read(rcp->by_launch);
    struct sort_record record;
    struct sort_key launch = {0};
    struct row kernel = {0};
    size_t kernels = 0;
    enum step step = reader ? STEP_ITEM : STEP_FAILED;
    while (step == STEP_ITEM && (step = sorter_next(reader, &record)) == STEP_ITEM) {
        kernels = record.key.first == launch.first && record.key.second == launch.second ? kernels : 0;
        launch = record.key;
        const struct row *row = record.payload;
        if (launch.third == FROM_KERNEL) {
            kernel = *row;
            kernels++;
            continue;
        }
        bool is_paired = kernels == 1 && kernel.name == row->name;
        rcp->without_counters -= is_paired;
        rcp->scratch.size = 0;
        buffer_append(&rcp->scratch, is_paired ? &kernel : row, sizeof *row);
        buffer_append(&rcp->scratch, row->values, record.size - sizeof *row);
        if (rcp->scratch.failed ||
            !sorter_add(rcp->by_start, (struct sort_key){.first = row->start_ns}, rcp->scratch.data, rcp->scratch.size))
            step = STEP_FAILED;
    }
    sorter_reader_close(reader);
    return step == STEP_END;
}

// ---- Writing

// The format has no quoting, so a comma becomes a semicolon, and a control character a space. So does a # that would
// start a comment.
static void write_name(struct rcp *rcp, int64_t name)
{
    struct bytes text = catalog_bytes(rcp->catalog, name);
    bool changed = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t letter = text.data[i] < ' ' || (!i && text.data[i] == '#') ? ' ' : text.data[i];
        letter = letter == ',' ? ';' : letter;
        changed = changed || letter != text.data[i];
        output_char(&rcp->output, (char)letter);
    }
    rcp->renamed += changed;
}

// Readers take the device to start after the kernel's serial number, and expect one word.
static void write_device(struct rcp *rcp, int64_t device)
{
    struct bytes name = catalog_bytes(rcp->catalog, rcp->catalog->devices.items[device].name);
    if (!name.size)
        output_text(&rcp->output, "Device");
    for (size_t i = 0; i < name.size; i++)
        output_char(&rcp->output, (char)(name.data[i] <= ' ' || strchr(",_=", name.data[i]) ? '-' : name.data[i]));
}

static void write_heading(struct rcp *rcp)
{
    const struct catalog *catalog = rcp->catalog;
    output_text(&rcp->output,
                "#ProfileFileVersion=3.2\n#ProfilerVersion=gpuline " GPULINE_VERSION "\n#API=OpenCL\n#Application=");
    write_name(rcp, catalog->processes.count > 1 ? catalog->processes.items[1].name : 0);
    output_text(&rcp->output, "\n#ApplicationArgs=\n#WorkingDirectory=\n#OS Version=Linux\n#DisplayName=\n"
                              "#ListSeparator=,\n#ForceSinglePass=False\n"
                              "Method, ExecutionOrder, ThreadID, CallIndex, GlobalWorkSize, WorkGroupSize, Time, "
                              "LocalMemSize, VGPRs, SGPRs, ScratchRegs");
    for (size_t i = 0; i < rcp->columns.count; i++) {
        output_text(&rcp->output, ", ");
        write_name(rcp, rcp->columns.items[i]);
    }
    output_char(&rcp->output, '\n');
}

static void write_integer(struct output *output, int64_t value, const char *unknown)
{
    output_text(output, ", ");
    if (value == VALUE_NULL)
        output_text(output, unknown);
    else
        output_integer(output, value);
}

static void write_sizes(struct output *output, const int64_t sizes[3], int width)
{
    if (sizes[0] < 0)
        output_text(output, ", NULL");
    else
        output_printf(output, ", {%*" PRId64 " %*" PRId64 " %*" PRId64 "}", width, sizes[0], width, sizes[1], width,
                      sizes[2]);
}

static void write_time(struct output *output, int64_t ns)
{
    int64_t digits = (ns + NS_PER_LAST_DIGIT / 2) / NS_PER_LAST_DIGIT;
    if (ns == VALUE_NULL)
        output_text(output, ", NA");
    else
        output_printf(output, ", %9" PRId64 ".%05" PRId64, digits / 100000, digits % 100000);
}

static bool write_row(void *context, const struct sort_record *record)
{
    struct rcp *rcp = context;
    const struct row *row = record->payload;
    size_t value_count = (record->size - sizeof *row) / sizeof *row->values;
    struct output *output = &rcp->output;
    int64_t *kernel_number = map_slot(&rcp->kernel_numbers, row->name, 0);
    if (!kernel_number)
        return false;
    *kernel_number = *kernel_number ? *kernel_number : (int64_t)rcp->kernel_numbers.count;
    write_name(rcp, row->name);
    output_printf(output, "__k%" PRId64 "_", *kernel_number);
    write_device(rcp, row->device);
    output_printf(output, "%" PRId64 ", %" PRId64, row->device ? row->device : 1, ++rcp->rows_written);
    write_integer(output, row->thread, "0");
    write_integer(output, row->correlation, "0");
    write_sizes(output, row->global, 7);
    write_sizes(output, row->group, 5);
    write_time(output, row->duration_ns);
    write_integer(output, row->local_bytes, "NA");
    write_integer(output, row->registers, "NA");
    output_text(output, ", NA, NA");
    for (size_t i = 0; i < rcp->columns.count; i++)
        rcp->cells.items[i] = NAN;
    for (size_t i = 0; i < value_count; i++)
        rcp->cells.items[*map_find(&rcp->column_numbers, row->values[i].name, 0) - 1] = row->values[i].value;
    for (size_t i = 0; i < rcp->columns.count; i++) {
        output_text(output, ", ");
        if (isfinite(rcp->cells.items[i]))
            output_printf(output, "%12.2f", rcp->cells.items[i]);
    }
    output_char(output, '\n');
    return true;
}

static bool write_rows(struct rcp *rcp)
{
    write_heading(rcp);
    return array_cover(&rcp->cells, rcp->columns.count) && sorter_visit(rcp->by_start, write_row, rcp) &&
           output_flush(&rcp->output);
}

static bool write_csv(const struct export_job *job)
{
    struct rcp rcp = {
        .job = job, .catalog = trace_catalog(job->trace), .by_launch = sorter_open(), .by_start = sorter_open()};
    output_init(&rcp.output, job->fd, job->name);
    bool ok = rcp.by_launch && rcp.by_start && counter_values_visit(job->trace, add_dispatch, &rcp) &&
              work_visit_kernels(job->trace, COLS_OF_LAUNCH | COL_BIT(COL_CORRELATION), add_kernel, &rcp) &&
              join(&rcp) && write_rows(&rcp);
    omit(job->omissions, "names_changed", rcp.renamed,
         "RCP's CSV cannot quote, so commas in names became semicolons, and control characters spaces.");
    omit(job->omissions, "kernels_left_out", rcp.without_counters,
         "RCP's CSV lists only the dispatches that have counters, so other kernels were left out.");
    sorter_close(rcp.by_launch);
    sorter_close(rcp.by_start);
    buffer_free(&rcp.scratch);
    array_free(&rcp.columns);
    array_free(&rcp.cells);
    map_free(&rcp.column_numbers);
    map_free(&rcp.kernel_numbers);
    return ok;
}

const struct exporter rcp_csv_exporter = {
    .name = "rcp-csv",
    .summary = "the Radeon Compute Profiler's table of counters, a row for each dispatch",
    .destination = DESTINATION_STREAM,
    .write = write_csv,
};
