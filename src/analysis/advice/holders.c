// Chooses the ranges that best say where some time went.
#include "analysis/advice/rule.h"

static bool is_inside(const struct idle *idle, uint32_t name, uint32_t outer)
{
    // Names can enclose each other in a ring, so the climb is bounded.
    for (int depth = 0; name && depth < 256; depth++) {
        if (name == outer)
            return true;
        name = idle->ranges.items[name].parent;
    }
    return false;
}

// A range says little if one inside it holds most of the same time, or if it holds nearly all there is.
static bool is_a_wrapper(const struct idle *idle, enum holding holding, uint32_t name, const uint64_t *inner_ns,
                         int64_t total_ns)
{
    uint64_t held_ns = idle->ranges.items[name].ns[holding];
    bool holds_all = held_ns >= (uint64_t)total_ns / 10 * 9;
    return inner_ns[name] >= held_ns / (holds_all ? 10 : 2);
}

// For each name, the most that any one range inside it holds. Operators displace nothing, since the
// outermost is the one that the program called.
static uint64_t *largest_inside(const struct idle *idle, enum holding holding)
{
    uint64_t *inner_ns = calloc(idle->ranges.count + 1, sizeof *inner_ns);
    for (size_t name = 1; inner_ns && name < idle->ranges.count; name++) {
        const struct name_holdings *inner = &idle->ranges.items[name];
        uint32_t outer = inner->parent;
        for (int depth = 0; inner->ns[holding] && !(inner->roles & (RANGE_PYTHON | RANGE_OPERATOR)) && outer &&
                            outer != name && depth < 256;
             depth++) {
            const struct name_holdings *holder = &idle->ranges.items[outer];
            // A name that holds more than its parent has other parents too.
            if (inner->ns[holding] <= holder->ns[holding] && inner->ns[holding] > inner_ns[outer])
                inner_ns[outer] = inner->ns[holding];
            outer = holder->parent;
        }
    }
    return inner_ns;
}

size_t adviser_holders(const struct adviser *adviser, enum holding holding, int64_t total_ns, uint32_t *names,
                       size_t most)
{
    const struct idle *idle = adviser->idle;
    uint64_t *inner_ns = largest_inside(idle, holding);
    size_t count = 0;
    uint64_t listed_ns = 0;
    for (bool found = inner_ns != NULL; found && count < most; count += found) {
        uint64_t best_ns = (uint64_t)total_ns / 20;
        found = false;
        for (uint32_t name = 1; name < idle->ranges.count; name++) {
            const struct name_holdings *range = &idle->ranges.items[name];
            uint64_t weight_ns = (range->roles & RANGE_OPERATOR) ? range->ns[holding] / 2 : range->ns[holding];
            bool fits = weight_ns > best_ns && !(range->roles & (RANGE_PYTHON | RANGE_STEP)) &&
                        !is_a_wrapper(idle, holding, name, inner_ns, total_ns);
            // A name with several parents can overlap one that is listed, which shows as more than the whole.
            fits = fits && (!count || listed_ns + range->ns[holding] <= (uint64_t)total_ns);
            for (size_t i = 0; fits && i < count; i++)
                fits = !is_inside(idle, name, names[i]) && !is_inside(idle, names[i], name);
            if (fits) {
                found = true;
                names[count] = name;
                best_ns = weight_ns;
            }
        }
        listed_ns += found ? idle->ranges.items[names[count]].ns[holding] : 0;
    }
    free(inner_ns);
    for (size_t i = 1; i < count; i++) {
        uint32_t name = names[i];
        size_t at = i;
        for (; at && idle->ranges.items[names[at - 1]].ns[holding] < idle->ranges.items[name].ns[holding]; at--)
            names[at] = names[at - 1];
        names[at] = name;
    }
    return count;
}

uint32_t adviser_main_operator(const struct adviser *adviser, enum holding holding, uint32_t outer)
{
    const struct idle *idle = adviser->idle;
    uint64_t outer_ns = idle_range(idle, outer)->ns[holding], best_ns = outer_ns / 20;
    uint32_t best = 0;
    for (uint32_t name = 1; name < idle->ranges.count; name++) {
        const struct name_holdings *range = &idle->ranges.items[name];
        if ((range->roles & RANGE_OPERATOR) && range->ns[holding] > best_ns && range->ns[holding] <= outer_ns &&
            name != outer && is_inside(idle, name, outer)) {
            best = name;
            best_ns = range->ns[holding];
        }
    }
    return best;
}

// The name without a last part in brackets, as in "forward (layer 3)".
static struct bytes family_of(struct bytes name)
{
    const uint8_t *bracket =
        name.size && name.data[name.size - 1] == ')' ? memmem(name.data, name.size, " (", 2) : NULL;
    return (struct bytes){name.data, bracket ? (size_t)(bracket - name.data) : 0};
}

uint32_t adviser_main_holder(const struct adviser *adviser, enum holding holding, int64_t total_ns)
{
    const struct idle *idle = adviser->idle;
    struct catalog *catalog = trace_catalog(adviser->trace);
    uint64_t half_ns = (uint64_t)total_ns / 2;
    uint32_t holder = 0;
    if (!adviser_holders(adviser, holding, total_ns, &holder, 1) || idle->ranges.items[holder].ns[holding] < half_ns)
        holder = 0;
    if (holder && !(idle->ranges.items[holder].roles & RANGE_OPERATOR))
        return holder;
    struct map families = {0};
    for (uint32_t name = 1; name < idle->ranges.count; name++) {
        struct bytes family = family_of(catalog_bytes(catalog, name));
        if (!family.size || !idle->ranges.items[name].ns[holding])
            continue;
        uint32_t id = strings_intern(&catalog->strings, family);
        int64_t *held_ns = map_slot(&families, id, 0);
        if (!held_ns)
            break;
        *held_ns = (int64_t)((uint64_t)*held_ns + idle->ranges.items[name].ns[holding]);
        if ((uint64_t)*held_ns >= half_ns) {
            holder = id;
            break;
        }
    }
    map_free(&families);
    return holder;
}
