// Walks each launching thread from edge to edge, and answers the open questions from what the thread was in.
// Each holding has a clock that runs while it applies, and a name gains what the clock gains while it is open.
#include "analysis/idle/host_spans.h"

// A gap in which the host was late by this much is a stall, with a name of its own.
#define STALL_LEAST_NS 1000000
// A range explains a stall only if it covers this fraction of it.
#define STALL_SHARE_DIVISOR 4
#define START_UP_CALL_LEAST_NS 1000000
// Allocating up front is what a good program does. Only creating a context makes it take this long.
#define START_UP_ALLOCATION_LEAST_NS 10000000
// A launch or an operator that takes this long to start a kernel that has never run is loading or tuning it.
#define LOADING_LAUNCH_LEAST_NS 1000000
#define LOADING_OPERATOR_LEAST_NS 10000000
// Bounds the work per edge where thousands of ranges are open at once.
#define SEARCH_DEPTH 64
#define STALL_NAMES 4
#define CLOCK_DOUBT_NS 2000
// A launch that follows a build within this fraction of the build's length was waiting for it.
#define PROMPT_LAUNCH_DIVISOR 4

struct open_span {
    struct span span;
    struct span_item item;
    bool is_first; // of its name, on this thread
};

struct stall_part {
    uint32_t name;
    int64_t ns;
};

struct open_question {
    struct span span;
    struct question question;
    struct gap *kept;
    int64_t cause_ns[CAUSE_COUNT];
    uint32_t waited_in; // the call that was blocking when the device ran dry
    int64_t waited_ns;
    struct stall_part stalls[STALL_NAMES];
    uint32_t last_call; // that a claim counted, so that a call cut in pieces counts once
    int64_t last_call_ns;
};

// Latest end first, so that the innermost is last.
typedef ARRAY(struct open_span) open_spans;

struct thread_sweep {
    struct sweeps *sweeps;
    int64_t track, now_ns;
    open_spans open[ITEM_BUILD + 1];
    ARRAY(struct open_question) questions;
    uint64_t clocks[HOLDING_COUNT];
    ARRAY(int64_t) last_called_on; // by name: the track, plus one
    struct map kept_gaps;          // by device and start
    uint32_t frame_category, operator_category;
    struct open_span last_call; // the last to have ended
    int64_t last_launch_ns;     // when the latest began
};

static const struct open_span *innermost(const open_spans *spans)
{
    return spans->count ? &spans->items[spans->count - 1] : NULL;
}

static struct bytes text_of(const struct thread_sweep *sweep, uint32_t name)
{
    return catalog_bytes(trace_catalog(sweep->sweeps->trace), name);
}

static bool is_built_in_operator(const struct thread_sweep *sweep, const struct span_item *range)
{
    struct bytes name = text_of(sweep, range->name);
    return name.size > 6 && memcmp(name.data, "aten::", 6) == 0;
}

static bool is_operator(const struct thread_sweep *sweep, const struct span_item *range)
{
    return (range->category && range->category == sweep->operator_category) || is_built_in_operator(sweep, range);
}

static bool is_frame(const struct thread_sweep *sweep, const struct span_item *range)
{
    return range->category && range->category == sweep->frame_category;
}

static struct span late_span(const struct open_question *gap)
{
    return (struct span){gap->span.start_ns, gap->question.late_until_ns};
}

static bool is_stall(const struct open_question *gap)
{
    return gap->question.late_until_ns - gap->span.start_ns >= STALL_LEAST_NS;
}

static bool covers_much(const struct open_span *range, struct span of)
{
    return overlap_of(range->span, of) >= (of.end_ns - of.start_ns) / STALL_SHARE_DIVISOR;
}

