// The captures of a recording, as its trace shows them.
#include "model/strings.h"
#include "store/compact/state.h"
#include "store/define.h"

#include <inttypes.h>

#define KINDS_SPANS (KINDS_RANGES | KIND_BIT(EVENT_CALL))
#define NAME_SHOWN_MAX 60
#define LIST_SIZE_MAX 600

void windows_refresh(struct compactor *compactor)
{
    const struct capture_control *capture = &compactor->control->capture;
    size_t count = compactor->windows.count, edges = capture_edges(capture);
    size_t known = count ? 2 * count - (compactor->windows.items[count - 1].stop_ns == INT64_MAX) : 0;
    for (size_t edge = known; edge < edges; edge++) {
        if (!array_cover(&compactor->windows, edge / 2)) {
            compactor->out_of_memory = true;
            return;
        }
        struct window *window = &compactor->windows.items[edge / 2];
        // Two threads can read the clock in one order and switch in the other.
        int64_t least_ns = edge % 2 ? window->start_ns : edge ? window[-1].stop_ns : 0;
        int64_t ns = compactor_ns(compactor, atomic_load(&capture->edges[edge]));
        ns = ns > least_ns ? ns : least_ns;
        *window = edge % 2 ? (struct window){window->start_ns, ns} : (struct window){ns, INT64_MAX};
    }
}

const struct window *compactor_windows(struct compactor *compactor, size_t *count)
{
    windows_refresh(compactor);
    *count = compactor->windows.count;
    return compactor->windows.items;
}

bool windows_are_plain(const struct compactor *compactor)
{
    return !compactor->control->capture.rules.starts_paused && compactor->windows.count == 1 &&
           compactor->windows.items[0].stop_ns == INT64_MAX;
}

void windows_trim(struct compactor *compactor, struct batch *batch)
{
    windows_refresh(compactor);
    const struct window *first = compactor->windows.items, *window = first;
    if (!(KIND_BIT(batch->kind) & KINDS_SPANS) || !compactor->windows.count || first->stop_ns == INT64_MAX ||
        !batch_has(batch, COL_START) || !batch_has(batch, COL_DURATION))
        return;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t start_ns = batch->column[COL_START][row];
        while (window + 1 < first + compactor->windows.count && window[1].start_ns <= start_ns)
            window++;
        while (window > first && window->start_ns > start_ns)
            window--;
        if (start_ns + batch->column[COL_DURATION][row] <= window->stop_ns)
            continue;
        batch->column[COL_DURATION][row] = window->stop_ns > start_ns ? window->stop_ns - start_ns : 0;
        if (batch_require(batch, COL_BIT(COL_FLAGS)))
            batch->column[COL_FLAGS][row] = (batch->column[COL_FLAGS][row] & ~(int64_t)FLAG_UNFINISHED) | FLAG_CUT;
    }
}

void windows_write(struct compactor *compactor, bool is_last)
{
    windows_refresh(compactor);
    struct compactor_totals *totals = &compactor->totals;
    if (compactor_is_ring(compactor) || windows_are_plain(compactor))
        return;
    for (; totals->windows_written < compactor->windows.count; totals->windows_written++) {
        struct window window = compactor->windows.items[totals->windows_written];
        if (window.stop_ns == INT64_MAX && !is_last)
            return;
        int64_t end_ns = window.stop_ns == INT64_MAX ? totals->last_alive_ns : window.stop_ns;
        struct event event;
        event_begin(&event, EVENT_WINDOW);
        event_set(&event, COL_START, window.start_ns);
        event_set(&event, COL_DURATION, end_ns > window.start_ns ? end_ns - window.start_ns : 0);
        if (atomic_load(&compactor->control->capture.ends_frame[totals->windows_written]))
            event_set(&event, COL_DETAIL, WINDOW_ENDS_FRAME);
        compactor_emit(compactor, &event, false);
        compactor->has_unsaved = true;
    }
}

// A recording that ends paused ends with its last capture, or with the work launched in that.
void windows_define_span(struct compactor *compactor)
{
    const struct compactor_totals *totals = &compactor->totals;
    size_t count = compactor->windows.count;
    int64_t end_ns = count ? compactor->windows.items[count - 1].stop_ns : INT64_MAX;
    if (end_ns == INT64_MAX)
        end_ns = totals->last_alive_ns;
    else if (totals->last_work_ns > end_ns)
        end_ns = totals->last_work_ns;
    const struct arg end = arg_integer("end_ns", end_ns);
    if (end_ns)
        define_fields(&compactor->definitions, DEFINE_RECORDING, 0, &end, 1);
}

