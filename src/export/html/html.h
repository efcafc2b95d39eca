// What the parts of the HTML exporter share. viewer/data.js reads what they write.
#ifndef EXPORT_HTML_HTML_H
#define EXPORT_HTML_HTML_H

#include "base/output.h"
#include "export/exporter.h"
#include "timeline/ordered.h"

// With more events than this, the page keeps the longest and merges the rest.
#define PAGE_EVENTS_MOST 2000000
#define PAGE_TABLE_ROWS_MOST 5000
#define KINDS_NOT_DRAWN (ONLY(FLOW) | ONLY(SAMPLE))
// How much of a merged slice its events fill is counted in these steps.
#define FILL_STEPS 8

// The viewer, before and after its data. cmake/embed_viewer.cmake makes them.
extern const struct bytes page_head, page_tail;

// What many slices have in common.
struct shape_head {
    uint32_t kind, name, flags;
    uint32_t fill; // 0 for one event; for merged events, from 1 to FILL_STEPS
};

// Each shape is stored once: its head, then its details as in args.h, with every number 0. A zeroed one is empty.
struct shapes {
    struct strings known;
    size_t size;
    struct buffer key, text;
    int64_t without_details; // events whose details no longer fitted
};

struct slice {
    uint32_t row, shape;
    int64_t start_ns, duration_ns; // from the recording's start
    uint64_t ties, first_tie;      // between a launch and its work
};

enum block_column {
    BLOCK_ROW,
    BLOCK_START,
    BLOCK_DURATION,
    BLOCK_SHAPE,
    BLOCK_TIES,
    BLOCK_NUMBERS, // those that the shapes left out
    BLOCK_COLUMN_COUNT
};

// Short events that are becoming one slice.
struct merge {
    int64_t count, start_ns, end_ns, busy_ns;
    int64_t longest_ns;
    struct shape_head longest;
};

// One depth of one lane. Its slices are disjoint and in order.
struct page_row {
    int64_t slices, end_ns;
    struct merge merge;
};

struct page_name {
    uint32_t string;
    int64_t longest_start_ns, longest_ns; // of the events that bear it; the length is -1 until there is one
    uint32_t longest_row;
};

struct page {
    struct trace *trace;
    struct ordered *ordered;
    struct output output;

    int64_t events;
    int64_t exact_from_ns; // shorter events are merged; 0 if none is
    int64_t cell_ns;       // those that start within one such cell

    ARRAY(uint32_t) first_rows; // by lane
    ARRAY(struct page_row) rows;
    ARRAY(struct page_name) names;
    ARRAY(uint32_t) name_places; // by string: its place in `names`, plus one
    struct map histograms;       // from a kernel's name and a bucket to a count
    struct shapes shapes;

    struct buffer columns[BLOCK_COLUMN_COUNT];
    size_t block_slices;
    uint64_t last_tie;
    int64_t not_drawn[EVENT_KIND_COUNT];
};

// Both append the shape's numbers to `numbers`, and give its id, from 1; or 0 when memory runs out.
uint32_t shapes_of_event(struct shapes *shapes, struct shape_head head, const struct event *event, struct trace *trace,
                         struct buffer *numbers);
uint32_t shapes_of_merge(struct shapes *shapes, const struct merge *merge, struct buffer *numbers);
void shapes_write(const struct shapes *shapes, struct output *json);
void shapes_free(struct shapes *shapes);

void blocks_append_signed(struct buffer *column, int64_t value);
// The slice's numbers are already in their column.
bool blocks_add(struct page *page, const struct slice *slice);
bool blocks_flush(struct page *page);

bool page_write_slices(struct page *page);
// Follows the slices, since it lists what they refer to.
bool page_write_summary(struct page *page);

#endif
