#include "base/destination.h"
#include "base/file.h"
#include "base/json_write.h"
#include "cli/counters.h"
#include "report/terminal.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct outcome {
    struct counter_list split;
    // With -o:
    struct pass_list sets;
    struct counter_list too_large;
    struct strings paths; // one for each set
};

// ---- Counter files

static bool name_file(const char *pattern, size_t number, struct strings *paths)
{
    struct buffer path = {0};
    struct stat status;
    const char *slash = strrchr(pattern, '/'), *name = slash ? slash + 1 : pattern, *dot = strrchr(name, '.');
    const char *ending = dot && dot != name ? dot : name + strlen(name);
    if (slash && !*name)
        mkdir(pattern, 0777); // a failure shows when the file is made
    if (!*name || (stat(pattern, &status) == 0 && S_ISDIR(status.st_mode)))
        buffer_printf(&path, "%s%scounters_pass%zu.txt", pattern, *name ? "/" : "", number);
    else
        buffer_printf(&path, "%.*s_pass%zu%s", (int)(ending - pattern), pattern, number, ending);
    bool ok = !path.failed && strings_intern(paths, buffer_bytes(&path));
    buffer_free(&path);
    return ok;
}

static bool write_file(const struct counter_catalog *catalog, const struct counter_list *set, const char *path)
{
    struct buffer text = {0};
    for (size_t i = 0; i < set->count; i++)
        buffer_printf(&text, "%s\n", catalog->counters.items[set->items[i]].name);
    struct destination file;
    bool ok = destination_open(&file, path, DESTINATION_STREAM, true) && !text.failed &&
              (file_write(file.fd, text.data, text.size) || fail("cannot write %s: %s.", path, strerror(errno))) &&
              destination_commit(&file);
    destination_discard(&file);
    buffer_free(&text);
    return ok;
}

// None is written if any is in the way.
static bool write_files(const struct arguments *arguments, struct counter_choice *choice, struct outcome *outcome)
{
    if (!plan_split(&choice->catalog, &choice->asked, choice->limits, &outcome->sets, &outcome->too_large))
        return false;
    for (size_t number = 1; number <= outcome->sets.count; number++) {
        if (!name_file(option_value(arguments, "output"), number, &outcome->paths))
            return false;
        const char *path = strings_text(&outcome->paths, (int64_t)number);
        if (!option_given(arguments, "force") && access(path, F_OK) == 0)
            return fail("%s exists. Add --force to replace it.", path);
    }
    for (size_t i = 0; i < outcome->sets.count; i++)
        if (!write_file(&choice->catalog, &outcome->sets.items[i], strings_text(&outcome->paths, (int64_t)i + 1)))
            return false;
    return true;
}

// ---- Printing

static void write_json_names(struct output *output, const char *before, const struct counter_catalog *catalog,
                             const struct counter_list *list)
{
    output_printf(output, "%s[", before);
    for (size_t i = 0; i < list->count; i++) {
        output_text(output, i ? ", " : "");
        json_write_text(output, catalog->counters.items[list->items[i]].name);
    }
    output_char(output, ']');
}

static void write_json(struct output *output, const struct counter_choice *choice, const struct outcome *outcome)
{
    const struct counter_catalog *catalog = &choice->catalog;
    output_printf(output, "{\n  \"passes\": %zu,\n  \"device\": ", choice->plan.pass_count);
    json_write_text(output, catalog->device);
    write_json_names(output, ",\n  \"counters\": ", catalog, &choice->kept);
    if (!counter_vendor_schedules(catalog->vendor)) {
        output_text(output, ",\n  \"plan\": [");
        for (size_t i = 0; i < choice->plan.passes.count; i++)
            write_json_names(output, i ? ",\n    " : "\n    ", catalog, &choice->plan.passes.items[i]);
        output_text(output, choice->plan.passes.count ? "\n  ]" : "]");
    }
    write_json_names(output, ",\n  \"split\": ", catalog, &outcome->split);
    write_json_names(output, ",\n  \"left_out\": ", catalog, &choice->left_out);
    if (outcome->sets.count || outcome->too_large.count) {
        write_json_names(output, ",\n  \"too_large\": ", catalog, &outcome->too_large);
        output_text(output, ",\n  \"files\": [");
        for (size_t i = 0; i < outcome->sets.count; i++) {
            output_text(output, i ? ", " : "");
            json_write_text(output, strings_text(&outcome->paths, (int64_t)i + 1));
        }
        output_char(output, ']');
    }
    output_text(output, "\n}\n");
}

// Writes the heading that is in `line` and then the names, unless there are none. Leaves `line` empty.
static void write_line(struct output *output, struct buffer *line, const struct counter_catalog *catalog,
                       const struct counter_list *list)
{
    struct terminal terminal = terminal_of(output->fd);
    size_t column = 0;
    counter_names_join(catalog, list, SIZE_MAX, line);
    if (list->count) {
        terminal_wrap(output, &terminal, buffer_bytes(line), 4, &column);
        output_char(output, '\n');
    }
    line->size = 0;
}

static void write_text(struct output *output, const struct counter_choice *choice, const struct outcome *outcome)
{
    const struct counter_catalog *catalog = &choice->catalog;
    const struct pass_plan *plan = &choice->plan;
    bool by_vendor = counter_vendor_schedules(catalog->vendor);
    struct buffer line = {0};
    terminal_write(output, bytes_of(catalog->device), SIZE_MAX);
    output_printf(output, ": %zu counter%s in %zu pass%s%s\n", choice->kept.count, choice->kept.count == 1 ? "" : "s",
                  plan->pass_count, plan->pass_count == 1 ? "" : "es", by_vendor ? ", as CUPTI schedules them" : "");
    for (size_t i = 0; i < plan->passes.count; i++) {
        buffer_printf(&line, "%s %zu: ", by_vendor ? "Batch" : "Pass", i + 1);
        write_line(output, &line, catalog, &plan->passes.items[i]);
    }
    buffer_append_text(&line, "No pass can hold all the inputs of these, so their values mix several executions: ");
    write_line(output, &line, catalog, &outcome->split);
    buffer_printf(&line, "These do not fit in --max-passes %zu: ", choice->limits.passes);
    write_line(output, &line, catalog, &choice->left_out);
    for (size_t i = 0; i < outcome->sets.count; i++) {
        buffer_printf(&line, "Wrote %s: ", strings_text(&outcome->paths, (int64_t)i + 1));
        write_line(output, &line, catalog, &outcome->sets.items[i]);
    }
    buffer_append_text(&line, "These need more passes even alone, and are in no file: ");
    write_line(output, &line, catalog, &outcome->too_large);
    buffer_free(&line);
}

int counters_plan(const struct arguments *arguments, struct counter_choice *choice, bool as_json, struct output *output)
{
    int status = counter_choice_plan(choice);
    if (status != EXIT_OK)
        return status;
    struct outcome outcome = {0};
    bool ok = counter_choice_splits(choice, &outcome.split) &&
              (!option_given(arguments, "output") || write_files(arguments, choice, &outcome));
    if (ok)
        (as_json ? write_json : write_text)(output, choice, &outcome);
    array_free(&outcome.split);
    array_free(&outcome.too_large);
    pass_list_free(&outcome.sets);
    strings_free(&outcome.paths);
    return ok ? EXIT_OK : command_failure();
}
