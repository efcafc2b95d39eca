// A scan first lists the blocks that its selection can touch. Jobs then decode the next few, while the caller reads
// one.
#include "store/block_codec.h"
#include "store/reader_state.h"

#define SLOTS_MAX 10
#define COLS_TIMES (COL_BIT(COL_START) | COL_BIT(COL_DURATION) | COLS_FROM_TO(COL_QUEUED_DELAY, COL_SUBMITTED_DELAY))

static const enum column indexed_columns[INDEXED_COLUMNS] = {COL_TRACK, COL_CORRELATION};

struct choice {
    struct store_reader *reader;
    struct indexed_block *block;
    size_t file;
    int64_t least; // by the selection's order
};

struct slot {
    struct job job;
    const struct choice *choice;
    uint32_t columns, required;
    struct block_codec *codec;
    struct buffer payload;
    struct batch batch;
    bool is_malformed;
};

// Choice n is decoded in slot n % slot_count.
struct scan {
    struct source source;
    uint32_t columns, required;
    ARRAY(struct choice) choices;
    size_t started, slot_count;
    struct slot slots[SLOTS_MAX];
};

// Later arithmetic relies on these bounds.
static bool times_in_bounds(const struct batch *batch)
{
    // Each sum is below 2^62 or 2^63 exactly when its value is in bounds, so the rows can be checked together.
    uint64_t starts = 0, durations = 0;
    for (size_t row = 0, rows = batch_has(batch, COL_START) ? batch->count : 0; row < rows; row++)
        starts |= (uint64_t)batch->column[COL_START][row] + TIME_LIMIT;
    for (size_t row = 0, rows = batch_has(batch, COL_DURATION) ? batch->count : 0; row < rows; row++)
        durations |= (uint64_t)batch->column[COL_DURATION][row];
    return starts <= INT64_MAX && durations <= TIME_LIMIT;
}

static bool decode(struct job *job)
{
    struct slot *slot = (struct slot *)job;
    const struct store_reader *reader = slot->choice->reader;
    const struct found_block *block = &slot->choice->block->found;
    struct batch *batch = &slot->batch;
    bool needs_fit = block->header.type == BLOCK_DEVICE_CLOCK_EVENTS && (slot->columns & COLS_TIMES);
    uint32_t columns = slot->columns | (needs_fit ? COLS_FROM_TO(COL_START, COL_TRACK) : 0);
    if ((!slot->codec && !(slot->codec = block_codec_new(1))) || !block_read(block, reader->name, &slot->payload))
        return false;
    slot->is_malformed = !block_decode(slot->codec, &block->header, buffer_bytes(&slot->payload), columns, batch);
    if (slot->is_malformed || !batch_require(batch, columns & COLS_FROM_TO(COL_START, COL_TRACK)))
        return slot->is_malformed;
    if (needs_fit)
        dictionary_fit_clocks(&reader->dictionary, batch);
    dictionary_translate(&reader->dictionary, batch);
    for (size_t row = 0; reader->shift_ns && batch_has(batch, COL_START) && row < batch->count; row++)
        batch->column[COL_START][row] = store_reader_shifted(reader, batch->column[COL_START][row]);
    slot->is_malformed = !times_in_bounds(batch);
    batch->first_id = slot->choice->block->first_id;
    return batch_require(batch, slot->required);
}

static enum step scan_next(struct source *source, struct batch **batch)
{
    struct scan *scan = (struct scan *)source;
    while (source->done < source->total) {
        for (; scan->started < source->total && scan->started < source->done + scan->slot_count; scan->started++) {
            struct slot *ahead = &scan->slots[scan->started % scan->slot_count];
            ahead->job.run = decode;
            ahead->choice = &scan->choices.items[scan->started];
            ahead->columns = scan->columns;
            ahead->required = scan->required;
            job_start(&ahead->job);
        }
        struct slot *slot = &scan->slots[source->done++ % scan->slot_count];
        if (!job_wait(&slot->job))
            return STEP_FAILED;
        const struct choice *next = slot->choice + (source->done < source->total);
        source->next_file = next->file;
        source->least_to_come = next->least;
        *batch = &slot->batch;
        if (!slot->is_malformed)
            return STEP_ITEM;
        struct indexed_block *block = slot->choice->block;
        if (!block->reported)
            store_reader_report_damage(slot->choice->reader, block->found.offset, block->found.size,
                                       block->found.header.count);
        block->reported = true;
    }
    return STEP_END;
}

static void scan_close(struct source *source)
{
    struct scan *scan = (struct scan *)source;
    for (struct slot *slot = scan->slots; slot < scan->slots + scan->slot_count; slot++) {
        job_cancel(&slot->job);
        block_codec_free(slot->codec);
        buffer_free(&slot->payload);
        batch_free(&slot->batch);
    }
    array_free(&scan->choices);
    free(scan);
}

