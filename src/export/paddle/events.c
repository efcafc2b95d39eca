#include "export/paddle/paddle.h"

#include "dialect/names.h"
#include "export/walk.h"
#include "model/kernel_shape.h"

#include <inttypes.h>
#include <math.h>

#define KINDS_HELD (KINDS_RANGES | KINDS_TRANSFERS | ONLY(MARK) | ONLY(CALL) | ONLY(KERNEL) | ONLY(FRAME))
#define PYTHON "(Python)"
#define NATIVE "(C++)"

struct category {
    const char *name, *lane_suffix;
};

// A slice as it is drawn.
struct slice {
    int64_t start_us, duration_ns;
};

static struct category category_of_range(struct bytes own)
{
    static const struct category categories[] = {
        {"Operator", NATIVE},    {"OperatorInner", NATIVE},     {"Communication", NATIVE}, {"Dataloader", PYTHON},
        {"ProfileStep", PYTHON}, {"Forward", PYTHON},           {"Backward", PYTHON},      {"Optimization", PYTHON},
        {"PythonOp", PYTHON},    {"PythonUserDefined", PYTHON},
    };
    own = bytes_are(own, OPERATOR_CATEGORY) ? bytes_of("Operator") : own;
    own = bytes_are(own, PYTHON_CATEGORY) ? bytes_of("PythonOp") : own;
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        if (bytes_are(own, categories[i].name))
            return categories[i];
    return (struct category){"UserDefined", NATIVE};
}

static struct category category_of(const struct paddle *paddle, const struct event *event)
{
    static const struct category by_kind[EVENT_KIND_COUNT] = {
        [EVENT_CALL] = {"CudaRuntime", NATIVE}, [EVENT_FRAME] = {"ProfileStep", PYTHON},
        [EVENT_KERNEL] = {"Kernel", NULL},      [EVENT_COPY] = {"Memcpy", NULL},
        [EVENT_FILL] = {"Memset", NULL},
    };
    return by_kind[event->kind].name
               ? by_kind[event->kind]
               : category_of_range(catalog_bytes(paddle->catalog, event_get(event, COL_CATEGORY)));
}

static struct bytes name_of(struct paddle *paddle, const struct event *event)
{
    static const char *const copies[] = {"MEMCPY",      "MEMCPY_HtoD", "MEMCPY_DtoH",
                                         "MEMCPY_DtoD", "MEMCPY_HtoH", "MEMCPY_PtoP"};
    _Static_assert(COUNT_OF(copies) == COPY_DIRECTION_COUNT, "each needs a name");
    size_t direction = copy_direction_of(event_get(event, COL_DETAIL));
    if (event->kind == EVENT_COPY)
        return bytes_of(copies[direction < COUNT_OF(copies) ? direction : COPY_UNKNOWN]);
    if (event->kind == EVENT_FILL)
        return bytes_of("MEMSET");
    if (event->kind != EVENT_FRAME)
        return omissions_name(&paddle->omissions, names_bytes(trace_names(paddle->trace), event_get(event, COL_NAME)));
    paddle->text.size = 0;
    buffer_printf(&paddle->text, "ProfileStep#%" PRId64, event_get(event, COL_VALUE));
    return buffer_bytes(&paddle->text);
}

// Both ends are rounded down to a microsecond, which keeps slices nested. One that would vanish keeps its own length,
// as far as the slice around it goes.
static bool draw(struct paddle *paddle, const struct ordered_event *item, struct slice *slice)
{
    int64_t start_ns = item->start_ns + paddle->shift_ns, start_us = start_ns / 1000;
    int64_t end_ns = (start_ns + item->duration_ns) / 1000 * 1000;
    end_ns += end_ns == start_us * 1000 ? item->duration_ns : 0;
    const int64_t *outer = map_find(&paddle->drawn_ends, item->place.lane, (int64_t)item->place.depth - 1);
    end_ns = outer && *outer < end_ns ? *outer : end_ns;
    *slice = (struct slice){start_us, most_of(end_ns - start_us * 1000, 0)};
    int64_t *own = map_slot(&paddle->drawn_ends, item->place.lane, item->place.depth);
    if (own)
        *own = end_ns;
    return own != NULL;
}

static void put_real(struct paddle *paddle, const char *key, double real)
{
    output_printf(&paddle->output, ",\"%s\":%.6f", key, isfinite(real) ? real : 0);
}

