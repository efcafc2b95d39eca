#include "base/proc.h"
#include "spool/futex.h"
#include "store/compact/notices.h"
#include "store/compact/state.h"
#include "store/define.h"

#include <errno.h>

// A lane's share of one round, so that a busy thread cannot starve the others or put off a checkpoint.
#define CHUNKS_PER_ROUND 16
// Saving this often keeps the chunks in use few enough to stay in the processor's cache.
#define SAVE_BYTES (2U << 20)
// Fewer would make blocks too small to compress well.
#define CHUNKS_WORTH_FREEING 6
// What an event that was never in a spool takes of a ring.
#define OWN_EVENT_BYTES 24

struct compactor *compactor_new(const struct spool_folder *folder, struct store_writer *writer,
                                const struct compactor_hooks *hooks)
{
    struct compactor *compactor = calloc(1, sizeof *compactor);
    if (!compactor) {
        (void)fail_out_of_memory();
        return NULL;
    }
    struct control *control = compactor->control = folder->control;
    compactor->folder_fd = folder->fd;
    compactor->pid_namespace = proc_namespace(proc_own_pid(), "ns/pid");
    compactor->writer = writer;
    compactor->owns_spool = hooks != NULL;
    if (hooks)
        compactor->hooks = *hooks;
    compactor->has_unsaved = true;
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
        compactor->host_events[kind].kind = compactor->device_events[kind].kind = (enum event_kind)kind;
    host_clock_load(&compactor->clock, control);
    if (!control->capture.rules.filters_kernels || (compactor->kernel_filter = kernel_filter_load(folder->fd)))
        return compactor;
    compactor_free(compactor);
    return NULL;
}

bool compactor_add_process(struct compactor *compactor, uint32_t id)
{
    if (!id || map_find(&compactor->process_ids, id, 0))
        return false;
    bool added = array_reserve(&compactor->processes, compactor->processes.count + 1) &&
                 map_slot(&compactor->process_ids, id, 0);
    if (added)
        compactor->processes.items[compactor->processes.count++] = (struct spooled_process){.id = id};
    compactor->out_of_memory |= !added;
    return added;
}

static void greet(struct compactor *compactor, struct spooled_process *process)
{
    compactor->hooks.process_found(compactor->hooks.context, process->id, liveness_own_pid(compactor, process));
    struct spool_header *header = (struct spool_header *)process->pool.memory;
    atomic_store(&header->watched, 1);
    futex_wake(&header->watched);
}

// A file that is not a spool yet, or that we cannot map just now, is tried again.
static void find_spools(struct compactor *compactor)
{
    for (size_t i = 0; i < compactor->processes.count; i++) {
        struct spooled_process *process = &compactor->processes.items[i];
        if (process->is_found || process->ended || !spool_find(compactor, process))
            continue;
        if (!compactor->spools_found++)
            compactor->first_process_ns = compactor->horizon_ns;
        if (compactor->owns_spool)
            greet(compactor, process);
    }
}

static void discover(struct compactor *compactor)
{
    uint32_t made = atomic_load(&compactor->control->spools_made);
    DIR *folder = spool_folder_list(compactor->folder_fd);
    if (!folder)
        return;
    compactor->spools_seen = made;
    const size_t prefix = strlen(SPOOL_FILE_PREFIX);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strncmp(entry->d_name, SPOOL_FILE_PREFIX, prefix) == 0)
            compactor_add_process(compactor, (uint32_t)strtoul(entry->d_name + prefix, NULL, 10));
    closedir(folder);
    find_spools(compactor);
}

static void discover_new(struct compactor *compactor)
{
    if (compactor->spools_seen != atomic_load(&compactor->control->spools_made))
        discover(compactor);
}

static bool is_readable(const struct spooled_process *process)
{
    return process->is_found && !process->ended;
}

// A fresh chunk costs the program more than filling it does, so give some back before it has to ask for many.
static bool wants_room(const struct spooled_process *process)
{
    const struct spool_header *header = (const struct spool_header *)process->pool.memory;
    return header && ((process->spent_pages.count && atomic_load(&header->dropping)) ||
                      (process->spent_pages.count >= CHUNKS_WORTH_FREEING && !atomic_load(&header->free_chunks)));
}

