#include "report/overview.h"

#include "analysis/markers.h"
#include "base/units.h"
#include "report/advice_text.h"
#include "report/frames_text.h"
#include "report/hang_text.h"
#include "report/render.h"
#include "timeline/work/work.h"

#include <inttypes.h>

#define TOP_COUNTER_ROWS 20
#define TOP_ROWS 8
#define TOP_ADVICE 3
#define ACTIVITY_WIDTH_MOST 80
#define QUICK_EVENTS 12000000
#define START_UP_SHARE_DIVISOR 100
#define DEVICES_SHOWN 16
#define LABEL_WIDTH_MOST 40
#define LABEL_WIDTH_LEAST 12
#define BAR_WIDTH 20
#define BAR_WIDTH_LEAST 10
// The most that a device's line takes beside its label and bar: "  busy 100% of 3.60 ms  " and "  idle 2.00 ms".
#define FIGURES_WIDTH 38

static void describe_trace(struct buffer *text, struct trace *trace)
{
    const struct catalog *catalog = trace_catalog(trace);
    struct trace_files files = trace_files(trace);
    struct span part = trace_part(trace);
    size_t processes = catalog->processes.count - 1;
    int64_t origin_ns = trace_origin(trace), length_ns = catalog->end_ns > origin_ns ? catalog->end_ns - origin_ns : 0;
    buffer_printf(text, "gpuline: %s", files.first_name);
    if (files.count > 1)
        buffer_printf(text, " and %zu more", files.count - 1);
    buffer_printf(text, " (%s), %zu process%s, ", units_bytes((double)files.size).text, processes,
                  processes == 1 ? "" : "es");
    if (part.end_ns - part.start_ns != length_ns)
        buffer_printf(text, "%s to %s of ", units_duration(part.start_ns - origin_ns).text,
                      units_duration(part.end_ns - origin_ns).text);
    buffer_printf(text, "%s,", units_duration(length_ns).text);
}

void overview_write_problem(struct paragraph *line, const struct problem *problem)
{
    if (problem->severity == SEVERITY_LOST)
        buffer_printf(&line->text, "  lost %" PRId64 ":", problem->count);
    else if (problem->count > 1)
        buffer_printf(&line->text, "  %s (%" PRId64 " times):", problem->severity == SEVERITY_NOTE ? "note" : "problem",
                      problem->count);
    else
        buffer_printf(&line->text, "  %s:", problem->severity == SEVERITY_NOTE ? "note" : "problem");
    paragraph_write(line, problem->severity == SEVERITY_NOTE ? STYLE_FAINT : STYLE_WARNING);
    buffer_printf(&line->text, " %s", problem->message);
    paragraph_end(line);
}

void overview_write_health(struct output *output, const struct terminal *terminal, struct trace *trace)
{
    const struct health *health = &trace_catalog(trace)->health;
    struct paragraph line = {.output = output, .terminal = terminal, .indent = 4};
    int64_t lost = health_lost_records(health);
    const struct hang *hang = health_has(health, PROBLEM_HANG) ? hang_of(trace) : NULL;
    if (hang)
        hang_text_write(output, terminal, trace, hang);
    describe_trace(&line.text, trace);
    paragraph_write(&line, STYLE_PLAIN);
    buffer_append_text(&line.text, health_complete(health) ? " complete" : " incomplete");
    if (lost)
        buffer_printf(&line.text, ": %" PRId64 " record%s lost", lost, lost == 1 ? "" : "s");
    paragraph_write(&line, health_complete(health) ? STYLE_GOOD : STYLE_BAD);
    paragraph_end(&line);
    for (int severity = SEVERITY_LOST; severity >= SEVERITY_NOTE; severity--)
        for (size_t i = 0; i < health->problems.count; i++)
            if ((int)health->problems.items[i].severity == severity &&
                !(hang && problem_is(&health->problems.items[i], PROBLEM_HANG)))
                overview_write_problem(&line, &health->problems.items[i]);
}

// Rank and number come first, so that a label that is cut still tells its device from the others.
void overview_append_device(struct buffer *label, struct trace *trace, uint32_t id, bool has_others)
{
    const struct device *device = &trace_catalog(trace)->devices.items[id];
    struct bytes name = catalog_bytes(trace_catalog(trace), device->name);
    if (device->rank != VALUE_NULL)
        buffer_printf(label, "rank %" PRId64 " ", device->rank);
    if (device->number != VALUE_NULL && has_others)
        buffer_printf(label, "[%" PRId64 "] ", device->number);
    name = name.size ? name : bytes_of("Device");
    buffer_append(label, name.data, name.size);
}

