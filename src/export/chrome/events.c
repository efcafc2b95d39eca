#include "dialect/names.h"
#include "export/chrome/chrome.h"
#include "export/walk.h"

#include <math.h>

#define KINDS_INSTANT (ONLY(MARK) | ONLY(ALLOCATION) | ONLY(FRAME) | ONLY(COUNTER) | ONLY(LOSS) | ONLY(OVERDUE))

static const char *category_of(const struct chrome *chrome, const struct event *event)
{
    // Events that came from PyTorch go back under its finer categories.
    static const struct {
        enum event_kind kind;
        const char *category;
    } kept[] = {{EVENT_RANGE, OPERATOR_CATEGORY}, {EVENT_RANGE, PYTHON_CATEGORY}, {EVENT_CALL, "cuda_driver"}};
    if (event_timeless_category(event))
        return event_timeless_category(event);
    struct bytes own = strings_bytes(&chrome->catalog->strings, event_get(event, COL_CATEGORY));
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (kept[i].kind == event->kind && bytes_are(own, kept[i].category))
            return kept[i].category;
    return chrome_category_of_kind(event->kind);
}

void chrome_begin_event(struct chrome *chrome, char phase, struct lane_address address)
{
    struct output *output = &chrome->output;
    if (chrome->has_events)
        output_char(output, ',');
    chrome->has_events = true;
    output_text(output, "\n{\"ph\":\"");
    output_char(output, phase);
    output_text(output, "\",\"pid\":");
    output_integer(output, address.pid);
    output_text(output, ",\"tid\":");
    output_integer(output, address.tid);
}

static void begin_at(struct chrome *chrome, char phase, const struct ordered_event *item, int64_t ns)
{
    chrome_begin_event(chrome, phase, chrome->addresses.items[item->place.lane]);
    output_text(&chrome->output, ",\"ts\":");
    output_fixed(&chrome->output, ns - ordered_base_ns(chrome->ordered), 3);
}

static void put_names(struct chrome *chrome, struct bytes category, struct bytes name)
{
    output_text(&chrome->output, ",\"cat\":");
    json_write_string(&chrome->output, category);
    output_text(&chrome->output, ",\"name\":");
    json_write_string(&chrome->output, name);
}

// Viewers tie an arrow to the slice that is innermost at that moment, so it is written right after its slice.
static void write_arrow_end(struct chrome *chrome, char phase, const struct ordered_event *item, int64_t ns)
{
    begin_at(chrome, phase, item, ns);
    output_text(&chrome->output, ",\"cat\":\"ac2g\",\"name\":\"ac2g\",\"id\":");
    output_unsigned(&chrome->output, chrome_correlation(chrome, &item->event, COL_CORRELATION));
    output_text(&chrome->output, phase == 'f' ? ",\"bp\":\"e\"}" : "}");
}

static void write_arrow(struct chrome *chrome, const struct ordered_event *item)
{
    int64_t launch_ns = item->link.launch_start_ns;
    if (item->link.work_count)
        write_arrow_end(chrome, 's', item, item->start_ns);
    if (launch_ns == VALUE_NULL)
        return;
    // An arrow cannot point back in time, but it may point into the middle of work that seems to start too early.
    if (launch_ns <= item->start_ns)
        write_arrow_end(chrome, 'f', item, item->start_ns);
    else if (launch_ns + 1 < item->start_ns + item->duration_ns)
        write_arrow_end(chrome, 'f', item, launch_ns + 1);
    else
        omit(chrome->omissions, "backward_arrow", 1,
             "Work that seems to end before its launch has no arrow. args.correlation still ties the two.");
}

static char phase_of(const struct ordered_event *item)
{
    if (item->event.kind == EVENT_STACK_SAMPLE)
        return 'P';
    return item->duration_ns == 0 && (KIND_BIT(item->event.kind) & KINDS_INSTANT) ? 'i' : 'X';
}

