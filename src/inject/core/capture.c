// Starts and stops captures from inside the program, at once, so that a capture has exactly the events asked for.
#include "inject/core/capture.h"

#include "spool/rest.h"

// Counters as slow as 1 MHz have ticked by then.
#define TICK_TRIES_MAX 1000
// More than a program prepares ahead of the frame that it shows.
#define FRAMES_AHEAD_MOST 8

bool recorder_watches_stalls(void)
{
    return recorder_control->watches_stalls;
}

bool recorder_traces(const char *backend)
{
    return backend_is_traced(recorder_control->traced, backend);
}

bool recorder_watches_markers(void)
{
    return recorder_control->capture.rules.watch_count != 0;
}

// With a coarse counter, events on both sides of an edge could otherwise share its tick.
static uint64_t next_tick(void)
{
    uint64_t first = recorder_ticks(), ticks = first;
    for (int i = 0; i < TICK_TRIES_MAX && ticks == first; i++)
        ticks = recorder_ticks();
    return ticks;
}

static uint64_t read_ticks(const struct control *control)
{
    (void)control;
    return recorder_ticks();
}

void capture_start(void)
{
    if (!recorder_is_on() && !atomic_load(&recorder_control->capture.delayed))
        capture_wake_and_start(recorder_control, read_ticks);
}

void capture_stop(void)
{
    if (recorder_is_on())
        capture_switch(&recorder_control->capture, false, next_tick());
}

void recorder_start_capture(void)
{
    struct capture_control *capture = &recorder_control->capture;
    if (capture->rules.program_may_pause)
        capture_start();
    else
        atomic_fetch_add_explicit(&capture->starts_ignored, 1, memory_order_relaxed);
}

void recorder_stop_capture(void)
{
    if (recorder_control->capture.rules.program_may_pause)
        capture_stop();
}

void capture_save_if_slow(uint64_t start_ticks, uint64_t end_ticks, int64_t limit_ns)
{
    struct capture_control *capture = &recorder_control->capture;
    uint64_t rate = recorder_control->knots[(atomic_load(&recorder_control->knot_count) - 1) % CLOCK_KNOTS_MAX].rate;
    __extension__ unsigned __int128 scaled = (unsigned __int128)(end_ticks - start_ticks) * rate;
    if (end_ticks < start_ticks || (scaled >> 48) <= (uint64_t)limit_ns || !recorder_is_on())
        return;
    atomic_fetch_add(&capture->slow_events, 1);
    if (atomic_fetch_add(&capture->slow_events_queued, 1) >= capture->rules.slow_limit ||
        !capture_request_save(capture, start_ticks, end_ticks))
        atomic_fetch_sub(&capture->slow_events_queued, 1);
}

// Each process counts its own frames, and the first to reach a frame acts for all.
static bool is_first_at(int64_t frame)
{
    _Atomic int64_t *begun = &recorder_control->capture.frames_begun;
    for (int64_t known = atomic_load(begun); known <= frame;)
        if (atomic_compare_exchange_weak(begun, &known, frame + 1))
            return true;
    return false;
}

static void stop_after_frame(void)
{
    struct capture_control *capture = &recorder_control->capture;
    uint32_t edges = capture_edges(capture);
    if (edges % 2)
        atomic_store(&capture->ends_frame[edges / 2], true);
    capture_stop();
}

static void follow_schedule(const struct schedule *schedule, int64_t frame)
{
    if (frame < schedule->skip)
        return;
    int64_t length = schedule->wait + schedule->active;
    int64_t cycle = (frame - schedule->skip) / length, place = (frame - schedule->skip) % length;
    if (place == 0 && cycle > 0 && (!schedule->repeat || cycle <= schedule->repeat))
        stop_after_frame();
    if (place == schedule->wait && (!schedule->repeat || cycle < schedule->repeat))
        capture_start();
}

// INT64_MAX if there is none.
static int64_t next_scheduled_start(const struct schedule *schedule, int64_t frame)
{
    int64_t first = schedule->skip + schedule->wait, length = schedule->wait + schedule->active;
    int64_t cycle = frame > first ? (frame - first + length - 1) / length : 0;
    return schedule->repeat && cycle >= schedule->repeat ? INT64_MAX : first + cycle * length;
}

