// CUPTI's buffers. One is delivered where it came in the stream, or sooner, by a flush after all its work had ended.
// One that a forced flush brought may hold unfinished work, and waits for a forced flush or for the next buffer.
// So the back end gets the same records wherever it flushes, and in however large buffers it lends.
#include "player.h"

#include "spool/ticks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KINDS_MAX 256
// Several times the largest so far. Beyond it lies only what CUPTI could not read.
#define RECORD_SIZE_MAX 1024
#define TIMES_MAX 5

// Where a kind of record holds what means something else in this process. Later versions only add to a record's end.
// No such field is at offset 0.
static const struct layout {
    size_t times[TIMES_MAX];           // the end, the start, and any others
    size_t name, process, correlation; // the last only for device work
    size_t pointers[2];                // to what a stream does not hold
} layouts[KINDS_MAX] = {
#define AT(type, member) offsetof(CUpti_Activity##type, member)
#define SPAN(type) .times = {AT(type, end), AT(type, start)}
    [CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = {.times = {AT(Kernel9, end), AT(Kernel9, start), AT(Kernel9, completed),
                                                         AT(Kernel9, queued), AT(Kernel9, submitted)},
                                               .name = AT(Kernel9, name),
                                               .correlation = AT(Kernel9, correlationId),
                                               .pointers = {AT(Kernel9, pAccessPolicyWindow)}},
    [CUPTI_ACTIVITY_KIND_MEMCPY] = {SPAN(Memcpy5), .correlation = AT(Memcpy5, correlationId)},
    [CUPTI_ACTIVITY_KIND_MEMCPY2] = {SPAN(MemcpyPtoP4), .correlation = AT(MemcpyPtoP4, correlationId)},
    [CUPTI_ACTIVITY_KIND_MEMSET] = {SPAN(Memset4), .correlation = AT(Memset4, correlationId)},
    [CUPTI_ACTIVITY_KIND_MEMORY2] = {.times = {AT(Memory4, timestamp)},
                                     .process = AT(Memory4, processId),
                                     .pointers = {AT(Memory4, name), AT(Memory4, source)}},
    [CUPTI_ACTIVITY_KIND_OVERHEAD] = {SPAN(Overhead3), .pointers = {AT(Overhead3, overheadData)}},
    [CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER] = {SPAN(UnifiedMemoryCounter2),
                                                    .process = AT(UnifiedMemoryCounter2, processId)},
};

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc client_clock;
// A kind that was turned off again may still have records on their way.
static _Atomic bool was_enabled[KINDS_MAX];
static size_t delivered_to, drops_counted_to; // positions

// CUPTI holds a buffer of the back end's from its first launch on, which is how the back end knows that work is due.
struct loan {
    size_t position; // of the stream's buffer
    uint32_t first_correlation;
    uint8_t *bytes; // NULL unless it is held
    size_t room, records_max;
};
static struct loan *loans;
static size_t loan_count, loans_repaid;

// The buffer that the back end is reading. One that is still out shows nothing.
static _Thread_local struct {
    size_t *offsets;
    size_t count, next;
    CUptiResult ending;
} lent = {.ending = CUPTI_ERROR_MAX_LIMIT_REACHED};

static bool may_deliver(void)
{
    return playing_thread || player.is_exiting;
}

// A serial kernel's record is a concurrent one's but for its kind.
static uint32_t general_kind(uint32_t kind)
{
    return kind == CUPTI_ACTIVITY_KIND_KERNEL ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : kind < KINDS_MAX ? kind : 0;
}

static uint32_t kind_of(const uint8_t *record)
{
    uint32_t kind;
    memcpy(&kind, record, sizeof kind);
    return general_kind(kind);
}

static uint64_t word_at(const uint8_t *record, size_t size, size_t offset)
{
    uint64_t word = 0;
    if (offset && offset + sizeof word <= size)
        memcpy(&word, record + offset, sizeof word);
    return word;
}

static void put_word(uint8_t *record, size_t size, size_t offset, uint64_t word)
{
    if (offset && offset + sizeof word <= size)
        memcpy(record + offset, &word, sizeof word);
}

// ---- The clock

// The player's clocks all count ns, and so does the back end's under GPULINE_CLOCK=system.
static uint64_t client_now(void)
{
    return client_clock ? client_clock() : clock_read_ns(CLOCK_REALTIME);
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = client_now();
    return player_setting(__func__, KEY(0));
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    CUptiResult result = player_setting(__func__, KEY(0));
    client_clock = result == CUPTI_SUCCESS ? funcTimestamp : client_clock;
    return result;
}

// ---- Borrowing

// Correlations wrap.
static bool comes_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

static void plan_loan(size_t position)
{
    const struct stream_buffer *buffer = entry_body(player.stream.entries[position]);
    struct loan *loan = &loans[loan_count];
    for (size_t i = 0, size; i < buffer->count; i++) {
        const uint8_t *record = buffer_record(buffer, i, &size);
        size_t offset = layouts[kind_of(record)].correlation;
        uint32_t correlation = (uint32_t)word_at(record, size, offset);
        if (offset && (!loan->position || comes_before(correlation, loan->first_correlation)))
            *loan = (struct loan){.position = position, .first_correlation = correlation};
    }
    loan_count += loan->position != 0;
}

void player_buffers_start(void)
{
    loans = calloc(player.stream.count + 1, sizeof(struct loan));
    if (!loans)
        abort();
    for (size_t i = 0; i < player.stream.count; i++)
        if (player.stream.entries[i]->type == ENTRY_BUFFER)
            plan_loan(i);
}

static void borrow(struct loan *loan)
{
    request(&loan->bytes, &loan->room, &loan->records_max);
    if (!loan->bytes || loan->room < RECORD_SIZE_MAX) {
        fputs("cuda_replay: the back end lent no buffer that a record fits in.\n", stderr);
        abort();
    }
}

void player_borrow_for(uint32_t correlation)
{
    for (struct loan *loan = loans + loans_repaid; request && loan < loans + loan_count; loan++)
        if (!loan->bytes && loan->first_correlation == correlation)
            borrow(loan);
}

static struct loan take_loan(const struct entry *entry)
{
    struct loan loan = {0};
    if (loans_repaid < loan_count && player.stream.entries[loans[loans_repaid].position] == entry)
        loan = loans[loans_repaid++];
    if (!loan.bytes)
        borrow(&loan);
    return loan;
}

// ---- Delivering

static void own_process(uint32_t *process)
{
    *process = *process == player.stream.process ? (uint32_t)getpid() : *process;
}

// CUPTI leaves 0 for a time that it does not know.
static void adapt_times(uint8_t *record, size_t size, const size_t *offsets)
{
    uint64_t shift = client_now() - player_now(), given[TIMES_MAX], times[TIMES_MAX];
    for (size_t i = 0; i < TIMES_MAX; i++) {
        given[i] = word_at(record, size, offsets[i]);
        times[i] = given[i] ? player_record_time(given[i]) + shift : 0;
    }
    // An end that is less than a ns before its start must stay before it.
    if (given[0] < given[1] && times[0] == times[1])
        times[0]--;
    for (size_t i = 0; i < TIMES_MAX; i++)
        put_word(record, size, offsets[i], times[i]);
}

static void adapt_record(uint8_t *record, size_t size, const char *name)
{
    const struct layout *layout = &layouts[kind_of(record)];
    adapt_times(record, size, layout->times);
    put_word(record, size, layout->name, (uintptr_t)name);
    for (size_t i = 0; i < sizeof layout->pointers / sizeof *layout->pointers; i++)
        put_word(record, size, layout->pointers[i], 0);
    if (layout->process && layout->process + sizeof(uint32_t) <= size)
        own_process((uint32_t *)(record + layout->process));
    CUpti_ActivityOverhead *overhead = (void *)record;
    if (kind_of(record) == CUPTI_ACTIVITY_KIND_OVERHEAD && size >= sizeof *overhead &&
        overhead->objectKind == CUPTI_ACTIVITY_OBJECT_THREAD) {
        own_process((uint32_t *)(record + AT(Overhead, objectId.pt.processId)));
        overhead->objectId.pt.threadId = player_thread_id(overhead->objectId.pt.threadId);
    }
}

// Fills one of the back end's buffers, from this record on. Returns the first that did not fit.
static size_t deliver_part(const struct entry *entry, size_t index)
{
    const struct stream_buffer *buffer = entry_body(entry);
    struct loan loan = take_loan(entry);
    uint8_t *bytes = loan.bytes;
    size_t used = 0;
    for (lent.count = 0; index < buffer->count && (!loan.records_max || lent.count < loan.records_max); index++) {
        size_t size;
        const uint8_t *record = buffer_record(buffer, index, &size);
        size = size < RECORD_SIZE_MAX ? size : RECORD_SIZE_MAX;
        if (used + stream_padded(size) > loan.room)
            break;
        if (!was_enabled[kind_of(record)])
            continue;
        adapt_record(memcpy(bytes + used, record, size), size, player.stream.texts[buffer_records(buffer)[index].name]);
        lent.offsets[lent.count++] = used;
        used += stream_padded(size);
    }
    lent.ending = index < buffer->count ? CUPTI_ERROR_MAX_LIMIT_REACHED : (CUptiResult)entry->result;
    // A buffer whose first record is unreadable is not an empty one.
    if (!used && lent.ending != CUPTI_ERROR_MAX_LIMIT_REACHED)
        memset(bytes, 0, used = ACTIVITY_RECORD_ALIGNMENT);
    complete(NULL, 0, bytes, loan.room, used);
    return index;
}

static void deliver(const struct entry *entry)
{
    const struct stream_buffer *buffer = entry_body(entry);
    lent.offsets = calloc(buffer->count + 1, sizeof *lent.offsets);
    if (!lent.offsets)
        abort();
    for (size_t index = deliver_part(entry, 0); index < buffer->count;)
        index = deliver_part(entry, index);
    free(lent.offsets);
    lent.count = 0;
}

static size_t next_buffer(void)
{
    while (delivered_to < player.stream.count && player.stream.entries[delivered_to]->type != ENTRY_BUFFER)
        delivered_to++;
    return delivered_to;
}

void player_deliver_before(size_t position)
{
    while (complete && next_buffer() < position)
        deliver(player.stream.entries[delivered_to++]);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes, CUpti_Activity **record)
{
    (void)validBufferSizeBytes;
    lent.next = *record ? lent.next + 1 : 0;
    if (lent.next >= lent.count)
        return lent.ending;
    *record = (CUpti_Activity *)(buffer + lent.offsets[lent.next]);
    return CUPTI_SUCCESS;
}

// Records that CUPTI said it had dropped count from the buffer before on.
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context, (void)streamId;
    *dropped = 0;
    for (; may_deliver() && drops_counted_to < next_buffer(); drops_counted_to++) {
        const struct entry *entry = player.stream.entries[drops_counted_to];
        if (player_is_answer_of(entry, __func__))
            *dropped += ((const struct stream_answer *)entry_body(entry))->value;
    }
    return player_setting(__func__, KEY(0));
}

