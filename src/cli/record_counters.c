#include "cli/record_counters.h"

#include "backends/backend.h"
#include "counters/text_file.h"
#include "store/define.h"

#include <limits.h>
#include <stdio.h>

static const struct option_spec counter_options[] = {RECORD_COUNTER_OPTIONS};

struct planner {
    const struct arguments *arguments;
    struct counter_choice choice;
    bool replays_application;
    struct buffer common; // what every run's plan starts with
    struct counter_runs *runs;
};

// ---- Options

static bool check_unused(const struct arguments *arguments)
{
    for (size_t i = 0; i < COUNT_OF(counter_options); i++)
        if (option_given(arguments, counter_options[i].name))
            return fail("--%s is about counters, so it needs --counters or --counter-file.", counter_options[i].name);
    return true;
}

static bool read_options(struct planner *planner)
{
    const char *replay = option_value(planner->arguments, "replay");
    planner->replays_application = replay && strcmp(replay, "application") == 0;
    if (replay && !planner->replays_application && strcmp(replay, "kernel") != 0)
        return fail("--replay takes kernel or application, not '%s'.", replay);
    int64_t skip = 0, count = INT64_MAX;
    if (!option_count(planner->arguments, "launch-skip", &skip) ||
        !option_count(planner->arguments, "launch-count", &count))
        return false;
    buffer_append_arg(&planner->common, arg_integer("skip", skip));
    buffer_append_arg(&planner->common, arg_integer("count", count));
    return count > 0 || fail("--launch-count must be at least 1.");
}

static bool read_kernel_file(const char *path, struct buffer *plan)
{
    struct buffer text = {0};
    size_t before = plan->size;
    bool ok = text_file_read(path, &text);
    for (struct bytes rest = buffer_bytes(&text), line; ok && text_next_line(&rest, &line);)
        if (line.size && line.data[0] != '#')
            buffer_append_arg(plan, arg_bytes("kernel", line));
    buffer_free(&text);
    return ok && (plan->size > before ||
                  fail("%s names no kernel. Write a name or a pattern on each line, or leave the option out to choose "
                       "every kernel.",
                       path));
}

static bool read_kernels(struct planner *planner)
{
    const char *value;
    for (size_t position = 0; (value = option_next(planner->arguments, "counter-kernel", &position));)
        buffer_append_arg(&planner->common, arg_text("kernel", value));
    for (size_t position = 0; (value = option_next(planner->arguments, "counter-kernel-file", &position));)
        if (!read_kernel_file(value, &planner->common))
            return false;
    struct installation installation;
    char matcher[PATH_MAX + sizeof MATCHER_LIBRARY_NAME];
    if (!installation_find(&installation))
        return false;
    snprintf(matcher, sizeof matcher, "%s/" MATCHER_LIBRARY_NAME, installation.library_folder);
    buffer_append_arg(&planner->common, arg_text("matcher", matcher));
    return true;
}

// ---- What the user should know, now and in every report

// Says `before`, the names and `after`, unless there are no names.
static void announce(struct planner *planner, enum problem_id problem, const char *before,
                     const struct counter_list *names, const char *after)
{
    struct buffer message = {0};
    buffer_append_text(&message, before);
    counter_names_join(&planner->choice.catalog, names, COUNTER_NAMES_SHOWN, &message);
    buffer_printf(&message, ". %s", after);
    if (names->count) {
        fprintf(stderr, "gpuline: %s\n", buffer_text(&message));
        define_problem(&planner->runs->problems, problem, (int64_t)names->count, "%s", buffer_text(&message));
    }
    buffer_free(&message);
}

static bool is_refused(const struct counter_catalog *catalog, uint32_t index)
{
    const struct counter *counter = &catalog->counters.items[index];
    for (size_t i = 0; i < counter->inputs.count; i++)
        if (catalog->counters.items[counter->inputs.items[i].counter].refused)
            return true;
    return false;
}

static bool announce_shortfalls(struct planner *planner)
{
    struct counter_choice *choice = &planner->choice;
    struct counter_list refused = {0}, split = {0};
    bool ok = counter_choice_splits(choice, &split);
    if (choice->catalog.vendor->check_permission)
        choice->catalog.vendor->check_permission(&choice->catalog);
    for (size_t i = 0; ok && i < choice->kept.count; i++)
        ok = !is_refused(&choice->catalog, choice->kept.items[i]) || array_push(&refused, choice->kept.items[i]);
    announce(planner, PROBLEM_COUNTERS_REFUSED,
             "The timeline is recorded, but permission is lacking for these counters, which are null: ", &refused,
             buffer_text(&choice->catalog.refusal));
    announce(planner, PROBLEM_COUNTERS_LEFT_OUT, "These counters do not fit in --max-passes: ", &choice->left_out,
             "Allow more passes, or collect them in another run.");
    announce(planner, PROBLEM_COUNTERS_SPLIT,
             "No pass holds all the inputs of these counters, so their values mix several executions: ", &split,
             "Trust them only for kernels that do the same each time.");
    array_free(&refused);
    array_free(&split);
    return ok;
}

