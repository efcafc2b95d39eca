// All that a back end may use of the recorder. Any thread may call these. None of them changes errno, prints, or
// fails in a way that the caller must handle: what cannot be recorded is counted.
#ifndef INJECT_CORE_RECORDER_H
#define INJECT_CORE_RECORDER_H

#include "dialect/calls.h"
#include "inject/core/gate.h"
#include "inject/stacks/sites.h"
#include "inject/system_time/system_time.h"
#include "schema/args.h"
#include "schema/definition.h"
#include "schema/macros.h"
#include "schema/problem.h"
#include "spool/gpu_api.h"

#define ENTRY_POINT __attribute__((visibility("default")))

// Call first, from each entry point. False means that no recording is under way: install no hook, and call nothing
// else here. The process gets a spool only when it first records.
bool recorder_attach(void);

// From now on this back end records the process's use of the API, or itself reports why it cannot. A process that has
// loaded a GPU driver for which nobody says so makes the trace incomplete.
void recorder_covers(enum gpu_api api);

// Changes in a forked child, whose inherited device handles are not its own to use.
uint32_t recorder_process_id(void);

// ---- Capture control

// Whether --trace includes this back end. If not, install no hook.
bool recorder_traces(const char *backend);
// Whether some marker's name has a meaning, so that markers need their hooks even if they are not traced.
bool recorder_watches_markers(void);
// Whether record has --on-stall, and so needs the results and the name of what hangs within a moment.
bool recorder_watches_stalls(void);

// False while the capture is paused. Records are then dropped here, so asking is only a way to save work: do not time
// device work that is launched while paused. Keep making definitions, and keep reporting the results of work that was
// launched earlier, which belongs to the capture that it was launched in.
HOT bool recorder_is_on(void)
{
    return !(gate_now() & GATE_PAUSED);
}

// The program asks for a capture to start or stop. Nothing happens unless `record` was told to listen.
void recorder_start_capture(void);
void recorder_stop_capture(void);

// One frame ends and the next begins. Call it while paused too, since frames drive the schedule.
void recorder_frame(void);

// ---- Definitions. The ids stay valid for the whole recording, in forked children too. 0 means none.

uint32_t recorder_string(const char *text, size_t size);
uint32_t recorder_name(const char *text); // NULL gives 0

// While paused, most names of ranges and marks are not worth interning. NAME_IGNORED may then stand for this one, in
// the thread's next range or mark, and the text must last until then.
HOT bool recorder_ignores_marker(const char *text)
{
    uint32_t gate = gate_now();
    if (!UNLIKELY(gate & GATE_PAUSED))
        return false;
    recorder_thread.ignored_text = text;
    return !(gate & GATE_WATCHING) || gate_ignores_name(text);
}

HOT uint32_t recorder_marker_name(const char *text)
{
    return recorder_ignores_marker(text) ? NAME_IGNORED : recorder_name(text);
}

// Processes that give the same `identity` share the device. `number` is what the API calls it.
uint32_t recorder_device(const char *identity, int64_t number, const char *name, const struct arg *properties,
                         size_t property_count);
uint32_t recorder_stream(uint32_t device, int64_t number, const char *name); // `name` may be NULL
void recorder_name_track(uint32_t track, const char *name);
void recorder_name_thread(int64_t thread_id, const char *name);
// A track for events that another thread reports on this thread's behalf. Keep the result.
uint32_t recorder_foreign_thread(int64_t thread_id);

// A fact about the whole run. Unlike an event, it is in every file that the recording gives.
void recorder_property(struct arg property);

// Reaches `health` and the summary. `format` gives the cause with its particulars, or is NULL for that in problems.def.
void recorder_problem(enum problem_id id, uint64_t count, const char *format, ...) PRINTF_LIKE(3, 4);
void recorder_count_lost(uint64_t records);

// ---- API calls

// In place of FLAG_LAUNCHES, for a call whose end says whether it launched anything.
#define ROLE_MAY_LAUNCH (RECORD_ROLE_MASK + 1)

// For a back end that knows its functions only by name.
static inline unsigned roles_at_entry(struct bytes name)
{
    return (call_roles(name) & ~(unsigned)FLAG_LAUNCHES) | (call_may_launch(name) ? ROLE_MAY_LAUNCH : 0);
}

