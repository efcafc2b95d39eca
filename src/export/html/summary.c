// The page's one piece of JSON: health, the tables, and the lanes, names and shapes that slices refer to.
#include "export/html/html.h"

#include "analysis/frame_times.h"
#include "analysis/histogram.h"
#include "analysis/idle/idle.h"
#include "analysis/start_up.h"
#include "base/json_write.h"
#include "export/lane_titles.h"
#include "model/event_words.h"
#include "report/frames_text.h"
#include "report/render.h"
#include "report/report.h"

#include <inttypes.h>

// A name up to this long shows whole.
#define SHORT_NAME_SIZE 48

struct summary_writer {
    struct page *page;
    struct output json;
    struct buffer pending, text;
};

// Without a "<", nothing in a name can end the element or open a comment.
static bool pass_on(struct summary_writer *writer)
{
    if (!output_flush(&writer->json))
        return false;
    for (size_t i = 0; i < writer->pending.size; i++) {
        if (writer->pending.data[i] == '<')
            output_text(&writer->page->output, "\\u003c");
        else
            output_char(&writer->page->output, (char)writer->pending.data[i]);
    }
    writer->pending.size = 0;
    return !writer->text.failed;
}

static void write_integers(struct output *json, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        output_char(json, i ? ',' : '[');
        json_write_integer(json, values[i]);
    }
    output_char(json, ']');
}

static void write_fields(struct output *json, const struct table *table)
{
    static const char *const types[] = {
        [FIELD_INTEGER] = "integer",    [FIELD_DURATION] = "duration", [FIELD_TIME] = "time",
        [FIELD_BYTES] = "bytes",        [FIELD_REAL] = "real",         [FIELD_PERCENT] = "percent",
        [FIELD_RATE] = "rate",          [FIELD_TEXT] = "text",         [FIELD_SYMBOL] = "symbol",
        [FIELD_TRIPLE] = "triple",      [FIELD_BOOLEAN] = "integer",   [FIELD_FLOP_RATE] = "flop_rate",
        [FIELD_FREQUENCY] = "frequency"};
    static const char *const ranks[] = {
        [SHOW_FIRST] = "first", [SHOW_ALWAYS] = "always", [SHOW_IF_NONZERO] = "nonzero", [SHOW_IF_ROOM] = "always",
        [SHOW_LAST] = "name",   [SHOW_BELOW] = "always",  [SHOW_NEVER] = "never"};
    output_char(json, '[');
    for (size_t i = 0; i < table->field_count; i++) {
        const struct field *field = &table->fields[i];
        output_text(json, i ? ",{\"key\":" : "{\"key\":");
        json_write_text(json, field->key);
        output_text(json, ",\"heading\":");
        json_write_text(json, field->heading ? field->heading : field->key);
        output_printf(json, ",\"type\":\"%s\",\"show\":\"%s\"}", types[field->type], ranks[field->rank]);
    }
    output_char(json, ']');
}

static bool write_table(struct summary_writer *writer, const struct table_spec *spec)
{
    struct output *json = &writer->json;
    struct table *table = table_open(spec, writer->page->trace);
    if (!table)
        return false;
    output_printf(json, "{\"name\":\"%s\",\"count\":%" PRIu64 ",\"least\":%zu,\"title\":", spec->name, table->row_count,
                  spec->least_rows);
    json_write_text(json, spec->title);
    output_text(json, ",\"about\":");
    json_write_text(json, spec->summary);
    output_text(json, ",\"note\":");
    json_write_text(json, table->note ? table->note : "");
    output_text(json, ",\"fields\":");
    write_fields(json, table);
    output_text(json, ",\"rows\":");
    bool ok = render_json(json, table, PAGE_TABLE_ROWS_MOST);
    output_char(json, '}');
    table_close(table);
    return ok && pass_on(writer);
}

static bool write_tables(struct summary_writer *writer)
{
    const char *separator = "";
    output_text(&writer->json, ",\n\"tables\":[");
    for (size_t i = 0; i < table_count; i++) {
        if (tables[i]->only_on_request || tables[i] == &health_table)
            continue;
        output_text(&writer->json, separator);
        separator = ",\n";
        if (!write_table(writer, tables[i]))
            return false;
    }
    output_char(&writer->json, ']');
    return true;
}