// Whether the range is about the stall, as loading a batch is, rather than about the work around it.
static bool is_about_stall(const struct open_span *range, const struct open_question *gap)
{
    return range->span.end_ns <= gap->question.launch_ns ||
           ((gap->question.item.flags & GAP_BEFORE_TRANSFER) &&
            overlap_of(range->span, late_span(gap)) >= (range->span.end_ns - range->span.start_ns) / 2);
}

// The innermost range that covers much of the stall. An operator gives way to the one that called it, and to a range
// that is about the stall. A Python frame serves only if there is nothing else.
static uint32_t range_to_blame(const struct thread_sweep *sweep, const struct open_question *gap)
{
    const open_spans *ranges = &sweep->open[ITEM_RANGE];
    uint32_t frame = 0, inner = 0;
    for (size_t depth = ranges->count; depth && ranges->count - depth < SEARCH_DEPTH; depth--) {
        const struct open_span *range = &ranges->items[depth - 1];
        if (!covers_much(range, late_span(gap)) || name_is_a_step(text_of(sweep, range->item.name)))
            continue;
        if (is_frame(sweep, &range->item)) {
            frame = frame ? frame : range->item.name;
            continue;
        }
        if (inner && !is_built_in_operator(sweep, &range->item) && !is_about_stall(range, gap))
            break;
        inner = range->item.name;
        if (!is_operator(sweep, &range->item))
            break;
    }
    return inner ? inner : frame;
}

static void add_stall_part(struct thread_sweep *sweep, struct open_question *gap, int64_t ns)
{
    const struct open_span *call = innermost(&sweep->open[ITEM_CALL]);
    uint32_t name = range_to_blame(sweep, gap);
    if (!name && call && covers_much(call, late_span(gap)))
        name = call->item.name;
    sweep->clocks[HELD_UNNAMED] += name ? 0 : (uint64_t)ns;
    size_t at = 0;
    while (at < STALL_NAMES - 1 && gap->stalls[at].ns && gap->stalls[at].name != name)
        at++;
    gap->stalls[at].name = gap->stalls[at].ns ? gap->stalls[at].name : name;
    gap->stalls[at].ns += ns;
}

static struct claim *claim_call(struct thread_sweep *sweep, struct open_question *open, enum claim_kind kind,
                                const struct open_span *call, int64_t ns)
{
    struct claim *claim = sweeps_claim(sweep->sweeps, kind, call->item.name, ns, call->span.start_ns);
    claim->count -= open->last_call == call->item.name && open->last_call_ns == call->span.start_ns;
    open->last_call = call->item.name;
    open->last_call_ns = call->span.start_ns;
    return claim;
}

// The outermost call decides, since a driver call inside a runtime call is part of it.
static const struct open_span *call_with(const struct thread_sweep *sweep, uint32_t flags)
{
    const open_spans *calls = &sweep->open[ITEM_CALL];
    for (size_t i = 0; i < calls->count && i < SEARCH_DEPTH; i++)
        if (calls->items[i].item.flags & flags)
            return &calls->items[i];
    return NULL;
}

static const struct open_span *first_use_call(const struct thread_sweep *sweep, const struct open_question *gap)
{
    const struct open_span *call = call_with(sweep, FLAG_COMPILES);
    if (call)
        return call;
    call = call_with(sweep, CALL_IS_OUTLIER);
    if (!call || (call->item.flags & FLAG_WAITS))
        return NULL;
    // A copy's call is as long as its bytes make it, and a launch that was blocked on a full queue began earlier.
    bool is_launch = (call->item.flags & FLAG_LAUNCHES) != 0;
    if (is_launch &&
        ((gap->question.item.flags & GAP_BEFORE_TRANSFER) || call->span.start_ns != gap->question.launch_ns))
        return NULL;
    return call->is_first || (gap->question.item.flags & GAP_BEFORE_FIRST_RUN) ? call : NULL;
}

