// Time by call stack, summed up by the line of the program's own that each stack stands for.
#ifndef ANALYSIS_CODE_ROWS_H
#define ANALYSIS_CODE_ROWS_H

#include "analysis/idle/idle.h"
#include "model/table.h"
#include "timeline/stacks.h"

#define ANY_OF UINT32_MAX

enum code_grouping {
    BY_LINE,
    BY_FUNCTION, // but a script's top level by line
};

struct code_choice {
    unsigned subjects; // a bit for each
    uint32_t of;       // or ANY_OF
    enum code_grouping grouping;
};

// The most that went to one thing.
struct code_lead {
    uint32_t id;
    int64_t ns;
};

struct code_row {
    enum thread_activity activity;
    int64_t ns, samples;
    int64_t recurring_ns; // on stacks that recur
    int64_t longest_ns, at_ns;
    struct code_lead line, inside; // as in struct stack_gist; a line of 0 is the time with no stack
    struct code_lead stack;        // of those with that inside
    struct code_lead lack;         // an enum stack_lack, for the time with no stack
    int64_t driver_ns;             // inside calls that launch or wait
};

struct code_rows {
    KEYED_ARRAY(struct code_row) list; // the largest first
    int64_t total_ns;
};

// Free the rows whatever the result.
bool code_rows_build(struct trace *trace, const struct idle *idle, struct code_choice choice, struct code_rows *rows);
void code_rows_free(struct code_rows *rows);
// The row that has at least half of the chosen time, whatever the thread did there; or zeros.
bool code_main_row(struct trace *trace, const struct idle *idle, struct code_choice choice, struct code_row *main);

// The fields that name a line. Text shows only the first, which joins the others.
// clang-format off
#define CODE_LINE_FIELDS(rank, heading)                                                                                \
    {"code", FIELD_TEXT, rank, heading},                                                                               \
    {"function", FIELD_TEXT, SHOW_NEVER, NULL},                                                                        \
    {"file", FIELD_TEXT, SHOW_NEVER, NULL},                                                                            \
    {"line", FIELD_INTEGER, SHOW_NEVER, NULL}
// clang-format on
#define CODE_LINE_FIELD_COUNT 4

// Frees the text, and keeps a copy as long as the trace. Null where it is empty.
struct cell kept_text_cell(struct trace *trace, struct buffer *text);
// Returns the cell after those.
struct cell *code_line_cells(struct trace *trace, uint32_t line, struct cell *cell);
// A whole stack, outermost first.
struct cell code_stack_cell(struct trace *trace, uint32_t stack);

#endif
