// The compactor's state, for the files of this folder alone.
#ifndef STORE_COMPACT_STATE_H
#define STORE_COMPACT_STATE_H

#include "base/map.h"
#include "store/block_walk.h"
#include "store/compact/compactor.h"
#include "store/compact/device_clock.h"
#include "store/compact/kernel_filter.h"
#include "store/compact/recent.h"
#include "store/format.h"

// A call or range whose end has not been read yet.
struct open_span {
    int64_t start_ns; // VALUE_NULL where the beginning was dropped
    int64_t value;    // for a call, its system time so far
    uint32_t name, category;
    uint32_t scope, flags;
};

// In a span's `flags`, and in no event's.
#define SPAN_HAS_ARGS (1U << 31)
// A call begins with no flags but its roles, and keeps its site above those. The spools of every version share the
// struct.
#define SPAN_SITE_SHIFT 4
#define SPAN_SITE_MAX ((SPAN_HAS_ARGS >> SPAN_SITE_SHIFT) - 1)
_Static_assert(RECORD_ROLE_MASK >> SPAN_SITE_SHIFT == 0, "the site lies above the roles");

static inline uint32_t span_site(const struct open_span *span)
{
    return span->scope == SCOPE_CALL ? span->flags >> SPAN_SITE_SHIFT & SPAN_SITE_MAX : 0;
}

// One end of a range that may cross threads. Lanes are read in turn, so either end can come first.
struct async_half {
    uint64_t id;
    struct open_span span;
    uint32_t track;
    uint32_t is_end;
};

// For what was read back from a file.
static inline bool span_is_believable(const struct open_span *span)
{
    return span->start_ns == VALUE_NULL || (span->start_ns >= 0 && span->start_ns <= TIME_LIMIT);
}

static inline bool async_half_is_believable(const struct async_half *half)
{
    return half->span.start_ns != VALUE_NULL && span_is_believable(&half->span);
}

struct args_key {
    int64_t first, second;
};

struct held_args {
    struct args_key key;
    uint8_t *data;
    size_t size;
};

struct span_args {
    ARRAY(struct held_args) list;
    struct map index;
    size_t bytes;
    bool has_overflowed;
};

struct lane_position {
    uint32_t first_page, page;
    uint32_t words; // already read, of the chunk at `page`
    uint32_t track;
    uint32_t chunk_number; // that the chunk at `page` should have
};

struct mapping {
    uint8_t *memory;
    size_t size;
};

struct lane {
    struct lane_position at;
    bool broken;
    struct mapping backlog; // the chunk at `at.page`, where that is a file of its own
    uint64_t given_up;      // outer spans that were stored as unfinished, to make room
    ARRAY(struct open_span) open;
};

// A spool's header and size when we found it.
struct first_sight {
    int64_t pid;
    uint64_t pid_namespace;
    bool lock_is_kept;
    size_t size;
    uint32_t backlog_files;
};

struct spooled_process {
    uint32_t id;
    bool is_found, ended;
    int error; // why the last try to read it stopped short, if the next may do better; else 0
    struct first_sight found;
    struct mapping pool;
    size_t read_since_release; // bounds how much of the mapping is resident
    ARRAY(struct lane) lanes;
    ARRAY(uint32_t) spent_pages; // chunks to free at the next checkpoint
    ARRAY(struct async_half) halves;
    struct map half_index;
    uint64_t set_aside_bytes; // of halves, in a file
    bool has_dropped_halves;  // for want of room in that
};

// A checkpoint stores this as it is.
struct compactor_totals {
    uint64_t calls, markers, device_work;
    uint64_t lost_ends;
    uint64_t unmatched_ends;
    uint64_t unwritten;
    uint64_t broken_lanes;
    uint64_t kernels_left_out;
    uint64_t windows_written;
    int64_t last_alive_ns;
    int64_t last_work_ns; // the latest end of work on a device's clock, by the host's
    int64_t kept_from_ns; // a ring has every event that ends after this
    uint64_t overwrites;  // places where a ring's writer took back unread records
};

// A file of event blocks in the spool folder: about an eighth of a ring.
struct segment {
    uint64_t number;
    uint64_t size;
    uint64_t spool_bytes; // that its events took
    int64_t last_ns;
    int64_t fd;
};

struct ring {
    ARRAY(struct segment) segments;
    bool last_is_open;
    uint64_t last_number;
    struct store_writer *writer;
    struct buffer clock_samples; // these age with the events, so they too go into segments
    ARRAY(uint64_t) evicted;     // numbers of the files to delete at the next checkpoint
};

