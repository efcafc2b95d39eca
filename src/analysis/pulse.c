#include "analysis/pulse.h"

#include "analysis/standstill.h"
#include "analysis/step_times.h"
#include "dialect/steps.h"

#include <stdio.h>
#include <unistd.h>

// ---- The part

struct work_reach {
    int64_t until_ns; // what begins later belongs to the next capture
    struct span span;
};

static bool cover_work(void *context, const struct work *work)
{
    struct work_reach *reach = context;
    if (work->span.start_ns < reach->until_ns)
        span_cover(&reach->span, work->span);
    return true;
}

static bool note_unfinished(void *oldest_ns, const struct unfinished_work *work)
{
    *(int64_t *)oldest_ns = least_of(*(int64_t *)oldest_ns, work->launch.span.start_ns);
    return true;
}

// A call that has not returned, such as a blocking copy, may have work that nothing else shows yet.
static bool note_open_launches(void *oldest_ns, const struct batch *calls)
{
    for (size_t row = 0; row < calls->count; row++)
        if ((calls->column[COL_FLAGS][row] & FLAG_UNFINISHED) &&
            !(calls->column[COL_FLAGS][row] & (FLAG_COMPILES | FLAG_ALLOCATES)))
            *(int64_t *)oldest_ns = least_of(*(int64_t *)oldest_ns, calls->column[COL_START][row]);
    return true;
}

static bool choose_part(struct pulse *pulse, bool has_all_results, int64_t patience_ns)
{
    struct trace *trace = pulse->trace;
    struct span part = pulse->vitals.known;
    bool is_on = pulse->vitals.capture == CAPTURE_ON;
    struct work_reach reach = {is_on ? INT64_MAX : part.end_ns, SPAN_NONE};
    int64_t oldest_ns = INT64_MAX;
    struct selection open_calls = {.kinds = ONLY(CALL), .only_flagged = FLAG_UNFINISHED};
    if (!work_visit(trace, 0, cover_work, &reach) || !unfinished_work_visit(trace, note_unfinished, &oldest_ns) ||
        !trace_visit(trace, &open_calls, 0, note_open_launches, &oldest_ns))
        return false;
    struct span work = reach.span;
    pulse->has_work = work.start_ns <= work.end_ns;
    pulse->begins_with_first_work = pulse->has_work && has_all_results && work.start_ns >= part.start_ns;
    part.start_ns = pulse->begins_with_first_work ? work.start_ns : part.start_ns;
    if (patience_ns == PATIENCE_ENDED || !is_on) {
        part.end_ns = least_of(part.end_ns, work.end_ns);
    } else if (pulse->has_work) {
        part.end_ns = least_of(part.end_ns, most_of(work.end_ns, part.end_ns - patience_ns));
        part.end_ns = least_of(part.end_ns, most_of(oldest_ns, work.end_ns - patience_ns));
    }
    part.end_ns = pulse->has_work ? most_of(part.start_ns, part.end_ns) : part.start_ns;
    trace_narrow(trace, part);
    return true;
}

// ---- Steps

struct step_search {
    struct trace *trace;
    struct span part;
    int64_t capture_start_ns;
    bool has_whole_step;
    struct frame latest;
    ARRAY(int64_t) lengths_ns;
};

static bool note_whole_step(void *context, const struct step_time *step)
{
    struct step_search *search = context;
    search->has_whole_step |= !step->frame.cut && step->busy_share > 0 &&
                              step->frame.start_ns >= search->part.start_ns &&
                              step->frame.start_ns + step->time_ns <= search->part.end_ns;
    return true;
}

static bool is_whole(const struct step_search *search, const struct frame *frame)
{
    return !frame->cut && frame->start_ns >= search->capture_start_ns;
}

static struct bytes kind_of(const struct step_search *search, const struct frame *frame)
{
    return step_kind_of(catalog_bytes(trace_catalog(search->trace), frame->name));
}

