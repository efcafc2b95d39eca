#include "analysis/diff/totals.h"

#include "analysis/diff/clocks.h"
#include "base/map.h"

#include <inttypes.h>
#include <math.h>

struct device_tally {
    const struct catalog *catalog;
    wide_sum total_ns;
    struct map ranks; // as a set
};

static struct buffer *next_note(struct diff_total *total)
{
    buffer_append_text(&total->note, total->note.size ? " " : "");
    return &total->note;
}

static int64_t count_steps(const struct diff *steps, enum side side)
{
    int64_t count = 0;
    for (size_t i = 0; i < steps->rows.count; i++)
        count += steps->rows.items[i].sides[side].statistics.calls;
    return count;
}

static bool is_shared(const struct diff_row *row)
{
    return row->sides[BEFORE].statistics.calls && row->sides[AFTER].statistics.calls;
}

// The mean of the names' steady times. Shared names get the earlier trace's weights on both sides, so that more prefill
// and less decode is no change in itself.
static int64_t weigh_steps(const struct diff *steps, enum side side, bool only_shared)
{
    wide_sum sum = 0, weights = 0;
    for (size_t i = 0; i < steps->rows.count; i++) {
        const struct diff_row *row = &steps->rows.items[i];
        if (only_shared && !is_shared(row))
            continue;
        uint64_t weight = (uint64_t)row->sides[only_shared ? BEFORE : side].statistics.calls;
        sum += (wide_sum)weight * (uint64_t)row->sides[side].steady_ns;
        weights += weight;
    }
    return weights ? wide_sum_narrow(sum / weights) : VALUE_NULL;
}

static void compare_step_time(const struct diff *steps, struct diff_total *total)
{
    size_t shared = 0;
    bool mix_differs = false, conclusive = true;
    for (size_t i = 0; i < steps->rows.count; i++) {
        const struct diff_row *row = &steps->rows.items[i];
        shared += is_shared(row);
        mix_differs |= is_shared(row) && row->sides[BEFORE].statistics.calls != row->sides[AFTER].statistics.calls;
        conclusive &= row->conclusive;
    }
    for (enum side side = BEFORE; side <= AFTER; side++)
        total->ns[side] = weigh_steps(steps, side, shared > 0);
    if (!shared && !isnan(diff_total_percent(total)))
        buffer_append_text(next_note(total), "The traces share no step's name, so these may be different work.");
    if (shared && shared < steps->rows.count)
        buffer_append_text(next_note(total), "It leaves out the steps whose name is in one trace only.");
    if (shared > 1 && mix_differs)
        buffer_append_text(next_note(total), "Both are for the earlier trace's mix of steps.");
    if (!conclusive)
        buffer_append_text(next_note(total), "Inconclusive: too few steps to tell a change from noise.");
}

static bool add_work(void *context, const struct batch *batch)
{
    struct device_tally *tally = context;
    for (size_t row = 0, last_track = 0; row < batch->count; row++) {
        size_t track = (size_t)batch->column[COL_TRACK][row];
        if (batch->column[COL_FLAGS][row] & FLAGS_UNTIMED)
            continue;
        tally->total_ns += (uint64_t)batch->column[COL_DURATION][row];
        if ((track != last_track || !tally->ranks.count) &&
            !map_slot(&tally->ranks, tally->catalog->devices.items[tally->catalog->tracks.items[track].device].rank, 0))
            return false;
        last_track = track;
    }
    return true;
}

static bool compare_device_time(struct trace *traces[2], const struct diff *steps, struct diff_total *total)
{
    int64_t ranks[2], counts[2];
    for (enum side side = BEFORE; side <= AFTER; side++) {
        struct device_tally tally = {.catalog = trace_catalog(traces[side])};
        bool ok =
            trace_visit(traces[side], &(struct selection){.kinds = KINDS_DEVICE_WORK}, FILTER_ALL, add_work, &tally);
        ranks[side] = (int64_t)tally.ranks.count;
        counts[side] = count_steps(steps, side);
        total->ns[side] = ranks[side] ? wide_sum_narrow(tally.total_ns) : VALUE_NULL;
        map_free(&tally.ranks);
        if (!ok)
            return false;
    }
    if (ranks[BEFORE] && ranks[AFTER] && ranks[BEFORE] != ranks[AFTER]) {
        for (enum side side = BEFORE; side <= AFTER; side++)
            total->ns[side] /= ranks[side];
        buffer_printf(next_note(total),
                      "It is the mean of a rank, since the traces have %" PRId64 " and %" PRId64 " ranks.",
                      ranks[BEFORE], ranks[AFTER]);
    }
    if (counts[BEFORE] && counts[AFTER] && counts[BEFORE] != counts[AFTER])
        buffer_printf(next_note(total), "The traces have %" PRId64 " and %" PRId64 " steps.", counts[BEFORE],
                      counts[AFTER]);
    return true;
}

bool diff_totals_build(struct trace *traces[2], const struct diff *steps, struct diff_total totals[TOTAL_KINDS])
{
    totals[TOTAL_STEP_TIME] = (struct diff_total){.name = "step_time", .title = "Step time"};
    totals[TOTAL_DEVICE_TIME] = (struct diff_total){.name = "device_time", .title = "Total device time"};
    compare_step_time(steps, &totals[TOTAL_STEP_TIME]);
    return compare_device_time(traces, steps, &totals[TOTAL_DEVICE_TIME]) &&
           diff_warn_of_clocks(traces, &totals[TOTAL_DEVICE_TIME].note) && !totals[TOTAL_STEP_TIME].note.failed &&
           !totals[TOTAL_DEVICE_TIME].note.failed;
}

void diff_totals_free(struct diff_total totals[TOTAL_KINDS])
{
    for (int kind = 0; kind < TOTAL_KINDS; kind++)
        buffer_free(&totals[kind].note);
}

double diff_total_percent(const struct diff_total *total)
{
    if (total->ns[BEFORE] == VALUE_NULL || total->ns[AFTER] == VALUE_NULL)
        return NAN;
    int64_t change_ns = total->ns[AFTER] - total->ns[BEFORE];
    return change_ns ? 100 * (double)change_ns / (double)total->ns[BEFORE] : 0;
}

static void fill(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct diff_total *total = (const struct diff_total *)rows + index;
    (void)trace;
    *cell++ = cell_text(bytes_of(total->name));
    *cell++ = cell_integer(total->ns[BEFORE]);
    *cell++ = cell_integer(total->ns[AFTER]);
    *cell++ = cell_real(diff_total_percent(total));
    *cell++ = cell_label(buffer_bytes(&total->note));
}

struct table *diff_totals_open(const struct diff_total totals[TOTAL_KINDS])
{
    static const struct field fields[] = {
        {"name", FIELD_TEXT, SHOW_LAST, "Name"},
        {"before_ns", FIELD_DURATION, SHOW_ALWAYS, "Before"},
        {"after_ns", FIELD_DURATION, SHOW_ALWAYS, "After"},
        {"change_percent", FIELD_PERCENT, SHOW_ALWAYS, "Change%"},
        {"note", FIELD_TEXT, SHOW_BELOW, "Note"},
    };
    return table_over(NULL, fields, COUNT_OF(fields), totals, TOTAL_KINDS, fill);
}
