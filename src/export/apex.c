// NVIDIA APEX's kernel-timing capture: all names, then each frame's kernels in order of launch, and its two totals.
#include "base/output.h"
#include "export/omissions.h"
#include "export/walk.h"
#include "timeline/sorter.h"

enum operation {
    OP_NAME,
    OP_BEGIN,
    OP_END,
};

enum {
    ID_FRAME,
    ID_SUMMARY,
    ID_FIRST_KERNEL,
};

// In the file's unit. With ID_FRAME it is the beginning of a frame.
struct pair {
    uint64_t begin, end, id;
};

struct frame {
    bool exists, has_kernels;
    uint64_t begin, end, sum;
};

struct apex {
    struct trace *trace;
    int64_t base_ns, unit_ns, rounded;
    ARRAY(uint32_t) ids; // by demangled name
    uint32_t next_id;
    int64_t framed_process; // the file has one series of frames: that of the first process to begin one
    struct sorter *pairs;   // by launch
    struct frame frame;     // the one being written
    struct omissions omissions;
    struct output output;
};

static void put_u32(struct apex *apex, uint32_t value)
{
    output_write(&apex->output, &value, sizeof value);
}

// Readers stop at a NUL, and take any other byte.
static void write_name(struct apex *apex, struct bytes name, uint32_t id)
{
    if (name.size && memchr(name.data, 0, name.size))
        name = omissions_name(&apex->omissions, name);
    put_u32(apex, OP_NAME);
    put_u32(apex, (uint32_t)name.size + 1);
    output_bytes(&apex->output, name);
    output_char(&apex->output, 0);
    put_u32(apex, id);
}

static void write_pair(struct apex *apex, struct pair pair)
{
    for (uint32_t operation = OP_BEGIN; operation <= OP_END; operation++) {
        put_u32(apex, operation);
        output_write(&apex->output, operation == OP_BEGIN ? &pair.begin : &pair.end, sizeof pair.begin);
        put_u32(apex, (uint32_t)pair.id);
    }
}

static uint64_t in_units(const struct apex *apex, int64_t ns)
{
    return ((uint64_t)ns - (uint64_t)apex->base_ns) / (uint64_t)apex->unit_ns;
}

static bool add_frame(struct apex *apex, const struct ordered_event *item)
{
    uint32_t process = trace_catalog(apex->trace)->tracks.items[event_get(&item->event, COL_TRACK)].process;
    if (apex->framed_process == VALUE_NULL)
        apex->framed_process = process;
    struct pair pair = {in_units(apex, item->start_ns), 0, ID_FRAME};
    return process != apex->framed_process ||
           sorter_add(apex->pairs, (struct sort_key){item->start_ns, 0, 0}, &pair, sizeof pair);
}

static bool add_kernel(struct apex *apex, const struct ordered_event *item)
{
    struct names *names = trace_names(apex->trace);
    uint32_t name = names_demangled(names, event_get(&item->event, COL_NAME));
    if (!array_cover(&apex->ids, name))
        return false;
    if (!apex->ids.items[name]) {
        apex->ids.items[name] = apex->next_id++;
        write_name(apex, strings_bytes(names->strings, name), apex->ids.items[name]);
    }
    struct pair pair = {in_units(apex, item->start_ns), in_units(apex, item->start_ns + item->duration_ns),
                        apex->ids.items[name]};
    apex->rounded += item->duration_ns % apex->unit_ns != 0;
    int64_t launch_ns = item->link.launch_start_ns == VALUE_NULL ? item->start_ns : item->link.launch_start_ns;
    return sorter_add(apex->pairs, (struct sort_key){launch_ns, 1, 0}, &pair, sizeof pair);
}

static bool add_event(void *context, const struct ordered_event *item)
{
    struct apex *apex = context;
    if (!omissions_admit(&apex->omissions, &item->event, ONLY(KERNEL) | ONLY(FRAME)))
        return true;
    return item->event.kind == EVENT_FRAME ? add_frame(apex, item) : add_kernel(apex, item);
}

static void end_frame(struct apex *apex)
{
    const struct frame *frame = &apex->frame;
    if (!frame->exists)
        return;
    write_pair(apex, (struct pair){frame->begin, frame->end, ID_FRAME});
    write_pair(apex, (struct pair){frame->begin, frame->begin + frame->sum, ID_SUMMARY});
}

static bool continue_frame(void *context, const struct sort_record *record)
{
    struct apex *apex = context;
    struct frame *frame = &apex->frame;
    struct pair pair = *(const struct pair *)record->payload;
    if (pair.id == ID_FRAME) {
        end_frame(apex);
        *frame = (struct frame){.exists = true, .begin = pair.begin, .end = pair.begin};
        return true;
    }
    if (!frame->has_kernels)
        *frame = (struct frame){.exists = true, .has_kernels = true, .begin = pair.begin};
    frame->begin = pair.begin < frame->begin ? pair.begin : frame->begin;
    frame->end = pair.end > frame->end ? pair.end : frame->end;
    frame->sum += pair.end - pair.begin;
    write_pair(apex, pair);
    return true;
}

static bool write_trace(const struct export_job *job)
{
    struct ordered *ordered = ordered_open(job->trace);
    if (!ordered)
        return false;
    int64_t unit_ns = trace_time_unit_ns(job->trace);
    struct apex apex = {
        .trace = job->trace,
        .base_ns = ordered_base_ns(ordered),
        .unit_ns = unit_ns ? unit_ns : 1,
        .next_id = ID_FIRST_KERNEL,
        .framed_process = VALUE_NULL,
        .pairs = sorter_open(),
    };
    output_init(&apex.output, job->fd, job->name);
    write_name(&apex, bytes_of("Frame"), ID_FRAME);
    write_name(&apex, bytes_of("Summary of elapsed time"), ID_SUMMARY);
    bool ok = apex.pairs && walk_ordered(ordered, add_event, &apex);
    ordered_close(ordered);
    ok = ok && sorter_visit(apex.pairs, continue_frame, &apex);
    if (ok)
        end_frame(&apex);
    ok = ok && output_flush(&apex.output);
    omissions_finish(&apex.omissions, job, "devices, streams, launch sizes or arguments");
    omit(job->omissions, "rounded", apex.rounded,
         "A kernel's times were rounded down to the unit. --time-unit ns keeps them whole.");
    sorter_close(apex.pairs);
    array_free(&apex.ids);
    return ok;
}

const struct exporter apex_exporter = {
    .name = "apex",
    .summary = "An NVIDIA APEX capture: kernels by frame, in the unit of --time-unit",
    .destination = DESTINATION_STREAM,
    .binary = true,
    .write = write_trace,
};