static struct scan *scan_open(uint32_t columns)
{
    struct scan *scan = allocate(1, sizeof *scan);
    if (scan)
        *scan = (struct scan){.source = {.next = scan_next, .close = scan_close},
                              .columns = columns,
                              .required = columns,
                              .slot_count = (size_t)least_of((int64_t)job_cores() + 1, SLOTS_MAX)};
    return scan;
}

// ---- Choosing blocks

static bool index_column(const struct scan *of, enum indexed_column indexed)
{
    enum column column = indexed_columns[indexed];
    struct scan *scan = scan_open(COL_BIT(column));
    enum step step = scan ? STEP_ITEM : STEP_FAILED;
    for (size_t i = 0; step == STEP_ITEM && i < of->choices.count; i++)
        if (!of->choices.items[i].block->columns[indexed].is_known)
            step = array_push(&scan->choices, of->choices.items[i]) && ++scan->source.total ? STEP_ITEM : STEP_FAILED;
    for (struct batch *batch; step == STEP_ITEM && (step = scan_next(&scan->source, &batch)) == STEP_ITEM;) {
        struct column_index index = {true, false, NO_IDS};
        for (const int64_t *id = batch->column[column], *end = id + batch->count; id < end; id++) {
            index.has_nulls |= *id == VALUE_NULL;
            index.bounds.least = least_of(index.bounds.least, *id == VALUE_NULL ? INT64_MAX : *id);
            index.bounds.most = most_of(index.bounds.most, *id);
        }
        scan->choices.items[scan->source.done - 1].block->columns[indexed] = index;
    }
    if (scan)
        scan_close(&scan->source);
    return step == STEP_END;
}

// The first release's device ranges make sense only all together and in order: see timeline/old_batches.h.
static bool must_stay_in_order(const struct indexed_block *block)
{
    return block->found.number < 0 && block->found.header.kind == EVENT_DEVICE_RANGE;
}

static bool header_fits(const struct choice *choice, const struct selection *selection, struct span span)
{
    const struct block_header *header = &choice->block->found.header;
    return (selection->kinds & KIND_BIT(header->kind)) &&
           (!selection->only_with || (selection->only_with & header->columns)) &&
           (!selection->only_flagged || (selection->only_flagged & header->flags)) &&
           (!selection->during || (header->flags & FLAG_BAD_TIME) || must_stay_in_order(choice->block) ||
            spans_touch(span, *selection->during));
}

static bool index_fits(const struct indexed_block *block, enum indexed_column indexed, const struct id_bounds *wanted,
                       uint32_t only_with)
{
    const struct column_index *index = &block->columns[indexed];
    return !wanted || must_stay_in_order(block) ||
           (index->has_nulls && !(only_with & COL_BIT(indexed_columns[indexed]))) ||
           (index->bounds.least <= wanted->most && index->bounds.most >= wanted->least);
}

static int compare_choices(const void *left, const void *right)
{
    const struct choice *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return a->least != b->least ? (a->least > b->least) - (a->least < b->least)
                                : (a->block > b->block) - (a->block < b->block);
}

static bool choose(struct scan *scan, struct store_reader *const *readers, size_t count,
                   const struct selection *selection)
{
    for (size_t file = 0; file < count; file++) {
        for (size_t i = 0; readers[file] && i < readers[file]->blocks.count; i++) {
            struct indexed_block *block = &readers[file]->blocks.items[i];
            struct span span = {store_reader_shifted(readers[file], block->span.start_ns),
                                store_reader_shifted(readers[file], block->span.end_ns)};
            struct choice choice = {readers[file], block, file, span.start_ns};
            if (header_fits(&choice, selection, span) && !array_push(&scan->choices, choice))
                return false;
        }
    }
    bool by_correlation = selection->order == BY_LEAST_CORRELATION;
    if ((selection->tracks && !index_column(scan, INDEXED_TRACKS)) ||
        ((selection->correlations || by_correlation) && !index_column(scan, INDEXED_CORRELATIONS)))
        return false;
    for (size_t i = 0; i < scan->choices.count; i++) {
        struct choice choice = scan->choices.items[i];
        if (by_correlation)
            choice.least =
                must_stay_in_order(choice.block) ? INT64_MIN : choice.block->columns[INDEXED_CORRELATIONS].bounds.least;
        if (index_fits(choice.block, INDEXED_TRACKS, selection->tracks, 0) &&
            index_fits(choice.block, INDEXED_CORRELATIONS, selection->correlations, selection->only_with))
            scan->choices.items[scan->source.total++] = choice;
    }
    scan->choices.count = scan->source.total;
    if (selection->order != IN_FILE_ORDER)
        array_sort(&scan->choices, compare_choices);
    return true;
}

struct source *store_scan(struct store_reader *const *readers, size_t count, const struct selection *selection)
{
    struct scan *scan = scan_open(selection->columns);
    // The filters need these.
    if (scan && selection->spares_defaults)
        scan->required &= COLS_BASIC | COL_BIT(COL_DETAIL) | COL_BIT(COL_LABEL);
    if (scan && !choose(scan, readers, count, selection)) {
        scan_close(&scan->source);
        return NULL;
    }
    return scan ? &scan->source : NULL;
}
