// Answers the device sweep's questions from what the launching thread was in, and so decides who is to blame.
#include "analysis/idle/holdings.h"
#include "analysis/idle/host_code.h"
#include "analysis/idle/host_spans.h"
#include "timeline/python_stack.h"
#include "timeline/stacks.h"
#include "timeline/work/waits.h"

// A range explains a stall only if it covers this fraction of it.
#define STALL_SHARE_DIVISOR 4
#define START_UP_CALL_LEAST_NS 1000000
// Allocating up front is what a good program does. Only creating a context makes it take this long.
#define START_UP_ALLOCATION_LEAST_NS 10000000
// A launch or an operator that takes this long to start a kernel that has never run is loading or tuning it.
#define LOADING_LAUNCH_LEAST_NS 1000000
#define LOADING_OPERATOR_LEAST_NS 10000000
#define STALL_NAMES 4
// A launch that follows a build within this fraction of the build's length was waiting for it.
#define PROMPT_LAUNCH_DIVISOR 4

// In a call's flags: the first of its name on this thread; and one that another thread made.
#define CALL_IS_FIRST (1U << 28)
#define CALL_IS_BORROWED (1U << 27)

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
    uint32_t wait_site;
    int64_t waited_ns;
    struct stall_part stalls[STALL_NAMES];
    uint32_t last_call; // that a claim counted, so that a call cut in pieces counts once
    int64_t last_call_ns;
    uint32_t last_site;
    struct host_stretch stretch; // the last, which ran until
    int64_t host_until_ns;
};

struct thread_sweep {
    struct thread_walker walker;
    struct sweeps *sweeps;
    struct host_spans spans;
    struct lookahead borrowed;
    struct holdings holdings;
    struct host_code code;
    struct open_frames python;
    int64_t now_ns;
    ARRAY(struct open_question) questions, start_ups;
    ARRAY(int64_t) plain_gap_ends; // of the open gaps that need no answer
    ARRAY(int64_t) last_called_on; // by name: the track, plus one
    struct map kept_gaps;          // by device and start
    // Of the thread whose track this is.
    int64_t track;
    struct thread_span last_call; // the last to have ended
    int64_t last_launch_ns;       // when the latest began
};

static struct span late_span(const struct open_question *gap)
{
    return (struct span){gap->span.start_ns, gap->question.late_until_ns};
}

static bool is_stall(const struct open_question *gap)
{
    return gap->question.late_until_ns - gap->span.start_ns >= STALL_LEAST_NS;
}

static bool covers_much(const struct thread_span *range, struct span of)
{
    return overlap_of(range->span, of) >= (of.end_ns - of.start_ns) / STALL_SHARE_DIVISOR;
}

// Whether the range is about the stall, as loading a batch is, rather than about the work around it.
static bool is_about_stall(const struct thread_span *range, const struct open_question *gap)
{
    return range->span.end_ns <= gap->question.launch_ns ||
           ((gap->question.flags & GAP_BEFORE_TRANSFER) &&
            overlap_of(range->span, late_span(gap)) >= (range->span.end_ns - range->span.start_ns) / 2);
}

static bool is_whole_stall(const struct thread_span *range, const struct open_question *gap)
{
    return range->span.end_ns <= gap->question.launch_ns &&
           overlap_of(range->span, late_span(gap)) >= span_length(late_span(gap)) / 10 * 9;
}

// The innermost range that covers much of the stall. An operator gives way to the one that called it, and to a range
// that is about the stall. A Python frame serves only if there is nothing else, and then one that is about the whole
// stall comes before those that it calls.
static uint32_t range_to_blame(const struct thread_sweep *sweep, const struct open_question *gap)
{
    const thread_spans *ranges = &sweep->walker.layers[LAYER_RANGES].spans;
    uint32_t frame = 0, whole_frame = 0, inner = 0;
    for (size_t depth = ranges->count; depth && ranges->count - depth < SEARCH_DEPTH; depth--) {
        const struct thread_span *range = &ranges->items[depth - 1];
        if (!covers_much(range, late_span(gap)) || (range->roles & RANGE_STEP))
            continue;
        if (range->roles & RANGE_PYTHON) {
            frame = frame ? frame : range->name;
            whole_frame = !whole_frame && is_whole_stall(range, gap) ? range->name : whole_frame;
            continue;
        }
        if (inner && !(range->roles & RANGE_BUILT_IN) && !is_about_stall(range, gap))
            break;
        inner = range->name;
        if (!(range->roles & RANGE_OPERATOR))
            break;
    }
    return inner ? inner : whole_frame ? whole_frame : frame;
}

