#include "analysis/occupancy.h"

#include <math.h>

// Far beyond any device. Keeps a damaged trace's sizes from overflowing.
#define SIZE_BOUND (INT64_C(1) << 24)
#define UNLIMITED INT64_MAX

static int64_t divide_up(int64_t number, int64_t step)
{
    return (number + step - 1) / step;
}

static int64_t round_up(int64_t number, int64_t step)
{
    return divide_up(number, step) * step;
}

static int64_t property(const struct device *device, const char *key, int64_t absent)
{
    int64_t value = args_integer(buffer_bytes(&device->properties), key, 0);
    return value > 0 && value < SIZE_BOUND ? value : absent;
}

// ---- NVIDIA

// From the table of compute capabilities in the CUDA programming guide. It stands in for what a trace does not say.
static const struct nvidia_generation {
    int major, minor, threads, blocks, shared_kib;
} nvidia_generations[] = {
    {5, 0, 2048, 32, 64},   {5, 2, 2048, 32, 96},   {5, 3, 2048, 32, 64},   {6, 0, 2048, 32, 64},
    {6, 1, 2048, 32, 96},   {6, 2, 2048, 32, 64},   {7, 0, 2048, 32, 96},   {7, 2, 2048, 32, 96},
    {7, 5, 1024, 16, 64},   {8, 0, 2048, 32, 164},  {8, 6, 1536, 16, 100},  {8, 7, 1536, 16, 164},
    {8, 9, 1536, 24, 100},  {9, 0, 2048, 32, 228},  {10, 0, 2048, 32, 228}, {10, 1, 1536, 24, 228},
    {10, 3, 2048, 32, 228}, {11, 0, 1536, 24, 228}, {12, 0, 1536, 24, 100}, {12, 1, 1536, 24, 100},
};

// A warp takes its registers, 256 at a time, from the one partition of the unit that it runs on.
static int64_t nvidia_fit_registers(const struct unit_model *unit, const struct block_demand *block, int64_t partitions)
{
    int64_t warps = divide_up(block->threads, unit->warp_size);
    int64_t per_warp = round_up(block->registers * unit->warp_size, 256);
    if (block->registers > (unit->major >= 7 ? 256 : 255) ||
        per_warp * round_up(warps, partitions) > unit->block_registers)
        return 0;
    return per_warp ? unit->registers / partitions / per_warp * partitions / warps : UNLIMITED;
}

static int64_t nvidia_reserved_shared_bytes(int64_t major)
{
    return major >= 8 ? 1024 : 0;
}

static int64_t nvidia_block_shared_bytes(const struct unit_model *unit, const struct block_demand *block)
{
    return round_up(block->shared_bytes + nvidia_reserved_shared_bytes(unit->major), unit->major >= 8 ? 128 : 256);
}

// A kernel that ran with more than 48 KiB had opted in to that, so the opt-in limit is the one that applies.
static int64_t nvidia_fit_shared_memory(const struct unit_model *unit, const struct block_demand *block)
{
    int64_t bytes = nvidia_block_shared_bytes(unit, block);
    if (bytes > unit->block_shared_bytes + nvidia_reserved_shared_bytes(unit->major))
        return 0;
    return bytes ? unit->shared_bytes / bytes : UNLIMITED;
}

// Shared memory and the cache divide one store, in a few ways. A wish is rounded up, and gives way to one block's need.
static int64_t nvidia_carveout_bytes(const struct unit_model *unit, const struct block_demand *block)
{
    static const int64_t steps_kib[] = {0, 8, 16, 32, 64, 100, 132, 164, 196};
    int64_t need = nvidia_block_shared_bytes(unit, block), used = block->placement.carveout_kib * 1024;
    if (used && used >= need)
        return used;
    if (!block->placement.carveout_wish || unit->major < 7)
        return unit->shared_bytes;
    int64_t wish = unit->shared_bytes * (block->placement.carveout_wish - 1) / 100;
    int64_t least = unit->major == 7 && unit->minor == 5 ? 32 * 1024 : 0;
    for (size_t i = 0; i < COUNT_OF(steps_kib); i++) {
        int64_t bytes = steps_kib[i] * 1024;
        if (bytes >= wish && bytes >= need && bytes >= least && bytes < unit->shared_bytes)
            return bytes;
    }
    return unit->shared_bytes;
}

