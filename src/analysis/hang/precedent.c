// In a job with long steps, or with a slow rank, a long wait is nothing new. This finds how long the ranks waited in
// the same place before. Only the time after every rank's first kernel counts, since ranks start at their own pace.
#include "analysis/hang/inquiry.h"

// The latest so many of each thread.
#define LULLS_KEPT 64

// A thread's samples may miss the little that it does between two waits, but its calls show that.
struct waiter {
    struct waiting wait; // of no kind for a thread that does not wait as the lead does
    int64_t last_call_ns;
    struct span lulls[LULLS_KEPT]; // long times between two calls
    size_t lull_count;
    const struct span *lull; // that the stay is in
    struct span stay;
};

struct history {
    struct inquiry *inquiry;
    int64_t *first_kernels_ns; // as the ranks
    int64_t warm_ns, longest_ns;
    struct waiter *waiters; // as the ranks
};

static size_t index_of(const struct history *history, const struct rank_state *rank)
{
    return (size_t)(rank - history->inquiry->hang->ranks.items);
}

static struct waiter *waiter_of(const struct history *history, int64_t track)
{
    const struct rank_state *rank = inquiry_rank(history->inquiry, track);
    struct waiter *waiter = rank ? &history->waiters[index_of(history, rank)] : NULL;
    return waiter && waiter->wait.kind ? waiter : NULL;
}

static void count_wait(struct history *history, struct span wait)
{
    history->longest_ns = most_of(history->longest_ns, overlap_of(wait, (struct span){history->warm_ns, INT64_MAX}));
}

static bool see_first_kernels(void *context, const struct batch *batch)
{
    struct history *history = context;
    for (size_t row = 0; row < batch->count; row++) {
        const struct rank_state *rank = inquiry_rank(history->inquiry, batch->column[COL_TRACK][row]);
        int64_t *first_ns = rank ? &history->first_kernels_ns[index_of(history, rank)] : NULL;
        if (first_ns && !(batch->column[COL_FLAGS][row] & FLAGS_UNTIMED))
            *first_ns = least_of(*first_ns, batch_span(batch, row).end_ns);
    }
    return true;
}

static bool find_warm(struct history *history)
{
    size_t count = history->inquiry->hang->ranks.count;
    for (size_t i = 0; i < count; i++)
        history->first_kernels_ns[i] = INT64_MAX;
    if (!trace_visit(history->inquiry->trace, &(struct selection){.kinds = ONLY(KERNEL)}, 0, see_first_kernels,
                     history))
        return false;
    // A ring begins long after the start.
    history->warm_ns = -TIME_LIMIT;
    for (size_t i = 0; i < count && !trace_count(history->inquiry->trace, ONLY(WINDOW)); i++)
        if (history->first_kernels_ns[i] != INT64_MAX)
            history->warm_ns = most_of(history->warm_ns, history->first_kernels_ns[i]);
    return true;
}

// A kernel or a range that waits lasts as long as its wait.
static bool see_spans(void *context, const struct batch *batch)
{
    struct history *history = context;
    for (size_t row = 0; row < batch->count; row++) {
        const struct waiter *waiter = waiter_of(history, batch->column[COL_TRACK][row]);
        int64_t name = batch->column[COL_NAME][row];
        if (waiter && !(batch->column[COL_FLAGS][row] & (FLAGS_UNTIMED | FLAG_CUT)) &&
            (batch->kind == EVENT_KERNEL ? trace_is_communication(history->inquiry->trace, name)
                                         : name == waiter->wait.name))
            count_wait(history, batch_span(batch, row));
    }
    return true;
}

