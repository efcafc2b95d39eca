// The work table: each piece of device work, with what launched it, what that was in, and what it waited for. It is
// built once, and every table and export reads it, so they cannot disagree on any of those.
//
// Where a part is chosen, it holds at least the work in that part and in the ranges, frames and waits that cross it.
#ifndef TIMELINE_WORK_WORK_H
#define TIMELINE_WORK_WORK_H

#include "dialect/operators/cost.h"
#include "timeline/trace.h"

// Which part of a training step launched some work.
enum pass {
    PASS_NONE, // no operator did, or its framework does not tell
    PASS_FORWARD,
    PASS_BACKWARD,
    PASS_OPTIMIZER,
    PASS_COUNT
};

// Where nested calls share a correlation, the outermost: the first to begin, and of those the longest.
struct launch {
    struct span span;
    uint32_t thread; // a track
    uint32_t name;
    uint32_t site; // a stack
};

// Names and ids are 0 for none.
struct work {
    int64_t id; // the event's, whatever the part
    int64_t correlation;
    struct span span;
    int64_t size; // a transfer's bytes or a kernel's blocks; negative where unknown
    struct launch launch;
    uint32_t name, stream;
    uint16_t flags, launch_flags;
    uint16_t detail; // of a copy
    uint8_t kind;
    bool has_launch : 1;
    bool follows_wait : 1; // its stream was told to wait, since the work before it

    // Plain work has none of these, and is stored without them.
    int64_t awaited;     // the work that it waited for on another stream; of several, the last to end
    int64_t frame, step; // the number and the index of the frame that it was launched in
    uint32_t captured_in;
    // The innermost of each at its launch. The ranges of a graph's capture count as inside those around its launch.
    uint32_t operator_name;
    uint32_t range; // one that is no operator, step or Python frame
    uint32_t pass;

    // Only a kernel of an operator with shapes has these, and is stored with them.
    uint64_t shape;
    bool is_modelled;                 // the cost of its operator's call is known
    bool leads_call;                  // it is the call's longest kernel, and has the next four for all of them
    uint8_t cost_model, element_type; // as in struct operator_cost
    double matrix_flops;              // of a GEMM, attention or a convolution
    int64_t call_ns;
};

// The ids of shapes are odd, which leaves the others free.
static inline bool shape_id_is_real(uint64_t id)
{
    return id & 1;
}

#define SHAPE_CUT_MARK "…"

// Calls of one shape and cost, whose longest kernels have one name and device. A call is here, whole, if any of its
// kernels passes the filters.
struct shape_tally {
    uint64_t shape;
    uint32_t operator_name, kernel, device;
    uint16_t sizes_size, types_size;
    int64_t calls, kernel_ns;
    int64_t blocks; // of a call's longest kernel; the most, where they differ
    struct operator_cost cost;
    char texts[2 * sizeof(struct short_text)]; // the sizes and the types. A record ends where they do.
};

struct range_tally {
    uint64_t device_ns;
    uint32_t open;     // while the table is built
    bool has_captured; // some of the work is a graph's that was captured inside it
};

struct work_table {
    struct sorter *timed, *others;
    struct sorter *unfinished; // launches with no result
    bool is_narrowed;          // to the chosen part
    struct sorter *shapes;     // tallies by shape, of which several may be alike. NULL where there are no shapes.
    bool is_tied;              // there are ranges, and work with a launch or a capture
    bool has_operators;
    bool has_sites;         // some launch
    uint32_t *frame_owners; // by process: whose frames take its work. NULL where there are no frames.
    // By demangled name: the work that was launched or captured inside those of its ranges that touch the chosen part.
    // Work counts once for a name, however many of its ranges were open.
    ARRAY(struct range_tally) ranges;
};

// NULL on failure. Building it adds what did not pair up to the trace's health.
const struct work_table *work_table_of(struct trace *trace);

// Returns false, with the error set, to stop.
typedef bool (*work_visitor)(void *context, const struct work *work);
// The work whose times can be trusted: by device, in the order of rank and number, and then by start and end.
bool work_visit(struct trace *trace, unsigned filters, work_visitor visit, void *context);
// By device: its place in that order. The caller frees it; NULL when memory runs out.
int64_t *work_device_order(const struct catalog *catalog);
// The other rows, whatever the filters: work with no usable times, batches, waits between streams and, with the kind
// EVENT_CALL, each launch whose work is missing.
bool work_visit_others(struct trace *trace, work_visitor visit, void *context);
// Each launch that has no result at the trace's end, whatever the part, and also where a save still awaited it.
bool work_visit_unfinished(struct trace *trace, work_visitor visit, void *context);
// The timed kernels that pass the filters, in the files' order, each with these columns of its event.
bool work_visit_kernels(struct trace *trace, uint32_t columns,
                        bool (*visit)(void *context, const struct work *work, const struct event *kernel),
                        void *context);

// VALUE_NULL where no work could be tied to a launch.
int64_t work_in_ranges_ns(const struct work_table *table, uint32_t name);

// For a sorter of one's own.
#define PLAIN_WORK_SIZE offsetof(struct work, awaited)
#define SHAPELESS_WORK_SIZE offsetof(struct work, shape)

HOT bool work_add(struct sorter *sorter, struct sort_key key, const struct work *work)
{
    bool is_plain = !(work->awaited | work->frame | work->captured_in | work->operator_name | work->range | work->pass);
    void *room = sorter_room(sorter, key,
                             is_plain      ? PLAIN_WORK_SIZE
                             : work->shape ? sizeof *work
                                           : SHAPELESS_WORK_SIZE);
    if (room && is_plain)
        memcpy(room, work, PLAIN_WORK_SIZE);
    else if (room && !work->shape)
        memcpy(room, work, SHAPELESS_WORK_SIZE);
    else if (room)
        memcpy(room, work, sizeof *work);
    return room != NULL;
}

HOT void work_from(const struct sort_record *record, struct work *work)
{
    if (record->size == PLAIN_WORK_SIZE) {
        memcpy(work, record->payload, PLAIN_WORK_SIZE);
        memset((char *)work + PLAIN_WORK_SIZE, 0, sizeof *work - PLAIN_WORK_SIZE);
    } else if (record->size == SHAPELESS_WORK_SIZE) {
        memcpy(work, record->payload, SHAPELESS_WORK_SIZE);
        memset((char *)work + SHAPELESS_WORK_SIZE, 0, sizeof *work - SHAPELESS_WORK_SIZE);
    } else {
        *work = *(const struct work *)record->payload;
    }
}

static inline int64_t work_ns(const struct work *work)
{
    return work->span.end_ns - work->span.start_ns;
}

static inline bool work_is_timed(const struct work *work)
{
    return (KIND_BIT(work->kind) & KINDS_DEVICE_WORK) && !(work->flags & FLAGS_UNTIMED);
}

// ROCm does some copies and fills with kernels of its own, so the kind does not settle it.
static inline enum kernel_role work_role(struct trace *trace, const struct work *work)
{
    if (work->kind == EVENT_KERNEL)
        return trace_kernel_role(trace, work->name);
    return KIND_BIT(work->kind) & KINDS_TRANSFERS ? KERNEL_TRANSFERS : KERNEL_COMPUTES;
}

static inline bool work_is_kept(struct trace *trace, unsigned filters, const struct work *work)
{
    return trace_keeps(trace, filters, (enum event_kind)work->kind, work->name, work->span.start_ns, work_ns(work));
}

static inline const char *pass_name(enum pass pass)
{
    return (const char *const[PASS_COUNT]){"", "forward", "backward", "optimizer"}[pass];
}

#endif