static void write_steps(struct output *json, struct trace *trace, const struct step_kinds *kinds)
{
    struct buffer line = {0};
    output_text(json, ",\"steps\":[");
    for (size_t i = 0; kinds->lead && i < kinds->kept_count; i++) {
        line.size = 0;
        steps_text_append_kind(&line, trace, kinds, i);
        output_text(json, i ? "," : "");
        json_write_text(json, buffer_text(&line));
    }
    output_char(json, ']');
    buffer_free(&line);
}

static bool write_run(struct summary_writer *writer)
{
    const struct page *page = writer->page;
    struct output *json = &writer->json;
    struct trace_files files = trace_files(page->trace);
    struct span part = trace_part(page->trace);
    int64_t origin_ns = trace_origin(page->trace);
    const struct frame_times *frames = frame_times_of(page->trace);
    struct start_up start_up;
    if (!frames || !start_up_measure(page->trace, &start_up))
        return false;
    // The page may be mailed, so it keeps the folders to itself.
    const char *slash = strrchr(files.first_name, '/');
    output_text(json, "{\"file\":");
    json_write_text(json, slash && slash[1] ? slash + 1 : files.first_name);
    output_printf(json, ",\"files\":%zu,\"processes\":%zu,\"filtered\":%s", files.count,
                  trace_catalog(page->trace)->processes.count - 1, trace_is_filtered(page->trace) ? "true" : "false");
    output_printf(json, ",\"start\":%" PRId64 ",\"end\":%" PRId64, part.start_ns - origin_ns, part.end_ns - origin_ns);
    output_printf(json, ",\"events\":%" PRId64 ",\"eventsMost\":%d,\"exactFrom\":%" PRId64 ",\"fillSteps\":%d",
                  page->events, PAGE_EVENTS_MOST, page->exact_from_ns, FILL_STEPS);
    output_text(json, ",\"startUp\":");
    write_integers(json, (int64_t[]){start_up.duration_ns, start_up.compiling_ns}, 2);
    const struct statistics *times = &frames->statistics;
    output_text(json, ",\"frameTimes\":");
    write_integers(json, (int64_t[]){times->calls, times->p50_ns, times->p99_ns, times->max_ns}, 4);
    write_steps(json, page->trace, step_kinds_of(page->trace));
    return true;
}

static void write_words(struct output *json)
{
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        output_printf(json, "%s\"%s\"", kind ? "," : ",\n\"kinds\":[", kind_words[kind].name);
    for (int bit = 0; bit < FLAG_COUNT; bit++)
        output_printf(json, "%s\"%s\"", bit ? "," : "],\n\"flags\":[", flag_words[bit].name);
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        output_printf(json, "%s\"%s\":\"%s\"", cause ? "," : "],\n\"causes\":{", cause_names[cause].key,
                      cause_names[cause].words);
    output_char(json, '}');
}

static void write_lane(struct summary_writer *writer, const struct lane *lane, uint32_t first_row)
{
    const struct catalog *catalog = trace_catalog(writer->page->trace);
    const struct track *track = &catalog->tracks.items[lane->track];
    const struct device *device = &catalog->devices.items[track->device];
    const struct process *process = &catalog->processes.items[track->process];
    struct output *json = &writer->json;
    output_text(json, "{\"title\":");
    lane_title(catalog, lane, &writer->text);
    json_write_string(json, buffer_bytes(&writer->text));
    output_text(json, ",\"owner\":");
    lane_owner_title(catalog, track, &writer->text);
    json_write_string(json, buffer_bytes(&writer->text));
    output_printf(json, ",\"onDevice\":%s,\"ownerId\":%" PRIu32 ",\"ownerNumber\":", track->device ? "true" : "false",
                  track->device ? track->device : track->process);
    json_write_integer(json, track->device ? device->number : process->pid);
    output_text(json, ",\"rank\":");
    json_write_integer(json, track->device ? device->rank : process->rank);
    output_text(json, ",\"number\":");
    json_write_integer(json, track->number);
    output_printf(json, ",\"track\":%" PRIu32 ",\"group\":%d,\"frames\":%s,\"row\":%" PRIu32 ",\"depth\":%" PRIu32 "}",
                  lane->track, (int)lane->group, lane->group == LANES_FRAMES ? "true" : "false", first_row,
                  lane->depth ? lane->depth : 1);
}

