#include "timeline/collectives.h"

#include "base/map.h"

// Enough for a steady median, at a few kilobytes a rank.
#define SAMPLES_MAX 512
#define SAMPLES_FOR_SPREAD 3
#define ERROR_LEAST_NS 1000

struct matcher {
    struct trace *trace;
    struct collectives *collectives;
    struct sorter *kernels;
    struct map counts; // of the kernels so far: by device and name, and by group
};

// In the sorters. The traffic is left off where it is not wanted.
struct stored_member {
    struct span span;
    struct traffic traffic;
};

// Evenly thinned: once full, every other one goes, and the stride doubles.
struct differences {
    ARRAY(int64_t) samples;
    uint64_t seen, stride;
    int64_t shortest_ns;
};

struct estimator {
    size_t reference;
    struct differences *ranks;
};

int compare_int64(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

struct rank_clock *collectives_rank(const struct collectives *collectives, int64_t rank)
{
    _Static_assert(offsetof(struct rank_clock, rank) == 0, "ranks are compared as their first member");
    if (!collectives->ranks.count)
        return NULL;
    return bsearch(&rank, collectives->ranks.items, collectives->ranks.count, sizeof(struct rank_clock), compare_int64);
}

static bool list_ranks(const struct catalog *catalog, struct collectives *collectives)
{
    for (size_t i = 0; i < catalog->processes.count + catalog->devices.count; i++) {
        size_t processes = catalog->processes.count;
        int64_t rank = i < processes ? catalog->processes.items[i].rank : catalog->devices.items[i - processes].rank;
        if (rank != VALUE_NULL &&
            !array_push(&collectives->ranks, (struct rank_clock){rank, 0, VALUE_NULL, VALUE_NULL}))
            return false;
    }
    struct rank_clock *ranks = collectives->ranks.items;
    size_t count = collectives->ranks.count;
    if (count)
        qsort(ranks, count, sizeof *ranks, compare_int64);
    collectives->ranks.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!i || ranks[i].rank != ranks[i - 1].rank)
            ranks[collectives->ranks.count++] = ranks[i];
    return true;
}

// One with no times still takes its place in the order.
static bool collect(void *context, const struct communication_kernel *kernel, const struct traffic *traffic)
{
    const struct matcher *matcher = context;
    const struct catalog *catalog = trace_catalog(matcher->trace);
    uint32_t device = catalog->tracks.items[kernel->track].device;
    struct rank_clock *rank = collectives_rank(matcher->collectives, catalog->devices.items[device].rank);
    if (!rank)
        return true;
    rank->device = rank->device && rank->device < device ? rank->device : device;
    int64_t name = names_demangled(trace_names(matcher->trace), kernel->name);
    struct sort_key key = {(int64_t)device << 32 | name, kernel->correlation, kernel->span.start_ns};
    struct stored_member member = {kernel->span, *traffic};
    return sorter_add(matcher->kernels, key, &member,
                      matcher->collectives->has_traffic ? sizeof member : sizeof member.span);
}

static struct stored_member stored_in(const struct sort_record *record)
{
    struct stored_member stored = {.traffic = TRAFFIC_UNKNOWN};
    memcpy(&stored, record->payload, record->size);
    return stored;
}

static bool number_kernel(void *context, const struct sort_record *kernel)
{
    struct matcher *matcher = context;
    struct collectives *collectives = matcher->collectives;
    int64_t device = kernel->key.first >> 32;
    const struct rank_clock *rank =
        collectives_rank(collectives, trace_catalog(matcher->trace)->devices.items[device].rank);
    struct stored_member member = stored_in(kernel);
    int64_t *count = map_slot(&matcher->counts, kernel->key.first, member.traffic.group);
    if (!count)
        return false;
    struct sort_key key = {(int64_t)member.traffic.group << 32 | (uint32_t)kernel->key.first, (*count)++,
                           rank - collectives->ranks.items};
    return rank->device != device || member.span.end_ns == VALUE_NULL ||
           sorter_add(collectives->members, key, kernel->payload, kernel->size);
}

static bool add_member(struct collective *collective, const struct sort_record *record)
{
    struct stored_member stored = stored_in(record);
    struct span span = stored.span;
    bool is_first = !collective->members.count;
    if (is_first || span.start_ns < collective->first_arrival_ns)
        collective->first_arrival_ns = span.start_ns;
    if (is_first || span.start_ns > collective->last_arrival_ns)
        collective->last_arrival_ns = span.start_ns;
    if (is_first || span.end_ns - span.start_ns < collective->shortest_ns)
        collective->shortest_ns = span.end_ns - span.start_ns;
    return array_push(&collective->members, (struct member){(size_t)record->key.third, span, stored.traffic});
}