// Returns the name that it is laid on.
static uint32_t add_stall_part(struct thread_sweep *sweep, struct open_question *gap, int64_t ns)
{
    const struct thread_span *call = walker_innermost(&sweep->walker, LAYER_CALLS);
    uint32_t name = range_to_blame(sweep, gap);
    if (!name && call && covers_much(call, late_span(gap)))
        name = call->name;
    sweep->holdings.clocks[HELD_UNNAMED] += name ? 0 : (uint64_t)ns;
    // With no room left, the name takes over from the one that has least.
    struct stall_part *part = gap->stalls;
    for (struct stall_part *other = part + 1; other < gap->stalls + STALL_NAMES && part->name != name; other++)
        part = (other->ns && other->name == name) || other->ns < part->ns ? other : part;
    *part = (struct stall_part){name, part->ns + ns};
    return name;
}

static void add_host_time(struct thread_sweep *sweep, struct open_question *gap, int64_t ns)
{
    gap->cause_ns[CAUSE_HOST] += ns;
    sweep->holdings.clocks[HELD_HOST] += (uint64_t)ns;
    sweep->holdings.clocks[HELD_SHORT_GAPS] += is_stall(gap) ? 0 : (uint64_t)ns;
    uint32_t name = is_stall(gap) ? add_stall_part(sweep, gap, ns) : 0;
    if (!sweep->code.has_samples && !sweep->code.has_sites)
        return;
    uint32_t stem = stall_stem(trace_catalog(sweep->sweeps->trace), name);
    gap->stretch = (struct host_stretch){is_stall(gap) ? CODE_IN_STALLS : CODE_IN_SHORT_GAPS, stem, late_span(gap),
                                         gap->kept, !(gap->question.flags & GAP_BEFORE_FIRST_RUN)};
    gap->host_until_ns = sweep->now_ns + ns;
    if (sweep->code.has_frames)
        host_code_add_exact(&sweep->code, &gap->stretch, python_stack_now(&sweep->python, &sweep->walker), ns);
    else
        host_code_add_time(&sweep->code, &gap->stretch, ns);
    host_code_add_site(&sweep->code, is_stall(gap) ? CODE_ENDING_STALLS : CODE_ENDING_SHORT_GAPS, stem,
                       gap->question.site, ns);
}

static struct claim *claim_call(struct thread_sweep *sweep, struct open_question *open, enum claim_kind kind,
                                const struct thread_span *call, int64_t ns)
{
    struct claim *claim = sweeps_claim(sweep->sweeps, kind, call->name, ns, call->span.start_ns);
    claim->count -= open->last_call == call->name && open->last_call_ns == call->span.start_ns;
    open->last_call = call->name;
    open->last_call_ns = call->span.start_ns;
    open->last_site = call->stack;
    host_code_add_site(&sweep->code, CODE_OF_CLAIMS + kind, call->name, call->stack, ns);
    return claim;
}

// The outermost call decides, since a driver call inside a runtime call is part of it.
static const struct thread_span *call_with(const struct thread_sweep *sweep, uint32_t flags)
{
    const thread_spans *calls = &sweep->walker.layers[LAYER_CALLS].spans;
    for (size_t i = 0; i < calls->count && i < SEARCH_DEPTH; i++)
        if (calls->items[i].flags & flags)
            return &calls->items[i];
    return NULL;
}