static void put_sizes(struct paddle *paddle, const char *key, const int64_t sizes[3])
{
    if (sizes[0] == VALUE_NULL)
        output_printf(&paddle->output, ",\"%s\":[0,0,0]", key);
    else
        output_printf(&paddle->output, ",\"%s\":[%" PRId64 ",%" PRId64 ",%" PRId64 "]", key, sizes[0], sizes[1],
                      sizes[2]);
}

static void put_kernel(struct paddle *paddle, const struct event *event, uint32_t device)
{
    struct kernel_shape shape = kernel_shape_of(event);
    struct occupancy occupancy = occupancy_of(&paddle->units.items[device], event);
    paddle_put_number(paddle, "registers per thread", event_get(event, COL_REGISTERS));
    paddle_put_number(paddle, "shared memory", shape.shared_bytes);
    put_real(paddle, "blocks per SM", occupancy.blocks_per_unit);
    put_real(paddle, "warps per SM", occupancy.warps_per_unit);
    put_sizes(paddle, "grid", shape.grid);
    put_sizes(paddle, "block", shape.block);
    put_real(paddle, "theoretical achieved occupancy %", occupancy.grid_percent);
}

static void put_work(struct paddle *paddle, const struct event *event, const struct track *track, int64_t correlation)
{
    int64_t bytes = event_get(event, COL_VALUE), duration_ns = event_get(event, COL_DURATION);
    if (event->kind != EVENT_COPY) {
        paddle_put_number(paddle, "device", paddle->catalog->devices.items[track->device].number);
        paddle_put_number(paddle, "context", args_integer(event->args, "context", 0));
    }
    paddle_put_number(paddle, "stream", track->number);
    paddle_put_number(paddle, "correlation id", correlation);
    if (event->kind == EVENT_KERNEL) {
        put_kernel(paddle, event, track->device);
        return;
    }
    paddle_put_number(paddle, "bytes", bytes);
    if (event->kind == EVENT_COPY)
        put_real(paddle, "memory bandwidth (GB/s)", bytes > 0 && duration_ns ? (double)bytes / (double)duration_ns : 0);
    else
        paddle_put_number(paddle, "value", args_integer(event->args, "value", 0));
}

static void write_arrow(struct paddle *paddle, const struct ordered_event *item, struct slice slice, int64_t id)
{
    bool is_call = item->event.kind == EVENT_CALL;
    paddle_begin_event(paddle, bytes_of("launch"), item->place.lane, is_call ? NATIVE : NULL);
    paddle_put_number(paddle, "id", id);
    paddle_put_number(paddle, "ts", slice.start_us + slice.duration_ns / 2000);
    output_text(&paddle->output,
                is_call ? ",\"ph\":\"s\",\"cat\":\"async\"},\n" : ",\"ph\":\"f\",\"cat\":\"async\",\"bp\":\"e\"},\n");
}

static void write_slice(struct paddle *paddle, const struct ordered_event *item, struct slice slice)
{
    const struct event *event = &item->event;
    const struct track *track = &paddle->catalog->tracks.items[event_get(event, COL_TRACK)];
    struct category category = category_of(paddle, event);
    struct output *output = &paddle->output;
    int64_t correlation = walk_correlation(item, ordered_correlation_offset(paddle->ordered, track->process));
    paddle_begin_event(paddle, name_of(paddle, event), item->place.lane, category.lane_suffix);
    paddle_put_number(paddle, "ts", slice.start_us);
    output_text(output, ",\"dur\":");
    if (slice.duration_ns % 1000)
        output_fixed(output, slice.duration_ns, 3);
    else
        output_integer(output, slice.duration_ns / 1000);
    output_printf(output, ",\"ph\":\"X\",\"cat\":\"%s\",\"args\":{", category.name);
    if (event->kind == EVENT_CALL)
        output_printf(output, "\"correlation id\":%" PRId64 ",", correlation);
    output_text(output, "\"start_ns\":");
    output_integer(output, item->start_ns + paddle->shift_ns);
    paddle_put_number(paddle, "end_ns", item->start_ns + paddle->shift_ns + item->duration_ns);
    if (!category.lane_suffix)
        put_work(paddle, event, track, correlation);
    output_text(output, "}},\n");
    if (item->link.work_count || item->link.launch_start_ns != VALUE_NULL)
        write_arrow(paddle, item, slice, correlation);
}