// A thread's calls are stored in the order of their ends.
static bool see_lulls(void *context, const struct batch *batch)
{
    struct history *history = context;
    int64_t least_ns = span_length(history->inquiry->lead.span) / 2;
    for (size_t row = 0; row < batch->count; row++) {
        struct waiter *waiter = waiter_of(history, batch->column[COL_TRACK][row]);
        struct span call = batch_span(batch, row);
        if (!waiter || waiter->wait.track != batch->column[COL_TRACK][row] ||
            (batch->column[COL_FLAGS][row] & FLAG_BAD_TIME) || call.start_ns > waiter->wait.span.start_ns)
            continue;
        if (call.start_ns - least_ns >= waiter->last_call_ns)
            waiter->lulls[waiter->lull_count++ % LULLS_KEPT] = (struct span){waiter->last_call_ns, call.start_ns};
        waiter->last_call_ns = most_of(waiter->last_call_ns, call.end_ns);
    }
    return true;
}

static const struct span *lull_at(const struct waiter *waiter, int64_t ns)
{
    for (size_t i = 0; i < waiter->lull_count && i < LULLS_KEPT; i++)
        if (waiter->lulls[i].start_ns <= ns && ns < waiter->lulls[i].end_ns)
            return &waiter->lulls[i];
    return NULL;
}

static bool see_stays(void *context, const struct batch *batch)
{
    struct history *history = context;
    struct trace *trace = history->inquiry->trace;
    for (size_t row = 0; row < batch->count; row++) {
        struct waiter *waiter = waiter_of(history, batch->column[COL_TRACK][row]);
        struct waiting sample;
        if (!waiter || waiter->wait.track != batch->column[COL_TRACK][row] ||
            !sample_read_wait(trace, batch_stack(batch, row), &sample))
            continue;
        struct span span = batch_span(batch, row);
        const struct span *lull =
            waits_share_place(trace, &waiter->wait, &sample) ? lull_at(waiter, span.start_ns) : NULL;
        waiter->stay = (struct span){lull == waiter->lull ? waiter->stay.start_ns : span.start_ns, span.end_ns};
        waiter->lull = lull;
        if (lull)
            count_wait(history, waiter->stay);
    }
    return true;
}

static bool find_stays(struct history *history)
{
    struct trace *trace = history->inquiry->trace;
    if (!trace_visit(trace, &(struct selection){.kinds = ONLY(CALL)}, 0, see_lulls, history))
        return false;
    for (size_t i = 0; i < history->inquiry->hang->ranks.count; i++) {
        struct waiter *waiter = &history->waiters[i];
        waiter->lulls[waiter->lull_count++ % LULLS_KEPT] =
            (struct span){waiter->last_call_ns, waiter->wait.span.start_ns};
    }
    struct selection samples = {.kinds = ONLY(STACK_SAMPLE), .columns = COL_BIT(COL_STACK)};
    return trace_visit(trace, &samples, 0, see_stays, history);
}

static bool look_back(struct history *history)
{
    const struct inquiry *inquiry = history->inquiry;
    for (size_t i = 0; i < inquiry->hang->ranks.count; i++)
        if (waits_are_alike(&inquiry->hang->ranks.items[i].wait, &inquiry->lead))
            history->waiters[i] =
                (struct waiter){.wait = inquiry->hang->ranks.items[i].wait, .last_call_ns = -TIME_LIMIT};
    if (inquiry->lead.evidence == SEEN_IN_SAMPLES)
        return find_stays(history);
    struct selection spans = {.kinds =
                                  inquiry->lead.evidence == SEEN_ON_DEVICE ? ONLY(KERNEL) : KINDS_RANGES | ONLY(CALL)};
    return trace_visit(inquiry->trace, &spans, 0, see_spans, history);
}

bool inquiry_find_precedent(struct inquiry *inquiry, int64_t *longest_ns)
{
    size_t count = inquiry->hang->ranks.count;
    struct history history = {.inquiry = inquiry,
                              .first_kernels_ns = allocate(count, sizeof *history.first_kernels_ns),
                              .waiters = allocate(count, sizeof *history.waiters)};
    bool ok = history.first_kernels_ns && history.waiters && find_warm(&history) && look_back(&history);
    *longest_ns = history.longest_ns;
    free(history.first_kernels_ns);
    free(history.waiters);
    return ok;
}
