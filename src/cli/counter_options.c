#include "cli/counter_options.h"

#include "counters/counter_file.h"
#include "counters/text_file.h"
#include "vendor/cupti_search.h"

#include <dlfcn.h>
#include <stdio.h>

// The one that suits the driver comes first, but listing and planning work with any.
static void *open_cupti(void)
{
    void *driver = dlopen(CUDA_DRIVER_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    int (*get_version)(int *) = driver ? (int (*)(int *))dlsym(driver, "cuDriverGetVersion") : NULL;
    int version = 0;
    if (get_version)
        get_version(&version);
    void *library = cupti_open_installed(version);
    library = library ? library : cupti_open_installed(0);
    if (!library)
        error_set("NVIDIA's counters come from its CUPTI library, and none could be loaded. " CUPTI_REMEDY);
    return library;
}

bool counters_are_asked_for(const struct arguments *arguments)
{
    return option_given(arguments, "counters") || option_given(arguments, "counter-file");
}

static bool read_limit(const struct arguments *arguments, const char *name, size_t *limit)
{
    int64_t count = -1;
    if (!option_count(arguments, name, &count))
        return false;
    *limit = count < 0 ? NO_LIMIT : (size_t)count;
    return count != 0 || fail("--%s must be at least 1.", name);
}

static int read_names(const struct arguments *arguments, struct counter_names *names)
{
    for (size_t i = 0; i < arguments->options.count; i++) {
        const struct given_option *option = &arguments->options.items[i];
        if ((strcmp(option->spec->name, "counters") == 0 && !counter_names_add(names, bytes_of(option->value))) ||
            (strcmp(option->spec->name, "counter-file") == 0 && !counter_names_read(names, option->value)))
            return command_failure();
    }
    if (counters_are_asked_for(arguments) && !names->names.entries.count) {
        error_set("--counters names no counter. Try --counters memory, or see 'gpuline counters list'.");
        return usage_failure(arguments);
    }
    for (struct bytes rest = buffer_bytes(&names->notes), note; text_next_line(&rest, &note);)
        fprintf(stderr, "gpuline: %.*s\n", (int)note.size, (const char *)note.data);
    return EXIT_OK;
}

int counter_choice_open(const struct arguments *arguments, struct counter_choice *choice)
{
    if (!read_limit(arguments, "max-passes", &choice->limits.passes) ||
        !read_limit(arguments, "counters-per-pass", &choice->limits.per_pass))
        return usage_failure(arguments);
    struct counter_sources sources = {option_value(arguments, "definitions"), open_cupti};
    struct counter_names names = {0};
    int status = read_names(arguments, &names);
    if (status == EXIT_OK && !counters_open_and_select(&choice->catalog, option_value(arguments, "device"), &sources,
                                                       &names.names, &choice->asked))
        status = command_failure();
    counter_names_free(&names);
    return status;
}

bool counter_choice_of_statistics(const struct arguments *arguments, struct counter_choice *choice)
{
    struct counter_names names = {0};
    const char *list;
    bool ok = !option_given(arguments, "counter-file");
    for (size_t position = 0; ok && (list = option_next(arguments, "counters", &position));)
        ok = counter_names_add(&names, bytes_of(list));
    ok = ok && vulkan_catalog_of_statistics(&choice->catalog) &&
         counters_select_sets(&choice->catalog, &names.names, &choice->kept) && choice->kept.count &&
         plan_make(&choice->catalog, &choice->kept, NO_LIMIT, &choice->plan);
    counter_names_free(&names);
    return ok;
}

static bool drop_impossible(struct counter_choice *choice)
{
    const struct counter_list *impossible = &choice->plan.impossible;
    size_t dropped = 0;
    for (size_t i = 0; i < choice->kept.count; i++) {
        if (dropped < impossible->count && choice->kept.items[i] == impossible->items[dropped])
            dropped++;
        else
            choice->kept.items[i - dropped] = choice->kept.items[i];
    }
    choice->kept.count -= dropped;
    struct buffer names = {0};
    counter_names_join(&choice->catalog, impossible, COUNTER_NAMES_SHOWN, &names);
    if (dropped && choice->kept.count)
        fprintf(stderr, "gpuline: %s cannot collect these for a kernel, so they are left out: %s.\n",
                choice->catalog.vendor->planner, buffer_text(&names));
    else if (dropped)
        error_set("%s cannot collect these for a kernel: %s. Choose other counters.", choice->catalog.vendor->planner,
                  buffer_text(&names));
    buffer_free(&names);
    return !dropped || choice->kept.count;
}

int counter_choice_plan(struct counter_choice *choice)
{
    struct counter_catalog *catalog = &choice->catalog;
    bool ok = plan_fit(catalog, &choice->asked, choice->limits, &choice->kept, &choice->left_out) &&
              plan_make(catalog, &choice->kept, choice->limits.per_pass, &choice->plan) && drop_impossible(choice);
    return ok ? EXIT_OK : command_failure();
}

void counter_choice_free(struct counter_choice *choice)
{
    plan_free(&choice->plan);
    array_free(&choice->asked);
    array_free(&choice->kept);
    array_free(&choice->left_out);
    counter_catalog_close(&choice->catalog);
}

void counter_names_join(const struct counter_catalog *catalog, const struct counter_list *list, size_t most,
                        struct buffer *out)
{
    for (size_t i = 0; i < list->count && i < most; i++)
        buffer_printf(out, "%s%s", i ? ", " : "", catalog->counters.items[list->items[i]].name);
    if (list->count > most)
        buffer_printf(out, " and %zu more", list->count - most);
}

bool counter_choice_splits(const struct counter_choice *choice, struct counter_list *split)
{
    for (size_t i = 0; i < choice->kept.count; i++) {
        const struct counter *counter = &choice->catalog.counters.items[choice->kept.items[i]];
        if (counter->expression && plan_splits(&choice->plan, counter) && !array_push(split, choice->kept.items[i]))
            return false;
    }
    return true;
}
