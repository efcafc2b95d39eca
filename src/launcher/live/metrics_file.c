#include "launcher/live/metrics_file.h"

#include "base/destination.h"
#include "report/prometheus.h"
#include "spool/futex.h"

#include <stdio.h>
#include <sys/stat.h>

#define PERIOD_NS (2000 * NS_PER_MS)
// A counter cannot take back idle time that a long kernel turns out to have filled.
#define PATIENCE_NS (5000 * NS_PER_MS)
#define SUFFIX ".prom"

// No other file in its folder has that.
static void append_recording_name(const char *path, struct buffer *name)
{
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path, *dot = strrchr(base, '.');
    buffer_append(name, base, dot && dot != base && strcmp(dot, SUFFIX) == 0 ? (size_t)(dot - base) : strlen(base));
}

static bool replace(struct metrics_file *file, struct trace *trace)
{
    struct destination destination;
    struct output output;
    struct buffer name = {0};
    struct stat status = {0};
    append_recording_name(file->path, &name);
    struct metrics metrics = {buffer_text(&name), !file->has_ended, &file->vitals, &file->totals, trace};
    bool ok = destination_open(&destination, file->path, DESTINATION_STREAM, true);
    output_init(&output, destination.fd, file->path);
    ok = ok && prometheus_write(&output, &metrics) && output_flush(&output) && destination_commit(&destination);
    file->inode = ok && fstat(destination.fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
    file->says_running = ok ? !file->has_ended : file->says_running;
    destination_discard(&destination);
    buffer_free(&name);
    return ok;
}

static bool is_ours(const struct metrics_file *file)
{
    struct stat status;
    return !file->inode || stat(file->path, &status) != 0 || status.st_ino == file->inode ||
           fail("something else writes %s too. Give each recording a file of its own, as with %%rank%% in its name.",
                file->path);
}

static void complain_unless(struct metrics_file *file, bool ok)
{
    if (!ok && !file->has_complained)
        fprintf(stderr, "gpuline: --metrics-file: %s\n", error_message());
    file->has_complained |= !ok;
}

static void update(void *context)
{
    struct metrics_file *file = context;
    struct glimpse_head head = {0};
    // Waiting would lose more where the launcher cannot keep all that comes meanwhile.
    bool keeps_up = glimpse_read_head(buffer_bytes(&file->onlooker.glimpse), &head) &&
                    head.results_from_ns <= file->totals.until_ns;
    struct pulse pulse;
    bool has_pulse = onlooker_read(&file->onlooker, &pulse,
                                   file->has_ended ? PATIENCE_ENDED
                                   : keeps_up      ? PATIENCE_NS
                                                   : 0);
    complain_unless(file, has_pulse && running_totals_add(&file->totals, &pulse));
    file->has_more = has_pulse && pulse.vitals.capture == CAPTURE_FOLLOWED;
    complain_unless(file, is_ours(file));
    complain_unless(file, replace(file, has_pulse && !file->has_ended ? pulse.trace : NULL));
    pulse_close(&pulse);
}

bool metrics_file_begin(struct metrics_file *file)
{
    if (!file->path)
        return true;
    struct stat trace, existing;
    if (fstat(file->onlooker.trace_fd, &trace) == 0 && stat(file->path, &existing) == 0 &&
        trace.st_dev == existing.st_dev && trace.st_ino == existing.st_ino)
        return fail("--metrics-file: %s is the trace. Choose another name, that ends in " SUFFIX ".", file->path);
    file->vitals = compactor_vitals(file->compactor);
    return replace(file, NULL) || fail("--metrics-file: %s", error_message());
}

static void begin_update(struct metrics_file *file)
{
    int64_t since_ns = file->totals.until_ns;
    compactor_glimpse(file->compactor, &(struct glimpse_choice){since_ns, since_ns, METRICS_RESULTS_MOST, true}, "",
                      &file->onlooker.glimpse);
    file->vitals = compactor_vitals(file->compactor);
    onlooker_send(&file->onlooker, update, file);
}

void metrics_file_work(struct metrics_file *file)
{
    int64_t now_ns = compactor_horizon(file->compactor);
    if (!file->path || onlooker_is_busy(&file->onlooker) || (now_ns < file->due_ns && !file->has_more))
        return;
    file->due_ns = now_ns + PERIOD_NS;
    begin_update(file);
}

void metrics_file_end(struct metrics_file *file)
{
    while (file->path && onlooker_comes_back(&file->onlooker) && (!file->has_ended || file->has_more)) {
        file->has_ended = true;
        begin_update(file);
    }
}

void metrics_file_close(struct metrics_file *file)
{
    onlooker_close(&file->onlooker);
    file->has_ended = true;
    if (file->path && file->says_running)
        replace(file, NULL);
    running_totals_free(&file->totals);
}
