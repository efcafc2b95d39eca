// Idle time between the commands of a batch, which the host has no part in. Our own timestamps may.
#include "analysis/advice/rule.h"

#include <inttypes.h>

// Timestamps that take this fraction of the span distort the picture enough to say so.
#define TIMESTAMP_SHARE_DIVISOR 10
// Their cost is measured on an idle device. In a run, a gap of up to this many times that may still be theirs; or up to
// this long, where it was not measured.
#define COST_DOUBT_FACTOR 4
#define UNMEASURED_COST_MOST_NS 100000

struct timestamps {
    int64_t commands; // that had their own
    int64_t cost_ns;  // or VALUE_NULL where no device measured it
};

static struct timestamps count_timestamps(const struct adviser *adviser)
{
    struct timestamps timestamps = {0, VALUE_NULL};
    for (size_t i = 0; i < adviser->idle->devices.count; i++) {
        const struct device *device = adviser_device(adviser, i);
        struct bytes properties = buffer_bytes(&device->properties);
        int64_t count = adviser->idle->devices.items[i].work_count;
        int64_t each_ns = args_integer(properties, "timestamp_cost_ns", VALUE_NULL), all_ns;
        if (!device_has_api(device, "vulkan") || device_times_only_batches(device))
            continue;
        timestamps.commands += count;
        if (each_ns >= 0 && !__builtin_mul_overflow(each_ns, count, &all_ns))
            timestamps.cost_ns = saturating_add(most_of(0, timestamps.cost_ns), all_ns);
    }
    return timestamps;
}

static bool is_large(const struct adviser *adviser, int64_t summed_ns)
{
    return adviser_cares(adviser, summed_ns) &&
           summed_ns / adviser->devices >= adviser->span_ns / TIMESTAMP_SHARE_DIVISOR;
}

static void note_timestamps(struct adviser *adviser, struct timestamps timestamps, const struct claim *gaps)
{
    struct claim claim = {.count = timestamps.commands, .at_ns = VALUE_NULL};
    struct buffer *message = adviser_add(adviser, "timestamp_overhead", ADVICE_CAVEAT, &claim);
    buffer_printf(message, "gpuline timed each of %" PRId64 " commands", adviser_count(adviser, timestamps.commands));
    if (timestamps.cost_ns != VALUE_NULL)
        buffer_printf(message, ", which cost the device about %s of its %s",
                      units_duration(least_of(timestamps.cost_ns / adviser->devices, adviser->span_ns)).text,
                      units_duration(adviser->span_ns).text);
    if (adviser_cares(adviser, gaps->ns))
        buffer_printf(message, ". Its timestamps may be much of the %s of gaps inside batches",
                      adviser_duration(adviser, gaps->ns).text);
    buffer_append_text(message, ". For the program's real speed, record with --vulkan-timing batches.");
}

void advise_on_batches(struct adviser *adviser)
{
    struct claim_total gaps = adviser_total(adviser, CLAIM_BATCH);
    struct timestamps timestamps = count_timestamps(adviser);
    int64_t most_ns = timestamps.cost_ns == VALUE_NULL
                          ? timestamps.commands * UNMEASURED_COST_MOST_NS
                          : least_of(timestamps.cost_ns, INT64_MAX / COST_DOUBT_FACTOR) * COST_DOUBT_FACTOR;
    if (is_large(adviser, most_of(timestamps.cost_ns, least_of(gaps.sum.ns, most_ns)))) {
        note_timestamps(adviser, timestamps, &gaps.sum);
        return;
    }
    gaps.sum.ns -= least_of(gaps.sum.ns, most_of(0, timestamps.cost_ns));
    if (!adviser_cares(adviser, gaps.sum.ns))
        return;
    struct buffer *message = adviser_add(adviser, "batch_gaps", ADVICE_REPEATED, &gaps.sum);
    buffer_printf(message, "idle inside batches, in %" PRId64 " gap%s,", adviser_count(adviser, gaps.sum.count),
                  adviser_count(adviser, gaps.sum.count) == 1 ? "" : "s");
    adviser_quote(adviser, message, " most of all before ", gaps.largest.name);
    buffer_append_text(message, ". That work was already submitted: look for barriers, waits for events or semaphores, "
                                "and commands that are not timed singly.");
}