// One per API function, in static storage.
struct call_site {
    const char *name;
    const char *api;
    unsigned roles;          // of FLAG_LAUNCHES, FLAG_WAITS, FLAG_COMPILES, FLAG_ALLOCATES and ROLE_MAY_LAUNCH
    _Atomic uint8_t watches; // the gate's own
    _Atomic uint64_t ids;
};

// Whether a wrapper may go straight to the driver: recording is paused, and this call cannot start a capture.
HOT bool recorder_ignores_call(const struct call_site *site)
{
    return gate_ignores_call(&site->watches);
}

// For a wrapper that asks recorder_is_on() before recorder_call_begin(). The call may begin a frame, and so a capture.
HOT void recorder_call_is_next(struct call_site *site)
{
    gate_expect_call(site->name, &site->watches);
}

struct call_result {
    int64_t correlation; // VALUE_NULL for none
    int32_t code;        // kept with FLAG_FAILED
    uint32_t code_name;
    uint32_t flags;  // added to the site's roles
    int64_t subject; // a hash of what a build compiles, or 0. Folded to 32 bits, it becomes the call's ID.
};

// Interns both, and keeps name|category in `cache` for next time.
INTERNAL COLD uint64_t recorder_define_ids(_Atomic uint64_t *cache, const char *name, const char *category);

HOT uint64_t writer_begin_call(struct call_site *site)
{
    uint64_t ids = atomic_load_explicit(&site->ids, memory_order_relaxed);
    if (UNLIKELY(!ids))
        ids = recorder_define_ids(&site->ids, site->name, site->api);
    uint64_t *record = writer_reserve(2, EFFECT_CALL_BEGIN);
    if (UNLIKELY(!record))
        return 0;
    uint64_t ticks = recorder_ticks();
    record[0] = record_head(RECORD_CALL_BEGIN + (site->roles & RECORD_ROLE_MASK), ticks);
    record[1] = ids;
    writer_commit(2);
    return ticks;
}

HOT uint64_t recorder_write_call_begin(struct call_site *site)
{
    return UNLIKELY(system_time_is_on) ? system_time_call_begins(site) : writer_begin_call(site);
}

// Returns the ticks of the entry, or 0 if it was dropped. One of the two ends must follow either way.
HOT uint64_t recorder_call_begin(struct call_site *site)
{
    if (gate_skips_call(site->name, &site->watches))
        return 0;
    // A function's first call is the one that loads or starts something.
    unsigned roles = atomic_load_explicit(&site->ids, memory_order_relaxed) ? site->roles : UINT_MAX;
    return UNLIKELY(roles & sites_wanted_for) ? sites_call_begins(site) : recorder_write_call_begin(site);
}

HOT void recorder_call_end(void)
{
    if (gate_skips_call_end())
        return;
    uint64_t ticks = recorder_ticks();
    if (UNLIKELY(system_time_is_on))
        system_time_call_ends(ticks);
    uint64_t *record = writer_reserve(1, EFFECT_CALL_END);
    if (UNLIKELY(!record))
        return;
    record[0] = record_head(RECORD_CALL_END, ticks);
    writer_commit(1);
}

// Between a call's beginning and its end: whether it began while paused, so that its work need not be timed.
bool recorder_call_is_skipped(void);
// Leaves out the work with this correlation. The end of a skipped call does so too, if it is seen.
void recorder_skip_work(int64_t correlation);

// `ticks` is when the real call returned, so that the back end's own work afterwards is not charged to it.
void recorder_call_end_with(uint64_t ticks, const struct call_result *result);

// The calling thread's stack, paused or not, for COL_STACK of the work whose code it is building; or 0.
uint32_t recorder_build_site(void);

// A number that is unique in this process, to tie a call to its work.
int64_t recorder_new_correlation(void);

// ---- Ranges

