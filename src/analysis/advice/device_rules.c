// Advice for a device that was busy, but not usefully.
#include "analysis/advice/rule.h"

#include <inttypes.h>

// Fewer tiny copies than this are not worth batching.
#define TINY_COPIES_LEAST 10

static const struct {
    enum claim_kind kind;
    const char *rule, *what, *remedy;
} copy_rules[] = {
    {CLAIM_COPY, "exposed_copies", "copies that no kernel overlaps",
     "Move less data, or copy on a second stream while kernels run."},
    {CLAIM_PAGEABLE_COPY, "pageable_copies", "copies of pageable memory that no kernel overlaps",
     "Pin the host memory, so that they are faster and can run on a second stream."},
    {CLAIM_SLOW_COPY, "slow_copies", "slow copies that no kernel overlaps",
     "Use pinned, contiguous memory, and check the link's speed and the NUMA node."},
    {CLAIM_MIGRATION, "page_migration", "migrations of managed memory and the gaps before them",
     "Prefetch it in bulk before each side uses it, or keep the data on the device."},
    {CLAIM_TINY_COPY, "tiny_copies", "tiny copies and the gaps before them",
     "Pack them into one copy, or keep the data on the device."},
};

static void append_evidence(const struct adviser *adviser, struct buffer *message, const struct claim_total *total)
{
    buffer_printf(message, ": %" PRId64, adviser_count(adviser, total->sum.count));
    adviser_quote(adviser, message, " such as ", total->largest.name);
    if (total->sum.bytes && total->sum.copy_ns)
        buffer_printf(message, ", %s at %s", units_bytes((double)total->sum.bytes / (double)adviser->devices).text,
                      units_rate((double)total->sum.bytes * 1e9 / (double)total->sum.copy_ns).text);
    // Ranges hold the copies of every rule together, so one can be named only where this rule has most of them.
    double all_ns = 0;
    for (size_t i = 0; i < COUNT_OF(copy_rules); i++)
        all_ns += (double)adviser_total(adviser, copy_rules[i].kind).sum.ns;
    uint32_t range =
        (double)total->sum.ns >= 0.75 * all_ns ? adviser_main_holder(adviser, HELD_COPIES, total->sum.ns) : 0;
    if (range)
        adviser_quote(adviser, message, ", mostly launched in ", range);
}

void advise_on_copies(struct adviser *adviser)
{
    for (size_t i = 0; i < COUNT_OF(copy_rules); i++) {
        struct claim_total total = adviser_total(adviser, copy_rules[i].kind);
        bool is_tiny = copy_rules[i].kind == CLAIM_TINY_COPY;
        if (!adviser_cares(adviser, total.sum.ns) ||
            (is_tiny && adviser_count(adviser, total.sum.count) < TINY_COPIES_LEAST))
            continue;
        struct buffer *message = adviser_add(adviser, copy_rules[i].rule, ADVICE_REPEATED, &total.sum);
        buffer_printf(message, "in %s", copy_rules[i].what);
        append_evidence(adviser, message, &total);
        buffer_printf(message, ". %s", copy_rules[i].remedy);
    }
}

void advise_on_grids(struct adviser *adviser)
{
    for (size_t i = 0; i < adviser->idle->claims.count; i++) {
        const struct claim *claim = &adviser->idle->claims.items[i];
        if (claim->kind != CLAIM_SMALL_GRID || !adviser_cares(adviser, claim->ns))
            continue;
        struct buffer *message = adviser_add(adviser, "small_grid", ADVICE_REPEATED, claim);
        adviser_quote(adviser, message, "lost to a small grid: ", claim->name);
        buffer_printf(message,
                      " runs alone with at most %" PRId64 " block%s on %" PRId64 " compute units. Split its work "
                      "into more blocks, or run other work beside it.",
                      claim->blocks, claim->blocks == 1 ? "" : "s", claim->compute_units);
    }
}

void advise_on_stream_waits(struct adviser *adviser)
{
    struct claim_total total = adviser_total(adviser, CLAIM_STREAM_WAIT);
    if (!adviser_cares(adviser, total.sum.ns))
        return;
    struct buffer *message = adviser_add(adviser, "stream_wait", ADVICE_REPEATED, &total.sum);
    adviser_quote(adviser, message, "idle while a stream waited for another, most before ", total.largest.name);
    buffer_append_text(message, ". Record the awaited event sooner, or queue independent work ahead of the wait.");
}

static const char *remedy_for_unknown(const struct adviser *adviser, const struct claim *sum)
{
    if (!adviser->idle->knows_launches)
        return "The trace has too little to say more: record it again with API calls and markers.";
    if (sum->unlaunched_ns > sum->ns / 2)
        return "The launches of that work are not in the trace: start recording earlier, and on every thread.";
    if (adviser_program(adviser) <= PROGRAM_VULKAN)
        return "The work was already submitted, so look for a semaphore that it waits on, for time that the driver "
               "takes to start a batch, or for another process on the device.";
    if (adviser_program(adviser) == PROGRAM_OPENCL)
        return "The work was already queued, so look for an event that it waits on, for a queue that is flushed late, "
               "or for another process on the device.";
    return "The work was already launched, so look for kernels that the trace lacks, such as a graph's, or for "
           "another process on the device.";
}

void advise_on_unknown(struct adviser *adviser)
{
    struct claim_total total = adviser_total(adviser, CLAIM_UNKNOWN);
    if (!adviser_cares(adviser, total.sum.ns))
        return;
    const struct claim *longest = &total.largest;
    for (size_t i = 0; i < adviser->idle->claims.count; i++) {
        const struct claim *claim = &adviser->idle->claims.items[i];
        if (claim->kind == CLAIM_UNKNOWN && claim->longest_ns > longest->longest_ns)
            longest = claim;
    }
    total.sum.name = longest->name;
    total.sum.at_ns = longest->at_ns;
    struct buffer *message = adviser_add(adviser, "unexplained", ADVICE_REPEATED, &total.sum);
    if (total.sum.count == 1)
        buffer_append_text(message, "idle for an unknown cause, in one gap");
    else
        buffer_printf(message, "idle for an unknown cause, in %" PRId64 " gaps; the longest, %s, came", total.sum.count,
                      units_duration(longest->longest_ns).text);
    adviser_quote(adviser, message, " before ", longest->name);
    buffer_printf(message, ". %s", remedy_for_unknown(adviser, &total.sum));
}
