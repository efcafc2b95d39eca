// Markers and calls whose names the user gave a meaning: they hold a capture on, begin a frame, or ask for a save when
// slow. A name is matched once, when it is interned, so a registered string costs the same as any other.
//
// As in a report, a call stands in only where no marker has the name. We cannot look ahead, so calls count until the
// first such marker comes.
#include "inject/core/capture.h"

#define MATCH_SLOTS 4096
#define SEEN_SLOTS 256
#define NESTED_MAX 4
// Once so many names of one thread have been looked at for the list of ranges seen, only samples are.
#define LOOKS_FREE 4096
#define LOOK_PERIOD 251

_Atomic uint32_t gate_plain_names[PLAIN_SLOTS];
static _Atomic uint64_t matches[MATCH_SLOTS]; // name|a bit for each watch that it matches
static _Atomic uintptr_t texts_seen[SEEN_SLOTS];
static bool first_bytes[256];                    // that a watched name can start with
static _Atomic uint64_t mark_ticks[WATCHES_MAX]; // of the last mark that matched each

static _Thread_local struct {
    struct watched_range {
        struct watched open;
        uint32_t scope;
        uint32_t inner; // ranges of its scope that are open inside it
    } ranges[NESTED_MAX];
    uint32_t looks;
    int32_t looks_to_skip;
    bool call_was_expected; // the next call's frame has begun already
} own __attribute__((tls_model("initial-exec")));

void watches_note_name(uint32_t name, uint32_t watches)
{
    if (watches)
        atomic_store(&matches[name % MATCH_SLOTS], record_pair(name, watches));
}

HOT bool is_listing(void)
{
    return gate_now() < GATE_FIRST_CAPTURE &&
           !atomic_load_explicit(&recorder_control->capture.ranges_seen[RANGES_SEEN_MAX - 1], memory_order_relaxed);
}

static COLD void list_name(uint32_t name)
{
    for (size_t i = 0; name && i < RANGES_SEEN_MAX; i++) {
        uint32_t listed = 0;
        if (atomic_compare_exchange_strong(&recorder_control->capture.ranges_seen[i], &listed, name) || listed == name)
            return;
    }
}

static uint32_t watches_of(uint32_t name)
{
    _Atomic uint32_t *plain = &gate_plain_names[name % PLAIN_SLOTS];
    if (name == NAME_IGNORED || atomic_load_explicit(plain, memory_order_relaxed) == name)
        return 0;
    if (is_listing())
        list_name(name);
    uint64_t slot = atomic_load_explicit(&matches[name % MATCH_SLOTS], memory_order_relaxed);
    if ((uint32_t)slot == name)
        return (uint32_t)(slot >> 32);
    atomic_store_explicit(plain, name, memory_order_relaxed);
    return 0;
}

HOT _Atomic uintptr_t *slot_of_text(const char *text)
{
    return &texts_seen[((uintptr_t)text ^ (uintptr_t)text >> 8) % SEEN_SLOTS];
}

static __attribute__((noinline)) bool look_at_name(const char *text)
{
    if (watches_may_match(text, SIZE_MAX))
        return false;
    bool is_new = atomic_load_explicit(slot_of_text(text), memory_order_relaxed) != (uintptr_t)text;
    if (is_new)
        atomic_store_explicit(slot_of_text(text), (uintptr_t)text, memory_order_relaxed);
    else if (own.looks_to_skip-- > 0)
        return true;
    own.looks += own.looks < LOOKS_FREE;
    own.looks_to_skip = own.looks < LOOKS_FREE ? 0 : LOOK_PERIOD;
    return !is_listing();
}

// Text at an address that has been seen before is most likely on the list already.
bool gate_ignores_name(const char *text)
{
    if (UNLIKELY(!text))
        return true;
    if (UNLIKELY(first_bytes[(uint8_t)*text] || own.looks_to_skip <= 0 ||
                 atomic_load_explicit(slot_of_text(text), memory_order_relaxed) != (uintptr_t)text))
        return look_at_name(text);
    own.looks_to_skip--;
    return true;
}

