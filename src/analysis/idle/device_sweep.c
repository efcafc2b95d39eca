// Walks each device's work in the order of its starts. Between one start and the next, what runs is known from how far
// the work so far reaches.
#include "analysis/idle/gap_causes.h"
#include "analysis/idle/untimed_work.h"
#include "timeline/work/waits.h"

// Exposed stretches wait here for the next computation, whose launch says whether the host was late too.
#define EXPOSED_PENDING_MAX 256
// A device that starts within this fraction of the time that the host took was waiting for the host.
#define LEAD_IN_DELAY_DIVISOR 10
// Less than a stall before the first work matters only if it is this fraction of the steps.
#define LEAD_IN_SHARE_DIVISOR 5

struct exposed {
    struct span span;
    struct device_work work;
    bool ends_work; // and was not cut short by other work
};

struct longest_call {
    int64_t duration_ns;
    uint32_t thread;
};

struct device_sweep {
    struct sweeps *sweeps;
    struct span part;
    size_t *places;          // by device: its place in the breakdown, plus one
    struct lookahead others; // the entries that are not timed work
    size_t place;            // SIZE_MAX before the first
    int64_t compute_units;
    bool has_work; // so far, on this device
    size_t cell;   // of the activity
    struct gap_causes gaps;
    int64_t now_ns;
    struct running furthest[ROLE_COUNT], last; // the work that reaches furthest, of each role and of all
    int64_t second_reach_ns;                   // of any work but `last`
    struct exposed pending[EXPOSED_PENDING_MAX];
    size_t pending_count;
    ARRAY(struct longest_call) longest_calls; // by process
    ARRAY(size_t) last_run_on;                // by name: the device's place, plus one
};

static double share_of(const struct device_sweep *sweep, const struct device_work *work)
{
    return work->claim == CLAIM_SMALL_GRID ? 1 - (double)work->size / (double)sweep->compute_units : 1;
}

static bool is_copy_claim(unsigned claim)
{
    return claim >= CLAIM_COPY && claim <= CLAIM_TINY_COPY;
}

// `next` is the computation that followed, or NULL.
static void settle_exposed(struct device_sweep *sweep, const struct exposed *exposed, const struct device_work *next)
{
    const struct device_work *work = &exposed->work;
    struct span late = {exposed->span.start_ns, exposed->span.start_ns};
    if (next && next->has_launch)
        late.end_ns = least_of(next->launch.end_ns, exposed->span.end_ns);
    // While a copy's own call blocks, the copy is why the host is late.
    if (work->has_launch && work->role == ROLE_TRANSFER)
        late.start_ns = most_of(late.start_ns, work->launch.end_ns);
    int64_t whole_ns = exposed->span.end_ns - exposed->span.start_ns, late_ns = most_of(0, late.end_ns - late.start_ns);
    double share = share_of(sweep, work);
    sweeps_claim(sweep->sweeps, work->claim, work->name, (int64_t)((double)(whole_ns - late_ns) * share),
                 exposed->span.start_ns)
        ->count--;
    if (next && late_ns)
        sweeps_ask(sweep->sweeps, next->thread, late,
                   &(struct question){.kind = ASK_EXPOSED, .claim = work->claim, .name = work->name, .share = share});
    if (work->has_launch && is_copy_claim(work->claim))
        sweeps_ask(sweep->sweeps, work->thread, (struct span){work->launch.start_ns, work->launch.start_ns},
                   &(struct question){.kind = ASK_COPY, .exposed_ns = whole_ns});
}

// A host that launches just as a long collective ends was waiting for it, even if in no call that the trace shows.
static bool host_followed(const struct exposed *last, const struct device_work *next)
{
    return next && next->has_launch && last->work.role == ROLE_COMMUNICATION && last->ends_work &&
           next->launch.start_ns >= last->span.end_ns - CLOCK_DOUBT_NS &&
           next->launch.start_ns - last->span.end_ns <= least_of(LATENCY_MAX_NS, span_length(last->span) / 4);
}

static void settle_pending(struct device_sweep *sweep, const struct device_work *next)
{
    bool was_awaited = sweep->pending_count && host_followed(&sweep->pending[sweep->pending_count - 1], next);
    for (size_t i = 0; i < sweep->pending_count; i++)
        settle_exposed(sweep, &sweep->pending[i],
                       was_awaited && sweep->pending[i].work.role == ROLE_COMMUNICATION ? NULL : next);
    sweep->pending_count = 0;
}

