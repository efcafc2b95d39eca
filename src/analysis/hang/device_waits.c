// NCCL's calls return at once, and it is their kernels that wait. A rank waits there if its oldest unfinished work is
// such a kernel. If that is work of its own, it has launched the collective at most, and not entered it.
#include "analysis/hang/inquiry.h"
#include "dialect/pytorch_terms.h"
#include "timeline/nccl_calls.h"

// A device's queue holds about this many.
#define QUEUED_KEPT 1024

struct queue {
    ARRAY(struct unfinished_work) launches; // from the oldest that is overdue, or else from the oldest
    size_t collective;                      // the first that communicates, plus one; or 0
    struct waiting wait;                    // of that one
    bool is_told_by_nccl;
};

struct device_search {
    struct inquiry *inquiry;
    struct queue *queues; // as the ranks
};

static struct queue *queue_of(const struct device_search *search, int64_t track)
{
    const struct rank_state *rank = inquiry_rank(search->inquiry, track);
    return rank ? &search->queues[rank - search->inquiry->hang->ranks.items] : NULL;
}

static bool add_launch(void *context, const struct unfinished_work *work)
{
    const struct device_search *search = context;
    struct trace *trace = search->inquiry->trace;
    struct queue *queue = queue_of(search, work->launch.thread);
    if (!queue)
        return true;
    if (work->name && queue->launches.count && !queue->launches.items[0].name)
        queue->launches.count = queue->collective = 0;
    if (queue->launches.count == QUEUED_KEPT)
        return true;
    if (!queue->collective && work->name && trace_is_communication(trace, work->name)) {
        queue->collective = queue->launches.count + 1;
        queue->wait.kind = rank_wait_of_operations(kernel_operations_of(names_bytes(trace_names(trace), work->name)));
        queue->wait.name = work->name;
    }
    return array_push(&queue->launches, *work);
}

// The first that the range holds, plus one; or 0.
static size_t launch_within(const struct queue *queue, uint32_t thread, struct span range)
{
    for (size_t i = 0; i < queue->launches.count && (!queue->collective || i < queue->collective); i++) {
        const struct launch *launch = &queue->launches.items[i].launch;
        if (launch->thread == thread && range.start_ns <= launch->span.start_ns && launch->span.end_ns <= range.end_ns)
            return i + 1;
    }
    return 0;
}

static struct waiting nccl_wait(struct catalog *catalog, const struct nccl_call *call, uint32_t range)
{
    bool is_one = !(call->operations & (call->operations - 1));
    const char *function = nccl_words_of((enum nccl_operation)__builtin_ctz(call->operations))->function;
    return (struct waiting){.kind = rank_wait_of_operations(call->operations),
                            .name = is_one ? catalog_intern(catalog, function) : range,
                            .communicator = call->communicator};
}

// NCCL's own range says more than PyTorch's around it, and either says more than the kernel's name.
static bool see_ranges(void *context, const struct batch *batch)
{
    const struct device_search *search = context;
    struct catalog *catalog = trace_catalog(search->inquiry->trace);
    for (size_t row = 0; row < batch->count; row++) {
        struct queue *queue = queue_of(search, batch->column[COL_TRACK][row]);
        uint32_t name = (uint32_t)batch->column[COL_NAME][row];
        struct bytes text = catalog_bytes(catalog, name);
        size_t found = queue && bytes_start_with(text, "nccl")
                           ? launch_within(queue, (uint32_t)batch->column[COL_TRACK][row], batch_span(batch, row))
                           : 0;
        struct nccl_call call;
        bool is_nccls = found && nccl_call_read((const char *)text.data, batch_args(batch, row), &call);
        if (!is_nccls && (!found || !bytes_start_with(text, TORCH_RANGE_PREFIX) ||
                          (queue->is_told_by_nccl && found == queue->collective)))
            continue;
        queue->collective = found;
        queue->is_told_by_nccl = is_nccls;
        queue->wait = is_nccls ? nccl_wait(catalog, &call, name)
                               : (struct waiting){.kind = rank_wait_of_range(text), .name = name};
    }
    return true;
}

static void give_wait(const struct inquiry *inquiry, struct rank_state *rank, const struct queue *queue)
{
    const struct unfinished_work *work = &queue->launches.items[queue->collective - 1];
    // Unless a back end saw the work stand still, a rank that goes on launching may only lack its results.
    int64_t progress_ns = queue->launches.items[0].name ? rank->finished_ns : rank_progress_ns(rank);
    struct waiting wait = queue->wait;
    wait.evidence = SEEN_ON_DEVICE;
    wait.track = work->launch.thread;
    wait.stack = work->launch.site;
    wait.span = (struct span){most_of(work->launch.span.start_ns, progress_ns), rank->seen_ns};
    if (span_length(wait.span) >= WAIT_LEAST_NS && inquiry_process(inquiry, rank)->exit_code != 0)
        rank->wait = wait;
}

