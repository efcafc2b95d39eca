#include "timeline/old_batches.h"

// That release wrote a batch, and then the labels that ended in it. A queue's batches never overlap, though several
// threads may have written them. So a range that lies outside the last batch is another.
bool old_batches_mark(struct old_batches *old, const struct catalog *catalog, struct batch *ranges)
{
    for (size_t row = 0; row < ranges->count; row++) {
        int64_t track = ranges->column[COL_TRACK][row];
        if (!array_cover(&old->queues, track))
            return false;
        struct old_queue *queue = &old->queues.items[track];
        const struct device *device = &catalog->devices.items[catalog->tracks.items[track].device];
        if (!queue->was_seen)
            *queue = (struct old_queue){
                true, device_has_api(device, "vulkan") && !args_text(buffer_bytes(&device->properties), "timing").size,
                INT64_MIN, INT64_MIN};
        // An export of such a trace has its marks already.
        queue->needs_marks &= !ranges->column[COL_DETAIL][row];
    }
    for (size_t row = 0; row < ranges->count; row++) {
        struct old_queue *queue = &old->queues.items[ranges->column[COL_TRACK][row]];
        int64_t start_ns = ranges->column[COL_START][row], end_ns = start_ns + ranges->column[COL_DURATION][row];
        bool is_outside = (start_ns >= queue->end_ns && end_ns > queue->end_ns) ||
                          (end_ns <= queue->start_ns && start_ns < queue->start_ns);
        if (!queue->needs_marks || !is_outside || (ranges->column[COL_FLAGS][row] & FLAG_BAD_TIME))
            continue;
        ranges->column[COL_DETAIL][row] = DEVICE_RANGE_BATCH;
        queue->start_ns = start_ns;
        queue->end_ns = end_ns;
    }
    return true;
}
