#include "counters/selection.h"

#include "base/map.h"
#include "base/nearest.h"
#include "counters/text_file.h"

#include <stdio.h>

#define EVERYTHING "all"
#define NAME_SIZE 512
#define UNKNOWN_EXPLAINED 3
#define NEAREST_SHOWN 3

struct selector {
    struct counter_catalog *catalog;
    struct counter_list *chosen;
    struct map taken;
    size_t unknown_count;
    struct buffer complaint;
};

static uint32_t look_up(struct counter_catalog *catalog, const char *name, struct buffer *hint)
{
    return catalog->vendor->choose ? catalog->vendor->choose(catalog, name, hint) : counter_find(catalog, name);
}

static bool take(struct selector *selector, uint32_t counter)
{
    if (map_find(&selector->taken, counter, 0))
        return true;
    return counter_resolve(selector->catalog, counter) && map_slot(&selector->taken, counter, 0) &&
           array_push(selector->chosen, counter);
}

static bool take_if_known(struct selector *selector, const char *name)
{
    struct buffer hint = {0};
    uint32_t counter = look_up(selector->catalog, name, &hint);
    buffer_free(&hint);
    return counter == COUNTER_NONE || take(selector, counter);
}

static bool take_everything(struct selector *selector)
{
    for (size_t i = 0, count = selector->catalog->counters.count; i < count; i++) {
        const struct counter *counter = &selector->catalog->counters.items[i];
        if (!counter->unlisted && !take_if_known(selector, counter->name))
            return false;
    }
    return true;
}

static bool take_set(struct selector *selector, const struct counter_set *set)
{
    for (struct bytes rest = bytes_of(set->counters), word; text_next_word(&rest, &word);) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%.*s", (int)word.size, (const char *)word.data);
        if (!take_if_known(selector, name))
            return false;
    }
    return selector->chosen->count ||
           fail("%s has none of the counters of the set '%s'. Name some of those that 'gpuline counters list' shows.",
                selector->catalog->device, set->name);
}

// ---- Saying what is wrong with a name

static bool is_among(const char *const *names, size_t count, const char *name)
{
    while (count--)
        if (names[count] == name)
            return true;
    return false;
}

// A suffix is kept out of the comparison, and put back on each suggestion.
static void suggest_names(const struct counter_catalog *catalog, const char *name, struct buffer *out)
{
    char base[NAME_SIZE];
    const char *suffix = metric_suffix(name);
    snprintf(base, sizeof base, "%.*s", (int)(suffix - name), name);
    const char *found[NEAREST_SHOWN];
    size_t count = 0;
    for (; count < NEAREST_SHOWN; count++) {
        struct nearest nearest = {.typed = base};
        for (size_t i = 0; i < catalog->counters.count; i++)
            if (!catalog->counters.items[i].unlisted && !is_among(found, count, catalog->counters.items[i].name))
                nearest_consider(&nearest, catalog->counters.items[i].name);
        for (const struct counter_set *set = catalog->vendor->sets; set->name; set++)
            if (!is_among(found, count, set->name))
                nearest_consider(&nearest, set->name);
        if (!nearest.name)
            break;
        found[count] = nearest.name;
    }
    for (size_t i = 0; i < count; i++) {
        const char *joint = i + 1 < count ? ", " : " or ";
        buffer_printf(out, "%s%s%.60s%s", i ? joint : " Did you mean ", found[i], suffix, i + 1 < count ? "" : "?");
    }
}

static void name_holders(const struct counter_catalog *catalog, const char *name, struct buffer *out)
{
    struct buffer devices = {0};
    for (size_t i = 0; i < counter_vendor_count; i++)
        counter_vendors[i]->who_has(&catalog->sources, name, &devices);
    if (devices.size)
        buffer_printf(out, " The devices that have it: %s.", buffer_text(&devices) + strlen(", "));
    buffer_free(&devices);
}

// The name may come from any file, and goes to a terminal.
static void quote_name(const char *name, struct buffer *out)
{
    size_t size = strnlen(name, 120);
    buffer_append_text(out, "'");
    for (const unsigned char *at = (const unsigned char *)name; size--; at++)
        buffer_printf(out, *at >= ' ' && *at <= '~' ? "%c" : "\\x%02x", *at);
    buffer_append_text(out, "'");
}