// What held up the first run of a kernel for too long to be anything but loading, even with no twin to compare.
static const struct open_span *loading_span(const struct thread_sweep *sweep, const struct open_question *gap)
{
    if ((gap->question.item.flags & (GAP_BEFORE_FIRST_RUN | GAP_BEFORE_TRANSFER)) != GAP_BEFORE_FIRST_RUN ||
        !is_stall(gap))
        return NULL;
    const struct open_span *call = call_with(sweep, FLAG_LAUNCHES);
    if (call && call->span.start_ns == gap->question.launch_ns &&
        overlap_of(call->span, late_span(gap)) >= LOADING_LAUNCH_LEAST_NS)
        return call;
    const open_spans *ranges = &sweep->open[ITEM_RANGE];
    for (size_t i = 0; i < ranges->count && i < SEARCH_DEPTH; i++) {
        const struct open_span *range = &ranges->items[i];
        if (range->span.end_ns > gap->question.launch_ns &&
            overlap_of(range->span, late_span(gap)) >= LOADING_OPERATOR_LEAST_NS &&
            is_built_in_operator(sweep, &range->item))
            return range;
    }
    return NULL;
}

static bool new_work_follows(const struct thread_sweep *sweep, const struct open_question *gap)
{
    return sweep->sweeps->idle->devices.items[gap->question.device].last_new_work_ns >= gap->span.end_ns;
}

static bool is_in_other_work(const struct thread_sweep *sweep, const struct open_question *gap)
{
    const struct open_span *range = innermost(&sweep->open[ITEM_RANGE]);
    return range && !is_frame(sweep, &range->item) && is_about_stall(range, gap);
}

// Another thread's build that this one seems to wait for: it makes no call, and launches nothing from the build's start
// to its end. Then either it launches promptly, or new work follows and no range says what else it was doing.
static const struct open_span *awaited_build(const struct thread_sweep *sweep, const struct open_question *gap)
{
    const open_spans *builds = &sweep->open[ITEM_BUILD];
    for (size_t i = 0; !sweep->open[ITEM_CALL].count && i < builds->count && i < SEARCH_DEPTH; i++) {
        struct span build = builds->items[i].span;
        int64_t then_ns = gap->question.launch_ns - build.end_ns;
        if (then_ns >= 0 && build.start_ns >= sweep->last_launch_ns &&
            (then_ns <= (build.end_ns - build.start_ns) / PROMPT_LAUNCH_DIVISOR ||
             (new_work_follows(sweep, gap) && !is_in_other_work(sweep, gap))))
            return &builds->items[i];
    }
    return NULL;
}

static void claim_first_use(struct thread_sweep *sweep, struct open_question *gap, const struct open_span *call,
                            int64_t ns)
{
    uint32_t flags = call->item.flags;
    gap->cause_ns[CAUSE_FIRST_USE] += ns;
    struct claim *claim = claim_call(sweep, gap, flags & CALL_BUILDS_AGAIN ? CLAIM_REBUILD : CLAIM_FIRST_USE, call, ns);
    if (call->item.kind != ITEM_OVERHEAD && (flags & (FLAG_COMPILES | CALL_BUILDS_NEW)) == FLAG_COMPILES &&
        !new_work_follows(sweep, gap))
        claim->amount = saturating_add(claim->amount, ns);
    if (call->item.kind == ITEM_BUILD)
        sweep->sweeps->idle->calls.items[call->item.name].ns[HELD_IDLE] += (uint64_t)ns;
}

