// The SDK numbers a process's dispatches from 1, and a kernel's slot follows from that number. A kernel whose slot is
// taken is only counted. It may be the oldest of its stream, so no later one is named while any such is outstanding.
#include "inject/rocm/in_flight.h"

#include "inject/common/overdue.h"
#include "inject/rocm/calls.h"
#include "inject/rocm/records.h"

#define SLOT_COUNT 16384
#define STREAMS_MAX 256
#define BEING_FILLED UINT64_MAX

// Apart from the rest, since each poll reads them all. 0 for a free slot.
static _Atomic uint64_t dispatch_ids[SLOT_COUNT];
static struct launch {
    struct rocp_correlation correlation;
    rocp_id agent, queue, kernel;
} launches[SLOT_COUNT];
static _Atomic int64_t unlisted_count;
static _Atomic uint64_t first_unlisted;

static struct stream {
    rocp_id agent;
    uint32_t number;
    uint64_t oldest; // dispatch, or 0
    struct head_watch watch;
} streams[STREAMS_MAX];
static size_t stream_count;

void rocm_in_flight_add(const struct rocp_dispatch *dispatch, const struct rocp_correlation *correlation)
{
    if (!dispatch || dispatch->size < sizeof *dispatch)
        return;
    const struct rocp_dispatch_info *info = &dispatch->dispatch_info;
    size_t slot = info->dispatch_id % SLOT_COUNT;
    if (UNLIKELY(!atomic_compare_exchange_strong(&dispatch_ids[slot], &(uint64_t){0}, BEING_FILLED))) {
        if (atomic_fetch_add(&unlisted_count, 1) == 0)
            first_unlisted = info->dispatch_id;
        return;
    }
    launches[slot] = (struct launch){*correlation, info->agent_id, info->queue_id, info->kernel_id};
    // Pairs with the load in find_oldest().
    atomic_store_explicit(&dispatch_ids[slot], info->dispatch_id, memory_order_release);
}

void rocm_in_flight_remove(const struct rocp_record *record)
{
    const struct rocp_kernel *kernel = (const struct rocp_kernel *)record;
    if (UNLIKELY(record->size < sizeof *kernel)) {
        rocm_in_flight_forget();
        return;
    }
    _Atomic uint64_t *listed = &dispatch_ids[kernel->dispatch_info.dispatch_id % SLOT_COUNT];
    if (*listed == kernel->dispatch_info.dispatch_id)
        atomic_store_explicit(listed, 0, memory_order_release); // pairs with the exchange that takes the slot
    else if (unlisted_count > 0)
        unlisted_count--;
}

void rocm_in_flight_forget(void)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        uint64_t id = dispatch_ids[slot];
        if (id && id != BEING_FILLED)
            dispatch_ids[slot] = 0;
    }
    unlisted_count = 0;
}

// NULL if there are too many.
static struct stream *stream_of(const struct launch *launch)
{
    uint32_t number = rocm_kernel_stream(launch->queue, &launch->correlation);
    for (struct stream *stream = streams; stream < streams + stream_count; stream++)
        if (stream->agent == launch->agent && stream->number == number)
            return stream;
    if (stream_count == STREAMS_MAX)
        return NULL;
    streams[stream_count] = (struct stream){.agent = launch->agent, .number = number};
    return &streams[stream_count++];
}

static void find_oldest(void)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        uint64_t id = dispatch_ids[slot];
        struct stream *stream = id && id != BEING_FILLED ? stream_of(&launches[slot]) : NULL;
        if (stream && (!stream->oldest || id < stream->oldest))
            stream->oldest = id;
    }
}

static void name_oldest(const struct stream *stream)
{
    const struct launch *launch = &launches[stream->oldest % SLOT_COUNT];
    const struct rocp_dispatch_info info = {
        .size = sizeof info, .agent_id = launch->agent, .queue_id = launch->queue, .kernel_id = launch->kernel};
    struct event work;
    if (!rocm_work_is_unwanted(&launch->correlation) && rocm_describe_dispatch(&work, &info, &launch->correlation))
        overdue_record_work(&work);
}

void rocm_in_flight_name_overdue(void)
{
    find_oldest();
    size_t kept = 0;
    for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
        if (!stream->oldest)
            continue;
        if ((!unlisted_count || stream->oldest < first_unlisted) && head_is_overdue(&stream->watch, stream->oldest))
            name_oldest(stream);
        stream->oldest = 0;
        streams[kept++] = *stream;
    }
    stream_count = kept;
}