static void expose(struct device_sweep *sweep, const struct running *running, int64_t from_ns, int64_t until_ns)
{
    struct span span = {most_of(from_ns, sweep->now_ns), least_of(until_ns, running->span.end_ns)};
    if (span.start_ns >= span.end_ns || running->work.claim == NO_CLAIM || sweep->gaps.doubt_count)
        return;
    if (sweep->pending_count == EXPOSED_PENDING_MAX)
        settle_pending(sweep, NULL);
    sweep->pending[sweep->pending_count++] = (struct exposed){span, running->work, span.end_ns == running->span.end_ns};
}

// Busy time comes in order, so the cell only moves forward.
static void add_activity(struct device_sweep *sweep, struct span busy)
{
    int64_t cell_ns = activity_cell_ns(sweep->part);
    int64_t *cells = sweep->sweeps->idle->devices.items[sweep->place].busy_ns;
    for (int64_t at = busy.start_ns - sweep->part.start_ns, end = busy.end_ns - sweep->part.start_ns; at < end;) {
        int64_t step = least_of(end, saturating_add((int64_t)sweep->cell * cell_ns, cell_ns)) - at;
        if (step <= 0) {
            sweep->cell++;
            continue;
        }
        cells[sweep->cell] += step;
        at += step;
    }
}

static void advance(struct device_sweep *sweep, int64_t until_ns)
{
    const struct running *furthest = sweep->furthest;
    int64_t compute_ns = furthest[ROLE_COMPUTE].span.end_ns;
    expose(sweep, &furthest[ROLE_COMMUNICATION], compute_ns, until_ns);
    expose(sweep, &furthest[ROLE_TRANSFER], most_of(compute_ns, furthest[ROLE_COMMUNICATION].span.end_ns), until_ns);
    if (sweep->last.work.role == ROLE_COMPUTE)
        expose(sweep, &sweep->last, sweep->second_reach_ns, until_ns);
    add_activity(sweep, (struct span){sweep->now_ns, least_of(until_ns, sweep->last.span.end_ns)});
    sweep->now_ns = until_ns;
}

// Whether this is its first run.
static bool note_run(struct device_sweep *sweep, const struct running *next)
{
    uint32_t name = next->work.name;
    if (!array_cover(&sweep->last_run_on, name)) {
        sweep->sweeps->failed = true;
        return false;
    }
    if (sweep->last_run_on.items[name] == sweep->place + 1)
        return false;
    sweep->last_run_on.items[name] = sweep->place + 1;
    int64_t *last_new_ns = &sweep->sweeps->idle->devices.items[sweep->place].last_new_work_ns;
    if (next->work.role != ROLE_TRANSFER)
        *last_new_ns = most_of(*last_new_ns, next->span.start_ns);
    // The first run in a capture is seldom the kernel's first.
    return !sweep->sweeps->idle->breakdown->pauses->is_captured;
}

static void count_work(struct device_sweep *sweep, const struct running *next)
{
    const struct device_work *work = &next->work;
    struct idle *idle = sweep->sweeps->idle;
    idle->devices.items[sweep->place].work_count++;
    idle->knows_launches |= work->has_launch;
    if (work->claim == NO_CLAIM)
        return;
    struct claim *claim = sweeps_claim(sweep->sweeps, work->claim, work->name, 0, next->span.start_ns);
    if (work->claim == CLAIM_SMALL_GRID) {
        claim->blocks = most_of(claim->blocks, work->size);
        claim->compute_units = sweep->compute_units;
    } else if (work->role == ROLE_TRANSFER) {
        claim->bytes = saturating_add(claim->bytes, work->size);
        claim->copy_ns = saturating_add(claim->copy_ns, next->span.end_ns - next->span.start_ns);
    }
}

static void add_work(struct device_sweep *sweep, const struct running *next)
{
    advance(sweep, next->span.start_ns);
    gap_causes_add_work(&sweep->gaps, &sweep->last, next, note_run(sweep, next));
    if (next->work.role == ROLE_COMPUTE)
        settle_pending(sweep, &next->work);
    count_work(sweep, next);
    if (next->span.end_ns >= sweep->furthest[next->work.role].span.end_ns)
        sweep->furthest[next->work.role] = *next;
    sweep->second_reach_ns = most_of(sweep->second_reach_ns, least_of(next->span.end_ns, sweep->last.span.end_ns));
    if (next->span.end_ns >= sweep->last.span.end_ns)
        sweep->last = *next;
}