static void answer_late(struct thread_sweep *sweep, struct open_question *gap, int64_t ns)
{
    const struct open_span *overhead = innermost(&sweep->open[ITEM_OVERHEAD]);
    const struct open_span *first_use = first_use_call(sweep, gap), *allocation = call_with(sweep, FLAG_ALLOCATES);
    if (!first_use && !allocation && !overhead) {
        first_use = awaited_build(sweep, gap);
        first_use = first_use ? first_use : loading_span(sweep, gap);
    }
    if (overhead && !(overhead->item.flags & FLAG_COMPILES)) {
        gap->cause_ns[CAUSE_PROFILER] += ns;
        claim_call(sweep, gap, CLAIM_PROFILER, overhead, ns);
    } else if (first_use || overhead) {
        claim_first_use(sweep, gap, first_use ? first_use : overhead, ns);
    } else if (allocation) {
        gap->cause_ns[CAUSE_ALLOCATION] += ns;
        claim_call(sweep, gap, CLAIM_ALLOCATION, allocation, ns);
    } else {
        gap->cause_ns[CAUSE_HOST] += ns;
        sweep->clocks[HELD_HOST] += (uint64_t)ns;
        if (is_stall(gap))
            add_stall_part(sweep, gap, ns);
        else
            sweep->clocks[HELD_SHORT_GAPS] += (uint64_t)ns;
    }
}

static void answer(struct thread_sweep *sweep, struct open_question *open, int64_t until_ns)
{
    const struct question *question = &open->question;
    const struct open_span *call = sweep->open[ITEM_CALL].count ? &sweep->open[ITEM_CALL].items[0] : NULL;
    const struct open_span *overhead = innermost(&sweep->open[ITEM_OVERHEAD]);
    int64_t ns = until_ns - sweep->now_ns;
    if (question->item.kind == ITEM_GAP) {
        sweep->clocks[HELD_IDLE] += (uint64_t)ns;
        sweep->clocks[HELD_GAP_ENDS] += question->launch_ns >= sweep->now_ns && question->launch_ns < until_ns;
        if (sweep->now_ns < question->late_until_ns)
            answer_late(sweep, open, least_of(until_ns, question->late_until_ns) - sweep->now_ns);
    } else if (question->item.kind == ITEM_EXPOSED) {
        if (call_with(sweep, FLAG_WAITS))
            sweeps_claim(sweep->sweeps, question->subject, question->item.name, (int64_t)((double)ns * question->share),
                         sweep->now_ns)
                ->count--;
    } else if (overhead && !(overhead->item.flags & FLAG_COMPILES)) {
        sweeps_claim(sweep->sweeps, CLAIM_START_UP, 0, 0, sweep->now_ns)->amount += ns;
    } else if (call &&
               call->span.end_ns - call->span.start_ns >=
                   (call->item.flags & FLAG_ALLOCATES ? START_UP_ALLOCATION_LEAST_NS : START_UP_CALL_LEAST_NS)) {
        claim_call(sweep, open, CLAIM_START_UP, call, ns);
    } else if (!call && sweep->open[ITEM_BUILD].count) {
        const struct open_span *build = innermost(&sweep->open[ITEM_BUILD]);
        if (build->span.end_ns <= open->span.end_ns &&
            build->span.end_ns - build->span.start_ns >= START_UP_CALL_LEAST_NS)
            claim_call(sweep, open, CLAIM_START_UP, build, ns);
    }
}

// Had the thread not been blocked, it could have run ahead by as long as it waited, and no longer.
static void claim_short_gap(struct thread_sweep *sweep, const struct open_question *gap)
{
    const struct question *question = &gap->question;
    struct sweeps *sweeps = sweep->sweeps;
    int64_t ns = gap->cause_ns[CAUSE_HOST] + question->latency_ns, at_ns = gap->span.start_ns;
    // The launch after a long allocation is late only because of it.
    if (gap->cause_ns[CAUSE_ALLOCATION] > 4 * ns && !gap->cause_ns[CAUSE_FIRST_USE] && !gap->cause_ns[CAUSE_PROFILER]) {
        sweeps_claim(sweeps, CLAIM_ALLOCATION, gap->last_call, ns, at_ns)->count--;
        return;
    }
    if (question->item.flags & GAP_BEFORE_TINY_COPY && (question->item.name || !gap->waited_ns) &&
        !(question->item.flags & GAP_BEFORE_FIRST_RUN)) {
        sweeps_claim(sweeps, CLAIM_TINY_COPY, question->subject, ns, at_ns)->count--;
        return;
    }
    int64_t waited_ns = least_of(ns, gap->waited_ns);
    if (waited_ns)
        sweeps_claim(sweeps, question->item.name ? CLAIM_BLOCKING_COPY : CLAIM_SYNC, gap->waited_in, waited_ns, at_ns);
    if (ns > waited_ns)
        sweeps_claim(sweeps, CLAIM_SHORT_GAPS, 0, ns - waited_ns, at_ns);
}

