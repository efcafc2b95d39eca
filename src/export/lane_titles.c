#include "export/lane_titles.h"

#include <inttypes.h>

static const char *const group_suffixes[] = {
    [LANES_THREAD] = "",        [LANES_WORK] = "",
    [LANES_LABELS] = " labels", [LANES_ASYNC] = " async ranges",
    [LANES_WAITS] = " waits",   [LANES_WINDOWS] = " recording",
    [LANES_FRAMES] = " frames", [LANES_BAD_TIME] = " without times",
};
_Static_assert(COUNT_OF(group_suffixes) == LANE_GROUP_COUNT, "each group needs a suffix");

static void append_name(struct buffer *out, const struct catalog *catalog, uint32_t name, const char *noun,
                        int64_t number)
{
    struct bytes text = strings_bytes(&catalog->strings, name);
    if (text.size)
        buffer_append(out, text.data, text.size);
    else if (number == VALUE_NULL)
        buffer_append_text(out, noun);
    else
        buffer_printf(out, "%s %" PRId64, noun, number);
}

void lane_owner_title(const struct catalog *catalog, const struct track *track, struct buffer *text)
{
    const struct device *device = &catalog->devices.items[track->device];
    const struct process *process = &catalog->processes.items[track->process];
    int64_t rank = track->device ? device->rank : process->rank;
    text->size = 0;
    if (track->device)
        append_name(text, catalog, device->name, "GPU", device->number);
    else
        append_name(text, catalog, process->name, track->process ? "process" : "run", process->pid);
    if (rank != VALUE_NULL)
        buffer_printf(text, " (rank %" PRId64 ")", rank);
    if (!health_complete(&catalog->health))
        buffer_append_text(text, " [incomplete trace]");
}

void lane_title(const struct catalog *catalog, const struct lane *lane, struct buffer *text)
{
    const struct track *track = &catalog->tracks.items[lane->track];
    int64_t pid = catalog->processes.items[track->process].pid;
    text->size = 0;
    append_name(text, catalog, track->name, track->device ? "stream" : lane->track ? "thread" : "run", track->number);
    if (track->device && catalog->processes.count > 2 && pid != VALUE_NULL)
        buffer_printf(text, " of pid %" PRId64, pid);
    buffer_append_text(text, group_suffixes[lane->group]);
    if (lane->index)
        buffer_printf(text, " (%" PRIu32 ")", lane->index + 1);
}
