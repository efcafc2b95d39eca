// Things worth knowing, for which no saving can be claimed.
#include "analysis/advice/rule.h"
#include "analysis/occupancy.h"

#include <inttypes.h>

// Many good kernels trade occupancy for registers, so only an extreme one that takes much of the time is mentioned.
#define LOW_OCCUPANCY_PERCENT 12.5
#define OCCUPANCY_SHARE_DIVISOR 10

void note_missing_work(struct adviser *adviser)
{
    if (!adviser->advice->may_lack_work)
        return;
    struct claim untimed = adviser_total(adviser, CLAIM_UNTIMED).sum;
    if (!untimed.ns)
        untimed = (struct claim){.count = VALUE_NULL, .at_ns = VALUE_NULL};
    struct buffer *message = adviser_add(adviser, "incomplete_trace", ADVICE_CAVEAT, &untimed);
    buffer_append_text(message, "The trace is incomplete, so the device may have been busier than it shows. ");
    if (untimed.ns)
        buffer_printf(message, "Work with no times may have run in %s of the idle time, which no advice counts.",
                      adviser_duration(adviser, untimed.ns).text);
    else
        buffer_append_text(message, "The advice covers only what was recorded, and takes the rest for idle time.");
}

void note_profiler_overhead(struct adviser *adviser)
{
    struct claim_total total = adviser_total(adviser, CLAIM_PROFILER);
    if (adviser_cares(adviser, total.sum.ns))
        buffer_printf(adviser_add(adviser, "profiler_overhead", ADVICE_NOTE, &total.sum),
                      "The profiler itself left the device idle for %s. An unprofiled run does not have that cost.",
                      adviser_duration(adviser, total.sum.ns).text);
}

struct sparse_kernel {
    double ns, percent;
    int64_t count;
    const char *limiter;
};

struct occupancy_scan {
    struct trace *trace;
    uint32_t device;
    struct unit_model unit;
    ARRAY(struct sparse_kernel) by_name;
};

static bool find_sparse_kernels(void *context, const struct batch *batch)
{
    struct occupancy_scan *scan = context;
    const struct catalog *catalog = trace_catalog(scan->trace);
    for (size_t row = 0; row < batch->count; row++) {
        uint32_t device = catalog->tracks.items[batch->column[COL_TRACK][row]].device;
        if (device != scan->device)
            scan->unit = unit_model_of(catalog, &catalog->devices.items[device]);
        scan->device = device;
        int64_t name = batch->column[COL_NAME][row];
        if (!scan->unit.fit || (batch->column[COL_FLAGS][row] & FLAGS_UNTIMED) ||
            trace_is_communication(scan->trace, name))
            continue;
        struct event kernel;
        batch_row(batch, row, &kernel);
        struct occupancy occupancy = occupancy_of(&scan->unit, &kernel);
        // A kernel that ran cannot have had none: that is a gap in what the trace tells.
        if (!occupancy.limiter || occupancy.percent <= 0 || occupancy.percent >= LOW_OCCUPANCY_PERCENT)
            continue;
        if (!array_cover(&scan->by_name, name))
            return false;
        struct sparse_kernel *sparse = &scan->by_name.items[name];
        *sparse = (struct sparse_kernel){sparse->ns + (double)batch->column[COL_DURATION][row], occupancy.percent,
                                         sparse->count + 1, occupancy.limiter};
    }
    return true;
}

void note_low_occupancy(struct adviser *adviser)
{
    struct occupancy_scan scan = {.trace = adviser->trace};
    uint32_t sizes =
        (COL_BIT(COL_PRIVATE_BYTES) - COL_BIT(COL_GRID_X)) | occupancy_more_columns(trace_catalog(adviser->trace));
    struct selection kernels = {.kinds = ONLY(KERNEL), .columns = sizes, .only_with = COL_BIT(COL_REGISTERS)};
    adviser->failed |= !trace_visit(adviser->trace, &kernels, FILTER_ALL, find_sparse_kernels, &scan);
    for (size_t name = 0; name < scan.by_name.count; name++) {
        const struct sparse_kernel *sparse = &scan.by_name.items[name];
        double ns = sparse->ns / (double)adviser->devices;
        if (ns < (double)adviser->least_ns || ns * OCCUPANCY_SHARE_DIVISOR < (double)adviser->span_ns)
            continue;
        struct claim claim = {.name = names_demangled(trace_names(adviser->trace), (int64_t)name),
                              .count = sparse->count,
                              .at_ns = VALUE_NULL};
        struct buffer *message = adviser_add(adviser, "low_occupancy", ADVICE_NOTE, &claim);
        adviser_quote(adviser, message, "", claim.name);
        buffer_printf(
            message,
            " can reach only %.0f%% occupancy, limited by %s. If it waits on memory, try another block size or "
            "fewer resources per block.",
            sparse->percent, sparse->limiter);
    }
    array_free(&scan.by_name);
}

static bool count_failures(void *context, const struct batch *batch)
{
    struct claim *failures = context;
    for (size_t row = 0; row < batch->count; row++) {
        if (!(batch->column[COL_FLAGS][row] & FLAG_FAILED))
            continue;
        if (!failures->count++ || batch->column[COL_START][row] < failures->at_ns) {
            failures->at_ns = batch->column[COL_START][row];
            failures->name = (uint32_t)batch->column[COL_NAME][row];
        }
    }
    return true;
}

void note_failed_calls(struct adviser *adviser)
{
    struct claim failures = {0};
    struct selection calls = {.kinds = ONLY(CALL), .only_flagged = FLAG_FAILED};
    adviser->failed |= !trace_visit(adviser->trace, &calls, FILTER_ALL, count_failures, &failures);
    if (!failures.count)
        return;
    struct buffer *message = adviser_add(adviser, "failed_calls", ADVICE_NOTE, &failures);
    buffer_printf(message, "%" PRId64 " API call%s failed", failures.count, failures.count == 1 ? "" : "s");
    adviser_quote(adviser, message, ", first ", failures.name);
    buffer_append_text(message, ". Check in --table errors that the program expects them.");
}