static bool find_longest_calls(void *context, const struct batch *batch)
{
    struct device_sweep *sweep = context;
    const struct track *tracks = trace_catalog(sweep->sweeps->trace)->tracks.items;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t track = batch->column[COL_TRACK][row], duration_ns = batch->column[COL_DURATION][row];
        struct longest_call *longest = &sweep->longest_calls.items[tracks[track].process];
        if (duration_ns > longest->duration_ns)
            *longest = (struct longest_call){duration_ns, (uint32_t)track};
    }
    return true;
}

// Stands in for the launching thread, where work cannot be tied to its launch. 0 if the process made no calls.
static uint32_t busiest_thread(struct device_sweep *sweep, uint32_t process)
{
    struct trace *trace = sweep->sweeps->trace;
    if (!sweep->longest_calls.count &&
        !(array_cover(&sweep->longest_calls, trace_catalog(trace)->processes.count) &&
          trace_visit(trace, &(struct selection){.kinds = ONLY(CALL)}, 0, find_longest_calls, sweep))) {
        sweep->sweeps->failed = true;
        return 0;
    }
    return sweep->longest_calls.items[process].thread;
}

static void begin_at(struct device_sweep *sweep, int64_t ns)
{
    sweep->has_work = true;
    sweep->now_ns = sweep->second_reach_ns = ns;
    sweep->last = (struct running){.work.claim = NO_CLAIM, .span = {ns, ns}};
    for (int role = 0; role < ROLE_COUNT; role++)
        sweep->furthest[role] = sweep->last;
}

static void begin_device(struct device_sweep *sweep, size_t place)
{
    struct trace *trace = sweep->sweeps->trace;
    struct idle *idle = sweep->sweeps->idle;
    uint32_t id = idle->breakdown->devices.items[place].id;
    sweep->place = place;
    sweep->has_work = false;
    sweep->cell = 0;
    sweep->compute_units = device_compute_units(trace, id);
    // Any batch may hold new kernels.
    idle->devices.items[place].last_new_work_ns =
        device_times_only_batches(&trace_catalog(trace)->devices.items[id]) ? INT64_MAX : INT64_MIN;
    gap_causes_begin_device(&sweep->gaps, place);
    if (trace_is_mid_run(trace))
        begin_at(sweep, sweep->part.start_ns);
}

// Time in a step is that step's idle time, and no start-up. Returns where the gap before the first work begins.
static int64_t begin_lead_in(struct device_sweep *sweep, const struct running *first, int64_t step_start_ns)
{
    if (!first->work.has_launch || step_start_ns == first->span.start_ns)
        return first->span.start_ns;
    int64_t late_ns = first->work.launch.end_ns - step_start_ns;
    // Work that was long in starting may have queued behind some from before the trace, so the device was not idle.
    if (first->span.start_ns - first->work.launch.end_ns > most_of(LATENCY_MAX_NS, late_ns / LEAD_IN_DELAY_DIVISOR))
        return first->span.start_ns;
    struct span steps = sweep->sweeps->idle->breakdown->devices.items[sweep->place].steps;
    if (late_ns >= least_of(STALL_LEAST_NS, span_length(steps) / LEAD_IN_SHARE_DIVISOR))
        return step_start_ns;
    // A moment is as likely the profiler warming up, so no advice is made of it.
    sweep->sweeps->idle->devices.items[sweep->place].lead_in_ns[CAUSE_HOST] = first->span.start_ns - step_start_ns;
    return first->span.start_ns;
}

static void begin_work(struct device_sweep *sweep, const struct running *first)
{
    int64_t step_start_ns =
        least_of(sweep->sweeps->idle->breakdown->devices.items[sweep->place].steps.start_ns, first->span.start_ns);
    begin_at(sweep, begin_lead_in(sweep, first, step_start_ns));
    struct span before = {sweep->part.start_ns, least_of(step_start_ns, sweep->gaps.first_untimed_ns)};
    if (before.start_ns >= before.end_ns || sweep->sweeps->idle->breakdown->pauses->is_captured)
        return;
    uint32_t thread = first->work.has_launch ? first->work.thread : busiest_thread(sweep, first->work.process);
    if (thread)
        sweeps_ask(sweep->sweeps, thread, before, &(struct question){.kind = ASK_START_UP});
}

