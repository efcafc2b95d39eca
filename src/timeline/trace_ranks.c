// Makes one run of several inputs: names the ranks that are missing, and puts the others on one clock.
#include "timeline/collectives.h"
#include "timeline/trace_inputs.h"

#include <inttypes.h>

#define RANKS_NAMED 12

struct rank_list {
    struct buffer text;
    int64_t count, runs;
};

static void add_ranks(struct rank_list *list, int64_t first, int64_t last)
{
    if (first > last)
        return;
    list->count += last - first + 1;
    if (++list->runs > RANKS_NAMED) {
        buffer_append_text(&list->text, list->runs == RANKS_NAMED + 1 ? ", …" : "");
        return;
    }
    buffer_printf(&list->text, "%s%" PRId64, list->runs > 1 ? ", " : "", first);
    if (last > first)
        buffer_printf(&list->text, " to %" PRId64, last);
}

// VALUE_NULL for an input that holds nothing.
static int64_t rank_of(const struct catalog *catalog, const struct trace_input *input)
{
    if (input->devices.first < input->devices.end)
        return catalog->devices.items[input->devices.first].rank;
    return input->processes.first < input->processes.end ? catalog->processes.items[input->processes.first].rank
                                                         : VALUE_NULL;
}

static void report_missing(struct catalog *catalog, const struct collectives *collectives)
{
    struct rank_list missing = {0};
    int64_t expected = 0, world_size = args_integer(buffer_bytes(&catalog->properties), "world_size", 0);
    for (size_t i = 0; i < collectives->ranks.count; i++) {
        int64_t rank = collectives->ranks.items[i].rank;
        if (rank < 0 || rank > INT32_MAX)
            continue;
        add_ranks(&missing, expected, rank - 1);
        expected = rank + 1;
    }
    if (world_size > 0 && world_size <= INT32_MAX)
        add_ranks(&missing, expected, world_size - 1);
    health_add(&catalog->health, PROBLEM_MISSING_RANK, missing.count,
               "There is no trace of rank %s. A rank that the others wait for may be among those missing.",
               buffer_text(&missing.text));
    buffer_free(&missing.text);
}

static void report_empty(const struct trace_inputs *inputs)
{
    for (size_t i = 0; store_count(&inputs->contents, KINDS_DEVICE_WORK) && i < inputs->list.count; i++) {
        const struct trace_input *input = &inputs->list.items[i];
        int64_t rank = rank_of(inputs->catalog, input);
        if (!store_count(store_reader_contents(input->reader), KINDS_DEVICE_WORK))
            health_add(&inputs->catalog->health, PROBLEM_EMPTY_RANK, 1, "%s, of rank %" PRId64 ", has no device work.",
                       input->run.files.items->name, rank == VALUE_NULL ? (int64_t)i : rank);
    }
}

static bool has_rank(const struct trace_input *input, const struct rank_clock *rank)
{
    return rank->device >= input->devices.first && rank->device < input->devices.end;
}

// All that one input holds is on one clock, so it moves as a whole, and the input of the first rank stays.
static void shift_inputs(struct trace_inputs *inputs, const struct collectives *collectives)
{
    struct catalog *catalog = inputs->catalog;
    catalog->start_ns = catalog->end_ns = VALUE_NULL;
    for (size_t i = 0; i < inputs->list.count; i++) {
        struct trace_input *input = &inputs->list.items[i];
        const struct rank_clock *rank = collectives->ranks.items, *end = rank + collectives->ranks.count;
        while (rank < end && !has_rank(input, rank))
            rank++;
        if (rank < end && rank->offset_ns != VALUE_NULL && llabs(rank->offset_ns) > rank->error_ns &&
            input->span.start_ns + rank->offset_ns > -TIME_LIMIT && input->span.end_ns + rank->offset_ns < TIME_LIMIT)
            input->shift_ns = rank->offset_ns;
        store_reader_shift(input->reader, input->shift_ns);
        if (input->span.start_ns != VALUE_NULL)
            catalog_cover(catalog, input->span.start_ns + input->shift_ns, input->span.end_ns + input->shift_ns);
    }
}

bool trace_inputs_align(struct trace_inputs *inputs, struct trace *trace)
{
    if (inputs->list.count < 2)
        return true;
    struct collectives collectives = {0};
    bool ok = collectives_match(trace, &collectives);
    if (ok) {
        report_missing(inputs->catalog, &collectives);
        report_empty(inputs);
        if (collectives.ranks.count)
            shift_inputs(inputs, &collectives);
    }
    collectives_free(&collectives);
    return ok;
}

int64_t trace_inputs_shift(const struct trace_inputs *inputs, uint32_t device)
{
    for (size_t i = 0; i < inputs->list.count; i++)
        if (device >= inputs->list.items[i].devices.first && device < inputs->list.items[i].devices.end)
            return inputs->list.items[i].shift_ns;
    return 0;
}
