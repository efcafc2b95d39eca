#include "report/pulse_text.h"

#include "analysis/tables.h"
#include "analysis/telemetry.h"
#include "base/units.h"
#include "report/frames_text.h"
#include "report/overview.h"
#include "report/render.h"
#include "report/standstill_text.h"

#include <inttypes.h>
#include <math.h>

// With no finished work for this long, it is worth saying where the threads are.
#define QUIET_NS INT64_C(1000000000)

struct page {
    struct paragraph line;
    const struct pulse *pulse;
    struct trace *trace;
    struct span part;
};

static bool is_quiet(const struct pulse *pulse)
{
    return vitals_quiet_ns(&pulse->vitals) >= QUIET_NS;
}

static void append_quiet(struct buffer *text, const struct pulse *pulse)
{
    buffer_printf(text, "No device work has finished %s %s", pulse->has_work ? "for" : "yet, after",
                  units_long_duration(vitals_quiet_ns(&pulse->vitals)).text);
}

// Not what readers derive from events, since the edges of a glimpse would look like faults.
static void write_problems(struct paragraph *line, const struct pulse *pulse)
{
    const struct health *health = &trace_catalog(pulse->trace)->health;
    for (size_t i = 0; i < health->problems.count; i++) {
        const struct problem *problem = &health->problems.items[i];
        if (problem->severity != SEVERITY_NOTE &&
            (!problem_is_derived(problem) || problem_is(problem, PROBLEM_PROCESS_KILLED)))
            overview_write_problem(line, problem);
    }
}

static const char *state_of(const struct pulse *pulse, const struct pulse_view *view)
{
    return view->state ? view->state : pulse->vitals.capture != CAPTURE_ON ? "paused" : "running";
}

static void append_name(struct buffer *text, const struct pulse_view *view)
{
    buffer_append_text(text, view->name);
    if (view->age_ns)
        buffer_printf(text, " (%s ago)", units_long_duration(view->age_ns).text);
}

static void append_programs(struct buffer *text, const struct catalog *catalog)
{
    if (catalog->processes.count < 2)
        return;
    const struct process *first = &catalog->processes.items[1];
    struct bytes name = catalog_bytes(catalog, first->name);
    buffer_append_text(text, name.size ? "  " : " ");
    buffer_append(text, name.data, name.size);
    if (first->pid != VALUE_NULL)
        buffer_printf(text, " (pid %" PRId64 ")", first->pid);
    if (catalog->processes.count > 2)
        buffer_printf(text, " and %zu more", catalog->processes.count - 2);
}

static void write_heading(struct page *page, const struct pulse_view *view)
{
    const struct vitals *vitals = &page->pulse->vitals;
    struct buffer *text = &page->line.text;
    append_name(text, view);
    paragraph_write(&page->line, STYLE_BOLD);
    append_programs(text, trace_catalog(page->trace));
    buffer_printf(text, "  %s, at %s", state_of(page->pulse, view),
                  units_long_duration(vitals->now_ns - vitals->start_ns).text);
    int64_t length_ns = span_length(page->part), age_ns = vitals->now_ns - page->part.end_ns;
    if (page->pulse->has_work && length_ns && age_ns < QUIET_NS)
        buffer_printf(text, "; figures of the last %s", units_duration(length_ns).text);
    else if (page->pulse->has_work && length_ns)
        buffer_printf(text, "; figures of %s, up to %s before that", units_duration(length_ns).text,
                      units_long_duration(age_ns).text);
    paragraph_end(&page->line);
}

static const char *step_word(struct trace *trace)
{
    return trace_count(trace, ONLY(RENDER_PASS)) ? "frame" : "step";
}

static void write_steps(struct page *page)
{
    const struct pulse *pulse = page->pulse;
    for (size_t i = 0; pulse->steps && i < pulse->steps->kept_count; i++) {
        steps_text_append_kind(&page->line.text, page->trace, pulse->steps, i);
        paragraph_end(&page->line);
    }
    if (!pulse->period.count)
        return;
    const char *word = step_word(page->trace);
    buffer_printf(&page->line.text, "%s time %s ", word, units_duration(pulse->period.median_ns).text);
    if (pulse->period.count == 1)
        buffer_printf(&page->line.text, "(the last whole %s)", word);
    else
        buffer_printf(&page->line.text, "(median of %" PRId64 " %ss)", pulse->period.count, word);
    paragraph_end(&page->line);
}

static bool write_devices(struct page *page)
{
    const struct idle *idle = idle_of(page->trace);
    if (!idle)
        return false;
    static const struct advice no_advice;
    static const struct step_kinds no_steps;
    struct overview overview = {idle->breakdown, idle, &no_advice, .steps = &no_steps};
    overview_write_devices(page->line.output, page->line.terminal, page->trace, &overview);
    return true;
}