struct drained compactor_drain(struct compactor *compactor)
{
    host_clock_load(&compactor->clock, compactor->control);
    compactor->horizon_ns = compactor_ns(compactor, host_clock_ticks(compactor->control));
    discover_new(compactor);
    uint64_t before = compactor->unsaved_bytes;
    struct drained drained = {.caught_up = true};
    bool room_is_wanted = false;
    for (size_t i = 0; i < compactor->processes.count; i++) {
        struct spooled_process *process = &compactor->processes.items[i];
        if (!is_readable(process))
            continue;
        drained.caught_up &= spool_drain(compactor, process, CHUNKS_PER_ROUND);
        room_is_wanted |= wants_room(process);
    }
    if (drained.caught_up)
        compactor->caught_up_ns = compactor->horizon_ns;
    drained.bytes = compactor->unsaved_bytes - before;
    if (room_is_wanted || compactor->unsaved_bytes >= SAVE_BYTES ||
        compactor->unsaved_bytes >= compactor->control->spool_limit / 4)
        compactor_save(compactor);
    return drained;
}

int64_t compactor_ns(const struct compactor *compactor, uint64_t ticks)
{
    return host_clock_ns(&compactor->clock, ticks);
}

int64_t compactor_horizon(const struct compactor *compactor)
{
    return compactor->horizon_ns;
}

static int64_t now_ns(const struct compactor *compactor)
{
    const struct control *control = compactor->control;
    return host_clock_ns(&compactor->clock,
                         compactor->owns_spool ? host_clock_ticks(control) : atomic_load(&control->heartbeat_ticks));
}

void compactor_extend_span(struct compactor *compactor)
{
    int64_t now = now_ns(compactor);
    if (now > compactor->totals.last_alive_ns)
        compactor->totals.last_alive_ns = now;
}

static void close_out(struct compactor *compactor, struct spooled_process *process)
{
    compactor_extend_span(compactor);
    spans_abandon_process(compactor, process, compactor->totals.last_alive_ns);
    process->ended = compactor->has_unsaved = true;
}

size_t compactor_reap(struct compactor *compactor)
{
    discover_new(compactor);
    find_spools(compactor);
    struct liveness_survey survey = {0};
    size_t living = 0;
    for (size_t i = 0; i < compactor->processes.count; i++) {
        struct spooled_process *process = &compactor->processes.items[i];
        if (!is_readable(process))
            continue;
        // The order matters: only a drain that follows the writer's death has seen all that it wrote.
        enum liveness liveness = liveness_of(compactor, process, &survey);
        if (liveness == WRITER_GONE && spool_drain(compactor, process, CHUNKS_PER_ROUND) && !process->error)
            close_out(compactor, process);
        else
            living += liveness != WRITER_UNKNOWN && !(liveness == WRITER_GONE && process->error);
    }
    map_free(&survey.pids);
    return living;
}

static void remove_ended(struct compactor *compactor)
{
    for (size_t i = 0; i < compactor->processes.count; i++) {
        struct spooled_process *process = &compactor->processes.items[i];
        (process->ended ? spool_delete : spool_free_spent)(compactor, process);
    }
    size_t kept = 0;
    for (size_t i = 0; i < compactor->processes.count; i++) {
        struct spooled_process *process = &compactor->processes.items[i];
        if (process->ended) {
            map_remove(&compactor->process_ids, process->id, 0);
            spool_forget(compactor, process);
        } else {
            compactor->processes.items[kept++] = *process;
        }
    }
    compactor->processes.count = kept;
}

// A name may have been defined, in any process, since its lane was last read.
void compactor_drain_definitions(struct compactor *compactor)
{
    for (size_t i = 0; i < compactor->processes.count; i++)
        if (is_readable(&compactor->processes.items[i]))
            spool_drain_definitions(compactor, &compactor->processes.items[i]);
}

void compactor_save(struct compactor *compactor)
{
    windows_write(compactor, false);
    if (!compactor->has_unsaved && !compactor->unsaved_bytes && !compactor->definitions.size)
        return;
    compactor_drain_definitions(compactor);
    compactor_write_all(compactor);
    compactor->unsaved_bytes = 0;
    compactor->has_unsaved = compactor->owns_spool && !checkpoint_save(compactor);
    // With no room or no folder for a checkpoint, the recording goes on, and a kill then costs what is in the spool.
    if (compactor->owns_spool && (!compactor->has_unsaved || checkpoint_delete_all(compactor))) {
        remove_ended(compactor);
        ring_delete_evicted(compactor);
    }
}

void compactor_save_with_stacks(struct compactor *compactor)
{
    compactor_drain_definitions(compactor);
    if (compactor->hooks.stacks_wanted)
        compactor->hooks.stacks_wanted(compactor->hooks.context);
    compactor_save(compactor);
}

void compactor_add_event(struct compactor *compactor, const struct event *event)
{
    compactor_emit(compactor, event, false);
    compactor->has_unsaved = true;
    if (compactor_is_ring(compactor))
        ring_note_read(compactor, OWN_EVENT_BYTES);
}

