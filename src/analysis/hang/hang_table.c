#include "analysis/code_rows.h"
#include "analysis/hang/hang.h"
#include "analysis/tables.h"

#include <inttypes.h>

static const struct field fields[] = {
    {"rank", FIELD_INTEGER, SHOW_FIRST, "Rank"},
    {"role", FIELD_TEXT, SHOW_ALWAYS, "Role"},
    {"collective", FIELD_SYMBOL, SHOW_ALWAYS, "Waits in"},
    {"group", FIELD_TEXT, SHOW_IF_ROOM, "Group"},
    {"wait_ns", FIELD_DURATION, SHOW_ALWAYS, "For"},
    {"state", FIELD_TEXT, SHOW_ALWAYS, "State"},
    {"call", FIELD_TEXT, SHOW_IF_ROOM, "In call"},
    {"work", FIELD_SYMBOL, SHOW_IF_ROOM, "Overdue"},
    CODE_LINE_FIELDS(SHOW_LAST, "At"),
    {"stack", FIELD_TEXT, SHOW_BELOW, "Stack"},
};

static const char *const role_words[] = {"waiting", "absent", "unknown", "working", "unrelated", "untraced"};
_Static_assert(COUNT_OF(role_words) == ROLE_COUNT, "a word for each role");

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct rank_state *rank = (const struct rank_state *)rows + index;
    bool is_waiting = rank->role == ROLE_WAITING;
    struct buffer group = {0};
    if (rank->wait.communicator)
        buffer_printf(&group, "0x%" PRIx64, rank->wait.communicator);
    *cell++ = cell_integer(rank->rank);
    *cell++ = cell_text(bytes_of(role_words[rank->role]));
    *cell++ = cell_label(names_bytes(trace_names(trace), rank->wait.name));
    *cell++ = kept_text_cell(trace, &group);
    *cell++ = cell_integer(is_waiting ? span_length(rank->wait.span) : VALUE_NULL);
    *cell++ = cell_label(bytes_of(rank->has_ended_sooner && !is_waiting ? "ended" : activity_word(rank->activity)));
    *cell++ = cell_label(names_bytes(trace_names(trace), rank->thread ? rank->thread->call.name : 0));
    *cell++ = cell_label(names_bytes(trace_names(trace), rank->unfinished.name));
    uint32_t line = stack_gist_of(trace, is_waiting ? rank->wait.stack : rank_own_stack(trace, rank)).line;
    cell = code_line_cells(trace, line, cell);
    *cell++ = code_stack_cell(trace, is_waiting ? rank->wait.stack : rank->stack);
}

static struct table *open_hang(struct trace *trace)
{
    const struct hang *hang = hang_of(trace);
    return hang ? table_over(trace, fields, COUNT_OF(fields), hang->ranks.items, hang->ranks.count, fill) : NULL;
}

const struct table_spec hang_table = {
    .name = "hang",
    .title = "Hung ranks",
    .summary = "Where each rank of a hung job stands: in which collective, or where else",
    .open_own = open_hang,
};
