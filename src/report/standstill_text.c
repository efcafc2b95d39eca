#include "report/standstill_text.h"

#include "base/units.h"
#include "timeline/stacks.h"

#include <inttypes.h>

#define THREADS_NAMED 4

struct writer {
    struct trace *trace;
    struct paragraph line;
    bool is_brief;
};

static void end_line(struct writer *writer)
{
    struct paragraph *line = &writer->line;
    if (writer->is_brief) {
        terminal_write(line->output, buffer_bytes(&line->text),
                       line->terminal->wraps ? line->terminal->width : SIZE_MAX);
        line->text.size = 0;
    }
    paragraph_end(line);
}

static void append_name(struct writer *writer, const char *before, uint32_t name)
{
    struct bytes text = names_bytes(trace_names(writer->trace), name);
    buffer_append_text(&writer->line.text, before);
    buffer_append(&writer->line.text, text.data, text.size);
}

static const struct track *track_of(const struct writer *writer, uint32_t track)
{
    return &trace_catalog(writer->trace)->tracks.items[track];
}

// As in "rank 3, solver (pid 4100)". The brief form has only the rank, where there is one.
static void append_process(struct writer *writer, uint32_t id)
{
    const struct process *process = &trace_catalog(writer->trace)->processes.items[id];
    struct buffer *text = &writer->line.text;
    if (process->rank != VALUE_NULL)
        buffer_printf(text, "rank %" PRId64 "%s", process->rank, writer->is_brief ? "" : ", ");
    if (process->rank != VALUE_NULL && writer->is_brief)
        return;
    append_name(writer, process->name ? "" : "process", process->name);
    if (process->pid != VALUE_NULL && !writer->is_brief)
        buffer_printf(text, " (pid %" PRId64 ")", process->pid);
}

static void write_stack(struct writer *writer, uint32_t stack)
{
    for (; stack; stack = stack_frame(writer->trace, stack)->caller) {
        buffer_append_text(&writer->line.text, "    ");
        stack_append_frame(writer->trace, stack, &writer->line.text);
        end_line(writer);
    }
}

static void append_own_line(struct writer *writer, const char *before, uint32_t stack)
{
    if (!stack)
        return;
    buffer_append_text(&writer->line.text, before);
    stack_append_frame(writer->trace, stack_gist_of(writer->trace, stack).line, &writer->line.text);
}

// ---- Threads

static bool is_shown(const struct writer *writer, const struct thread_state *thread)
{
    return !thread->has_ended || (!writer->is_brief && thread->is_in_call);
}

static bool stand_alike(const struct writer *writer, const struct thread_state *a, const struct thread_state *b)
{
    bool is_alike = track_of(writer, a->track)->process == track_of(writer, b->track)->process &&
                    a->has_ended == b->has_ended && a->call.name == b->call.name && a->stack == b->stack &&
                    a->activity == b->activity && a->range_count == b->range_count &&
                    (a->is_in_call || a->stack || a->last_call.name == b->last_call.name);
    for (size_t i = 0; is_alike && i < a->range_count; i++)
        is_alike = a->ranges[i].name == b->ranges[i].name;
    return is_alike;
}

// Names those that stand like the first, and marks them. Returns the one that came there last.
static const struct thread_state *append_threads(struct writer *writer, const struct thread_state *first, size_t count,
                                                 bool *is_written)
{
    const struct thread_state *latest = first;
    size_t alike = 0, named = 0, most = writer->is_brief ? 1 : THREADS_NAMED;
    for (size_t i = 0; i < count; i++)
        alike += stand_alike(writer, first, first + i);
    buffer_append_text(&writer->line.text, alike > 1 ? ", threads" : ", thread");
    for (size_t i = 0; i < count; i++) {
        if (!stand_alike(writer, first, first + i))
            continue;
        is_written[i] = true;
        latest = first[i].call.span.start_ns > latest->call.span.start_ns ? first + i : latest;
        const struct track *track = track_of(writer, first[i].track);
        if (named++ >= most)
            continue;
        buffer_append_text(&writer->line.text, named > 1 ? "," : "");
        if (track->number != VALUE_NULL)
            buffer_printf(&writer->line.text, " %" PRId64, track->number);
        if (track->name && !writer->is_brief) {
            append_name(writer, " \"", track->name);
            buffer_append_text(&writer->line.text, "\"");
        }
    }
    if (alike > most)
        buffer_printf(&writer->line.text, " and %zu more", alike - most);
    return latest;
}

