#include "analysis/diff/diff.h"

#include "analysis/diff/significance.h"
#include "timeline/sorter.h"

#include <math.h>

#define SIGNIFICANCE 0.01
#define LEAST_CHANGE_PERCENT 5
#define TESTS_PER_ROW 2

const struct diff_subject diff_subjects[DIFF_SUBJECTS] = {
    {"kernels", "Kernels", ONLY(KERNEL)},
    {"transfers", "Transfers", KINDS_TRANSFERS},
    {"markers", "Markers", KINDS_RANGES},
    {"api", "API calls", ONLY(CALL)},
};

// One trace's events of the rows that need the paired test, sorted by row, rank and start.
struct pairing {
    struct trace *trace;
    struct sorter *sorter;
    ARRAY(size_t) row_of_name; // plus one
};

static bool has_both(const struct diff_row *row)
{
    return row->sides[BEFORE].statistics.calls && row->sides[AFTER].statistics.calls;
}

static double mean_of(const struct diff_side *side)
{
    return (double)side->statistics.total_ns / (double)side->statistics.calls;
}

double diff_change_percent(const struct diff_row *row)
{
    if (!has_both(row))
        return NAN;
    double before = mean_of(&row->sides[BEFORE]), after = mean_of(&row->sides[AFTER]);
    return after == before ? 0 : 100 * (after - before) / before;
}

static int64_t total_of(const struct diff_row *row, enum side side)
{
    return row->sides[side].statistics.total_ns;
}

static bool add_side(struct trace *traces[2], enum side side, uint32_t kinds, struct diff *diff)
{
    const struct strings *first_names = &trace_catalog(traces[BEFORE])->strings;
    struct name_rows rows = {0};
    ARRAY(size_t) row_of_name = {0}; // plus one
    bool ok = name_rows_build(traces[side], kinds, NO_SUMMED_COLUMN, &rows) &&
              array_cover(&row_of_name, strings_count(first_names));
    for (size_t i = 0; ok && i < diff->rows.count; i++)
        row_of_name.items[diff->rows.items[i].sides[BEFORE].name] = i + 1;
    for (size_t i = 0; ok && i < rows.list.count; i++) {
        struct name_group group = name_rows_group(&rows, &rows.list.items[i]);
        struct bytes text = strings_bytes(rows.strings, group.name);
        uint32_t name = strings_find(first_names, text);
        size_t number = name || !text.size ? row_of_name.items[name] : 0;
        ok =
            number || array_push(&diff->rows, (struct diff_row){.name = text,
                                                                .p_value = NAN,
                                                                .verdict = side == BEFORE ? DIFF_REMOVED : DIFF_ADDED});
        if (ok)
            diff->rows.items[(number ? number : diff->rows.count) - 1].sides[side] =
                (struct diff_side){group.name, summary_statistics(&group.summary)};
    }
    array_free(&row_of_name);
    name_rows_release(&rows);
    return ok;
}

static bool collect_pairs(void *context, const struct batch *batch)
{
    struct pairing *pairing = context;
    const struct catalog *catalog = trace_catalog(pairing->trace);
    for (size_t row = 0; row < batch->count; row++) {
        uint32_t name = names_demangled(trace_names(pairing->trace), batch->column[COL_NAME][row]);
        if (name >= pairing->row_of_name.count || !pairing->row_of_name.items[name] ||
            (batch->column[COL_FLAGS][row] & FLAGS_UNTIMED))
            continue;
        int64_t rank = catalog->processes.items[catalog->tracks.items[batch->column[COL_TRACK][row]].process].rank;
        struct sort_key key = {(int64_t)pairing->row_of_name.items[name] - 1, rank, batch->column[COL_START][row]};
        if (!sorter_add(pairing->sorter, key, &batch->column[COL_DURATION][row], sizeof(int64_t)))
            return false;
    }
    return true;
}

static bool wants_pairing(const struct diff_row *row, double threshold)
{
    return has_both(row) && fabs(diff_change_percent(row)) >= LEAST_CHANGE_PERCENT && row->p_value > threshold &&
           row->sides[BEFORE].statistics.calls == row->sides[AFTER].statistics.calls;
}

static bool sort_side(struct pairing *pairing, const struct diff *diff, enum side side, uint32_t kinds,
                      double threshold)
{
    pairing->sorter = sorter_open();
    for (size_t i = 0; i < diff->rows.count; i++) {
        if (!wants_pairing(&diff->rows.items[i], threshold))
            continue;
        uint32_t name = diff->rows.items[i].sides[side].name;
        if (!array_cover(&pairing->row_of_name, name))
            return false;
        pairing->row_of_name.items[name] = i + 1;
    }
    return pairing->sorter &&
           (!pairing->row_of_name.count ||
            trace_visit(pairing->trace, &(struct selection){.kinds = kinds}, FILTER_ALL, collect_pairs, pairing));
}