static struct bytes device_label(struct buffer *label, struct trace *trace, const struct breakdown *breakdown,
                                 size_t index)
{
    label->size = 0;
    overview_append_device(label, trace, breakdown->devices.items[index].id, breakdown->devices.count > 1);
    return buffer_bytes(label);
}

static void write_label(struct paragraph *line, struct bytes label, size_t width)
{
    terminal_style(line->output, line->terminal, STYLE_BOLD);
    size_t used = terminal_write(line->output, label, width);
    terminal_style(line->output, line->terminal, STYLE_PLAIN);
    output_repeat(line->output, ' ', width - used);
    line->column = width;
    line->indent = width + 2;
}

static void append_bar(struct buffer *text, double share, size_t width)
{
    static const char *const cells[] = {"░", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    size_t eighths = (size_t)(share * 8 * (double)width + 0.5);
    buffer_append_text(text, "  ");
    for (size_t i = 0; i < width; i++) {
        size_t filled = eighths < 8 ? eighths : 8;
        buffer_append_text(text, cells[filled]);
        eighths -= filled;
    }
}

// The steps' time before the first work and after the last counts too.
static void write_busy(struct paragraph *line, const struct device_time *time, struct device_idle idle, bool aligned)
{
    int64_t after_ns = time->steps.end_ns > time->span.end_ns ? time->steps.end_ns - time->span.end_ns : 0;
    int64_t span_ns = idle_lead_in_ns(&idle) + device_span_ns(time) + after_ns;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        idle.total_ns[cause] += idle.lead_in_ns[cause];
    idle.total_ns[CAUSE_HOST] += after_ns;
    double share = span_ns ? (double)time->busy_ns / (double)span_ns : 0;
    struct figure span = units_duration(span_ns);
    size_t taken = line->column + FIGURES_WIDTH, span_width = terminal_measure(bytes_of(span.text));
    size_t room = line->terminal->width > taken ? line->terminal->width - taken : 0;
    int padding = aligned && span_width < 7 ? 7 - (int)span_width : 0;
    buffer_printf(&line->text, "  busy %*.0f%% of %*s%s", aligned ? 3 : 0, 100 * share, padding, "", span.text);
    if (room >= BAR_WIDTH_LEAST)
        append_bar(&line->text, share, room < BAR_WIDTH ? room : BAR_WIDTH);
    buffer_printf(&line->text, "  idle %s", units_duration(span_ns - time->busy_ns).text);
    idle_text_append_causes(&line->text, &idle);
    paragraph_end(line);
}

static void write_start_up(struct paragraph *line, const struct overview *overview)
{
    const struct start_up *start_up = &overview->start_up;
    buffer_printf(&line->text, "  %s before the first %s", units_duration(start_up->duration_ns).text,
                  overview->breakdown->first_step_ns < overview->breakdown->first_kernel_ns ? "step" : "kernel");
    if (start_up->compiling_ns)
        buffer_printf(&line->text, ": compiling %s", units_duration(start_up->compiling_ns).text);
    paragraph_end(line);
}

static size_t label_width(struct trace *trace, const struct terminal *terminal, const struct breakdown *breakdown,
                          size_t shown)
{
    struct buffer label = {0};
    size_t width = strlen("Start-up");
    for (size_t i = 0; i < shown; i++)
        width = most_of(width, terminal_measure(device_label(&label, trace, breakdown, i)));
    while (width > LABEL_WIDTH_MOST ||
           (width > LABEL_WIDTH_LEAST && width + FIGURES_WIDTH + BAR_WIDTH_LEAST > terminal->width))
        width--;
    buffer_free(&label);
    return width;
}

void overview_write_devices(struct output *output, const struct terminal *terminal, struct trace *trace,
                            const struct overview *overview)
{
    const struct breakdown *breakdown = overview->breakdown;
    size_t shown = least_of(breakdown->devices.count, DEVICES_SHOWN);
    if (!shown)
        return;
    struct paragraph line = {.output = output, .terminal = terminal};
    struct buffer label = {0};
    size_t width = label_width(trace, terminal, breakdown, shown);
    output_char(output, '\n');
    // A profiler takes a moment to begin its first step.
    int64_t least_ns = overview->steps->lead ? span_length(trace_part(trace)) / START_UP_SHARE_DIVISOR : 0;
    if (overview->start_up.duration_ns > least_ns && trace_part(trace).start_ns == trace_origin(trace)) {
        write_label(&line, bytes_of("Start-up"), width);
        write_start_up(&line, overview);
    }
    for (size_t i = 0; overview->steps->lead && i < overview->steps->kept_count; i++) {
        write_label(&line, bytes_of(i ? "" : "Steps"), width);
        buffer_append_text(&line.text, "  ");
        steps_text_append_kind(&line.text, trace, overview->steps, i);
        paragraph_end(&line);
    }
    for (size_t i = 0; i < shown; i++) {
        write_label(&line, device_label(&label, trace, breakdown, i), width);
        write_busy(&line, &breakdown->devices.items[i], overview->idle->devices.items[i], shown > 1);
    }
    if (shown < breakdown->devices.count) {
        buffer_printf(&line.text, "… %zu more, in --table breakdown", breakdown->devices.count - shown);
        paragraph_end(&line);
    }
    if (overview->advice->may_lack_work) {
        buffer_append_text(&line.text, "Busy time counts only the work that was recorded and timed.");
        paragraph_write(&line, STYLE_WARNING);
        paragraph_end(&line);
    }
    buffer_free(&label);
}

void overview_write_activity(struct output *output, const struct terminal *terminal, struct trace *trace,
                             const struct overview *overview)
{
    const struct breakdown *breakdown = overview->breakdown;
    struct span part = trace_part(trace);
    struct figure from = units_duration(part.start_ns - trace_origin(trace)),
                  to = units_duration(part.end_ns - trace_origin(trace));
    size_t shown = least_of(breakdown->devices.count, DEVICES_SHOWN);
    size_t width = label_width(trace, terminal, breakdown, shown);
    size_t axis_width = terminal_measure(bytes_of(from.text)) + terminal_measure(bytes_of(to.text));
    size_t cells = terminal->width > width + 2 ? least_of(terminal->width - width - 2, ACTIVITY_WIDTH_MOST) : 0;
    if (!shown || cells <= axis_width)
        return;
    struct paragraph line = {.output = output, .terminal = terminal};
    struct buffer label = {0};
    output_char(output, '\n');
    write_label(&line, bytes_of("Activity"), width);
    buffer_printf(&line.text, "  %s%*s%s", from.text, (int)(cells - axis_width), "", to.text);
    paragraph_end(&line);
    for (size_t i = 0; i < shown; i++) {
        write_label(&line, device_label(&label, trace, breakdown, i), width);
        buffer_append_text(&line.text, "  ");
        idle_text_append_activity(&line.text, &overview->idle->devices.items[i], part, cells);
        paragraph_end(&line);
    }
    buffer_free(&label);
}

static const char *why_nothing(struct trace *trace)
{
    const struct catalog *catalog = trace_catalog(trace);
    if (trace_is_filtered(trace) && trace_count(trace, KINDS_ALL))
        return "no event passes --start, --end and --kernel.";
    if (health_may_hide_work(&catalog->health))
        return "what the program did is missing, as said above.";
    return catalog_is_imported(catalog) || catalog->health.problems.count || trace_count(trace, KINDS_ALL)
               ? "the trace holds no kernels, copies, calls or markers."
               : "the trace holds no kernels, copies, calls or markers. No process used a GPU API.";
}

void overview_write_nothing(struct output *output, const struct terminal *terminal, struct trace *trace)
{
    struct paragraph line = {.output = output, .terminal = terminal};
    output_char(output, '\n');
    buffer_printf(&line.text, "Nothing to show: %s", why_nothing(trace));
    paragraph_end(&line);
}

bool overview_measure(struct trace *trace, struct overview *overview)
{
    overview->breakdown = breakdown_of(trace);
    overview->idle = overview->breakdown ? idle_of(trace) : NULL;
    overview->advice = overview->idle ? advice_of(trace) : NULL;
    overview->steps = overview->advice ? step_kinds_of(trace) : NULL;
    return overview->steps && start_up_measure(trace, &overview->start_up) && work_table_of(trace) && hang_of(trace);
}

// Kernels and render passes say most. Where there are none, the other tables stand in.
static const struct table_spec *const leading[] = {&kernels_table, &passes_table, &transfers_table,
                                                   &brief_markers_table, &api_table};

static bool open_leading(struct trace *trace, struct table **opened)
{
    for (size_t i = 0; i < COUNT_OF(leading); i++) {
        opened[i] = table_open(leading[i], trace);
        if (!opened[i] || (i == 1 && (opened[0]->row_count || opened[1]->row_count)))
            return opened[i] != NULL;
    }
    return true;
}

static bool write_leading(struct output *output, const struct terminal *terminal, struct trace *trace,
                          struct table **opened)
{
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(leading) && opened[i]; i++) {
        if (!opened[i]->row_count)
            continue;
        any = true;
        output_char(output, '\n');
        if (!render_text(output, opened[i], TOP_ROWS, terminal, DETAIL_LEAST))
            return false;
    }
    if (!any)
        overview_write_nothing(output, terminal, trace);
    return true;
}

