// Ties work to its launch, and to the work that it waited for. Calls and work are each sorted by process and
// correlation, which is the order in which they were issued, and read side by side.
//
// A wait between streams names the call that recorded its event. It waits for whatever the other stream had been given
// by then, which is noted as the join passes that call's correlation.
#include "base/map.h"
#include "model/kernel_shape.h"
#include "timeline/work/excuses.h"
#include "timeline/work/stages.h"

#define SIEVE_BITS (1U << 24)
#define COLS_JOINED                                                                                                    \
    (COL_BIT(COL_CORRELATION) | COL_BIT(COL_VALUE) | COL_BIT(COL_DETAIL) | COLS_FROM_TO(COL_GRID_X, COL_BLOCK_Z))

struct call {
    int64_t end_ns;
    uint32_t thread, name, flags, site;
};

struct work_end {
    int64_t id, end_ns;
};

struct stream {
    struct work_end last; // of all that it has been given so far, the last to end
    bool is_waiting;
    struct work_end awaited;
};

struct event_wait {
    int64_t correlation;
    uint32_t stream, awaited_stream;
};

struct join {
    struct builder *builder;
    struct excuses excuses;
    // A bit for each correlation that has work, with false hits; or NULL. It keeps idle calls out of the sort.
    uint64_t *sieve;
    struct sorter *by_event; // the waits between streams, by the call that recorded their event
    struct lookahead calls, work, event_waits;
    struct stream *streams;       // by track
    struct map awaited, its_ends; // by a wait's stream and correlation

    // The correlation that the join has reached.
    struct sort_key key;
    struct work launch;
    bool expects_work;
    bool is_cut; // so its work may be missing though nothing was lost
};

static bool is_in_reach(const struct builder *builder, int64_t correlation)
{
    return correlation != VALUE_NULL && (!builder->is_narrowed || (correlation >= builder->correlations.least &&
                                                                   correlation <= builder->correlations.most));
}

static struct sort_key key_of(const struct join *join, const struct batch *batch, size_t row, int64_t last)
{
    return (struct sort_key){join->builder->tracks[batch->column[COL_TRACK][row]].process,
                             batch->column[COL_CORRELATION][row], last};
}

static size_t sieve_bit(struct sort_key key)
{
    return ((uint64_t)key.second + (uint64_t)key.first * 0x9e3779b1U) % SIEVE_BITS;
}