static void close_gap(struct thread_sweep *sweep, const struct open_question *gap)
{
    sweeps_blame(sweep->sweeps, gap->question.device, gap->cause_ns);
    if (gap->cause_ns[CAUSE_FIRST_USE] && (gap->question.item.flags & GAP_COUNTED_AS_FIRST_USE))
        sweep->sweeps->idle->devices.items[gap->question.device].gaps[CAUSE_FIRST_USE]--;
    for (int cause = 0; gap->kept && cause < CAUSE_COUNT; cause++)
        gap->kept->cause_ns[cause] += gap->cause_ns[cause];
    for (size_t i = 0; i < STALL_NAMES && gap->stalls[i].ns; i++) {
        struct claim *claim =
            sweeps_claim(sweep->sweeps, CLAIM_STALL, gap->stalls[i].name, gap->stalls[i].ns, gap->span.start_ns);
        if (gap->waited_ns && gap->waited_in != claim->name) {
            claim->amount = saturating_add(claim->amount, least_of(gap->waited_ns, gap->stalls[i].ns));
            claim->extent = gap->waited_in;
        }
    }
    if (!is_stall(gap) && gap->question.late_until_ns > gap->span.start_ns)
        claim_short_gap(sweep, gap);
}

static struct name_holdings *holdings_of(struct thread_sweep *sweep, const struct span_item *item)
{
    struct idle *idle = sweep->sweeps->idle;
    return item->kind == ITEM_RANGE ? &idle->ranges.items[item->name] : &idle->calls.items[item->name];
}

// A running majority vote, which needs no count for each parent.
static void vote_for_parent(struct name_holdings *holdings, uint32_t parent, uint64_t ns)
{
    if (parent == holdings->parent) {
        holdings->parent_lead_ns += ns;
    } else if (ns >= holdings->parent_lead_ns) {
        holdings->parent = parent;
        holdings->parent_lead_ns = ns - holdings->parent_lead_ns;
    } else {
        holdings->parent_lead_ns -= ns;
    }
}

static void close_span(struct thread_sweep *sweep, open_spans *spans)
{
    const struct span_item *item = &spans->items[--spans->count].item;
    if (item->kind == ITEM_CALL)
        sweep->last_call = spans->items[spans->count];
    if (item->kind >= ITEM_OVERHEAD)
        return;
    struct name_holdings *holdings = holdings_of(sweep, item);
    if (--holdings->open)
        return;
    for (int holding = 0; holding < HOLDING_COUNT; holding++)
        holdings->ns[holding] += sweep->clocks[holding];
    if (holdings->ns[HELD_IDLE] == holdings->idle_before_ns && holdings->parent)
        return;
    uint64_t gained_ns = holdings->ns[HELD_IDLE] - holdings->idle_before_ns;
    holdings->idle_before_ns = holdings->ns[HELD_IDLE];
    size_t depth = spans->count;
    while (depth && spans->count - depth < SEARCH_DEPTH && is_frame(sweep, &spans->items[depth - 1].item))
        depth--;
    vote_for_parent(holdings, depth ? spans->items[depth - 1].item.name : 0, gained_ns);
}

