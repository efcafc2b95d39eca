// Advice on communication. A collective's duration is mostly waiting; its shortest copy over the ranks bounds the
// transfer.
#include "analysis/advice/rule.h"
#include "analysis/ranks.h"
#include "analysis/shortlist.h"

#include <inttypes.h>
#include <math.h>

#define LATE_RANKS_NAMED 3

struct name_time {
    double own_ns, others_ns;
};

// What one rank spent its time on, beside the mean of the others.
struct contrast {
    struct trace *trace;
    int64_t rank;
    double other_ranks;
    ARRAY(struct name_time) names;
};

static bool add_times(void *context, const struct batch *batch)
{
    struct contrast *contrast = context;
    const struct catalog *catalog = trace_catalog(contrast->trace);
    for (size_t row = 0; row < batch->count; row++) {
        int64_t name = names_demangled(trace_names(contrast->trace), batch->column[COL_NAME][row]);
        if ((batch->column[COL_FLAGS][row] & FLAGS_UNTIMED) ||
            (batch->kind == EVENT_KERNEL && trace_is_communication(contrast->trace, name)))
            continue;
        if (!array_cover(&contrast->names, name))
            return false;
        double ns = (double)batch->column[COL_DURATION][row];
        if (catalog->processes.items[catalog->tracks.items[batch->column[COL_TRACK][row]].process].rank ==
            contrast->rank)
            contrast->names.items[name].own_ns += ns;
        else
            contrast->names.items[name].others_ns += ns / contrast->other_ranks;
    }
    return true;
}

// Of the names that show most of the excess, the one with the least time in all, which is the innermost.
static uint32_t largest_excess(const struct contrast *contrast, double least_ns)
{
    const struct name_time *names = contrast->names.items;
    double most_ns = 0;
    for (size_t name = 1; name < contrast->names.count; name++)
        most_ns = fmax(most_ns, names[name].own_ns - names[name].others_ns);
    uint32_t best = 0;
    for (uint32_t name = 1; name < contrast->names.count; name++)
        if (names[name].own_ns - names[name].others_ns >= fmax(least_ns, 0.7 * most_ns) &&
            (!best || names[name].own_ns < names[best].own_ns) &&
            !(trace_range_roles(contrast->trace, name, 0) & RANGE_STEP))
            best = name;
    return best;
}

// Looks at its device work first, and at its host only if that explains too little. Returns the name, or 0.
static uint32_t append_activity(struct adviser *adviser, struct buffer *message, const struct ranks *ranks,
                                size_t place)
{
    const uint32_t kinds[] = {KINDS_DEVICE_WORK, KINDS_RANGES};
    uint32_t name = 0;
    for (size_t i = 0; !adviser->failed && !name && i < COUNT_OF(kinds); i++) {
        struct contrast contrast = {
            adviser->trace, ranks->matched.ranks.items[place].rank, (double)ranks->matched.ranks.count - 1, {0}};
        adviser->failed |=
            !trace_visit(adviser->trace, &(struct selection){.kinds = kinds[i]}, FILTER_PART, add_times, &contrast);
        name = largest_excess(&contrast, (double)ranks->lateness.items[place].late_ns / 3 + 1);
        if (name) {
            const struct name_time *time = &contrast.names.items[name];
            buffer_printf(message, ", where its %s spent %s", i ? "host" : "device",
                          units_duration((int64_t)fmin(time->own_ns, (double)TIME_LIMIT)).text);
            adviser_quote(adviser, message, " in ", name);
            buffer_printf(message, " against the others' %s",
                          units_duration((int64_t)fmin(time->others_ns, (double)TIME_LIMIT)).text);
        }
        array_free(&contrast.names);
    }
    return name;
}

// The latest first. Returns how many stand out.
static size_t latest_ranks(const struct ranks *ranks, size_t places[LATE_RANKS_NAMED])
{
    const struct rank_lateness *lateness = ranks->lateness.items;
    struct shortlist latest = SHORTLIST_IN(places, LATE_RANKS_NAMED);
    for (size_t place = 0; place < ranks->matched.ranks.count; place++)
        if (lateness[place].late_ns && lateness[place].times_last)
            shortlist_offer(&latest, &place, lateness[place].late_ns);
    size_t count = latest.count;
    while (count > 1 && lateness[places[count - 1]].late_ns < lateness[places[0]].late_ns / 3)
        count--;
    return count;
}

static void advise_on_late_ranks(struct adviser *adviser, const struct ranks *ranks, struct claim claim)
{
    size_t places[LATE_RANKS_NAMED], count = latest_ranks(ranks, places);
    if (!count || !adviser_cares(adviser, claim.ns))
        return;
    struct buffer *message = adviser_add(adviser, "late_rank", ADVICE_REPEATED, &claim);
    buffer_append_text(message, "of waiting for the last rank into a collective");
    for (size_t i = 0; i < count; i++) {
        buffer_printf(message, "%s rank %" PRId64 " is last into %" PRId64 " of %" PRId64, i ? ";" : ":",
                      ranks->matched.ranks.items[places[i]].rank, ranks->lateness.items[places[i]].times_last,
                      ranks->collectives);
        uint32_t name = append_activity(adviser, message, ranks, places[i]);
        if (!i && !adviser->failed)
            adviser->advice->items.items[adviser->advice->items.count - 1].name = name;
    }
    buffer_append_text(message, ". Even out the work, or check that rank's input, CPU binding and device clocks.");
}

void advise_on_communication(struct adviser *adviser)
{
    struct claim_total total = adviser_total(adviser, CLAIM_COMMUNICATION);
    if (!adviser_cares(adviser, total.sum.ns))
        return;
    const struct ranks *ranks = ranks_of(adviser->trace);
    adviser->failed |= !ranks;
    if (!ranks)
        return;
    struct claim transfer = total.sum, waiting = total.sum;
    bool is_matched = ranks->transfer_ns + ranks->wait_ns + ranks->first_wait_ns > 0;
    if (is_matched) {
        // Waiting comes first in a collective, so it is what computation hides first.
        transfer.ns = (int64_t)fmin((double)total.sum.ns, ranks->transfer_ns);
        double share = ranks->wait_ns / fmax(1, ranks->wait_ns + ranks->first_wait_ns);
        waiting.ns = (int64_t)fmin(ranks->wait_ns, (double)(total.sum.ns - transfer.ns) * share);
    }
    if (adviser_cares(adviser, transfer.ns)) {
        struct buffer *message = adviser_add(adviser, "exposed_communication", ADVICE_REPEATED, &transfer);
        adviser_quote(adviser, message, "of communication that no computation hides, most in ", total.largest.name);
        buffer_append_text(
            message, is_matched ? ". Overlap it with computation, or send less."
                                : "; one rank's trace cannot tell transfer from waiting for the others. Overlap it "
                                  "with computation, and give every rank's trace to find a late one.");
    }
    if (is_matched)
        advise_on_late_ranks(adviser, ranks, waiting);
}
