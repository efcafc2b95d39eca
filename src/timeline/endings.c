#include "timeline/endings.h"

#include "timeline/trace_inputs.h"

struct endings {
    struct ending *by_process;
};

// Work that was launched in a capture may end after it, and so stretch the file's span.
static bool find_last_window(struct store_reader *reader, struct span *last)
{
    struct source *source = store_scan(&reader, 1, &(struct selection){.kinds = ONLY(WINDOW), .columns = COLS_BASIC});
    if (!source)
        return false;
    struct batch *batch;
    enum step step;
    while ((step = source->next(source, &batch)) == STEP_ITEM)
        for (size_t row = 0; row < batch->count; row++)
            *last = batch_span(batch, row).end_ns > last->end_ns ? batch_span(batch, row) : *last;
    source->close(source);
    return step == STEP_END;
}

static bool end_input(const struct trace_input *input, struct ending *by_process)
{
    if (!input->reader || input->span.start_ns == VALUE_NULL)
        return true;
    struct span whole = {input->span.start_ns + input->clock.shift_ns, input->span.end_ns + input->clock.shift_ns};
    struct span last = SPAN_NONE;
    if (store_count(store_reader_contents(input->reader), ONLY(WINDOW)) && !find_last_window(input->reader, &last))
        return false;
    last = last.start_ns <= last.end_ns ? last : whole;
    for (size_t process = input->processes.first; process < input->processes.end; process++)
        by_process[process] = (struct ending){.seen = {whole.start_ns, last.end_ns}, .cut_ns = last.start_ns};
    return true;
}

static bool mark_superseded(const struct catalog *catalog, struct ending *by_process)
{
    struct map latest = {0}; // by uid: a process
    for (size_t process = 1; process < catalog->processes.count; process++) {
        int64_t uid = catalog->processes.items[process].uid;
        int64_t *other = uid == VALUE_NULL ? &(int64_t){0} : map_slot(&latest, uid, 0);
        if (!other)
            return map_free(&latest), false;
        bool is_later = !*other || by_process[process].seen.end_ns >= by_process[*other].seen.end_ns;
        by_process[is_later ? (size_t)*other : process].is_superseded = *other != 0;
        *other = is_later ? (int64_t)process : *other;
    }
    map_free(&latest);
    return true;
}

static bool build(struct trace *trace, void *result)
{
    const struct catalog *catalog = trace_catalog(trace);
    const struct trace_inputs *inputs = trace_inputs_of(trace);
    struct ending *by_process = allocate(catalog->processes.count, sizeof *by_process);
    ((struct endings *)result)->by_process = by_process;
    struct span whole = {trace_origin(trace), most_of(catalog->end_ns, trace_origin(trace))};
    for (size_t process = 0; by_process && process < catalog->processes.count; process++)
        by_process[process] = (struct ending){.seen = whole, .cut_ns = whole.start_ns};
    bool ok = by_process != NULL;
    for (size_t i = 0; ok && i < inputs->list.count; i++)
        ok = end_input(&inputs->list.items[i], by_process);
    return ok && mark_superseded(catalog, by_process);
}

static void release(void *result)
{
    free(((struct endings *)result)->by_process);
}

const struct ending *endings_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct endings), build, release};
    const struct endings *endings = trace_derive(trace, &derivation);
    return endings ? endings->by_process : NULL;
}
