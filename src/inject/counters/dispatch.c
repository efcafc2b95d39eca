#include "inject/counters/collection.h"

#include "spool/control.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#define VERDICTS 1024
#define COLS_OF_KERNEL                                                                                                 \
    (COL_BIT(COL_TRACK) | COL_BIT(COL_CORRELATION) | COL_BIT(COL_FLAGS) |                                              \
     (2 * COL_BIT(COL_BLOCK_Z) - COL_BIT(COL_GRID_X)))

static _Atomic int64_t launches, matching_launches;
static bool (*matcher)(const char *name, const char *pattern);

static void load_matcher(const struct collection *collection)
{
    void *library = collection->matcher ? dlopen(collection->matcher, RTLD_NOW | RTLD_LOCAL) : NULL;
    matcher = library ? (__typeof__(matcher))dlsym(library, MATCHER_FUNCTION_NAME) : NULL;
    if (!matcher)
        recorder_problem(PROBLEM_COUNTERS_NO_MATCHER, 1,
                         "A process could not load " MATCHER_LIBRARY_NAME ", so it chose no kernel for counters.");
}

static bool any_pattern_matches(const struct collection *collection, const char *kernel)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool tried;
    pthread_mutex_lock(&lock);
    if (!tried)
        load_matcher(collection);
    tried = true;
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; matcher && i < collection->pattern_count; i++)
        if (matcher(kernel, collection->patterns[i]))
            return true;
    return false;
}

// Demangling takes far longer than a launch, so recent verdicts are kept by the name's id.
bool dispatch_name_is_chosen(const struct collection *collection, const char *kernel)
{
    static _Atomic uint64_t verdicts[VERDICTS];
    if (!collection->pattern_count)
        return true;
    uint64_t id = recorder_name(kernel), verdict = atomic_load(&verdicts[id % VERDICTS]);
    if (!id || id == UINT32_MAX || verdict >> 1 != id) {
        verdict = id << 1 | any_pattern_matches(collection, kernel);
        atomic_store(&verdicts[id % VERDICTS], verdict);
    }
    return verdict & 1;
}

struct dispatch dispatch_begin(const struct collection *collection, const char *kernel)
{
    return dispatch_count(collection, recorder_is_on() && dispatch_name_is_chosen(collection, kernel));
}

struct dispatch dispatch_count(const struct collection *collection, bool matches)
{
    struct dispatch dispatch = {.number = atomic_fetch_add(&launches, 1) + 1, .matches = matches};
    int64_t past_skip = dispatch.matches ? atomic_fetch_add(&matching_launches, 1) - collection->skip : -1;
    dispatch.is_chosen = past_skip >= 0 && past_skip < collection->count;
    return dispatch;
}

void dispatch_cancel(const struct dispatch *dispatch)
{
    // Once another thread has taken the next number, this one stays unused.
    int64_t last = dispatch->number;
    atomic_compare_exchange_strong(&launches, &last, dispatch->number - 1);
    atomic_fetch_sub(&matching_launches, dispatch->matches);
}

double *dispatch_new_values(const struct collection *collection)
{
    double *values = malloc((collection->probe_count + 1) * sizeof *values);
    for (size_t i = 0; values && i <= collection->probe_count; i++)
        values[i] = NAN;
    return values;
}

static void record_value(struct event event, const char *name, double value, uint64_t ticks)
{
    event_set(&event, COL_NAME, recorder_name(name));
    if (isfinite(value))
        event_set(&event, COL_VALUE, value_from_real(value));
    recorder_event(&event, ticks, ticks);
}

void dispatch_record(const struct collection *collection, const struct dispatch *dispatch, const struct event *kernel,
                     uint64_t ticks, const double *values)
{
    atomic_store(&recorder_control->counters_seen, 1);
    struct event event = *kernel;
    event.kind = EVENT_COUNTER;
    event.present &= COLS_OF_KERNEL;
    event.args = (struct bytes){NULL, 0};
    event_set(&event, COL_LABEL, event_get(kernel, COL_NAME));
    event_set(&event, COL_ID, dispatch->number);
    for (const struct wanted_counter *wanted = collection->wanted; wanted->name; wanted++) {
        event_set(&event, COL_CATEGORY, recorder_name(wanted->formula));
        record_value(event, wanted->name, values ? values[wanted->probe] : NAN, ticks);
    }
    event_set(&event, COL_CATEGORY, 0);
    for (size_t i = 0; values && i < collection->probe_count; i++) {
        const struct probe *probe = &collection->probes[i];
        event_set(&event, COL_DETAIL, input_detail_pack((struct input_detail){probe->use, probe->pass, 0}));
        if (probe->is_input && isfinite(values[i]))
            record_value(event, probe->name, values[i], ticks);
    }
}

void dispatch_report_skipped(const char *message)
{
    recorder_problem(PROBLEM_COUNTERS_SKIPPED, 1, "%s", message);
}

void collection_report_serialised(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&reported))
        recorder_problem(PROBLEM_COUNTERS_SERIALISED, 1, NULL);
}
