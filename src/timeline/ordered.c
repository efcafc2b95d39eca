// Three sorts. Events are sorted by time, which numbers them and gives them lanes. The work table says which call
// launched what, and a sort by correlation brings that beside the numbers and lanes of both. The links that result are
// sorted by their event's number, so that the final walk reads them in step with the events.
#include "timeline/ordered.h"

#include "base/numbers.h"
#include "timeline/id_runs.h"
#include "timeline/packed_event.h"
#include "timeline/surroundings.h"
#include "timeline/work/work.h"

// The order within one correlation.
enum role {
    ROLE_LAUNCH, // as the work table has it
    ROLE_WORK_LEFT_OUT,
    ROLE_CALL,
    ROLE_WORK,
};

struct party {
    struct launch event;
    int64_t number;
    struct placement place;
};

// One correlation.
struct tie {
    struct sort_key key;
    bool has_launch, is_placed;
    struct party call;
    uint64_t work_count;
    bool work_left_out;
};

struct ordered {
    struct trace *trace;
    const struct catalog *catalog;
    struct span part;
    int64_t base_ns;
    struct id_runs correlations; // by process
    const struct flow_ids *flow_ids;
    uint64_t arrow_count;
    struct lanes lanes;
    struct used_stacks stacks;
    struct tie tie;
    struct sorter *events, *parties, *links;
    struct sorter_reader *event_reader;
    int64_t next_number;
    struct lookahead next_link;
};

static const struct track *track_of(const struct ordered *ordered, const struct event *event)
{
    return &ordered->catalog->tracks.items[event_get(event, COL_TRACK)];
}

static bool has_bad_time(const struct event *event)
{
    return (event_get(event, COL_FLAGS) & FLAG_BAD_TIME) != 0;
}

static bool is_work(const struct event *event)
{
    return (KIND_BIT(event->kind) & KINDS_DEVICE_WORK) != 0;
}

static struct span extent_of(const struct ordered *ordered, const struct event *event)
{
    int64_t start_ns = event_get(event, COL_START);
    if (!has_bad_time(event))
        return (struct span){start_ns, start_ns + event_get(event, COL_DURATION)};
    start_ns = most_of(least_of(start_ns, ordered->part.end_ns), ordered->part.start_ns);
    return (struct span){start_ns, start_ns};
}

// ---- Sorting by time

static bool add_event(void *context, const struct event *event)
{
    struct ordered *ordered = context;
    struct span extent = extent_of(ordered, event);
    ordered->base_ns = least_of(ordered->base_ns, extent.start_ns);
    const struct track *track = track_of(ordered, event);
    struct sort_key key = {extent.start_ns, (track->device ? TIME_LIMIT : -1) - (extent.end_ns - extent.start_ns),
                           event->kind};
    return id_runs_note(&ordered->correlations, track->process, event_get(event, COL_CORRELATION)) &&
           used_stacks_add(&ordered->stacks, ordered->catalog, event_get(event, COL_STACK)) &&
           sorter_add_event(ordered->events, key, event);
}

static bool add_events(void *context, const struct batch *batch)
{
    struct ordered *ordered = context;
    for (size_t row = 0; row < batch->count; row++) {
        struct event event;
        batch_row(batch, row, &event);
        flow_ids_apply(ordered->flow_ids, &event);
        if (!add_event(ordered, &event))
            return false;
    }
    return true;
}

// ---- Giving out lanes

static enum lane_group group_of(const struct event *event, bool on_stream)
{
    if (has_bad_time(event))
        return LANES_BAD_TIME;
    if (is_work(event) || (on_stream && (event->kind == EVENT_FLOW || event->kind == EVENT_SAMPLE)))
        return LANES_WORK;
    switch (event->kind) {
    case EVENT_ASYNC_RANGE:
        return LANES_ASYNC;
    case EVENT_STREAM_WAIT:
        return LANES_WAITS;
    case EVENT_FRAME:
        return LANES_FRAMES;
    case EVENT_WINDOW:
        return LANES_WINDOWS;
    default:
        return on_stream ? LANES_LABELS : LANES_THREAD;
    }
}

