#include "counters/plan.h"

// CUPTI takes seconds to answer about thousands of metrics, so it is asked about this many at a time.
#define QUESTION_SIZE 64

static bool append(struct counter_list *list, const uint32_t *counters, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!array_push(list, counters[i]))
            return false;
    return true;
}

static bool vendor_accepts(struct counter_catalog *catalog, const uint32_t *counters, size_t count)
{
    return catalog->vendor->count_passes(catalog, counters, count, NULL);
}

// For CUPTI, the batch's first members stand for the rest, which were found to go with them.
static bool goes_with(struct counter_catalog *catalog, const struct counter_list *batch, const uint32_t *counters,
                      size_t count)
{
    struct counter_list both = {0};
    bool asks_about_all = batch->count < QUESTION_SIZE || catalog->vendor->batches_are_passes;
    bool goes = append(&both, batch->items, asks_about_all ? batch->count : QUESTION_SIZE) &&
                append(&both, counters, count) && vendor_accepts(catalog, both.items, both.count);
    array_free(&both);
    return goes;
}

// Puts the counters into the first batch that can take them all, and failing that deals with each half. CUPTI will not
// mix some units' metrics, such as those of the chip-to-chip link, with the others.
// NOLINTNEXTLINE(misc-no-recursion): halves each time
static bool add_to_batches(struct counter_catalog *catalog, const uint32_t *counters, size_t count, size_t per_pass,
                           struct pass_plan *plan)
{
    if (!vendor_accepts(catalog, counters, count))
        return count == 1 ? array_push(&plan->impossible, *counters)
                          : add_to_batches(catalog, counters, count / 2, per_pass, plan) &&
                                add_to_batches(catalog, counters + count / 2, count - count / 2, per_pass, plan);
    for (size_t i = 0; i < plan->passes.count; i++) {
        struct counter_list *batch = &plan->passes.items[i];
        if (batch->count + count <= per_pass && goes_with(catalog, batch, counters, count))
            return append(batch, counters, count);
    }
    return array_push(&plan->passes, (struct counter_list){0}) &&
           append(&plan->passes.items[plan->passes.count - 1], counters, count);
}

static bool plan_by_vendor(struct counter_catalog *catalog, const struct counter_list *chosen, size_t per_pass,
                           struct pass_plan *plan)
{
    for (size_t first = 0, count; first < chosen->count; first += count) {
        count = chosen->count - first < per_pass ? chosen->count - first : per_pass;
        count = count < QUESTION_SIZE ? count : QUESTION_SIZE;
        count = catalog->vendor->batches_are_passes ? 1 : count; // so that each fills the first pass with room
        if (!add_to_batches(catalog, chosen->items + first, count, per_pass, plan))
            return false;
    }
    for (size_t i = 0, passes; i < plan->passes.count; i++) {
        if (!catalog->vendor->count_passes(catalog, plan->passes.items[i].items, plan->passes.items[i].count, &passes))
            return false;
        plan->pass_count += passes;
    }
    return true;
}

unsigned *plan_uses(const struct counter_catalog *catalog, const struct counter_list *chosen)
{
    unsigned *uses = allocate(catalog->counters.count + 1, sizeof *uses);
    if (!uses)
        return NULL;
    for (size_t i = 0; i < chosen->count; i++) {
        const struct counter *counter = &catalog->counters.items[chosen->items[i]];
        for (size_t j = 0; j < counter->inputs.count; j++)
            uses[counter->inputs.items[j].counter] |= counter->inputs.items[j].uses;
    }
    return uses;
}

// An accumulated counter takes a second slot, which adds up the first.
static struct packing_item *weigh(const struct counter_catalog *catalog, const struct counter_list *chosen)
{
    unsigned *uses = plan_uses(catalog, chosen);
    struct packing_item *items = calloc(catalog->counters.count + 1, sizeof *items);
    for (size_t i = 0; uses && items && i < catalog->counters.count; i++) {
        if (!uses[i])
            continue;
        uint32_t block = catalog->counters.items[i].block, room = catalog->blocks.items[block].slots;
        uint32_t slots = 2U * (uint32_t)__builtin_popcount(uses[i]) - (uses[i] & USE_PLAIN);
        items[i] = (struct packing_item){block, slots < room ? slots : room};
    }
    if (!uses || !items) {
        free(items);
        items = NULL;
        (void)fail_out_of_memory();
    }
    free(uses);
    return items;
}