static const struct thread_span *first_use_call(const struct thread_sweep *sweep, const struct open_question *gap)
{
    const struct thread_span *call = call_with(sweep, FLAG_COMPILES);
    if (call)
        return call;
    call = call_with(sweep, CALL_IS_OUTLIER);
    if (!call || (call->flags & FLAG_WAITS))
        return NULL;
    // A copy's call is as long as its bytes make it, and a launch that was blocked on a full queue began earlier.
    bool is_launch = (call->flags & FLAG_LAUNCHES) != 0;
    if (is_launch && ((gap->question.flags & GAP_BEFORE_TRANSFER) || call->span.start_ns != gap->question.launch_ns))
        return NULL;
    return (call->flags & CALL_IS_FIRST) || (gap->question.flags & GAP_BEFORE_FIRST_RUN) ? call : NULL;
}

// What held up the first run of a kernel for too long to be anything but loading, even with no twin to compare.
static const struct thread_span *loading_span(const struct thread_sweep *sweep, const struct open_question *gap)
{
    if ((gap->question.flags & (GAP_BEFORE_FIRST_RUN | GAP_BEFORE_TRANSFER)) != GAP_BEFORE_FIRST_RUN || !is_stall(gap))
        return NULL;
    const struct thread_span *call = call_with(sweep, FLAG_LAUNCHES);
    if (call && call->span.start_ns == gap->question.launch_ns &&
        overlap_of(call->span, late_span(gap)) >= LOADING_LAUNCH_LEAST_NS)
        return call;
    const thread_spans *ranges = &sweep->walker.layers[LAYER_RANGES].spans;
    for (size_t i = 0; i < ranges->count && i < SEARCH_DEPTH; i++) {
        const struct thread_span *range = &ranges->items[i];
        if (range->span.end_ns > gap->question.launch_ns &&
            overlap_of(range->span, late_span(gap)) >= LOADING_OPERATOR_LEAST_NS && (range->roles & RANGE_BUILT_IN))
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
    const struct thread_span *range = walker_innermost(&sweep->walker, LAYER_RANGES);
    return range && !(range->roles & RANGE_PYTHON) && is_about_stall(range, gap);
}

// Another thread's build that this one seems to wait for: it makes no call, and launches nothing from the build's start
// to its end. Then either it launches promptly, or new work follows and no range says what else it was doing.
static const struct thread_span *awaited_build(const struct thread_sweep *sweep, const struct open_question *gap)
{
    const thread_spans *builds = &sweep->walker.layers[LAYER_BUILDS].spans;
    for (size_t i = 0; !sweep->walker.layers[LAYER_CALLS].spans.count && i < builds->count && i < SEARCH_DEPTH; i++) {
        struct span build = builds->items[i].span;
        int64_t then_ns = gap->question.launch_ns - build.end_ns;
        if (then_ns >= 0 && build.start_ns >= sweep->last_launch_ns &&
            (then_ns <= (build.end_ns - build.start_ns) / PROMPT_LAUNCH_DIVISOR ||
             (new_work_follows(sweep, gap) && !is_in_other_work(sweep, gap))))
            return &builds->items[i];
    }
    return NULL;
}

static void claim_first_use(struct thread_sweep *sweep, struct open_question *gap, const struct thread_span *call,
                            int64_t ns)
{
    uint32_t flags = call->flags;
    gap->cause_ns[CAUSE_FIRST_USE] += ns;
    struct claim *claim = claim_call(sweep, gap, flags & CALL_BUILDS_AGAIN ? CLAIM_REBUILD : CLAIM_FIRST_USE, call, ns);
    if (call->kind != EVENT_OVERHEAD && (flags & (FLAG_COMPILES | CALL_BUILDS_NEW)) == FLAG_COMPILES &&
        !new_work_follows(sweep, gap))
        claim->futile_ns = saturating_add(claim->futile_ns, ns);
    if (flags & CALL_IS_BORROWED)
        sweep->sweeps->idle->calls.items[call->name].ns[HELD_IDLE] += (uint64_t)ns;
}

static void answer_late(struct thread_sweep *sweep, struct open_question *gap, int64_t ns)
{
    const struct thread_span *overhead = walker_innermost(&sweep->walker, LAYER_OVERHEAD);
    const struct thread_span *first_use = first_use_call(sweep, gap), *allocation = call_with(sweep, FLAG_ALLOCATES);
    if (!first_use && !allocation && !overhead) {
        first_use = awaited_build(sweep, gap);
        first_use = first_use ? first_use : loading_span(sweep, gap);
    }
    if (overhead && !(overhead->flags & FLAG_COMPILES)) {
        gap->cause_ns[CAUSE_PROFILER] += ns;
        claim_call(sweep, gap, CLAIM_PROFILER, overhead, ns);
    } else if (first_use || overhead) {
        claim_first_use(sweep, gap, first_use ? first_use : overhead, ns);
    } else if (allocation) {
        gap->cause_ns[CAUSE_ALLOCATION] += ns;
        claim_call(sweep, gap, CLAIM_ALLOCATION, allocation, ns);
    } else {
        add_host_time(sweep, gap, ns);
    }
}

static void answer(struct thread_sweep *sweep, struct open_question *open, int64_t until_ns)
{
    const struct question *question = &open->question;
    int64_t ns = until_ns - sweep->now_ns;
    if (question->kind == ASK_GAP) {
        sweep->holdings.clocks[HELD_IDLE] += (uint64_t)ns;
        sweep->holdings.clocks[HELD_GAP_ENDS] += question->launch_ns >= sweep->now_ns && question->launch_ns < until_ns;
        if (sweep->now_ns < question->late_until_ns)
            answer_late(sweep, open, least_of(until_ns, question->late_until_ns) - sweep->now_ns);
    } else if (call_with(sweep, FLAG_WAITS)) {
        sweeps_claim(sweep->sweeps, question->claim, question->name, (int64_t)((double)ns * question->share),
                     sweep->now_ns)
            ->count--;
    }
}

// Every device's start-up begins with the chosen part, so the first to end is the last in the list.
static void answer_start_ups(struct thread_sweep *sweep, int64_t until_ns)
{
    const thread_spans *calls = &sweep->walker.layers[LAYER_CALLS].spans;
    const struct thread_span *overhead = walker_innermost(&sweep->walker, LAYER_OVERHEAD);
    const struct thread_span *call = calls->count ? calls->items : walker_innermost(&sweep->walker, LAYER_BUILDS);
    bool is_profiler = overhead && !(overhead->flags & FLAG_COMPILES);
    bool is_long = call && call->span.end_ns - call->span.start_ns >= (calls->count && (call->flags & FLAG_ALLOCATES)
                                                                           ? START_UP_ALLOCATION_LEAST_NS
                                                                           : START_UP_CALL_LEAST_NS);
    for (size_t i = 0; (is_profiler || is_long) && i < sweep->start_ups.count; i++) {
        struct open_question *open = &sweep->start_ups.items[i];
        int64_t now_ns = sweep->walker.now_ns, ns = least_of(until_ns, open->span.end_ns) - now_ns;
        if (is_profiler)
            sweeps_claim(sweep->sweeps, CLAIM_START_UP, 0, 0, now_ns)->profiler_ns += ns;
        else if (calls->count || call->span.end_ns <= open->span.end_ns)
            claim_call(sweep, open, CLAIM_START_UP, call, ns);
    }
    while (sweep->start_ups.count && sweep->start_ups.items[sweep->start_ups.count - 1].span.end_ns <= until_ns)
        sweep->start_ups.count--;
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
        host_code_add_site(&sweep->code, CODE_OF_CLAIMS + CLAIM_ALLOCATION, gap->last_call, gap->last_site, ns);
        return;
    }
    if (question->flags & GAP_BEFORE_TINY_COPY && (question->blocking_copy || !gap->waited_ns) &&
        !(question->flags & GAP_BEFORE_FIRST_RUN)) {
        sweeps_claim(sweeps, CLAIM_TINY_COPY, question->name, ns, at_ns)->count--;
        return;
    }
    int64_t waited_ns = least_of(ns, gap->waited_ns);
    enum claim_kind kind = question->blocking_copy ? CLAIM_BLOCKING_COPY : CLAIM_SYNC;
    if (waited_ns) {
        sweeps_claim(sweeps, kind, gap->waited_in, waited_ns, at_ns);
        host_code_add_site(&sweep->code, CODE_OF_CLAIMS + kind, gap->waited_in, gap->wait_site, waited_ns);
    }
    if (ns > waited_ns)
        sweeps_claim(sweeps, CLAIM_SHORT_GAPS, 0, ns - waited_ns, at_ns);
}

