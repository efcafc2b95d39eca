#include "analysis/ranks.h"

#include "analysis/tables.h"

struct collective_row {
    struct span span;
    int64_t wait_ns, shortest_ns;
    int64_t name;
};

struct tally {
    struct trace *trace;
    struct ranks *ranks;
    ARRAY(int64_t) arrivals;
    bool passed_first;
};

static int64_t earliest_arrival(const struct collective *collective)
{
    int64_t earliest_ns = INT64_MAX;
    for (size_t i = 0; i < collective->members.count; i++)
        if (collective->members.items[i].span.start_ns < earliest_ns)
            earliest_ns = collective->members.items[i].span.start_ns;
    return earliest_ns;
}

static bool find_first(void *context, const struct collective *collective)
{
    struct ranks *ranks = context;
    int64_t earliest_ns = earliest_arrival(collective);
    ranks->first_ns = earliest_ns < ranks->first_ns ? earliest_ns : ranks->first_ns;
    return true;
}

static void add_capped(int64_t *sum, int64_t ns)
{
    *sum = ns < TIME_LIMIT - *sum ? *sum + ns : TIME_LIMIT;
}

static bool add_collective(void *context, const struct collective *collective)
{
    struct tally *tally = context;
    struct ranks *ranks = tally->ranks;
    const struct member *members = collective->members.items;
    size_t count = collective->members.count;
    int64_t shortest_ns = INT64_MAX;
    if (!array_reserve(&tally->arrivals, count))
        return false;
    int64_t *arrivals = tally->arrivals.items;
    for (size_t i = 0; i < count; i++) {
        arrivals[i] = members[i].span.start_ns;
        shortest_ns =
            members[i].span.end_ns - arrivals[i] < shortest_ns ? members[i].span.end_ns - arrivals[i] : shortest_ns;
    }
    qsort(arrivals, count, sizeof *arrivals, compare_int64);
    int64_t median_ns = arrivals[(count - 1) / 2], last_ns = arrivals[count - 1];
    bool is_first = !tally->passed_first && arrivals[0] == ranks->first_ns;
    tally->passed_first |= is_first;
    if (!trace_keeps(tally->trace, FILTER_ALL, EVENT_KERNEL, collective->name, last_ns, shortest_ns))
        return true;
    ranks->collectives += !is_first;
    for (size_t i = 0; i < count; i++) {
        struct span span = members[i].span;
        struct collective_row row = {span, (last_ns < span.end_ns ? last_ns : span.end_ns) - span.start_ns, shortest_ns,
                                     collective->name};
        struct rank_lateness *rank = &ranks->lateness.items[members[i].rank];
        rank->collectives++;
        ranks->transfer_ns += (double)shortest_ns;
        *(is_first ? &ranks->first_wait_ns : &ranks->wait_ns) += (double)row.wait_ns;
        if (!is_first) {
            rank->times_last += span.start_ns == last_ns && last_ns > arrivals[0];
            add_capped(&rank->late_ns, span.start_ns > median_ns ? span.start_ns - median_ns : 0);
            add_capped(&rank->wait_ns, row.wait_ns);
        }
        if (!sorter_add(ranks->rows,
                        (struct sort_key){arrivals[0], ranks->collectives * 2 + is_first, (int64_t)members[i].rank},
                        &row, sizeof row))
            return false;
    }
    return true;
}

static bool build(struct trace *trace, void *result)
{
    struct ranks *ranks = result;
    struct tally tally = {.trace = trace, .ranks = ranks};
    ranks->first_ns = INT64_MAX;
    ranks->rows = sorter_open(SORTER_MEMORY);
    bool ok = ranks->rows && collectives_match(trace, &ranks->matched) &&
              array_cover(&ranks->lateness, ranks->matched.ranks.count) &&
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
    sorter_close(ranks->rows);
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
    .open = open_ranks,
};

struct collectives_table {
    struct table table;
    struct trace *trace;
    const struct ranks *ranks;
    struct sorter_reader *reader;
    struct sort_key last;
    int64_t index;
};

static bool fill_collective(struct table *table, uint64_t index, struct cell *cell)
{
    struct collectives_table *own = (struct collectives_table *)table;
    struct sort_record record;
    if (sorter_next(own->reader, &record) != STEP_ITEM)
        return false;
    const struct collective_row *row = record.payload;
    own->index += index && (record.key.first != own->last.first || record.key.second != own->last.second);
    own->last = record.key;
    *cell++ = cell_integer(own->index);
    *cell++ = cell_text(catalog_bytes(trace_catalog(own->trace), row->name));
    *cell++ = cell_integer(own->ranks->matched.ranks.items[record.key.third].rank);
    *cell++ = cell_integer(row->span.start_ns - trace_origin(own->trace));
    *cell++ = cell_integer(row->span.end_ns - row->span.start_ns);
    *cell++ = cell_integer(row->wait_ns);
    *cell++ = cell_integer(row->shortest_ns);
    return true;
}

static void close_collectives(struct table *table)
{
    sorter_reader_close(((struct collectives_table *)table)->reader);
    free(table);
}

static struct table *open_collectives(struct trace *trace)
{
    static const struct field fields[] = {
        {"index", FIELD_INTEGER, SHOW_FIRST, "No."},
        {"name", FIELD_SYMBOL, SHOW_LAST, "Collective"},
        {"rank", FIELD_INTEGER, SHOW_ALWAYS, "Rank"},
        {"arrival_ns", FIELD_TIME, SHOW_ALWAYS, "Arrival"},
        {"duration_ns", FIELD_DURATION, SHOW_IF_ROOM, "Length"},
        {"wait_ns", FIELD_DURATION, SHOW_ALWAYS, "Wait"},
        {"shortest_ns", FIELD_DURATION, SHOW_IF_ROOM, "Shortest"},
    };
    const struct ranks *ranks = ranks_of(trace);
    struct sorter_reader *reader = ranks ? sorter_read(ranks->rows) : NULL;
    struct collectives_table *own = reader ? malloc(sizeof *own) : NULL;
    if (!own) {
        if (reader)
            (void)fail_out_of_memory();
        sorter_reader_close(reader);
        return NULL;
    }
    *own = (struct collectives_table){
        {fields, COUNT_OF(fields), sorter_count(ranks->rows), fill_collective, close_collectives, 0, NULL},
        trace,
        ranks,
        reader,
        {0},
        0};
    return &own->table;
}

const struct table_spec collectives_table = {
    .name = "collectives",
    .title = "Collectives",
    .summary = "When each rank arrived at each collective, and how long it waited",
    .only_on_request = true,
    .open = open_collectives,
};
