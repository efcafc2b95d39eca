// The records that are too long or too rare to write inline.
#include "inject/core/capture.h"

// Larger arguments would cost more than they tell.
#define ARGS_SIZE_MAX (1U << 20)
// In the id of a range that began while paused.
#define ASYNC_SKIPPED (UINT64_C(1) << 39)

HOT void put(const uint64_t *words, size_t count, enum record_effect effect)
{
    uint64_t *record = writer_reserve(count, effect);
    if (UNLIKELY(!record))
        return;
    memcpy(record, words, count * sizeof *words);
    writer_commit(count);
}

void recorder_call_end_with(uint64_t ticks, const struct call_result *result)
{
    if (UNLIKELY(*gate_count(SCOPE_CALL)) && !gate_admits_call_end(result->correlation))
        return;
    uint32_t subject = (uint32_t)result->subject ^ (uint32_t)((uint64_t)result->subject >> 32);
    const uint64_t words[] = {record_head(RECORD_CALL_END_FULL, ticks), (uint64_t)result->correlation,
                              record_pair((uint32_t)result->code, result->code_name),
                              record_pair(result->flags, subject)};
    if (UNLIKELY(system_time_is_on))
        system_time_call_ends(ticks);
    put(words, 4, EFFECT_CALL_END);
}

uint64_t recorder_async_begin(const struct marker *marker)
{
    bool is_watching = (gate_now() & GATE_WATCHING) && marker->name != NAME_IGNORED;
    if (UNLIKELY(!is_watching && (marker->name == NAME_IGNORED || !recorder_is_on())))
        return ASYNC_SKIPPED;
    // With the process in it, an id that a forked child inherits matches none of the child's own.
    uint64_t id = (uint64_t)recorder_process_id() << 40 |
                  (atomic_fetch_add_explicit(&recorder_process->last_async_id, 1, memory_order_relaxed) + 1);
    if (UNLIKELY(is_watching)) {
        watches_begin_async(id, marker->name);
        if (!gate_admits_async())
            return id | ASYNC_SKIPPED;
    }
    uint64_t *record = writer_begin_marker(RECORD_ASYNC_BEGIN, 5, EFFECT_EVENT, marker);
    if (record) {
        record[2] = id;
        record[3] = marker->flags;
        writer_commit(5);
    }
    return id;
}

void recorder_async_end(uint64_t id)
{
    if (id >> 40 != recorder_process_id())
        return;
    if (!(id & ASYNC_SKIPPED))
        put((uint64_t[]){record_head(RECORD_ASYNC_END, recorder_ticks()), id}, 2, EFFECT_NONE);
    if (UNLIKELY(gate_now() & GATE_WATCHING))
        watches_end_async(id & ~ASYNC_SKIPPED);
}

// The parts are built in place. Building them on the stack and copying them stalls on each wide load.
static void put_event(const struct event *event, uint64_t start_ticks, uint64_t end_ticks,
                      const struct device_times *times)
{
    uint32_t present = event->present & ~(COL_BIT(COL_START) | COL_BIT(COL_DURATION) | COL_BIT(COL_ARGS));
    uint32_t args_size = event->args.size <= ARGS_SIZE_MAX ? (uint32_t)event->args.size : 0;
    size_t words = 1 + ((times ? sizeof *times : 0) + sizeof(struct event_record) + args_size + 7) / 8 +
                   (size_t)__builtin_popcount(present);
    uint64_t *record = writer_reserve(words, EFFECT_EVENT);
    if (UNLIKELY(!record))
        return;
    record[0] = record_head(times ? RECORD_WORK : RECORD_EVENT, words);
    uint8_t *out = (uint8_t *)&record[1];
    if (times)
        out = bytes_copy(out, times, sizeof *times);
    *(struct event_record *)out = (struct event_record){start_ticks, end_ticks, present, event->kind, args_size, 0};
    out += sizeof(struct event_record);
    for (uint32_t columns = present; columns; columns &= columns - 1)
        out = bytes_copy(out, &event->value[__builtin_ctz(columns)], sizeof(int64_t));
    bytes_copy(out, event->args.data, args_size);
    writer_commit(words);
}

HOT bool is_admitted(const struct event *event, uint64_t ticks)
{
    bool was_never_paused = gate_now() == GATE_FIRST_CAPTURE && !recorder_control->capture.rules.starts_paused;
    return was_never_paused || gate_admits_event(event, ticks);
}

void recorder_event(const struct event *event, uint64_t start_ticks, uint64_t end_ticks)
{
    if (is_admitted(event, start_ticks))
        put_event(event, start_ticks, end_ticks, NULL);
}

void recorder_work(const struct event *event, const struct device_times *times)
{
    if (is_admitted(event, times->anchor_after_ticks))
        put_event(event, 0, 0, times);
}

void recorder_mark(const struct marker *marker)
{
    if (UNLIKELY(marker->name == NAME_IGNORED))
        return;
    if (UNLIKELY(gate_now() & GATE_WATCHING))
        watches_mark(marker->name);
    if (UNLIKELY(!recorder_is_on()))
        return;
    uint64_t ticks = recorder_ticks();
    struct event event;
    event_begin(&event, EVENT_MARK);
    event_set(&event, COL_NAME, marker->name);
    event_set(&event, COL_CATEGORY, marker->category);
    event_set(&event, COL_FLAGS, marker->flags);
    event_set(&event, COL_VALUE, marker->value);
    recorder_event(&event, ticks, ticks);
}
