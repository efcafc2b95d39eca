#include "analysis/idle/host_spans.h"

// An outlier is at least this long, and this many doublings longer than the median call of its name.
#define OUTLIER_LEAST_NS 100000
#define OUTLIER_DOUBLINGS 4

struct call_lengths {
    uint64_t count;
    uint32_t by_doubling[64];
};

struct collector {
    struct sweeps *sweeps;
    ARRAY(uint32_t) length_index; // by name, plus one
    ARRAY(struct call_lengths) lengths;
    struct map first_builds; // by subject, and process with name: the earliest start
};

static int doublings(int64_t ns)
{
    return 63 - __builtin_clzll((uint64_t)ns | 1);
}

// The start of the first call that built what this one does. NULL if it is no build, or does not say of what.
static int64_t *first_build(struct collector *collector, const struct batch *batch, size_t row)
{
    if ((batch->column[COL_FLAGS][row] & (FLAG_COMPILES | FLAG_FAILED)) != FLAG_COMPILES ||
        batch->column[COL_ID][row] == VALUE_NULL)
        return NULL;
    uint64_t process = trace_catalog(collector->sweeps->trace)->tracks.items[batch->column[COL_TRACK][row]].process;
    size_t known = collector->first_builds.count;
    int64_t *start_ns = map_slot(&collector->first_builds, batch->column[COL_ID][row],
                                 (int64_t)(process << 32 | (uint64_t)batch->column[COL_NAME][row]));
    collector->sweeps->failed |= !start_ns;
    if (start_ns && collector->first_builds.count > known)
        *start_ns = INT64_MAX;
    return start_ns;
}

static bool measure_calls(void *context, const struct batch *batch)
{
    struct collector *collector = context;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t name = batch->column[COL_NAME][row], *built_ns = first_build(collector, batch, row);
        if (built_ns)
            *built_ns = least_of(*built_ns, batch->column[COL_START][row]);
        if (!array_cover(&collector->length_index, name))
            return false;
        uint32_t *index = &collector->length_index.items[name];
        if (!*index && !array_push(&collector->lengths, (struct call_lengths){0}))
            return false;
        *index = *index ? *index : (uint32_t)collector->lengths.count;
        struct call_lengths *lengths = &collector->lengths.items[*index - 1];
        if (lengths->count < UINT32_MAX) {
            lengths->count++;
            lengths->by_doubling[doublings(batch->column[COL_DURATION][row])]++;
        }
    }
    return true;
}

static bool is_outlier(const struct collector *collector, int64_t name, int64_t duration_ns)
{
    if (duration_ns < OUTLIER_LEAST_NS || (size_t)name >= collector->length_index.count ||
        !collector->length_index.items[name])
        return false;
    const struct call_lengths *lengths = &collector->lengths.items[collector->length_index.items[name] - 1];
    uint64_t far_shorter = 0;
    for (int doubling = 0; doubling <= doublings(duration_ns) - OUTLIER_DOUBLINGS; doubling++)
        far_shorter += lengths->by_doubling[doubling];
    return 2 * far_shorter >= lengths->count;
}

static bool touches(const struct sweeps *sweeps, int64_t track, struct span span)
{
    struct span asked = sweeps->asked[track];
    return asked.start_ns < asked.end_ns && span.start_ns < asked.end_ns && span.end_ns > asked.start_ns;
}

static bool add_span(struct sweeps *sweeps, int64_t track, struct span span, struct span_item item)
{
    item.name = names_demangled(trace_names(sweeps->trace), item.name);
    return sorter_add(sweeps->items, (struct sort_key){track, span.start_ns, -span.end_ns}, &item, sizeof item);
}