static int64_t next_end(const struct thread_sweep *sweep, int64_t limit_ns)
{
    for (size_t kind = 0; kind < COUNT_OF(sweep->open); kind++)
        if (sweep->open[kind].count)
            limit_ns = least_of(limit_ns, innermost(&sweep->open[kind])->span.end_ns);
    for (size_t i = 0; i < sweep->questions.count; i++)
        limit_ns = least_of(limit_ns, sweep->questions.items[i].span.end_ns);
    return limit_ns;
}

static void advance(struct thread_sweep *sweep, int64_t target_ns)
{
    while (sweep->now_ns < target_ns) {
        int64_t until_ns = next_end(sweep, target_ns);
        for (size_t i = sweep->questions.count; i--;) {
            struct open_question *open = &sweep->questions.items[i];
            answer(sweep, open, until_ns);
            if (open->span.end_ns > until_ns)
                continue;
            if (open->question.item.kind == ITEM_GAP)
                close_gap(sweep, open);
            *open = sweep->questions.items[--sweep->questions.count];
        }
        for (size_t kind = 0; kind < COUNT_OF(sweep->open); kind++)
            while (sweep->open[kind].count && innermost(&sweep->open[kind])->span.end_ns <= until_ns)
                close_span(sweep, &sweep->open[kind]);
        sweep->now_ns = until_ns;
    }
}

static void offer_range(struct open_question *gap, const struct open_span *range)
{
    struct gap *kept = gap->kept;
    struct span of = gap->question.late_until_ns > gap->span.start_ns ? late_span(gap) : gap->span;
    if (!kept || !covers_much(range, of) ||
        (kept->range_count && kept->ranges[kept->range_count - 1] == range->item.name))
        return;
    // The inner ones say most.
    if (kept->range_count == GAP_RANGES_KEPT)
        memmove(kept->ranges, kept->ranges + 1, --kept->range_count * sizeof *kept->ranges);
    kept->ranges[kept->range_count++] = range->item.name;
}

static bool open_span(struct thread_sweep *sweep, struct open_span span)
{
    open_spans *spans = &sweep->open[span.item.kind];
    if (!array_reserve(spans, spans->count + 1) || !array_cover(&sweep->last_called_on, span.item.name))
        return false;
    if (span.item.kind == ITEM_CALL) {
        span.is_first = sweep->last_called_on.items[span.item.name] != sweep->track + 1;
        sweep->last_called_on.items[span.item.name] = sweep->track + 1;
        sweep->last_launch_ns = span.item.flags & FLAG_LAUNCHES ? span.span.start_ns : sweep->last_launch_ns;
    }
    size_t at = spans->count++;
    for (; at && spans->items[at - 1].span.end_ns < span.span.end_ns; at--)
        spans->items[at] = spans->items[at - 1];
    spans->items[at] = span;
    if (span.item.kind >= ITEM_OVERHEAD)
        return true;
    struct name_holdings *holdings = holdings_of(sweep, &span.item);
    for (int holding = 0; !holdings->open && holding < HOLDING_COUNT; holding++)
        holdings->ns[holding] -= sweep->clocks[holding];
    holdings->open++;
    holdings->is_wait = (span.item.flags & (FLAG_WAITS | FLAG_LAUNCHES)) == FLAG_WAITS;
    if (span.item.kind == ITEM_RANGE) {
        holdings->is_operator = is_operator(sweep, &span.item);
        holdings->is_frame = is_frame(sweep, &span.item);
        for (size_t i = 0; i < sweep->questions.count; i++)
            offer_range(&sweep->questions.items[i], &span);
    }
    return true;
}

static void note_wait(const struct thread_sweep *sweep, struct open_question *gap)
{
    uint32_t blocking = FLAG_WAITS | (gap->question.item.name ? FLAG_LAUNCHES : 0);
    const struct open_span *call = call_with(sweep, blocking);
    // The two clocks may disagree by enough for a wait to end before the work that it waited for.
    if (!call && (sweep->last_call.item.flags & blocking) &&
        sweep->last_call.span.end_ns >= gap->span.start_ns - CLOCK_DOUBT_NS)
        call = &sweep->last_call;
    // The launch of the next work may block too, but not on what came before it.
    if (call && call->span.start_ns != gap->question.launch_ns) {
        gap->waited_in = call->item.name;
        gap->waited_ns = call->span.end_ns - call->span.start_ns;
    }
}