static enum step next_placed(struct ordered *ordered, const char *activity, struct ordered_event *item)
{
    struct sort_record record;
    enum step step = sorter_next(ordered->event_reader, &record);
    if (step != STEP_ITEM)
        return step;
    if (++ordered->next_number % BATCH_ROWS == 0)
        trace_progress(ordered->trace, activity, (uint64_t)ordered->next_number, sorter_count(ordered->events));
    const struct event *event = &item->event;
    event_from(&record, &item->event);
    struct span extent = extent_of(ordered, event);
    item->start_ns = extent.start_ns;
    item->duration_ns = extent.end_ns - extent.start_ns;
    uint32_t track = (uint32_t)event_get(event, COL_TRACK);
    enum lane_group group = group_of(event, track_of(ordered, event)->device != 0);
    // A thread that only ended a range still gets a lane, and so shows by name.
    uint32_t ender = event->kind == EVENT_ASYNC_RANGE ? (uint32_t)event_get(event, COL_PEER_TRACK) : 0;
    if (ender && !lanes_first(&ordered->lanes, ender, LANES_THREAD, &item->place))
        return STEP_FAILED;
    bool placed = KIND_BIT(event->kind) & (ONLY(FLOW) | ONLY(SAMPLE) | ONLY(STACK_SAMPLE))
                      ? lanes_first(&ordered->lanes, track, group, &item->place)
                      : lanes_place(&ordered->lanes, track, group, item->start_ns, item->duration_ns, &item->place);
    return placed ? STEP_ITEM : STEP_FAILED;
}

static bool rewind_events(struct ordered *ordered)
{
    sorter_reader_close(ordered->event_reader);
    lanes_rewind(&ordered->lanes);
    ordered->next_number = 0;
    ordered->event_reader = sorter_read(ordered->events);
    return ordered->event_reader != NULL;
}

// ---- Tying work to launches

static bool add_party(struct ordered *ordered, int64_t track, int64_t correlation, enum role role, struct party party)
{
    struct sort_key key = {ordered->catalog->tracks.items[track].process, correlation, role};
    return correlation == VALUE_NULL || sorter_add(ordered->parties, key, &party, sizeof party);
}

static bool add_link(struct ordered *ordered, int64_t number, struct launch_link link)
{
    return sorter_add(ordered->links, (struct sort_key){number, 0, 0}, &link, sizeof link);
}

static bool add_events_as_parties(struct ordered *ordered)
{
    struct ordered_event item;
    enum step step;
    while ((step = next_placed(ordered, "Laying out", &item)) == STEP_ITEM) {
        const struct event *event = &item.event;
        struct party party = {{{item.start_ns, item.start_ns + item.duration_ns},
                               (uint32_t)event_get(event, COL_TRACK),
                               (uint32_t)event_get(event, COL_NAME),
                               0},
                              ordered->next_number,
                              item.place};
        if ((event->kind == EVENT_CALL || is_work(event)) &&
            !add_party(ordered, party.event.thread, event_get(event, COL_CORRELATION),
                       is_work(event) ? ROLE_WORK : ROLE_CALL, party))
            return false;
    }
    return step == STEP_END;
}

static bool add_launch_as_party(void *context, const struct work *work)
{
    struct ordered *ordered = context;
    enum role role = work_is_kept(ordered->trace, FILTER_ALL, work) ? ROLE_LAUNCH : ROLE_WORK_LEFT_OUT;
    return !work->has_launch || !(KIND_BIT(work->kind) & KINDS_DEVICE_WORK) ||
           add_party(ordered, work->stream, work->correlation, role, (struct party){.event = work->launch});
}

static struct launch_link link_of_call(const struct ordered *ordered)
{
    const struct tie *tie = &ordered->tie;
    return (struct launch_link){
        VALUE_NULL, {0}, tie->work_count, ordered->arrow_count - tie->work_count + 1, tie->work_left_out};
}

static bool finish_tie(struct ordered *ordered)
{
    bool ok = !ordered->tie.is_placed || add_link(ordered, ordered->tie.call.number, link_of_call(ordered));
    ordered->tie = (struct tie){0};
    return ok;
}

static bool is_same_call(const struct launch *a, const struct launch *b)
{
    return a->span.start_ns == b->span.start_ns && a->span.end_ns == b->span.end_ns && a->thread == b->thread &&
           a->name == b->name;
}

static bool tie_party(void *context, const struct sort_record *record)
{
    struct ordered *ordered = context;
    struct tie *tie = &ordered->tie;
    const struct party *party = record->payload;
    if ((record->key.first != tie->key.first || record->key.second != tie->key.second) && !finish_tie(ordered))
        return false;
    tie->key = record->key;
    if (record->key.third == ROLE_WORK) {
        tie->work_count += tie->is_placed;
        return !tie->is_placed || add_link(ordered, party->number,
                                           (struct launch_link){tie->call.event.span.start_ns, tie->call.place, 0,
                                                                ++ordered->arrow_count, false});
    }
    if (record->key.third != ROLE_CALL) {
        tie->has_launch = true;
        tie->call = *party;
        tie->work_left_out |= record->key.third == ROLE_WORK_LEFT_OUT;
        return true;
    }
    if (tie->has_launch && !tie->is_placed && is_same_call(&party->event, &tie->call.event)) {
        tie->is_placed = true;
        tie->call = *party;
        return true;
    }
    // An inner call must not go on promising work either.
    return !tie->work_left_out || add_link(ordered, party->number, link_of_call(ordered));
}

