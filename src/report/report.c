#include "report/report.h"

#include "analysis/markers.h"
#include "report/advice_text.h"
#include "report/frames_text.h"
#include "report/render.h"

#include <inttypes.h>

bool report_has_table(const struct report *report, const struct table_spec *spec)
{
    for (size_t i = 0; i < report->sections.count; i++)
        if (report->sections.items[i].spec == spec)
            return true;
    return false;
}

bool report_add_table(struct report *report, const struct table_spec *spec)
{
    return report_has_table(report, spec) || array_push(&report->sections, (struct report_section){spec, NULL});
}

// Other tables may find problems, so health opens after them.
static bool open_sections(struct report *report, const struct report_format *format, bool health)
{
    for (size_t i = 0; i < report->sections.count; i++) {
        struct report_section *section = &report->sections.items[i];
        if ((section->spec == &health_table) != health)
            continue;
        bool is_brief = format->for_people && section->spec == &markers_table;
        section->table = table_open(is_brief ? &brief_markers_table : section->spec, report->trace);
        if (!section->table)
            return false;
    }
    return true;
}

bool report_open(struct report *report, const struct report_format *format)
{
    report->is_default = !report->sections.count;
    for (size_t i = 0; report->is_default && i < table_count; i++)
        if (!tables[i]->only_on_request && !tables[i]->takes_a_playback && !report_add_table(report, tables[i]))
            return false;
    if (report->asks_what_if && !report_add_table(report, &what_if_table))
        return false;
    bool has_overview = report->is_default && format->for_people;
    bool explains_frames = format->for_people && report_has_table(report, &frames_table);
    return open_sections(report, format, false) && (!explains_frames || frame_outliers_of(report->trace)) &&
           (!has_overview || overview_measure(report->trace, &report->overview)) && open_sections(report, format, true);
}

void report_close(struct report *report)
{
    for (size_t i = 0; i < report->sections.count; i++)
        table_close(report->sections.items[i].table);
    array_free(&report->sections);
}

bool report_write_json_health(struct trace *trace, struct output *output)
{
    const struct health *health = &trace_catalog(trace)->health;
    struct table *problems = health_table_so_far(trace);
    output_printf(output, "{\"complete\": %s, \"lost_records\": %" PRId64 ", \"problems\": ",
                  health_complete(health) ? "true" : "false", health_lost_records(health));
    bool ok = problems && render_json(output, problems, ALL_ROWS);
    output_char(output, '}');
    table_close(problems);
    return ok;
}

static bool write_json(struct report *report, struct output *output)
{
    output_printf(output, "{\n  \"schema\": %d,\n  \"health\": ", REPORT_SCHEMA_VERSION);
    if (!report_write_json_health(report->trace, output))
        return false;
    for (size_t i = 0; i < report->sections.count; i++) {
        const struct report_section *section = &report->sections.items[i];
        if (section->spec == &health_table)
            continue;
        output_printf(output, ",\n  \"%s\": ", section->spec->name);
        if (!render_json(output, section->table, report->limit))
            return false;
    }
    output_text(output, "\n}\n");
    return true;
}

static bool write_csv(struct report *report, struct output *output)
{
    for (size_t i = 0; i < report->sections.count; i++) {
        const struct report_section *section = &report->sections.items[i];
        if (report->sections.count > 1)
            output_printf(output, "%s# %s\n", i ? "\n" : "", section->spec->name);
        if (!render_csv(output, section->table, section->spec == &health_table ? ALL_ROWS : report->limit))
            return false;
    }
    return true;
}

static bool write_text_section(const struct report *report, const struct report_section *section, struct output *output,
                               const struct terminal *terminal)
{
    output_char(output, '\n');
    terminal_style(output, terminal, STYLE_BOLD);
    bool times_steps = report->is_default && section->spec == &frames_table && report->overview.steps->lead;
    output_text(output, times_steps ? "Step times" : section->spec->title);
    terminal_style(output, terminal, STYLE_PLAIN);
    if (section->spec == &advice_table) {
        output_char(output, '\n');
        advice_text_write(output, terminal, advice_of(report->trace), report->limit);
        return true;
    }
    output_text(output, section->table->row_count ? "\n" : ": none\n");
    if (!section->table->row_count && (section->spec == &markers_table || section->spec == &what_if_table) &&
        section->table->note)
        render_note(output, terminal, section->table->note);
    if (section->spec == &frames_table && section->table->row_count) {
        // In the default report, the first few frames would say less than this does.
        bool written = frames_text_write(output, terminal, report->trace);
        if (!written || report->is_default)
            return written;
        output_char(output, '\n');
    }
    return !section->table->row_count ||
           render_text(output, section->table, report->limit, terminal, report->is_default ? DETAIL_LINE : DETAIL_FULL);
}

static bool repeats_first_screen(const struct report *report, const struct report_section *section)
{
    if (section->spec == &hang_table)
        return report->is_default;
    return report->is_default && section->spec == &frames_table && report->overview.steps->lead &&
           !report->overview.steps->left_out && !frame_outliers_of(report->trace)->slow_count;
}

static bool write_text(struct report *report, struct output *output)
{
    struct terminal terminal = terminal_of(output->fd);
    bool any_events = false;
    overview_write_health(output, &terminal, report->trace);
    if (report->is_default) {
        overview_write_devices(output, &terminal, report->trace, &report->overview);
        overview_write_activity(output, &terminal, report->trace, &report->overview);
    }
    for (size_t i = 0; i < report->sections.count; i++) {
        const struct report_section *section = &report->sections.items[i];
        bool is_short = !section->table->row_count || section->table->row_count < section->spec->least_rows;
        bool is_verdict = report->is_default && section->spec == &advice_table && report->overview.advice->has_work;
        if (section->spec == &health_table || (report->is_default && is_short && !is_verdict) ||
            repeats_first_screen(report, section))
            continue;
        any_events |= section->spec != &devices_table && section->spec != &telemetry_table;
        if (!write_text_section(report, section, output, &terminal))
            return false;
    }
    if (report->is_default && !any_events)
        overview_write_nothing(output, &terminal, report->trace);
    return true;
}

const struct report_format *report_format_find(const char *name)
{
    static const struct report_format formats[] = {
        {"text", true, write_text},
        {"csv", false, write_csv},
        {"json", false, write_json},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    error_set("there is no report format '%s'. Choose text, csv or json; `gpuline export` writes timelines.", name);
    return NULL;
}
