#include "cli/capture_options.h"

#include "backends/backend.h"
#include "base/quantity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define CAPTURES_DEFAULT 100
#define SAVES_DEFAULT 10
#define RING_DEFAULT (64 << 20)
#define STALL_LEAST_NS 200000000
#define RING_LEAST (256 << 10)
// These keep sums of times and of frames far from overflowing.
#define TIME_MOST_NS (TIME_LIMIT / 8)
#define FRAMES_MOST (INT64_C(1) << 48)
#define BLANKS " \t\r\n"

static bool fail_unknown_backend(const char *name, size_t length)
{
    struct buffer names = {0};
    for (size_t i = 0; i < backend_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", backends[i]->name);
    error_set("--trace: there is no back end '%.*s'. Choose from %s.", (int)length, name, buffer_text(&names));
    buffer_free(&names);
    return false;
}

static bool add_backend(char *traced, const char *name, size_t length)
{
    for (size_t i = 0; i < backend_count; i++) {
        const char *known = backends[i]->name;
        if (strlen(known) != length || memcmp(known, name, length) != 0)
            continue;
        size_t used = strlen(traced);
        if (!comma_list_has(traced, known))
            snprintf(traced + used, TRACED_SIZE - used, "%s%s", used ? "," : "", known);
        return true;
    }
    return fail_unknown_backend(name, length);
}

static bool read_backends(const struct arguments *arguments, char *traced)
{
    size_t position = 0;
    for (const char *list; (list = option_next(arguments, "trace", &position));) {
        do {
            size_t length = strcspn(list, ",");
            if (!add_backend(traced, list, length))
                return false;
            list += length;
        } while (*list++);
    }
    return true;
}

// ---- Kernels

static bool read_kernel_file(const char *path, struct buffer *patterns)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail("--kernel-file: cannot read %s: %s", path, strerror(errno));
    size_t before = patterns->size, capacity = 0;
    char *line = NULL;
    while (getline(&line, &capacity, file) >= 0) {
        const char *text = line + strspn(line, BLANKS);
        size_t size = strlen(text);
        while (size && strchr(BLANKS, text[size - 1]))
            size--;
        if (size && *text != '#')
            buffer_printf(patterns, "%.*s%c", (int)size, text, 0);
    }
    bool ok = !ferror(file) || fail("--kernel-file: cannot read %s: %s", path, strerror(errno));
    free(line);
    fclose(file);
    return ok &&
           (patterns->size > before || fail("--kernel-file: %s names no kernel. Put a pattern on each line.", path));
}

static bool read_kernels(const struct arguments *arguments, struct buffer *patterns)
{
    size_t position = 0;
    for (const char *pattern; (pattern = option_next(arguments, "kernel", &position));) {
        if (!*pattern)
            return fail("--kernel needs a pattern, such as 'gemm*'");
        buffer_append(patterns, pattern, strlen(pattern) + 1);
    }
    position = 0;
    for (const char *path; (path = option_next(arguments, "kernel-file", &position));)
        if (!read_kernel_file(path, patterns))
            return false;
    return !patterns->failed;
}

// ---- Markers

static bool add_watch(struct capture_rules *rules, const char *option, struct bytes name, struct watch watch)
{
    if (!name.size)
        return fail("--%s needs a marker's name. A * stands for any text.", option);
    for (struct bytes part = name; name.size; watch = (struct watch){.role = WATCH_CONTINUED}) {
        if (rules->watch_count == WATCHES_MAX)
            return fail("--capture-range, --frame-marker and --save-when can name %d markers in all, and a name counts "
                        "again for each %d bytes. A * stands for any text.",
                        WATCHES_MAX, WATCH_PATTERN_SIZE - 1);
        bytes_take(&name, name.size < WATCH_PATTERN_SIZE ? name.size : WATCH_PATTERN_SIZE - 1, &part);
        memcpy(watch.pattern, part.data, part.size);
        rules->watches[rules->watch_count++] = watch;
    }
    return true;
}

static bool read_capture_ranges(const struct arguments *arguments, struct capture_rules *rules)
{
    size_t position = 0;
    for (const char *name; (name = option_next(arguments, "capture-range", &position));) {
        // What nsys calls it.
        if (strcmp(name, "cudaProfilerApi") == 0)
            rules->program_may_pause = true;
        else if (!add_watch(rules, "capture-range", bytes_of(name), (struct watch){.role = WATCH_CAPTURE}))
            return false;
    }
    const char *marker = option_value(arguments, "frame-marker");
    return !marker || add_watch(rules, "frame-marker", bytes_of(marker), (struct watch){.role = WATCH_FRAME});
}

static bool read_condition(const char *condition, struct capture_rules *rules)
{
    const char *sign = strrchr(condition, '>');
    int64_t limit_ns;
    if (!sign)
        return fail(
            "--save-when: '%s' is not NAME>TIME. Put it in quotes, as in 'frame>50ms', or the shell takes the >.",
            condition);
    if (!quantity_parse_duration(sign + 1 + strspn(sign + 1, " "), &limit_ns))
        return fail("--save-when: %s", error_message());
    if (!limit_ns)
        return fail("--save-when needs a time above 0, as in 'frame>50ms'");
    struct bytes name = {(const uint8_t *)condition, (size_t)(sign - condition)};
    while (name.size && name.data[name.size - 1] == ' ')
        name.size--;
    if (!bytes_are(name, "frame"))
        return add_watch(rules, "save-when", name, (struct watch){.role = WATCH_SLOW, .limit_ns = limit_ns});
    rules->frame_limit_ns = limit_ns;
    return true;
}

