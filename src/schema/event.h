// What an event is. The recorder, the file format and every table share these numbers, which events.def lists.
#ifndef SCHEMA_EVENT_H
#define SCHEMA_EVENT_H

#include "schema/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

enum event_kind {
#define EVENT(id, ...) EVENT_##id,
#include "schema/events.def"
    EVENT_KIND_COUNT
};

#define KIND_BIT(kind) (UINT32_C(1) << (kind))
#define ONLY(id) KIND_BIT(EVENT_##id)
#define KINDS_ALL (KIND_BIT(EVENT_KIND_COUNT) - 1)
#define KINDS_RANGES (ONLY(RANGE) | ONLY(ASYNC_RANGE))
#define KINDS_MARKERS (KINDS_RANGES | ONLY(MARK))
#define KINDS_TRANSFERS (ONLY(COPY) | ONLY(FILL))
#define KINDS_GRAPH_NODES (ONLY(KERNEL) | KINDS_TRANSFERS | ONLY(LEFT_OUT))
#define KINDS_DEVICE_WORK (ONLY(KERNEL) | KINDS_TRANSFERS | ONLY(RENDER_PASS) | ONLY(GRAPH) | ONLY(LEFT_OUT))
// With a correlation, these belong to the capture that their launch is in, whenever they happen.
#define KINDS_OWNED_BY_LAUNCH                                                                                          \
    (KINDS_DEVICE_WORK | ONLY(DEVICE_RANGE) | ONLY(STREAM_WAIT) | ONLY(COUNTER) | ONLY(OVERDUE))

enum column {
#define COLUMN(id, ...) COL_##id,
#include "schema/events.def"
    COL_COUNT
};
_Static_assert(COL_COUNT < 32, "files have room for 64 columns, but the sets here and in the spool are 32 bits wide");

#define COL_BIT(column) (UINT32_C(1) << (column))
#define COLS_ALL (COL_BIT(COL_COUNT) - 1)
#define COLS_FROM_TO(first, last) (2 * COL_BIT(last) - COL_BIT(first))
#define COLS_ORIGIN (COL_BIT(COL_CAPTURED_IN) | COL_BIT(COL_CAPTURED_OPERATOR))
#define COLS_STRINGS (COL_BIT(COL_NAME) | COL_BIT(COL_CATEGORY) | COL_BIT(COL_LABEL) | COLS_ORIGIN)
#define COLS_TRACKS (COL_BIT(COL_TRACK) | COL_BIT(COL_PEER_TRACK))
#define COLS_BASIC                                                                                                     \
    (COL_BIT(COL_START) | COL_BIT(COL_DURATION) | COL_BIT(COL_TRACK) | COL_BIT(COL_NAME) | COL_BIT(COL_FLAGS))
#define COLS_ZERO_DEFAULT                                                                                              \
    (COLS_BASIC | COLS_STRINGS | COLS_TRACKS | COL_BIT(COL_DETAIL) | COL_BIT(COL_ARGS) | COL_BIT(COL_STACK))

// Not recorded.
#define VALUE_NULL INT64_MIN
// Times and durations lie within this bound of zero, so that adding or subtracting two cannot overflow.
#define TIME_LIMIT (INT64_MAX / 2)

enum flag_number {
#define FLAG(id, ...) FLAG_NUMBER_##id,
#include "schema/events.def"
    FLAG_COUNT
};

enum event_flag {
#define FLAG(id, ...) FLAG_##id = 1 << FLAG_NUMBER_##id,
#include "schema/events.def"
};

enum copy_direction {
    COPY_UNKNOWN,
    COPY_HOST_TO_DEVICE,
    COPY_DEVICE_TO_HOST,
    COPY_DEVICE_TO_DEVICE,
    COPY_HOST_TO_HOST,
    COPY_PEER_TO_PEER,
    COPY_DIRECTION_COUNT
};

enum memory_kind {
    MEMORY_UNKNOWN,
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_DEVICE,
    MEMORY_MANAGED, // OpenCL's SVM too
    MEMORY_ARRAY,   // images too
    MEMORY_SCRATCH,
    MEMORY_KIND_COUNT
};

enum flow_step {
    FLOW_START,
    FLOW_STEP,
    FLOW_END,
};

// The frame ends only because the recording or a capture did.
#define FRAME_CUT 1
// An API call that matched `record --frame-marker` began it. It is no frame if a range or a mark matched too.
#define FRAME_AT_CALL 2
// The capture stopped because a frame ended, so its last frame is whole.
#define WINDOW_ENDS_FRAME 1
// In a device range's DETAIL: it is one submitted batch, and not a label that the program wrote.
#define DEVICE_RANGE_BATCH 1

static inline int64_t copy_detail(enum copy_direction direction, enum memory_kind from, enum memory_kind to)
{
    return (int64_t)direction | (int64_t)from << 4 | (int64_t)to << 8;
}

static inline enum copy_direction copy_direction_of(int64_t detail)
{
    return (enum copy_direction)(detail & 15);
}

static inline enum memory_kind copy_source_of(int64_t detail)
{
    return (enum memory_kind)(detail >> 4 & 15);
}

static inline enum memory_kind copy_destination_of(int64_t detail)
{
    return (enum memory_kind)(detail >> 8 & 15);
}

// One event as a row. Only the columns in `present` hold a value, so starting one costs no clearing.
struct event {
    enum event_kind kind;
    uint32_t present;
    int64_t value[COL_COUNT];
    struct bytes args; // encoded as in args.h
};

static inline int64_t column_default(enum column column)
{
    return (COLS_ZERO_DEFAULT & COL_BIT(column)) ? 0 : VALUE_NULL;
}

static inline void event_begin(struct event *event, enum event_kind kind)
{
    event->kind = kind;
    event->present = 0;
    event->args = (struct bytes){NULL, 0};
}

static inline void event_set(struct event *event, enum column column, int64_t value)
{
    event->present |= COL_BIT(column);
    event->value[column] = value;
}

static inline int64_t event_get(const struct event *event, enum column column)
{
    return (event->present & COL_BIT(column)) ? event->value[column] : column_default(column);
}

// It only feeds a derived counter, and may repeat a counter that has an event of its own.
static inline bool event_is_counter_input(const struct event *event)
{
    return event->kind == EVENT_COUNTER && event_get(event, COL_DETAIL) != 0;
}

static inline void event_add_flags(struct event *event, int64_t flags)
{
    event_set(event, COL_FLAGS, event_get(event, COL_FLAGS) | flags);
}

static inline int64_t value_from_real(double real)
{
    int64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits == VALUE_NULL ? 0 : bits; // minus zero has the bits of VALUE_NULL
}

static inline double value_to_real(int64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

#endif
