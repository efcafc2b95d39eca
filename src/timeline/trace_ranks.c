// Gives each process and device of a run its rank, and names the ranks that are missing.
#include "base/map.h"
#include "timeline/collective_series.h"
#include "timeline/trace_inputs.h"

#include <inttypes.h>

#define RANKS_NAMED 12
#define TIME_DIGITS_LEAST 4

// ---- Numbering

struct numbering {
    struct trace *trace;
    struct trace_inputs *inputs;
    struct map taken; // the ranks that a file states, as a set
    struct map by_worker;
    int64_t next;
    uint32_t *talks_on; // by process: the device of its first communication kernel, or 0. NULL until it is needed.
};

int64_t trace_input_rank(const struct catalog *catalog, const struct trace_input *input)
{
    for (size_t i = input->processes.first; i < input->processes.end; i++)
        if (catalog->processes.items[i].rank != VALUE_NULL)
            return catalog->processes.items[i].rank;
    for (size_t i = input->devices.first; i < input->devices.end; i++)
        if (catalog->devices.items[i].rank != VALUE_NULL)
            return catalog->devices.items[i].rank;
    return VALUE_NULL;
}

static bool has_work(const struct trace_input *input)
{
    return store_count(store_reader_contents(input->reader), KINDS_DEVICE_WORK) != 0;
}

static void fill_in(int64_t *rank, int64_t otherwise)
{
    *rank = *rank == VALUE_NULL ? otherwise : *rank;
}

// A device goes with a process that uses it.
static void give_rank(struct catalog *catalog, const struct trace_input *input, int64_t rank)
{
    for (size_t i = input->tracks.first; i < input->tracks.end; i++)
        if (catalog->tracks.items[i].device)
            fill_in(&catalog->devices.items[catalog->tracks.items[i].device].rank,
                    catalog->processes.items[catalog->tracks.items[i].process].rank);
    for (size_t i = input->processes.first; i < input->processes.end; i++)
        fill_in(&catalog->processes.items[i].rank, rank);
    for (size_t i = input->devices.first; i < input->devices.end; i++)
        fill_in(&catalog->devices.items[i].rank, rank);
}

static int64_t next_free_rank(struct numbering *numbering)
{
    while (map_find(&numbering->taken, numbering->next, 0))
        numbering->next++;
    return numbering->next++;
}

static bool note_talkers(void *context, const struct batch *batch)
{
    const struct numbering *numbering = context;
    for (size_t row = 0; row < batch->count; row++) {
        const struct track *stream = &numbering->inputs->catalog->tracks.items[batch->column[COL_TRACK][row]];
        if (!numbering->talks_on[stream->process] &&
            trace_is_communication(numbering->trace, batch->column[COL_NAME][row]))
            numbering->talks_on[stream->process] = stream->device;
    }
    return true;
}

static bool has_streams_of_several(const struct catalog *catalog, const struct trace_input *input)
{
    const struct track *first = NULL;
    for (const struct track *track = catalog->tracks.items + input->tracks.first;
         track < catalog->tracks.items + input->tracks.end; track++) {
        if (!track->process)
            continue;
        if (track->device && first && track->process != first->process && track->device != first->device)
            return true;
        first = first || !track->device ? first : track;
    }
    return false;
}

// Processes that communicate, each on a device of its own, are ranks, as in Nsight Systems' file of a whole node.
// Launchers give them their devices in order.
static bool number_processes(struct numbering *numbering, const struct trace_input *input)
{
    struct catalog *catalog = numbering->inputs->catalog;
    if (!numbering->talks_on &&
        !((numbering->talks_on = allocate(catalog->processes.count, sizeof *numbering->talks_on)) &&
          trace_visit(numbering->trace, &(struct selection){.kinds = ONLY(KERNEL)}, 0, note_talkers, numbering)))
        return false;
    ARRAY(struct sort_key) talkers = {0}; // each a device's number, its id, and a process
    bool ok = true, share_a_device = false;
    for (size_t i = input->processes.first; ok && i < input->processes.end; i++) {
        uint32_t device = numbering->talks_on[i];
        ok = !device ||
             array_push(&talkers, (struct sort_key){catalog->devices.items[device].number, device, (int64_t)i});
    }
    array_sort(&talkers, compare_sort_keys);
    for (size_t i = 1; i < talkers.count; i++)
        share_a_device |= talkers.items[i].second == talkers.items[i - 1].second;
    for (size_t i = 0; talkers.count > 1 && !share_a_device && i < talkers.count; i++)
        catalog->processes.items[talkers.items[i].third].rank = catalog->devices.items[talkers.items[i].second].rank =
            next_free_rank(numbering);
    array_free(&talkers);
    return ok;
}