// The blocks of the trace, and after them those of the ring.
struct block_index {
    ARRAY(struct found_block) blocks;
    size_t trace_blocks;
    uint64_t indexed_size;
};

struct compactor {
    int folder_fd;
    struct control *control;
    struct store_writer *writer;
    struct compactor_hooks hooks;
    bool owns_spool;   // else it only reads
    bool write_failed; // at some time
    bool out_of_memory;
    bool is_closed;

    struct host_clock clock;
    ARRAY(struct device_clock) device_clocks; // by device id
    ARRAY(struct spooled_process) processes;
    struct map process_ids; // as a set
    uint32_t spools_seen, spools_found;
    size_t mapped_bytes;
    uint64_t pid_namespace;
    struct map visible_namespaces; // as a set: pid namespaces whose processes /proc has shown
    uint64_t unread_spools, spans_too_deep;
    int unread_error;
    bool has_named_missing; // some process or API
    struct compactor_totals totals;
    struct span_args span_args;

    struct batch host_events[EVENT_KIND_COUNT];
    struct batch device_events[EVENT_KIND_COUNT];
    struct buffer definitions;
    struct buffer held_definitions; // that the trace had no room for
    uint64_t dropped_definitions;

    ARRAY(struct window) windows;
    int64_t horizon_ns;
    int64_t caught_up_ns;                // the horizon of the last drain that left nothing unread
    int64_t first_process_ns;            // when it was found; or 0
    int64_t first_launch_ns;             // the same
    int64_t progress_ns;                 // when a result of device work was last read; or 0
    struct kernel_filter *kernel_filter; // or NULL
    struct ring ring;
    struct block_index index;
    struct recent recent;

    uint64_t checkpoint_number;
    uint64_t unsaved_bytes;
    bool has_unsaved;
};

// spool_map.c. A pointer lasts until the next call of any of these, which may move a mapping. NULL means damage, unless
// the process's `error` is set.
// False while the file is not yet a spool.
bool spool_find(struct compactor *compactor, struct spooled_process *process);
struct spool_header *spool_header_of(struct compactor *compactor, struct spooled_process *process);
// With room for `bytes` of records.
struct chunk *spool_pooled_chunk(struct compactor *compactor, struct spooled_process *process, uint64_t page,
                                 size_t bytes);
struct chunk *spool_current_chunk(struct compactor *compactor, struct spooled_process *process, struct lane *lane,
                                  size_t bytes);
// For a second reader: whether a live writer has gone beyond what that reads.
bool spool_has_grown(struct compactor *compactor, struct spooled_process *process);
int spool_open_page(const struct compactor *compactor, const struct spooled_process *process, uint32_t page);
void spool_unmap_backlog(struct compactor *compactor, struct lane *lane);
void spool_unmap(struct compactor *compactor, struct spooled_process *process);
// Returns the bytes that this gave back.
uint64_t spool_delete_file(struct compactor *compactor, const char *name);

// spool_reader.c
// Reads up to `chunk_budget` chunks of each lane. Returns whether it has read all that it can for now.
bool spool_drain(struct compactor *compactor, struct spooled_process *process, size_t chunk_budget);
void spool_drain_definitions(struct compactor *compactor, struct spooled_process *process);
void spool_free_spent(struct compactor *compactor, struct spooled_process *process);
void spool_delete(struct compactor *compactor, struct spooled_process *process);
void spool_forget(struct compactor *compactor, struct spooled_process *process);

// liveness.c
enum liveness {
    WRITER_LIVES,
    WRITER_GONE,
    WRITER_UNKNOWN, // its spool is read until the recording ends
};

// The processes of other pid namespaces. It is made at the first need, and holds for spools found before then.
struct liveness_survey {
    bool is_made, failed;
    struct map pids; // as a set, with their namespaces; the caller frees it
};

enum liveness liveness_of(struct compactor *compactor, const struct spooled_process *process,
                          struct liveness_survey *survey);
// Its pid as we would know it; 0 if it is in another pid namespace.
int64_t liveness_own_pid(const struct compactor *compactor, const struct spooled_process *process);

// records.c: false if a record is malformed.
bool records_decode(struct compactor *compactor, struct spooled_process *process, struct lane *lane,
                    const uint64_t *words, size_t count);

