#include "store/compact/excerpt.h"

#include "store/block_codec.h"
#include "store/compact/early_launches.h"
#include "store/compact/launch_set.h"
#include "store/compact/state.h"
#include "store/define.h"
#include "store/dictionary.h"

#define KINDS_HOST (KINDS_ALL & ~KINDS_OWNED_BY_LAUNCH & ~ONLY(WINDOW))
#define COLS_SURVEYED (COLS_BASIC | COL_BIT(COL_CORRELATION))
// Beyond their last known offset, how far off a device's times may be before they are fitted.
#define DEVICE_CLOCK_SLACK_NS 1000000000

struct excerpt {
    struct compactor *compactor;
    struct excerpt_choice choice;
    bool is_whole_ring;
    struct excerpt_survey survey;

    // Of these only the tracks' processes and the devices' clocks are used. Ids stay the recording's own.
    struct catalog catalog;
    struct dictionary dictionary;
    struct launch_set launches;
    struct early_launches early;
    int64_t reach_ns; // no call or range that ends before this is needed
    bool seeks_early; // the calls wanted are those before the choice, of work within it

    struct block_codec *codec;
    struct buffer payload;
    struct batch batch;
    bool keep[BATCH_ROWS];

    struct store_writer *writer;
    ARRAY(uint8_t) names_used; // by id
    bool has_compounds;        // origins or stacks, which use other ids
    struct buffer definitions;
};

typedef bool (*batch_visitor)(struct excerpt *excerpt, struct batch *batch);

static uint32_t process_of(const struct excerpt *excerpt, const struct batch *batch, size_t row)
{
    uint64_t track = (uint64_t)batch->column[COL_TRACK][row];
    return track < excerpt->dictionary.tracks.count ? excerpt->dictionary.tracks.items[track].process : 0;
}

static int64_t correlation_of(const struct batch *batch, size_t row)
{
    return batch_has(batch, COL_CORRELATION) ? batch->column[COL_CORRELATION][row] : VALUE_NULL;
}

static bool overlaps(const struct excerpt_choice *choice, int64_t start_ns, int64_t end_ns)
{
    return start_ns < choice->to_ns && (start_ns >= choice->from_ns || end_ns > choice->from_ns);
}

// An early launch is kept whole, and a range reaches back to the first that it holds.
static int64_t edge_for(const struct excerpt *excerpt, const struct batch *batch, size_t row)
{
    int64_t start_ns = batch->column[COL_START][row], from_ns = excerpt->choice.from_ns;
    if (start_ns >= from_ns || excerpt->reach_ns >= from_ns)
        return from_ns;
    uint32_t process = process_of(excerpt, batch, row);
    if (batch->kind == EVENT_CALL && early_launches_have(&excerpt->early, process, correlation_of(batch, row)))
        return most_of(start_ns, excerpt->reach_ns);
    if (!(KIND_BIT(batch->kind) & KINDS_RANGES))
        return from_ns;
    return least_of(early_launches_next(&excerpt->early, process, start_ns), from_ns);
}

static bool cut_to_size(const struct excerpt *excerpt, struct batch *batch, size_t row)
{
    const struct excerpt_choice *choice =
        &(struct excerpt_choice){.from_ns = edge_for(excerpt, batch, row), .to_ns = excerpt->choice.to_ns};
    int64_t *start = &batch->column[COL_START][row], end_ns = *start + batch->column[COL_DURATION][row];
    if (!overlaps(choice, *start, end_ns))
        return false;
    if (*start >= choice->from_ns && end_ns <= choice->to_ns)
        return true;
    int64_t *flags = &batch->column[COL_FLAGS][row];
    *flags = (end_ns > choice->to_ns ? *flags & ~(int64_t)FLAG_UNFINISHED : *flags) | FLAG_CUT;
    *start = *start > choice->from_ns ? *start : choice->from_ns;
    batch->column[COL_DURATION][row] = (end_ns < choice->to_ns ? end_ns : choice->to_ns) - *start;
    if (batch_has(batch, COL_SYSTEM_NS) && batch->column[COL_SYSTEM_NS][row] > batch->column[COL_DURATION][row])
        batch->column[COL_SYSTEM_NS][row] = batch->column[COL_DURATION][row];
    return true;
}

static bool owns_work(struct excerpt *excerpt, const struct batch *batch, size_t row)
{
    int64_t start_ns = batch->column[COL_START][row], correlation = correlation_of(batch, row);
    if (correlation != VALUE_NULL && launch_set_spans(&excerpt->launches, process_of(excerpt, batch, row), correlation))
        return true;
    return (correlation == VALUE_NULL || !excerpt->choice.is_capture) && overlaps(&excerpt->choice, start_ns, start_ns);
}

