#include "library/arrow_columns.h"
#include "library/handle.h"

#include <errno.h>
#include <stdio.h>

#define ROWS_PER_BATCH 65536

struct stream_state {
    struct row_source source;
    struct arrow_column *columns;
    struct cell *row;
    enum step step;
    char message[1024]; // a consumer may ask on another thread than the one that failed
};

static int note_failure(struct stream_state *state)
{
    state->step = STEP_FAILED;
    snprintf(state->message, sizeof state->message, "%s", error_message());
    return EIO;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct stream_state *state = stream->private_data;
    return arrow_schema_of(&state->source, schema) ? 0 : note_failure(state);
}

static int64_t read_rows(struct stream_state *state)
{
    const struct row_source *source = &state->source;
    int64_t rows = 0;
    for (; rows < ROWS_PER_BATCH && state->step == STEP_ITEM; rows += state->step == STEP_ITEM) {
        memset(state->row, 0, source->field_count * sizeof *state->row);
        state->step = source->next(source->cursor, state->row);
        for (size_t i = 0; state->step == STEP_ITEM && i < source->field_count; i++)
            arrow_column_add(&state->columns[i], &state->row[i]);
    }
    return rows;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct stream_state *state = stream->private_data;
    *batch = (struct ArrowArray){0};
    if (state->step == STEP_FAILED)
        return EIO;
    locale_t previous = handle_lock(state->source.handle);
    int64_t rows = read_rows(state);
    handle_unlock(state->source.handle, previous);
    bool ok =
        state->step != STEP_FAILED && (!rows || arrow_batch_of(state->columns, state->source.field_count, rows, batch));
    return ok ? 0 : note_failure(state);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return ((const struct stream_state *)stream->private_data)->message;
}

static void close_source(const struct row_source *source)
{
    locale_t previous = handle_lock(source->handle);
    source->close(source->cursor);
    handle_unlock(source->handle, previous);
    gpuline_close(source->handle);
}

static void release(struct ArrowArrayStream *stream)
{
    struct stream_state *state = stream->private_data;
    for (size_t i = 0; state->columns && i < state->source.field_count; i++)
        arrow_column_clear(&state->columns[i]);
    close_source(&state->source);
    free(state->columns);
    free(state->row);
    free(state);
    stream->release = NULL;
}

bool arrow_stream_open(struct row_source source, struct ArrowArrayStream *stream)
{
    if (source.handle)
        atomic_fetch_add(&source.handle->references, 1);
    struct stream_state *state = allocate(1, sizeof *state);
    if (!state) {
        close_source(&source);
        return false;
    }
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, state};
    state->source = source;
    state->step = STEP_ITEM;
    state->columns = allocate(source.field_count, sizeof *state->columns);
    state->row = allocate(source.field_count, sizeof *state->row);
    if (!state->columns || !state->row) {
        release(stream);
        return false;
    }
    for (size_t i = 0; i < source.field_count; i++) {
        state->columns[i].type = source.fields[i].type;
        state->columns[i].has_dictionary = row_source_repeats(&source, i);
    }
    return true;
}

static enum step next_of_table(void *table, struct cell *row)
{
    return table_next(table, row);
}

static void close_table(void *table)
{
    table_close(table);
}

bool arrow_stream_of_table(struct table *table, struct gpuline_trace *handle, struct ArrowArrayStream *stream)
{
    return arrow_stream_open(
        (struct row_source){table->fields, table->field_count, 0, next_of_table, close_table, table, handle}, stream);
}
