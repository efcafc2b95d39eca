#include "analysis/thread_states.h"

#include "analysis/keyed_array.h"
#include "model/event_words.h"
#include "timeline/endings.h"
#include "timeline/stacks.h"

// Most threads show in this much of a trace's end, and only the others need the rest.
#define TAIL_NS INT64_C(10000000000)
// A sample's stack stands in for a later one that could not be read, for this long.
#define STACK_KEEPS_NS 500000000
#define POLLING_NS 50000000
// A thread that lives is sampled far more often.
#define SILENCE_MAX_NS 1000000000

struct sample {
    bool is_there;
    int64_t ns, detail;
    uint32_t stack;
};

struct sighting {
    struct thread_state state;
    struct sort_key order;
    uint32_t site;
    bool repeats_call; // its last two were of one function
    struct sample last, on_time, with_stack;
};

struct search {
    struct trace *trace;
    const struct ending *endings;
    KEYED_ARRAY(struct sighting) threads;
};

static const struct ending *ending_of(const struct search *search, int64_t track)
{
    return &search->endings[trace_catalog(search->trace)->tracks.items[track].process];
}

static struct sighting *sighting_of(struct search *search, const struct batch *batch, size_t row)
{
    struct sighting *thread = keyed_array_at(&search->threads, batch->column[COL_TRACK][row], 0);
    if (thread)
        thread->state.track = (uint32_t)batch->column[COL_TRACK][row];
    return thread;
}

static struct open_event event_at(const struct batch *batch, size_t row)
{
    return (struct open_event){(uint32_t)batch->column[COL_NAME][row],
                               batch_has(batch, COL_CATEGORY) ? (uint32_t)batch->column[COL_CATEGORY][row] : 0,
                               (uint32_t)batch->column[COL_FLAGS][row], batch_span(batch, row)};
}

static bool is_open(const struct search *search, const struct batch *batch, size_t row)
{
    return span_is_open(ending_of(search, batch->column[COL_TRACK][row]), batch_span(batch, row),
                        batch->column[COL_FLAGS][row]);
}

// ---- The latest samples and calls

static void keep_later(struct sample *kept, struct sample sample)
{
    if (!kept->is_there || sample.ns >= kept->ns)
        *kept = sample;
}

// A thread that is being killed gives such samples, as its memory goes.
static bool is_unreadable(struct trace *trace, uint32_t stack)
{
    return stack && !stack_frame(trace, stack)->caller && !stack_frame(trace, stack)->function;
}

static void see_sample(struct trace *trace, struct sighting *thread, const struct batch *batch, size_t row)
{
    struct sample sample = {true, batch_span(batch, row).end_ns, batch->column[COL_DETAIL][row],
                            batch_stack(batch, row)};
    keep_later(&thread->last, sample);
    if (sample_lack_of(sample.detail) == LACK_LATE || is_unreadable(trace, sample.stack))
        return;
    keep_later(&thread->on_time, sample);
    if (sample.stack)
        keep_later(&thread->with_stack, sample);
}

static bool see_latest(void *context, const struct batch *batch)
{
    struct search *search = context;
    struct sighting *thread = NULL;
    for (size_t row = 0; row < batch->count; row++) {
        if (batch->column[COL_FLAGS][row] & FLAG_BAD_TIME)
            continue;
        if ((!thread || thread->state.track != batch->column[COL_TRACK][row]) &&
            !(thread = sighting_of(search, batch, row)))
            return false;
        struct open_event *last = &thread->state.last_call;
        if (batch->kind == EVENT_STACK_SAMPLE)
            see_sample(search->trace, thread, batch, row);
        else if ((!last->name || batch_span(batch, row).end_ns >= last->span.end_ns) && !is_open(search, batch, row)) {
            thread->repeats_call = last->name == batch->column[COL_NAME][row];
            *last = event_at(batch, row);
        }
    }
    return true;
}