// The next work is still to come. Until then, the thread that launched the last is late.
static void await_next_work(struct device_sweep *sweep)
{
    const struct device_work *last = &sweep->last.work;
    struct span end = {sweep->part.end_ns, sweep->part.end_ns};
    struct running next = {{.launch = end,
                            .thread = last->thread,
                            .name = last->name,
                            .process = last->process,
                            .claim = NO_CLAIM,
                            .has_launch = last->has_launch},
                           end};
    advance(sweep, end.start_ns);
    gap_causes_add_work(&sweep->gaps, &sweep->last, &next, false);
}

static void end_device(struct device_sweep *sweep)
{
    if (!sweep->has_work)
        return;
    if (trace_is_mid_run(sweep->sweeps->trace))
        await_next_work(sweep);
    advance(sweep, sweep->last.span.end_ns);
    settle_pending(sweep, NULL);
}

static bool reach_device(struct device_sweep *sweep, size_t place)
{
    if (place != sweep->place) {
        end_device(sweep);
        begin_device(sweep, place);
    }
    return !sweep->sweeps->failed;
}

static bool add_others_before(struct device_sweep *sweep, struct sort_key key)
{
    while (lookahead_is_before(&sweep->others, key)) {
        const struct sort_record *record = &sweep->others.record;
        struct running next = {*(const struct device_work *)record->payload, {record->key.second, record->key.third}};
        if (trace_is_mid_run(sweep->sweeps->trace))
            next.span = breakdown_span_of(sweep->sweeps->trace, next.span, sweep->part);
        if (!reach_device(sweep, (size_t)record->key.first))
            return false;
        // What ran alone until now may have company from here on.
        if (sweep->has_work && next.work.entry != ENTRY_BATCH)
            advance(sweep, next.span.start_ns);
        gap_causes_add_other(&sweep->gaps, sweep->has_work ? &sweep->last : NULL, &next);
        if (!lookahead_advance(&sweep->others))
            return false;
    }
    return true;
}

static bool add_row(void *context, const struct work *row)
{
    struct device_sweep *sweep = context;
    struct trace *trace = sweep->sweeps->trace;
    struct running next;
    next.span = breakdown_span_of(trace, row->span, sweep->part);
    if (next.span.end_ns < next.span.start_ns)
        return true;
    size_t place = sweep->places[trace_catalog(trace)->tracks.items[row->stream].device] - 1;
    if (!add_others_before(sweep, (struct sort_key){(int64_t)place, next.span.start_ns, next.span.end_ns}) ||
        !reach_device(sweep, place))
        return false;
    device_work_of(trace, row, sweep->compute_units, &next.work);
    if (!sweep->has_work)
        begin_work(sweep, &next);
    add_work(sweep, &next);
    return true;
}

bool sweep_devices(struct sweeps *sweeps)
{
    const struct breakdown *breakdown = sweeps->idle->breakdown;
    struct device_sweep *sweep = allocate(1, sizeof *sweep);
    if (!sweep)
        return false;
    struct sorter *others = sorter_open();
    sweep->sweeps = sweep->gaps.sweeps = sweeps;
    sweep->part = trace_part(sweeps->trace);
    sweep->place = SIZE_MAX;
    sweep->places = allocate(trace_catalog(sweeps->trace)->devices.count, sizeof *sweep->places);
    for (size_t i = 0; sweep->places && i < breakdown->devices.count; i++) {
        const struct device_time *time = &breakdown->devices.items[i];
        if (time->is_silent)
            sweeps->idle->devices.items[i].total_ns[CAUSE_UNKNOWN] = device_span_ns(time);
        else
            sweep->places[time->id] = i + 1;
    }
    bool ok = others && sweep->places && untimed_work_find(sweeps->trace, sweep->places, others) &&
              lookahead_start(&sweep->others, sorter_read(others)) &&
              work_visit(sweeps->trace, breakdown_filter(sweeps->trace), add_row, sweep) &&
              add_others_before(sweep, (struct sort_key){INT64_MAX, 0, 0});
    if (ok)
        end_device(sweep);
    array_free(&sweep->last_run_on);
    array_free(&sweep->longest_calls);
    gap_causes_free(&sweep->gaps);
    sorter_reader_close(sweep->others.reader);
    sorter_close(others);
    free(sweep->places);
    free(sweep);
    return ok;
}
