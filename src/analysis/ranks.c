#include "analysis/ranks.h"

#include "analysis/tables.h"

struct lateness_tally {
    struct trace *trace;
    struct ranks *ranks;
    ARRAY(int64_t) arrivals;
    bool passed_first;
};

static bool find_first(void *context, const struct collective *collective)
{
    struct ranks *ranks = context;
    ranks->first_ns = least_of(ranks->first_ns, collective->first_arrival_ns);
    return true;
}

static bool add_collective(void *context, const struct collective *collective)
{
    struct lateness_tally *tally = context;
    struct ranks *ranks = tally->ranks;
    const struct member *members = collective->members.items;
    size_t count = collective->members.count;
    if (!array_reserve(&tally->arrivals, count))
        return false;
    int64_t *arrivals = tally->arrivals.items;
    for (size_t i = 0; i < count; i++)
        arrivals[i] = members[i].span.start_ns;
    qsort(arrivals, count, sizeof *arrivals, compare_int64);
    int64_t median_ns = arrivals[(count - 1) / 2], last_ns = arrivals[count - 1];
    bool is_first = !tally->passed_first && arrivals[0] == ranks->first_ns;
    tally->passed_first |= is_first;
    if (!collective_is_chosen(tally->trace, collective))
        return true;
    ranks->collectives += !is_first;
    for (size_t i = 0; i < count; i++) {
        struct span span = members[i].span;
        int64_t wait_ns = collective_wait_ns(collective, &members[i]);
        struct rank_lateness *rank = &ranks->lateness.items[members[i].rank];
        rank->collectives++;
        ranks->transfer_ns += (double)collective->shortest_ns;
        *(is_first ? &ranks->first_wait_ns : &ranks->wait_ns) += (double)wait_ns;
        if (!is_first) {
            rank->times_last += span.start_ns == last_ns && last_ns > arrivals[0];
            rank->late_ns = saturating_add(rank->late_ns, most_of(0, span.start_ns - median_ns));
            rank->wait_ns = saturating_add(rank->wait_ns, wait_ns);
        }
    }
    return true;
}

static bool build(struct trace *trace, void *result)
{
    struct ranks *ranks = result;
    struct lateness_tally tally = {.trace = trace, .ranks = ranks};
    ranks->first_ns = INT64_MAX;
    bool ok = collectives_match(trace, &ranks->matched) && array_cover(&ranks->lateness, ranks->matched.ranks.count) &&
              collectives_visit(&ranks->matched, find_first, ranks) &&
              collectives_visit(&ranks->matched, add_collective, &tally);
    array_free(&tally.arrivals);
    sorter_close(ranks->matched.members);
    ranks->matched.members = NULL;
    return ok;
}

static void release(void *result)
{
    struct ranks *ranks = result;
    collectives_free(&ranks->matched);
    array_free(&ranks->lateness);
}

const struct ranks *ranks_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct ranks), build, release};
    return trace_derive(trace, &derivation);
}

static void fill_rank(struct trace *trace, const void *rows, size_t index, struct cell *cell)
{
    const struct ranks *ranks = rows;
    const struct rank_clock *clock = &ranks->matched.ranks.items[index];
    const struct rank_lateness *lateness = &ranks->lateness.items[index];
    *cell++ = cell_integer(clock->rank);
    if (clock->offset_ns != VALUE_NULL) {
        // The estimate was made on times that have been shifted already.
        int64_t applied_ns = trace_clock_shift(trace, clock->device);
        cell[0] = cell_integer(applied_ns + clock->offset_ns);
        cell[1] = cell_integer(clock->error_ns);
        cell[2] = cell_integer(applied_ns);
    }
    cell += 3;
    if (lateness->collectives) {
        cell[0] = cell_integer(lateness->late_ns);
        cell[1] = cell_integer(lateness->wait_ns);
        cell[2] = cell_integer(lateness->times_last);
    }
    cell[3] = cell_integer(lateness->collectives);
}

static struct table *open_ranks(struct trace *trace)
{
    static const struct field fields[] = {
        {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
        {"clock_offset_ns", FIELD_DURATION, SHOW_ALWAYS, "Clock offset"},
        {"offset_error_ns", FIELD_DURATION, SHOW_IF_ROOM, "Error"},
        {"applied_offset_ns", FIELD_DURATION, SHOW_IF_NONZERO, "Applied"},
        {"late_ns", FIELD_DURATION, SHOW_ALWAYS, "Late"},
        {"wait_ns", FIELD_DURATION, SHOW_ALWAYS, "Waited"},
        {"times_last", FIELD_INTEGER, SHOW_IF_ROOM, "Last"},
        {"collectives", FIELD_INTEGER, SHOW_ALWAYS, "Collectives"},
    };
    const struct ranks *ranks = ranks_of(trace);
    return ranks ? table_over(trace, fields, COUNT_OF(fields), ranks, ranks->matched.ranks.count, fill_rank) : NULL;
}

const struct table_spec ranks_table = {
    .name = "ranks",
    .title = "Ranks",
    .summary = "Each rank's clock, and how late it came to collectives",
    .least_rows = 2,
    .open_own = open_ranks,
};