static void append_reading(struct buffer *text, const struct latest_reading *reading)
{
    if (!isnan(reading->clock_hz))
        buffer_printf(text, "  %s", units_frequency(reading->clock_hz).text);
    if (!isnan(reading->power_watts))
        buffer_printf(text, "  %.0f W", reading->power_watts);
    if (!isnan(reading->power_watts) && !isnan(reading->power_limit_watts))
        buffer_printf(text, " of %.0f", reading->power_limit_watts);
    if (!isnan(reading->temperature_celsius))
        buffer_printf(text, "  %.0f °C", reading->temperature_celsius);
    if (!isnan(reading->memory_used_bytes))
        buffer_printf(text, "  memory %s", units_bytes(reading->memory_used_bytes).text);
    if (!isnan(reading->memory_used_bytes) && !isnan(reading->memory_total_bytes))
        buffer_printf(text, " of %s", units_bytes(reading->memory_total_bytes).text);
}

static bool write_telemetry(struct page *page)
{
    const struct latest_readings *readings = latest_readings_of(page->trace);
    for (size_t i = 0; readings && i < readings->devices.count; i++) {
        const struct latest_reading *reading = &readings->devices.items[i];
        overview_append_device(&page->line.text, page->trace, reading->device, readings->devices.count > 1);
        paragraph_write(&page->line, STYLE_BOLD);
        append_reading(&page->line.text, reading);
        paragraph_write(&page->line, STYLE_PLAIN);
        if (reading->reason && strcmp(reading->reason, "none") != 0) {
            buffer_printf(&page->line.text, "  throttled: %s", reading->reason);
            paragraph_write(&page->line, STYLE_WARNING);
        }
        paragraph_end(&page->line);
    }
    return readings != NULL;
}

static bool write_quiet(struct page *page)
{
    const struct standstill *standstill = standstill_of(page->trace);
    if (!standstill)
        return false;
    output_char(page->line.output, '\n');
    append_quiet(&page->line.text, page->pulse);
    buffer_append_text(&page->line.text, ".");
    paragraph_write(&page->line, STYLE_WARNING);
    paragraph_end(&page->line);
    standstill_text_write(page->line.output, page->line.terminal, page->trace, standstill, true);
    return true;
}

static bool write_tables(struct page *page, uint64_t rows)
{
    static const struct table_spec *const shown[] = {&kernels_table, &passes_table, &call_sites_table, &blame_table};
    bool ok = true;
    for (size_t i = 0; ok && rows && i < COUNT_OF(shown); i++) {
        struct table *table = table_open(shown[i], page->trace);
        if (table && table->row_count) {
            table->note = NULL;
            output_char(page->line.output, '\n');
            ok = render_text(page->line.output, table, rows, page->line.terminal, DETAIL_LEAST);
        }
        ok = ok && table;
        table_close(table);
    }
    return ok;
}

static bool write_one_line(struct page *page, const struct pulse_view *view)
{
    const struct pulse *pulse = page->pulse;
    const struct breakdown *breakdown = breakdown_of(page->trace);
    struct buffer *text = &page->line.text;
    append_name(text, view);
    buffer_printf(text, "  %s", state_of(pulse, view));
    for (size_t i = 0; breakdown && !is_quiet(pulse) && i < breakdown->devices.count; i++) {
        const struct device_time *time = &breakdown->devices.items[i];
        if (device_span_ns(time))
            buffer_printf(text, "%s %3.0f%%", i ? "" : "  busy",
                          100.0 * (double)time->busy_ns / (double)device_span_ns(time));
    }
    int64_t step_ns = pulse->steps ? pulse->steps->commonest.median_ns : pulse->period.median_ns;
    if (is_quiet(pulse)) {
        buffer_append_text(text, "  ");
        append_quiet(text, pulse);
    } else if (step_ns) {
        buffer_printf(text, "  %s time %s", step_word(page->trace), units_duration(step_ns).text);
    }
    if (pulse->vitals.lost_records)
        buffer_printf(text, "  %" PRId64 " lost", pulse->vitals.lost_records);
    terminal_write(page->line.output, buffer_bytes(text), page->line.terminal->width);
    output_char(page->line.output, '\n');
    buffer_free(text);
    return breakdown != NULL;
}

bool pulse_text_write(struct output *output, const struct terminal *terminal, const struct pulse *pulse,
                      const struct pulse_view *view)
{
    struct page page = {{output, terminal, .indent = 4}, pulse, pulse->trace, trace_part(pulse->trace)};
    if (view->table_rows == PULSE_IN_ONE_LINE)
        return write_one_line(&page, view);
    bool has_figures = pulse->has_work && span_length(page.part);
    write_heading(&page, view);
    write_problems(&page.line, pulse);
    write_steps(&page);
    if (!pulse->has_work && !is_quiet(pulse)) {
        buffer_append_text(&page.line.text, "No device work has finished yet.");
        paragraph_end(&page.line);
    }
    return (!has_figures || write_devices(&page)) && write_telemetry(&page) &&
           (!is_quiet(pulse) || write_quiet(&page)) &&
           (!has_figures || write_tables(&page, (uint64_t)view->table_rows));
}

bool pulse_text_write_stall(struct output *output, const struct terminal *terminal, const struct pulse *pulse)
{
    const struct standstill *standstill = standstill_of(pulse->trace);
    write_problems(&(struct paragraph){output, terminal, .indent = 4}, pulse);
    if (standstill)
        standstill_text_write(output, terminal, pulse->trace, standstill, false);
    return standstill != NULL;
}