static void close_gap(struct thread_sweep *sweep, const struct open_question *gap)
{
    sweeps_blame(sweep->sweeps, gap->question.device, gap->question.gap_start_ns, gap->cause_ns);
    if (gap->cause_ns[CAUSE_FIRST_USE] && (gap->question.flags & GAP_COUNTED_AS_FIRST_USE))
        sweep->sweeps->idle->devices.items[gap->question.device].gaps[CAUSE_FIRST_USE]--;
    for (int cause = 0; gap->kept && cause < CAUSE_COUNT; cause++)
        gap->kept->cause_ns[cause] += gap->cause_ns[cause];
    for (size_t i = 0; i < STALL_NAMES && gap->stalls[i].ns; i++) {
        struct claim *claim =
            sweeps_claim(sweep->sweeps, CLAIM_STALL, gap->stalls[i].name, gap->stalls[i].ns, gap->span.start_ns);
        if (gap->waited_ns && gap->waited_in != claim->name) {
            claim->waited_ns = saturating_add(claim->waited_ns, least_of(gap->waited_ns, gap->stalls[i].ns));
            claim->waited_in = gap->waited_in;
        }
    }
    if (!is_stall(gap) && gap->question.late_until_ns > gap->span.start_ns)
        claim_short_gap(sweep, gap);
}