static bool note_latest(void *context, const struct frame *frame)
{
    struct step_search *search = context;
    if (is_whole(search, frame) && frame->end_ns > search->latest.end_ns)
        search->latest = *frame;
    return true;
}

static bool add_length(void *context, const struct frame *frame)
{
    struct step_search *search = context;
    bool counts = is_whole(search, frame) && frame->end_ns >= least_of(search->part.start_ns, search->latest.end_ns) &&
                  bytes_equal(kind_of(search, frame), kind_of(search, &search->latest));
    return !counts || array_push(&search->lengths_ns, frame->end_ns - frame->start_ns);
}

static bool measure_steps(struct pulse *pulse)
{
    struct trace *trace = pulse->trace;
    struct step_search search = {trace, trace_part(trace), pulse->vitals.capture_start_ns, .latest.end_ns = INT64_MIN};
    if (!steps_visit(trace, note_whole_step, &search))
        return false;
    if (search.has_whole_step)
        return (pulse->steps = step_kinds_of(trace)) != NULL;
    bool ok = frames_visit(trace, 0, note_latest, &search) && frames_visit(trace, 0, add_length, &search);
    array_sort(&search.lengths_ns, compare_int64);
    size_t count = search.lengths_ns.count;
    if (count)
        pulse->period =
            (struct step_period){strings_intern(&trace_catalog(trace)->strings, kind_of(&search, &search.latest)),
                                 search.lengths_ns.items[(count - 1) / 2], (int64_t)count};
    array_free(&search.lengths_ns);
    return ok;
}

// ---- Opening

bool pulse_of_glimpse(struct pulse *pulse, struct glimpse_reader *reader, struct bytes glimpse, int64_t patience_ns)
{
    *pulse = (struct pulse){0};
    struct glimpse_head head;
    int fd = glimpse_read_head(glimpse, &head) ? glimpse_to_trace(reader, glimpse) : -1;
    if (fd < 0)
        return false;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct trace_options options = TRACE_OPTIONS_DEFAULT;
    options.is_mid_run = true;
    pulse->vitals = head.vitals;
    pulse->trace = trace_open(&(const char *){path}, 1, &options);
    close(fd);
    return pulse->trace && choose_part(pulse, !head.results_from_ns, patience_ns) && measure_steps(pulse);
}

static bool note_last_end(void *last_ns, const struct batch *work)
{
    for (size_t row = 0; row < work->count; row++)
        if (!(work->column[COL_FLAGS][row] & FLAGS_UNTIMED))
            *(int64_t *)last_ns = most_of(*(int64_t *)last_ns, batch_span(work, row).end_ns);
    return true;
}

bool pulse_of_file(struct pulse *pulse, const char *path, int64_t length_ns)
{
    *pulse = (struct pulse){.trace = trace_open(&path, 1, &TRACE_OPTIONS_DEFAULT)};
    int64_t last_ns = VALUE_NULL;
    if (!pulse->trace ||
        !trace_visit(pulse->trace, &(struct selection){.kinds = KINDS_DEVICE_WORK}, 0, note_last_end, &last_ns))
        return false;
    struct span whole = trace_part(pulse->trace);
    pulse->has_work = last_ns != VALUE_NULL;
    pulse->vitals = (struct vitals){.start_ns = whole.start_ns,
                                    .now_ns = whole.end_ns,
                                    .capture_start_ns = whole.start_ns,
                                    .known = whole,
                                    .progress_ns = last_ns,
                                    .quiet_since_ns = most_of(whole.start_ns, last_ns),
                                    .lost_records = health_lost_records(&trace_catalog(pulse->trace)->health)};
    if (pulse->has_work)
        trace_narrow(pulse->trace, (struct span){most_of(whole.start_ns, last_ns - length_ns), last_ns});
    return measure_steps(pulse);
}

void pulse_close(struct pulse *pulse)
{
    trace_close(pulse->trace);
    *pulse = (struct pulse){0};
}
