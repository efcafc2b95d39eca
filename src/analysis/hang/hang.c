// Gives each rank its role, and decides whether the waiting is a hang.
#include "analysis/hang/inquiry.h"
#include "timeline/traffic.h"

#include <signal.h>

// How long ranks must have waited, where WAIT_LEAST_NS will not do since no rank is seen stuck elsewhere. A job's
// launcher takes a second or two to end the other ranks when one has died.
#define UNEXPLAINED_WAIT_NS (3 * ONE_SECOND_NS)
// For a message, for a rank that is starting, and for one that builds its kernels.
#define ORDINARY_WAIT_NS (10 * ONE_SECOND_NS)
#define BUILD_WAIT_NS (300 * ONE_SECOND_NS)
// A rank is working if it got anywhere in the second half of the wait, or in this much of a longer one.
#define RECENT_NS (10 * ONE_SECOND_NS)
#define PRECEDENT_FACTOR 2
// Beyond this, a rank's number is taken for a mistake, and those below it are not missed.
#define RANKS_MAX (1 << 17)

static bool may_show_waits(struct trace *trace)
{
    const struct catalog *catalog = trace_catalog(trace);
    bool any_is_left = false;
    for (size_t i = 1; i < catalog->processes.count; i++)
        any_is_left |= catalog->processes.items[i].rank >= 0 && catalog->processes.items[i].exit_code != 0;
    return any_is_left && catalog->end_ns != VALUE_NULL &&
           (trace_count(trace, ONLY(STACK_SAMPLE) | ONLY(OVERDUE)) ||
            trace_has_flags(trace, KINDS_RANGES | ONLY(CALL), FLAG_UNFINISHED | FLAG_CUT) ||
            (!catalog_is_imported(catalog) && traffic_has_ranges(catalog)));
}

static bool any_is_quiet(const struct hang *hang)
{
    for (size_t i = 0; i < hang->ranks.count; i++)
        if (hang->ranks.items[i].finished_ns <= hang->ranks.items[i].seen_ns - WAIT_LEAST_NS)
            return true;
    return false;
}

// ---- Each rank's thread

static int thread_merit(const struct rank_state *rank, const struct thread_state *thread)
{
    return 4 * !thread->has_ended + 2 * thread->is_in_call + (thread->track == rank->launcher);
}

static bool has_failed(const struct process *process)
{
    return process->exit_code > 0 || process->signal == SIGABRT;
}

static void choose_threads(struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->threads->list.count; i++) {
        const struct thread_state *thread = &inquiry->threads->list.items[i];
        struct rank_state *rank = inquiry_rank(inquiry, thread->track);
        if (!rank || (rank->thread && thread_merit(rank, thread) <= thread_merit(rank, rank->thread)))
            continue;
        rank->thread = thread;
        rank->seen_ns = thread->seen_ns;
    }
    for (size_t i = 0; i < inquiry->hang->ranks.count; i++)
        inquiry->has_failure |= has_failed(inquiry_process(inquiry, &inquiry->hang->ranks.items[i]));
}

// ---- Roles

// A collective before a message, and then the one that has most ranks. False if no rank waits.
static bool choose_lead(struct inquiry *inquiry)
{
    const struct rank_state *ranks = inquiry->hang->ranks.items, *end = ranks + inquiry->hang->ranks.count;
    struct map counts = {0};
    struct sort_key best = {0};
    for (const struct rank_state *rank = ranks; rank < end; rank++) {
        int64_t *count = rank->wait.kind ? map_slot(&counts, rank->wait.name, (int64_t)rank->wait.communicator) : NULL;
        struct sort_key merit = {rank->wait.kind > RANK_WAIT_MESSAGE, count ? ++*count : 0, 0};
        if (sort_key_less(&best, &merit)) {
            best = merit;
            inquiry->lead = rank->wait;
        }
    }
    map_free(&counts);
    for (const struct rank_state *rank = ranks; rank < end; rank++)
        if (rank->wait.kind && waits_are_alike(&rank->wait, &inquiry->lead) &&
            span_length(rank->wait.span) < span_length(inquiry->lead.span))
            inquiry->lead = rank->wait;
    return inquiry->lead.kind != RANK_WAIT_NONE;
}

static bool is_dead(const struct process *process)
{
    return process->exit_code != VALUE_NULL || process->signal > 0;
}

static bool was_seen_stuck(const struct inquiry *inquiry, const struct rank_state *rank)
{
    return rank->thread && rank->seen_ns >= inquiry->lead.span.start_ns + WAIT_LEAST_NS * 3 / 4 &&
           inquiry_process(inquiry, rank)->exit_code != 0;
}

static enum rank_role role_of(const struct inquiry *inquiry, const struct rank_state *rank)
{
    struct span wait = inquiry->lead.span;
    if (rank->wait.kind)
        return ROLE_WAITING;
    if (inquiry->knows_members && !rank->is_known_member)
        return ROLE_UNRELATED;
    int64_t moved_ns = most_of(rank_progress_ns(rank), rank->met_ns);
    if (moved_ns > wait.end_ns - least_of(span_length(wait) / 2, RECENT_NS))
        return ROLE_WORKING;
    if (rank->has_ended_sooner && is_dead(inquiry_process(inquiry, rank)))
        return ROLE_ABSENT;
    // With no stack and no open call, it could be in the collective like the others.
    bool is_placed =
        rank->thread && (rank->thread->is_in_call || rank->stack || inquiry->lead.evidence != SEEN_IN_SAMPLES);
    return is_placed && !rank_was_last_waiting(inquiry->trace, rank) &&
                   rank->seen_ns > most_of(wait.start_ns, moved_ns) + WAIT_LEAST_NS * 3 / 4
               ? ROLE_ABSENT
               : ROLE_UNKNOWN;
}

