// Where each rank was while the others waited. A last sample may be of the rank's death, or one line of a loop, so this
// takes the line that has most samples in a second.
#include "analysis/hang/inquiry.h"
#include "timeline/stacks.h"

struct poll {
    struct inquiry *inquiry;
    struct map votes;    // by track, and by line and activity
    int64_t *most_votes; // as the ranks
};

static struct span last_second(const struct inquiry *inquiry, const struct rank_state *rank)
{
    int64_t end_ns = least_of(rank->seen_ns, inquiry->lead.span.end_ns);
    return (struct span){most_of(end_ns - ONE_SECOND_NS, rank_progress_ns(rank)), end_ns};
}

static bool count_votes(void *context, const struct batch *batch)
{
    struct poll *poll = context;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t track = batch->column[COL_TRACK][row];
        struct rank_state *rank = inquiry_rank(poll->inquiry, track);
        struct waiting sample;
        if (!rank || !rank->thread || rank->thread->track != track ||
            !spans_touch(batch_span(batch, row), last_second(poll->inquiry, rank)) ||
            !sample_read_wait(poll->inquiry->trace, batch_stack(batch, row), &sample))
            continue;
        enum thread_activity activity = sample_activity_of(batch->column[COL_DETAIL][row]);
        struct stack_gist gist = stack_gist_of(poll->inquiry->trace, sample.stack);
        int64_t *votes =
            map_slot(&poll->votes, track << 8 | activity, (int64_t)((uint64_t)gist.line << 32 | gist.inside));
        int64_t *most = &poll->most_votes[rank - poll->inquiry->hang->ranks.items];
        if (!votes)
            return false;
        if (++*votes >= *most) {
            *most = *votes;
            rank->stack = sample.stack;
            rank->activity = activity;
        }
    }
    return true;
}

bool inquiry_find_unfinished(struct inquiry *inquiry)
{
    const struct standstill *standstill = standstill_of(inquiry->trace);
    if (!standstill)
        return false;
    for (size_t i = standstill->backlogs.count; i--;) {
        const struct unfinished_work *oldest = &standstill->backlogs.items[i].oldest;
        struct rank_state *rank = inquiry_rank(inquiry, oldest->launch.thread);
        // The result of a rank's last launch often comes only with its next call.
        if (rank && rank->role != ROLE_WORKING && (oldest->name || !rank->thread || rank->thread->is_in_call))
            rank->unfinished = *oldest;
    }
    return true;
}

bool inquiry_find_whereabouts(struct inquiry *inquiry)
{
    struct hang *hang = inquiry->hang;
    struct poll poll = {.inquiry = inquiry, .most_votes = allocate(hang->ranks.count, sizeof *poll.most_votes)};
    struct span during = SPAN_NONE;
    for (struct rank_state *rank = hang->ranks.items; rank < hang->ranks.items + hang->ranks.count; rank++) {
        span_cover(&during, last_second(inquiry, rank));
        struct waiting sample;
        bool tells = rank->thread &&
                     (rank->thread->is_in_call || sample_read_wait(inquiry->trace, rank->thread->stack, &sample));
        rank->stack = tells ? rank->thread->stack : 0;
        rank->activity = rank->thread ? rank->thread->activity : ACTIVITY_UNKNOWN;
    }
    struct selection samples = {
        .kinds = ONLY(STACK_SAMPLE), .columns = COL_BIT(COL_STACK) | COL_BIT(COL_DETAIL), .during = &during};
    bool ok = poll.most_votes && trace_visit(inquiry->trace, &samples, 0, count_votes, &poll);
    free(poll.most_votes);
    map_free(&poll.votes);
    return ok;
}

uint32_t rank_own_stack(struct trace *trace, const struct rank_state *rank)
{
    bool is_in_call = rank->thread && rank->thread->is_in_call;
    return is_in_call && rank->stack ? stack_in_call(trace, rank->stack, rank->thread->call.name) : rank->stack;
}

bool rank_was_last_waiting(struct trace *trace, const struct rank_state *rank)
{
    struct waiting wait;
    return rank->met_ns >= rank->seen_ns ||
           (sample_read_wait(trace, rank->stack, &wait) && wait.kind >= RANK_WAIT_ROOTED);
}
