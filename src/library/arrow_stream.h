// Turns any cursor over rows of cells into an Arrow C stream.
#ifndef LIBRARY_ARROW_STREAM_H
#define LIBRARY_ARROW_STREAM_H

#include "model/table.h"

#include <gpuline/arrow.h>

struct gpuline_trace;

struct row_source {
    const struct field *fields;
    size_t field_count; // at most 64 if `repeating` is used
    uint64_t repeating; // a bit for each text field whose few values are worth a dictionary
    // `row` is zeroed. Its text need last only until the next call.
    enum step (*next)(void *cursor, struct cell *row);
    void (*close)(void *cursor);
    void *cursor;
    struct gpuline_trace *handle; // locked around both, and kept for as long as the stream; may be NULL
};

// Both take over what gives the rows, also on failure. Call them without the lock.
bool arrow_stream_open(struct row_source source, struct ArrowArrayStream *stream);
bool arrow_stream_of_table(struct table *table, struct gpuline_trace *handle, struct ArrowArrayStream *stream);

#endif