static void write_frames(struct output *output, const struct terminal *terminal, const struct frame_times *times)
{
    if (!times->statistics.calls || times->are_steps)
        return;
    struct paragraph line = {.output = output, .terminal = terminal, .indent = 4};
    output_char(output, '\n');
    frames_text_append_times(&line.text, times);
    paragraph_end(&line);
}

static bool write_counters(struct output *output, const struct terminal *terminal, struct trace *trace)
{
    struct table *table = table_open(&kernel_counters_table, trace);
    if (table && table->row_count)
        output_char(output, '\n');
    bool ok = table && (!table->row_count || render_text(output, table, TOP_COUNTER_ROWS, terminal, DETAIL_LEAST));
    table_close(table);
    return ok;
}

// The command is for pasting, so it never wraps, and the name is quoted for a shell.
static void write_timeline_hint(struct output *output, const struct trace *trace)
{
    const char *name = trace_files(trace).first_name;
    bool plain = !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_")];
    struct buffer word = {0};
    buffer_printf(&word, "%s%s", plain ? "" : "'", *name == '-' ? "./" : "");
    for (; *name; name++)
        buffer_append(&word, *name == '\'' ? "'\\''" : name, *name == '\'' ? 4 : 1);
    buffer_append_text(&word, plain ? "" : "'");
    output_text(output, "\nTimeline: gpuline view ");
    terminal_write(output, buffer_bytes(&word), SIZE_MAX);
    output_char(output, '\n');
    buffer_free(&word);
}