// Both sides have the same number of events for each row, so they can be read in step.
static bool compare_pairs(struct sorter_reader *readers[2], struct diff *diff)
{
    struct sort_record before, after;
    enum step step = sorter_next(readers[BEFORE], &before);
    while (step == STEP_ITEM) {
        int64_t index = before.key.first;
        struct paired_ratios ratios = {0};
        for (; step == STEP_ITEM && before.key.first == index; step = sorter_next(readers[BEFORE], &before)) {
            enum step other = sorter_next(readers[AFTER], &after);
            if (other != STEP_ITEM)
                return other == STEP_END;
            paired_add(&ratios, *(const int64_t *)before.payload, *(const int64_t *)after.payload);
        }
        struct diff_row *row = &diff->rows.items[index];
        if ((ratios.mean > 0) == (diff_change_percent(row) > 0))
            row->p_value = fmin(row->p_value, paired_p_value(&ratios));
    }
    return step == STEP_END;
}

// One name often covers work of many sizes, whose spread hides any change from a test of means.
static bool test_pairs(struct trace *traces[2], uint32_t kinds, struct diff *diff, double threshold)
{
    struct pairing pairings[2] = {{.trace = traces[BEFORE]}, {.trace = traces[AFTER]}};
    struct sorter_reader *readers[2] = {0};
    bool ok = true;
    for (enum side side = BEFORE; ok && side <= AFTER; side++) {
        readers[side] =
            sort_side(&pairings[side], diff, side, kinds, threshold) ? sorter_read(pairings[side].sorter) : NULL;
        ok = readers[side] != NULL;
    }
    ok = ok && compare_pairs(readers, diff);
    for (enum side side = BEFORE; side <= AFTER; side++) {
        sorter_reader_close(readers[side]);
        sorter_close(pairings[side].sorter);
        array_free(&pairings[side].row_of_name);
    }
    return ok;
}

static bool judge(struct trace *traces[2], uint32_t kinds, struct diff *diff)
{
    double tests = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        if (has_both(row)) {
            row->p_value = welch_p_value(&row->sides[BEFORE].statistics, &row->sides[AFTER].statistics);
            tests += TESTS_PER_ROW;
        }
    }
    if (tests > 0 && !test_pairs(traces, kinds, diff, SIGNIFICANCE / tests))
        return false;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        if (isnan(row->p_value))
            continue;
        double percent = diff_change_percent(row);
        row->p_value = fmin(1, row->p_value * tests);
        row->verdict = percent > 0 ? DIFF_SLOWER : DIFF_FASTER;
        if (row->p_value > SIGNIFICANCE || fabs(percent) < LEAST_CHANGE_PERCENT)
            row->verdict = DIFF_SAME;
    }
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    struct sort_key first = {-llabs(total_of(a, AFTER) - total_of(a, BEFORE)), -total_of(a, AFTER), 0};
    struct sort_key second = {-llabs(total_of(b, AFTER) - total_of(b, BEFORE)), -total_of(b, AFTER), 0};
    int order = sort_key_compare(first, second);
    return order ? order : strcmp((const char *)a->name.data, (const char *)b->name.data);
}

bool diff_build(struct trace *traces[2], const struct diff_subject *subject, struct diff *diff)
{
    if (!add_side(traces, BEFORE, subject->kinds, diff) || !add_side(traces, AFTER, subject->kinds, diff) ||
        !judge(traces, subject->kinds, diff))
        return false;
    array_sort(&diff->rows, compare_rows);
    return true;
}

void diff_free(struct diff *diff)
{
    array_free(&diff->rows);
}

static const struct field fields[] = {
    {"name", FIELD_SYMBOL, SHOW_LAST, "Name"},
    {"before_ns", FIELD_DURATION, SHOW_ALWAYS, "Before"},
    {"after_ns", FIELD_DURATION, SHOW_ALWAYS, "After"},
    {"change_percent", FIELD_PERCENT, SHOW_ALWAYS, "Change%"},
    {"verdict", FIELD_TEXT, SHOW_ALWAYS, "Verdict"},
    {"before_calls", FIELD_INTEGER, SHOW_IF_ROOM, "Calls"},
    {"after_calls", FIELD_INTEGER, SHOW_IF_ROOM, "Now"},
    {"before_total_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"after_total_ns", FIELD_DURATION, SHOW_NEVER, NULL},
    {"change_total_ns", FIELD_DURATION, SHOW_FIRST, "In all"},
    {"p_value", FIELD_REAL, SHOW_NEVER, NULL},
};

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    static const char *const verdicts[] = {"same", "slower", "faster", "added", "removed"};
    const struct diff_row *row = &((const struct diff *)rows)->rows.items[index];
    (void)trace;
    *cell++ = cell_text(row->name);
    for (enum side side = BEFORE; side <= AFTER; side++)
        *cell++ = cell_integer(row->sides[side].statistics.calls ? row->sides[side].statistics.mean_ns : VALUE_NULL);
    *cell++ = cell_real(diff_change_percent(row));
    *cell++ = cell_text(bytes_of(verdicts[row->verdict]));
    for (enum side side = BEFORE; side <= AFTER; side++)
        *cell++ = cell_integer(row->sides[side].statistics.calls);
    for (enum side side = BEFORE; side <= AFTER; side++)
        *cell++ = cell_integer(total_of(row, side));
    *cell++ = cell_integer(total_of(row, AFTER) - total_of(row, BEFORE));
    *cell++ = cell_real(row->p_value);
}

struct table *diff_table_open(const struct diff *diff)
{
    return table_over(NULL, fields, COUNT_OF(fields), diff, diff->rows.count, fill);
}
