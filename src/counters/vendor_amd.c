// AMD's counters, from a definitions file.
#include "counters/catalog.h"
#include "counters/definitions.h"
#include "counters/products.h"
#include "vendor/rocm_installations.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define DEFINITIONS_IN_ROCM "/share/rocprofiler-sdk/counter_defs.yaml"
#define TOPOLOGY_FILES "/sys/class/kfd/kfd/topology/nodes/*/properties"
#define VERSION_KEY "gfx_target_version "
// No block has fewer.
#define SLOTS_OF_OTHER_BLOCKS 2

// Product names, then PCI device ids.
static const struct product products[] = {
    {"gfx900", "MI25 Vega10 Vega56 Vega64 6860 6861 6863 6864 686C 687F"},
    {"gfx906", "MI50 MI60 Vega20 RadeonVII RadeonProVII 66A0 66A1 66AF"},
    {"gfx908", "MI100 Arcturus 7388 738C 738E"},
    {"gfx90a", "MI200 MI210 MI250 MI250X Aldebaran 7408 740C 740F 7410"},
    {"gfx942", "MI300 MI300A MI300X MI308X MI325 MI325X 74A0 74A1 74A2 74A5 74A9 74B5 74B6 74B9 74BD"},
    {"gfx950", "MI350 MI350X MI355 MI355X 75A0 75A3 75B0 75B3"},
    {"gfx1010", "RX5600 RX5600XT RX5700 RX5700XT Navi10 731F"},
    {"gfx1030", "RX6800 RX6800XT RX6900 RX6900XT RX6950 RX6950XT W6800 V620 Navi21 73A1 73A3 73A5 73AF 73BF"},
    {"gfx1031", "RX6700 RX6700XT RX6750 RX6750XT Navi22 73DF"},
    {"gfx1032", "RX6600 RX6600XT RX6650 RX6650XT W6600 Navi23 73E3 73EF 73FF"},
    {"gfx1100", "RX7900 RX7900XT RX7900XTX 7900XT 7900XTX W7800 W7900 Navi31 7448 744C 745E"},
    {"gfx1101", "RX7700 RX7700XT RX7800 RX7800XT W7700 V710 Navi32 7470 747E"},
    {"gfx1102", "RX7600 RX7600XT W7500 W7600 Navi33 7480"},
    {"gfx1200", "RX9060 RX9060XT Navi44 7590"},
    {"gfx1201", "RX9070 RX9070XT R9700 Navi48 7550 7551"},
};

// As aqlprofile, which programs the hardware, has them.
static const struct counter_block blocks[] = {
    {"SQ", 8},   {"SQG", 8},  {"SPI", 6},  {"TCC", 4}, {"TCP", 4}, {"TCA", 4},  {"GDS", 4}, {"GL1A", 4},
    {"GL1C", 4}, {"GL2A", 4}, {"GL2C", 4}, {"TA", 2},  {"TD", 2},  {"GRBM", 2}, {"CPC", 2}, {"CPF", 2},
};

static const struct counter_set sets[] = {
    {"memory", "FETCH_SIZE WRITE_SIZE L2CacheHit TCC_HIT_sum TCC_MISS_sum MemUnitBusy MemUnitStalled LDSBankConflict "
               "GL2C_HIT_sum GL2C_MISS_sum"},
    {"compute", "GPUBusy GPU_UTIL VALUBusy SALUBusy VALUUtilization MfmaUtil SQ_INSTS_VALU SQ_INSTS_SALU"},
    {"occupancy", "SQ_WAVES OccupancyPercent MeanOccupancyPerCU MeanOccupancyPerActiveCU"},
    {0},
};

static const char *architecture_of_product(const char *device)
{
    const char *colon = strrchr(device, ':'), *id = colon ? colon + 1 : device;
    return product_chip(products, COUNT_OF(products), strncasecmp(id, "0x", 2) == 0 ? id + 2 : device);
}

static bool claims(const char *device)
{
    return strncasecmp(device, "gfx", 3) == 0 || architecture_of_product(device);
}

// 0 for a node that is a CPU.
static unsigned long target_version(const char *properties)
{
    FILE *file = fopen(properties, "re");
    unsigned long version = 0;
    for (char line[128]; file && !version && fgets(line, sizeof line, file);)
        if (strncmp(line, VERSION_KEY, strlen(VERSION_KEY)) == 0)
            version = strtoul(line + strlen(VERSION_KEY), NULL, 10);
    if (file)
        fclose(file);
    return version;
}

