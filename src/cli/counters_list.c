#include "base/json_write.h"
#include "cli/counters.h"
#include "report/terminal.h"

#include <fnmatch.h>
#include <stdio.h>

#define NAME_COLUMNS_MAX 44

static bool matches(struct counter_catalog *catalog, uint32_t index, char *const *patterns)
{
    const struct counter *counter = &catalog->counters.items[index];
    for (char *const *pattern = patterns; *pattern; pattern++) {
        if (strpbrk(*pattern, "*?[") ? fnmatch(*pattern, counter->name, FNM_CASEFOLD) == 0
                                     : strcasestr(counter->name, *pattern) || strcasestr(counter->group, *pattern) ||
                                           strcasestr(counter_description(catalog, index), *pattern))
            return true;
    }
    return !*patterns;
}

// With --counters the list is of those, which shows what a named set holds.
static bool gather(struct counter_choice *choice, char *const *patterns, struct counter_list *shown)
{
    struct counter_catalog *catalog = &choice->catalog;
    for (uint32_t i = 0; i < (choice->asked.count ? choice->asked.count : catalog->counters.count); i++) {
        uint32_t index = choice->asked.count ? choice->asked.items[i] : i;
        if ((!choice->asked.count && catalog->counters.items[index].unlisted) || !matches(catalog, index, patterns))
            continue;
        if (!counter_resolve(catalog, index))
            fprintf(stderr, "gpuline: %s\n", error_message());
        if (!array_push(shown, index))
            return false;
    }
    return true;
}

static void write_member(struct output *output, const char *before, const char *text)
{
    output_text(output, before);
    json_write_text(output, text);
}

static void write_json(struct output *output, struct counter_catalog *catalog, const struct counter_list *shown)
{
    write_member(output, "{\n  \"device\": ", catalog->device);
    output_text(output, ",\n  \"counters\": [");
    for (size_t i = 0; i < shown->count; i++) {
        const struct counter *counter = &catalog->counters.items[shown->items[i]];
        write_member(output, i ? ",\n    {\"name\": " : "\n    {\"name\": ", counter->name);
        write_member(output, ", \"group\": ", counter->group);
        write_member(output, ", \"description\": ", counter_description(catalog, shown->items[i]));
        if (counter->expression)
            write_member(output, ", \"expression\": ", counter->expression);
        output_char(output, '}');
    }
    output_text(output, shown->count ? "\n  ]\n}\n" : "]\n}\n");
}

static size_t write_padded(struct output *output, const char *text, size_t column, size_t end)
{
    column += terminal_write(output, bytes_of(text), SIZE_MAX);
    size_t padding = column + 2 > end ? 2 : end - column;
    output_repeat(output, ' ', padding);
    return column + padding;
}

// A description may have line breaks of its own.
static void write_description(struct output *output, const struct terminal *terminal, const char *text, size_t indent,
                              size_t column)
{
    struct buffer line = {0};
    for (size_t size; *text; text += size + strspn(text + size, " \t\n")) {
        size = strcspn(text, "\t\n");
        buffer_printf(&line, "%s%.*s", line.size ? " " : "", (int)size, text);
    }
    terminal_wrap(output, terminal, buffer_bytes(&line), indent, &column);
    output_char(output, '\n');
    buffer_free(&line);
}

static void write_text(struct output *output, struct counter_catalog *catalog, const struct counter_list *shown)
{
    struct terminal terminal = terminal_of(output->fd);
    size_t name_end = 0, group_columns = 0;
    for (size_t i = 0; i < shown->count; i++) {
        const struct counter *counter = &catalog->counters.items[shown->items[i]];
        size_t name = strnlen(counter->name, NAME_COLUMNS_MAX) + 2, group = strnlen(counter->group, 16) + 2;
        name_end = name > name_end ? name : name_end;
        group_columns = group > group_columns ? group : group_columns;
    }
    for (size_t i = 0; i < shown->count; i++) {
        const struct counter *counter = &catalog->counters.items[shown->items[i]];
        size_t column = write_padded(output, counter->name, 0, name_end);
        column = write_padded(output, counter->group, column, name_end + group_columns);
        write_description(output, &terminal, counter_description(catalog, shown->items[i]), name_end + group_columns,
                          column);
    }
    output_printf(output, "%s%zu counter%s of ", shown->count ? "\n" : "", shown->count, shown->count == 1 ? "" : "s");
    terminal_write(output, bytes_of(catalog->device), SIZE_MAX);
    output_text(output, counter_vendor_schedules(catalog->vendor)
                            ? ". A name may take a suffix, such as .sum, .avg or .pct.\n"
                            : ".\n");
}

int counters_list(const struct arguments *arguments, struct counter_choice *choice, bool as_json, struct output *output)
{
    struct counter_list shown = {0};
    bool ok = gather(choice, arguments->operands + 1, &shown);
    if (ok)
        (as_json ? write_json : write_text)(output, &choice->catalog, &shown);
    if (choice->catalog.sources.definitions && choice->catalog.vendor == &cpu_counters &&
        !option_given(arguments, "device"))
        fputs("gpuline: this machine has no AMD GPU, so these are the CPU's counters. Name an architecture of the "
              "definitions with --device.\n",
              stderr);
    array_free(&shown);
    return ok ? EXIT_OK : command_failure();
}