// ---- Schedules

static bool read_schedule_part(char *part, struct schedule *schedule)
{
    const char *const keys[] = {"skip", "wait", "active", "repeat"};
    int64_t *const counts[] = {&schedule->skip, &schedule->wait, &schedule->active, &schedule->repeat};
    const char *key = strsep(&part, "=");
    for (size_t i = 0; part && i < COUNT_OF(keys); i++) {
        if (strcmp(key, keys[i]) != 0)
            continue;
        if (!quantity_parse_count(part, counts[i]))
            return fail("--schedule: %s: %s", key, error_message());
        return *counts[i] <= FRAMES_MOST || fail("--schedule: %s is too large", key);
    }
    return fail("--schedule: '%s' is not one of skip=N, wait=N, active=N and repeat=N", key);
}

static bool read_schedule(const char *text, struct schedule *schedule)
{
    char *copy = strdup(text), *rest = copy;
    bool ok = copy || fail_out_of_memory();
    schedule->repeat = 1;
    while (ok && rest)
        ok = read_schedule_part(strsep(&rest, ","), schedule);
    free(copy);
    return ok && (schedule->active || fail("--schedule needs active=N, the number of frames to capture"));
}

// ---- The plan as a whole

static bool read_time(const struct arguments *arguments, const char *name, int64_t *ns)
{
    return option_duration(arguments, name, ns) && (*ns <= TIME_MOST_NS || fail("--%s is too long", name));
}

static bool read_times(const struct arguments *arguments, struct capture_plan *plan)
{
    plan->margin_ns = VALUE_NULL;
    if (!read_time(arguments, "delay", &plan->delay_ns) || !read_time(arguments, "duration", &plan->duration_ns) ||
        !read_time(arguments, "save-margin", &plan->margin_ns))
        return false;
    if (option_given(arguments, "save-margin") && !option_given(arguments, "save-when"))
        return fail("--save-margin goes with --save-when");
    return plan->duration_ns || !option_given(arguments, "duration") || fail("--duration must be more than 0");
}

static bool read_stall(const struct arguments *arguments, struct capture_plan *plan)
{
    if (!option_given(arguments, "on-stall"))
        return true;
    if (strcmp(plan->traced, "nvtx") == 0)
        return fail("--on-stall watches device work, which --trace nvtx leaves out. Add the program's GPU API.");
    return read_time(arguments, "on-stall", &plan->stall_ns) &&
           (plan->stall_ns >= STALL_LEAST_NS ||
            fail("--on-stall must be at least 200ms, since results are collected every 100 ms"));
}

static bool read_ring(const struct arguments *arguments, struct capture_rules *rules)
{
    int64_t size = option_given(arguments, "save-when") ? RING_DEFAULT : 0;
    if (!option_size(arguments, "ring", &size))
        return false;
    if (option_given(arguments, "ring") && size < RING_LEAST)
        return fail("--ring must be at least 256K");
    rules->ring_bytes = (uint64_t)size;
    size_t position = 0;
    for (const char *condition; (condition = option_next(arguments, "save-when", &position));)
        if (!read_condition(condition, rules))
            return false;
    return true;
}

static bool read_limits(const struct arguments *arguments, struct capture_rules *rules)
{
    int64_t limit = VALUE_NULL, repeat = rules->schedule.repeat;
    if (!option_count(arguments, "max-files", &limit))
        return false;
    if (limit != VALUE_NULL && (limit < 1 || limit > CAPTURES_MAX))
        return fail("--max-files must be from 1 to %d", CAPTURES_MAX);
    if (repeat > CAPTURES_MAX)
        return fail("--schedule: repeat can be at most %d", CAPTURES_MAX);
    rules->slow_limit = (uint32_t)(limit == VALUE_NULL ? SAVES_DEFAULT : limit);
    if (rules->ring_bytes) // its captures are no files
        rules->capture_limit = CAPTURES_MAX;
    else
        rules->capture_limit = (uint32_t)(limit != VALUE_NULL         ? limit
                                          : repeat > CAPTURES_DEFAULT ? repeat
                                                                      : CAPTURES_DEFAULT);
    return true;
}

bool capture_options_read(const struct arguments *arguments, struct capture_plan *plan)
{
    const char *schedule = option_value(arguments, "schedule");
    if (schedule && option_given(arguments, "capture-range"))
        return fail("--schedule and --capture-range both choose when to capture. To count a range as frames, give "
                    "--frame-marker.");
    plan->force = option_given(arguments, "force");
    plan->rules.program_may_pause = option_given(arguments, "start-paused");
    return read_backends(arguments, plan->traced) && read_kernels(arguments, &plan->kernels) &&
           read_times(arguments, plan) && read_stall(arguments, plan) && read_capture_ranges(arguments, &plan->rules) &&
           (!schedule || read_schedule(schedule, &plan->rules.schedule)) && read_ring(arguments, &plan->rules) &&
           read_limits(arguments, &plan->rules);
}
