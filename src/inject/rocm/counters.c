// The SDK cannot run a kernel again, so a run collects one pass. We ask for hardware counters alone, and readers work
// out the derived ones, whose inputs may come from several runs.
//
// `lock` guards the setups while they are made, and is never held with the records' lock.
#include "inject/rocm/counters.h"

#include "inject/common/keep_errno.h"
#include "inject/counters/collection.h"
#include "inject/rocm/agents.h"
#include "inject/rocm/id_map.h"
#include "inject/rocm/records.h"
#include "vendor/rocm_power_level.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#define NO_DIMENSION UINT64_MAX

struct counter {
    rocp_id id;
    bool is_known;
    uint64_t dimensions[DIMENSION_COUNT]; // the SDK's id for each of ours
};

// One agent's configuration, with a counter for each probe of the pass.
struct setup {
    rocp_id config;
    bool is_usable;
    struct counter counters[];
};

static const struct collection *collection;
static size_t probe_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map setups;

// ---- Configuring an agent

static int note_dimensions(rocp_id id, const struct rocp_dimension *dimensions, size_t count, void *data)
{
    static const char *const names[DIMENSION_COUNT] = {
        [DIMENSION_XCC] = "DIMENSION_XCC",
        [DIMENSION_AID] = "DIMENSION_AID",
        [DIMENSION_SHADER_ENGINE] = "DIMENSION_SHADER_ENGINE",
        [DIMENSION_SHADER_ARRAY] = "DIMENSION_SHADER_ARRAY",
        [DIMENSION_WGP] = "DIMENSION_WGP",
        [DIMENSION_INSTANCE] = "DIMENSION_INSTANCE",
        [DIMENSION_AGENT] = "DIMENSION_AGENT",
    };
    (void)id;
    for (size_t i = 0; i < count; i++)
        for (size_t ours = 0; dimensions[i].name && ours < DIMENSION_COUNT; ours++)
            if (strcmp(dimensions[i].name, names[ours]) == 0)
                ((struct counter *)data)->dimensions[ours] = dimensions[i].id;
    return ROCP_STATUS_SUCCESS;
}

static int note_counters(rocp_id agent, rocp_id *ids, size_t count, void *data)
{
    (void)agent;
    for (size_t i = 0; i < count; i++) {
        struct rocp_counter_info info = {0};
        if (rocm_sdk.query_counter_info(ids[i], ROCP_COUNTER_INFO_VERSION_0, &info) != ROCP_STATUS_SUCCESS ||
            !info.name)
            continue;
        for (size_t p = 0; p < probe_count; p++) {
            struct counter *counter = &((struct setup *)data)->counters[p];
            if (collection->probes[p].use == USE_PLAIN && strcmp(collection->probes[p].name, info.name) == 0)
                *counter = (struct counter){.id = ids[i], .is_known = true};
        }
    }
    return ROCP_STATUS_SUCCESS;
}

static void report_unknown(const struct probe *probe)
{
    if (probe->use == USE_PLAIN)
        recorder_problem(PROBLEM_COUNTERS_UNKNOWN_TO_SDK, 1,
                         "rocprofiler-sdk has no counter %s for a GPU that ran a kernel, so it is null there.",
                         probe->name);
    else
        recorder_problem(
            PROBLEM_COUNTERS_NOT_ACCUMULATED, 1,
            "gpuline cannot have rocprofiler-sdk accumulate %s over time, so the counters derived from that are null.",
            probe->name);
}

static void configure(struct setup *setup, rocp_id agent)
{
    rocp_id *ids = calloc(probe_count + 1, sizeof *ids);
    size_t count = 0;
    if (ids &&
        rocm_sdk_agrees(rocm_sdk.iterate_agent_supported_counters(agent, note_counters, setup), "list counters")) {
        for (size_t p = 0; p < probe_count; p++) {
            struct counter *counter = &setup->counters[p];
            if (!counter->is_known) {
                report_unknown(&collection->probes[p]);
                continue;
            }
            ids[count++] = counter->id;
            for (size_t ours = 0; ours < DIMENSION_COUNT; ours++)
                counter->dimensions[ours] = NO_DIMENSION;
            rocm_sdk.iterate_counter_dimensions(counter->id, note_dimensions, counter);
        }
    }
    setup->is_usable = count && rocm_sdk_agrees(rocm_sdk.create_counter_config(agent, ids, count, &setup->config),
                                                "collect these counters together");
    free(ids);
}

static void check_power_level(const struct rocm_agent *agent)
{
    char warning[POWER_WARNING_SIZE];
    if (agent && rocm_power_level_zeroes_counters(&agent->given, warning))
        recorder_problem(PROBLEM_COUNTERS_POWER_LEVEL, 1, "%s", warning);
}