bool overview_print(struct trace *trace, int fd)
{
    struct terminal terminal = terminal_of(fd);
    struct table *opened[COUNT_OF(leading)] = {0};
    struct overview overview;
    struct output output;
    const struct frame_times *frames = frame_times_of(trace);
    bool ok = frames && open_leading(trace, opened) && overview_measure(trace, &overview);
    trace_progress(trace, NULL, 0, 0);
    if (ok) {
        output_init(&output, fd, "the summary");
        overview_write_health(&output, &terminal, trace);
        overview_write_devices(&output, &terminal, trace, &overview);
        write_frames(&output, &terminal, frames);
        ok = write_leading(&output, &terminal, trace, opened) && write_counters(&output, &terminal, trace);
        if (overview.advice->has_work) {
            output_char(&output, '\n');
            advice_text_write(&output, &terminal, overview.advice, TOP_ADVICE);
        }
        if (trace_count(trace, KINDS_ALL))
            write_timeline_hint(&output, trace);
        ok = output_flush(&output) && ok;
    }
    for (size_t i = 0; i < COUNT_OF(leading); i++)
        table_close(opened[i]);
    return ok;
}

bool overview_print_brief(struct trace *trace, int fd)
{
    struct terminal terminal = terminal_of(fd);
    struct output output;
    if (!hang_of(trace))
        return false;
    output_init(&output, fd, "the summary");
    overview_write_health(&output, &terminal, trace);
    struct paragraph line = {.output = &output, .terminal = &terminal};
    buffer_printf(&line.text, "It holds %" PRIu64 " events. For the summary: gpuline report %s",
                  trace_count(trace, KINDS_ALL), trace_files(trace).first_name);
    paragraph_end(&line);
    return output_flush(&output);
}

bool overview_is_quick(const struct trace *trace)
{
    return trace_count(trace, KINDS_ALL) <= QUICK_EVENTS;
}
