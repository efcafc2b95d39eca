#include "analysis/diff/diff.h"

#include "cli/progress.h"
#include "cli/trace_arguments.h"
#include "report/overview.h"
#include "report/render.h"
#include "report/report.h"

#include <math.h>
#include <unistd.h>

#define DEFAULT_TEXT_ROWS 10

struct comparison {
    struct trace *traces[2];
    bool chosen[DIFF_SUBJECTS], any_chosen;
    struct diff diffs[DIFF_SUBJECTS];
    bool as_json;
    int64_t limit;
    double fail_above; // NAN for never
};

static bool choose(struct comparison *comparison, const char *name)
{
    for (size_t i = 0; i < DIFF_SUBJECTS; i++)
        if (strcmp(diff_subjects[i].name, name) == 0)
            return comparison->chosen[i] = comparison->any_chosen = true;
    return fail("diff has no table '%s'. Choose kernels, transfers, markers or api.", name);
}

static bool read_percent(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    return (end != text && (!*end || strcmp(end, "%") == 0) && isfinite(*percent) && *percent >= 0) ||
           fail("--fail-above: '%s' is not a percentage, such as 10 or 2.5.", text);
}

static bool read_options(const struct arguments *arguments, struct comparison *comparison)
{
    const char *format = option_value(arguments, "format"), *percent = option_value(arguments, "fail-above"), *name;
    if (arguments->operand_count != 2)
        return fail("name two traces, the earlier first. A folder may hold the ranks of each.");
    comparison->as_json = format && strcmp(format, "json") == 0;
    if (format && !comparison->as_json && strcmp(format, "text") != 0)
        return fail("diff has no format '%s'. Choose text or json.", format);
    for (size_t position = 0; (name = option_next(arguments, "table", &position));)
        if (!choose(comparison, name))
            return false;
    comparison->limit = comparison->as_json || comparison->any_chosen ? 0 : DEFAULT_TEXT_ROWS;
    return option_count(arguments, "limit", &comparison->limit) &&
           (!percent || read_percent(percent, &comparison->fail_above));
}

static bool is_shown(const struct comparison *comparison, size_t subject)
{
    return !comparison->any_chosen || comparison->chosen[subject];
}

static void write_heading(struct output *output, const struct terminal *terminal, const char *title,
                          const struct diff *diff)
{
    size_t counts[DIFF_REMOVED + 1] = {0}, column = 0;
    for (size_t i = 0; i < diff->rows.count; i++)
        counts[diff->rows.items[i].verdict]++;
    struct buffer text = {0};
    buffer_printf(&text, "%s: %zu slower, %zu faster, %zu added, %zu removed, %zu the same", title, counts[DIFF_SLOWER],
                  counts[DIFF_FASTER], counts[DIFF_ADDED], counts[DIFF_REMOVED], counts[DIFF_SAME]);
    output_char(output, '\n');
    terminal_style(output, terminal, STYLE_BOLD);
    terminal_wrap(output, terminal, buffer_bytes(&text), 2, &column);
    terminal_style(output, terminal, STYLE_PLAIN);
    output_char(output, '\n');
    buffer_free(&text);
}

static bool write_table(struct output *output, const struct comparison *comparison, size_t subject)
{
    struct table *table = diff_table_open(&comparison->diffs[subject]);
    struct terminal terminal = terminal_of(output->fd);
    uint64_t limit = comparison->limit ? (uint64_t)comparison->limit : ALL_ROWS;
    bool ok = table != NULL;
    if (ok && comparison->as_json) {
        output_printf(output, ",\n  \"%s\": ", diff_subjects[subject].name);
        ok = render_json(output, table, limit);
    } else if (ok && (table->row_count || !subject)) {
        write_heading(output, &terminal, diff_subjects[subject].title, &comparison->diffs[subject]);
        ok = !table->row_count || render_text(output, table, limit, &terminal, DETAIL_LINE);
    }
    table_close(table);
    return ok;
}