static void select_rows(struct excerpt *excerpt, struct batch *batch)
{
    bool is_work = (KIND_BIT(batch->kind) & KINDS_OWNED_BY_LAUNCH) != 0, keeps_all = true;
    for (size_t row = 0; row < batch->count; row++) {
        excerpt->keep[row] = is_work ? owns_work(excerpt, batch, row) : cut_to_size(excerpt, batch, row);
        keeps_all &= excerpt->keep[row];
    }
    if (!keeps_all)
        batch_filter(batch, excerpt->keep);
}

static bool may_hold_some(const struct excerpt *excerpt, const struct block_header *header)
{
    const struct excerpt_choice *choice = &excerpt->choice;
    if (!(KIND_BIT(header->kind) & KINDS_OWNED_BY_LAUNCH))
        return header->first_ns < choice->to_ns && header->last_ns >= excerpt->reach_ns;
    // Work can end any time after its launch.
    uint64_t offset_ns = 0;
    for (size_t i = 0; i < excerpt->compactor->device_clocks.count; i++) {
        int64_t own_ns = excerpt->compactor->device_clocks.items[i].last_offset_ns;
        offset_ns = own_ns > 0 && (uint64_t)own_ns > offset_ns ? (uint64_t)own_ns : offset_ns;
    }
    int64_t least_ns = choice->from_ns - DEVICE_CLOCK_SLACK_NS;
    return header->last_ns >= least_ns || (uint64_t)(least_ns - header->last_ns) <= offset_ns;
}

// Hands over the rows that belong to the excerpt, from blocks of these kinds that have `needed`.
static bool visit_blocks(struct excerpt *excerpt, uint32_t kinds, uint32_t needed, uint32_t columns,
                         batch_visitor visit)
{
    const struct block_index *index = &excerpt->compactor->index;
    for (size_t i = 0; i < index->blocks.count; i++) {
        const struct block_header *header = &index->blocks.items[i].header;
        if ((header->type != BLOCK_EVENTS && header->type != BLOCK_DEVICE_CLOCK_EVENTS) ||
            header->kind >= EVENT_KIND_COUNT || !(KIND_BIT(header->kind) & kinds) || (needed & ~header->columns) ||
            !may_hold_some(excerpt, header))
            continue;
        struct batch *batch = &excerpt->batch;
        if (!block_read(&index->blocks.items[i], "the recording", &excerpt->payload))
            return false;
        if (!block_decode(excerpt->codec, header, buffer_bytes(&excerpt->payload), columns, batch))
            return fail("the recording is damaged");
        if (!batch_require(batch, COLS_BASIC))
            return false;
        if (header->type == BLOCK_DEVICE_CLOCK_EVENTS)
            dictionary_fit_clocks(&excerpt->dictionary, batch);
        if (!excerpt->seeks_early)
            select_rows(excerpt, batch);
        if (batch->count && !visit(excerpt, batch))
            return false;
    }
    return true;
}

// ---- The survey

static bool learn_definition(void *context, const struct definition_header *header, struct bytes content)
{
    struct excerpt *excerpt = context;
    if (header->tag != DEFINE_TRACK && header->tag != DEFINE_CLOCK_SAMPLES)
        return true;
    excerpt->definitions.size = 0;
    define_bytes(&excerpt->definitions, (enum definition_tag)header->tag, header->id, content);
    return dictionary_add(&excerpt->dictionary, buffer_bytes(&excerpt->definitions));
}

static bool add_calls(struct excerpt *excerpt, struct batch *calls)
{
    for (size_t row = 0; row < calls->count; row++)
        if (correlation_of(calls, row) != VALUE_NULL &&
            !launch_set_add(&excerpt->launches, process_of(excerpt, calls, row), correlation_of(calls, row)))
            return false;
    return true;
}

static bool await_launches(struct excerpt *excerpt, struct batch *calls)
{
    for (size_t row = 0; row < calls->count; row++)
        if ((calls->column[COL_FLAGS][row] & (FLAG_LAUNCHES | FLAG_FAILED | FLAG_UNFINISHED)) == FLAG_LAUNCHES &&
            !launch_set_await(&excerpt->launches, process_of(excerpt, calls, row), correlation_of(calls, row)))
            return false;
    return true;
}