// ---- The walk

// Either may be NULL.
static void offer_sample(struct thread_sweep *sweep, const struct stack_sample *sample, const struct span *unsampled)
{
    for (size_t i = 0; i < sweep->questions.count; i++) {
        const struct open_question *gap = &sweep->questions.items[i];
        struct span added = {sweep->now_ns, gap->host_until_ns};
        if (added.end_ns <= added.start_ns)
            continue;
        if (sample)
            host_code_add_sample(&sweep->code, &gap->stretch, added, sample);
        if (unsampled && unsampled->start_ns < unsampled->end_ns && overlap_of(*unsampled, added) > 0)
            host_code_add_unsampled(&sweep->code, &gap->stretch, overlap_of(*unsampled, added));
    }
}

static void take_samples(struct thread_sweep *sweep, int64_t until_ns)
{
    const thread_spans *calls = &sweep->walker.layers[LAYER_CALLS].spans;
    struct stack_sample sample;
    struct span unsampled;
    offer_sample(sweep, &sweep->code.lasting, NULL);
    while (host_code_next_sample(&sweep->code, sweep->track, (struct span){sweep->now_ns, until_ns}, &sample,
                                 &unsampled)) {
        if (calls->count && sample.stack && !span_length(sample.span))
            sample.stack = stack_in_call(sweep->sweeps->trace, sample.stack, calls->items[0].name);
        offer_sample(sweep, &sample, &unsampled);
    }
    offer_sample(sweep, NULL, &unsampled);
}

static void pass(struct thread_walker *walker, int64_t target_ns)
{
    struct thread_sweep *sweep = (struct thread_sweep *)walker;
    if (sweep->start_ups.count)
        answer_start_ups(sweep, target_ns);
    for (size_t i = sweep->plain_gap_ends.count; i--;) {
        int64_t *end_ns = &sweep->plain_gap_ends.items[i];
        sweep->holdings.clocks[HELD_IDLE] += (uint64_t)(least_of(*end_ns, target_ns) - walker->now_ns);
        if (*end_ns <= target_ns)
            *end_ns = sweep->plain_gap_ends.items[--sweep->plain_gap_ends.count];
    }
    for (sweep->now_ns = walker->now_ns; sweep->questions.count && sweep->now_ns < target_ns;) {
        int64_t until_ns = target_ns;
        for (size_t i = 0; i < sweep->questions.count; i++)
            until_ns = least_of(until_ns, sweep->questions.items[i].span.end_ns);
        for (size_t i = sweep->questions.count; i--;)
            answer(sweep, &sweep->questions.items[i], until_ns);
        if (sweep->code.has_samples)
            take_samples(sweep, until_ns);
        for (size_t i = sweep->questions.count; i--;) {
            struct open_question *open = &sweep->questions.items[i];
            if (open->span.end_ns > until_ns)
                continue;
            if (open->question.kind == ASK_GAP)
                close_gap(sweep, open);
            if (i != --sweep->questions.count)
                *open = sweep->questions.items[sweep->questions.count];
        }
        sweep->now_ns = until_ns;
    }
}

