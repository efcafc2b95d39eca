#include "analysis/code_rows.h"

#include "dialect/code.h"

enum lead_kind {
    LEAD_LINE,
    LEAD_INSIDE,
    LEAD_STACK,
    LEAD_LACK,
};

// `sums` holds what each candidate has so far, by row and kind.
static bool offer(struct map *sums, size_t row, enum lead_kind kind, struct code_lead *lead, struct code_lead more)
{
    int64_t *ns = map_slot(sums, (int64_t)(row << 2 | kind), more.id);
    if (ns && (*ns = saturating_add(*ns, more.ns)) > lead->ns)
        *lead = (struct code_lead){more.id, *ns};
    return ns != NULL;
}

static struct code_row *row_for(struct trace *trace, struct code_rows *rows, enum code_grouping grouping, uint32_t line,
                                enum thread_activity activity)
{
    const struct stack_frame *frame = stack_frame(trace, line);
    bool is_merged =
        grouping == BY_FUNCTION && !function_is_top_level(catalog_bytes(trace_catalog(trace), frame->function));
    int64_t code = is_merged ? (int64_t)((uint64_t)frame->function << 32 | frame->file) : line;
    struct code_row *row = keyed_array_at(&rows->list, code, line ? activity : ACTIVITY_UNKNOWN);
    if (row && line)
        row->activity = activity;
    return row;
}

static bool add_time(struct trace *trace, struct code_rows *rows, enum code_grouping grouping, struct map *sums,
                     const struct code_time *time)
{
    struct stack_gist gist = stack_gist_of(trace, time->stack);
    struct code_row *row = row_for(trace, rows, grouping, gist.line, time->activity);
    if (!row)
        return false;
    rows->total_ns = saturating_add(rows->total_ns, time->ns);
    row->ns = saturating_add(row->ns, time->ns);
    row->recurring_ns = saturating_add(row->recurring_ns, time->recurs ? time->ns : 0);
    if (gist.inside && blocker_of(stack_library_function(trace, gist.inside)) == BLOCKER_DEVICE)
        row->driver_ns = saturating_add(row->driver_ns, time->ns);
    row->samples += gist.line ? time->samples : 0;
    if (time->longest_ns > row->longest_ns) {
        row->longest_ns = time->longest_ns;
        row->at_ns = time->at_ns;
    }
    size_t index = (size_t)(row - rows->list.items);
    return offer(sums, index, LEAD_LINE, &row->line, (struct code_lead){gist.line, time->ns}) &&
           offer(sums, index, LEAD_INSIDE, &row->inside, (struct code_lead){gist.inside, time->ns}) &&
           offer(sums, index, LEAD_LACK, &row->lack, (struct code_lead){time->lack, time->ns});
}

// Once the rows know their leads.
static bool add_stack(struct trace *trace, struct code_rows *rows, enum code_grouping grouping, struct map *sums,
                      const struct code_time *time)
{
    struct stack_gist gist = stack_gist_of(trace, time->stack);
    struct code_row *row = row_for(trace, rows, grouping, gist.line, time->activity);
    return row && (gist.inside != row->inside.id || offer(sums, (size_t)(row - rows->list.items), LEAD_STACK,
                                                          &row->stack, (struct code_lead){time->stack, time->ns}));
}

static int compare_rows(const void *left, const void *right)
{
    const struct code_row *a = left, *b = right;
    return compare_sort_keys(&(struct sort_key){-a->ns, a->at_ns, a->activity},
                             &(struct sort_key){-b->ns, b->at_ns, b->activity});
}

static bool build(struct trace *trace, const struct idle *idle, struct code_choice choice, bool by_activity,
                  struct code_rows *rows)
{
    struct map sums = {0};
    bool ok = true;
    *rows = (struct code_rows){0};
    for (size_t i = 0; ok && i < 2 * idle->code.count; i++) {
        struct code_time time = idle->code.items[i % idle->code.count];
        time.activity = by_activity ? time.activity : ACTIVITY_UNKNOWN;
        if (time.ns && (choice.subjects >> time.subject & 1) && (choice.of == ANY_OF || choice.of == time.of))
            ok = (i < idle->code.count ? add_time : add_stack)(trace, rows, choice.grouping, &sums, &time);
    }
    map_free(&sums);
    array_sort(&rows->list, compare_rows);
    return ok;
}

bool code_rows_build(struct trace *trace, const struct idle *idle, struct code_choice choice, struct code_rows *rows)
{
    return build(trace, idle, choice, true, rows);
}

void code_rows_free(struct code_rows *rows)
{
    keyed_array_free(&rows->list);
}

bool code_main_row(struct trace *trace, const struct idle *idle, struct code_choice choice, struct code_row *main)
{
    struct code_rows rows;
    bool ok = build(trace, idle, choice, false, &rows);
    *main = rows.list.count && rows.list.items[0].ns >= rows.total_ns - rows.total_ns / 2 ? rows.list.items[0]
                                                                                          : (struct code_row){0};
    code_rows_free(&rows);
    return ok;
}

struct cell kept_text_cell(struct trace *trace, struct buffer *text)
{
    struct catalog *catalog = trace_catalog(trace);
    uint32_t id = strings_intern(&catalog->strings, buffer_bytes(text));
    buffer_free(text);
    return cell_label(catalog_bytes(catalog, id));
}

struct cell code_stack_cell(struct trace *trace, uint32_t stack)
{
    struct buffer text = {0};
    stack_append_all(trace, stack, " > ", &text);
    return kept_text_cell(trace, &text);
}

struct cell *code_line_cells(struct trace *trace, uint32_t line, struct cell *cell)
{
    struct stack_frame frame = *stack_frame(trace, line);
    *cell++ = code_stack_cell(trace, line);
    *cell++ = cell_label(stack_function(trace, line));
    *cell++ = cell_label(catalog_bytes(trace_catalog(trace), frame.file));
    *cell++ = cell_integer(frame.line ? (int64_t)frame.line : VALUE_NULL);
    return cell;
}