static bool write_comparison(const struct comparison *comparison)
{
    struct output output;
    struct terminal terminal = terminal_of(STDOUT_FILENO);
    output_init(&output, STDOUT_FILENO, "standard output");
    bool ok = true;
    if (comparison->as_json)
        output_printf(&output, "{\n  \"schema\": %d", REPORT_SCHEMA_VERSION);
    for (enum side side = BEFORE; ok && side <= AFTER; side++) {
        if (comparison->as_json) {
            output_printf(&output, ",\n  \"%s_health\": ", side == BEFORE ? "before" : "after");
            ok = report_write_json_health(comparison->traces[side], &output);
        } else {
            overview_write_health(&output, &terminal, comparison->traces[side]);
        }
    }
    for (size_t i = 0; ok && i < DIFF_SUBJECTS; i++)
        ok = !is_shown(comparison, i) || write_table(&output, comparison, i);
    output_text(&output, comparison->as_json ? "\n}\n" : "");
    return ok && output_flush(&output);
}

// Host times differ from run to run by more than any one run shows, so they count only when asked for.
static bool within_limit(const struct comparison *comparison)
{
    for (size_t subject = 0; subject < DIFF_SUBJECTS; subject++) {
        const struct diff *diff = &comparison->diffs[subject];
        bool counts = comparison->chosen[subject] || (diff_subjects[subject].kinds & KINDS_DEVICE_WORK);
        for (size_t i = 0; counts && i < diff->rows.count; i++) {
            const struct diff_row *row = &diff->rows.items[i];
            if (row->verdict == DIFF_SLOWER && diff_change_percent(row) > comparison->fail_above)
                return fail("\"%.200s\" is %.1f%% slower, and --fail-above is %g.", (const char *)row->name.data,
                            diff_change_percent(row), comparison->fail_above);
        }
    }
    return true;
}

static int compare(const struct arguments *arguments, struct comparison *comparison)
{
    for (enum side side = BEFORE; side <= AFTER; side++) {
        struct arguments one = *arguments;
        one.operands += side;
        one.operand_count = 1;
        int status = trace_arguments_open(&one, TRACE_OPTIONS_DEFAULT, &comparison->traces[side]);
        if (status != EXIT_OK)
            return status;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < DIFF_SUBJECTS; i++)
        ok = !is_shown(comparison, i) || diff_build(comparison->traces, &diff_subjects[i], &comparison->diffs[i]);
    progress_clear();
    if (!ok || !write_comparison(comparison) || !within_limit(comparison))
        return command_failure();
    int status = trace_arguments_verdict(arguments, comparison->traces[BEFORE]);
    return status == EXIT_OK ? trace_arguments_verdict(arguments, comparison->traces[AFTER]) : status;
}

static int run(const struct arguments *arguments)
{
    struct comparison comparison = {.fail_above = NAN};
    int status = read_options(arguments, &comparison) ? compare(arguments, &comparison) : usage_failure(arguments);
    for (size_t i = 0; i < DIFF_SUBJECTS; i++)
        diff_free(&comparison.diffs[i]);
    trace_close(comparison.traces[BEFORE]);
    trace_close(comparison.traces[AFTER]);
    return status;
}

static const struct option_spec options[] = {
    {"format", 'f', "FORMAT", "text (the default) or json"},
    {"fail-above", 0, "PERCENT",
     "Exit 1 if a kernel or copy is slower by more than this; or a row of any --table given"},
    {"table", 't', "NAME", "Compare only kernels, transfers, markers or api; may be repeated"},
    {"limit", 'n', "N", "Show at most N rows of each table, or all with 0 (default: 10 in the overview, else all)"},
    TRACE_OPTION_ROWS,
    {0},
};

static const struct example examples[] = {
    {"gpuline diff old.gpuline new.gpuline", "See what changed."},
    {"gpuline diff main.gpuline branch.gpuline --fail-above 10", "Fail a CI job if a kernel is over 10% slower."},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "Say what got slower or faster between two traces",
    .usage = "BEFORE AFTER [--format text|json] [--fail-above PERCENT] [options]",
    .description = "Compares the mean times of kernels, copies, markers and calls, largest change in total time first. "
                   "A row is slower or faster only if the change is beyond noise, allowing for the number of rows, and "
                   "at least 5% of its mean.",
    .options = options,
    .examples = examples,
    .run = run,
};