bool collectives_visit(const struct collectives *collectives, collective_visitor visit, void *context)
{
    struct sorter_reader *reader = sorter_read(collectives->members);
    struct collective collective = {0};
    struct sort_record record;
    enum step step = reader ? sorter_next(reader, &record) : STEP_FAILED;
    while (step == STEP_ITEM) {
        struct sort_key first = record.key;
        collective.name = (uint32_t)first.first;
        collective.members.count = 0;
        while (step == STEP_ITEM && record.key.first == first.first && record.key.second == first.second)
            step = add_member(&collective, &record) ? sorter_next(reader, &record) : STEP_FAILED;
        bool has_group = first.first >> 32;
        if (step != STEP_FAILED && (collective.members.count > 1 || has_group) && !visit(context, &collective))
            step = STEP_FAILED;
    }
    array_free(&collective.members);
    sorter_reader_close(reader);
    return step == STEP_END;
}

bool collective_is_chosen(struct trace *trace, const struct collective *collective)
{
    return trace_keeps(trace, FILTER_ALL, EVENT_KERNEL, collective->name, collective->last_arrival_ns,
                       collective->shortest_ns);
}

int64_t collective_wait_ns(const struct collective *collective, const struct member *member)
{
    struct span span = member->span;
    return (collective->last_arrival_ns < span.end_ns ? collective->last_arrival_ns : span.end_ns) - span.start_ns;
}

static bool add_difference(struct differences *differences, int64_t ns, int64_t shortest_ns)
{
    if (!differences->seen || shortest_ns < differences->shortest_ns)
        differences->shortest_ns = shortest_ns;
    differences->stride += !differences->stride;
    if (differences->seen++ % differences->stride)
        return true;
    if (differences->samples.count == SAMPLES_MAX) {
        for (size_t i = 0; i < SAMPLES_MAX / 2; i++)
            differences->samples.items[i] = differences->samples.items[2 * i];
        differences->samples.count = SAMPLES_MAX / 2;
        differences->stride *= 2;
    }
    return array_push(&differences->samples, ns);
}

// Ranks arrive at a collective when they can, but they all leave it together.
static bool compare_ends(void *context, const struct collective *collective)
{
    const struct estimator *estimator = context;
    const struct member *members = collective->members.items;
    for (size_t i = 0; members[0].rank == estimator->reference && i < collective->members.count; i++) {
        int64_t ns;
        if (!__builtin_sub_overflow(members[0].span.end_ns, members[i].span.end_ns, &ns) && ns > -TIME_LIMIT / 2 &&
            ns < TIME_LIMIT / 2 && !add_difference(&estimator->ranks[members[i].rank], ns, collective->shortest_ns))
            return false;
    }
    return true;
}

static int64_t median_of(int64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_int64);
    return values[(count - 1) / 2] + (values[count / 2] - values[(count - 1) / 2]) / 2;
}

static void estimate(struct differences *differences, struct rank_clock *rank)
{
    int64_t *samples = differences->samples.items;
    size_t count = differences->samples.count;
    rank->offset_ns = median_of(samples, count);
    for (size_t i = 0; i < count; i++)
        samples[i] = llabs(samples[i] - rank->offset_ns) / 2;
    // Too few to show a spread, and the ends can still differ by no more than the transfer took.
    int64_t spread_ns = median_of(samples, count), error_ns = spread_ns < TIME_LIMIT / 8 ? 6 * spread_ns : TIME_LIMIT;
    // With coarse timestamps over half of the differences can be equal, and their median deviation is then 0.
    int64_t quartile_ns = 2 * samples[(count - 1) * 3 / 4];
    error_ns = quartile_ns > error_ns ? quartile_ns : error_ns;
    if (count < SAMPLES_FOR_SPREAD && differences->shortest_ns > error_ns)
        error_ns = differences->shortest_ns;
    rank->error_ns = error_ns > ERROR_LEAST_NS ? error_ns : ERROR_LEAST_NS;
}

static bool estimate_clocks(struct collectives *collectives)
{
    struct estimator estimator = {0, calloc(collectives->ranks.count, sizeof *estimator.ranks)};
    if (!estimator.ranks)
        return fail_out_of_memory();
    while (estimator.reference < collectives->ranks.count && !collectives->ranks.items[estimator.reference].device)
        estimator.reference++;
    bool ok = collectives_visit(collectives, compare_ends, &estimator);
    for (size_t i = 0; i < collectives->ranks.count; i++) {
        if (ok && estimator.ranks[i].samples.count) {
            estimate(&estimator.ranks[i], &collectives->ranks.items[i]);
            collectives->ranks.items[i].error_ns *= i != estimator.reference;
        }
        array_free(&estimator.ranks[i].samples);
    }
    free(estimator.ranks);
    return ok;
}

bool collectives_match(struct trace *trace, struct collectives *collectives)
{
    collectives->members = sorter_open();
    if (!collectives->members || !list_ranks(trace_catalog(trace), collectives))
        return false;
    if (collectives->ranks.count < 2)
        return true;
    struct matcher matcher = {trace, collectives, sorter_open(), {0}};
    bool ok = matcher.kernels &&
              (collectives->has_traffic ? traffic_visit : communication_visit)(trace, collect, &matcher) &&
              sorter_visit(matcher.kernels, number_kernel, &matcher);
    map_free(&matcher.counts);
    sorter_close(matcher.kernels);
    return ok && estimate_clocks(collectives);
}

void collectives_free(struct collectives *collectives)
{
    array_free(&collectives->ranks);
    sorter_close(collectives->members);
    collectives->members = NULL;
}