// PyTorch's handler for TensorBoard writes each window as WORKER.TIME.pt.trace.json. Empty for any other name.
static struct bytes worker_of(const char *path)
{
    const char *end = strstr(path, ".pt.trace.json"), *time = end;
    while (end && time > path && time[-1] >= '0' && time[-1] <= '9')
        time--;
    bool has_time = end && end - time >= TIME_DIGITS_LEAST && time > path && time[-1] == '.';
    return (struct bytes){(const uint8_t *)path, has_time ? (size_t)(time - path) : 0};
}

static bool number_input(struct numbering *numbering, const struct trace_input *input)
{
    struct catalog *catalog = numbering->inputs->catalog;
    if (trace_input_rank(catalog, input) != VALUE_NULL)
        numbering->next++;
    else if (has_streams_of_several(catalog, input) && !number_processes(numbering, input))
        return false;
    int64_t rank = trace_input_rank(catalog, input);
    // Beside files that state their ranks, one with no work is a server's front end.
    if (rank == VALUE_NULL && numbering->inputs->list.count > 1 && (has_work(input) || !numbering->taken.count)) {
        uint32_t worker = strings_intern(&catalog->strings, worker_of(input->run.files.items->name));
        int64_t *known = worker ? map_slot(&numbering->by_worker, worker, 0) : &(int64_t){0};
        if (!known)
            return false;
        *known = *known ? *known : next_free_rank(numbering) + 1;
        rank = *known - 1;
    }
    give_rank(catalog, input, rank);
    return true;
}

static bool number_inputs(struct trace_inputs *inputs, struct trace *trace)
{
    struct numbering numbering = {.trace = trace, .inputs = inputs};
    struct collective_series stated = {0};
    bool ok = collective_series_list_ranks(inputs->catalog, &stated);
    for (size_t i = 0; ok && i < stated.ranks.count; i++)
        ok = map_slot(&numbering.taken, stated.ranks.items[i].rank, 0) != NULL;
    for (size_t i = 0; ok && i < inputs->list.count; i++)
        ok = number_input(&numbering, &inputs->list.items[i]);
    collective_series_free(&stated);
    map_free(&numbering.taken);
    map_free(&numbering.by_worker);
    free(numbering.talks_on);
    return ok;
}

// ---- Notes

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

static void report_missing(struct catalog *catalog, const struct collective_series *run)
{
    struct rank_list missing = {0};
    int64_t expected = 0, world_size = args_integer(buffer_bytes(&catalog->properties), PROPERTY_WORLD_SIZE, 0);
    for (size_t i = 0; i < run->ranks.count; i++) {
        int64_t rank = run->ranks.items[i].rank;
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
        const char *name = input->run.files.items->name;
        int64_t rank = trace_input_rank(inputs->catalog, input);
        if (!has_work(input) && rank == VALUE_NULL)
            health_add(&inputs->catalog->health, PROBLEM_EMPTY_RANK, 1, "%s has no device work.", name);
        else if (!has_work(input))
            health_add(&inputs->catalog->health, PROBLEM_EMPTY_RANK, 1, "%s, of rank %" PRId64 ", has no device work.",
                       name, rank);
    }
}

// A rank's files are windows on its run, unless they cover the same time.
static bool report_shared(const struct trace_inputs *inputs)
{
    struct map latest = {0}; // by rank: an input's index, plus one
    for (size_t i = 0; i < inputs->list.count; i++) {
        const struct trace_input *input = &inputs->list.items[i];
        int64_t rank = trace_input_rank(inputs->catalog, input), *index = map_slot(&latest, rank, 0);
        if (!index)
            return map_free(&latest), false;
        const struct trace_input *other = *index && has_work(input) ? &inputs->list.items[*index - 1] : NULL;
        if (other && overlap_of(input->span, other->span) > 0)
            health_add(&inputs->catalog->health, PROBLEM_REPEATED_RANK, 1,
                       "%s and %s both say that they are rank %" PRId64 ", and cover the same time.",
                       other->run.files.items->name, input->run.files.items->name, rank);
        else if (other)
            health_add(&inputs->catalog->health, PROBLEM_SEVERAL_WINDOWS, 1, NULL);
        *index = has_work(input) ? (int64_t)i + 1 : *index;
    }
    map_free(&latest);
    return true;
}

bool trace_inputs_rank(struct trace_inputs *inputs, struct trace *trace)
{
    if (!number_inputs(inputs, trace))
        return false;
    if (inputs->list.count < 2)
        return true;
    struct collective_series run = {0};
    bool ok = collective_series_list_ranks(inputs->catalog, &run) && report_shared(inputs);
    if (ok) {
        report_missing(inputs->catalog, &run);
        report_empty(inputs);
    }
    collective_series_free(&run);
    return ok;
}
