#include "launcher/captures.h"

#include "base/destination.h"
#include "launcher/output_path.h"
#include "spool/rest.h"
#include "store/compact/excerpt.h"
#include "store/compact/host_clock.h"
#include "store/define.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

// Back ends collect results every 100 ms. If none has come for this long, all that had finished are here.
#define SETTLE_NS (150 * NS_PER_MS)
// After this a file is written without the results that it still lacks.
#define CAPTURE_PATIENCE_NS (5000 * NS_PER_MS)
#define SAVE_PATIENCE_NS (1000 * NS_PER_MS)
#define MARGIN_LEAST_NS (1000 * NS_PER_MS)
#define LEFT_OUT_NAME "(kernel left out)"

void captures_open(struct captures *captures, const struct capture_plan *plan, struct control *control,
                   struct compactor *compactor, struct trace_file *trace)
{
    *captures = (struct captures){.plan = plan, .control = control, .compactor = compactor, .trace = trace};
    if (control->capture.rules.filters_kernels)
        define_bytes(compactor_definitions(compactor), DEFINE_STRING, control->capture.rules.left_out_name,
                     bytes_of(LEFT_OUT_NAME));
}

void captures_close(struct captures *captures)
{
    array_free(&captures->files);
    buffer_free(&captures->failure);
}

// ---- Timers

static int64_t now_ns(const struct captures *captures)
{
    return compactor_ns(captures->compactor, host_clock_ticks(captures->control));
}

void captures_note_launch(struct captures *captures)
{
    captures->launched_ns = now_ns(captures);
}

// Until a timer is due, or could be for a capture that the program starts now.
static int64_t time_left(struct captures *captures)
{
    const struct capture_plan *plan = captures->plan;
    size_t count;
    const struct window *windows = compactor_windows(captures->compactor, &count);
    int64_t left_ns = plan->duration_ns && capture_plan_has_trigger(plan) ? plan->duration_ns : INT64_MAX;
    if (plan->duration_ns && count && windows[count - 1].stop_ns == INT64_MAX) {
        int64_t start_ns = windows[count - 1].start_ns;
        return plan->duration_ns -
               (now_ns(captures) - (start_ns > captures->launched_ns ? start_ns : captures->launched_ns));
    }
    if (atomic_load(&captures->control->capture.delayed))
        return plan->delay_ns - (now_ns(captures) - captures->launched_ns);
    return left_ns;
}

void captures_keep_time(struct captures *captures)
{
    struct capture_control *capture = &captures->control->capture;
    const struct capture_plan *plan = captures->plan;
    if (atomic_load(&capture->delayed) && now_ns(captures) - captures->launched_ns >= plan->delay_ns) {
        atomic_store(&capture->delayed, false);
        if (!capture_plan_has_trigger(plan))
            capture_wake_and_start(captures->control, host_clock_ticks);
    }
    if (plan->duration_ns && capture_edges(capture) % 2 && time_left(captures) <= 0)
        capture_switch(capture, false, host_clock_ticks(captures->control));
}

int64_t captures_shorten_sleep(struct captures *captures, int64_t ns)
{
    int64_t left_ns = time_left(captures);
    return left_ns >= ns ? ns : left_ns > NS_PER_MS / 10 ? left_ns : NS_PER_MS / 10;
}

// ---- Files

static void give_number(struct captures *captures, struct pending_file *file)
{
    struct buffer path = {0};
    struct stat status;
    trace_file_follow(captures->trace);
    while (!file->number) {
        const char *name = output_numbered(captures->trace->path, ++captures->last_number, &path);
        bool may_replace =
            captures->plan->force && capture_plan_numbers_files(captures->plan) && !output_is_claimed(name);
        if (may_replace || lstat(name, &status) != 0)
            file->number = captures->last_number;
    }
    if (!captures->first_number)
        captures->first_number = file->number;
    buffer_free(&path);
}