// The threads of which the tail has no call that returned.
static struct id_bounds quiet_threads(const struct search *search, struct span tail)
{
    const struct catalog *catalog = trace_catalog(search->trace);
    struct id_bounds quiet = NO_IDS;
    for (size_t track = 1; track < catalog->tracks.count; track++) {
        const int64_t *number = map_find(&search->threads.numbers, (int64_t)track, 0);
        const struct open_event *last = number ? &search->threads.items[*number - 1].state.last_call : NULL;
        if (!catalog->tracks.items[track].device && !(last && last->name && spans_touch(last->span, tail)))
            id_bounds_cover(&quiet, (int64_t)track);
    }
    return quiet;
}

static bool find_latest(struct search *search)
{
    const struct catalog *catalog = trace_catalog(search->trace);
    int64_t first_end_ns = TIME_LIMIT;
    for (size_t process = 0; process < catalog->processes.count; process++)
        first_end_ns = least_of(first_end_ns, search->endings[process].seen.end_ns);
    struct span tail = {first_end_ns - TAIL_NS, INT64_MAX}, rest = {INT64_MIN, tail.start_ns};
    struct selection selection = {.kinds = ONLY(CALL) | ONLY(STACK_SAMPLE),
                                  .columns =
                                      COL_BIT(COL_DETAIL) | trace_sites_column(search->trace, ONLY(STACK_SAMPLE)),
                                  .during = &tail};
    if (!trace_visit(search->trace, &selection, 0, see_latest, search))
        return false;
    struct id_bounds quiet = quiet_threads(search, tail);
    selection.during = &rest;
    selection.tracks = &quiet;
    return quiet.least > quiet.most || tail.start_ns < trace_origin(search->trace) ||
           trace_visit(search->trace, &selection, 0, see_latest, search);
}

// ---- What is open

// Of those that begin together, as where a ring cut them, the inner ones are stored first.
static void add_range(struct thread_state *state, struct open_event range)
{
    size_t at = 0;
    while (at < state->range_count && state->ranges[at].span.start_ns < range.span.start_ns)
        at++;
    if (state->range_count < OPEN_RANGES_KEPT) {
        memmove(state->ranges + at + 1, state->ranges + at, (state->range_count++ - at) * sizeof range);
        state->ranges[at] = range;
        return;
    }
    state->ranges_left_out++;
    if (at) {
        memmove(state->ranges, state->ranges + 1, (at - 1) * sizeof range);
        state->ranges[at - 1] = range;
    }
}

static void add_call(struct sighting *thread, struct open_event call, uint32_t site)
{
    bool is_outer = !thread->state.is_in_call || call.span.start_ns <= thread->state.call.span.start_ns;
    if (is_outer)
        thread->state.call = call;
    if (site && (is_outer || !thread->site))
        thread->site = site;
    thread->state.is_in_call = true;
}

static bool see_open(void *context, const struct batch *batch)
{
    struct search *search = context;
    for (size_t row = 0; row < batch->count; row++) {
        if (!is_open(search, batch, row))
            continue;
        struct sighting *thread = sighting_of(search, batch, row);
        if (!thread)
            return false;
        struct open_event open = event_at(batch, row);
        // Its end was lost, since the thread has gone on.
        if (thread->state.last_call.name && open.span.end_ns < thread->state.last_call.span.start_ns)
            continue;
        if (batch->kind == EVENT_CALL)
            add_call(thread, open, batch_stack(batch, row));
        else
            add_range(&thread->state, open);
    }
    return true;
}

static bool find_open(struct search *search)
{
    struct selection selection = {.kinds = ONLY(CALL) | KINDS_RANGES,
                                  .columns = COL_BIT(COL_CATEGORY) | trace_sites_column(search->trace, ONLY(CALL)),
                                  .only_flagged = FLAG_UNFINISHED | FLAG_CUT};
    return trace_visit(search->trace, &selection, 0, see_open, search);
}

// ---- Conclusions

static void settle_end(const struct search *search, struct sighting *thread)
{
    struct thread_state *state = &thread->state;
    const struct catalog *catalog = trace_catalog(search->trace);
    int64_t end_ns = ending_of(search, state->track)->seen.end_ns;
    int64_t alive_ns = thread->last.is_there ? thread->last.ns : VALUE_NULL;
    if (state->is_in_call)
        alive_ns = most_of(alive_ns, state->call.span.end_ns);
    if (state->range_count)
        alive_ns = most_of(alive_ns, state->ranges[state->range_count - 1].span.end_ns);
    // With no samples and nothing open, a thread that is quiet looks like one that has gone.
    bool is_known = alive_ns != VALUE_NULL ||
                    catalog->processes.items[catalog->tracks.items[state->track].process].exit_code != VALUE_NULL;
    if (state->last_call.name)
        alive_ns = most_of(alive_ns, state->last_call.span.end_ns);
    state->has_ended = is_known && alive_ns != VALUE_NULL && alive_ns < end_ns - SILENCE_MAX_NS;
    state->seen_ns = state->has_ended ? alive_ns : end_ns;
}