// ---- What is only drawn

static void release_drawing(void *drawing)
{
    sorter_close(*(struct sorter **)drawing);
}

static struct sorter **drawing_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct sorter *), NULL, release_drawing};
    return (struct sorter **)trace_derive(trace, &derivation);
}

bool ordered_draw(struct trace *trace, const struct event *event)
{
    struct sorter **drawing = drawing_of(trace);
    return drawing && (*drawing || (*drawing = sorter_open())) &&
           sorter_add_event(*drawing, (struct sort_key){0}, event);
}

static bool add_drawn(void *ordered, const struct sort_record *record)
{
    struct event event;
    event_from(record, &event);
    return add_event(ordered, &event);
}

static bool add_drawing(struct ordered *ordered)
{
    struct sorter **drawing = drawing_of(ordered->trace);
    return drawing && (!*drawing || sorter_visit(*drawing, add_drawn, ordered));
}

// ---- The walk

static bool prepare(struct ordered *ordered, uint32_t kinds)
{
    const struct selection selection = {.kinds = kinds, .columns = COLS_ALL, .spares_defaults = true};
    struct trace *trace = ordered->trace;
    ordered->events = sorter_open();
    ordered->parties = sorter_open();
    ordered->links = sorter_open();
    ordered->flow_ids = flow_ids_of(trace);
    if (!ordered->events || !ordered->parties || !ordered->links || !ordered->flow_ids ||
        !trace_visit(trace, &selection, FILTER_ALL, add_events, ordered) ||
        !surroundings_visit(trace, add_event, ordered) || !add_drawing(ordered) || !rewind_events(ordered) ||
        !add_events_as_parties(ordered) || !work_visit(trace, 0, add_launch_as_party, ordered) ||
        !work_visit_others(trace, add_launch_as_party, ordered) || !sorter_visit(ordered->parties, tie_party, ordered))
        return false;
    sorter_close(ordered->parties);
    ordered->parties = NULL;
    id_runs_separate(&ordered->correlations);
    return finish_tie(ordered) && rewind_events(ordered) &&
           lookahead_start(&ordered->next_link, sorter_read(ordered->links));
}

static struct ordered *open_kinds(struct trace *trace, uint32_t kinds)
{
    struct ordered *ordered = allocate(1, sizeof *ordered);
    if (!ordered)
        return NULL;
    ordered->trace = trace;
    ordered->catalog = trace_catalog(trace);
    ordered->base_ns = trace_origin(trace);
    if (ordered->catalog->start_ns != VALUE_NULL)
        ordered->part = trace_part(trace);
    if (prepare(ordered, kinds))
        return ordered;
    ordered_close(ordered);
    return NULL;
}

struct ordered *ordered_open(struct trace *trace)
{
    return open_kinds(trace, KINDS_ALL & ~ONLY(STACK_SAMPLE));
}

struct ordered *ordered_open_whole(struct trace *trace)
{
    return open_kinds(trace, KINDS_ALL);
}

void ordered_close(struct ordered *ordered)
{
    if (!ordered)
        return;
    sorter_reader_close(ordered->event_reader);
    sorter_reader_close(ordered->next_link.reader);
    sorter_close(ordered->events);
    sorter_close(ordered->parties);
    sorter_close(ordered->links);
    lanes_free(&ordered->lanes);
    array_free(&ordered->stacks);
    array_free(&ordered->correlations.list);
    free(ordered);
}

enum step ordered_next(struct ordered *ordered, struct ordered_event *item)
{
    enum step step = next_placed(ordered, "Writing", item);
    item->link = (struct launch_link){.launch_start_ns = VALUE_NULL};
    if (step != STEP_ITEM || !ordered->next_link.has_record ||
        ordered->next_link.record.key.first != ordered->next_number)
        return step;
    item->link = *(const struct launch_link *)ordered->next_link.record.payload;
    if (item->link.work_left_out && !item->link.work_count)
        event_set(&item->event, COL_FLAGS, event_get(&item->event, COL_FLAGS) & ~FLAG_LAUNCHES);
    return lookahead_advance(&ordered->next_link) ? STEP_ITEM : STEP_FAILED;
}

const struct lanes *ordered_lanes(const struct ordered *ordered)
{
    return &ordered->lanes;
}

const struct used_stacks *ordered_stacks(const struct ordered *ordered)
{
    return &ordered->stacks;
}

int64_t ordered_base_ns(const struct ordered *ordered)
{
    return ordered->base_ns;
}

uint64_t ordered_correlation_offset(const struct ordered *ordered, uint32_t process)
{
    return id_runs_offset(&ordered->correlations, process);
}
