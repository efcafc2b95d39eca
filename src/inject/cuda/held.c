#include "inject/cuda/held.h"

#include "base/array.h"
#include "inject/common/overdue.h"
#include "inject/cuda/activity.h"
#include "inject/cuda/clock.h"
#include "inject/cuda/correlation.h"
#include "inject/cuda/counters.h"
#include "inject/cuda/tracks.h"

#include <pthread.h>

#define EARLY_VARIABLE "GPULINE_CUPTI_EARLY"
#define STREAMS_MAX 256

struct sighting {
    uint64_t start, end;
    uint64_t running_at_ticks; // a flush that began later left it without times; or 0
    bool is_recorded;
};

struct held_buffer {
    atomic_uint references;
    bool is_delivered;                // `sightings` does not change from then on
    ARRAY(struct sighting) sightings; // by the record's index
};

struct delivery {
    const struct held_buffer *held;
    uint64_t changed, finished_unseen;
};

// Guards `is_delivered` and `sightings`. Only the clock's lock is taken under it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool may_look;

// The helper thread's own.
static struct stream {
    uint32_t context, number;
    bool has_oldest; // in this look
    struct cuda_work oldest;
    struct head_watch watch;
} streams[STREAMS_MAX];
static size_t stream_count;
static uint64_t last_look_ticks;

// Counters repeat kernels, and know which records are repeats only once the launch has returned.
void cuda_held_start(void)
{
    const char *chosen = secure_getenv(EARLY_VARIABLE);
    may_look = !cuda_counter_plan && !(chosen && strcmp(chosen, "0") == 0);
}

bool cuda_held_may_look(void)
{
    return may_look;
}

struct held_buffer *cuda_held_share(struct held_buffer **held)
{
    if (!*held && (*held = calloc(1, sizeof **held)))
        (*held)->references = 1;
    if (*held)
        (*held)->references++;
    return *held;
}

static void release(struct held_buffer *held)
{
    if (--held->references)
        return;
    array_free(&held->sightings);
    free(held);
}

// ---- Each stream's oldest unfinished work

static struct stream *find_stream(const struct cuda_work *work)
{
    for (struct stream *stream = streams; stream < streams + stream_count; stream++)
        if (stream->context == work->context && stream->number == work->stream)
            return stream;
    return NULL;
}

static bool was_launched_before(const struct cuda_work *work, const struct cuda_work *other)
{
    return (int32_t)(work->correlation - other->correlation) < 0;
}

static void note_unfinished(const struct cuda_work *work)
{
    struct stream *stream = find_stream(work);
    if (!stream && stream_count < STREAMS_MAX)
        *(stream = &streams[stream_count++]) = (struct stream){.context = work->context, .number = work->stream};
    if (stream && (!stream->has_oldest || was_launched_before(work, &stream->oldest))) {
        stream->has_oldest = true;
        stream->oldest = *work;
    }
}

// Work that CUPTI could not time has no end either, but later work of its stream shows that it is over.
static void note_finished(const struct cuda_work *work)
{
    struct stream *stream = find_stream(work);
    if (stream && stream->has_oldest && was_launched_before(&stream->oldest, work))
        stream->has_oldest = false;
}

static uint64_t identity_of(const struct cuda_work *work)
{
    return (work->serial * UINT64_C(0x9e3779b97f4a7c15) + work->correlation) << 1 | 1;
}

void cuda_held_end_look(void)
{
    size_t kept = 0;
    for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
        const struct cuda_work *work = &stream->oldest;
        if (!stream->has_oldest)
            continue;
        if (head_is_overdue(&stream->watch, identity_of(work)))
            overdue_record(cuda_stream_track(work->device, work->context, work->stream), recorder_name(work->name),
                           cuda_work_correlation(work->correlation));
        stream->has_oldest = false;
        streams[kept++] = *stream;
    }
    stream_count = kept;
    last_look_ticks = recorder_ticks();
}

// ---- Looking

// With the lock held. True once, when the record is fit to be recorded.
static bool update_sighting(struct sighting *seen, const struct cuda_work *work)
{
    if (seen->is_recorded)
        return false;
    uint64_t start_ticks, end_ticks;
    bool is_final = work->end && seen->start == work->start && seen->end == work->end &&
                    cuda_clock_convert(work->start, work->end, &start_ticks, &end_ticks);
    *seen = (struct sighting){work->start, work->end, work->end ? seen->running_at_ticks : last_look_ticks, is_final};
    return is_final;
}

static bool admits_early(void *context, size_t index, const CUpti_Activity *record)
{
    struct held_buffer *held = context;
    struct cuda_work work;
    if (!cuda_activity_work(record, &work))
        return false;
    (work.end ? note_finished : note_unfinished)(&work);
    pthread_mutex_lock(&lock);
    bool admits = !held->is_delivered && array_cover(&held->sightings, index) &&
                  update_sighting(&held->sightings.items[index], &work);
    pthread_mutex_unlock(&lock);
    return admits;
}

void cuda_held_look(struct held_buffer *held, uint8_t *copy, size_t size)
{
    if (size)
        cuda_activity_read_early(copy, size, &(struct record_filter){admits_early, held});
    release(held);
}

// ---- Delivery

static bool admits_at_delivery(void *context, size_t index, const CUpti_Activity *record)
{
    struct delivery *delivery = context;
    struct cuda_work work;
    if (index >= delivery->held->sightings.count || !cuda_activity_work(record, &work))
        return true;
    const struct sighting *seen = &delivery->held->sightings.items[index];
    uint64_t start_ticks, end_ticks;
    delivery->changed += seen->is_recorded && (seen->start != work.start || seen->end != work.end);
    delivery->finished_unseen += seen->running_at_ticks &&
                                 cuda_clock_convert(work.start, work.end, &start_ticks, &end_ticks) &&
                                 end_ticks < seen->running_at_ticks;
    return !seen->is_recorded;
}

void cuda_held_deliver(struct held_buffer *held, uint8_t *records, size_t used, bool cuts_work_short)
{
    if (!held) {
        if (used)
            cuda_activity_read(records, used, cuts_work_short, NULL);
        return;
    }
    pthread_mutex_lock(&lock);
    held->is_delivered = true;
    pthread_mutex_unlock(&lock);
    struct delivery delivery = {.held = held};
    if (used)
        cuda_activity_read(records, used, cuts_work_short, &(struct record_filter){admits_at_delivery, &delivery});
    release(held);
    if (delivery.changed)
        recorder_problem(PROBLEM_CUDA_EARLY_TIMES_CHANGED, delivery.changed, NULL);
    if (delivery.finished_unseen)
        recorder_problem(PROBLEM_CUDA_OVERDUE_UNSURE, delivery.finished_unseen, NULL);
    if (delivery.changed || delivery.finished_unseen)
        may_look = false;
}
