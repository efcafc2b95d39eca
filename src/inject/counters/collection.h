// What every back end that collects counters shares: the launcher's plan, the choice of dispatches, and the records.
#ifndef INJECT_COUNTERS_COLLECTION_H
#define INJECT_COUNTERS_COLLECTION_H

#include "inject/core/recorder.h"
#include "spool/counter_plan.h"

#pragma GCC visibility push(hidden)

// One hardware counter in one pass.
struct probe {
    const char *name;
    uint32_t pass;
    uint32_t kind; // the vendor's own, as is `event`
    uint64_t event;
    enum counter_use use;
    bool is_input; // of a derived counter
};

struct wanted_counter {
    const char *name;
    const char *formula; // NULL for a hardware counter
    size_t probe;        // the first that gives it, or `probe_count`
};

struct collection {
    enum counter_collector collector;
    bool user_space_only;
    struct probe *probes; // in order of pass
    size_t probe_count;
    struct wanted_counter *wanted;
    size_t wanted_count;

    int64_t skip, count;
    const char *matcher;
    const char **patterns;
    size_t pattern_count;
    char *texts;
};

// The plan, which never changes; NULL unless it is for this collector.
const struct collection *collection_for(enum counter_collector collector);
// The end of the pass that starts at the probe `first`.
size_t collection_pass_end(const struct collection *collection, size_t first);

struct dispatch {
    int64_t number; // among this process's kernel launches, from 1
    bool matches;   // its name does, while the capture is on
    bool is_chosen;
};

// Call once for every kernel launch, before it.
struct dispatch dispatch_begin(const struct collection *collection, const char *kernel);
// Its two halves, for a back end that learns a kernel's name and its launch at different times.
bool dispatch_name_is_chosen(const struct collection *collection, const char *kernel);
struct dispatch dispatch_count(const struct collection *collection, bool matches);
// For a launch that was refused: it then uses up neither a number nor any of --launch-count.
void dispatch_cancel(const struct dispatch *dispatch);

// Room for a value for each probe, each NaN, which stands for one not collected. NULL when memory runs out.
double *dispatch_new_values(const struct collection *collection);
// Records the wanted counters and their inputs. `kernel` gives the name, track, correlation and sizes. With no
// `values`, all are null.
void dispatch_record(const struct collection *collection, const struct dispatch *dispatch, const struct event *kernel,
                     uint64_t ticks, const double *values);
// Counts a chosen dispatch that lacks some or all of its values.
void dispatch_report_skipped(const char *message);
// Says, once for each process, that collection changed the kernels' times.
void collection_report_serialised(void);

#pragma GCC visibility pop

#endif
