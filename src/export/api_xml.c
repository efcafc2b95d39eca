// Intel NEO's API-time reports: two files for each thread. Intel's reader matches every byte between the values.
#include "base/utf8.h"
#include "export/folder.h"
#include "export/omissions.h"
#include "export/walk.h"

#include <stdio.h>

enum log {
    LOG_CALLS,
    LOG_SYSTEM,
};

struct thread_log {
    int64_t number;        // from 1, in order of first call; 0 until then
    int64_t busy_until_ns; // the latest end of a call so far
};

struct api_xml {
    struct trace *trace;
    ARRAY(struct thread_log) threads; // by track
    int64_t thread_count, unsplit_calls, stray_intervals;
    struct omissions omissions;
    struct folder folder;
};

static bool is_xml_character(uint32_t letter)
{
    return letter >= ' ' ? letter != 0xfffe && letter != 0xffff : letter == '\t' || letter == '\n' || letter == '\r';
}

// A parser turns a bare tab or line end in an attribute into a space.
static const char *entity_of(uint32_t letter)
{
    static const char *const entities[] = {['\t'] = "&#9;", ['\n'] = "&#10;", ['\r'] = "&#13;", ['"'] = "&quot;",
                                           ['&'] = "&amp;", ['<'] = "&lt;",   ['>'] = "&gt;"};
    return letter < COUNT_OF(entities) ? entities[letter] : NULL;
}

static void put_name(struct api_xml *xml, struct bytes name)
{
    bool changed = !utf8_valid(name);
    while (name.size) {
        uint8_t encoded[UTF8_SIZE_MAX];
        uint32_t letter = utf8_next(&name);
        const char *entity = entity_of(letter);
        changed |= !is_xml_character(letter);
        if (entity)
            output_text(&xml->folder.output, entity);
        else
            output_write(&xml->folder.output, encoded,
                         utf8_encode(is_xml_character(letter) ? letter : UTF8_REPLACEMENT, encoded));
    }
    xml->omissions.changed_names += changed;
}

static void put_number(struct api_xml *xml, const char *before, int64_t number)
{
    output_text(&xml->folder.output, before);
    output_integer(&xml->folder.output, number);
}

// Calls are in order of return, as the runtime writes them.
static bool add_call(struct api_xml *xml, struct thread_log *thread, const struct ordered_event *item)
{
    int64_t end_ns = item->start_ns + item->duration_ns, system_ns = event_get(&item->event, COL_SYSTEM_NS);
    xml->unsplit_calls += system_ns == VALUE_NULL;
    system_ns = least_of(most_of(system_ns, 0), item->duration_ns);
    if (!thread->number)
        *thread = (struct thread_log){++xml->thread_count, end_ns};
    thread->busy_until_ns = most_of(thread->busy_until_ns, end_ns);

    output_text(&xml->folder.output, "<api name=\"");
    put_name(xml, names_bytes(trace_names(xml->trace), event_get(&item->event, COL_NAME)));
    put_number(xml, "\">\n<data start=\"", item->start_ns);
    put_number(xml, "\" end=\"", end_ns);
    put_number(xml, "\" time=\"", item->duration_ns);
    put_number(xml, "\" api=\"", item->duration_ns - system_ns);
    put_number(xml, "\" system=\"", system_ns);
    output_text(&xml->folder.output, "\" />\n</api>\n");
    return folder_file_line(&xml->folder, thread->number - 1, LOG_CALLS, end_ns);
}

static bool add_interval(struct api_xml *xml, const struct thread_log *thread, const struct ordered_event *item)
{
    if (!thread->number || item->start_ns > thread->busy_until_ns) {
        xml->stray_intervals++;
        return true;
    }
    int64_t request = event_get(&item->event, COL_VALUE);
    put_number(xml, "<sys id=\"", request == VALUE_NULL ? 0 : (uint32_t)request);
    put_number(xml, "\">\n<data start=\"", item->start_ns);
    put_number(xml, "\" time=\"", item->duration_ns);
    output_text(&xml->folder.output, "\" />\n</sys>\n");
    return folder_file_line(&xml->folder, thread->number - 1, LOG_SYSTEM, item->start_ns);
}

static bool add_event(void *context, const struct ordered_event *item)
{
    struct api_xml *xml = context;
    int64_t track = event_get(&item->event, COL_TRACK);
    if (!omissions_admit(&xml->omissions, &item->event, ONLY(CALL) | ONLY(SYSTEM)))
        return true;
    if (!array_cover(&xml->threads, track))
        return false;
    struct thread_log *thread = &xml->threads.items[track];
    return item->event.kind == EVENT_CALL ? add_call(xml, thread, item) : add_interval(xml, thread, item);
}

static bool write_log(struct folder *folder, int64_t thread, enum log log)
{
    char name[64];
    snprintf(name, sizeof name, "%sPerfReport_Thread_%lld.xml", log == LOG_SYSTEM ? "Sys" : "", (long long)thread);
    if (!folder_begin_file(folder, name))
        return false;
    output_text(&folder->output, "<report>\n");
    folder_copy_lines(folder, thread, log);
    output_text(&folder->output, "</report>\n");
    return folder_end_file(folder);
}

static bool write_trace(const struct export_job *job)
{
    struct api_xml xml = {.trace = job->trace};
    struct ordered *ordered = ordered_open(job->trace);
    bool ok = ordered && folder_open(&xml.folder, job) && walk_ordered(ordered, add_event, &xml);
    ordered_close(ordered);
    // A trace with no call still gives a pair of files, so that the folder reads as one.
    for (int64_t thread = 0; ok && (thread == 0 || thread < xml.thread_count); thread++)
        ok = write_log(&xml.folder, thread, LOG_CALLS) && write_log(&xml.folder, thread, LOG_SYSTEM);
    omissions_finish(&xml.omissions, job, "process ids, thread ids, correlations or arguments");
    omit(job->omissions, "unsplit_call", xml.unsplit_calls,
         "The format cannot say that a call's time in the driver was not recorded. It has system=\"0\".");
    omit(job->omissions, "stray_interval", xml.stray_intervals,
         "The format has no place for time in the driver outside any call.");
    folder_close(&xml.folder);
    array_free(&xml.threads);
    return ok;
}

const struct exporter api_xml_exporter = {
    .name = "api-xml",
    .summary = "Intel NEO's API-time reports: a folder, with two XML files for each thread",
    .destination = DESTINATION_FOLDER,
    .file_pattern = "*PerfReport_Thread_*.xml",
    .write = write_trace,
};