static int64_t least_limit(const int64_t blocks[LIMIT_COUNT])
{
    int64_t least = UNLIMITED;
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        least = least_of(least, blocks[limit]);
    return least;
}

static void nvidia_fit(const struct unit_model *unit, const struct block_demand *block, int64_t blocks[LIMIT_COUNT])
{
    int64_t warps = divide_up(block->threads, unit->warp_size);
    blocks[LIMIT_WARPS] = block->threads > unit->block_threads ? 0 : unit->threads / unit->warp_size / warps;
    blocks[LIMIT_REGISTERS] = nvidia_fit_registers(unit, block, 4);
    // 6.0 has two partitions, yet refuses what its siblings with four could not run.
    if (unit->major == 6 && unit->minor == 0 && blocks[LIMIT_REGISTERS])
        blocks[LIMIT_REGISTERS] = nvidia_fit_registers(unit, block, 2);
    blocks[LIMIT_SHARED_MEMORY] = nvidia_fit_shared_memory(unit, block);
    blocks[LIMIT_BLOCKS] = unit->blocks;
    // Left to itself, the driver carves out just enough for the other limits. That is then no limit of its own.
    int64_t bytes = nvidia_block_shared_bytes(unit, block);
    int64_t carved = bytes ? nvidia_carveout_bytes(unit, block) / bytes : UNLIMITED;
    if (carved < least_limit(blocks))
        blocks[LIMIT_SHARED_MEMORY] = carved;
}

// PyTorch gives AMD's devices a compute capability too, and names no vendor.
static bool may_be_nvidia(const struct catalog *catalog, const struct device *device)
{
    struct bytes vendor = args_text(buffer_bytes(&device->properties), "vendor"),
                 name = catalog_bytes(catalog, device->name);
    if (vendor.size)
        return bytes_contain(vendor, "NVIDIA");
    return property(device, "warp_size", 32) == 32 && !bytes_contain(name, "AMD") && !bytes_contain(name, "Radeon");
}

static void nvidia_complete(struct unit_model *unit, const struct device *device)
{
    struct nvidia_generation known = {0};
    for (size_t i = 0; i < COUNT_OF(nvidia_generations); i++)
        if (nvidia_generations[i].major == unit->major && nvidia_generations[i].minor == unit->minor)
            known = nvidia_generations[i];
    unit->warp_size = 32;
    unit->threads = property(device, "max_threads_per_unit", known.threads);
    unit->blocks = property(device, "max_blocks_per_unit", known.blocks);
    unit->registers = property(device, "registers_per_unit", 65536);
    unit->shared_bytes = property(device, "shared_memory_per_unit", known.shared_kib * 1024);
    unit->block_threads = property(device, "max_threads_per_block", 1024);
    unit->block_registers = property(device, "registers_per_block", 65536);
    int64_t opt_in = unit->major >= 7 ? unit->shared_bytes - nvidia_reserved_shared_bytes(unit->major) : 48 * 1024;
    unit->block_shared_bytes = property(device, "shared_memory_per_block_optin", opt_in);
    if (unit->threads >= unit->warp_size && unit->blocks && unit->shared_bytes)
        unit->fit = nvidia_fit;
}

// ---- AMD's CDNA, as LLVM's AMDGPU guide and AMD's instruction set manuals give it

#define CDNA_SIMDS 4
#define CDNA_SCALAR_REGISTERS 800 // per SIMD
#define CDNA_BARRIERS 16

static const struct cdna_generation {
    int64_t target; // gfx_target_version
    int waves, lane_registers, register_step, lds_kib, lds_step;
} cdna_generations[] = {
    {90008, 10, 256, 4, 64, 512}, {90010, 8, 512, 8, 64, 512}, {90400, 8, 512, 8, 64, 512},
    {90401, 8, 512, 8, 64, 512},  {90402, 8, 512, 8, 64, 512}, {90500, 8, 512, 8, 160, 1280},
};