// Profilers often file their own time under a thread of their own, or none. It then counts for each of the process's.
static bool add_overhead(struct sweeps *sweeps, int64_t track, struct span span, struct span_item item)
{
    const struct catalog *catalog = trace_catalog(sweeps->trace);
    item.kind = ITEM_OVERHEAD;
    // A full queue is the program's doing, though CUPTI files it as overhead.
    if (bytes_are(catalog_bytes(catalog, item.name), "Command Buffer Full"))
        return true;
    // CUPTI files the loading of code as overhead, though it happens without a profiler too.
    if (strstr(strings_text(&catalog->strings, item.name), "Loading"))
        item.flags |= FLAG_COMPILES;
    if (sweeps->asked[track].start_ns < sweeps->asked[track].end_ns)
        return !touches(sweeps, track, span) || add_span(sweeps, track, span, item);
    const struct process *own = &catalog->processes.items[catalog->tracks.items[track].process];
    for (size_t other = 0; other < catalog->tracks.count; other++) {
        const struct process *process = &catalog->processes.items[catalog->tracks.items[other].process];
        bool is_related = process == own || (own->pid <= 0 && own->rank == process->rank);
        if (is_related && touches(sweeps, (int64_t)other, span) && !add_span(sweeps, (int64_t)other, span, item))
            return false;
    }
    return true;
}

// A launching thread may be waiting for it, with no call to show for that.
static bool add_build(struct sweeps *sweeps, int64_t track, struct span span, struct span_item item)
{
    const struct catalog *catalog = trace_catalog(sweeps->trace);
    item.kind = ITEM_BUILD;
    for (int64_t other = 0; other < (int64_t)catalog->tracks.count; other++)
        if (other != track && catalog->tracks.items[other].process == catalog->tracks.items[track].process &&
            touches(sweeps, other, span) && !add_span(sweeps, other, span, item))
            return false;
    return true;
}

static bool add_call(struct collector *collector, const struct batch *batch, size_t row, struct span span,
                     struct span_item item)
{
    int64_t track = batch->column[COL_TRACK][row];
    const int64_t *built_ns = first_build(collector, batch, row);
    item.kind = ITEM_CALL;
    if (built_ns)
        item.flags |= *built_ns < span.start_ns ? CALL_BUILDS_AGAIN : CALL_BUILDS_NEW;
    if ((item.flags & FLAG_COMPILES) && !add_build(collector->sweeps, track, span, item))
        return false;
    if (!touches(collector->sweeps, track, span))
        return true;
    item.flags |= is_outlier(collector, item.name, span.end_ns - span.start_ns) ? CALL_IS_OUTLIER : 0;
    return add_span(collector->sweeps, track, span, item);
}

static bool add_spans(void *context, const struct batch *batch)
{
    struct collector *collector = context;
    struct sweeps *sweeps = collector->sweeps;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t track = batch->column[COL_TRACK][row], duration_ns = batch->column[COL_DURATION][row];
        struct span span = {batch->column[COL_START][row], batch->column[COL_START][row] + duration_ns};
        struct span_item item = {ITEM_RANGE, (uint32_t)batch->column[COL_NAME][row],
                                 (uint32_t)batch->column[COL_FLAGS][row], (uint32_t)batch->column[COL_CATEGORY][row]};
        if (!duration_ns || (item.flags & FLAG_BAD_TIME))
            continue;
        item.flags &= (1U << FLAG_COUNT) - 1;
        bool ok;
        if (batch->kind == EVENT_OVERHEAD)
            ok = add_overhead(sweeps, track, span, item);
        else if (batch->kind == EVENT_CALL)
            ok = add_call(collector, batch, row, span, item);
        else
            ok = !touches(sweeps, track, span) || add_span(sweeps, track, span, item);
        if (!ok)
            return false;
    }
    return true;
}

bool host_spans_collect(struct sweeps *sweeps)
{
    struct collector collector = {.sweeps = sweeps};
    struct selection calls = {KIND_BIT(EVENT_CALL), COL_BIT(COL_ID), 0};
    struct selection spans = {KINDS_RANGES | KIND_BIT(EVENT_CALL) | KIND_BIT(EVENT_OVERHEAD),
                              COL_BIT(COL_CATEGORY) | COL_BIT(COL_ID), 0};
    bool ok = trace_visit(sweeps->trace, &calls, 0, measure_calls, &collector) &&
              trace_visit(sweeps->trace, &spans, 0, add_spans, &collector);
    array_free(&collector.length_index);
    array_free(&collector.lengths);
    map_free(&collector.first_builds);
    return ok;
}