// `scope` is SCOPE_HEADER or SCOPE_VENDOR.
HOT void recorder_range_begin(enum scope scope, uint32_t name, uint32_t category)
{
    if (gate_skips_range(scope, name, category))
        return;
    uint64_t *record = writer_reserve(2, EFFECT_RANGE_BEGIN);
    if (UNLIKELY(!record))
        return;
    record[0] = record_head(RECORD_RANGE_BEGIN + scope, recorder_ticks());
    record[1] = record_pair(name, category);
    writer_commit(2);
}

HOT void recorder_range_end(enum scope scope)
{
    if (!gate_takes_range_end(scope))
        writer_end_range(scope);
}

struct marker {
    uint32_t name;
    uint32_t category;
    uint32_t flags;
    int64_t value; // VALUE_NULL for none
};

// Reserves first and reads the clock after, so that making room is not part of the range.
HOT uint64_t *writer_begin_marker(unsigned type, size_t words, enum record_effect effect, const struct marker *marker)
{
    uint64_t *record = writer_reserve(words, effect);
    if (record) {
        record[0] = record_head(type, recorder_ticks());
        record[1] = record_pair(marker->name, marker->category);
        record[words - 1] = (uint64_t)marker->value;
    }
    return record;
}

HOT void recorder_range_begin_in(uint32_t scope, const struct marker *marker)
{
    if (gate_skips_range(scope, marker->name, marker->category))
        return;
    uint64_t *record = writer_begin_marker(RECORD_RANGE_BEGIN_FULL, 4, EFFECT_RANGE_BEGIN, marker);
    if (UNLIKELY(!record))
        return;
    record[2] = record_pair(scope, marker->flags);
    writer_commit(4);
}

HOT void recorder_range_end_in(uint32_t scope)
{
    if (!gate_takes_range_end(scope))
        writer_end_range_in(scope);
}

uint64_t recorder_async_begin(const struct marker *marker); // never 0; any thread may end it
void recorder_async_end(uint64_t id);
void recorder_mark(const struct marker *marker);

// The same, with free-form arguments, encoded as in args.h. They are copied.
void recorder_range_begin_with(uint32_t scope, const struct marker *marker, struct bytes args);
uint64_t recorder_async_begin_with(const struct marker *marker, struct bytes args);
void recorder_async_end_with(uint64_t id, struct bytes args);
void recorder_mark_with(const struct marker *marker, struct bytes args);
// To the scope's innermost open range.
void recorder_range_add_args(uint32_t scope, struct bytes args);

// ---- Origins, for work that is described now and may run much later, as a graph's nodes are

// Longer arguments are no part of an origin.
#define ORIGIN_ARGS_MAX 512

struct work_origin {
    uint32_t id;          // for both of COLS_ORIGIN; 0 where no range is open
    struct bytes args;    // of the innermost range that has any, until the thread's next range
    bool may_lack_ranges; // some that the thread opened before origins were wanted
};

// From now on threads keep their open ranges, paused or not. Call it as early as may be, on each thread that may ask.
void recorder_want_origins(void);
// The ranges that are open on this thread.
struct work_origin recorder_origin(void);

// Whether a range that begins while paused may still be part of an origin, so that its arguments are worth having.
HOT bool recorder_follows_ranges(void)
{
    return *gate_count(SCOPE_VENDOR) & RANGES_FOLLOWED;
}

// ---- Whole events

// Any event on the host's clock. The ticks give START and DURATION, and the two delay columns are in ticks too. With
// no TRACK it is the calling thread's. An end before the start is kept, with FLAG_BAD_TIME.
void recorder_event(const struct event *event, uint64_t start_ticks, uint64_t end_ticks);

// Device work on the device's own clock. The launcher unwraps the times, fits the clock, fills START, DURATION and the
// delays, and flags what is impossible.
void recorder_work(const struct event *event, const struct device_times *times);

// ---- Collecting device results

struct poller {
    // Runs on the helper thread about every 100 ms. Returns whether results are still outstanding.
    bool (*poll)(void);
    _Atomic uint32_t armed_in; // the recorder's own, as is `next`
    struct poller *next;
    bool listed;
};

// Call after queueing work; nearly free while already armed. The helper thread ends when no poller is armed.
void recorder_arm(struct poller *poller);

// Stops the helper thread and waits for it. Call it from an exit handler, before the vendor library goes away.
void recorder_stop_polling(void);

#endif
