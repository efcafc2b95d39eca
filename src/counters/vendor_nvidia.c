// NVIDIA's metrics. The catalog lists base names, and what is collected is a base name with a suffix such as .sum.
#include "base/nearest.h"
#include "counters/cupti_host.h"
#include "counters/products.h"

#include <stdio.h>
#include <strings.h>

#define METRIC_NAME_SIZE 512
#define SUFFIXES_SHOWN 6

static const struct product products[] = {
    {"GV100", "V100 V100S TitanV"},
    {"TU102", "RTX2080Ti TitanRTX QuadroRTX6000 QuadroRTX8000"},
    {"TU104", "T4 RTX2080 RTX2070Super"},
    {"TU106", "RTX2060 RTX2070"},
    {"TU116", "GTX1660"},
    {"TU117", "GTX1650"},
    {"GA100", "A100 A800 A30"},
    {"GA102", "A10 A10G A40 A5000 A6000 RTX3080 RTX3080Ti RTX3090 RTX3090Ti"},
    {"GA104", "A4000 RTX3060Ti RTX3070 RTX3070Ti"},
    {"GA106", "A2000 RTX3060"},
    {"GA107", "A2 A16"},
    {"GA10B", "Orin"},
    {"AD102", "L20 L40 L40S RTX4090 RTX5000Ada RTX6000Ada"},
    {"AD103", "RTX4080 RTX4070TiSuper"},
    {"AD104", "L4 RTX4070 RTX4070Ti RTX4000Ada"},
    {"AD106", "RTX4060Ti"},
    {"AD107", "RTX4060"},
    {"GH100", "H100 H200 H800 H20 GH200"},
    {"GB100", "B100 B200 GB200"},
    {"GB110", "B300 GB300"},
    {"GB202", "RTX5090 RTXPro6000"},
    {"GB203", "RTX5080 RTX5070Ti"},
    {"GB205", "RTX5070"},
    {"GB206", "RTX5060 RTX5060Ti"},
    {"GB20B", "GB10 DGXSpark"},
};

static const struct counter_set sets[] = {
    {"memory", "dram__bytes_read.sum dram__bytes_write.sum dram__throughput.avg.pct_of_peak_sustained_elapsed "
               "l1tex__t_sector_hit_rate.pct lts__t_sector_hit_rate.pct"},
    {"compute", "sm__cycles_elapsed.max sm__inst_executed.sum sm__inst_executed.avg.per_cycle_active "
                "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active sm__warps_launched.sum "
                  "smsp__warps_eligible.avg.per_cycle_active"},
    {0},
};

// What a base name alone stands for.
static const char *const usual_suffixes[METRIC_TYPE_COUNT] = {".sum", ".ratio", ".avg.pct_of_peak_sustained_elapsed"};

static const struct profiler_api *api_of(const struct counter_catalog *catalog)
{
    return cupti_host_load(&catalog->sources);
}

// Two letters and three more, the first two of them digits: GH100, GA10B.
static bool looks_like_chip(const char *device)
{
    return strlen(device) == 5 && strchr("gGtTaA", device[0]) && device[1] > '9' &&
           strspn(device + 2, "0123456789") >= 2;
}

static bool claims(const char *device)
{
    return looks_like_chip(device) || product_chip(products, COUNT_OF(products), device);
}

static const char *installed(const struct counter_sources *sources)
{
    const struct installed_gpu *gpu = cupti_installed_gpu(sources);
    return *gpu->name ? gpu->name : NULL;
}

static const char *find_chip(const struct profiler_api *api, const char *device)
{
    const char *of_product = product_chip(products, COUNT_OF(products), device);
    const char *wanted = of_product ? of_product : device;
    struct host_chips call = {0};
    profiler_chips(api, &call);
    for (size_t i = 0; i < call.count; i++)
        if (strcasecmp(call.chips[i], wanted) == 0)
            return call.chips[i];
    error_set("this CUPTI does not know the device '%s'. Its chips are", wanted);
    for (size_t i = 0; i < call.count; i++)
        error_set("%s %s%s", error_message(), call.chips[i], i + 1 < call.count ? "," : ".");
    return NULL;
}

static bool add_metrics(struct counter_catalog *catalog, enum metric_type type)
{
    struct host_base_metrics call = {.host = catalog->vendor_state, .type = (int)type};
    int status = profiler_base_metrics(api_of(catalog), &call);
    if (status)
        return fail("CUPTI cannot list the metrics of %s (error %d).", catalog->device, status);
    for (size_t i = 0; i < call.count; i++) {
        const char *name = call.names[i], *dot = strrchr(name, '.'), *unit_start = dot ? dot + 1 : name;
        char unit[METRIC_NAME_SIZE];
        snprintf(unit, sizeof unit, "%s", unit_start);
        char *unit_end = strstr(unit, "__");
        if (unit_end)
            *unit_end = 0;
        if (counter_add(catalog, (struct counter){.name = name, .group = unit, .kind = type}) == COUNTER_NONE)
            return false;
    }
    return true;
}

static bool open_catalog(struct counter_catalog *catalog, const char *device)
{
    const struct profiler_api *api = api_of(catalog);
    catalog->device = api ? counter_catalog_keep(catalog, find_chip(api, device)) : NULL;
    catalog->vendor_state = catalog->device ? cupti_host_open(api, catalog->device) : NULL;
    return catalog->vendor_state && add_metrics(catalog, METRIC_COUNTER) && add_metrics(catalog, METRIC_RATIO) &&
           add_metrics(catalog, METRIC_THROUGHPUT);
}

