#include "model/findings.h"

#include <inttypes.h>

void findings_from_batch(struct catalog *catalog, const struct batch *batch)
{
    for (size_t row = 0; batch_has(batch, COL_FLAGS) && row < batch->count; row++) {
        int64_t flags = batch->column[COL_FLAGS][row];
        if (!(flags & FLAGS_WITH_FINDINGS))
            continue;
        // A push with no pop, in a loop, gives millions in a row.
        const int64_t *names = batch->column[COL_NAME];
        int64_t count = 1;
        for (; row + 1 < batch->count && names[row + 1] == names[row] && batch->column[COL_FLAGS][row + 1] == flags;
             row++)
            count++;
        const char *name = strings_text(&catalog->strings, names[row]);
        if ((flags & FLAG_BAD_TIME) && (flags & FLAG_FAILED) && batch->kind != EVENT_CALL)
            health_add(&catalog->health, PROBLEM_FAILED_WORK, count,
                       "\"%.200s\" failed on the device, and is left out of the totals.", name);
        else if ((flags & FLAG_BAD_TIME) && (flags & FLAG_UNTIMED))
            health_add(&catalog->health, PROBLEM_UNTIMED_WORK, count,
                       "gpuline could not time \"%.200s\". It is left out of the totals, so the device may seem idle "
                       "while it ran.",
                       name);
        else if (flags & FLAG_BAD_TIME)
            health_add(
                &catalog->health, PROBLEM_IMPOSSIBLE_TIME, count,
                "\"%.200s\" has impossible times, and is left out of the totals. The driver's timer is at fault.",
                name);
        else if (batch->kind == EVENT_CALL)
            health_add(&catalog->health, PROBLEM_UNFINISHED_CALL, count,
                       "%.200s never returned, and is left out of the totals.", name);
        else
            health_add(&catalog->health, PROBLEM_UNFINISHED_RANGE, count,
                       "\"%.200s\" never ended, and is left out of the totals.", name);
    }
}

void findings_from_process(struct catalog *catalog, uint32_t process)
{
    const struct process *dead = &catalog->processes.items[process];
    if (dead->signal > 0 && dead->signal < 128)
        health_add(&catalog->health, PROBLEM_PROCESS_KILLED, 1,
                   "%.200s (pid %" PRId64 ") died by signal %d (%s). What it had finished is here.",
                   strings_text(&catalog->strings, dead->name), dead->pid, (int)dead->signal,
                   strsignal((int)dead->signal));
}