// Waking takes time, in which no other process may run on into the capture's frames. So each of them waits for it.
static void wake_for_frame(const struct schedule *schedule, int64_t frame)
{
    struct capture_control *capture = &recorder_control->capture;
    if (frame < atomic_load(&capture->frames_begun) || next_scheduled_start(schedule, frame) != frame ||
        atomic_load(&capture->delayed) || !capture_can_start(capture))
        return;
    rest_wake_all(&capture->rest);
    if (recorder_is_on())
        rest_begin_round(&capture->rest, 0);
}

bool capture_is_far_off(void)
{
    const struct capture_control *capture = &recorder_control->capture;
    const struct capture_rules *rules = &capture->rules;
    if (capture_edges(capture) / 2 >= rules->capture_limit)
        return true;
    if (rules->program_may_pause || rules->schedule.active <= 0 || rules->schedule.wait < 0)
        return false;
    int64_t frame = atomic_load(&capture->frames_begun);
    return next_scheduled_start(&rules->schedule, frame) - frame >= FRAMES_AHEAD_MOST;
}

static void record_frame(int64_t frame, uint64_t ticks, bool at_call)
{
    static _Atomic uint64_t name_cache;
    uint64_t name = atomic_load_explicit(&name_cache, memory_order_relaxed);
    if (UNLIKELY(!name))
        name = recorder_define_ids(&name_cache, "frame", NULL);
    struct event event;
    event_begin(&event, EVENT_FRAME);
    event_set(&event, COL_NAME, (uint32_t)name);
    event_set(&event, COL_VALUE, frame);
    if (at_call)
        event_set(&event, COL_DETAIL, FRAME_AT_CALL);
    recorder_event(&event, ticks, ticks);
}

// When a marker matches after all, the calls were no frames: the count and the schedule start again.
static void note_frame_source(bool at_call)
{
    static _Atomic bool process_counts_calls;
    struct capture_control *capture = &recorder_control->capture;
    if (at_call) {
        atomic_store_explicit(&process_counts_calls, true, memory_order_relaxed);
        atomic_store_explicit(&capture->counts_calls, true, memory_order_relaxed);
        return;
    }
    if (atomic_load(&process_counts_calls) && atomic_exchange(&process_counts_calls, false)) {
        atomic_store(&recorder_process->frames, 0);
        atomic_store(&recorder_process->frame_ticks, 0);
    }
    if (!atomic_load(&capture->counts_calls) || !atomic_exchange(&capture->counts_calls, false))
        return;
    atomic_store(&capture->frames_begun, 0);
    if (capture->rules.schedule.active > 0) {
        capture_stop();
        atomic_store(&capture->captures_at_calls, (uint8_t)(capture_edges(capture) / 2));
    }
}

void capture_begin_frame(bool at_call)
{
    const struct capture_rules *rules = &recorder_control->capture.rules;
    note_frame_source(at_call);
    int64_t frame = atomic_fetch_add_explicit(&recorder_process->frames, 1, memory_order_relaxed);
    bool has_schedule = rules->schedule.active > 0 && rules->schedule.wait >= 0;
    if (has_schedule)
        wake_for_frame(&rules->schedule, frame);
    if (is_first_at(frame) && has_schedule)
        follow_schedule(&rules->schedule, frame);
    uint64_t ticks = recorder_is_on() ? recorder_ticks() : 0;
    if (ticks)
        record_frame(frame, ticks, at_call);
    uint64_t began_ticks = rules->frame_limit_ns ? atomic_exchange(&recorder_process->frame_ticks, ticks) : 0;
    if (began_ticks && ticks)
        capture_save_if_slow(began_ticks, ticks, rules->frame_limit_ns);
}

void recorder_frame(void)
{
    const struct capture_rules *rules = &recorder_control->capture.rules;
    // The user's own frame marker takes the place of every other.
    for (uint32_t i = 0; i < rules->watch_count && i < WATCHES_MAX; i++)
        if (rules->watches[i].role == WATCH_FRAME)
            return;
    capture_begin_frame(false);
}