static bool answer_launches(struct excerpt *excerpt, struct batch *work)
{
    bool has_past =
        !excerpt->choice.is_capture && excerpt->choice.from_ns > excerpt->compactor->totals.kept_from_ns + 1;
    excerpt->survey.work += work->count;
    for (size_t row = 0; row < work->count; row++) {
        uint32_t process = process_of(excerpt, work, row);
        int64_t correlation = correlation_of(work, row);
        launch_set_answer(&excerpt->launches, process, correlation);
        if (has_past && correlation != VALUE_NULL && !early_launches_want(&excerpt->early, process, correlation))
            return false;
    }
    return true;
}

static bool offer_launches(struct excerpt *excerpt, struct batch *calls)
{
    for (size_t row = 0; row < calls->count; row++) {
        int64_t start_ns = calls->column[COL_START][row];
        if (start_ns < excerpt->choice.from_ns && start_ns >= excerpt->reach_ns &&
            !early_launches_offer(&excerpt->early, process_of(excerpt, calls, row), correlation_of(calls, row),
                                  start_ns))
            return false;
    }
    return true;
}

// Work that ran in the chosen time may have been launched before it, at any time that the recording still holds.
static bool find_early_launches(struct excerpt *excerpt)
{
    if (!excerpt->early.wanted.count)
        return true;
    excerpt->reach_ns = excerpt->compactor->totals.kept_from_ns + 1;
    excerpt->seeks_early = true;
    bool ok = visit_blocks(excerpt, ONLY(CALL), COL_BIT(COL_CORRELATION), COLS_SURVEYED, offer_launches);
    excerpt->seeks_early = false;
    early_launches_sort(&excerpt->early);
    excerpt->reach_ns = excerpt->choice.from_ns;
    for (size_t i = 0; i < excerpt->early.found.count; i++)
        excerpt->reach_ns = least_of(excerpt->reach_ns, excerpt->early.found.items[i].start_ns);
    return ok;
}

static bool survey(struct excerpt *excerpt)
{
    const uint32_t calls = ONLY(CALL), correlated = COL_BIT(COL_CORRELATION);
    // A stream's wait is recorded at once, and says nothing of the work that waits.
    const uint32_t results = KINDS_DEVICE_WORK | ONLY(DEVICE_RANGE);
    dictionary_init(&excerpt->dictionary, &excerpt->catalog,
                    atomic_load(&excerpt->compactor->control->last_track) / 16);
    bool ok = block_index_update(excerpt->compactor) &&
              block_index_visit_definitions(excerpt->compactor, learn_definition, excerpt) &&
              dictionary_finish(&excerpt->dictionary) &&
              visit_blocks(excerpt, calls, correlated, COLS_SURVEYED, add_calls) &&
              visit_blocks(excerpt, calls, correlated, COLS_SURVEYED, await_launches) &&
              visit_blocks(excerpt, results, 0, COLS_SURVEYED, answer_launches) && find_early_launches(excerpt);
    excerpt->survey.awaited = excerpt->launches.awaited;
    return ok;
}

struct excerpt *excerpt_open(struct compactor *compactor, const struct excerpt_choice *choice,
                             struct excerpt_survey *found)
{
    struct excerpt *excerpt = allocate(1, sizeof *excerpt);
    if (!excerpt)
        return NULL;
    excerpt->compactor = compactor;
    excerpt->choice = *choice;
    if (compactor->totals.kept_from_ns >= choice->from_ns)
        excerpt->choice.from_ns = compactor->totals.kept_from_ns + 1;
    excerpt->reach_ns = excerpt->choice.from_ns;
    excerpt->survey.is_gone = excerpt->choice.from_ns > choice->to_ns;
    excerpt->codec = block_codec_new(1);
    windows_refresh(compactor);
    if (catalog_init(&excerpt->catalog) && (excerpt->codec || fail_out_of_memory()) && survey(excerpt)) {
        *found = excerpt->survey;
        return excerpt;
    }
    excerpt_close(excerpt);
    return NULL;
}

void excerpt_close(struct excerpt *excerpt)
{
    if (!excerpt)
        return;
    dictionary_free(&excerpt->dictionary);
    catalog_free(&excerpt->catalog);
    launch_set_free(&excerpt->launches);
    early_launches_free(&excerpt->early);
    block_codec_free(excerpt->codec);
    buffer_free(&excerpt->payload);
    batch_free(&excerpt->batch);
    store_writer_free(excerpt->writer);
    array_free(&excerpt->names_used);
    buffer_free(&excerpt->definitions);
    free(excerpt);
}

// ---- Writing

