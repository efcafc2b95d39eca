// A Vulkan device's counters: the pipeline statistics of the core, which need no device to list or plan, and whatever
// its driver offers through VK_KHR_performance_query.
#include "counters/catalog.h"
#include "counters/vulkan_driver.h"
#include "spool/vulkan_counters.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define DEVICE "vulkan"
#define NAME_SIZE 288

// In the order of their bits.
static const struct {
    const char *name, *description;
} statistics[] = {
    {"input_assembly_vertices", "Vertices that draws read"},
    {"input_assembly_primitives", "Primitives that draws assembled"},
    {"vertex_shader_invocations", "Runs of a vertex shader"},
    {"geometry_shader_invocations", "Runs of a geometry shader"},
    {"geometry_shader_primitives", "Primitives that geometry shaders made"},
    {"clipping_invocations", "Primitives that reached clipping"},
    {"clipping_primitives", "Primitives that clipping passed on"},
    {"fragment_shader_invocations", "Runs of a fragment shader"},
    {"tessellation_control_shader_patches", "Patches that tessellation control shaders took"},
    {"tessellation_evaluation_shader_invocations", "Runs of a tessellation evaluation shader"},
    [STATISTIC_OF_COMPUTE] = {"compute_shader_invocations", "Runs of a compute shader, one for each work-item"},
};

static const struct counter_set sets[] = {
    {"compute", "compute_shader_invocations"},
    {"graphics", "input_assembly_vertices input_assembly_primitives vertex_shader_invocations clipping_primitives "
                 "fragment_shader_invocations"},
    {0},
};

// "vulkan" gives VULKAN_ANY_DEVICE.
static bool parse_device(const char *device, int64_t *number)
{
    const char *rest = device + strlen(DEVICE);
    *number = VULKAN_ANY_DEVICE;
    if (strncasecmp(device, DEVICE, strlen(DEVICE)) != 0)
        return false;
    size_t digits = *rest == ':' ? strspn(rest + 1, "0123456789") : 0;
    if (digits && digits < 10 && !rest[1 + digits])
        *number = strtol(rest + 1, NULL, 10);
    return !*rest || *number != VULKAN_ANY_DEVICE;
}

static bool claims(const char *device)
{
    int64_t number;
    return parse_device(device, &number) || !strcasecmp(device, "lavapipe") || !strcasecmp(device, "llvmpipe");
}

static const char *installed(const struct counter_sources *sources)
{
    (void)sources;
    return DEVICE;
}

// Drivers' names have spaces and commas, which separate names in our options and files. Some names come twice.
static void make_name(const struct counter_catalog *catalog, const char *given, char name[NAME_SIZE])
{
    size_t size = 0;
    for (; *given && size < NAME_SIZE - 16; given++) {
        if (isalnum((unsigned char)*given))
            name[size++] = *given;
        else if (size && name[size - 1] != '_')
            name[size++] = '_';
    }
    size -= size && name[size - 1] == '_';
    name[size] = 0;
    for (unsigned number = 2; !*name || counter_find(catalog, name) != COUNTER_NONE; number++)
        snprintf(name + size, NAME_SIZE - size, "_%u", number);
}

static bool add_offered(void *context, const struct vulkan_counter *offered)
{
    char name[NAME_SIZE];
    make_name(context, offered->name, name);
    struct buffer description = {0};
    buffer_printf(&description, *offered->unit ? "%s (%s)" : "%s", offered->description, offered->unit);
    struct counter counter = {.name = name,
                              .group = *offered->category ? offered->category : "performance",
                              .description = buffer_text(&description),
                              .kind = VULKAN_PERFORMANCE,
                              .event = offered->event};
    bool ok = counter_add(context, counter) != COUNTER_NONE;
    buffer_free(&description);
    return ok;
}

bool vulkan_catalog_of_statistics(struct counter_catalog *catalog)
{
    catalog->vendor = &vulkan_counters;
    catalog->device = DEVICE;
    for (size_t i = 0; i < COUNT_OF(statistics); i++) {
        struct counter counter = {.name = statistics[i].name,
                                  .group = "pipeline",
                                  .description = statistics[i].description,
                                  .kind = VULKAN_STATISTIC,
                                  .event = i};
        if (counter_add(catalog, counter) == COUNTER_NONE)
            return false;
    }
    return true;
}

static bool open_catalog(struct counter_catalog *catalog, const char *device)
{
    int64_t number;
    bool asks_driver = parse_device(device, &number);
    struct vulkan_driver *driver = NULL;
    bool ok = vulkan_catalog_of_statistics(catalog) && (!asks_driver || vulkan_driver_open(number, &driver));
    catalog->vendor_state = driver;
    if (number != VULKAN_ANY_DEVICE)
        catalog->device = counter_catalog_keep(catalog, device);
    return ok && (!driver || vulkan_driver_list(driver, add_offered, catalog));
}

static void close_catalog(struct counter_catalog *catalog)
{
    vulkan_driver_close(catalog->vendor_state);
}

// The driver's counters follow the statistics, in its own order.
static bool count_passes(struct counter_catalog *catalog, const uint32_t *counters, size_t count, size_t *passes)
{
    ARRAY(uint32_t) indices = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = counters[i] < COUNT_OF(statistics) || array_push(&indices, counters[i] - (uint32_t)COUNT_OF(statistics));
    ok = ok && (!indices.count || vulkan_driver_takes_at_once(catalog->vendor_state, indices.items, indices.count) ||
                fail("the driver cannot collect these counters in one pass."));
    array_free(&indices);
    if (passes)
        *passes = 1;
    return ok;
}

static void who_has(const struct counter_sources *sources, const char *name, struct buffer *devices)
{
    (void)sources;
    for (size_t i = 0; i < COUNT_OF(statistics); i++)
        if (strcmp(statistics[i].name, name) == 0)
            buffer_append_text(devices, ", " DEVICE);
}

const struct counter_vendor vulkan_counters = {
    .collector = COLLECTOR_VULKAN,
    .sets = sets,
    .planner = "The Vulkan driver",
    .batches_are_passes = true,
    .claims = claims,
    .installed = installed,
    .open = open_catalog,
    .who_has = who_has,
    .count_passes = count_passes,
    .close = close_catalog,
};
