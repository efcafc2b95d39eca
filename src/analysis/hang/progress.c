// A rank gets somewhere when it launches work, or when its work ends.
#include "analysis/hang/inquiry.h"

#define LOOK_BACK_GROWTH 16

static bool add_process(struct inquiry *inquiry, int64_t number, uint32_t process)
{
    struct hang *hang = inquiry->hang;
    struct rank_state fresh = {.rank = number,
                               .process = process,
                               .finished_ns = VALUE_NULL,
                               .launched_ns = VALUE_NULL,
                               .met_ns = VALUE_NULL,
                               .seen_ns = VALUE_NULL};
    if ((!hang->ranks.count || hang->ranks.items[hang->ranks.count - 1].rank != number) &&
        !array_push(&hang->ranks, fresh))
        return false;
    struct rank_state *rank = &hang->ranks.items[hang->ranks.count - 1];
    inquiry->rank_numbers[process] = (uint32_t)hang->ranks.count;
    rank->seen_ns = most_of(rank->seen_ns, inquiry->endings[process].seen.end_ns);
    return true;
}

// A process with a thread comes before the job's launcher, which may have been given the same rank.
bool inquiry_list_ranks(struct inquiry *inquiry)
{
    const struct catalog *catalog = trace_catalog(inquiry->trace);
    ARRAY(struct sort_key) keys = {0};
    bool *has_tracks = allocate(catalog->processes.count, sizeof *has_tracks), ok = has_tracks != NULL;
    for (size_t track = 1; ok && track < catalog->tracks.count; track++)
        has_tracks[catalog->tracks.items[track].process] = true;
    for (size_t i = 1; ok && i < catalog->processes.count; i++)
        if (catalog->processes.items[i].rank >= 0 && !inquiry->endings[i].is_superseded)
            ok = array_push(&keys, (struct sort_key){catalog->processes.items[i].rank, !has_tracks[i], (int64_t)i});
    array_sort(&keys, compare_sort_keys);
    for (size_t i = 0; ok && i < keys.count; i++)
        ok = add_process(inquiry, keys.items[i].first, (uint32_t)keys.items[i].third);
    array_free(&keys);
    free(has_tracks);
    return ok;
}

static bool see_progress(void *context, const struct batch *batch)
{
    const struct inquiry *inquiry = context;
    bool is_call = batch->kind == EVENT_CALL;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t flags = batch->column[COL_FLAGS][row], track = batch->column[COL_TRACK][row];
        struct rank_state *rank = inquiry_rank(inquiry, track);
        if (!rank || (flags & FLAGS_UNTIMED) || (is_call && !(flags & FLAG_LAUNCHES)))
            continue;
        uint32_t process = trace_catalog(inquiry->trace)->tracks.items[track].process;
        struct span span = batch_span(batch, row);
        if (!is_call) {
            rank->finished_ns = most_of(rank->finished_ns, span.end_ns);
        } else if (span.end_ns > rank->launched_ns && !span_is_open(&inquiry->endings[process], span, flags)) {
            rank->launched_ns = span.end_ns;
            rank->launcher = (uint32_t)track;
            rank->process = process;
        }
    }
    return true;
}

static bool knows_all(const struct hang *hang, int64_t from_ns)
{
    for (size_t i = 0; i < hang->ranks.count; i++)
        if (least_of(hang->ranks.items[i].finished_ns, hang->ranks.items[i].launched_ns) < from_ns)
            return false;
    return true;
}

bool inquiry_find_progress(struct inquiry *inquiry)
{
    struct span during = {trace_catalog(inquiry->trace)->end_ns, INT64_MAX};
    struct selection selection = {.kinds = KINDS_DEVICE_WORK | ONLY(CALL), .during = &during};
    for (int64_t reach_ns = WAIT_LEAST_NS;;
         reach_ns = least_of(reach_ns, TIME_LIMIT / LOOK_BACK_GROWTH) * LOOK_BACK_GROWTH) {
        during.start_ns = saturating_add(during.start_ns, -reach_ns);
        if (!trace_visit(inquiry->trace, &selection, 0, see_progress, inquiry))
            return false;
        if (during.start_ns <= trace_origin(inquiry->trace) || knows_all(inquiry->hang, during.start_ns))
            return true;
        during.end_ns = during.start_ns;
    }
}