static bool gather_groups(const struct counter_catalog *catalog, const struct counter_list *chosen,
                          struct pass_list *groups)
{
    for (size_t i = 0; i < chosen->count; i++) {
        const struct counter *counter = &catalog->counters.items[chosen->items[i]];
        if (!array_cover(groups, i))
            return false;
        for (size_t j = 0; j < counter->inputs.count; j++)
            if (!array_push(&groups->items[i], counter->inputs.items[j].counter))
                return false;
    }
    return true;
}

static bool plan_with(struct counter_catalog *catalog, const struct counter_list *chosen, size_t per_pass,
                      enum effort effort, struct pass_plan *plan)
{
    if (catalog->vendor->count_passes)
        return plan_by_vendor(catalog, chosen, per_pass, plan);
    struct pass_list groups = {0};
    struct packing_item *items = weigh(catalog, chosen);
    bool ok = items && gather_groups(catalog, chosen, &groups);
    struct packing_problem problem = {
        items,       catalog->counters.count, catalog->blocks.items, catalog->blocks.count, per_pass, groups.items,
        groups.count};
    ok = ok && passes_pack(&problem, effort, &plan->passes);
    plan->pass_count = plan->passes.count;
    pass_list_free(&groups);
    free(items);
    return ok;
}

bool plan_make(struct counter_catalog *catalog, const struct counter_list *chosen, size_t per_pass,
               struct pass_plan *plan)
{
    return plan_with(catalog, chosen, per_pass, EFFORT_FULL, plan);
}

void plan_free(struct pass_plan *plan)
{
    pass_list_free(&plan->passes);
    array_free(&plan->impossible);
}

bool plan_splits(const struct pass_plan *plan, const struct counter *counter)
{
    for (const struct counter_list *pass = plan->passes.items; pass != plan->passes.items + plan->passes.count;
         pass++) {
        size_t found = 0;
        for (size_t i = 0; i < counter->inputs.count; i++)
            for (size_t j = 0; j < pass->count; j++)
                found += pass->items[j] == counter->inputs.items[i].counter;
        if (found == counter->inputs.count)
            return false;
    }
    return counter->inputs.count > 1;
}

static bool check_fit(struct counter_catalog *catalog, const struct counter_list *chosen, struct plan_limits limits,
                      enum effort effort, bool *fits)
{
    struct pass_plan plan = {0};
    bool ok = plan_with(catalog, chosen, limits.per_pass, effort, &plan);
    *fits = plan.pass_count <= limits.passes;
    plan_free(&plan);
    return ok;
}

// While counters fit, ever longer runs of them are tried at once, since each question to a vendor takes milliseconds.
bool plan_fit(struct counter_catalog *catalog, const struct counter_list *chosen, struct plan_limits limits,
              struct counter_list *kept, struct counter_list *rest)
{
    bool fits = true;
    if (limits.passes != NO_LIMIT && !check_fit(catalog, chosen, limits, EFFORT_FULL, &fits))
        return false;
    if (fits)
        return append(kept, chosen->items, chosen->count);
    for (size_t next = 0, run = 1; next < chosen->count;) {
        run = run < chosen->count - next ? run : chosen->count - next;
        if (!append(kept, chosen->items + next, run) || !check_fit(catalog, kept, limits, EFFORT_QUICK, &fits))
            return false;
        kept->count -= fits ? 0 : run;
        if (!fits && run == 1 && !array_push(rest, chosen->items[next]))
            return false;
        next += fits || run == 1 ? run : 0;
        run = fits ? 2 * run : 1;
    }
    return true;
}

bool plan_split(struct counter_catalog *catalog, const struct counter_list *chosen, struct plan_limits limits,
                struct pass_list *sets, struct counter_list *too_large)
{
    bool ok = append(too_large, chosen->items, chosen->count);
    while (ok && too_large->count) {
        struct counter_list kept = {0}, rest = {0};
        ok = plan_fit(catalog, too_large, limits, &kept, &rest);
        array_free(too_large);
        *too_large = rest;
        if (!ok || !kept.count || !(ok = array_push(sets, kept))) {
            array_free(&kept);
            break;
        }
    }
    return ok;
}