// A step of the source's is both a range and a frame, and the frame has its number.
static bool is_step(const struct paddle *paddle, const struct event *event)
{
    return event->kind == EVENT_RANGE && paddle->has_own_frames &&
           bytes_are(catalog_bytes(paddle->catalog, event_get(event, COL_NAME)), "ProfileStep");
}

static bool write_event(void *context, const struct ordered_event *item)
{
    struct paddle *paddle = context;
    struct slice slice;
    // A slice that is left out still takes its place in the nesting.
    bool takes_room = item->event.kind != EVENT_FLOW && item->event.kind != EVENT_SAMPLE;
    if (takes_room && !draw(paddle, item, &slice))
        return false;
    if (!omissions_admit(&paddle->omissions, &item->event, KINDS_HELD) || !takes_room)
        return true;
    if (is_step(paddle, &item->event))
        return true;
    if (!array_cover(&paddle->is_used, item->place.lane))
        return false;
    paddle->is_used.items[item->place.lane] = true;
    write_slice(paddle, item, slice);
    if (!paddle->lines)
        return !paddle->output.failure || output_flush(&paddle->output);
    const struct track *track = &paddle->catalog->tracks.items[event_get(&item->event, COL_TRACK)];
    struct sort_key key = {track->process, track->device != 0, 0};
    bool filed = output_flush(&paddle->output) && sorter_add(paddle->lines, key, paddle->line.data, paddle->line.size);
    paddle->line.size = 0;
    return filed;
}

static bool copy_line(void *output, const struct sort_record *line)
{
    output_write(output, line->payload, line->size);
    return true;
}

// Work names no process in this format, so each process's must follow its calls, as it does in Paddle's own files.
static bool write_by_process(struct paddle *paddle)
{
    int fd = paddle->output.fd;
    const char *name = paddle->output.name;
    paddle->lines = sorter_open();
    if (!paddle->lines || !output_flush(&paddle->output))
        return false;
    output_init_memory(&paddle->output, &paddle->line);
    if (!walk_ordered(paddle->ordered, write_event, paddle))
        return false;
    output_init(&paddle->output, fd, name);
    return sorter_visit(paddle->lines, copy_line, &paddle->output);
}

static bool write_file(struct paddle *paddle)
{
    const struct catalog *catalog = paddle->catalog;
    int64_t base_ns = ordered_base_ns(paddle->ordered);
    paddle->has_own_frames = !trace_frame_marker(paddle->trace) && trace_count(paddle->trace, ONLY(FRAME));
    paddle->shift_ns = base_ns < 0 ? -base_ns : 0;
    for (size_t i = 0; i < catalog->devices.count; i++)
        if (!array_push(&paddle->units, unit_model_of(catalog, &catalog->devices.items[i])))
            return false;
    paddle_write_head(paddle);
    if (!lane_addresses_assign(&paddle->addresses, ordered_lanes(paddle->ordered), catalog) ||
        !(catalog->processes.count > 2 ? write_by_process(paddle) : walk_ordered(paddle->ordered, write_event, paddle)))
        return false;
    paddle_write_tail(paddle);
    return !paddle->text.failed && output_flush(&paddle->output);
}

static bool write_trace(const struct export_job *job)
{
    struct paddle paddle = {
        .trace = job->trace, .catalog = trace_catalog(job->trace), .ordered = ordered_open(job->trace)};
    output_init(&paddle.output, job->fd, job->name);
    bool ok = paddle.ordered && write_file(&paddle);
    omissions_finish(&paddle.omissions, job, "ranks, free-form arguments, or the names of copies and fills");
    ordered_close(paddle.ordered);
    array_free(&paddle.addresses);
    array_free(&paddle.is_used);
    array_free(&paddle.units);
    map_free(&paddle.drawn_ends);
    buffer_free(&paddle.text);
    buffer_free(&paddle.line);
    sorter_close(paddle.lines);
    return ok;
}

const struct exporter paddle_exporter = {
    .name = "paddle",
    .summary = "PaddlePaddle's profiler JSON, schema 1.0.0",
    .destination = DESTINATION_STREAM,
    .write = write_trace,
};