static void follow_thread(struct thread_sweep *sweep)
{
    if (sweep->track == sweep->walker.track)
        return;
    host_code_end_thread(&sweep->code);
    sweep->track = sweep->walker.track;
    sweep->last_call = (struct thread_span){.span = {-TIME_LIMIT, -TIME_LIMIT}};
    sweep->last_launch_ns = -TIME_LIMIT;
}

static void offer_range(struct open_question *gap, const struct thread_span *range)
{
    struct gap *kept = gap->kept;
    struct span of = gap->question.late_until_ns > gap->span.start_ns ? late_span(gap) : gap->span;
    if (!kept || !covers_much(range, of) || (kept->range_count && kept->ranges[kept->range_count - 1] == range->name))
        return;
    // The inner ones say most.
    if (kept->range_count == GAP_RANGES_KEPT)
        memmove(kept->ranges, kept->ranges + 1, --kept->range_count * sizeof *kept->ranges);
    kept->ranges[kept->range_count++] = range->name;
}

static bool meet(struct thread_walker *walker, struct thread_span *span)
{
    struct thread_sweep *sweep = (struct thread_sweep *)walker;
    follow_thread(sweep);
    if (span->kind == EVENT_CALL) {
        if (!array_cover(&sweep->last_called_on, span->name) ||
            !host_spans_judge_call(&sweep->spans, walker->track, span))
            return false;
        if (sweep->last_called_on.items[span->name] != walker->track + 1 && !trace_is_mid_run(sweep->sweeps->trace))
            span->flags |= CALL_IS_FIRST;
        sweep->last_called_on.items[span->name] = walker->track + 1;
        sweep->last_launch_ns = span->flags & FLAG_LAUNCHES ? span->span.start_ns : sweep->last_launch_ns;
        if (sweep->python.open.count && !span->stack)
            span->stack = python_stack_now(&sweep->python, walker);
    } else if (span_is_python_frame(span) && !python_stack_enter(&sweep->python, walker, span)) {
        return false;
    }
    for (size_t i = 0; span->kind != EVENT_CALL && i < sweep->questions.count; i++)
        offer_range(&sweep->questions.items[i], span);
    return holdings_open(&sweep->holdings, span) &&
           walker_enter(walker, span->kind == EVENT_CALL ? LAYER_CALLS : LAYER_RANGES, span);
}

static void leave(struct thread_walker *walker, int layer, const struct thread_span *span)
{
    struct thread_sweep *sweep = (struct thread_sweep *)walker;
    if (layer == LAYER_CALLS)
        sweep->last_call = *span;
    if (layer <= LAYER_CALLS)
        holdings_close(&sweep->holdings, span, &walker->layers[layer]);
}

static void note_wait(const struct thread_sweep *sweep, struct open_question *gap)
{
    uint32_t blocking = FLAG_WAITS | (gap->question.blocking_copy ? FLAG_LAUNCHES : 0);
    const struct thread_span *call = call_with(sweep, blocking);
    // The two clocks may disagree by enough for a wait to end before the work that it waited for.
    if (!call && (sweep->last_call.flags & blocking) &&
        sweep->last_call.span.end_ns >= gap->span.start_ns - CLOCK_DOUBT_NS)
        call = &sweep->last_call;
    // The launch of the next work may block too, but not on what came before it.
    if (call && call->span.start_ns != gap->question.launch_ns) {
        gap->waited_in = call->name;
        gap->wait_site = call->stack;
        gap->waited_ns = call->span.end_ns - call->span.start_ns;
    }
}