void compactor_add_sample(struct compactor *compactor, const struct sampled_stack *sample, int64_t most_ns)
{
    struct event event;
    event_begin(&event, EVENT_STACK_SAMPLE);
    event_set(&event, COL_START, compactor_ns(compactor, sample->ticks));
    event_set(&event, COL_DURATION, 0);
    event_set(&event, COL_TRACK, sample->track);
    event_set(&event, COL_STACK, sample->stack);
    event_set(&event, COL_DETAIL, sample->detail);
    event_set(&event, COL_VALUE, most_ns);
    compactor_add_event(compactor, &event);
}

struct buffer *compactor_definitions(struct compactor *compactor)
{
    return &compactor->definitions;
}

bool compactor_take_notice(struct compactor *compactor, const struct notice *notice)
{
    bool matters = notices_define_one(notice, compactor->control, &compactor->definitions);
    compactor->has_named_missing |= matters;
    return matters;
}

static bool every_capture_is_filed(const struct capture_control *capture)
{
    return capture_edges(capture) && capture_edges(capture) == 2 * atomic_load(&capture->captures_filed);
}

static void define_ending(struct compactor *compactor, enum ending ending)
{
    if (ending == ENDING_INTERRUPTED)
        define_problem(&compactor->definitions, PROBLEM_RECORDING_INTERRUPTED, 1, NULL);
    else if (ending == ENDING_STILL_RUNNING && atomic_load(&compactor->control->only_bystanders_left))
        define_problem(&compactor->definitions, PROBLEM_CHILD_STILL_RUNNING, 1, NULL);
    else if (ending == ENDING_STILL_RUNNING && every_capture_is_filed(&compactor->control->capture))
        define_problem(&compactor->definitions, PROBLEM_PAUSED, 1, NULL);
    else if (ending == ENDING_STILL_RUNNING)
        define_problem(&compactor->definitions, PROBLEM_STILL_RECORDING, 1, NULL);
}

static void read_to_end(struct compactor *compactor, struct spooled_process *process)
{
    if (is_readable(process))
        spool_drain(compactor, process, SIZE_MAX);
    if (process->error) {
        compactor->unread_spools++;
        compactor->unread_error = process->error;
        compactor->spools_found += !process->is_found;
    } else if (!process->is_found && process->lanes.count) {
        compactor->totals.broken_lanes++;
    }
}

// Each process counts its spool once that is made, so one that we never found shows here.
static void count_vanished_spools(struct compactor *compactor)
{
    uint32_t made = atomic_load(&compactor->control->spools_made);
    if (made > compactor->spools_found) {
        compactor->unread_spools += made - compactor->spools_found;
        compactor->unread_error = compactor->unread_error ? compactor->unread_error : ENOENT;
    }
}

void compactor_close(struct compactor *compactor, enum ending ending)
{
    define_ending(compactor, ending);
    compactor->is_closed = true;
    if (compactor->owns_spool)
        compactor->horizon_ns = compactor->caught_up_ns = now_ns(compactor);
    if (ending != ENDING_STILL_RUNNING)
        discover(compactor);
    for (size_t i = 0; i < compactor->processes.count; i++) {
        struct spooled_process *process = &compactor->processes.items[i];
        if (process->ended)
            continue;
        if (ending != ENDING_STILL_RUNNING)
            read_to_end(compactor, process);
        close_out(compactor, process);
    }
    if (compactor->owns_spool)
        count_vanished_spools(compactor);
    if (ending != ENDING_FINISHED && !atomic_load(&compactor->control->only_bystanders_left))
        compactor_extend_span(compactor);
    windows_write(compactor, true);
    compactor_save_with_stacks(compactor);
    compactor_write_totals(compactor, ending != ENDING_STILL_RUNNING);
}

void compactor_free(struct compactor *compactor)
{
    if (!compactor)
        return;
    for (size_t i = 0; i < compactor->processes.count; i++)
        spool_forget(compactor, &compactor->processes.items[i]);
    for (int kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        batch_free(&compactor->host_events[kind]);
        batch_free(&compactor->device_events[kind]);
    }
    kernel_filter_free(compactor->kernel_filter);
    span_args_free(&compactor->span_args);
    ring_free(&compactor->ring);
    recent_free(&compactor->recent);
    array_free(&compactor->index.blocks);
    array_free(&compactor->windows);
    array_free(&compactor->processes);
    array_free(&compactor->device_clocks);
    buffer_free(&compactor->definitions);
    buffer_free(&compactor->held_definitions);
    map_free(&compactor->process_ids);
    map_free(&compactor->visible_namespaces);
    free(compactor);
}
