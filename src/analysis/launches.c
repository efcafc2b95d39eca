#include "analysis/occupancy.h"
#include "analysis/tables.h"
#include "model/kernel_shape.h"
#include "timeline/operator_join.h"
#include "timeline/packed_event.h"
#include "timeline/sorter.h"

#define COLS_FROM_TO(first, last) (2 * COL_BIT(last) - COL_BIT(first))

struct launches {
    struct table table;
    struct trace *trace;
    struct sorter *sorter; // by start
    struct sorter_reader *reader;
    struct unit_model *units; // by device
};

// Only the words in use are stored.
struct launch_row {
    int64_t call_start_ns; // VALUE_NULL where the call is not in the trace
    uint32_t call_name, call_track;
    int64_t operator_name;
    int64_t kernel[PACKED_EVENT_WORDS];
};

static const struct field fields[] = {
    {"name", FIELD_SYMBOL, SHOW_LAST, "Kernel"},
    {"start_ns", FIELD_TIME, SHOW_ALWAYS, "Start"},
    {"duration_ns", FIELD_DURATION, SHOW_ALWAYS, "Duration"},
    {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
    {"device", FIELD_INTEGER, SHOW_ALWAYS, "Device"},
    {"device_name", FIELD_TEXT, SHOW_NEVER, NULL},
    {"stream", FIELD_INTEGER, SHOW_ALWAYS, "Stream"},
    {"operator", FIELD_TEXT, SHOW_IF_ROOM, "Operator"},
    {"grid", FIELD_TRIPLE, SHOW_IF_ROOM, "Grid"},
    {"block", FIELD_TRIPLE, SHOW_IF_ROOM, "Block"},
    {"global_size", FIELD_TRIPLE, SHOW_IF_ROOM, "Threads"},
    {"registers", FIELD_INTEGER, SHOW_IF_ROOM, "Regs"},
    {"shared_bytes", FIELD_BYTES, SHOW_IF_ROOM, "Shared"},
    {"static_shared_bytes", FIELD_BYTES, SHOW_NEVER, NULL},
    {"dynamic_shared_bytes", FIELD_BYTES, SHOW_NEVER, NULL},
    {"private_bytes", FIELD_BYTES, SHOW_IF_ROOM, "Private"},
    {"blocks_per_sm", FIELD_REAL, SHOW_NEVER, NULL},
    {"warps_per_sm", FIELD_REAL, SHOW_NEVER, NULL},
    {"resident_blocks", FIELD_INTEGER, SHOW_NEVER, NULL},
    {"occupancy_percent", FIELD_PERCENT, SHOW_ALWAYS, "Occ%"},
    {"occupancy_limiter", FIELD_TEXT, SHOW_IF_ROOM, "Limited by"},
    {"grid_occupancy_percent", FIELD_PERCENT, SHOW_NEVER, NULL},
    {"queued_ns", FIELD_TIME, SHOW_NEVER, NULL},
    {"submitted_ns", FIELD_TIME, SHOW_NEVER, NULL},
    {"pid", FIELD_INTEGER, SHOW_NEVER, NULL},
    {"correlation", FIELD_INTEGER, SHOW_NEVER, NULL},
    {"call", FIELD_TEXT, SHOW_NEVER, NULL},
    {"call_start_ns", FIELD_TIME, SHOW_IF_ROOM, "Launched"},
    {"thread", FIELD_INTEGER, SHOW_NEVER, NULL},
};

static struct cell *fill_shape(const struct event *kernel, struct cell *cell)
{
    struct kernel_shape shape = kernel_shape_of(kernel);
    int64_t dynamic = event_get(kernel, COL_DYNAMIC_SHARED);
    *cell++ = cell_triple(shape.grid);
    *cell++ = cell_triple(shape.block);
    *cell++ = cell_triple(shape.global);
    *cell++ = cell_integer(event_get(kernel, COL_REGISTERS));
    *cell++ = cell_integer(shape.shared_bytes);
    // A source that gives one figure has not said how much of it is static.
    *cell++ = cell_integer(dynamic == VALUE_NULL ? VALUE_NULL : event_get(kernel, COL_STATIC_SHARED));
    *cell++ = cell_integer(dynamic);
    *cell++ = cell_integer(event_get(kernel, COL_PRIVATE_BYTES));
    return cell;
}

static struct cell *fill_occupancy(const struct unit_model *unit, const struct event *kernel, struct cell *cell)
{
    struct occupancy occupancy = occupancy_of(unit, kernel);
    *cell++ = cell_real(occupancy.blocks_per_unit);
    *cell++ = cell_real(occupancy.warps_per_unit);
    *cell++ = cell_integer(occupancy.resident_blocks);
    *cell++ = cell_real(occupancy.percent);
    *cell++ = cell_label(bytes_of(occupancy.limiter));
    *cell++ = cell_real(occupancy.grid_percent);
    return cell;
}

static struct cell difference(int64_t a, int64_t b)
{
    int64_t result;
    bool unknown = a == VALUE_NULL || b == VALUE_NULL || __builtin_sub_overflow(a, b, &result);
    return cell_integer(unknown ? VALUE_NULL : result);
}

static bool fill_row(struct table *table, uint64_t index, struct cell *cell)
{
    struct launches *launches = (struct launches *)table;
    struct sort_record record;
    (void)index;
    if (sorter_next(launches->reader, &record) != STEP_ITEM)
        return false;
    const struct launch_row *row = record.payload;
    struct event kernel;
    event_unpack(row->kernel, &kernel);
    const struct catalog *catalog = trace_catalog(launches->trace);
    const struct track *stream = &catalog->tracks.items[event_get(&kernel, COL_TRACK)];
    const struct device *device = &catalog->devices.items[stream->device];
    int64_t origin_ns = trace_origin(launches->trace), start_ns = record.key.first - origin_ns;

    *cell++ = cell_text(names_bytes(trace_names(launches->trace), event_get(&kernel, COL_NAME)));
    *cell++ = cell_integer(start_ns);
    *cell++ = cell_integer(event_get(&kernel, COL_DURATION));
    *cell++ = cell_integer(device->rank);
    *cell++ = cell_integer(device->number);
    *cell++ = cell_label(catalog_bytes(catalog, device->name));
    *cell++ = cell_integer(stream->number);
    *cell++ = cell_label(catalog_bytes(catalog, row->operator_name));
    cell = fill_shape(&kernel, cell);
    cell = fill_occupancy(&launches->units[stream->device], &kernel, cell);
    *cell++ = difference(start_ns, event_get(&kernel, COL_QUEUED_DELAY));
    *cell++ = difference(start_ns, event_get(&kernel, COL_SUBMITTED_DELAY));
    *cell++ = cell_integer(catalog->processes.items[stream->process].pid);
    *cell++ = cell_integer(event_get(&kernel, COL_CORRELATION));
    *cell++ = cell_label(catalog_bytes(catalog, row->call_name));
    *cell++ = difference(row->call_start_ns, origin_ns);
    *cell++ = cell_integer(catalog->tracks.items[row->call_track].number);
    return true;
}

static bool add_kernel(void *context, const struct event *work, const struct launch *launch, struct origin origin)
{
    struct launches *launches = context;
    int64_t start_ns = event_get(work, COL_START);
    if (work->kind != EVENT_KERNEL || !trace_keeps(launches->trace, FILTER_ALL, work->kind, event_get(work, COL_NAME),
                                                   start_ns, event_get(work, COL_DURATION)))
        return true;
    struct launch_row row;
    row.call_start_ns = launch ? launch->start_ns : VALUE_NULL;
    row.call_name = launch ? launch->name : 0;
    row.call_track = launch ? launch->track : 0;
    row.operator_name = origin.name;
    size_t size = offsetof(struct launch_row, kernel) + event_pack(work, row.kernel) * sizeof *row.kernel;
    return sorter_add(launches->sorter, (struct sort_key){.first = start_ns}, &row, size);
}

static void close_table(struct table *table)
{
    struct launches *launches = (struct launches *)table;
    sorter_reader_close(launches->reader);
    sorter_close(launches->sorter);
    free(launches->units);
    free(launches);
}

static bool describe_units(struct launches *launches)
{
    const struct catalog *catalog = trace_catalog(launches->trace);
    launches->units = calloc(catalog->devices.count, sizeof *launches->units);
    for (size_t device = 0; launches->units && device < catalog->devices.count; device++)
        launches->units[device] = unit_model_of(catalog, &catalog->devices.items[device]);
    return launches->units || fail_out_of_memory();
}

static struct table *open_table(struct trace *trace)
{
    struct launches *launches = malloc(sizeof *launches);
    if (!launches)
        return (void)fail_out_of_memory(), NULL;
    *launches = (struct launches){
        {fields, COUNT_OF(fields), 0, fill_row, close_table, 0, NULL}, trace, sorter_open(SORTER_MEMORY), NULL, NULL};
    if (launches->sorter &&
        operator_join(trace,
                      COLS_FROM_TO(COL_QUEUED_DELAY, COL_PRIVATE_BYTES) | occupancy_more_columns(trace_catalog(trace)),
                      add_kernel, launches) &&
        describe_units(launches))
        launches->reader = sorter_read(launches->sorter);
    if (!launches->reader) {
        close_table(&launches->table);
        return NULL;
    }
    launches->table.row_count = sorter_count(launches->sorter);
    return &launches->table;
}

const struct table_spec launches_table = {
    .name = "launches",
    .title = "Launches",
    .summary = "Every kernel launch in order, with its sizes, resources and call",
    .only_on_request = true,
    .open = open_table,
};
