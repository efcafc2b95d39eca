#include "counters/cupti_host.h"

#include "base/child_call.h"
#include "vendor/cupti_search.h"

#include <dlfcn.h>
#include <stdio.h>

#define PROBE_LIMIT_NS INT64_C(30000000000)
#define DRIVER_SETTINGS "/proc/driver/nvidia/params"
#define ADMIN_CAPABILITIES (UINT64_C(1) << 21 | UINT64_C(1) << 38) // CAP_SYS_ADMIN and CAP_PERFMON

static bool load(const struct counter_sources *sources, struct profiler_api *api)
{
    void *library = sources->open_cupti();
    if (!library)
        return false;
    Dl_info file;
    const char *path = dladdr(dlsym(library, "cuptiGetVersion"), &file) ? file.dli_fname : "this CUPTI";
    if (!profiler_api_load(api, library, dlsym))
        return fail("%s has no range profiler. Counters need the CUPTI of CUDA 12.6 or later.", path);
    struct host_chips call = {0};
    int status = profiler_chips(api, &call);
    return !status ||
           fail("%s cannot list its chips (CUPTI error %d). Keep libnvperf_host.so beside it.", path, status);
}

static void try_loading(const void *sources, struct buffer *complaint)
{
    struct profiler_api api;
    if (!load(sources, &api))
        buffer_append_text(complaint, error_message());
}

static bool survives_loading(const struct counter_sources *sources)
{
    struct buffer complaint = {0};
    struct child_result result = child_call(try_loading, sources, PROBE_LIMIT_NS, &complaint);
    bool ok = result.outcome == CHILD_ANSWERED && !complaint.size;
    if (result.outcome == CHILD_NOT_STARTED)
        error_set("cannot start a process to try CUPTI in: %s.", strerror(result.detail));
    else if (result.outcome != CHILD_ANSWERED)
        error_set("NVIDIA's CUPTI %s when asked for its chips. Set " CUPTI_PATH_VARIABLE
                  " to the path of another version.",
                  result.outcome == CHILD_TIMED_OUT ? "hung" : "crashed");
    else if (!ok)
        error_set("%s", buffer_text(&complaint));
    buffer_free(&complaint);
    return ok;
}

const struct profiler_api *cupti_host_load(const struct counter_sources *sources)
{
    static struct profiler_api api;
    static bool loaded;
    loaded = loaded || (survives_loading(sources) && load(sources, &api));
    return loaded ? &api : NULL;
}

static uint64_t read_setting(const char *path, const char *key, int base)
{
    FILE *file = fopen(path, "re");
    uint64_t value = 0;
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            value = strtoull(line + strlen(key), NULL, base);
    if (file)
        fclose(file);
    return value;
}

static bool driver_keeps_counters_from_us(void)
{
    return read_setting(DRIVER_SETTINGS, "RmProfilingAdminOnly:", 10) &&
           !(read_setting("/proc/self/status", "CapEff:", 16) & ADMIN_CAPABILITIES);
}

static void ask_driver(const void *context, struct buffer *answer)
{
    const struct counter_sources *sources = context;
    void *driver = dlopen(CUDA_DRIVER_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    int (*start_driver)(unsigned) = driver ? (int (*)(unsigned))dlsym(driver, "cuInit") : NULL;
    struct profiler_api api;
    if (!start_driver || start_driver(0) != 0 || !load(sources, &api))
        return;
    int status = profiler_initialize(&api, &(struct profiler_initialize){0});
    struct installed_gpu gpu = {.refused = status == PROFILER_NO_PRIVILEGE || driver_keeps_counters_from_us()};
    struct profiler_chip_name call = {0};
    int (*name_device)(char *, int, int) = (int (*)(char *, int, int))dlsym(driver, "cuDeviceGetName");
    if (profiler_chip_name(&api, &call) == PROFILER_SUCCESS && call.chip)
        snprintf(gpu.name, sizeof gpu.name, "%s", call.chip);
    else if (name_device)
        name_device(gpu.name, sizeof gpu.name - 1, 0);
    buffer_append(answer, &gpu, sizeof gpu);
}

const struct installed_gpu *cupti_installed_gpu(const struct counter_sources *sources)
{
    static struct installed_gpu gpu;
    static bool asked;
    struct buffer answer = {0};
    if (!asked && child_call(ask_driver, sources, PROBE_LIMIT_NS, &answer).outcome == CHILD_ANSWERED &&
        answer.size == sizeof gpu)
        memcpy(&gpu, answer.data, sizeof gpu);
    asked = true;
    buffer_free(&answer);
    return &gpu;
}

void *cupti_host_open(const struct profiler_api *api, const char *chip)
{
    struct host_initialize call = {.profiler_type = PROFILER_TYPE_RANGE, .chip = chip};
    int status = profiler_open_host(api, &call);
    if (status)
        error_set("CUPTI cannot open the chip %s (error %d). Use a newer CUPTI.", chip, status);
    return status ? NULL : call.host;
}

void cupti_host_close(const struct profiler_api *api, void *host)
{
    if (host)
        profiler_close_host(api, &(struct profiler_object){.object = host});
}

static int count_on(const struct profiler_api *api, struct host_add_metrics *metrics, size_t *passes)
{
    struct host_config config = {.host = metrics->host};
    int status = profiler_add_metrics(api, metrics);
    if (status || !passes || (status = profiler_config_size(api, &config)))
        return status;
    config.image = calloc(config.image_size + 1, 1);
    status = profiler_config(api, &config);
    struct host_passes call = {.image_size = config.image_size, .image = config.image};
    if (!status)
        status = profiler_passes(api, &call);
    *passes = call.passes;
    free(config.image);
    return status;
}

// A host object keeps the metrics that were added to it, so each count takes a fresh one.
bool cupti_count_passes(const struct profiler_api *api, const char *chip, const char **metrics, size_t count,
                        size_t *passes)
{
    void *host = cupti_host_open(api, chip);
    if (!host)
        return false;
    int status = count_on(api, &(struct host_add_metrics){.host = host, .names = metrics, .count = count}, passes);
    cupti_host_close(api, host);
    return !status || fail("CUPTI cannot schedule the counters on %s (error %d). Choose others.", chip, status);
}
