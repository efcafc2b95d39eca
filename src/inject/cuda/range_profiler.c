#include "inject/cuda/range_profiler.h"

#include "inject/cuda/profiler_support.h"
#include "vendor/cupti_profiler_abi.h"
#include "vendor/cupti_search.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CUPTI_VERSION_WITH_DEVICE_LEVEL 130100

struct image {
    uint8_t *data;
    size_t size;
};

static struct profiler_api api;
static char fault[512];

// One context is profiled at a time, since two on one device would compete for its counters.
static struct profiled {
    CUcontext context;
    uint32_t device;
    bool is_ready; // otherwise `fault` says why not, and the context is not tried again
    const char **metrics;
    size_t metric_count;
    void *host, *profiler;
    struct image availability, config, counts;
} profiled;

static bool succeeds(int status, const char *step)
{
    if (status == PROFILER_SUCCESS)
        return true;
    const char *cause = profiler_likely_obstacle(profiled.device);
    if (status == PROFILER_NO_PRIVILEGE)
        snprintf(fault, sizeof fault, "%s",
                 "Counters were skipped: NVIDIA's driver lets only administrators read them "
                 "(ERR_NVGPUCTRPERM). " PROFILER_PRIVILEGE_REMEDY);
    else
        snprintf(fault, sizeof fault, "Counters were skipped: CUPTI could not %s (%s). %s", step,
                 cupti_result_name((CUptiResult)status),
                 cause ? cause
                       : "Stop any other user of the counters, such as ncu or DCGM, and check the set with 'gpuline "
                         "counters plan --device' and this GPU's name.");
    return false;
}

static bool allocate(struct image *image, size_t size)
{
    *image = (struct image){calloc(size + 1, 1), size};
    return image->data || succeeds(CUPTI_ERROR_OUT_OF_MEMORY, "be given memory");
}

static bool initialize(void)
{
    static bool is_initialized;
    if (!is_initialized && !profiler_api_load(&api, cupti.handle, dlsym)) {
        snprintf(fault, sizeof fault,
                 "Counters were skipped: %s has no range profiler. Set " CUPTI_PATH_VARIABLE
                 " to the CUPTI of CUDA 12.6 or later.",
                 cupti.path);
        return false;
    }
    is_initialized =
        is_initialized || succeeds(profiler_initialize(&api, &(struct profiler_initialize){0}), "start its profiler");
    return is_initialized;
}

static bool find_device(void)
{
    return succeeds(cupti.cuptiGetDeviceId(profiled.context, &profiled.device), "name the context's device");
}

static bool is_supported(void)
{
    const char *obstacle = profiler_certain_obstacle(profiled.device);
    if (obstacle)
        snprintf(fault, sizeof fault, "Counters were skipped. %s", obstacle);
    return !obstacle;
}

// The links' counters belong to the device and not to a context. CUPTI plans them in a batch of their own.
static bool wants_device_level(const struct collection *collection)
{
    static const char *const units[] = {"nvlrx__", "nvltx__", "pcie__", "ctc__"};
    for (size_t i = 0; i < collection->probe_count; i++)
        for (size_t unit = 0; unit < sizeof units / sizeof *units; unit++)
            if (strstr(collection->probes[i].name, units[unit]))
                return true;
    return false;
}

// The image tells CUPTI which counters this very device has left, as under MIG or vGPU. Before 13.1 it cannot hold
// those of the device's level, which are then scheduled without one.
static bool find_availability(bool with_device_level)
{
    if (with_device_level && cupti.version < CUPTI_VERSION_WITH_DEVICE_LEVEL)
        return true;
    struct profiler_availability call = {.size = with_device_level
                                                     ? PROFILER_SIZE(profiler_availability, with_device_level)
                                                     : PROFILER_SIZE(profiler_availability, image),
                                         .context = profiled.context,
                                         .with_device_level = with_device_level};
    if (!succeeds(api.availability(&call), "see which counters are free") ||
        !allocate(&profiled.availability, call.image_size))
        return false;
    call.image = profiled.availability.data;
    return succeeds(api.availability(&call), "see which counters are free");
}

static bool open_host(const struct collection *collection)
{
    struct profiler_chip_name chip = {.device = profiled.device};
    if (!succeeds(profiler_chip_name(&api, &chip), "name the chip") ||
        !find_availability(wants_device_level(collection)))
        return false;
    struct host_initialize host = {
        .profiler_type = PROFILER_TYPE_RANGE, .chip = chip.chip, .availability = profiled.availability.data};
    bool opened = succeeds(profiler_open_host(&api, &host), "open the chip");
    profiled.host = opened ? host.host : NULL;
    return opened;
}