static bool note_name(struct excerpt *excerpt, int64_t id, uint32_t last_string)
{
    if ((uint64_t)id > last_string)
        return true;
    if (!array_cover(&excerpt->names_used, id))
        return false;
    excerpt->names_used.items[id] = true;
    return true;
}

static bool is_used(const struct excerpt *excerpt, uint32_t id)
{
    return id < excerpt->names_used.count && excerpt->names_used.items[id];
}

static bool note_parts(void *context, const struct definition_header *header, struct bytes content)
{
    struct excerpt *excerpt = context;
    if ((header->tag != DEFINE_ORIGIN && header->tag != DEFINE_STACK) || !is_used(excerpt, header->id))
        return true;
    uint32_t last_string = atomic_load(&excerpt->compactor->control->last_string);
    for (uint32_t id; bytes_read(&content, &id, sizeof id);)
        if (!note_name(excerpt, id, last_string))
            return false;
    return true;
}

static bool note_names(struct excerpt *excerpt, const struct batch *batch)
{
    uint32_t last_string = atomic_load(&excerpt->compactor->control->last_string);
    for (uint32_t columns = batch->present & (COLS_STRINGS | COL_BIT(COL_STACK)); columns;) {
        const int64_t *ids = batch->column[columns_pop(&columns)];
        for (size_t row = 0; row < batch->count; row++)
            if (!note_name(excerpt, ids[row], last_string))
                return false;
    }
    excerpt->has_compounds |= (batch->present & (COLS_ORIGIN | COL_BIT(COL_STACK))) != 0;
    return true;
}

static bool write_batch(struct excerpt *excerpt, struct batch *batch)
{
    if (batch->kind == EVENT_CALL && excerpt->survey.awaited && !excerpt->choice.is_final)
        for (size_t row = 0; row < batch->count; row++)
            if (launch_set_awaits(&excerpt->launches, process_of(excerpt, batch, row), correlation_of(batch, row)))
                batch->column[COL_FLAGS][row] |= FLAG_CUT;
    return note_names(excerpt, batch) && store_write_batch(excerpt->writer, batch);
}

static bool flush_added(struct excerpt *excerpt)
{
    bool ok = write_batch(excerpt, &excerpt->batch);
    batch_clear(&excerpt->batch);
    return ok;
}

// For the few events that are in no block.
static bool add_event(void *context, struct event *event)
{
    struct excerpt *excerpt = context;
    struct batch *batch = &excerpt->batch;
    if (batch->count && (batch->kind != event->kind || batch_full(batch)) && !flush_added(excerpt))
        return false;
    batch->kind = event->kind;
    if (!batch_append(batch, event) || !batch_require(batch, COLS_BASIC))
        return false;
    batch->count -= !cut_to_size(excerpt, batch, batch->count - 1);
    return true;
}

// A span that is open now, if its capture has not stopped before the excerpt.
static bool add_open_span(void *context, struct event *event)
{
    const struct compactor *compactor = ((struct excerpt *)context)->compactor;
    int64_t start_ns = event_get(event, COL_START);
    for (size_t i = compactor->windows.count; i--;) {
        const struct window *window = &compactor->windows.items[i];
        if (window->start_ns > start_ns)
            continue;
        if (start_ns + event_get(event, COL_DURATION) > window->stop_ns)
            event_set(event, COL_DURATION, window->stop_ns > start_ns ? window->stop_ns - start_ns : 0);
        break;
    }
    event_add_flags(event, FLAG_CUT);
    // As in the trace, a call that is cut off has the system time that was recorded before the edge.
    if (event->kind == EVENT_CALL && compactor->control->system_time) {
        int64_t system_ns = event_get(event, COL_SYSTEM_NS), duration_ns = event_get(event, COL_DURATION);
        event_set(event, COL_SYSTEM_NS,
                  system_ns == VALUE_NULL   ? 0
                  : system_ns < duration_ns ? system_ns
                                            : duration_ns);
    }
    return add_event(context, event);
}