void watches_init(const struct capture_rules *rules)
{
    for (uint32_t i = 0; i < rules->watch_count && i < WATCHES_MAX; i++) {
        uint8_t first = (uint8_t)rules->watches[i].pattern[0];
        if (first == '*' || first == '?' || first == '[' || first == '\\')
            memset(first_bytes, true, sizeof first_bytes);
        first_bytes[first] = first_bytes['_'] = true; // a mangled name may stand for any
    }
}

bool watches_open_in(uint32_t scope)
{
    for (size_t i = 0; i < recorder_thread.watch_count; i++)
        if (gate_count(own.ranges[i].scope) == gate_count(scope))
            return true;
    return false;
}

static uint32_t with_role(uint32_t watches, enum watch_role role)
{
    uint32_t found = 0;
    for (uint32_t i = 0; i < WATCHES_MAX; i++)
        found |= (uint32_t)(recorder_control->capture.rules.watches[i].role == role) << i;
    return found & watches;
}

static uint32_t unmet(uint32_t watches)
{
    return watches & ~atomic_load_explicit(&recorder_control->capture.watches_met, memory_order_relaxed);
}

// `watches` are those that a marker has just matched.
static void meet_marker(uint32_t watches)
{
    if (unmet(watches))
        atomic_fetch_or(&recorder_control->capture.watches_met, watches);
    if (with_role(watches, WATCH_FRAME))
        capture_begin_frame(false);
}

static struct watched open_watched(uint32_t watches)
{
    struct capture_control *capture = &recorder_control->capture;
    if (atomic_load(&capture->delayed))
        watches &= ~with_role(watches, WATCH_CAPTURE);
    if (with_role(watches, WATCH_CAPTURE)) {
        atomic_fetch_add(&capture->ranges_open, 1);
        capture_start();
    }
    return (struct watched){recorder_ticks(), watches, recorder_process_id()};
}

static void close_watched(struct watched watched)
{
    struct capture_control *capture = &recorder_control->capture;
    if (watched.process != recorder_process_id()) // a forked child is leaving its parent's range
        return;
    for (uint32_t slow = with_role(watched.watches, WATCH_SLOW); slow; slow &= slow - 1)
        capture_save_if_slow(watched.start_ticks, recorder_ticks(),
                             capture->rules.watches[__builtin_ctz(slow)].limit_ns);
    if (!with_role(watched.watches, WATCH_CAPTURE) || atomic_fetch_sub(&capture->ranges_open, 1) != 1)
        return;
    capture_stop();
    // Another range may have opened just before the stop, and found the capture on.
    if (atomic_load(&capture->ranges_open))
        capture_start();
}

static bool needs_its_end(uint32_t watches)
{
    return watches != with_role(watches, WATCH_FRAME);
}

static void open_until_end(uint32_t scope, uint32_t watches)
{
    if (needs_its_end(watches) && recorder_thread.watch_count < NESTED_MAX) {
        recorder_thread.busy = true;
        atomic_signal_fence(memory_order_seq_cst);
        own.ranges[recorder_thread.watch_count++] = (struct watched_range){open_watched(watches), scope, 0};
        atomic_signal_fence(memory_order_seq_cst);
        recorder_thread.busy = false;
    }
}

static __attribute__((noinline)) void begin_watched_range(uint32_t scope, uint32_t watches)
{
    open_until_end(scope, watches);
    meet_marker(watches);
}

HOT void count_inner(uint32_t scope)
{
    for (size_t i = 0; i < recorder_thread.watch_count; i++)
        own.ranges[i].inner += own.ranges[i].scope == scope;
}

void watches_begin_range(uint32_t scope, uint32_t name)
{
    if (recorder_thread.busy)
        return;
    count_inner(scope);
    uint32_t watches = watches_of(name);
    if (UNLIKELY(watches))
        begin_watched_range(scope, watches);
}