// For `gpuline control`, which may be waiting.
static void reply(struct captures *captures, bool is_failure, const char *text)
{
    struct capture_control *capture = &captures->control->capture;
    capture->reply_is_failure = is_failure;
    snprintf(capture->reply, sizeof capture->reply, "%.*s", REPLY_SIZE - 1, text);
}

static void note_failure(struct captures *captures)
{
    reply(captures, true, error_message());
    if (!captures->failed++)
        buffer_append_text(&captures->failure, error_message());
}

static void write_file(struct captures *captures, struct pending_file *file, struct excerpt *excerpt,
                       struct bytes notes)
{
    struct buffer path = {0};
    struct destination destination;
    char absolute[PATH_MAX];
    give_number(captures, file);
    const char *name = output_numbered(captures->trace->path, file->number, &path);
    if (destination_open(&destination, name, DESTINATION_SEEKABLE, true) &&
        excerpt_write(excerpt, destination.fd, name, notes) && destination_commit(&destination)) {
        captures->written += !file->is_written;
        reply(captures, false, realpath(name, absolute) && strlen(absolute) < REPLY_SIZE ? absolute : name);
    } else {
        note_failure(captures);
    }
    file->is_written = true;
    destination_discard(&destination);
    buffer_free(&path);
}

// Whether every result has come. One launch can have many, so work must also have stopped coming.
static bool has_settled(struct pending_file *file, const struct excerpt_survey *survey)
{
    bool is_steady = survey->work == file->work_seen;
    file->work_seen = survey->work;
    return is_steady && !survey->awaited;
}

static void put_off(struct pending_file *file, int64_t ended_ns, int64_t horizon_ns)
{
    int64_t wait_ns = (horizon_ns - ended_ns) / 4;
    file->next_try_ns = horizon_ns + (wait_ns > SETTLE_NS ? wait_ns : SETTLE_NS);
}

static void try_capture(struct captures *captures, struct pending_file *file, struct window window, bool is_final)
{
    int64_t horizon_ns = compactor_horizon(captures->compactor);
    if (!is_final && (horizon_ns - SETTLE_NS < window.stop_ns || horizon_ns < file->next_try_ns))
        return;
    give_number(captures, file);
    if (!is_final)
        compactor_save_with_stacks(captures->compactor);
    struct excerpt_choice choice = {window.start_ns, window.stop_ns == INT64_MAX ? TIME_LIMIT : window.stop_ns, true,
                                    is_final, file->losses_before};
    struct excerpt_survey survey;
    struct excerpt *excerpt = excerpt_open(captures->compactor, &choice, &survey);
    file->is_settled = !excerpt || is_final || has_settled(file, &survey);
    put_off(file, window.stop_ns == INT64_MAX ? horizon_ns : window.stop_ns, horizon_ns);
    struct buffer notes = {0};
    define_problem(&notes, PROBLEM_WORK_OUTSTANDING, !file->is_settled, NULL);
    if (!excerpt)
        note_failure(captures);
    else if (file->is_settled || (!file->is_written && horizon_ns - window.stop_ns > CAPTURE_PATIENCE_NS))
        write_file(captures, file, excerpt, buffer_bytes(&notes));
    file->is_written |= file->is_settled;
    buffer_free(&notes);
    excerpt_close(excerpt);
}

static void try_captures(struct captures *captures, bool is_final)
{
    size_t count, filed = 0;
    const struct window *windows = compactor_windows(captures->compactor, &count);
    // One capture that lasts to the end is the trace itself.
    if (captures->control->capture.rules.ring_bytes ||
        (count == 1 && windows[0].stop_ns == INT64_MAX && !capture_plan_numbers_files(captures->plan)))
        return;
    while (captures->files.count < count)
        if (!array_push(&captures->files, (struct pending_file){.losses_before = captures->last_losses}))
            return;
    if (captures->files.count == 1 && !captures->control->capture.rules.starts_paused)
        captures->files.items[0].losses_before = (struct losses){0};
    for (size_t i = captures->settled; i < captures->files.count; i++) {
        struct pending_file *file = &captures->files.items[i];
        if (!file->is_settled)
            try_capture(captures, file, compactor_windows(captures->compactor, &count)[i], is_final);
        if (file->is_settled && i == captures->settled)
            captures->settled++;
        captures_keep_time(captures);
    }
    for (filed = captures->settled; filed < captures->files.count && captures->files.items[filed].is_written;)
        filed++;
    atomic_store(&captures->control->capture.captures_filed, (uint32_t)filed);
}

