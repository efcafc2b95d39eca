// Each step asks each of its devices for the energy so far, at its start and at its end. The questions are sorted
// beside the readings, and the answers back into the order of the steps.
#include "analysis/telemetry/step_energy.h"

#include "analysis/frames.h"
#include "analysis/telemetry/readings.h"
#include "dialect/device_address.h"

#include <math.h>

// The energy of a device up to some time, and for how long its counter had been read.
struct meter {
    double joules;
    int64_t read_ns;
};

struct edge {
    int64_t at_ns;
    struct meter meter;
};

struct survey {
    struct trace *trace;
    const uint32_t *owners;
    bool *is_seen;               // by stream
    ARRAY(struct sort_key) uses; // each a process whose steps take some work, and its device
    size_t first_use;            // of the process whose steps are being read
    struct span hull;            // of the steps that are long enough
    int64_t step;
    struct sorter *questions; // by device and time, and then twice the step, plus one for its end

    struct readings readings;
    struct meter meter; // at the last reading
    struct sorter *edges;
};

static bool cover_step(void *context, const struct sort_record *record)
{
    struct span timed = ((const struct frame_row *)record->payload)->timed;
    if (span_length(timed) >= ENERGY_LEAST_NS)
        span_cover(&((struct survey *)context)->hull, timed);
    return true;
}

// One GPU may be two devices, as when a program uses it through two APIs.
static bool are_one_gpu(const struct catalog *catalog, int64_t a, int64_t b)
{
    struct bytes address = args_text(buffer_bytes(&catalog->devices.items[a].properties), PROPERTY_PCI_ADDRESS);
    struct bytes other = args_text(buffer_bytes(&catalog->devices.items[b].properties), PROPERTY_PCI_ADDRESS);
    return a == b || (address.size && bytes_equal(address, other));
}

static bool note_use(void *context, const struct work *work)
{
    struct survey *survey = context;
    const struct track *stream = &trace_catalog(survey->trace)->tracks.items[work->stream];
    if (survey->is_seen[work->stream])
        return true;
    survey->is_seen[work->stream] = true;
    return array_push(&survey->uses, (struct sort_key){survey->owners[stream->process], stream->device, 0});
}

static void drop_repeated_uses(struct survey *survey)
{
    struct sort_key *uses = survey->uses.items;
    size_t kept = 0;
    array_sort(&survey->uses, compare_sort_keys);
    for (size_t i = 0; i < survey->uses.count; i++) {
        bool is_new = true;
        for (size_t earlier = kept; earlier-- && uses[earlier].first == uses[i].first;)
            is_new &= !are_one_gpu(trace_catalog(survey->trace), uses[earlier].second, uses[i].second);
        if (is_new)
            uses[kept++] = uses[i];
    }
    survey->uses.count = kept;
}

static bool ask(void *context, const struct sort_record *record)
{
    struct survey *survey = context;
    const struct frame_row *row = record->payload;
    const struct sort_key *uses = survey->uses.items;
    int64_t step = survey->step++;
    if (span_length(row->timed) < ENERGY_LEAST_NS)
        return true;
    while (survey->first_use < survey->uses.count && uses[survey->first_use].first < row->frame.process)
        survey->first_use++;
    for (size_t i = survey->first_use; i < survey->uses.count && uses[i].first == row->frame.process; i++)
        if (!sorter_add(survey->questions, (struct sort_key){uses[i].second, row->timed.start_ns, 2 * step}, NULL, 0) ||
            !sorter_add(survey->questions, (struct sort_key){uses[i].second, row->timed.end_ns, 2 * step + 1}, NULL, 0))
            return false;
    return true;
}

// `ns` lies between the last reading and the next.
static struct meter meter_at(const struct survey *survey, int64_t ns)
{
    const struct readings *readings = &survey->readings;
    double joules = readings_joules(readings);
    if (isnan(joules))
        return survey->meter;
    int64_t since_ns = ns - readings->last.at_ns, interval_ns = readings->next.at_ns - readings->last.at_ns;
    return (struct meter){survey->meter.joules + joules * ((double)since_ns / (double)interval_ns),
                          survey->meter.read_ns + since_ns};
}

static bool answer(void *context, const struct sort_record *question)
{
    struct survey *survey = context;
    const struct reading *next = &survey->readings.next;
    int64_t device = question->key.first, ns = question->key.second;
    while (survey->readings.has_next && (next->place < device || (next->place == device && next->at_ns <= ns))) {
        survey->meter = next->place == survey->readings.last.place ? meter_at(survey, next->at_ns) : (struct meter){0};
        if (!readings_advance(&survey->readings))
            return false;
    }
    struct edge edge = {ns, survey->readings.last.place == device ? meter_at(survey, ns) : (struct meter){0}};
    return sorter_add(survey->edges, (struct sort_key){question->key.third / 2, device, question->key.third % 2}, &edge,
                      sizeof edge);
}

static bool measure(struct survey *survey, struct sorter *frames)
{
    survey->owners = work_table_of(survey->trace)->frame_owners;
    survey->is_seen = allocate(trace_catalog(survey->trace)->tracks.count, sizeof *survey->is_seen);
    survey->questions = sorter_open();
    if (!survey->is_seen || !survey->questions || !work_visit(survey->trace, 0, note_use, survey))
        return false;
    drop_repeated_uses(survey);
    return sorter_visit(frames, ask, survey) && readings_open(&survey->readings, survey->trace, survey->hull, NULL) &&
           sorter_visit(survey->questions, answer, survey);
}

bool step_energies_open(struct step_energies *energies, struct trace *trace, struct sorter *frames)
{
    struct survey survey = {.trace = trace, .hull = SPAN_NONE};
    *energies = (struct step_energies){0};
    if (trace_has_telemetry(trace) && !sorter_visit(frames, cover_step, &survey))
        return false;
    if (survey.hull.start_ns > survey.hull.end_ns)
        return true;
    survey.edges = energies->edges = sorter_open();
    bool ok = survey.edges && measure(&survey, frames) && lookahead_start(&energies->edge, sorter_read(survey.edges));
    readings_close(&survey.readings);
    sorter_close(survey.questions);
    array_free(&survey.uses);
    free(survey.is_seen);
    return ok;
}

static bool take_edge(struct step_energies *energies, struct edge *edge)
{
    *edge = *(const struct edge *)energies->edge.record.payload;
    return lookahead_advance(&energies->edge);
}

bool step_energies_next(struct step_energies *energies, double *joules)
{
    const struct sort_key next_step = {++energies->steps_taken, INT64_MIN, INT64_MIN};
    *joules = lookahead_is_before(&energies->edge, next_step) ? 0 : (double)NAN;
    while (lookahead_is_before(&energies->edge, next_step)) {
        struct edge start, end;
        if (!take_edge(energies, &start) || !take_edge(energies, &end))
            return false;
        *joules += energy_over(end.meter.joules - start.meter.joules, end.meter.read_ns - start.meter.read_ns,
                               end.at_ns - start.at_ns);
    }
    return true;
}

void step_energies_close(struct step_energies *energies)
{
    sorter_reader_close(energies->edge.reader);
    sorter_close(energies->edges);
}