// spans.c
void span_describe(struct event *event, const struct open_span *span, uint32_t track, int64_t end_ns);
void spans_make_room(struct compactor *compactor, struct lane *lane);
// `result` has any columns that the end brought, or is NULL.
void spans_end(struct compactor *compactor, struct lane *lane, uint32_t scope, int64_t end_ns, struct event *result);
void spans_add_args(struct compactor *compactor, struct lane *lane, uint32_t scope, struct bytes args);
void spans_add_site(struct lane *lane, uint64_t site);
void spans_bridge_gap(struct compactor *compactor, struct lane *lane, bool of_calls, uint64_t missed);
void spans_add_skipped(struct compactor *compactor, struct lane *lane, uint32_t scope, uint32_t count);
// Forgets what was open where records were overwritten, up to `until_ns`.
void spans_forget(struct compactor *compactor, struct spooled_process *process, struct lane *lane, int64_t until_ns);
// Gives each span that is open now, as if it ended at `end_ns`, and leaves it open.
bool spans_visit_open(struct compactor *compactor, int64_t end_ns, bool (*visit)(void *context, struct event *event),
                      void *context);
void spans_abandon_lane(struct compactor *compactor, struct lane *lane, int64_t end_ns);
void spans_abandon_process(struct compactor *compactor, struct spooled_process *process, int64_t end_ns);

// span_args.c
struct args_key span_args_key(const struct open_span *span, uint32_t track);
static inline struct args_key async_args_key(uint64_t id)
{
    return (struct args_key){(int64_t)id, VALUE_NULL};
}
void span_args_add(struct compactor *compactor, struct args_key key, struct bytes args);
// Empty where there are none. They last until they are dropped or added to.
struct bytes span_args_of(const struct compactor *compactor, struct args_key key);
void span_args_drop(struct compactor *compactor, struct args_key key);
void span_args_save(const struct compactor *compactor, struct buffer *out);
bool span_args_restore(struct compactor *compactor, struct bytes rest);
void span_args_free(struct span_args *all);

// async_ranges.c
void async_add(struct compactor *compactor, struct spooled_process *process, const struct async_half *half);
void async_abandon_all(struct compactor *compactor, struct spooled_process *process, int64_t end_ns, bool was_dropping);
void async_forget(struct compactor *compactor, struct spooled_process *process, int64_t until_ns);
void async_file_name(const struct spooled_process *process, char name[SPOOL_NAME_SIZE]);

// system_time.c
// For each whole event of a lane, and for each batch before it is written.
void system_time_note(struct compactor *compactor, const struct lane *lane, struct event *event);
void system_time_complete(struct compactor *compactor, struct batch *batch);

// output.c
void compactor_emit(struct compactor *compactor, const struct event *event, bool on_device_clock);
void compactor_write_batch(struct compactor *compactor, struct batch *batch, bool on_device_clock);
// False if they have to wait for room.
bool compactor_write_definitions(struct compactor *compactor);
void compactor_write_all(struct compactor *compactor);

// accounts.c
void compactor_write_totals(struct compactor *compactor, bool is_final);
void compactor_define_losses(struct compactor *compactor, const struct losses *before, struct buffer *out);

// compactor.c
// False if it is known already.
bool compactor_add_process(struct compactor *compactor, uint32_t id);
void compactor_drain_definitions(struct compactor *compactor);

// windows.c
void windows_refresh(struct compactor *compactor);
// Whether recording has been on throughout.
bool windows_are_plain(const struct compactor *compactor);
// Cuts spans off where their capture stopped.
void windows_trim(struct compactor *compactor, struct batch *batch);
// Writes the captures that have stopped, and with `is_last` the one that has not.
void windows_write(struct compactor *compactor, bool is_last);
void windows_define_span(struct compactor *compactor);
void windows_define_notes(struct compactor *compactor);

// ring.c
static inline bool compactor_is_ring(const struct compactor *compactor)
{
    return compactor->control->capture.rules.ring_bytes != 0;
}
bool ring_write_batch(struct compactor *compactor, const struct batch *batch, bool on_device_clock);
void ring_write_clock_samples(struct compactor *compactor);
void ring_note_time(struct compactor *compactor, int64_t ns);
void ring_note_read(struct compactor *compactor, size_t bytes);
void ring_delete_evicted(struct compactor *compactor);
// Opens the segments that a checkpoint lists. False if one has gone since.
bool ring_reopen(struct compactor *compactor);
void ring_free(struct ring *ring);

// block_index.c
typedef bool (*definition_visitor)(void *context, const struct definition_header *header, struct bytes content);
bool block_index_add(struct compactor *compactor, int fd, uint64_t from, uint64_t to);
// Brings the index up to what has been written.
bool block_index_update(struct compactor *compactor);
bool block_index_visit_definitions(struct compactor *compactor, definition_visitor visit, void *context);

// checkpoint.c
bool checkpoint_save(struct compactor *compactor);
// Returns whether none is left.
bool checkpoint_delete_all(struct compactor *compactor);

#endif
