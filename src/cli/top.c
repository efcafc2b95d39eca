#include "cli/command.h"
#include "cli/screen.h"
#include "cli/watched.h"
#include "spool/futex.h"
#include "spool/ticks.h"
#include "store/recovery.h"

#include <dirent.h>
#include <fnmatch.h>
#include <malloc.h>
#include <stdio.h>

#define PERIOD_NS (1000 * NS_PER_MS)
// Of a core, for each period. Where the recordings need more, they take turns.
#define CPU_ALLOWANCE_NS (15 * NS_PER_MS)
#define TABLE_ROWS_MOST 8
#define HEAP_KEPT (32 << 20)

static const struct option_spec options[] = {
    {"once", 0, NULL, "print one plain screen, and end"},
    {0},
};

static const struct example examples[] = {
    {"gpuline top train.gpuline", "watch a recording, by its trace"},
    {"gpuline top 4242", "or by the pid of gpuline record, or of its program"},
    {"gpuline top run/", "every rank that records into this folder"},
    {"gpuline top --once 4242", "what is it doing now?"},
    {0},
};

struct top {
    ARRAY(struct watched) recordings;
    size_t next; // whose turn it is
    struct buffer text;
};

// ---- Operands

static bool add_recording(struct top *top, const char *operand)
{
    struct watched watched;
    if (watched_open(&watched, operand) && watched_refresh(&watched) && array_push(&top->recordings, watched))
        return true;
    watched_close(&watched);
    return false;
}

static int is_trace(const struct dirent *entry)
{
    return fnmatch("*.gpuline", entry->d_name, FNM_PERIOD) == 0;
}

static bool is_running(const char *path)
{
    struct spool_folder folder;
    bool is_live = recovery_open_spool(path, &folder) && spool_folder_is_live(&folder);
    spool_folder_close(&folder);
    return is_live;
}

static bool add_operand(struct top *top, const char *operand)
{
    struct dirent **entries;
    int count = scandir(operand, &entries, is_trace, versionsort);
    if (count < 0)
        return add_recording(top, operand);
    struct buffer path = {0};
    size_t before = top->recordings.count;
    bool ok = true;
    for (int i = 0; i < count; i++) {
        path.size = 0;
        buffer_printf(&path, "%s%s%s", operand, operand[strlen(operand) - 1] == '/' ? "" : "/", entries[i]->d_name);
        ok = ok && (!is_running(buffer_text(&path)) || add_recording(top, buffer_text(&path)));
        free(entries[i]);
    }
    buffer_free(&path);
    free((void *)entries);
    return ok && (top->recordings.count > before ||
                  fail("no recording on this host is writing to %s. For one that has ended: gpuline report %s", operand,
                       operand));
}

// ---- Showing

static bool compose(struct top *top, const struct terminal *terminal, int table_rows)
{
    struct output output;
    top->text.size = 0;
    output_init_memory(&output, &top->text);
    for (size_t i = 0; i < top->recordings.count; i++) {
        output_text(&output, i && table_rows != PULSE_IN_ONE_LINE ? "\n" : "");
        if (!watched_write(&output, terminal, &top->recordings.items[i], table_rows))
            return false;
    }
    return output_flush(&output);
}

static size_t count_lines(const struct buffer *text)
{
    size_t count = 0;
    for (size_t i = 0; i < text->size; i++)
        count += text->data[i] == '\n';
    return count;
}

// With as much as fits.
static bool show_on_screen(struct top *top)
{
    static const int table_rows[] = {TABLE_ROWS_MOST, 5, 3, 2, 1, 0, PULSE_IN_ONE_LINE};
    struct terminal terminal = terminal_of(STDOUT_FILENO);
    size_t choices = COUNT_OF(table_rows) - (top->recordings.count == 1), rows = screen_rows();
    for (size_t i = 0; i < choices && (!i || count_lines(&top->text) > rows); i++)
        if (!compose(top, &terminal, table_rows[i]))
            return false;
    screen_show(buffer_bytes(&top->text));
    return true;
}

static bool print_plain(struct top *top, const char *before)
{
    struct terminal terminal = terminal_of(STDOUT_FILENO);
    struct output output;
    terminal.colour = false;
    if (!compose(top, &terminal, TABLE_ROWS_MOST))
        return false;
    output_init(&output, STDOUT_FILENO, "standard output");
    output_text(&output, before);
    output_bytes(&output, buffer_bytes(&top->text));
    return output_flush(&output);
}

// ---- Following

static bool any_is_running(const struct top *top)
{
    for (size_t i = 0; i < top->recordings.count; i++)
        if (watched_is_running(&top->recordings.items[i]))
            return true;
    return false;
}

static void refresh(struct top *top)
{
    uint64_t cpu_limit_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) + CPU_ALLOWANCE_NS;
    // A launcher that is stopped keeps us waiting, and the keys with us.
    uint64_t limit_ns = clock_read_ns(CLOCK_MONOTONIC) + PERIOD_NS / 2;
    size_t count = top->recordings.count, done = 0;
    do
        watched_refresh(&top->recordings.items[top->next++ % count]);
    while (++done < count && clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) < cpu_limit_ns &&
           clock_read_ns(CLOCK_MONOTONIC) < limit_ns);
}

static bool follow(struct top *top, bool has_screen)
{
    bool ok = has_screen ? show_on_screen(top) : print_plain(top, "");
    for (int64_t due_ns = (int64_t)clock_read_ns(CLOCK_MONOTONIC) + PERIOD_NS; ok && any_is_running(top);) {
        enum screen_event event = screen_wait(due_ns);
        if (event == SCREEN_QUIT)
            break;
        if (event == SCREEN_TIME_IS_UP) {
            due_ns = (int64_t)clock_read_ns(CLOCK_MONOTONIC) + PERIOD_NS;
            refresh(top);
        }
        ok = has_screen ? show_on_screen(top) : print_plain(top, "\n");
    }
    return ok;
}

static bool show(struct top *top, bool once)
{
    if (once || !any_is_running(top))
        return print_plain(top, "");
    if (!screen_is_possible())
        return follow(top, false);
    screen_take();
    bool ok = follow(top, true);
    screen_give_back();
    return ok && (any_is_running(top) || print_plain(top, ""));
}

static int run(const struct arguments *arguments)
{
    if (!arguments->operand_count) {
        error_set("give the trace or the pid of a running recording");
        return usage_failure(arguments);
    }
    // Each refresh needs the same few megabytes, and getting them afresh would take a third of its time.
    mallopt(M_MMAP_THRESHOLD, HEAP_KEPT);
    mallopt(M_TRIM_THRESHOLD, HEAP_KEPT);
    struct top top = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < arguments->operand_count; i++)
        ok = add_operand(&top, arguments->operands[i]);
    ok = ok && show(&top, option_given(arguments, "once"));
    for (size_t i = 0; i < top.recordings.count; i++)
        watched_close(&top.recordings.items[i]);
    array_free(&top.recordings);
    buffer_free(&top.text);
    return ok ? EXIT_OK : command_failure();
}

const struct command top_command = {
    .name = "top",
    .summary = "watch running recordings",
    .usage = "TRACE|PID... [--once]",
    .description = "Shows each second what the last few seconds were spent on: step time, each device's busy share and "
                   "why it was idle, telemetry, the top kernels and lines, and where the threads are when no work "
                   "finishes. A recording must be your own, and on this host. q quits.",
    .options = options,
    .examples = examples,
    .run = run,
};
