// Piece n lives in slot n % slot_count. A thread takes the turn to read, reads the next piece into its slot, gives up
// the turn, scans the piece and marks it ready. The caller takes ready pieces in order, and works too while it waits.
#include "import/chrome/pieces.h"

#include "base/text.h"

#include <pthread.h>

// One thread reads at a time, and cannot feed more than these.
#define THREADS_MAX 8
#define SLOTS_PER_THREAD 2

struct slot {
    struct piece piece;
    uint64_t position;
    bool is_ready, was_guessed, failed;
};

struct pieces {
    const struct scan_plan *plan;
    size_t piece_size;

    // These belong to the thread whose turn it is to read.
    struct text text;
    struct buffer tail; // read, and beyond the last cut
    struct buffer error;

    pthread_mutex_t lock; // guards this group, and each slot's `is_ready`
    pthread_cond_t changed;
    uint64_t read_count, released_count;
    bool is_reading, has_read_all, is_closing, guesses;
    struct scan_state guess;

    // These are the caller's.
    uint64_t taken_count;
    struct scan_state state;
    struct piece joined;   // what was left over, and the pieces that were added to it
    struct piece *current; // the one that the caller has
    unsigned threads, started;
    pthread_t helpers[THREADS_MAX];

    size_t slot_count;
    struct slot slots[THREADS_MAX * SLOTS_PER_THREAD];
};

static size_t skip_space_backward(const uint8_t *data, size_t end)
{
    while (end && data[end - 1] <= ' ')
        end--;
    return end;
}

// Before the last opening brace that follows a closing one, or else at the end.
static size_t find_cut(struct bytes text)
{
    for (const uint8_t *brace = text.data + text.size;
         (brace = memrchr(text.data, '{', (size_t)(brace - text.data)));) {
        size_t before = skip_space_backward(text.data, (size_t)(brace - text.data));
        if (before && text.data[before - 1] == ',')
            before = skip_space_backward(text.data, before - 1);
        if (before && text.data[before - 1] == '}')
            return (size_t)(brace - text.data);
    }
    return text.size;
}

static void read_piece(struct pieces *pieces, struct slot *slot)
{
    struct buffer *text = &slot->piece.text;
    size_t size = pieces->piece_size;
    slot->piece.offset = pieces->text.offset - pieces->tail.size;
    text->size = 0;
    buffer_append(text, pieces->tail.data, pieces->tail.size);
    uint8_t *room = buffer_reserve(text, size);
    slot->failed = !room || pieces->tail.failed || !text_read(&pieces->text, room, &size);
    slot->piece.is_last = slot->failed || size < pieces->piece_size;
    slot->position = input_position(pieces->text.input);
    if (slot->failed) {
        buffer_append_text(&pieces->error, error_message());
        return;
    }
    text->size += size;
    size_t cut = slot->piece.is_last ? text->size : find_cut(buffer_bytes(text));
    pieces->tail.size = 0;
    buffer_append(&pieces->tail, text->data + cut, text->size - cut);
    text->size = cut;
}

// Called with the lock held, which it lets go of meanwhile. False if there is nothing to do now.
static bool work(struct pieces *pieces)
{
    if (pieces->is_reading || pieces->has_read_all || pieces->read_count - pieces->released_count == pieces->slot_count)
        return false;
    struct slot *slot = &pieces->slots[pieces->read_count++ % pieces->slot_count];
    pieces->is_reading = true;
    slot->was_guessed = pieces->guesses;
    slot->piece.state = pieces->guess;
    pthread_mutex_unlock(&pieces->lock);
    read_piece(pieces, slot);

    pthread_mutex_lock(&pieces->lock);
    pieces->is_reading = false;
    pieces->has_read_all = slot->piece.is_last;
    pthread_cond_broadcast(&pieces->changed);
    pthread_mutex_unlock(&pieces->lock);
    if (slot->was_guessed && !slot->failed)
        scan_piece(pieces->plan, &slot->piece);

    pthread_mutex_lock(&pieces->lock);
    slot->is_ready = true;
    pthread_cond_broadcast(&pieces->changed);
    return true;
}