static void complain(struct selector *selector, const char *name, struct buffer *hint)
{
    struct buffer *out = &selector->complaint;
    if (++selector->unknown_count > UNKNOWN_EXPLAINED)
        return;
    buffer_printf(out, "%s has no counter ", selector->catalog->device);
    quote_name(name, out);
    buffer_append_text(out, ".");
    if (hint->size) {
        buffer_printf(out, " %s", buffer_text(hint));
    } else {
        suggest_names(selector->catalog, name, out);
        name_holders(selector->catalog, name, out);
    }
    buffer_append_text(out, "\n");
}

static const struct counter_set *find_set(const struct counter_catalog *catalog, const char *name)
{
    const struct counter_set *set = catalog->vendor->sets;
    while (set->name && strcmp(set->name, name) != 0)
        set++;
    return set;
}

static bool take_name(struct selector *selector, const char *name)
{
    struct buffer hint = {0};
    uint32_t counter = look_up(selector->catalog, name, &hint);
    const struct counter_set *set = find_set(selector->catalog, name);
    bool ok = true;
    if (counter != COUNTER_NONE)
        ok = take(selector, counter);
    else if (set->name)
        ok = take_set(selector, set);
    else if (strcmp(name, EVERYTHING) == 0)
        ok = take_everything(selector);
    else
        complain(selector, name, &hint);
    buffer_free(&hint);
    return ok;
}

bool counters_select(struct counter_catalog *catalog, const struct strings *names, struct counter_list *chosen)
{
    struct selector selector = {.catalog = catalog, .chosen = chosen};
    bool ok = true;
    for (size_t id = 1; ok && id < strings_count(names); id++)
        ok = take_name(&selector, strings_text(names, (int64_t)id));
    if (selector.unknown_count > UNKNOWN_EXPLAINED)
        buffer_printf(&selector.complaint, "It lacks %zu more of the names. ",
                      selector.unknown_count - UNKNOWN_EXPLAINED);
    if (ok && selector.unknown_count)
        ok = fail("%s'gpuline counters list' shows a device's counters, and --device names another device.",
                  buffer_text(&selector.complaint));
    buffer_free(&selector.complaint);
    map_free(&selector.taken);
    return ok;
}

bool counters_select_sets(struct counter_catalog *catalog, const struct strings *names, struct counter_list *chosen)
{
    struct selector selector = {.catalog = catalog, .chosen = chosen};
    bool ok = true;
    for (size_t id = 1; ok && id < strings_count(names); id++) {
        const char *name = strings_text(names, (int64_t)id);
        if (find_set(catalog, name)->name || strcmp(name, EVERYTHING) == 0)
            ok = take_name(&selector, name);
    }
    buffer_free(&selector.complaint);
    map_free(&selector.taken);
    return ok;
}

static bool select_on_installed(struct counter_catalog *catalog, const struct counter_sources *sources,
                                const struct strings *names, struct counter_list *chosen)
{
    struct buffer first_failure = {0};
    bool ok = false;
    for (size_t i = 0; !ok && i < counter_vendor_count; i++) {
        const char *device = counter_vendors[i]->installed(sources);
        if (!device)
            continue;
        counter_catalog_close(catalog);
        chosen->count = 0;
        ok = counter_catalog_open(catalog, counter_vendors[i], device, sources) &&
             counters_select(catalog, names, chosen);
        if (!ok && !first_failure.size)
            buffer_append_text(&first_failure, error_message());
    }
    if (!ok)
        error_set("%s", buffer_text(&first_failure));
    buffer_free(&first_failure);
    return ok;
}

bool counters_open_and_select(struct counter_catalog *catalog, const char *device,
                              const struct counter_sources *sources, const struct strings *names,
                              struct counter_list *chosen)
{
    *catalog = (struct counter_catalog){0};
    if (!device)
        return select_on_installed(catalog, sources, names, chosen);
    const struct counter_vendor *vendor = counter_vendor_of(device, sources);
    return vendor && counter_catalog_open(catalog, vendor, device, sources) && counters_select(catalog, names, chosen);
}