static const struct setup *setup_of(rocp_id agent)
{
    pthread_mutex_lock(&lock);
    struct setup *setup = handle_map_get(&setups, id_key(agent));
    if (!setup && (setup = calloc(1, sizeof *setup + probe_count * sizeof *setup->counters))) {
        if (handle_map_put(&setups, id_key(agent), setup)) {
            configure(setup, agent);
            check_power_level(rocm_agent(agent));
        } else {
            free(setup);
            setup = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return setup && setup->is_usable ? setup : NULL;
}

// ---- Before a kernel

static void choose(const struct rocp_dispatch_info *info, rocp_id *config, uint64_t *number)
{
    KEEP_ERRNO;
    rocm_records_lock();
    const char *name = rocm_kernel_name(info->kernel_id);
    rocm_records_unlock();
    struct dispatch dispatch = dispatch_begin(collection, name);
    const struct setup *setup = dispatch.is_chosen ? setup_of(info->agent_id) : NULL;
    if (setup) {
        *config = setup->config;
        *number = (uint64_t)dispatch.number;
    } else if (dispatch.is_chosen) {
        atomic_store(&recorder_control->counters_seen, 1);
        dispatch_report_skipped("Kernels have no counters, since rocprofiler-sdk could not set them up on their GPU.");
    }
}

// ---- After it

struct result {
    const struct setup *setup;
    const char *values;
    size_t count;
    struct event event;
    struct device_times times;
};

// The probe that a value belongs to, or `probe_count`.
static size_t read_value(const struct result *result, size_t index, struct rocp_counter_value *value)
{
    memcpy(value, result->values + index * ROCP_COUNTER_VALUE_SIZE(rocm_sdk.version), sizeof *value);
    rocp_id id = 0;
    size_t p = rocm_sdk.query_record_counter_id(value->id, &id) == ROCP_STATUS_SUCCESS ? 0 : probe_count;
    while (p < probe_count && !(result->setup->counters[p].is_known && result->setup->counters[p].id == id))
        p++;
    return p;
}

static uint64_t place_of(const struct counter *counter, uint64_t instance)
{
    uint64_t place = 0;
    for (int ours = 0; ours < DIMENSION_COUNT; ours++) {
        size_t position = 0;
        if (counter->dimensions[ours] != NO_DIMENSION)
            rocm_sdk.query_record_dimension_position(instance, counter->dimensions[ours], &position);
        place |= counter_place((enum counter_dimension)ours, (unsigned)position);
    }
    return place;
}

// On the device's clock, so that a counter's time is exactly its kernel's start.
static void record_value(const struct result *result, const char *name, const char *formula, int64_t detail,
                         double value)
{
    struct event event = result->event;
    event_set(&event, COL_NAME, recorder_name(name));
    event_set(&event, COL_CATEGORY, recorder_name(formula));
    event_set(&event, COL_DETAIL, detail);
    if (isfinite(value))
        event_set(&event, COL_VALUE, value_from_real(value));
    recorder_work(&event, &result->times);
}

static void record_values(const struct result *result, double *sums)
{
    struct rocp_counter_value value;
    for (size_t i = 0; i < result->count; i++) {
        size_t p = read_value(result, i, &value);
        if (p < probe_count)
            sums[p] = (isnan(sums[p]) ? 0 : sums[p]) + value.counter_value;
    }
    for (const struct wanted_counter *wanted = collection->wanted; wanted->name; wanted++)
        record_value(result, wanted->name, wanted->formula, 0, sums[wanted->probe]);
    for (size_t i = 0; i < result->count; i++) {
        size_t p = read_value(result, i, &value);
        if (p == probe_count || !collection->probes[p].is_input)
            continue;
        const struct probe *probe = &collection->probes[p];
        struct input_detail detail = {probe->use, probe->pass, place_of(&result->setup->counters[p], value.id)};
        record_value(result, probe->name, NULL, input_detail_pack(detail), value.counter_value);
    }
}

static void receive(struct rocp_counted kernel, const void *values, size_t count, uint64_t number, void *unused)
{
    KEEP_ERRNO;
    (void)unused;
    struct result result = {setup_of(kernel.dispatch_info.agent_id), values, count, .times = rocm_read_clocks()};
    rocm_records_lock();
    result.times.device = rocm_describe_dispatch(&result.event, &kernel.dispatch_info, &kernel.correlation_id);
    rocm_records_unlock();
    atomic_store(&recorder_control->counters_seen, 1);
    collection_report_serialised();
    double *sums = dispatch_new_values(collection);
    if (sums && result.setup && result.times.device && count) {
        result.event.kind = EVENT_COUNTER;
        event_set(&result.event, COL_LABEL, event_get(&result.event, COL_NAME));
        event_set(&result.event, COL_ID, (int64_t)number);
        result.times.start = result.times.end = kernel.start_timestamp ? kernel.start_timestamp : result.times.anchor;
        record_values(&result, sums);
    } else {
        dispatch_report_skipped("rocprofiler-sdk gave no counter values for some kernels.");
    }
    free(sums);
}

// ---- The kernel's description is passed by value, and gained its times in ROCm 6.3

static void before(struct rocp_counted kernel, rocp_id *config, uint64_t *number, void *unused)
{
    (void)unused;
    choose(&kernel.dispatch_info, config, number);
}

static void before_6_2(struct rocp_counted_6_2 kernel, rocp_id *config, uint64_t *number, void *unused)
{
    (void)unused;
    choose(&kernel.dispatch_info, config, number);
}

static void receive_6_2(struct rocp_counted_6_2 kernel, const void *values, size_t count, uint64_t number, void *data)
{
    receive((struct rocp_counted){.correlation_id = kernel.correlation_id, .dispatch_info = kernel.dispatch_info},
            values, count, number, data);
}

bool rocm_counters_start(void)
{
    collection = collection_for(COLLECTOR_ROCM);
    if (!collection || !collection->probe_count)
        return false;
    if (!rocm_sdk.has_counters) {
        recorder_problem(PROBLEM_COUNTERS_NO_SERVICE, 1, NULL);
        return false;
    }
    probe_count = collection_pass_end(collection, 0);
    bool is_6_2 = rocm_sdk.version < ROCP_6_3;
    return rocm_sdk_agrees(rocm_sdk.configure_callback_dispatch_counting_service(
                               rocm_sdk.capture_context,
                               is_6_2 ? (rocp_any_function *)before_6_2 : (rocp_any_function *)before, NULL,
                               is_6_2 ? (rocp_any_function *)receive_6_2 : (rocp_any_function *)receive, NULL),
                           "collect counters");
}
