// Gathers events into blocks, and writes them. While the trace has no room they are counted instead.
#include "store/compact/state.h"
#include "store/define.h"

#include <stdio.h>

// Room that the trace keeps in hand, to say what went wrong after the disk has filled.
#define SPARE_BYTES 8192
// Definitions wait for room, since later events will use them, until there are this many bytes of them.
#define HELD_BYTES_MAX (8U << 20)

static void keep_spare(struct compactor *compactor)
{
    uint64_t quarter = compactor->control->spool_limit / 4;
    store_writer_keep_spare(compactor->writer, !compactor->owns_spool  ? 0
                                               : quarter < SPARE_BYTES ? quarter
                                                                       : SPARE_BYTES);
}

// Says so at once, in the spare room, in case we do not live to write the totals.
static bool note_write(struct compactor *compactor, bool succeeded)
{
    if (succeeded || compactor->write_failed)
        return succeeded;
    struct buffer problem = {0};
    define_problem(&problem, PROBLEM_OUTPUT_FULL, 1, "Nothing was stored while the trace could not grow: %.300s.",
                   error_message());
    store_writer_keep_spare(compactor->writer, 0);
    store_write_definitions(compactor->writer, buffer_bytes(&problem));
    buffer_free(&problem);
    compactor->write_failed = true;
    return false;
}

// A death by a signal is worth the spare room. Names for events that may never be stored are not.
static void hold_definitions(struct compactor *compactor)
{
    struct buffer deaths = {0};
    struct definition_header header;
    struct bytes content;
    for (struct bytes rest = buffer_bytes(&compactor->definitions); definitions_next(&rest, &header, &content);) {
        if (header.tag == DEFINE_PROCESS && args_integer(content, "signal", 0))
            define_bytes(&deaths, DEFINE_PROCESS, header.id, content);
        if (compactor->held_definitions.size < HELD_BYTES_MAX)
            define_bytes(&compactor->held_definitions, (enum definition_tag)header.tag, header.id, content);
        else
            compactor->dropped_definitions++;
    }
    store_writer_keep_spare(compactor->writer, SPARE_BYTES / 4);
    store_write_definitions(compactor->writer, buffer_bytes(&deaths));
    buffer_free(&deaths);
}

static bool write_and_clear(struct compactor *compactor, struct buffer *definitions)
{
    compactor->out_of_memory |= definitions->failed;
    uint64_t offset = store_writer_size(compactor->writer);
    if (definitions->size &&
        !note_write(compactor, store_write_definitions(compactor->writer, buffer_bytes(definitions))))
        return false;
    recent_add_definitions(&compactor->recent, buffer_bytes(definitions), offset);
    definitions->size = 0;
    return true;
}

bool compactor_write_definitions(struct compactor *compactor)
{
    keep_spare(compactor);
    // Packing all that is held is not worth it until it is sure to fit.
    bool may_fit =
        !compactor->held_definitions.size || store_writer_has_room(compactor->writer, compactor->held_definitions.size);
    if (may_fit && write_and_clear(compactor, &compactor->held_definitions) &&
        write_and_clear(compactor, &compactor->definitions))
        return true;
    hold_definitions(compactor);
    compactor->definitions.size = 0;
    return false;
}

static void keep_as_recent(struct compactor *compactor, const struct batch *batch, bool on_device_clock)
{
    struct bytes block =
        store_writer_last_block(compactor_is_ring(compactor) ? compactor->ring.writer : compactor->writer);
    struct block_header header;
    memcpy(&header, block.data, sizeof header);
    recent_add_block(&compactor->recent, batch, block,
                     on_device_clock ? compactor->totals.last_work_ns : header.last_ns);
}

void compactor_write_batch(struct compactor *compactor, struct batch *batch, bool on_device_clock)
{
    if (!batch->count)
        return;
    windows_trim(compactor, batch);
    system_time_complete(compactor, batch);
    // Names go first, so that a file cut anywhere has those that its events use.
    bool has_names = compactor_write_definitions(compactor);
    struct compactor_totals *totals = &compactor->totals;
    bool (*write)(struct store_writer *, const struct batch *) =
        on_device_clock ? store_write_device_clock_batch : store_write_batch;
    bool is_unwritten = compactor_is_ring(compactor)
                            ? !ring_write_batch(compactor, batch, on_device_clock)
                            : !has_names || !note_write(compactor, write(compactor->writer, batch));
    if (!is_unwritten)
        keep_as_recent(compactor, batch, on_device_clock);
    else if (batch->kind != EVENT_LOSS && batch->kind != EVENT_WINDOW)
        totals->unwritten += batch->count;
    if (KIND_BIT(batch->kind) & KINDS_DEVICE_WORK)
        totals->device_work += batch->count;
    else if (batch->kind == EVENT_CALL)
        totals->calls += batch->count;
    else if (!(KIND_BIT(batch->kind) &
               (ONLY(WINDOW) | ONLY(SYSTEM) | ONLY(STACK_SAMPLE) | ONLY(SAMPLE) | ONLY(OVERDUE))))
        totals->markers += batch->count;
    batch_clear(batch);
}

// A launch that does not return shows only by its work being overdue.
static bool shows_a_launch(const struct event *event)
{
    return event->kind == EVENT_OVERDUE || (event->kind == EVENT_CALL && (event_get(event, COL_FLAGS) & FLAG_LAUNCHES));
}

void compactor_emit(struct compactor *compactor, const struct event *event, bool on_device_clock)
{
    struct batch *batch = &(on_device_clock ? compactor->device_events : compactor->host_events)[event->kind];
    compactor->out_of_memory |= !batch_append(batch, event);
    if (!compactor->first_launch_ns && shows_a_launch(event))
        compactor->first_launch_ns = compactor->horizon_ns;
    if (KIND_BIT(event->kind) & (KINDS_DEVICE_WORK | ONLY(DEVICE_RANGE)))
        compactor->progress_ns = compactor->horizon_ns;
    if (batch_full(batch))
        compactor_write_batch(compactor, batch, on_device_clock);
}

uint64_t compactor_device_work(const struct compactor *compactor)
{
    uint64_t count = compactor->totals.device_work;
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (KIND_BIT(kind) & KINDS_DEVICE_WORK)
            count += compactor->host_events[kind].count + compactor->device_events[kind].count;
    return count;
}

void compactor_write_all(struct compactor *compactor)
{
    struct buffer *samples = compactor_is_ring(compactor) ? &compactor->ring.clock_samples : &compactor->definitions;
    for (size_t device = 0; device < compactor->device_clocks.count; device++)
        device_clock_flush(&compactor->device_clocks.items[device], (uint32_t)device, samples);
    ring_write_clock_samples(compactor);
    compactor_write_definitions(compactor);
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        compactor_write_batch(compactor, &compactor->host_events[kind], false);
        compactor_write_batch(compactor, &compactor->device_events[kind], true);
    }
}

bool compactor_write_end(struct compactor *compactor)
{
    if (compactor->write_failed && !compactor->owns_spool)
        return false;
    store_writer_keep_spare(compactor->writer, 0);
    return store_write_definitions(compactor->writer, buffer_bytes(&compactor->definitions)) &&
           store_write_end(compactor->writer);
}
