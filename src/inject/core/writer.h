// The hot path: how a thread appends one record to its lane. Back ends use recorder.h instead.
#ifndef INJECT_CORE_WRITER_H
#define INJECT_CORE_WRITER_H

#include "schema/macros.h"
#include "spool/control.h"
#include "spool/layout.h"
#include "spool/ticks.h"

#include <stdbool.h>
#include <stddef.h>

#define COLD __attribute__((cold, noinline))
#define INTERNAL __attribute__((visibility("hidden")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// What a dropped record would have done, so that nesting can be restored when recording resumes.
enum record_effect {
    EFFECT_CALL_BEGIN,
    EFFECT_CALL_END,
    EFFECT_RANGE_BEGIN,
    EFFECT_RANGE_END,
    EFFECT_EVENT,
    EFFECT_NONE, // its loss is counted elsewhere
};

#define RECENT_NAME_BITS 5
#define QUICK_RECORD_SIZE_MAX 32
// How far ahead of its records a writer claims cache lines.
#define PREFETCH_WORDS 192
#define CACHE_LINE_WORDS 8

// See quick.h.
struct recent_name {
    _Alignas(64) char text[32];
    _Atomic uint64_t facts; // a bit for each byte of `text` that is past its NUL|the name's id
};

// Writers live in memory that a forked child sees as zeros, so the child's first record takes the cold path.
struct writer {
    _Alignas(64) size_t used; // bytes, as are the next two
    size_t capacity;          // 0 while there is nowhere to write
    size_t quick_limit;       // below this, quick.h may write
    struct chunk *chunk;
    struct chunk *first_chunk;
    struct writer *next_idle;
    uint32_t track;
    uint32_t announced_track; // the owner that the lane's records last named
    uint64_t retry_ticks;
    uint64_t gap_ticks; // when dropping began, or 0
    struct {
        uint32_t ends, begins;
    } missed[2]; // calls, ranges
    struct recent_name recent_names[1U << RECENT_NAME_BITS];
};

struct thread_state {
    struct writer *writer;
    volatile uint32_t busy; // inside the recorder: a signal handler must keep out
    uint8_t exit_rounds;
    uint8_t watch_count; // watched ranges that are open
    // By scope, and last for `skipped_domain`: skipped spans that are open, and that the lane has not been told of.
    uint32_t skipped[SCOPE_FIRST_DOMAIN + 1];
    uint32_t skipped_domain;
    uint32_t track;
    uint32_t track_process;   // `track` is stale after a fork
    const char *ignored_text; // what NAME_IGNORED stands for, in the range that is about to begin
};

// Initial-exec avoids a call per access. The few bytes fit the room that the C library keeps for dlopen.
extern INTERNAL _Thread_local struct thread_state recorder_thread __attribute__((tls_model("initial-exec")));
extern INTERNAL struct control *recorder_control;
extern INTERNAL bool recorder_uses_cpu_counter;

INTERNAL COLD bool writer_make_room(size_t words, enum record_effect effect);
INTERNAL COLD void writer_count_reentry(enum record_effect effect);
INTERNAL COLD uint64_t writer_slow_ticks(void);

HOT uint64_t recorder_ticks(void)
{
    return UNLIKELY(!recorder_uses_cpu_counter) ? writer_slow_ticks() : cpu_counter_read();
}

HOT uint64_t *chunk_record_at(struct chunk *chunk, size_t used)
{
    return (uint64_t *)((char *)chunk->words + used);
}

HOT uint64_t *writer_next_record(const struct writer *writer)
{
    return chunk_record_at(writer->chunk, writer->used);
}

// Room for a record, or NULL if it has been dropped and counted. writer_commit() must follow a success.
HOT uint64_t *writer_reserve(size_t words, enum record_effect effect)
{
    if (UNLIKELY(recorder_thread.busy)) {
        writer_count_reentry(effect);
        return NULL;
    }
    recorder_thread.busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(recorder_thread.writer->used + words * sizeof(uint64_t) > recorder_thread.writer->capacity) &&
        !writer_make_room(words, effect)) {
        recorder_thread.busy = false;
        return NULL;
    }
    return writer_next_record(recorder_thread.writer);
}

// A chunk that is reused was last read by the launcher, so its lines are in another core's cache. Where that core is on
// another die, waiting for them would double the cost of a range.
HOT void writer_prefetch(const uint64_t *record)
{
#ifdef __x86_64__
    // Without a flag for newer processors, the builtin asks only to read. Older ones ignore this instruction.
    __asm__("prefetchw %c1(%0)" : : "r"(record), "i"(PREFETCH_WORDS * sizeof *record));
#else
    __builtin_prefetch((const void *)((uintptr_t)record + PREFETCH_WORDS * sizeof *record), 1);
#endif
}

HOT void writer_publish(struct writer *writer, struct chunk *chunk, size_t used)
{
    writer->used = used;
    // Pairs with the launcher's acquire load in lane_drain().
    atomic_store_explicit(&chunk->progress, used, memory_order_release);
}

// Publishes the record that has just been written.
HOT void writer_advance(struct writer *writer, size_t words)
{
    writer_publish(writer, writer->chunk, writer->used + words * sizeof(uint64_t));
}

HOT void writer_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    recorder_thread.busy = false;
}

HOT void writer_commit(size_t words)
{
    struct writer *writer = recorder_thread.writer;
    for (size_t at = 0; at < words && at < PREFETCH_WORDS; at += CACHE_LINE_WORDS)
        writer_prefetch(writer_next_record(writer) + at);
    writer_advance(writer, words);
    writer_leave();
}

HOT void writer_end_range(enum scope scope)
{
    uint64_t *record = writer_reserve(1, EFFECT_RANGE_END);
    if (UNLIKELY(!record))
        return;
    record[0] = record_head(RECORD_RANGE_END + scope, recorder_ticks());
    writer_commit(1);
}

HOT void writer_end_range_in(uint32_t scope)
{
    uint64_t *record = writer_reserve(2, EFFECT_RANGE_END);
    if (UNLIKELY(!record))
        return;
    record[0] = record_head(RECORD_RANGE_END_FULL, recorder_ticks());
    record[1] = scope;
    writer_commit(2);
}

#endif