// ---- Saves

static struct excerpt_choice choose_moments(const struct captures *captures, const struct save_request *request,
                                            struct buffer *notes)
{
    int64_t end_ns = compactor_ns(captures->compactor, atomic_load(&request->end_ticks));
    if (!request->start_ticks)
        return (struct excerpt_choice){.to_ns = end_ns};
    int64_t start_ns = compactor_ns(captures->compactor, request->start_ticks), margin_ns = captures->plan->margin_ns;
    if (margin_ns == VALUE_NULL)
        margin_ns = 2 * (end_ns - start_ns) > MARGIN_LEAST_NS ? 2 * (end_ns - start_ns) : MARGIN_LEAST_NS;
    define_problem(notes, PROBLEM_SLOW_EVENT, 1,
                   "Saved by --save-when, for an event that took %" PRId64 ".%03" PRId64 " ms.",
                   (end_ns - start_ns) / NS_PER_MS, (end_ns - start_ns) / 1000 % 1000);
    // The request's clock was read just outside the event's.
    return (struct excerpt_choice){.from_ns = start_ns - margin_ns, .to_ns = end_ns + margin_ns + 1};
}

// Returns whether it is done with.
static bool try_save(struct captures *captures, const struct save_request *request, struct pending_file *file,
                     bool is_final, struct buffer *notes)
{
    struct compactor *compactor = captures->compactor;
    struct excerpt_choice choice = choose_moments(captures, request, notes);
    int64_t horizon_ns = compactor_horizon(compactor);
    bool is_urgent = compactor_ring_is_overfull(compactor) && horizon_ns > compactor_ns(compactor, request->end_ticks);
    if (!is_final && !is_urgent && (horizon_ns - SETTLE_NS < choice.to_ns || horizon_ns < file->next_try_ns))
        return false;
    choice.is_final = is_final;
    choice.to_ns = is_final || choice.to_ns < horizon_ns ? choice.to_ns : horizon_ns;
    if (!is_final)
        compactor_save_with_stacks(compactor);
    struct excerpt_survey survey;
    struct excerpt *excerpt = excerpt_open(compactor, &choice, &survey);
    bool is_due =
        !excerpt || is_final || is_urgent || has_settled(file, &survey) || horizon_ns - choice.to_ns > SAVE_PATIENCE_NS;
    put_off(file, choice.to_ns, horizon_ns);
    if (excerpt && survey.is_gone)
        error_set("the ring had overwritten those moments already. Give --ring a larger size");
    if (!excerpt || (is_due && survey.is_gone))
        note_failure(captures);
    else if (is_due)
        write_file(captures, file, excerpt, buffer_bytes(notes));
    excerpt_close(excerpt);
    return is_due;
}

// The earliest of those that come after `previous`, so that files are numbered in order.
static struct save_request *next_save(struct capture_control *capture, uint64_t previous_ticks)
{
    struct save_request *next = NULL;
    for (struct save_request *save = capture->saves; save < capture->saves + SAVES_PENDING_MAX; save++)
        if (atomic_load(&save->state) == SAVE_WANTED && save->end_ticks >= previous_ticks &&
            (!next || save->end_ticks < next->end_ticks))
            next = save;
    return next;
}