static uint32_t watches_of_call(const char *name, _Atomic uint8_t *known)
{
    uint32_t watches = atomic_load_explicit(known, memory_order_relaxed);
    if (!watches) {
        watches = name ? watches_of_text(name, strlen(name)) : 0;
        watches = (watches & ~with_role(watches, WATCH_CAPTURE)) | CALL_LOOKED_AT;
        atomic_store_explicit(known, (uint8_t)watches, memory_order_relaxed);
    }
    return unmet(watches & ~CALL_LOOKED_AT);
}

void watches_expect_call(const char *name, _Atomic uint8_t *known)
{
    if (recorder_thread.busy || own.call_was_expected || !with_role(watches_of_call(name, known), WATCH_FRAME))
        return;
    capture_begin_frame(true);
    own.call_was_expected = true;
}

void watches_begin_call(const char *name, _Atomic uint8_t *known)
{
    if (recorder_thread.busy)
        return;
    count_inner(SCOPE_CALL);
    watches_expect_call(name, known);
    own.call_was_expected = false;
    open_until_end(SCOPE_CALL, watches_of_call(name, known));
}

static __attribute__((noinline)) void end_watched_range(size_t index)
{
    recorder_thread.busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    struct watched ended = own.ranges[index].open;
    memmove(&own.ranges[index], &own.ranges[index + 1], (--recorder_thread.watch_count - index) * sizeof *own.ranges);
    atomic_signal_fence(memory_order_seq_cst);
    recorder_thread.busy = false;
    close_watched(ended);
}

void watches_end_range(uint32_t scope)
{
    for (size_t i = recorder_thread.busy ? 0 : recorder_thread.watch_count; i--;) {
        if (own.ranges[i].scope != scope)
            continue;
        if (own.ranges[i].inner)
            own.ranges[i].inner--;
        else
            end_watched_range(i);
    }
}

void watches_begin_async(uint64_t id, uint32_t name)
{
    uint32_t watches = watches_of(name);
    for (size_t i = 0; watches && needs_its_end(watches) && i < WATCHED_ASYNC_MAX; i++) {
        struct watched_async *slot = &recorder_process->watched_async[i];
        // No other thread knows the id before we return, so it can be published first.
        if (atomic_compare_exchange_strong(&slot->id, &(uint64_t){0}, id)) {
            slot->open = open_watched(watches);
            atomic_fetch_add(&recorder_process->watched_async_count, 1);
            break;
        }
    }
    if (watches)
        meet_marker(watches);
}

void watches_end_async(uint64_t id)
{
    for (size_t i = 0; i < WATCHED_ASYNC_MAX && atomic_load(&recorder_process->watched_async_count); i++) {
        struct watched_async *slot = &recorder_process->watched_async[i];
        if (atomic_load(&slot->id) != id)
            continue;
        struct watched ended = slot->open;
        if (atomic_compare_exchange_strong(&slot->id, &id, 0)) {
            atomic_fetch_sub(&recorder_process->watched_async_count, 1);
            close_watched(ended);
        }
        return;
    }
}

// An instant has no end, so it only starts a capture. Where no range has its name, it lasts until the next, as its
// frame would.
void watches_mark(uint32_t name)
{
    uint32_t watches = watches_of(name);
    if (!watches)
        return;
    if (with_role(watches, WATCH_CAPTURE))
        capture_start();
    for (uint32_t slow = unmet(with_role(watches, WATCH_SLOW)); slow; slow &= slow - 1) {
        uint64_t ticks = recorder_ticks(), last_ticks = atomic_exchange(&mark_ticks[__builtin_ctz(slow)], ticks);
        if (last_ticks)
            capture_save_if_slow(last_ticks, ticks,
                                 recorder_control->capture.rules.watches[__builtin_ctz(slow)].limit_ns);
    }
    meet_marker(with_role(watches, WATCH_FRAME));
}
