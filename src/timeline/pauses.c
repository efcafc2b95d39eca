#include "timeline/pauses.h"

static bool collect_windows(void *context, const struct batch *batch)
{
    struct pauses *windows = context;
    for (size_t row = 0; row < batch->count; row++)
        if (!array_push(&windows->list, batch_span(batch, row)))
            return false;
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

// The windows become the pauses between them, in place.
static bool build(struct trace *trace, void *result)
{
    struct pauses *pauses = result;
    if (!trace_visit(trace, &(struct selection){.kinds = ONLY(WINDOW)}, 0, collect_windows, pauses))
        return false;
    struct span *spans = pauses->list.items;
    size_t windows = pauses->list.count;
    pauses->is_captured = windows || trace_is_mid_run(trace);
    if (!windows)
        return true;
    qsort(spans, windows, sizeof *spans, compare_starts);
    int64_t reach_ns = spans[0].end_ns;
    pauses->list.count = 0;
    for (size_t i = 1; i < windows; i++) {
        struct span window = spans[i];
        if (window.start_ns > reach_ns)
            spans[pauses->list.count++] = (struct span){reach_ns, window.start_ns};
        reach_ns = window.end_ns > reach_ns ? window.end_ns : reach_ns;
    }
    return true;
}

static void release(void *result)
{
    array_free(&((struct pauses *)result)->list);
}

const struct pauses *pauses_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct pauses), build, release};
    return trace_derive(trace, &derivation);
}