struct listing {
    const struct capture_control *capture;
    struct strings names;
};

static bool list_if_seen(void *context, const struct definition_header *header, struct bytes content)
{
    struct listing *listing = context;
    for (size_t i = 0; header->tag == DEFINE_STRING && i < RANGES_SEEN_MAX; i++)
        if (atomic_load(&listing->capture->ranges_seen[i]) == header->id)
            strings_intern(&listing->names, content);
    return true;
}

static void list_ranges_seen(struct compactor *compactor, struct buffer *text)
{
    struct listing listing = {.capture = &compactor->control->capture};
    if (block_index_update(compactor))
        block_index_visit_definitions(compactor, list_if_seen, &listing);
    size_t count = strings_count(&listing.names), id = 1, start = text->size;
    buffer_append_text(text, count > 1 ? " Markers seen:" : " The program made no markers at all");
    for (; id < count && text->size - start < LIST_SIZE_MAX; id++)
        buffer_printf(text, "%s \"%.*s\"", id > 1 ? "," : "", NAME_SHOWN_MAX,
                      strings_text(&listing.names, (int64_t)id));
    bool has_more = id < count || atomic_load(&listing.capture->ranges_seen[RANGES_SEEN_MAX - 1]);
    buffer_append_text(text, has_more ? " and more." : ".");
    strings_free(&listing.names);
}

static const struct watch *watch_for(const struct capture_rules *rules, enum watch_role role)
{
    for (uint32_t i = 0; i < rules->watch_count && i < WATCHES_MAX; i++)
        if (rules->watches[i].role == role)
            return &rules->watches[i];
    return NULL;
}

static void explain_no_capture(struct compactor *compactor, struct buffer *text)
{
    const struct capture_control *capture = &compactor->control->capture;
    const struct schedule *schedule = &capture->rules.schedule;
    const struct watch *range = watch_for(&capture->rules, WATCH_CAPTURE);
    const struct watch *frame = watch_for(&capture->rules, WATCH_FRAME);
    int64_t frames = atomic_load(&capture->frames_begun);
    buffer_append_text(text, "Nothing was captured: ");
    if (atomic_load(&capture->delayed)) {
        buffer_append_text(text, "the program ended before --delay had passed. Give a shorter one.");
    } else if (range || (frame && schedule->active && !frames)) {
        buffer_printf(text, "no marker%s was named \"%.200s\".", range ? "" : " or API call",
                      (range ? range : frame)->pattern);
        list_ranges_seen(compactor, text);
    } else if (schedule->active && frames) {
        buffer_printf(text, "--schedule starts at frame %" PRId64 ", and the program had %" PRId64 ".",
                      schedule->skip + schedule->wait, frames);
    } else if (schedule->active) {
        buffer_append_text(text, "--schedule counts frames, and the program marked none. Name a range or an API "
                                 "call that begins each with --frame-marker, or call gpuline_frame().");
    } else {
        buffer_append_text(text, "nothing started a capture. Call gpuline_start() or cudaProfilerStart(), or run "
                                 "gpuline control PID start.");
    }
}

void windows_define_notes(struct compactor *compactor)
{
    const struct capture_control *capture = &compactor->control->capture;
    struct buffer text = {0}, *out = &compactor->definitions;
    const struct watch *frame = watch_for(&capture->rules, WATCH_FRAME);
    if (!compactor->windows.count) {
        explain_no_capture(compactor, &text);
        define_problem(out, PROBLEM_NO_CAPTURE, 1, "%s", buffer_text(&text));
    } else if (frame && !atomic_load(&capture->frames_begun)) {
        define_problem(out, PROBLEM_NO_FRAMES, 1, "There are no frames: no marker or API call was named \"%.200s\".",
                       frame->pattern);
    }
    unsigned at_calls = frame ? atomic_load(&capture->captures_at_calls) : 0;
    define_problem(out, PROBLEM_FRAME_MARKER_AMBIGUOUS, at_calls != 0,
                   "\"%.200s\" matched API calls before it matched a marker, and --schedule counted those until then. "
                   "The frames that you asked for begin with capture %u.",
                   frame ? frame->pattern : "", at_calls + 1);
    define_problem(out, PROBLEM_CAPTURE_LIMIT, atomic_load(&capture->starts_refused) != 0,
                   "Capturing ended at the limit of %u captures, and %u later starts were ignored.",
                   capture->rules.capture_limit, atomic_load(&capture->starts_refused));
    define_problem(out, PROBLEM_START_IGNORED, atomic_load(&capture->starts_ignored) && windows_are_plain(compactor),
                   NULL);
    buffer_free(&text);
}
