// How the program is doing just now, and the launcher's side of a glimpse.
#include "store/compact/state.h"

#include <stdio.h>

// Of one thread, the innermost. A program that never ends its ranges has thousands.
#define THREAD_SPANS_MAX 64
#define OPEN_SPANS_MAX 16384

void compactor_keep_recent(struct compactor *compactor, uint64_t most_events)
{
    recent_open(&compactor->recent, compactor->folder_fd, most_events);
}

struct vitals compactor_vitals(struct compactor *compactor)
{
    size_t count;
    const struct window *windows = compactor_windows(compactor, &count);
    struct window capture = count ? windows[count - 1] : (struct window){0};
    struct losses losses = compactor_losses(compactor);
    bool is_paused = capture.stop_ns != INT64_MAX;
    int64_t began_ns = most_of(compactor->first_process_ns, compactor->first_launch_ns);
    int64_t quiet_ns = most_of(capture.start_ns, most_of(compactor->progress_ns, began_ns));
    // A launcher that is behind may not catch up for long, and what it has read is still worth showing.
    int64_t read_ns =
        most_of(compactor->caught_up_ns, least_of(compactor->recent.last_result_ns, compactor->horizon_ns));
    return (struct vitals){
        .start_ns = compactor->clock.knots[0].ns,
        .now_ns = compactor->horizon_ns,
        .capture_start_ns = capture.start_ns,
        .known = {capture.start_ns, least_of(capture.stop_ns, read_ns)},
        .progress_ns = compactor->progress_ns ? compactor->progress_ns : VALUE_NULL,
        .quiet_since_ns = is_paused || !compactor->first_process_ns ? VALUE_NULL : quiet_ns,
        .has_launched = compactor->first_launch_ns || compactor->progress_ns,
        .lost_records = (int64_t)(losses.no_space + losses.reentry + losses.backend + losses.unwritten),
        .capture = is_paused ? CAPTURE_STOPPED : CAPTURE_ON,
    };
}

// The one that the totals have reached. Its work may run on until the next begins.
static void choose_capture(const struct compactor *compactor, int64_t since_ns, struct vitals *vitals)
{
    const struct window *capture = compactor->windows.items, *end = capture + compactor->windows.count;
    if (!compactor->windows.count)
        return;
    while (capture + 1 < end && capture[1].start_ns <= since_ns)
        capture++;
    int64_t next_ns = capture + 1 < end ? capture[1].start_ns : INT64_MAX;
    vitals->capture_start_ns = capture->start_ns;
    vitals->known = (struct span){capture->start_ns, least_of(next_ns, compactor->caught_up_ns)};
    if (next_ns <= compactor->caught_up_ns - (compactor->is_closed ? 0 : RESULTS_PATIENCE_NS))
        vitals->capture = CAPTURE_FOLLOWED;
    else if (capture->stop_ns != INT64_MAX)
        vitals->capture = CAPTURE_STOPPED;
}

struct span_list {
    struct buffer *out;
    uint64_t count, of_thread, of_no_thread;
    int64_t track;
};

static bool list_span(void *context, struct event *event)
{
    struct span_list *list = context;
    int64_t track = event_get(event, COL_TRACK);
    list->of_thread = track == list->track ? list->of_thread : 0;
    list->track = track;
    if (++*(event->kind == EVENT_ASYNC_RANGE ? &list->of_no_thread : &list->of_thread) > THREAD_SPANS_MAX)
        return true;
    struct glimpse_span span = {.start_ns = event_get(event, COL_START),
                                .kind = event->kind,
                                .track = (uint32_t)track,
                                .name = (uint32_t)event_get(event, COL_NAME),
                                .category = (uint32_t)event_get(event, COL_CATEGORY),
                                .stack = (uint32_t)event_get(event, COL_STACK),
                                .flags = (uint32_t)event_get(event, COL_FLAGS)};
    buffer_append(list->out, &span, sizeof span);
    return ++list->count < OPEN_SPANS_MAX;
}

bool compactor_glimpse(struct compactor *compactor, const struct glimpse_choice *choice, const char *trace_path,
                       struct buffer *out)
{
    compactor_save(compactor);
    struct glimpse_head head = {GLIMPSE_MAGIC, .vitals = compactor_vitals(compactor)};
    if (choice->is_for_totals)
        choose_capture(compactor, choice->since_ns, &head.vitals);
    snprintf(head.trace_path, sizeof head.trace_path, "%s", trace_path);
    out->size = 0;
    buffer_append(out, &head, sizeof head);

    buffer_append(out, compactor->recent.clock_samples.data, compactor->recent.clock_samples.size);
    compactor_define_losses(compactor, &(struct losses){0}, out);
    head.definitions_size = out->size - sizeof head;

    struct span_list spans = {.out = out};
    if (head.vitals.capture == CAPTURE_ON)
        spans_visit_open(compactor, head.vitals.now_ns, list_span, &spans);
    head.open_span_count = spans.count;

    struct left_out_blocks omitted = recent_copy(&compactor->recent, choice, head.vitals.now_ns, out);
    head.results_from_ns = omitted.results.ns;
    head.omitted_correlation = omitted.results.correlation;
    int64_t *from_ns = &head.vitals.known.start_ns;
    *from_ns = most_of(*from_ns, most_of(choice->since_ns, omitted.results.ns));
    // Idle time before work that lacks its launch has no cause.
    if (!choice->is_for_totals && omitted.launches.ns < compactor->progress_ns)
        *from_ns = most_of(*from_ns, omitted.launches.ns);
    if (!out->failed)
        memcpy(out->data, &head, sizeof head);
    return !out->failed;
}
