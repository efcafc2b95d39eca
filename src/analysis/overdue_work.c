#include "analysis/overdue_work.h"

#include "analysis/keyed_array.h"
#include "timeline/endings.h"

// A result may still have been on its way when its work was called overdue. That takes a stream 300 ms with none.
#define RESULT_DELAY_NS 200000000

struct suspect {
    int64_t noted_ns, correlation;
    uint32_t process, name;
    bool has_ended;
    bool has_returned; // its call
    struct launch launch, open_launch;
};

struct search {
    const struct track *tracks;
    const struct ending *endings;
    KEYED_ARRAY(struct suspect) suspects; // by track
    struct map by_launch;                 // by process and correlation: a place among those
};

static bool add_notes(void *context, const struct batch *notes)
{
    struct search *search = context;
    for (size_t row = 0; row < notes->count; row++) {
        int64_t track = notes->column[COL_TRACK][row], noted_ns = notes->column[COL_START][row];
        struct suspect *suspect = keyed_array_at(&search->suspects, track, 0);
        if (!suspect)
            return false;
        if (noted_ns >= suspect->noted_ns)
            *suspect = (struct suspect){noted_ns, notes->column[COL_CORRELATION][row], search->tracks[track].process,
                                        .name = (uint32_t)notes->column[COL_NAME][row]};
    }
    return true;
}

// Among the suspects; or NULL.
static const int64_t *place_of(const struct search *search, const struct batch *batch, size_t row)
{
    return map_find(&search->by_launch, search->tracks[batch->column[COL_TRACK][row]].process,
                    batch->column[COL_CORRELATION][row]);
}

static bool see_results(void *context, const struct batch *results)
{
    struct search *search = context;
    for (size_t row = 0; row < results->count; row++) {
        const int64_t *place = place_of(search, results, row);
        struct suspect *suspect = place ? &search->suspects.items[*place] : NULL;
        // A graph may run one kernel many times. A batch may be named after its work.
        if (suspect && (results->kind == EVENT_DEVICE_RANGE || results->column[COL_NAME][row] == suspect->name))
            suspect->has_ended |= (results->column[COL_FLAGS][row] & FLAG_BAD_TIME) ||
                                  batch_span(results, row).end_ns >= suspect->noted_ns - RESULT_DELAY_NS;
    }
    return true;
}

// Most back ends learn that a call launches only when it returns.
static bool open_call_may_launch(int64_t flags)
{
    return (flags & FLAG_LAUNCHES) || !(flags & (FLAG_WAITS | FLAG_COMPILES | FLAG_ALLOCATES));
}

static void offer_open_launch(struct search *search, uint32_t process, struct launch launch)
{
    for (size_t i = 0; i < search->suspects.count; i++) {
        struct suspect *suspect = &search->suspects.items[i];
        if (suspect->process == process && launch.span.start_ns < suspect->noted_ns &&
            (!suspect->open_launch.thread || launch.span.start_ns < suspect->open_launch.span.start_ns))
            suspect->open_launch = launch;
    }
}

// Where calls nest, the outermost is the launch.
static void offer_own_call(struct suspect *suspect, struct launch launch, int64_t flags)
{
    suspect->has_returned = true;
    if ((flags & FLAG_LAUNCHES) && (!suspect->launch.thread || launch.span.start_ns < suspect->launch.span.start_ns))
        suspect->launch = launch;
}

static bool see_calls(void *context, const struct batch *calls)
{
    struct search *search = context;
    for (size_t row = 0; row < calls->count; row++) {
        int64_t flags = calls->column[COL_FLAGS][row];
        struct launch launch = {batch_span(calls, row), (uint32_t)calls->column[COL_TRACK][row],
                                (uint32_t)calls->column[COL_NAME][row], batch_stack(calls, row)};
        uint32_t process = search->tracks[launch.thread].process;
        const int64_t *place = place_of(search, calls, row);
        if (place)
            offer_own_call(&search->suspects.items[*place], launch, flags);
        else if (open_call_may_launch(flags) && span_is_open(&search->endings[process], launch.span, flags))
            offer_open_launch(search, process, launch);
    }
    return true;
}

static bool search_results(struct trace *trace, struct search *search)
{
    struct span after = {INT64_MAX, INT64_MAX};
    for (size_t i = 0; i < search->suspects.count; i++) {
        const struct suspect *suspect = &search->suspects.items[i];
        int64_t *place = map_slot(&search->by_launch, suspect->process, suspect->correlation);
        if (!place)
            return false;
        *place = (int64_t)i;
        after.start_ns = least_of(after.start_ns, suspect->noted_ns - RESULT_DELAY_NS);
    }
    struct selection results = {KINDS_DEVICE_WORK | ONLY(DEVICE_RANGE), COL_BIT(COL_CORRELATION), .during = &after};
    return trace_visit(trace, &results, 0, see_results, search);
}

static bool any_is_left(const struct search *search)
{
    for (size_t i = 0; i < search->suspects.count; i++)
        if (!search->suspects.items[i].has_ended)
            return true;
    return false;
}

bool overdue_work_visit(struct trace *trace, work_visitor visit, void *context)
{
    if (!trace_count(trace, ONLY(OVERDUE)))
        return true;
    struct search search = {trace_catalog(trace)->tracks.items, .endings = endings_of(trace)};
    struct selection notes = {ONLY(OVERDUE), .columns = COL_BIT(COL_CORRELATION)};
    struct selection calls = {ONLY(CALL), .columns = COL_BIT(COL_CORRELATION) | trace_sites_column(trace, ONLY(CALL))};
    bool ok = search.endings && trace_visit(trace, &notes, 0, add_notes, &search) && search_results(trace, &search) &&
              (!any_is_left(&search) || trace_visit(trace, &calls, 0, see_calls, &search));
    for (size_t i = 0; ok && i < search.suspects.count; i++) {
        const struct suspect *suspect = &search.suspects.items[i];
        // Where its launch is no longer in the trace, its result may be gone too.
        struct work work = {.correlation = suspect->correlation,
                            .launch = suspect->has_returned ? suspect->launch : suspect->open_launch};
        ok = suspect->has_ended || !work.launch.thread || visit(context, &work);
    }
    keyed_array_free(&search.suspects);
    map_free(&search.by_launch);
    return ok;
}