// ---- Flushing

bool player_buffer_was_forced(size_t position)
{
    const struct entry *entry;
    do
        entry = player.stream.entries[position];
    while (position-- && entry->type != ENTRY_FLUSH && entry->type != ENTRY_FLUSH_END);
    return entry_is_forced_flush(entry);
}

static bool is_ready(size_t position, uint64_t ns, bool is_forced)
{
    const struct entry *entry = player.stream.entries[position];
    const struct stream_buffer *buffer = entry_body(entry);
    if (entry->ns <= ns && (is_forced || !player_buffer_was_forced(position)))
        return true;
    for (size_t i = 0, size; i < buffer->count; i++) {
        const uint8_t *record = buffer_record(buffer, i, &size);
        uint64_t end = word_at(record, size, layouts[kind_of(record)].times[0]);
        if (!end || player_record_time(end) > ns)
            return false;
    }
    return true;
}

// The end of such a flush as this thread made before its next callback, or NULL.
static const struct entry *same_flush(uint32_t flag)
{
    bool has_begun = false;
    for (size_t i = player.position + 1; i < player.stream.count; i++) {
        const struct entry *entry = player.stream.entries[i];
        if (entry->thread + 1 != playing_thread)
            continue;
        if (has_begun && entry->type == ENTRY_FLUSH_END)
            return entry;
        if (entry_is_callback(entry))
            break;
        has_begun |= entry->type == ENTRY_FLUSH && (uint32_t)entry->result == flag && entry->ns >= player_now();
    }
    return NULL;
}