// The first generation has a file of its own for accumulation registers. Later ones have one file for both kinds.
static int64_t cdna_waves_per_simd(const struct unit_model *unit, const struct block_demand *block)
{
    int64_t lane_registers = unit->registers / CDNA_SIMDS / unit->warp_size;
    int64_t plain = block->registers * unit->register_scale, accumulating = block->other.accumulation;
    int64_t vector = lane_registers > 256 ? plain + accumulating : most_of(plain, accumulating);
    int64_t waves = lane_registers / round_up(vector ? vector : 1, unit->register_step);
    int64_t by_scalar = block->other.scalar ? CDNA_SCALAR_REGISTERS / block->other.scalar : waves;
    return least_of(waves, by_scalar);
}

// A block's waves spread over the unit's SIMDs. A block of one wave needs no barrier.
static void cdna_fit(const struct unit_model *unit, const struct block_demand *block, int64_t blocks[LIMIT_COUNT])
{
    int64_t waves = divide_up(block->threads, unit->warp_size);
    int64_t lds_bytes = round_up(block->shared_bytes, unit->shared_step);
    blocks[LIMIT_WARPS] = block->threads > unit->block_threads ? 0 : unit->threads / unit->warp_size / waves;
    blocks[LIMIT_REGISTERS] = cdna_waves_per_simd(unit, block) * CDNA_SIMDS / waves;
    blocks[LIMIT_SHARED_MEMORY] = lds_bytes ? unit->shared_bytes / lds_bytes : UNLIMITED;
    blocks[LIMIT_BLOCKS] = waves > 1 ? unit->blocks : UNLIMITED;
}

static void cdna_complete(struct unit_model *unit, const struct device *device)
{
    for (const struct cdna_generation *known = cdna_generations; known < cdna_generations + COUNT_OF(cdna_generations);
         known++) {
        if (known->target != property(device, "gfx_target_version", 0))
            continue;
        unit->fit = cdna_fit;
        unit->warp_size = 64;
        unit->threads = unit->warp_size * CDNA_SIMDS * known->waves;
        unit->blocks = CDNA_BARRIERS;
        unit->registers = unit->warp_size * CDNA_SIMDS * known->lane_registers;
        unit->shared_bytes = property(device, "shared_memory_per_unit", (int64_t)known->lds_kib * 1024);
        unit->block_threads = property(device, "max_threads_per_block", 1024);
        unit->register_step = known->register_step;
        unit->register_scale = property(device, "vgpr_count_scale", 1);
        unit->shared_step = known->lds_step;
    }
}

// ---- Any vendor

struct unit_model unit_model_of(const struct catalog *catalog, const struct device *device)
{
    struct unit_model unit = {.units = property(device, "compute_units", 0),
                              .warp_size = property(device, "warp_size", 0),
                              .major = property(device, "compute_major", 0),
                              .minor = property(device, "compute_minor", 0)};
    if (unit.major >= 5 && may_be_nvidia(catalog, device))
        nvidia_complete(&unit, device);
    else
        cdna_complete(&unit, device);
    return unit;
}

uint32_t occupancy_more_columns(const struct catalog *catalog)
{
    uint32_t columns = 0;
    for (size_t id = 1; id < catalog->devices.count; id++) {
        struct unit_model unit = unit_model_of(catalog, &catalog->devices.items[id]);
        columns |= unit.fit == cdna_fit ? COL_BIT(COL_ARGS) : unit.fit ? COL_BIT(COL_DETAIL) : 0;
    }
    return columns;
}

// Both are 0 where unknown.
static void read_sizes(const struct event *kernel, double *blocks, int64_t *threads)
{
    bool in_items = event_get(kernel, COL_FLAGS) & FLAG_GRID_IN_ITEMS;
    *blocks = 1;
    *threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t grid = event_get(kernel, (enum column)(COL_GRID_X + axis));
        int64_t block = event_get(kernel, (enum column)(COL_BLOCK_X + axis));
        grid = grid == VALUE_NULL && axis ? 1 : grid;
        block = block == VALUE_NULL && axis ? 1 : block;
        *threads = block > 0 && block < SIZE_BOUND && *threads * block < SIZE_BOUND ? *threads * block : 0;
        if (in_items)
            grid = grid > 0 && block > 0 ? (grid - 1) / block + 1 : 0;
        *blocks *= grid > 0 ? (double)grid : 0;
    }
}