// ---- Plans

static void append_wanted(const struct counter_choice *choice, struct buffer *plan)
{
    buffer_append_arg(plan, arg_integer("collector", choice->catalog.vendor->collector));
    buffer_append_arg(plan, arg_integer("user_space_only", choice->catalog.user_space_only));
    for (size_t i = 0; i < choice->kept.count; i++) {
        const struct counter *counter = &choice->catalog.counters.items[choice->kept.items[i]];
        buffer_append_arg(plan, arg_text("wanted", counter->name));
        if (counter->formula)
            buffer_append_arg(plan, arg_text("formula", counter->formula));
    }
}

// By catalog index: all uses, and those of derived counters alone.
struct uses {
    unsigned *all, *as_input;
};

static bool find_uses(const struct counter_choice *choice, struct uses *uses)
{
    struct counter_list derived = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < choice->kept.count; i++)
        ok = !choice->catalog.counters.items[choice->kept.items[i]].formula ||
             array_push(&derived, choice->kept.items[i]);
    *uses = (struct uses){plan_uses(&choice->catalog, &choice->kept), plan_uses(&choice->catalog, &derived)};
    array_free(&derived);
    return ok && uses->all && uses->as_input;
}

static void append_pass(const struct counter_choice *choice, const struct uses *uses, size_t number,
                        struct buffer *plan)
{
    const struct counter_list *pass = &choice->plan.passes.items[number];
    buffer_append_arg(plan, arg_integer("pass", (int64_t)number));
    for (size_t i = 0; i < pass->count; i++) {
        const struct counter *counter = &choice->catalog.counters.items[pass->items[i]];
        for (unsigned use = USE_PLAIN; use <= USE_HIGH_RES && !counter->refused; use <<= 1) {
            const struct arg fields[] = {
                arg_text("probe", counter->name),
                arg_integer("kind", counter->kind),
                arg_integer("event", (int64_t)counter->event),
                arg_integer("use", use),
                arg_integer("input", (uses->as_input[pass->items[i]] & use) != 0),
            };
            for (size_t j = 0; (uses->all[pass->items[i]] & use) && j < COUNT_OF(fields); j++)
                buffer_append_arg(plan, fields[j]);
        }
    }
}

static bool has_permitted(const struct counter_catalog *catalog, const struct counter_list *pass)
{
    for (size_t i = 0; i < pass->count; i++)
        if (!catalog->counters.items[pass->items[i]].refused)
            return true;
    return false;
}

static bool start_run(struct planner *planner)
{
    if (!array_push(&planner->runs->plans, (struct buffer){0}))
        return false;
    buffer_append(&planner->runs->plans.items[planner->runs->plans.count - 1], planner->common.data,
                  planner->common.size);
    return !planner->common.failed;
}

static bool times_only_batches(const struct arguments *arguments)
{
    const char *timing = option_value(arguments, "vulkan-timing");
    return timing && strcmp(timing, "batches") == 0;
}

// A set such as "compute" names no device, and we cannot know that the program will turn out to use Vulkan.
static bool append_vulkan_plan(struct planner *planner)
{
    struct counter_choice choice = {0};
    struct uses uses = {0};
    struct buffer plan = {0};
    if (planner->choice.catalog.vendor != &vulkan_counters && !option_given(planner->arguments, "device") &&
        !times_only_batches(planner->arguments) && counter_choice_of_statistics(planner->arguments, &choice) &&
        find_uses(&choice, &uses)) {
        buffer_append(&plan, planner->common.data, planner->common.size);
        append_wanted(&choice, &plan);
        append_pass(&choice, &uses, 0, &plan);
        buffer_append_arg(&planner->common, arg_bytes("also", buffer_bytes(&plan)));
    }
    bool ok = !plan.failed;
    buffer_free(&plan);
    free(uses.all);
    free(uses.as_input);
    counter_choice_free(&choice);
    return ok;
}