static void settle_stack(struct sighting *thread)
{
    struct thread_state *state = &thread->state;
    const struct sample *sample = &thread->on_time, *with_stack = &thread->with_stack;
    int64_t moved_ns = state->is_in_call       ? state->call.span.start_ns
                       : state->last_call.name ? state->last_call.span.end_ns
                                               : INT64_MIN;
    // A thread that polls has made a call since any sample.
    if (!thread->site && moved_ns >= state->seen_ns - POLLING_NS && thread->repeats_call)
        moved_ns = state->seen_ns - STACK_KEEPS_NS;
    if (sample->is_there && sample->ns >= most_of(moved_ns, thread->last.ns - SILENCE_MAX_NS)) {
        state->is_sampled = with_stack->is_there && with_stack->ns >= most_of(moved_ns, sample->ns - STACK_KEEPS_NS) &&
                            sample_lack_of(sample->detail) != LACK_NO_PERF;
        state->activity = sample_activity_of((state->is_sampled ? with_stack : sample)->detail);
    }
    state->stack = state->is_sampled ? with_stack->stack : thread->site;
}

static int compare_sightings(const void *left, const void *right)
{
    return compare_sort_keys(&((const struct sighting *)left)->order, &((const struct sighting *)right)->order);
}

static bool list_states(struct search *search, struct thread_states *states)
{
    const struct catalog *catalog = trace_catalog(search->trace);
    for (size_t i = 0; i < search->threads.count; i++) {
        struct sighting *thread = &search->threads.items[i];
        const struct track *track = &catalog->tracks.items[thread->state.track];
        thread->order = (struct sort_key){catalog->processes.items[track->process].rank, track->process, track->number};
        settle_end(search, thread);
        settle_stack(thread);
    }
    array_sort(&search->threads, compare_sightings);
    for (size_t i = 0; i < search->threads.count; i++) {
        const struct thread_state *state = &search->threads.items[i].state;
        if (!catalog->tracks.items[state->track].device && !ending_of(search, state->track)->is_superseded &&
            !array_push(&states->list, *state))
            return false;
    }
    return true;
}

static bool build(struct trace *trace, void *result)
{
    struct search search = {.trace = trace, .endings = endings_of(trace)};
    bool ok = search.endings && find_latest(&search) && find_open(&search) && list_states(&search, result);
    keyed_array_free(&search.threads);
    return ok;
}

static void release(void *result)
{
    array_free(&((struct thread_states *)result)->list);
}

const struct thread_states *thread_states_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct thread_states), build, release};
    return trace_derive(trace, &derivation);
}

bool open_event_began_earlier(struct trace *trace, uint32_t track, const struct open_event *open)
{
    const struct ending *endings = open->flags & FLAG_CUT ? endings_of(trace) : NULL;
    return endings && open->span.start_ns <= endings[trace_catalog(trace)->tracks.items[track].process].cut_ns;
}

void thread_append_ranges(struct trace *trace, const struct thread_state *thread, struct buffer *out)
{
    buffer_append_text(out, thread->ranges_left_out ? "… > " : "");
    for (size_t i = 0; i < thread->range_count; i++) {
        struct bytes name = names_bytes(trace_names(trace), thread->ranges[i].name);
        buffer_append_text(out, i ? " > " : "");
        buffer_append(out, name.data, name.size);
    }
}

uint32_t thread_own_stack(struct trace *trace, const struct thread_state *thread)
{
    return thread->is_in_call && thread->stack ? stack_in_call(trace, thread->stack, thread->call.name) : thread->stack;
}

const char *activity_word(enum thread_activity activity)
{
    return activity == ACTIVITY_UNKNOWN ? "" : activity_words[activity];
}