static bool read_resources(const struct event *kernel, struct block_demand *block)
{
    int64_t fixed = event_get(kernel, COL_STATIC_SHARED), dynamic = event_get(kernel, COL_DYNAMIC_SHARED);
    if (fixed == VALUE_NULL && dynamic == VALUE_NULL)
        return false;
    fixed = fixed == VALUE_NULL ? 0 : fixed;
    dynamic = dynamic == VALUE_NULL ? 0 : dynamic;
    block->registers = event_get(kernel, COL_REGISTERS);
    if ((uint64_t)fixed >= SIZE_BOUND || (uint64_t)dynamic >= SIZE_BOUND || (uint64_t)block->registers >= SIZE_BOUND)
        return false;
    block->shared_bytes = fixed + dynamic;
    block->other = kernel_other_registers(kernel);
    block->placement = block_placement_of(event_get(kernel, COL_DETAIL));
    return true;
}

static const char *limiter_of(const int64_t blocks[LIMIT_COUNT], int64_t least)
{
    // By a bit for each limit.
    static const char *const names[1 << LIMIT_COUNT] = {
        NULL,
        "warps",
        "registers",
        "warps, registers",
        "shared memory",
        "warps, shared memory",
        "registers, shared memory",
        "warps, registers, shared memory",
        "blocks",
        "warps, blocks",
        "registers, blocks",
        "warps, registers, blocks",
        "shared memory, blocks",
        "warps, shared memory, blocks",
        "registers, shared memory, blocks",
        "warps, registers, shared memory, blocks",
    };
    unsigned limits = 0;
    for (int limit = 0; limit < LIMIT_COUNT; limit++)
        limits |= (unsigned)(blocks[limit] == least) << limit;
    return names[limits];
}

// A cluster's blocks must all be in one group of units, so some units may be left over. Gives the blocks that each unit
// then holds on average.
static double fit_clusters(const struct unit_model *unit, const struct block_placement *placement, int64_t blocks)
{
    if (unit->fit != nvidia_fit || placement->cluster_blocks < 2 || !unit->units)
        return (double)blocks;
    int64_t clusters = blocks * unit->units / placement->cluster_blocks;
    if (placement->active_clusters)
        clusters = least_of(clusters, placement->active_clusters);
    return (double)(clusters * placement->cluster_blocks) / (double)unit->units;
}

struct occupancy occupancy_of(const struct unit_model *unit, const struct event *kernel)
{
    struct occupancy result = {NAN, NAN, VALUE_NULL, NAN, NAN, NULL};
    struct block_demand block;
    double grid_blocks;
    read_sizes(kernel, &grid_blocks, &block.threads);
    if (grid_blocks > 0 && unit->units)
        result.blocks_per_unit = grid_blocks / (double)unit->units;
    if (!block.threads || !unit->warp_size)
        return result;
    double warps = (double)divide_up(block.threads, unit->warp_size);
    result.warps_per_unit = result.blocks_per_unit * warps;
    if (!unit->fit || !read_resources(kernel, &block))
        return result;

    int64_t blocks[LIMIT_COUNT];
    unit->fit(unit, &block, blocks);
    int64_t least = least_limit(blocks);
    double mean_blocks = fit_clusters(unit, &block.placement, least);
    result.resident_blocks = (int64_t)ceil(mean_blocks);
    result.limiter = mean_blocks < (double)least ? "clusters" : limiter_of(blocks, least);
    int64_t unit_warps = unit->threads / unit->warp_size;
    result.percent = 100 * mean_blocks * warps / (double)unit_warps;
    result.grid_percent = 100 * result.warps_per_unit / (double)unit_warps;
    if (result.grid_percent > result.percent)
        result.grid_percent = result.percent;
    return result;
}