static void *help(void *context)
{
    struct pieces *pieces = context;
    pthread_mutex_lock(&pieces->lock);
    while (!pieces->is_closing && !pieces->has_read_all)
        if (!work(pieces))
            pthread_cond_wait(&pieces->changed, &pieces->lock);
    pthread_mutex_unlock(&pieces->lock);
    return NULL;
}

// No other thread runs before this, so it needs no lock, and a small file starts none.
static void start_guessing(struct pieces *pieces)
{
    pieces->guess = pieces->state;
    pieces->guesses = true;
    while (pieces->started + 1 < pieces->threads &&
           pthread_create(&pieces->helpers[pieces->started], NULL, help, pieces) == 0)
        pieces->started++;
}

static struct slot *take_slot(struct pieces *pieces)
{
    struct slot *slot = &pieces->slots[pieces->taken_count % pieces->slot_count];
    pthread_mutex_lock(&pieces->lock);
    pieces->released_count = pieces->taken_count++;
    pthread_cond_broadcast(&pieces->changed);
    while (!slot->is_ready)
        if (!work(pieces))
            pthread_cond_wait(&pieces->changed, &pieces->lock);
    slot->is_ready = false;
    pthread_mutex_unlock(&pieces->lock);
    return slot;
}

static bool same_state(struct scan_state a, struct scan_state b)
{
    return a.place == b.place && a.shape == b.shape && a.has_events == b.has_events && a.is_own == b.is_own;
}

static void keep_left_over(struct pieces *pieces)
{
    struct piece *joined = &pieces->joined, *last = pieces->current;
    size_t size = last->text.size - last->used;
    if (last == joined) {
        memmove(joined->text.data, joined->text.data + last->used, size);
        joined->text.size = size;
    } else {
        joined->text.size = 0;
        buffer_append(&joined->text, last->text.data + last->used, size);
    }
    joined->offset = last->offset + last->used;
    pieces->state = last->state;
}

struct piece *pieces_next(struct pieces *pieces, uint64_t *position)
{
    if (pieces->current)
        keep_left_over(pieces);
    if (!pieces->guesses && pieces->state.place == SCAN_IN_EVENTS)
        start_guessing(pieces);
    struct slot *slot = take_slot(pieces);
    if (slot->failed)
        return (void)fail("%s", buffer_text(&pieces->error)), NULL;
    *position = slot->position;
    struct piece *piece = pieces->current = &slot->piece;
    if (pieces->joined.text.size || pieces->joined.text.failed) {
        buffer_append(&pieces->joined.text, piece->text.data, piece->text.size);
        pieces->joined.is_last = piece->is_last;
        piece = pieces->current = &pieces->joined;
    } else if (slot->was_guessed && same_state(pieces->state, pieces->guess)) {
        return piece;
    }
    piece->state = pieces->state;
    scan_piece(pieces->plan, piece);
    return piece;
}

struct pieces *pieces_open(const struct scan_plan *plan, struct input *input, unsigned threads, size_t piece_size)
{
    struct pieces *pieces = allocate(1, sizeof *pieces);
    if (!pieces)
        return NULL;
    pieces->plan = plan;
    pieces->piece_size = piece_size;
    pieces->threads = threads < THREADS_MAX ? threads : THREADS_MAX;
    pieces->slot_count = threads > 1 ? pieces->threads * SLOTS_PER_THREAD : 1;
    pthread_mutex_init(&pieces->lock, NULL);
    pthread_cond_init(&pieces->changed, NULL);
    if (text_open(&pieces->text, input))
        return pieces;
    pieces_close(pieces);
    return NULL;
}

void pieces_close(struct pieces *pieces)
{
    if (!pieces)
        return;
    pthread_mutex_lock(&pieces->lock);
    pieces->is_closing = true;
    pthread_cond_broadcast(&pieces->changed);
    pthread_mutex_unlock(&pieces->lock);
    while (pieces->started)
        pthread_join(pieces->helpers[--pieces->started], NULL);
    for (size_t i = 0; i < pieces->slot_count; i++)
        piece_free(&pieces->slots[i].piece);
    piece_free(&pieces->joined);
    buffer_free(&pieces->tail);
    buffer_free(&pieces->error);
    text_close(&pieces->text);
    pthread_cond_destroy(&pieces->changed);
    pthread_mutex_destroy(&pieces->lock);
    free(pieces);
}