// A tool's library may hold back the results of work that has ended, together with that of the work that has not. So
// where every rank has work of its own ahead of the collective, and none is known to be overdue, it has likely ended.
static void give_waits(const struct device_search *search)
{
    struct hang *hang = search->inquiry->hang;
    bool any_is_first = false;
    for (size_t i = 0; i < hang->ranks.count; i++)
        any_is_first |= search->queues[i].collective == 1;
    for (size_t i = 0; i < hang->ranks.count; i++) {
        const struct queue *queue = &search->queues[i];
        if (queue->collective == 1 || (queue->collective && !any_is_first && !queue->launches.items[0].name))
            give_wait(search->inquiry, &hang->ranks.items[i], queue);
    }
}

bool inquiry_find_device_waits(struct inquiry *inquiry)
{
    struct trace *trace = inquiry->trace;
    if (!traffic_has_ranges(trace_catalog(trace)) && !trace_count(trace, ONLY(OVERDUE)))
        return true;
    size_t count = inquiry->hang->ranks.count;
    struct device_search search = {inquiry, allocate(count, sizeof *search.queues)};
    bool ok = search.queues && unfinished_work_visit(trace, add_launch, &search);
    struct span queued = SPAN_NONE;
    for (size_t i = 0; ok && i < count; i++)
        for (size_t j = 0; j < search.queues[i].launches.count; j++)
            span_cover(&queued, search.queues[i].launches.items[j].launch.span);
    struct selection ranges = {.kinds = ONLY(RANGE), .columns = COL_BIT(COL_ARGS), .during = &queued};
    ok = ok && (queued.start_ns > queued.end_ns || trace_visit(trace, &ranges, 0, see_ranges, &search));
    if (ok)
        give_waits(&search);
    for (size_t i = 0; search.queues && i < count; i++)
        array_free(&search.queues[i].launches);
    free(search.queues);
    return ok;
}

// ---- Members

struct member_search {
    struct inquiry *inquiry;
    uint32_t domain;
    struct map counts;  // by awaited communicator: its ranks that were seen
    struct map members; // a set of those, by communicator and rank
};

static bool see_members(void *context, const struct batch *batch)
{
    struct member_search *search = context;
    for (size_t row = 0; row < batch->count; row++) {
        struct rank_state *rank = inquiry_rank(search->inquiry, batch->column[COL_TRACK][row]);
        if (!rank || batch->column[COL_CATEGORY][row] != search->domain)
            continue;
        int64_t communicator = (int64_t)args_unsigned(batch_args(batch, row), NCCL_COMMUNICATOR);
        int64_t *count = map_find(&search->counts, communicator, 0);
        if (!count || map_find(&search->members, communicator, rank->rank))
            continue;
        ++*count;
        rank->is_known_member = true;
        if (!map_slot(&search->members, communicator, rank->rank))
            return false;
    }
    return true;
}

static void compare_sizes(struct member_search *search, const struct nccl_groups *groups)
{
    struct inquiry *inquiry = search->inquiry;
    inquiry->knows_members = true;
    for (size_t i = 0; i < inquiry->hang->ranks.count; i++) {
        const struct waiting *wait = &inquiry->hang->ranks.items[i].wait;
        const int64_t *count = map_find(&search->counts, (int64_t)wait->communicator, 0);
        int64_t size = count ? nccl_group_size(groups, wait->communicator) : VALUE_NULL;
        inquiry->knows_members &= !wait->kind || (count && size == *count);
        inquiry->lacks_members |= count && size > *count;
    }
}

bool inquiry_find_members(struct inquiry *inquiry)
{
    const struct catalog *catalog = trace_catalog(inquiry->trace);
    struct member_search search = {.inquiry = inquiry,
                                   .domain = strings_find(&catalog->strings, bytes_of(NCCL_DOMAIN))};
    struct selection ranges = {.kinds = ONLY(RANGE), .columns = COL_BIT(COL_CATEGORY) | COL_BIT(COL_ARGS)};
    struct nccl_groups groups = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < inquiry->hang->ranks.count; i++) {
        uint64_t communicator = inquiry->hang->ranks.items[i].wait.communicator;
        ok = !communicator || map_slot(&search.counts, (int64_t)communicator, 0);
    }
    if (ok && search.counts.count) {
        ok = nccl_groups_read(catalog, &groups) && trace_visit(inquiry->trace, &ranges, 0, see_members, &search);
        compare_sizes(&search, &groups);
    }
    nccl_groups_free(&groups);
    map_free(&search.counts);
    map_free(&search.members);
    return ok;
}