static void close_catalog(struct counter_catalog *catalog)
{
    if (catalog->vendor_state)
        cupti_host_close(api_of(catalog), catalog->vendor_state);
}

static void check_permission(struct counter_catalog *catalog)
{
    if (!cupti_installed_gpu(&catalog->sources)->refused)
        return;
    buffer_append_text(&catalog->refusal, "NVIDIA's driver lets only administrators read counters "
                                          "(ERR_NVGPUCTRPERM). " PROFILER_PRIVILEGE_REMEDY);
    for (size_t i = 0; i < catalog->counters.count; i++)
        catalog->counters.items[i].refused = true;
}

// Before 13.0, CUPTI describes a metric only under a name with a suffix.
static const char *describe(struct counter_catalog *catalog, uint32_t index)
{
    const struct counter *counter = &catalog->counters.items[index];
    char name[METRIC_NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", counter->name, counter->unlisted ? "" : usual_suffixes[counter->kind]);
    struct host_properties call = {.host = catalog->vendor_state, .name = name};
    return profiler_properties(api_of(catalog), &call) == PROFILER_SUCCESS ? call.description : NULL;
}

static bool has_suffix(const struct host_suffixes *call, const char *suffix)
{
    for (size_t i = 0; i < call->count; i++)
        if (strcmp(call->suffixes[i], suffix) == 0)
            return true;
    return false;
}

static void suggest_suffixes(const struct host_suffixes *call, const char *suffix, struct buffer *hint)
{
    struct nearest nearest = {.typed = suffix};
    for (size_t i = 0; i < call->count; i++)
        nearest_consider(&nearest, call->suffixes[i]);
    if (nearest.name)
        buffer_printf(hint, "Did you mean %s%s? ", call->name, nearest.name);
    buffer_printf(hint, "%s takes %s", call->name, usual_suffixes[call->type]);
    for (size_t i = 0, shown = 1; i < call->count && shown < SUFFIXES_SHOWN; i++) {
        const char *other = call->suffixes[i];
        if (strcmp(other, usual_suffixes[call->type]) != 0 &&
            (call->type == METRIC_THROUGHPUT || !strchr(other + 1, '.'))) {
            buffer_printf(hint, ", %s", other);
            shown++;
        }
    }
    buffer_append_text(hint, call->count > SUFFIXES_SHOWN ? " and longer suffixes." : ".");
}

static uint32_t choose(struct counter_catalog *catalog, const char *name, struct buffer *hint)
{
    char full[METRIC_NAME_SIZE];
    const char *suffix = metric_suffix(name);
    snprintf(full, sizeof full, "%.*s", (int)(suffix - name), name);
    uint32_t found = counter_find(catalog, full);
    if (found == COUNTER_NONE)
        return COUNTER_NONE;
    struct counter base = catalog->counters.items[found];
    struct host_suffixes call = {.host = catalog->vendor_state, .type = (int)base.kind, .name = base.name};
    if (profiler_suffixes(api_of(catalog), &call) != PROFILER_SUCCESS)
        return COUNTER_NONE;
    if (!*suffix)
        suffix = base.kind == METRIC_RATIO && has_suffix(&call, ".pct") ? ".pct" : usual_suffixes[base.kind];
    if (!has_suffix(&call, suffix)) {
        suggest_suffixes(&call, suffix, hint);
        return COUNTER_NONE;
    }
    snprintf(full, sizeof full, "%s%s", base.name, suffix);
    found = counter_find(catalog, full);
    if (found != COUNTER_NONE)
        return found;
    return counter_add(catalog,
                       (struct counter){.name = full, .group = base.group, .kind = base.kind, .unlisted = true});
}

static bool count_passes(struct counter_catalog *catalog, const uint32_t *counters, size_t count, size_t *passes)
{
    const char **names = allocate(count + 1, sizeof *names);
    if (!names)
        return false;
    for (size_t i = 0; i < count; i++)
        names[i] = catalog->counters.items[counters[i]].name;
    bool ok = cupti_count_passes(api_of(catalog), catalog->device, names, count, passes);
    free((void *)names);
    return ok;
}

static bool chip_has(const struct profiler_api *api, const char *chip, const char *name)
{
    void *host = cupti_host_open(api, chip);
    size_t size = (size_t)(metric_suffix(name) - name);
    bool found = false;
    for (int type = 0; host && !found && type < METRIC_TYPE_COUNT; type++) {
        struct host_base_metrics call = {.host = host, .type = type};
        profiler_base_metrics(api, &call);
        for (size_t i = 0; !found && i < call.count; i++)
            found = strncmp(call.names[i], name, size) == 0 && !call.names[i][size];
    }
    cupti_host_close(api, host);
    return found;
}

static void who_has(const struct counter_sources *sources, const char *name, struct buffer *devices)
{
    const struct profiler_api *api = strstr(name, "__") ? cupti_host_load(sources) : NULL;
    struct host_chips call = {0};
    if (api)
        profiler_chips(api, &call);
    for (size_t i = 0; api && i < call.count; i++)
        if (chip_has(api, call.chips[i], name))
            buffer_printf(devices, ", %s", call.chips[i]);
}

const struct counter_vendor nvidia_counters = {
    .collector = COLLECTOR_CUPTI,
    .sets = sets,
    .planner = "CUPTI",
    .claims = claims,
    .installed = installed,
    .open = open_catalog,
    .who_has = who_has,
    .choose = choose,
    .describe = describe,
    .count_passes = count_passes,
    .check_permission = check_permission,
    .close = close_catalog,
};
