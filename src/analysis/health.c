#include "analysis/hang/hang.h"
#include "analysis/ranks.h"
#include "analysis/tables.h"
#include "timeline/work/work.h"

static const struct field fields[] = {
    {"kind", FIELD_TEXT, SHOW_ALWAYS, "Kind"},
    {"count", FIELD_INTEGER, SHOW_ALWAYS, "Count"},
    {"message", FIELD_TEXT, SHOW_LAST, "Problem"},
    {"severity", FIELD_TEXT, SHOW_ALWAYS, "Severity"},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct problem *problem = &((const struct health *)rows)->problems.items[index];
    (void)trace;
    *cell++ = cell_text(bytes_of(problem->kind));
    *cell++ = cell_integer(problem->count);
    *cell++ = cell_text(bytes_of(problem->message));
    *cell++ = cell_text(bytes_of(severity_words[problem->severity]));
}

struct table *health_table_so_far(struct trace *trace)
{
    const struct health *health = &trace_catalog(trace)->health;
    return table_over(trace, fields, COUNT_OF(fields), health, health->problems.count, fill);
}

static struct table *open_table(struct trace *trace)
{
    return work_table_of(trace) && ranks_of(trace) && hang_of(trace) ? health_table_so_far(trace) : NULL;
}

const struct table_spec health_table = {
    .name = "health",
    .title = "Health",
    .summary = "What was lost, cut or skipped",
    .open_own = open_table,
};
