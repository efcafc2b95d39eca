// Finds the threads that wait for other ranks: by their samples since their rank's last progress, or by what they have
// open.
#include "analysis/hang/inquiry.h"
#include "dialect/code.h"
#include "timeline/stacks.h"

// A dying thread's last samples may be anywhere.
#define DYING_NS (ONE_SECOND_NS / 2)
// After a collective has failed, a program takes a while to say so and exit.
#define FAILING_NS (10 * ONE_SECOND_NS)

struct stack_meaning {
    bool is_known, says_something;
    enum rank_wait kind;
    uint32_t name, stack;
};

typedef ARRAY(struct stack_meaning) stack_meanings;

struct stays {
    struct waiting current;
    struct waiting last_long; // that lasted WAIT_LEAST_NS
    int64_t sampled_ns;       // a launcher that is killed loses the last samples, so its trace may go on after this
};

struct host_search {
    struct inquiry *inquiry;
    struct stays *stays; // by track
};

static void release_meanings(void *result)
{
    array_free((stack_meanings *)result);
}

// The outermost wait is the one that the program asked for. The frames below it change from sample to sample, so they
// are left off.
static struct stack_meaning meaning_of(struct trace *trace, uint32_t stack)
{
    struct catalog *catalog = trace_catalog(trace);
    struct stack_meaning meaning = {.is_known = true, .stack = stack};
    bool has_own_code = false, may_hide_wait = false;
    for (; stack; stack = stack_frame(trace, stack)->caller) {
        struct stack_frame frame = *stack_frame(trace, stack);
        struct bytes function = stack_function(trace, stack), file = catalog_bytes(catalog, frame.file);
        enum rank_wait kind = rank_wait_of_function(function, file, frame.is_python);
        has_own_code |= frame.owner != CODE_SYSTEM;
        may_hide_wait = module_is_mpi(file) ? function_is_unnamed(function) : may_hide_wait;
        meaning.kind = kind ? kind : meaning.kind;
        meaning.stack = kind ? stack : meaning.stack;
    }
    meaning.says_something = meaning.kind || (has_own_code && !may_hide_wait);
    if (!meaning.kind)
        return meaning;
    struct stack_frame call = *stack_frame(trace, meaning.stack);
    meaning.name = strings_intern(&catalog->strings, rank_wait_plain_name(stack_function(trace, meaning.stack)));
    call.owner = CODE_SYSTEM;
    call.line = 0;
    meaning.stack = catalog_add_stack(catalog, call);
    return meaning;
}

bool sample_read_wait(struct trace *trace, uint32_t stack, struct waiting *wait)
{
    static const struct derivation derivation = {sizeof(stack_meanings), NULL, release_meanings};
    stack_meanings *known = trace_derive(trace, &derivation);
    if (!known || !array_cover(known, stack))
        return false;
    if (!known->items[stack].is_known)
        known->items[stack] = meaning_of(trace, stack);
    const struct stack_meaning *meaning = &known->items[stack];
    *wait = (struct waiting){
        .kind = meaning->kind, .evidence = SEEN_IN_SAMPLES, .name = meaning->name, .stack = meaning->stack};
    return meaning->says_something;
}

// A stack that was cut short has no line to differ in.
bool waits_share_place(struct trace *trace, const struct waiting *a, const struct waiting *b)
{
    if (!a->kind || a->name != b->name)
        return false;
    uint32_t a_line = stack_gist_of(trace, a->stack).line, b_line = stack_gist_of(trace, b->stack).line;
    return a_line == b_line || stack_frame(trace, a_line)->owner != stack_frame(trace, b_line)->owner;
}

static unsigned owner_of_line(struct trace *trace, uint32_t stack)
{
    uint32_t line = stack_gist_of(trace, stack).line;
    return stack_frame(trace, line)->owner;
}

static void extend_stay(struct trace *trace, struct stays *stays, struct waiting sample)
{
    struct waiting *current = &stays->current;
    if (!waits_share_place(trace, current, &sample)) {
        *current = sample;
        return;
    }
    span_cover(&current->span, sample.span);
    if (owner_of_line(trace, sample.stack) <= owner_of_line(trace, current->stack))
        current->stack = sample.stack;
    if (span_length(current->span) >= WAIT_LEAST_NS)
        stays->last_long = *current;
}