static bool write_plans(struct planner *planner)
{
    const struct counter_choice *choice = &planner->choice;
    struct uses uses;
    if (!append_vulkan_plan(planner))
        return false;
    append_wanted(choice, &planner->common);
    bool ok = find_uses(choice, &uses) && start_run(planner), is_empty = true;
    for (size_t i = 0; ok && i < choice->plan.passes.count; i++) {
        if (!has_permitted(&choice->catalog, &choice->plan.passes.items[i]))
            continue;
        if (planner->replays_application && !is_empty && !(ok = start_run(planner)))
            break;
        struct buffer *plan = &planner->runs->plans.items[planner->runs->plans.count - 1];
        append_pass(choice, &uses, i, plan);
        ok = !plan->failed;
        is_empty = false;
    }
    free(uses.all);
    free(uses.as_input);
    return ok;
}

// A run has one batch for the vendor, of one pass. A metric that needs several has a run of its own, in which the
// kernels are replayed.
static bool split_batches(struct counter_choice *choice)
{
    struct counter_list too_large = {0};
    struct pass_list *batches = &choice->plan.passes;
    plan_free(&choice->plan);
    bool ok = plan_split(&choice->catalog, &choice->kept, (struct plan_limits){choice->limits.per_pass, 1}, batches,
                         &too_large);
    for (size_t i = 0; ok && i < too_large.count; i++)
        ok = array_push(batches, (struct counter_list){0}) &&
             array_push(&batches->items[batches->count - 1], too_large.items[i]);
    array_free(&too_large);
    return ok;
}

static bool check_plan(struct planner *planner)
{
    struct counter_choice *choice = &planner->choice;
    const struct counter_vendor *vendor = choice->catalog.vendor;
    if (vendor == &vulkan_counters && times_only_batches(planner->arguments))
        return fail("counters are collected for each command, which --vulkan-timing batches leaves alone. Leave out "
                    "one of the two.");
    if (!choice->kept.count)
        return fail("none of the counters fits in --max-passes %zu. Allow more; 'gpuline counters plan' says how many "
                    "they need.",
                    choice->limits.passes);
    if (counter_vendor_schedules(vendor) && planner->replays_application && !split_batches(choice))
        return false;
    if (choice->plan.passes.count > COUNTER_PASSES_MAX)
        return fail("the counters take more than %u passes. Choose fewer.", COUNTER_PASSES_MAX);
    if ((vendor == &amd_counters || vendor == &vulkan_counters) && !planner->replays_application &&
        choice->plan.passes.count > 1)
        return fail("these counters take %zu passes, and %s cannot repeat a kernel. Add --replay application to run "
                    "the program once for each, or see the passes with 'gpuline counters plan'.",
                    choice->plan.passes.count, vendor == &amd_counters ? "ROCm" : "Vulkan");
    if (counter_vendor_schedules(vendor) && !planner->replays_application && choice->plan.passes.count > 1)
        return fail("these counters make %zu batches, and CUPTI replays a kernel for one batch only. Add --replay "
                    "application, or see the batches with 'gpuline counters plan'.",
                    choice->plan.passes.count);
    return true;
}

static int plan(struct planner *planner)
{
    if (!read_options(planner))
        return usage_failure(planner->arguments);
    int status = counter_choice_open(planner->arguments, &planner->choice);
    if (status == EXIT_OK)
        status = counter_choice_plan(&planner->choice);
    if (status != EXIT_OK)
        return status;
    return read_kernels(planner) && check_plan(planner) && announce_shortfalls(planner) && write_plans(planner)
               ? EXIT_OK
               : command_failure();
}

int counter_runs_plan(const struct arguments *arguments, struct counter_runs *runs, struct recording_options *settings)
{
    if (!counters_are_asked_for(arguments))
        return check_unused(arguments) ? EXIT_OK : usage_failure(arguments);
    struct planner planner = {.arguments = arguments, .runs = runs};
    inheritance_save(&runs->inheritance);
    int status = plan(&planner);
    if (status == EXIT_OK) {
        settings->counter_plan = buffer_bytes(&runs->plans.items[0]);
        settings->definitions = buffer_bytes(&runs->problems);
    }
    counter_choice_free(&planner.choice);
    buffer_free(&planner.common);
    return status;
}

static void announce_run(size_t run, size_t run_count)
{
    fprintf(stderr, "gpuline: run %zu of %zu, for more counters\n", run, run_count);
}

bool counter_runs_replay(const struct counter_runs *runs, char *const *argv, const struct recording_options *settings,
                         const char *path, int wait_status)
{
    struct replay replay = {runs->inheritance, argv, *settings, runs->plans.items, runs->plans.count, announce_run};
    return runs->plans.count < 2 || replay_run(&replay, path, wait_status);
}

void counter_runs_free(struct counter_runs *runs)
{
    for (size_t i = 0; i < runs->plans.count; i++)
        buffer_free(&runs->plans.items[i]);
    array_free(&runs->plans);
    buffer_free(&runs->problems);
}
