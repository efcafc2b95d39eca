#include "analysis/code_rows.h"
#include "analysis/tables.h"
#include "analysis/thread_states.h"

static const struct field fields[] = {
    {"rank", FIELD_INTEGER, SHOW_FIRST, "Rank"},
    {"process", FIELD_TEXT, SHOW_IF_ROOM, "Process"},
    {"pid", FIELD_INTEGER, SHOW_NEVER, NULL},
    {"tid", FIELD_INTEGER, SHOW_ALWAYS, "Thread"},
    {"thread", FIELD_TEXT, SHOW_NEVER, NULL},
    {"state", FIELD_TEXT, SHOW_ALWAYS, "State"},
    {"seen_ns", FIELD_TIME, SHOW_IF_ROOM, "Last seen"},
    {"call", FIELD_TEXT, SHOW_ALWAYS, "In call"},
    {"call_ns", FIELD_DURATION, SHOW_ALWAYS, "For"},
    {"ranges", FIELD_TEXT, SHOW_IF_ROOM, "Ranges"},
    CODE_LINE_FIELDS(SHOW_LAST, "At"),
    {"inside", FIELD_TEXT, SHOW_IF_ROOM, "Inside"},
    {"stack", FIELD_TEXT, SHOW_BELOW, "Stack"},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct thread_state *thread = (const struct thread_state *)rows + index;
    const struct catalog *catalog = trace_catalog(trace);
    const struct track *track = &catalog->tracks.items[thread->track];
    const struct process *process = &catalog->processes.items[track->process];
    struct stack_gist gist = stack_gist_of(trace, thread_own_stack(trace, thread));
    struct buffer ranges = {0};
    thread_append_ranges(trace, thread, &ranges);
    *cell++ = cell_integer(process->rank);
    *cell++ = cell_label(catalog_bytes(catalog, process->name));
    *cell++ = cell_integer(process->pid);
    *cell++ = cell_integer(track->number);
    *cell++ = cell_label(catalog_bytes(catalog, track->name));
    *cell++ = cell_label(bytes_of(thread->has_ended ? "ended" : activity_word(thread->activity)));
    *cell++ = cell_integer(thread->seen_ns - trace_origin(trace));
    *cell++ = cell_label(names_bytes(trace_names(trace), thread->call.name));
    *cell++ = cell_integer(thread->is_in_call ? span_length(thread->call.span) : VALUE_NULL);
    *cell++ = kept_text_cell(trace, &ranges);
    cell = code_line_cells(trace, gist.line, cell);
    *cell++ = cell_label(stack_library_function(trace, gist.inside));
    *cell++ = code_stack_cell(trace, thread->stack);
}

static struct table *open_threads(struct trace *trace)
{
    const struct thread_states *states = thread_states_of(trace);
    return states ? table_over(trace, fields, COUNT_OF(fields), states->list.items, states->list.count, fill) : NULL;
}

const struct table_spec threads_table = {
    .name = "threads",
    .title = "Threads at the end",
    .summary = "Each thread's open call, ranges and stack when the trace ends",
    .only_on_request = true,
    .open_own = open_threads,
};
