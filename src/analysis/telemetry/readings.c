#include "analysis/telemetry/readings.h"

#include <math.h>

struct sample_scan {
    const struct catalog *catalog;
    uint32_t names[SERIES_COUNT];
    struct span during;
    bool (*visit)(void *context, const struct telemetry_sample *sample);
    void *context;
};

bool trace_has_telemetry(struct trace *trace)
{
    for (int series = 0; series < SERIES_COUNT && trace_count(trace, ONLY(SAMPLE)); series++)
        if (strings_find(&trace_catalog(trace)->strings, bytes_of(series_name(series))))
            return true;
    return false;
}

static bool visit_batch(void *context, const struct batch *batch)
{
    const struct sample_scan *scan = context;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t name = batch->column[COL_NAME][row], bits = batch->column[COL_VALUE][row];
        struct telemetry_sample sample = {scan->catalog->tracks.items[batch->column[COL_TRACK][row]].device, 0,
                                          batch->column[COL_START][row], value_to_real(bits)};
        // A program's own samples lie on its threads.
        if (!sample.device || !name || bits == VALUE_NULL || !isfinite(sample.value) ||
            (batch->column[COL_FLAGS][row] & FLAG_BAD_TIME) || !spans_touch(scan->during, batch_span(batch, row)))
            continue;
        while (sample.series < SERIES_COUNT && scan->names[sample.series] != name)
            sample.series++;
        if (sample.series < SERIES_COUNT && !scan->visit(scan->context, &sample))
            return false;
    }
    return true;
}

bool telemetry_visit(struct trace *trace, struct span during,
                     bool (*visit)(void *context, const struct telemetry_sample *sample), void *context)
{
    struct sample_scan scan = {trace_catalog(trace), {0}, during, visit, context};
    for (int series = 0; series < SERIES_COUNT; series++)
        scan.names[series] = strings_find(&scan.catalog->strings, bytes_of(series_name(series)));
    const struct selection selection = {.kinds = ONLY(SAMPLE), .columns = COL_BIT(COL_VALUE), .during = &during};
    return !trace_has_telemetry(trace) || trace_visit(trace, &selection, 0, visit_batch, &scan);
}

struct sample_sort {
    struct sorter *samples;
    const int64_t *places;
};

static bool sort_sample(void *context, const struct telemetry_sample *sample)
{
    const struct sample_sort *sort = context;
    struct sort_key key = {sort->places ? sort->places[sample->device] : sample->device, sample->at_ns, sample->series};
    return sorter_add(sort->samples, key, &sample->value, sizeof sample->value);
}

bool readings_open(struct readings *readings, struct trace *trace, struct span during, const int64_t *places)
{
    *readings = (struct readings){.next.place = -1, .pauses = pauses_of(trace), .samples = sorter_open()};
    // The reading before the start is needed too, and the slow series that it carries over.
    during = (struct span){saturating_add(during.start_ns, -2 * READING_REACH_NS),
                           saturating_add(during.end_ns, READING_REACH_NS)};
    return readings->pauses && readings->samples &&
           telemetry_visit(trace, during, sort_sample, &(struct sample_sort){readings->samples, places}) &&
           lookahead_start(&readings->sample, sorter_read(readings->samples)) && readings_advance(readings);
}

bool readings_advance(struct readings *readings)
{
    struct reading *next = &readings->next;
    const struct sort_record *sample = &readings->sample.record;
    readings->last = *next;
    readings->has_next = readings->sample.has_record;
    readings->is_joined = false;
    if (!readings->has_next)
        return true;
    next->place = sample->key.first;
    next->at_ns = sample->key.second;
    struct span between = {readings->last.at_ns, next->at_ns};
    bool is_near = next->place == readings->last.place && span_length(between) <= READING_REACH_NS;
    readings->is_joined = is_near && !pauses_split(readings->pauses, between);
    for (int series = 0; series < SERIES_COUNT; series++)
        if (series < SERIES_FIRST_SLOW || !is_near || next->at_ns - readings->stored_at_ns[series] > READING_REACH_NS)
            next->values[series] = NAN;
    while (lookahead_is_before(&readings->sample, (struct sort_key){next->place, next->at_ns, SERIES_COUNT})) {
        next->values[sample->key.third] = *(const double *)sample->payload;
        readings->stored_at_ns[sample->key.third] = next->at_ns;
        if (!lookahead_advance(&readings->sample))
            return false;
    }
    return true;
}

void readings_close(struct readings *readings)
{
    sorter_reader_close(readings->sample.reader);
    sorter_close(readings->samples);
}