static int64_t job_size(struct inquiry *inquiry)
{
    const struct hang *hang = inquiry->hang;
    int64_t stated = args_integer(buffer_bytes(&trace_catalog(inquiry->trace)->properties), PROPERTY_WORLD_SIZE, 0);
    int64_t last = hang->ranks.items[hang->ranks.count - 1].rank;
    inquiry->knows_size = stated > last && stated <= RANKS_MAX;
    return inquiry->knows_size ? stated : last < RANKS_MAX ? last + 1 : 0;
}

struct tally {
    int64_t roles[ROLE_COUNT];
    bool has_mismatch;
    int64_t patience_ns; // the least that any absent rank calls for
};

static int64_t patience_for(const struct inquiry *inquiry, const struct rank_state *rank)
{
    if (!was_seen_stuck(inquiry, rank))
        return UNEXPLAINED_WAIT_NS;
    if (rank->thread->is_in_call && (rank->thread->call.flags & FLAG_COMPILES))
        return BUILD_WAIT_NS;
    bool is_starting = rank_progress_ns(rank) == VALUE_NULL && !inquiry->lead.began_earlier;
    return is_starting ? ORDINARY_WAIT_NS : WAIT_LEAST_NS;
}

static struct tally give_roles(struct inquiry *inquiry)
{
    struct hang *hang = inquiry->hang;
    struct tally tally = {.patience_ns = INT64_MAX};
    for (struct rank_state *rank = hang->ranks.items; rank < hang->ranks.items + hang->ranks.count; rank++) {
        rank->has_ended_sooner = rank->seen_ns < inquiry->lead.span.end_ns - WAIT_LEAST_NS / 2;
        rank->role = role_of(inquiry, rank);
        tally.roles[rank->role]++;
        tally.has_mismatch |= rank->wait.kind > RANK_WAIT_MESSAGE && !waits_are_alike(&rank->wait, &inquiry->lead);
        if (rank->role == ROLE_ABSENT)
            tally.patience_ns = least_of(tally.patience_ns, patience_for(inquiry, rank));
    }
    return tally;
}

static bool is_long_enough(const struct inquiry *inquiry, const struct tally *tally, bool lacks_traces)
{
    int64_t least_ns = tally->patience_ns;
    // A rank that is working explains the wait, unless another is stuck.
    if (!tally->roles[ROLE_ABSENT] && !tally->roles[ROLE_WORKING]) {
        bool is_all_seen = !lacks_traces && !tally->roles[ROLE_UNKNOWN];
        least_ns = tally->has_mismatch && is_all_seen ? WAIT_LEAST_NS : UNEXPLAINED_WAIT_NS;
    }
    if (inquiry->lead.kind == RANK_WAIT_MESSAGE)
        least_ns = most_of(least_ns, ORDINARY_WAIT_NS);
    return span_length(inquiry->lead.span) >= least_ns;
}

static int compare_ranks(const void *left, const void *right)
{
    return compare_int64(&((const struct rank_state *)left)->rank, &((const struct rank_state *)right)->rank);
}

// It spoils `rank_numbers`.
static bool add_untraced(struct hang *hang, int64_t size)
{
    size_t traced = hang->ranks.count, next = 0;
    for (int64_t rank = 0; rank < size; rank++) {
        if (next < traced && hang->ranks.items[next].rank == rank)
            next++;
        else if (!array_push(&hang->ranks, (struct rank_state){.rank = rank, .role = ROLE_UNTRACED}))
            return false;
    }
    array_sort(&hang->ranks, compare_ranks);
    return true;
}

static bool judge(struct inquiry *inquiry)
{
    if (!inquiry_find_members(inquiry) || !inquiry_find_whereabouts(inquiry))
        return false;
    int64_t size = job_size(inquiry), precedent_ns;
    size = inquiry->knows_members ? 0 : size;
    struct tally tally = give_roles(inquiry);
    if (!is_long_enough(inquiry, &tally, size > (int64_t)inquiry->hang->ranks.count))
        return true;
    if (!inquiry_find_precedent(inquiry, &precedent_ns))
        return false;
    return span_length(inquiry->lead.span) / PRECEDENT_FACTOR <= precedent_ns ||
           (inquiry_find_unfinished(inquiry) && add_untraced(inquiry->hang, size) && inquiry_write_lines(inquiry));
}

static bool inquire(struct inquiry *inquiry)
{
    if (!inquiry_list_ranks(inquiry) || !inquiry_find_progress(inquiry))
        return false;
    if (!any_is_quiet(inquiry->hang))
        return true;
    if (!(inquiry->threads = thread_states_of(inquiry->trace)))
        return false;
    choose_threads(inquiry);
    return inquiry_find_host_waits(inquiry) && inquiry_find_device_waits(inquiry) &&
           (!choose_lead(inquiry) || judge(inquiry));
}

static bool build(struct trace *trace, void *result)
{
    if (!may_show_waits(trace))
        return true;
    struct hang *hang = result;
    struct inquiry inquiry = {.trace = trace,
                              .endings = endings_of(trace),
                              .hang = hang,
                              .rank_numbers =
                                  allocate(trace_catalog(trace)->processes.count, sizeof *inquiry.rank_numbers)};
    bool ok = inquiry.endings && inquiry.rank_numbers && inquire(&inquiry);
    free(inquiry.rank_numbers);
    if (!hang->lines.count)
        array_free(&hang->ranks);
    return ok;
}

static void release(void *result)
{
    struct hang *hang = result;
    array_free(&hang->ranks);
    array_free(&hang->lines);
}

const struct hang *hang_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct hang), build, release};
    return trace_derive(trace, &derivation);
}