static void append_doing(struct writer *writer, const struct thread_state *thread)
{
    struct buffer *text = &writer->line.text;
    uint32_t inside = stack_gist_of(writer->trace, thread->stack).inside;
    const char *state = thread->has_ended ? "ended" : activity_word(thread->activity);
    buffer_printf(text, ":%s%s", *state ? " " : "", state);
    if (thread->is_in_call) {
        append_name(writer, " in ", thread->call.name);
        buffer_printf(text, " for %s%s",
                      open_event_began_earlier(writer->trace, thread->track, &thread->call) ? "at least " : "",
                      units_duration(span_length(thread->call.span)).text);
    } else if (inside) {
        struct bytes function = stack_library_function(writer->trace, inside);
        buffer_append_text(text, " in ");
        buffer_append(text, function.data, function.size);
    } else if (!thread->stack) {
        buffer_append_text(text, " in no API call");
    }
    if (!thread->is_in_call && !thread->stack && thread->last_call.name) {
        append_name(writer, " since ", thread->last_call.name);
        buffer_printf(text, ", %s ago",
                      units_duration(most_of(0, thread->seen_ns - thread->last_call.span.end_ns)).text);
    }
    append_own_line(writer, ", at ", thread_own_stack(writer->trace, thread));
}

static void write_threads(struct writer *writer, const struct thread_state *first, size_t count, bool *is_written)
{
    append_process(writer, track_of(writer, first->track)->process);
    const struct thread_state *thread = append_threads(writer, first, count, is_written);
    if (!writer->is_brief)
        paragraph_write(&writer->line, STYLE_BOLD);
    append_doing(writer, thread);
    if (writer->is_brief && thread->range_count)
        append_name(writer, ", in range ", thread->ranges[thread->range_count - 1].name);
    end_line(writer);
    if (writer->is_brief)
        return;
    if (thread->range_count) {
        buffer_append_text(&writer->line.text, "  ranges: ");
        thread_append_ranges(writer->trace, thread, &writer->line.text);
        end_line(writer);
    }
    if (thread->stack) {
        buffer_append_text(&writer->line.text, thread->is_sampled ? "  stack:" : "  called from:");
        end_line(writer);
    }
    write_stack(writer, thread->stack);
}

// ---- Work

static void write_backlog(struct writer *writer, const struct backlog *backlog, int64_t count)
{
    const struct unfinished_work *work = &backlog->oldest;
    struct buffer *text = &writer->line.text;
    append_process(writer, backlog->process);
    buffer_append_text(text, ", oldest unfinished work");
    if (!writer->is_brief)
        paragraph_write(&writer->line, STYLE_BOLD);
    buffer_append_text(text, ": ");
    if (work->name) {
        append_name(writer, "", work->name);
        buffer_append_text(text, ", ");
    }
    buffer_printf(text, "launched %s ago", units_duration(work->age_ns).text);
    append_name(writer, " by ", work->launch.name);
    append_own_line(writer, " at ", work->launch.site);
    if (work->stream && track_of(writer, work->stream)->number != VALUE_NULL && !writer->is_brief)
        buffer_printf(text, ", on stream %" PRId64, track_of(writer, work->stream)->number);
    if (count > 1)
        buffer_printf(text, "; %" PRId64 " launches have no result", count);
    end_line(writer);
}

void standstill_text_write(struct output *output, const struct terminal *terminal, struct trace *trace,
                           const struct standstill *standstill, bool is_brief)
{
    struct writer writer = {trace, {.output = output, .terminal = terminal, .indent = 6}, is_brief};
    const struct thread_state *threads = standstill->threads->list.items;
    size_t count = standstill->threads->list.count;
    bool *is_written = allocate(count + 1, sizeof *is_written);
    for (size_t i = 0; is_written && i < count; i++)
        if (!is_written[i] && is_shown(&writer, &threads[i]))
            write_threads(&writer, threads + i, count - i, is_written + i);
    free(is_written);
    for (size_t i = 0; i < standstill->backlogs.count && !(is_brief && i); i++) {
        const struct backlog *backlog = &standstill->backlogs.items[i];
        write_backlog(&writer, backlog, is_brief ? standstill->unfinished_count : backlog->count);
    }
    if (!standstill->backlogs.count) {
        buffer_append_text(&writer.line.text, "No launched work is unfinished.");
        end_line(&writer);
    }
}