// No work may come before the call that launched it, which another thread may have made during the flush.
static uint64_t played_until(void)
{
    for (size_t i = player.position + 1; i < player.stream.count && player.stream.entries[i]->ns < player_now(); i++)
        if (entry_is_callback(player.stream.entries[i]))
            return player.stream.entries[i]->ns;
    return player_now();
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    if (!may_deliver() || !complete)
        return complete ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
    const struct entry *end = same_flush(flag);
    if (end)
        player_advance(end->ns);
    bool is_forced = flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    uint64_t until_ns = player.is_exiting && is_forced ? UINT64_MAX : played_until();
    while (next_buffer() < player.stream.count && is_ready(delivered_to, until_ns, is_forced))
        player_deliver_before(delivered_to + 1);
    return end ? (CUptiResult)end->result : CUPTI_SUCCESS;
}

// ---- Settings

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    CUptiResult result = player_setting(__func__, KEY(0));
    if (result == CUPTI_SUCCESS) {
        request = funcBufferRequested;
        complete = funcBufferCompleted;
    }
    return result;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    CUptiResult result = player_setting(__func__, KEY(kind));
    if (!layouts[general_kind(kind)].times[0])
        fprintf(stderr, "cuda_replay: activity kind %d is left out. Add it to the player's layouts.\n", (int)kind);
    else if (result == CUPTI_SUCCESS)
        was_enabled[general_kind(kind)] = true;
    return result;
}