static const char *installed(const struct counter_sources *sources)
{
    static char name[48];
    (void)sources;
    glob_t nodes = {0};
    unsigned long version = 0;
    if (glob(TOPOLOGY_FILES, 0, NULL, &nodes) == 0)
        for (size_t i = 0; !version && i < nodes.gl_pathc; i++)
            version = target_version(nodes.gl_pathv[i]);
    globfree(&nodes);
    snprintf(name, sizeof name, "gfx%lu%lx%lx", version / 10000, version / 100 % 100, version % 100);
    return version ? name : NULL;
}

static bool is_in(const char *folder, const char *file, char path[PATH_MAX])
{
    return folder && snprintf(path, PATH_MAX, "%s%s", folder, file) < PATH_MAX && access(path, F_OK) == 0;
}

static bool is_with_sdk(const char *sdk, char path[PATH_MAX])
{
    const char *slash = sdk ? strrchr(sdk, '/') : NULL;
    char root[PATH_MAX];
    return slash && snprintf(root, sizeof root, "%.*s/..", (int)(slash - sdk), sdk) < PATH_MAX &&
           is_in(root, DEFINITIONS_IN_ROCM, path);
}

static bool is_above(const char *library_folder, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", library_folder);
    return is_in(dirname(folder), DEFINITIONS_IN_ROCM, path);
}

static const char *find_definitions(const struct counter_sources *sources, char path[PATH_MAX])
{
    if (sources->definitions)
        return sources->definitions;
    bool found = is_in(getenv("ROCPROFILER_METRICS_PATH"), "/counter_defs.yaml", path) ||
                 is_with_sdk(getenv(ROCM_SDK_VARIABLE), path) || is_with_sdk(getenv(ROCM_CHOICE_VARIABLE), path) ||
                 rocm_find(is_above, path);
    if (!found)
        error_set("AMD's counters come from ROCm's counter_defs.yaml, and none was found. Give one with --definitions "
                  "FILE, or set ROCM_PATH to a ROCm with rocprofiler-sdk.");
    return found ? path : NULL;
}

static uint32_t block_named(struct counter_catalog *catalog, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (strcasecmp(blocks[i].name, name) == 0)
            return counter_block(catalog, blocks[i].name, blocks[i].slots);
    return counter_block(catalog, name, SLOTS_OF_OTHER_BLOCKS);
}

struct search {
    struct counter_catalog *catalog;
    const char *name;
    struct strings architectures;
};

static void list_architectures(const struct search *search, struct buffer *out)
{
    for (size_t id = 1; id < strings_count(&search->architectures); id++)
        buffer_printf(out, ", %s", strings_text(&search->architectures, (int64_t)id));
}

static bool add_definition(void *context, const struct counter_definition *definition)
{
    struct search *search = context;
    struct counter_catalog *catalog = search->catalog;
    strings_intern(&search->architectures, bytes_of(definition->architecture));
    if (strcasecmp(definition->architecture, search->name) != 0)
        return true;
    catalog->device = counter_catalog_keep(catalog, definition->architecture);
    struct counter counter = {
        .name = definition->name,
        .group = definition->block ? definition->block : "derived",
        .description = definition->description,
        .expression = definition->expression,
        .block = definition->block ? block_named(catalog, definition->block) : 0,
        .event = definition->event,
    };
    return counter.block != COUNTER_NONE && counter_add(catalog, counter) != COUNTER_NONE;
}

static bool open_catalog(struct counter_catalog *catalog, const char *device)
{
    char room[PATH_MAX], bare[64];
    // A target id has features after the architecture: gfx90a:xnack-.
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(device, ":"), device);
    const char *path = find_definitions(&catalog->sources, room), *architecture = architecture_of_product(device);
    struct search search = {.catalog = catalog, .name = architecture ? architecture : bare};
    bool ok = path && definitions_read(path, add_definition, &search);
    if (ok && !catalog->counters.count) {
        struct buffer known = {0};
        list_architectures(&search, &known);
        ok = fail("%s has no counters for the device '%s'. Choose among its architectures%s.", path,
                  architecture ? architecture : device, buffer_text(&known));
        buffer_free(&known);
    }
    strings_free(&search.architectures);
    return ok;
}

static bool note_holder(void *context, const struct counter_definition *definition)
{
    struct search *search = context;
    if (strcmp(definition->name, search->name) == 0)
        strings_intern(&search->architectures, bytes_of(definition->architecture));
    return true;
}

static void who_has(const struct counter_sources *sources, const char *name, struct buffer *devices)
{
    char room[PATH_MAX];
    const char *path = find_definitions(sources, room);
    struct search search = {.name = name};
    if (path && definitions_read(path, note_holder, &search))
        list_architectures(&search, devices);
    strings_free(&search.architectures);
}

const struct counter_vendor amd_counters = {
    .collector = COLLECTOR_ROCM,
    .sets = sets,
    .has_device_properties = true,
    .claims = claims,
    .installed = installed,
    .open = open_catalog,
    .who_has = who_has,
};
