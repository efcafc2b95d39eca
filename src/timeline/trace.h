// One run, made of any number of files, as every table and exporter sees it.
#ifndef TIMELINE_TRACE_H
#define TIMELINE_TRACE_H

#include "dialect/calls.h"
#include "dialect/classes.h"
#include "dialect/names.h"
#include "dialect/peaks.h"
#include "model/catalog.h"
#include "model/names.h"
#include "model/source.h"
#include "timeline/sorter.h"

// An event with one of these has no duration that a total could use.
#define FLAGS_UNTIMED (FLAG_BAD_TIME | FLAG_UNFINISHED)

struct trace;

struct trace_options {
    // The caller promises a single scan, and looks at the catalog only after it. An input that must be parsed is then
    // streamed, where otherwise it is first copied to a scratch file that can be read many times.
    // A streamed event's start may lack a base that its file gives last, so the scan must use only durations.
    bool single_scan;
    bool keep_args; // free-form arguments will be asked for
    // The run goes on at both edges of the part. So a device's span is the whole part, and nothing in it is a first.
    bool is_mid_run;
    int64_t time_unit_ns; // for a format that stores no unit; 0 for its default
    // The part to look at, counted from the recording's start; VALUE_NULL for no bound.
    int64_t start_ns, end_ns;
    const char *kernel_pattern; // a shell glob, or NULL
    const char *frame_marker;   // the name or glob of what begins a frame, in place of the trace's own; or NULL
    struct peaks peaks;         // those that are set replace every device's own
    // Called now and then during long work; may be NULL. `total` is 0 where unknown. A NULL `activity` says that
    // the work is over and printing begins.
    void (*progress)(const char *activity, uint64_t done, uint64_t total);
};

#define TRACE_OPTIONS_DEFAULT ((struct trace_options){.start_ns = VALUE_NULL, .end_ns = VALUE_NULL})

// Each path is a file, a folder of one run's files, or "-".
struct trace *trace_open(const char *const *paths, size_t path_count, const struct trace_options *options);
void trace_close(struct trace *trace);

struct catalog *trace_catalog(struct trace *trace);

enum trace_filter {
    FILTER_PART = 1 << 0,
    FILTER_KERNELS = 1 << 1,
    FILTER_ALL = FILTER_PART | FILTER_KERNELS,
    SCAN_STORED_FRAMES = 1 << 2, // frames as the files hold them, and not as timeline/frames.h works them out
};

// The events that pass these filters, in any order. COLS_BASIC are always present. An event that crosses an edge of
// the part is in it, whole.
struct source *trace_scan(struct trace *trace, const struct selection *selection, unsigned filters);
// Scans, and hands each batch to `visit` until that fails.
bool trace_visit(struct trace *trace, const struct selection *selection, unsigned filters,
                 bool (*visit)(void *context, const struct batch *batch), void *context);

// Gives what `add` makes of each batch, sorted. A record's key must begin with `groups[its track]`, and go on with the
// column of the selection's order. Tracks whose group is negative have no records.
struct sorter_reader *trace_sort(struct trace *trace, const struct selection *selection, const int64_t *groups,
                                 bool (*add)(void *context, const struct batch *batch, struct sorter *sorter),
                                 void *context);
// Whether one event passes these filters. `name` matters only for a kernel.
bool trace_keeps(struct trace *trace, unsigned filters, enum event_kind kind, int64_t name, int64_t start_ns,
                 int64_t duration_ns);

// Free, and about the whole trace whatever the filters: a way to skip work that would find nothing.
// Of an input that is streamed nothing is known, so it counts as one event with every flag.
uint64_t trace_count(const struct trace *trace, uint32_t kinds);
bool trace_has_flags(const struct trace *trace, uint32_t kinds, uint32_t flags);
bool trace_has_columns(const struct trace *trace, uint32_t kinds, uint32_t columns);

// For a selection: the column of stacks, if these kinds have any.
static inline uint32_t trace_sites_column(const struct trace *trace, uint32_t kinds)
{
    return trace_has_columns(trace, kinds, COL_BIT(COL_STACK)) ? COL_BIT(COL_STACK) : 0;
}

// Chooses another part, on the events' clock. Nothing but the work table may have been built yet, which must hold it.
void trace_narrow(struct trace *trace, struct span part);
bool trace_is_mid_run(const struct trace *trace);
// As the user chose it, on the events' clock: open where they set no bound.
struct span trace_bounds(const struct trace *trace);
// The chosen part of the recording, on the events' clock. It lies within the recording.
struct span trace_part(const struct trace *trace);
// The recording's start, from which tables count their times.
int64_t trace_origin(const struct trace *trace);
// Of the input that holds this device.
struct input_clock {
    int64_t offset_ns, error_ns; // add the offset to get the first rank's clock; VALUE_NULL where unknown
    int64_t shift_ns;            // what has been added
    bool is_on_another_host;     // than the first rank, and nothing ties the two clocks
    int64_t doubt_ns;            // how far off it may still be, as far as that was measured
};
struct input_clock trace_clock_of(const struct trace *trace, uint32_t device);
// Whether an input has had the single scan that it allows.
bool trace_is_streamed(const struct trace *trace);
// Whether the options leave anything out.
bool trace_is_filtered(const struct trace *trace);
const char *trace_frame_marker(const struct trace *trace);

// As in the options.
int64_t trace_time_unit_ns(const struct trace *trace);
const struct peaks *trace_given_peaks(const struct trace *trace);

struct names *trace_names(struct trace *trace);
// As --kernel matches: a glob for the demangled name, or the stored name itself.
bool trace_name_matches(struct trace *trace, int64_t name, const char *pattern);

// Kernels that match this glob count as communication too. Call it before any table opens; `pattern` is not copied.
bool trace_add_communication(struct trace *trace, const char *pattern);
// What dialect/ says of a name, asked once for each.
enum kernel_role trace_kernel_role(struct trace *trace, int64_t name);
enum work_class trace_name_class(struct trace *trace, int64_t name); // of a kernel or an operator
unsigned trace_range_roles(struct trace *trace, int64_t name, int64_t category);
enum call_effect trace_call_effect(struct trace *trace, int64_t name);

static inline bool trace_is_communication(struct trace *trace, int64_t kernel_name)
{
    return trace_kernel_role(trace, kernel_name) == KERNEL_COMMUNICATES;
}

struct trace_files {
    const char *first_name;
    size_t count;
    uint64_t size; // of all, as they are stored
};

struct trace_files trace_files(const struct trace *trace);
void trace_progress(const struct trace *trace, const char *activity, uint64_t done, uint64_t total);

// Something worked out from the trace that several tables share.
struct derivation {
    size_t size;
    bool (*build)(struct trace *trace, void *result); // `result` starts zeroed; may be NULL
    void (*release)(void *result);                    // also after a failed build; may be NULL
};

// Builds it on first use, and keeps it until the trace closes.
void *trace_derive(struct trace *trace, const struct derivation *derivation);

#endif
