#include "launcher/live/stall_watch.h"

#include "base/units.h"
#include "report/pulse_text.h"
#include "spool/futex.h"
#include "spool/rank.h"
#include "store/define.h"

#include <inttypes.h>

// The launcher looks twenty times a second. After Ctrl-Z, or a scheduler's suspension, the program was stopped too.
#define ABSENCE_NS (2000 * NS_PER_MS)
// Before its first launch a program loads and compiles, and is given so many times as long.
#define START_UP_FACTOR 10
// The samples of stacks that are read.
#define SAMPLES_NS (1000 * NS_PER_MS)
#define RESULTS_MOST (UINT64_C(1) << 17)

static void write_line(struct output *output, const struct terminal *terminal, struct buffer *text, enum style style)
{
    struct paragraph line = {output, terminal, .indent = 4, .text = *text};
    *text = (struct buffer){0};
    if (!line.text.size)
        return buffer_free(&line.text);
    paragraph_write(&line, style);
    paragraph_end(&line);
}

// One write, as far as it can be, so that the reports of several ranks do not mix.
static void print(void *context)
{
    struct stall_watch *watch = context;
    struct terminal terminal = terminal_of(STDERR_FILENO);
    struct output output;
    struct pulse pulse = {0};
    output_init(&output, STDERR_FILENO, "standard error");
    write_line(&output, &terminal, &watch->before, watch->stalled_since_ns ? STYLE_BAD : STYLE_PLAIN);
    if (watch->stalled_since_ns &&
        !(onlooker_read(&watch->onlooker, &pulse, 0) && pulse_text_write_stall(&output, &terminal, &pulse)))
        output_printf(&output, "gpuline cannot tell where the program is: %s\n", error_message());
    write_line(&output, &terminal, &watch->after, STYLE_PLAIN);
    output_flush(&output);
    pulse_close(&pulse);
}

static struct buffer *begin_message(struct stall_watch *watch)
{
    buffer_append_text(&watch->before, "gpuline: ");
    if (rank_from_environment() != VALUE_NULL)
        buffer_printf(&watch->before, "rank %" PRId64 ": ", rank_from_environment());
    return &watch->before;
}

static void save_ring(struct stall_watch *watch)
{
    const struct capture_rules *rules = &watch->captures->control->capture.rules;
    struct buffer path = {0};
    if (!rules->ring_bytes)
        return;
    if (watch->saves++ >= rules->slow_limit)
        buffer_printf(&watch->after, "The ring is not saved, since --max-files allows %u saves. ", rules->slow_limit);
    else if (captures_save_now(watch->captures, &path))
        buffer_printf(&watch->after, "The ring is saved as %s. ", buffer_text(&path));
    else
        buffer_printf(&watch->after, "The ring is not saved: %s. ", error_message());
    buffer_free(&path);
}

static void begin_stall(struct stall_watch *watch, const struct vitals *vitals)
{
    int64_t since_ns = vitals->quiet_since_ns;
    struct compactor *compactor = watch->captures->compactor;
    struct figure quiet = units_long_duration(vitals->now_ns - since_ns);
    watch->stalled_since_ns = since_ns;
    buffer_printf(begin_message(watch), "stall: no device work has finished for %s, at %s of the recording.",
                  quiet.text, units_long_duration(vitals->now_ns - vitals->start_ns).text);
    define_problem(compactor_definitions(compactor), PROBLEM_STALL, 1,
                   "No device work finished for at least %s, from %s on.", quiet.text,
                   units_long_duration(since_ns - vitals->start_ns).text);
    compactor_save_with_stacks(compactor);
    struct glimpse_choice choice = {vitals->now_ns - SAMPLES_NS, 0, RESULTS_MOST, false};
    compactor_glimpse(compactor, &choice, "", &watch->onlooker.glimpse);
    save_ring(watch);
    buffer_append_text(&watch->after, "The program is left running.");
    onlooker_send(&watch->onlooker, print, watch);
}

static void end_stall(struct stall_watch *watch, const struct vitals *vitals)
{
    bool goes_on = vitals->progress_ns > watch->stalled_since_ns;
    buffer_printf(begin_message(watch), "the stall has ended after %s: %s.",
                  units_long_duration((goes_on ? vitals->progress_ns : vitals->now_ns) - watch->stalled_since_ns).text,
                  goes_on ? "device work is finishing again"
                          : "the program has exited, and finished no more device work");
    watch->stalled_since_ns = 0;
    onlooker_send(&watch->onlooker, print, watch);
}

void stall_watch_work(struct stall_watch *watch)
{
    if (!watch->limit_ns)
        return;
    struct vitals vitals = compactor_vitals(watch->captures->compactor);
    if (vitals.quiet_since_ns != watch->quiet_since_ns)
        watch->absent_ns = 0;
    else if (vitals.now_ns - watch->looked_ns > ABSENCE_NS)
        watch->absent_ns += vitals.now_ns - watch->looked_ns;
    watch->quiet_since_ns = vitals.quiet_since_ns;
    watch->looked_ns = vitals.now_ns;
    if (onlooker_is_busy(&watch->onlooker))
        return;
    if (watch->stalled_since_ns && vitals.progress_ns > watch->stalled_since_ns)
        end_stall(watch, &vitals);
    else if (!watch->stalled_since_ns && vitals.quiet_since_ns != VALUE_NULL &&
             (vitals_quiet_ns(&vitals) - watch->absent_ns) / (vitals.has_launched ? 1 : START_UP_FACTOR) >=
                 watch->limit_ns)
        begin_stall(watch, &vitals);
}

void stall_watch_end(struct stall_watch *watch)
{
    struct vitals vitals = compactor_vitals(watch->captures->compactor);
    if (watch->stalled_since_ns && onlooker_comes_back(&watch->onlooker))
        end_stall(watch, &vitals);
}

void stall_watch_close(struct stall_watch *watch)
{
    onlooker_close(&watch->onlooker);
    buffer_free(&watch->before);
    buffer_free(&watch->after);
}