static bool open_question(struct thread_sweep *sweep, struct span span, const struct question *question)
{
    if (question->item.kind == ITEM_COPY) {
        sweep->clocks[HELD_COPIES] += (uint64_t)question->late_until_ns;
        return true;
    }
    struct open_question open = {.span = span, .question = *question};
    if (question->item.kind == ITEM_GAP) {
        const int64_t *kept = map_find(&sweep->kept_gaps, question->device, question->gap_start_ns);
        open.kept = kept ? &sweep->sweeps->idle->gaps.items[*kept] : NULL;
        for (size_t i = 0; kept && i < sweep->open[ITEM_RANGE].count; i++)
            offer_range(&open, &sweep->open[ITEM_RANGE].items[i]);
        note_wait(sweep, &open);
    }
    return array_push(&sweep->questions, open);
}

static bool take(struct thread_sweep *sweep, const struct sort_record *record)
{
    struct span span = {record->key.second, -record->key.third};
    if (record->key.first != sweep->track) {
        advance(sweep, INT64_MAX);
        sweep->track = record->key.first;
        sweep->now_ns = span.start_ns;
        sweep->last_call = (struct open_span){.span = {-TIME_LIMIT, -TIME_LIMIT}};
        sweep->last_launch_ns = -TIME_LIMIT;
    }
    advance(sweep, span.start_ns);
    const struct span_item *item = record->payload;
    return item->kind <= ITEM_BUILD ? open_span(sweep, (struct open_span){span, *item, false})
                                    : open_question(sweep, span, record->payload);
}

static bool prepare(struct thread_sweep *sweep)
{
    struct idle *idle = sweep->sweeps->idle;
    const struct strings *strings = &trace_catalog(sweep->sweeps->trace)->strings;
    sweep->frame_category = strings_find(strings, bytes_of("python_function"));
    sweep->operator_category = strings_find(strings, bytes_of("cpu_op"));
    for (size_t i = 0; i < idle->gaps.count; i++) {
        int64_t *index = map_slot(&sweep->kept_gaps, (int64_t)idle->gaps.items[i].device, idle->gaps.items[i].start_ns);
        if (!index)
            return false;
        *index = (int64_t)i;
    }
    return array_cover(&idle->ranges, strings_count(strings)) && array_cover(&idle->calls, strings_count(strings));
}

bool sweep_threads(struct sweeps *sweeps)
{
    if (!sorter_count(sweeps->items))
        return true;
    struct thread_sweep sweep = {.sweeps = sweeps, .track = -1, .now_ns = INT64_MAX};
    struct sorter_reader *reader = host_spans_collect(sweeps) && prepare(&sweep) ? sorter_read(sweeps->items) : NULL;
    struct sort_record record;
    enum step step = reader ? sorter_next(reader, &record) : STEP_FAILED;
    for (uint64_t done = 0; step == STEP_ITEM; done++) {
        if (done % BATCH_ROWS == 0)
            trace_progress(sweeps->trace, "Explaining idle time", done, sorter_count(sweeps->items));
        step = take(&sweep, &record) ? sorter_next(reader, &record) : STEP_FAILED;
    }
    if (step == STEP_END)
        advance(&sweep, INT64_MAX);
    sorter_reader_close(reader);
    for (size_t kind = 0; kind < COUNT_OF(sweep.open); kind++)
        array_free(&sweep.open[kind]);
    array_free(&sweep.questions);
    array_free(&sweep.last_called_on);
    map_free(&sweep.kept_gaps);
    return step == STEP_END;
}