static void try_saves(struct captures *captures, bool is_final)
{
    struct capture_control *capture = &captures->control->capture;
    struct buffer notes = {0};
    uint64_t ticks = 0;
    struct save_request *save;
    for (int i = 0; i < SAVES_PENDING_MAX && atomic_load(&capture->saves_pending) && (save = next_save(capture, ticks));
         i++) {
        struct pending_file *file = &captures->saves[save - capture->saves];
        ticks = save->end_ticks;
        notes.size = 0;
        give_number(captures, file);
        if (!try_save(captures, save, file, is_final, &notes)) {
            ticks++;
            continue;
        }
        *file = (struct pending_file){0};
        atomic_store(&save->end_ticks, 0);
        atomic_fetch_sub(&capture->saves_pending, 1);
        atomic_store(&save->state, SAVE_FREE);
    }
    buffer_free(&notes);
}

void captures_write_due(struct captures *captures)
{
    // Taken first: what is lost after this may belong to a capture that we have not seen start.
    struct losses losses = compactor_losses(captures->compactor);
    try_captures(captures, false);
    try_saves(captures, false);
    captures->last_losses = losses;
}

bool captures_save_now(struct captures *captures, struct buffer *path)
{
    struct capture_control *capture = &captures->control->capture;
    const struct save_request *save = capture_request_save(capture, 0, host_clock_ticks(captures->control));
    if (!save)
        return fail("too many saves are waiting");
    struct pending_file *file = &captures->saves[save - capture->saves];
    give_number(captures, file);
    output_numbered(captures->trace->path, file->number, path);
    return true;
}

// ---- Notes

static void describe_files(const struct captures *captures, struct buffer *text)
{
    struct buffer path = {0};
    size_t captured = captures->files.count;
    if (captured > 1)
        buffer_printf(text, "This trace holds %zu captures together, and leaves out the time between them. ", captured);
    buffer_printf(text, "%s %s",
                  captured > 1 ? "Each is also in a file of its own:"
                  : captured   ? "Also saved as"
                               : "Saved:",
                  output_numbered(captures->trace->path, captures->first_number, &path));
    if (captures->last_number > captures->first_number)
        buffer_printf(text, " to %s", output_numbered(captures->trace->path, captures->last_number, &path));
    buffer_append_text(text, ".");
    buffer_free(&path);
}

// In --save-when "frame" means frames, and not a range of that name.
static void explain_nothing_slow(const struct captures *captures, struct buffer *out)
{
    const struct capture_control *capture = &captures->control->capture;
    if (capture->rules.frame_limit_ns && !atomic_load(&capture->frames_begun))
        define_problem(out, PROBLEM_NO_FRAMES_TO_SAVE, 1, NULL);
    else if (capture_plan_saves_slow_events(captures->plan))
        define_problem(out, PROBLEM_NOTHING_SLOW, !atomic_load(&capture->slow_events), NULL);
}

void captures_write_rest(struct captures *captures)
{
    const struct capture_control *capture = &captures->control->capture;
    try_captures(captures, true);
    try_saves(captures, true);

    struct buffer text = {0}, *out = compactor_definitions(captures->compactor);
    describe_files(captures, &text);
    define_problem(out, PROBLEM_NUMBERED_FILES, captures->written != 0, "%s", buffer_text(&text));
    // A capture is in the trace all the same, but a ring's moments are gone.
    define_problem(out, capture->rules.ring_bytes ? PROBLEM_FILE_NOT_SAVED : PROBLEM_CAPTURE_NOT_SAVED,
                   captures->failed, "A numbered file was not written: %.600s.", buffer_text(&captures->failure));
    uint32_t slow = atomic_load(&capture->slow_events), queued = atomic_load(&capture->slow_events_queued);
    define_problem(out, PROBLEM_SAVE_LIMIT, slow > queued,
                   "--save-when matched %u times, and %u were saved. The limit is %u files.", slow, queued,
                   capture->rules.slow_limit);
    explain_nothing_slow(captures, out);
    buffer_free(&text);
}