static bool enter_borrowed_before(struct thread_sweep *sweep, struct sort_key key)
{
    while (lookahead_is_before(&sweep->borrowed, key)) {
        struct thread_span span = *(const struct thread_span *)sweep->borrowed.record.payload;
        int layer = span.kind == EVENT_CALL ? LAYER_BUILDS : LAYER_OVERHEAD;
        span.flags |= layer == LAYER_BUILDS ? CALL_IS_BORROWED : 0;
        if (!holdings_cover(&sweep->holdings, &span) || !walker_go(&sweep->walker, sweep->borrowed.record.key) ||
            !walker_enter(&sweep->walker, layer, &span) || !lookahead_advance(&sweep->borrowed))
            return false;
    }
    return true;
}

static bool open_question(void *context, const struct sort_record *record)
{
    struct thread_sweep *sweep = context;
    const struct question *question = record->payload;
    if ((sweep->borrowed.has_record && !enter_borrowed_before(sweep, record->key)) ||
        !walker_go(&sweep->walker, record->key))
        return false;
    if (!record->size)
        return array_push(&sweep->plain_gap_ends, -record->key.third);
    follow_thread(sweep);
    if (question->kind == ASK_COPY) {
        sweep->holdings.clocks[HELD_COPIES] += (uint64_t)question->exposed_ns;
        return true;
    }
    struct open_question asked = {
        .span = {record->key.second, -record->key.third}, .question = *question, .host_until_ns = INT64_MIN};
    if (question->kind == ASK_START_UP)
        return array_push(&sweep->start_ups, asked);
    if (!array_push(&sweep->questions, asked))
        return false;
    struct open_question *open = &sweep->questions.items[sweep->questions.count - 1];
    if (question->kind == ASK_GAP) {
        const struct layer *ranges = &sweep->walker.layers[LAYER_RANGES];
        const int64_t *kept = map_find(&sweep->kept_gaps, question->device, question->gap_start_ns);
        open->kept = kept ? &sweep->sweeps->idle->gaps.items[*kept] : NULL;
        for (size_t i = 0; kept && i < ranges->spans.count; i++)
            offer_range(open, &ranges->spans.items[i]);
        note_wait(sweep, open);
    }
    return true;
}

static bool index_kept_gaps(struct thread_sweep *sweep)
{
    const struct idle *idle = sweep->sweeps->idle;
    for (size_t i = 0; i < idle->gaps.count; i++) {
        int64_t *index = map_slot(&sweep->kept_gaps, (int64_t)idle->gaps.items[i].device, idle->gaps.items[i].start_ns);
        if (!index)
            return false;
        *index = (int64_t)i;
    }
    return true;
}

bool sweep_threads(struct sweeps *sweeps)
{
    if (!sorter_count(sweeps->questions))
        return true;
    struct thread_sweep sweep = {.walker = {.trace = sweeps->trace,
                                            .kinds = KINDS_RANGES | ONLY(CALL),
                                            .wanted = sweeps->asked,
                                            .meet = meet,
                                            .pass = pass,
                                            .leave = leave},
                                 .sweeps = sweeps,
                                 .spans.sweeps = sweeps,
                                 .holdings.idle = sweeps->idle,
                                 .code.sweeps = sweeps,
                                 .track = -1};
    bool ok = index_kept_gaps(&sweep) && host_code_open(&sweep.code) && host_spans_collect(&sweep.spans) &&
              lookahead_start(&sweep.borrowed, sorter_read(sweep.spans.borrowed)) && walker_open(&sweep.walker) &&
              sorter_visit(sweeps->questions, open_question, &sweep) &&
              enter_borrowed_before(&sweep, (struct sort_key){INT64_MAX, 0, 0}) && walker_finish(&sweep.walker);
    host_code_end_thread(&sweep.code);
    host_code_close(&sweep.code);
    python_stack_free(&sweep.python);
    walker_close(&sweep.walker);
    sorter_reader_close(sweep.borrowed.reader);
    host_spans_free(&sweep.spans);
    array_free(&sweep.questions);
    array_free(&sweep.start_ups);
    array_free(&sweep.plain_gap_ends);
    array_free(&sweep.last_called_on);
    map_free(&sweep.kept_gaps);
    return ok;
}