static void write_slice(struct chrome *chrome, const struct ordered_event *item, struct bytes name)
{
    struct output *output = &chrome->output;
    const char *category = category_of(chrome, &item->event);
    char phase = phase_of(item);
    begin_at(chrome, phase, item, item->start_ns);
    if (phase == 'i') {
        output_text(output, ",\"s\":\"t\"");
    } else if (phase == 'X' || item->duration_ns) {
        output_text(output, ",\"dur\":");
        output_fixed(output, item->duration_ns, 3);
    }
    put_names(chrome, bytes_of(category), name);
    if (event_get(&item->event, COL_STACK)) {
        output_text(output, ",\"sf\":");
        output_integer(output, event_get(&item->event, COL_STACK));
    }
    output_text(output, ",\"args\":");
    chrome_write_args(chrome, &item->event, name, category);
    output_char(output, '}');
    write_arrow(chrome, item);
}

static void write_flow(struct chrome *chrome, const struct ordered_event *item, struct bytes name)
{
    int64_t step = event_get(&item->event, COL_DETAIL), id = event_get(&item->event, COL_ID);
    begin_at(chrome, step == FLOW_START ? 's' : step == FLOW_END ? 'f' : 't', item, item->start_ns);
    put_names(chrome, strings_bytes(&chrome->catalog->strings, event_get(&item->event, COL_CATEGORY)), name);
    output_text(&chrome->output, ",\"id\":");
    output_unsigned(&chrome->output, id == VALUE_NULL ? 0 : (uint64_t)id);
    output_text(&chrome->output, step == FLOW_END ? ",\"bp\":\"e\"}" : "}");
}

static void write_sample(struct chrome *chrome, const struct ordered_event *item, struct bytes name)
{
    int64_t value = event_get(&item->event, COL_VALUE);
    if (value == VALUE_NULL || !isfinite(value_to_real(value))) {
        omit(chrome->omissions, "sample_not_finite", 1,
             "JSON has no number for a sample that is infinite or NaN, so it is left out.");
        return;
    }
    begin_at(chrome, 'C', item, item->start_ns);
    put_names(chrome, bytes_of(chrome_category_of_kind(EVENT_SAMPLE)), name);
    output_text(&chrome->output, ",\"args\":{\"value\":");
    json_write_real(&chrome->output, value_to_real(value));
    output_text(&chrome->output, "}}");
}

static bool write_event(void *context, const struct ordered_event *item)
{
    struct chrome *chrome = context;
    const struct event *event = &item->event;
    struct bytes name = names_bytes(trace_names(chrome->trace), event_get(event, COL_NAME));
    bool is_point = event->kind == EVENT_FLOW || event->kind == EVENT_SAMPLE;
    if (is_point && event->args.size)
        omit(chrome->omissions, "point_arguments", 1,
             "The format has no place for the arguments of a flow or a sample.");
    if (event->kind == EVENT_FLOW)
        write_flow(chrome, item, name);
    else if (event->kind == EVENT_SAMPLE)
        write_sample(chrome, item, name);
    else
        write_slice(chrome, item, name);
    return !chrome->output.failure || output_flush(&chrome->output);
}

static bool write_trace(const struct export_job *job)
{
    struct chrome chrome = {
        .trace = job->trace,
        .catalog = trace_catalog(job->trace),
        .omissions = job->omissions,
        .ordered = ordered_open_whole(job->trace),
    };
    output_init(&chrome.output, job->fd, job->name);
    bool ok = chrome.ordered && chrome_learn_own_keys(&chrome) &&
              lane_addresses_assign(&chrome.addresses, ordered_lanes(chrome.ordered), chrome.catalog) &&
              chrome_write_head(&chrome) && walk_ordered(chrome.ordered, write_event, &chrome);
    if (ok)
        output_text(&chrome.output, "\n]}\n");
    ok = ok && output_flush(&chrome.output);
    ordered_close(chrome.ordered);
    array_free(&chrome.addresses);
    strings_free(&chrome.own_keys);
    return ok;
}

const struct exporter chrome_exporter = {
    .name = "chrome",
    .summary = "Chrome trace JSON, for ui.perfetto.dev, chrome://tracing and PyTorch's tools",
    .extension = ".json",
    .destination = DESTINATION_STREAM,
    .marks_critical_path = true,
    .write = write_trace,
};