static void write_lanes(struct summary_writer *writer)
{
    const struct page *page = writer->page;
    const struct lanes *lanes = ordered_lanes(page->ordered);
    output_text(&writer->json, ",\n\"lanes\":[");
    for (size_t i = 0; i < lanes->list.count; i++) {
        output_text(&writer->json, i ? ",\n" : "");
        write_lane(writer, &lanes->list.items[i], page->first_rows.items[i]);
    }
    output_text(&writer->json, "],\n\"rowSizes\":[");
    for (size_t i = 0; i < page->rows.count; i++)
        output_printf(&writer->json, "%s%" PRId64, i ? "," : "", page->rows.items[i].slices);
    output_char(&writer->json, ']');
}

static void write_name(struct summary_writer *writer, const struct page_name *name)
{
    struct bytes whole = catalog_bytes(trace_catalog(writer->page->trace), name->string);
    writer->text.size = 0;
    if (whole.size > SHORT_NAME_SIZE)
        name_simplify(whole, (struct name_style){.template_depth = 2}, &writer->text);
    output_char(&writer->json, '[');
    json_write_string(&writer->json, whole);
    output_char(&writer->json, ',');
    json_write_string(&writer->json,
                      bytes_equal(whole, buffer_bytes(&writer->text)) ? bytes_of("") : buffer_bytes(&writer->text));
    output_printf(&writer->json, ",%" PRIu32 ",%" PRId64 "]", name->longest_row, name->longest_start_ns);
}

static bool write_names(struct summary_writer *writer)
{
    output_text(&writer->json, ",\n\"names\":[");
    for (size_t i = 0; i < writer->page->names.count; i++) {
        output_text(&writer->json, i ? ",\n" : "");
        write_name(writer, &writer->page->names.items[i]);
        if (!pass_on(writer))
            return false;
    }
    output_char(&writer->json, ']');
    return true;
}

// A name, a bucket of analysis/histogram.h, and a count.
static void write_histograms(struct output *json, const struct map *counts)
{
    const char *separator = "";
    output_printf(json, ",\n\"bucketBits\":%d,\"buckets\":[", HISTOGRAM_PRECISION);
    for (size_t i = 0; i < counts->capacity; i++) {
        const struct map_slot *slot = &counts->slots[i];
        if (!slot->used)
            continue;
        output_text(json, separator);
        separator = ",";
        write_integers(json, (int64_t[]){slot->first, slot->second, slot->value}, 3);
    }
    output_char(json, ']');
}

static bool write_members(struct summary_writer *writer)
{
    struct output *json = &writer->json;
    if (!write_run(writer) || !write_tables(writer) || !write_names(writer))
        return false;
    write_words(json);
    write_lanes(writer);
    write_histograms(json, &writer->page->histograms);
    output_text(json, ",\n\"shapes\":");
    shapes_write(&writer->page->shapes, json);
    // Last, since any table may find a problem.
    output_printf(json, ",\"mayLackWork\":%s,\n\"health\":",
                  health_may_hide_work(&trace_catalog(writer->page->trace)->health) ? "true" : "false");
    bool ok = report_write_json_health(writer->page->trace, json);
    output_char(json, '}');
    return ok && pass_on(writer);
}

bool page_write_summary(struct page *page)
{
    struct summary_writer writer = {.page = page};
    output_init_memory(&writer.json, &writer.pending);
    output_text(&page->output, "<script type=\"application/json\" id=\"summary\">");
    bool ok = write_members(&writer);
    output_text(&page->output, "</script>\n");
    buffer_free(&writer.pending);
    buffer_free(&writer.text);
    return ok;
}