static bool write_events_in_no_block(struct excerpt *excerpt)
{
    struct compactor *compactor = excerpt->compactor;
    const struct excerpt_choice *choice = &excerpt->choice;
    batch_clear(&excerpt->batch);
    bool ok = spans_visit_open(compactor, choice->to_ns, add_open_span, excerpt);
    bool is_whole_run = excerpt->is_whole_ring && windows_are_plain(compactor) && !compactor->totals.kept_from_ns;
    for (size_t i = 0; ok && i < compactor->windows.count; i++) {
        struct window window = compactor->windows.items[i];
        int64_t start_ns = window.start_ns > choice->from_ns ? window.start_ns : choice->from_ns;
        int64_t end_ns = window.stop_ns < choice->to_ns ? window.stop_ns : choice->to_ns;
        if (window.stop_ns == INT64_MAX && choice->is_final && end_ns > compactor->totals.last_alive_ns)
            end_ns = compactor->totals.last_alive_ns;
        struct event event;
        event_begin(&event, EVENT_WINDOW);
        event_set(&event, COL_START, start_ns);
        event_set(&event, COL_DURATION, end_ns - start_ns);
        if (end_ns == window.stop_ns && atomic_load(&compactor->control->capture.ends_frame[i]))
            event_set(&event, COL_DETAIL, WINDOW_ENDS_FRAME);
        const struct arg start = arg_integer("start_ns", start_ns);
        if (is_whole_run)
            define_fields(&excerpt->definitions, DEFINE_RECORDING, 0, &start, 1);
        else if (start_ns < end_ns)
            ok = add_event(excerpt, &event);
    }
    return ok && flush_added(excerpt);
}

// The recording's span and the place of its spool are not the excerpt's.
static void copy_recording(struct excerpt *excerpt, struct bytes fields)
{
    const char *const keys[] = {"tool", "properties"};
    struct arg field;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (args_find(fields, keys[i], &field))
            define_fields(&excerpt->definitions, DEFINE_RECORDING, 0, &field, 1);
}

static bool flush_definitions(struct excerpt *excerpt)
{
    struct bytes definitions = buffer_bytes(&excerpt->definitions);
    excerpt->definitions.size = 0;
    return !excerpt->definitions.failed && store_write_definitions(excerpt->writer, definitions);
}

static bool copy_definition(void *context, const struct definition_header *header, struct bytes content)
{
    struct excerpt *excerpt = context;
    if (header->tag == DEFINE_RECORDING)
        copy_recording(excerpt, content);
    else if (!definition_has_id_of_string(header->tag) || is_used(excerpt, header->id))
        define_bytes(&excerpt->definitions, (enum definition_tag)header->tag, header->id, content);
    return excerpt->definitions.size < DEFINITIONS_BLOCK_SIZE || flush_definitions(excerpt);
}

// The time back to the early launches lacks its work, and must not read as idle.
static void define_part(struct excerpt *excerpt)
{
    struct buffer properties = {0};
    buffer_append_arg(&properties, arg_integer(PROPERTY_PART_START, excerpt->choice.from_ns));
    const struct arg field = arg_bytes("properties", buffer_bytes(&properties));
    define_fields(&excerpt->definitions, DEFINE_RECORDING, 0, &field, 1);
    buffer_free(&properties);
}

bool excerpt_write(struct excerpt *excerpt, int fd, const char *name, struct bytes notes)
{
    struct compactor *compactor = excerpt->compactor;
    const struct arg origin = arg_integer("capture", !excerpt->is_whole_ring);
    excerpt->definitions.size = 0;
    define_fields(&excerpt->definitions, DEFINE_RECORDING, 0, &origin, 1);
    if (excerpt->reach_ns < excerpt->choice.from_ns)
        define_part(excerpt);
    excerpt->writer = store_writer_open(fd, name, STORE_FAST);
    if (!excerpt->writer || !flush_definitions(excerpt) ||
        !visit_blocks(excerpt, KINDS_HOST | KINDS_OWNED_BY_LAUNCH, 0, COLS_ALL, write_batch) ||
        !write_events_in_no_block(excerpt) ||
        (excerpt->has_compounds && !block_index_visit_definitions(compactor, note_parts, excerpt)) ||
        !block_index_visit_definitions(compactor, copy_definition, excerpt))
        return false;
    buffer_append(&excerpt->definitions, notes.data, notes.size);
    if (!excerpt->is_whole_ring)
        compactor_define_losses(compactor, &excerpt->choice.losses_before, &excerpt->definitions);
    return flush_definitions(excerpt) && store_write_end(excerpt->writer);
}

bool excerpt_write_ring(struct compactor *compactor, int fd, const char *name)
{
    struct excerpt_survey found;
    struct excerpt *excerpt =
        excerpt_open(compactor, &(struct excerpt_choice){.to_ns = TIME_LIMIT, .is_final = true}, &found);
    if (!excerpt)
        return false;
    excerpt->is_whole_ring = true;
    define_problem(&compactor->definitions, PROBLEM_RING, compactor->totals.kept_from_ns != 0, NULL);
    bool written = excerpt_write(excerpt, fd, name, buffer_bytes(&compactor->definitions));
    excerpt_close(excerpt);
    return written;
}