static bool fill_sieve(void *context, const struct batch *batch)
{
    struct join *join = context;
    for (size_t row = 0; row < batch->count; row++) {
        size_t bit = sieve_bit(key_of(join, batch, row, 0));
        join->sieve[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return true;
}

static bool add_calls(void *context, const struct batch *batch, struct sorter *sorter)
{
    const struct join *join = context;
    for (size_t row = 0; row < batch->count; row++) {
        struct span span = batch_span(batch, row);
        struct sort_key key = key_of(join, batch, row, span.start_ns);
        uint32_t flags = (uint32_t)batch->column[COL_FLAGS][row];
        if (!is_in_reach(join->builder, key.second) ||
            (join->sieve && !(flags & FLAG_LAUNCHES) && !(join->sieve[sieve_bit(key) / 64] >> sieve_bit(key) % 64 & 1)))
            continue;
        struct call *call = sorter_room(sorter, key, sizeof *call);
        if (!call)
            return false;
        *call = (struct call){span.end_ns, (uint32_t)batch->column[COL_TRACK][row],
                              (uint32_t)batch->column[COL_NAME][row], flags, batch_stack(batch, row)};
    }
    return true;
}

static bool add_event_waits(void *context, const struct batch *batch)
{
    const struct join *join = context;
    const struct builder *builder = join->builder;
    for (size_t row = 0; row < batch->count; row++) {
        struct event_wait wait = {batch->column[COL_CORRELATION][row], (uint32_t)batch->column[COL_TRACK][row],
                                  (uint32_t)batch->column[COL_PEER_TRACK][row]};
        struct sort_key key = {builder->tracks[wait.stream].process, batch->column[COL_ID][row], INT64_MAX};
        if (wait.awaited_stream && is_in_reach(builder, wait.correlation) && key.second < wait.correlation &&
            !sorter_add(join->by_event, key, &wait, sizeof wait))
            return false;
    }
    return true;
}

static bool pass_on(struct join *join, struct work *work)
{
    // A label only shows that its launch reached the device.
    if (!work_is_timed(work))
        return (work->kind == EVENT_DEVICE_RANGE && work->detail != DEVICE_RANGE_BATCH) ||
               work_store(join->builder, work);
    excuses_see_work(&join->excuses, work);
    return work_queue_for_ranges(join->builder, work);
}

HOT void read_row(const struct batch *batch, size_t row, struct work *work)
{
    int64_t *const *column = batch->column;
    work->id = batch->first_id + (int64_t)row;
    work->correlation = column[COL_CORRELATION][row];
    work->span = batch_span(batch, row);
    work->size = batch->kind == EVENT_KERNEL ? kernel_blocks(batch, row) : column[COL_VALUE][row];
    work->name = (uint32_t)column[COL_NAME][row];
    work->stream = (uint32_t)column[COL_TRACK][row];
    work->flags = (uint16_t)column[COL_FLAGS][row];
    work->detail = (uint16_t)column[COL_DETAIL][row];
    work->kind = (uint8_t)batch->kind;
    if (batch_has(batch, COL_CAPTURED_IN)) {
        work->captured_in = (uint32_t)column[COL_CAPTURED_IN][row];
        work->operator_name = (uint32_t)column[COL_CAPTURED_OPERATOR][row];
    }
}

static void keep_later(struct work_end *kept, struct work_end other)
{
    if (other.id && (!kept->id || other.end_ns >= kept->end_ns))
        *kept = other;
}

static bool add_work(void *context, const struct batch *batch, struct sorter *sorter)
{
    struct join *join = context;
    bool has_origins = batch_has(batch, COL_CAPTURED_IN);
    for (size_t row = 0; row < batch->count; row++) {
        struct sort_key key =
            key_of(join, batch, row, batch->kind == EVENT_STREAM_WAIT ? INT64_MIN : batch->column[COL_START][row]);
        if (is_in_reach(join->builder, key.second)) {
            struct work *room = sorter_room(sorter, key, has_origins ? sizeof *room : PLAIN_WORK_SIZE);
            if (!room)
                return false;
            read_row(batch, row, has_origins ? memset(room, 0, sizeof *room) : memset(room, 0, PLAIN_WORK_SIZE));
        } else if (key.second == VALUE_NULL && spans_touch(batch_span(batch, row), join->builder->during)) {
            struct work work = {0};
            read_row(batch, row, &work);
            if (!pass_on(join, &work))
                return false;
        } else if (key.second != VALUE_NULL && key.second < join->builder->correlations.least &&
                   (KIND_BIT(batch->kind) & KINDS_DEVICE_WORK)) {
            keep_later(&join->streams[batch->column[COL_TRACK][row]].last,
                       (struct work_end){batch->first_id + (int64_t)row, batch_span(batch, row).end_ns});
        }
    }
    return true;
}

// ---- Launches

static bool same_correlation(struct sort_key a, struct sort_key b)
{
    return a.first == b.first && a.second == b.second;
}

static bool enter_next_launch(struct join *join)
{
    struct work *outermost = &join->launch;
    uint32_t flags = 0;
    join->key = join->calls.record.key;
    outermost->launch.span.end_ns = INT64_MIN;
    while (join->calls.has_record && same_correlation(join->calls.record.key, join->key)) {
        const struct call *call = join->calls.record.payload;
        flags |= call->flags & FLAG_LAUNCHES ? call->flags : 0; // the sieve may have dropped the others
        if (join->calls.record.key.third == join->key.third && call->end_ns > outermost->launch.span.end_ns) {
            outermost->launch = (struct launch){{join->key.third, call->end_ns}, call->thread, call->name, call->site};
            join->builder->table->has_sites |= call->site != 0;
            outermost->launch_flags = (uint16_t)call->flags;
        }
        if (!lookahead_advance(&join->calls))
            return false;
    }
    outermost->correlation = join->key.second;
    join->expects_work = (flags & (FLAG_LAUNCHES | FLAG_FAILED | FLAG_UNFINISHED)) == FLAG_LAUNCHES;
    join->is_cut = flags & FLAG_CUT;
    return true;
}

static bool leave_launch(struct join *join)
{
    bool lacks_work = join->expects_work;
    join->expects_work = false;
    if (lacks_work && join->is_cut)
        return work_add(join->builder->table->unfinished, (struct sort_key){0}, &join->launch);
    return !lacks_work || excuses_see_launch_without_work(&join->excuses, &join->launch);
}

// Moves on to the last launch whose correlation is not beyond this one.
static bool reach_launch(struct join *join, struct sort_key key)
{
    key.third = INT64_MAX;
    while (lookahead_is_before(&join->calls, key))
        if (!leave_launch(join) || !enter_next_launch(join))
            return false;
    return true;
}

// ---- Waits between streams

static bool note_recorded_events(struct join *join, struct sort_key until)
{
    while (lookahead_is_before(&join->event_waits, until)) {
        const struct event_wait *wait = join->event_waits.record.payload;
        int64_t *id = map_slot(&join->awaited, wait->stream, wait->correlation);
        int64_t *end_ns = map_slot(&join->its_ends, wait->stream, wait->correlation);
        if (!id || !end_ns)
            return false;
        *id = join->streams[wait->awaited_stream].last.id;
        *end_ns = join->streams[wait->awaited_stream].last.end_ns;
        if (!lookahead_advance(&join->event_waits))
            return false;
    }
    return true;
}

// A wait holds up the next work of its stream.
static void follow_stream(struct join *join, struct work *work)
{
    struct stream *stream = &join->streams[work->stream];
    if (work->kind == EVENT_STREAM_WAIT) {
        const int64_t *id = map_find(&join->awaited, work->stream, work->correlation);
        work->awaited = id ? *id : 0;
        if (id)
            keep_later(&stream->awaited,
                       (struct work_end){*id, *map_find(&join->its_ends, work->stream, work->correlation)});
        map_remove(&join->awaited, work->stream, work->correlation);
        map_remove(&join->its_ends, work->stream, work->correlation);
        stream->is_waiting = true;
    } else if (work_is_timed(work)) {
        work->follows_wait = stream->is_waiting;
        work->awaited = stream->awaited.id;
        stream->is_waiting = false;
        stream->awaited.id = 0;
        keep_later(&stream->last, (struct work_end){work->id, work->span.end_ns});
    }
}

// ---- The join

static bool join_all(struct join *join)
{
    while (join->work.has_record) {
        struct sort_key key = join->work.record.key;
        struct work work;
        work_from(&join->work.record, &work);
        if (!reach_launch(join, key) || !note_recorded_events(join, key))
            return false;
        if (same_correlation(join->key, key)) {
            join->expects_work = false;
            work.has_launch = !(join->launch.launch_flags & FLAG_BAD_TIME);
        }
        if (work.has_launch) {
            work.launch = join->launch.launch;
            work.launch_flags = join->launch.launch_flags;
        }
        follow_stream(join, &work);
        if (!pass_on(join, &work) || !lookahead_advance(&join->work))
            return false;
    }
    return reach_launch(join, (struct sort_key){INT64_MAX, INT64_MAX, 0}) && leave_launch(join);
}

static bool open_inputs(struct join *join, const int64_t *processes)
{
    struct builder *builder = join->builder;
    struct trace *trace = builder->trace;
    const struct id_bounds *reach = builder->is_narrowed ? &builder->correlations : NULL;
    const uint32_t correlation = COL_BIT(COL_CORRELATION);
    struct selection calls = {.kinds = ONLY(CALL),
                              .columns = correlation | trace_sites_column(trace, ONLY(CALL)),
                              .only_with = correlation,
                              .correlations = reach,
                              .order = BY_LEAST_CORRELATION};
    struct selection work = {
        .kinds = KINDS_LAUNCHED, .columns = correlation, .correlations = reach, .order = BY_LEAST_CORRELATION};
    struct selection waits = {.kinds = ONLY(STREAM_WAIT),
                              .columns = correlation | COL_BIT(COL_ID) | COL_BIT(COL_PEER_TRACK),
                              .correlations = reach};
    if (trace_count(trace, ONLY(CALL)) > 2 * trace_count(trace, KINDS_LAUNCHED) &&
        !((join->sieve = allocate(SIEVE_BITS / 64, sizeof *join->sieve)) &&
          trace_visit(trace, &work, 0, fill_sieve, join)))
        return false;
    work.columns = COLS_JOINED | (trace_has_columns(trace, KINDS_ALL, COLS_ORIGIN) ? COLS_ORIGIN : 0);
    if (!trace_visit(trace, &waits, 0, add_event_waits, join))
        return false;
    // A wait may be for work from before the reach.
    struct id_bounds so_far = {INT64_MIN, builder->correlations.most};
    work.correlations = reach && sorter_count(join->by_event) ? &so_far : reach;
    return lookahead_start(&join->event_waits, sorter_read(join->by_event)) &&
           lookahead_start(&join->calls, trace_sort(trace, &calls, processes, add_calls, join)) &&
           lookahead_start(&join->work, trace_sort(trace, &work, processes, add_work, join));
}

bool work_join(struct builder *builder)
{
    struct trace *trace = builder->trace;
    if (!trace_count(trace, KINDS_LAUNCHED) && !trace_has_flags(trace, ONLY(CALL), FLAG_LAUNCHES))
        return true;
    size_t track_count = trace_catalog(trace)->tracks.count;
    struct join join = {.builder = builder,
                        .by_event = sorter_open(),
                        .streams = allocate(track_count, sizeof *join.streams),
                        .key.first = -1,
                        .launch = {.kind = EVENT_CALL, .has_launch = true}};
    int64_t *processes = allocate(track_count, sizeof *processes);
    for (size_t track = 0; processes && track < track_count; track++)
        processes[track] = builder->tracks[track].process;
    bool ok = processes && join.by_event && join.streams && excuses_open(&join.excuses, builder) &&
              open_inputs(&join, processes) && join_all(&join) && excuses_settle(&join.excuses);
    sorter_reader_close(join.calls.reader);
    sorter_reader_close(join.work.reader);
    sorter_reader_close(join.event_waits.reader);
    sorter_close(join.by_event);
    excuses_close(&join.excuses);
    map_free(&join.awaited);
    map_free(&join.its_ends);
    free(join.sieve);
    free(join.streams);
    free(processes);
    return ok;
}