// A thread's samples are stored in the order of time.
static bool see_samples(void *context, const struct batch *batch)
{
    const struct host_search *search = context;
    for (size_t row = 0; row < batch->count; row++) {
        struct rank_state *rank = inquiry_rank(search->inquiry, batch->column[COL_TRACK][row]);
        struct span span = batch_span(batch, row);
        struct waiting sample;
        uint32_t track = (uint32_t)batch->column[COL_TRACK][row];
        if (!rank || span.start_ns < rank_progress_ns(rank) || (batch->column[COL_FLAGS][row] & FLAG_BAD_TIME))
            continue;
        search->stays[track].sampled_ns = span.end_ns;
        if (!sample_read_wait(search->inquiry->trace, batch_stack(batch, row), &sample))
            continue;
        sample.track = track;
        sample.span = span;
        if (sample.kind >= RANK_WAIT_ROOTED)
            rank->met_ns = most_of(rank->met_ns, span.end_ns);
        extend_stay(search->inquiry->trace, &search->stays[sample.track], sample);
    }
    return true;
}

static void offer(const struct inquiry *inquiry, struct rank_state *rank, struct waiting wait)
{
    const struct ending *ending = &inquiry->endings[trace_catalog(inquiry->trace)->tracks.items[wait.track].process];
    wait.span.start_ns = most_of(wait.span.start_ns, rank_progress_ns(rank));
    wait.began_earlier = rank_progress_ns(rank) == VALUE_NULL && wait.span.start_ns < ending->cut_ns + DYING_NS;
    // A thread that only serves messages waits for one all the time.
    bool is_served = wait.kind == RANK_WAIT_MESSAGE && rank->launcher && wait.track != rank->launcher;
    if (wait.kind >= RANK_WAIT_ROOTED)
        rank->met_ns = most_of(rank->met_ns, wait.span.end_ns);
    if (wait.kind <= RANK_WAIT_SHUTDOWN || is_served || span_length(wait.span) < WAIT_LEAST_NS)
        return;
    if (wait.kind > rank->wait.kind || (wait.kind == rank->wait.kind && wait.evidence > rank->wait.evidence))
        rank->wait = wait;
}

static void offer_open(const struct inquiry *inquiry, struct rank_state *rank, const struct thread_state *thread,
                       const struct open_event *open)
{
    enum rank_wait kind = rank_wait_of_range(catalog_bytes(trace_catalog(inquiry->trace), open->name));
    struct waiting wait = {kind, SEEN_IN_RANGE, open->name, thread->track, thread->stack, .span = open->span};
    offer(inquiry, rank, wait);
}

static void judge_thread(const struct host_search *search, const struct thread_state *thread)
{
    const struct inquiry *inquiry = search->inquiry;
    struct rank_state *rank = inquiry_rank(inquiry, thread->track);
    if (!rank || inquiry_process(inquiry, rank)->exit_code == 0)
        return;
    const struct stays *stays = &search->stays[thread->track];
    if (stays->last_long.kind &&
        stays->last_long.span.end_ns >= stays->sampled_ns - (inquiry->has_failure ? FAILING_NS : DYING_NS))
        offer(inquiry, rank, stays->last_long);
    if (thread->is_in_call)
        offer_open(inquiry, rank, thread, &thread->call);
    for (size_t i = thread->range_count; i--;)
        offer_open(inquiry, rank, thread, &thread->ranges[i]);
}

bool inquiry_find_host_waits(struct inquiry *inquiry)
{
    struct host_search search = {inquiry, allocate(trace_catalog(inquiry->trace)->tracks.count, sizeof *search.stays)};
    struct span quiet = {INT64_MAX, INT64_MAX};
    for (size_t i = 0; i < inquiry->hang->ranks.count; i++)
        quiet.start_ns = least_of(quiet.start_ns, rank_progress_ns(&inquiry->hang->ranks.items[i]));
    struct selection samples = {.kinds = ONLY(STACK_SAMPLE), .columns = COL_BIT(COL_STACK), .during = &quiet};
    bool ok = search.stays && trace_visit(inquiry->trace, &samples, 0, see_samples, &search);
    for (size_t i = 0; ok && i < inquiry->threads->list.count; i++)
        judge_thread(&search, &inquiry->threads->list.items[i]);
    free(search.stays);
    return ok;
}