static bool schedule(const struct collection *collection)
{
    profiled.metrics = (const char **)calloc(collection->probe_count, sizeof *profiled.metrics);
    if (!profiled.metrics)
        return succeeds(CUPTI_ERROR_OUT_OF_MEMORY, "be given memory");
    for (; profiled.metric_count < collection->probe_count; profiled.metric_count++)
        profiled.metrics[profiled.metric_count] = collection->probes[profiled.metric_count].name;
    struct host_add_metrics metrics = {
        .host = profiled.host, .names = profiled.metrics, .count = profiled.metric_count};
    struct host_config config = {.host = profiled.host};
    if (!succeeds(profiler_add_metrics(&api, &metrics), "schedule the counters on this GPU") ||
        !succeeds(profiler_config_size(&api, &config), "schedule the counters on this GPU") ||
        !allocate(&profiled.config, config.image_size))
        return false;
    config.image = profiled.config.data;
    return succeeds(profiler_config(&api, &config), "schedule the counters on this GPU");
}

static bool enable(void)
{
    struct range_enable call = {.context = profiled.context};
    if (!succeeds(profiler_enable(&api, &call), "take the device's counters"))
        return false;
    profiled.profiler = call.profiler;
    struct range_data_size size = {.profiler = call.profiler,
                                   .names = profiled.metrics,
                                   .count = profiled.metric_count,
                                   .most_ranges = 1,
                                   .most_nodes = 1};
    return succeeds(profiler_data_size(&api, &size), "size its results") && allocate(&profiled.counts, size.data_size);
}

void range_profiler_release(void)
{
    if (profiled.profiler)
        profiler_disable(&api, &(struct profiler_object){.object = profiled.profiler});
    if (profiled.host)
        profiler_close_host(&api, &(struct profiler_object){.object = profiled.host});
    free((void *)profiled.metrics);
    free(profiled.availability.data);
    free(profiled.config.data);
    free(profiled.counts.data);
    profiled = (struct profiled){0};
}

const char *range_profiler_start(const struct collection *collection, CUcontext context)
{
    if (context != profiled.context) {
        range_profiler_release();
        profiled.context = context;
        profiled.is_ready = find_device() && initialize() && is_supported() && open_host(collection) &&
                            schedule(collection) && enable();
    }
    struct range_data_reset reset = {
        .profiler = profiled.profiler, .data_size = profiled.counts.size, .data = profiled.counts.data};
    struct range_config config = {
        .profiler = profiled.profiler,
        .config_size = profiled.config.size,
        .config = profiled.config.data,
        .data_size = profiled.counts.size,
        .data = profiled.counts.data,
        .range_mode = PROFILER_AUTO_RANGE,
        .replay_mode = PROFILER_KERNEL_REPLAY,
        .ranges_per_pass = 1,
        .nesting_levels = 1,
        .least_nesting_level = 1,
        .target_nesting_level = 1,
    };
    bool started =
        profiled.is_ready && succeeds(profiler_reset_data(&api, &reset), "clear its results") &&
        succeeds(profiler_configure(&api, &config), "program the counters") &&
        succeeds(profiler_start(&api, &(struct profiler_object){.object = profiled.profiler}), "start counting");
    return started ? NULL : fault;
}

const char *range_profiler_stop(double *values)
{
    struct range_stop stop = {.profiler = profiled.profiler};
    struct range_decode decode = {.profiler = profiled.profiler};
    struct range_data_info info = {.data = profiled.counts.data, .data_size = profiled.counts.size};
    if (!succeeds(profiler_stop(&api, &stop), "stop counting") ||
        !succeeds(profiler_decode(&api, &decode), "fetch the counts") ||
        !succeeds(profiler_data_info(&api, &info), "read the counts"))
        return fault;
    // Ranges are only numbered, so with any but one we could not tell which is this launch's.
    if (info.ranges != 1 || decode.dropped)
        return "Counters were skipped for a launch in which CUPTI did not see exactly one kernel. Keep other threads "
               "from launching graphs meanwhile.";
    struct host_evaluate call = {.host = profiled.host,
                                 .data = profiled.counts.data,
                                 .data_size = profiled.counts.size,
                                 .names = profiled.metrics,
                                 .count = profiled.metric_count,
                                 .values = values};
    if (!values || succeeds(profiler_evaluate(&api, &call), "work out the values"))
        return NULL;
    for (size_t i = 0; i < profiled.metric_count; i++)
        values[i] = NAN;
    return fault;
}
