#include "inject/rocm/agents.h"

#include "dialect/device_address.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PROPERTIES_MAX 96
#define LARGE_NUMBERS_MAX 3 // only so many fields have 64 bits
#define GFX950 90500
// The SDK learnt that chip's registers at some time between these versions.
#define GFX950_MAY_BE_KNOWN 10300
#define GFX950_IS_KNOWN 10302

static struct rocm_agent *agents;
static size_t agent_count;

struct properties {
    struct arg items[PROPERTIES_MAX];
    size_t count;
    char digits[LARGE_NUMBERS_MAX][24];
    size_t large_count;
    char pci_address[PCI_ADDRESS_SIZE];
};

// A number beyond 63 bits is kept as text.
static void add_number(struct properties *properties, const char *key, uint64_t number)
{
    struct arg *property = &properties->items[properties->count++];
    *property = arg_integer(key, (int64_t)number);
    if (number <= INT64_MAX || properties->large_count == LARGE_NUMBERS_MAX)
        return;
    char *digits = properties->digits[properties->large_count++];
    snprintf(digits, sizeof *properties->digits, "%" PRIu64, number);
    *property = arg_text(key, digits);
}

// The SDK gives 0 for what does not apply.
static void add_known(struct properties *properties, const char *key, uint64_t number)
{
    if (number && number <= INT64_MAX)
        add_number(properties, key, number);
}

static void add_text(struct properties *properties, const char *key, const char *text)
{
    properties->items[properties->count++] = arg_text(key, text);
}

static enum register_counts register_counts(const struct rocp_agent *agent)
{
    if (agent->gfx_target_version != GFX950 || rocm_sdk.version >= GFX950_IS_KNOWN)
        return REGISTERS_ARE_RIGHT;
    return rocm_sdk.version < GFX950_MAY_BE_KNOWN ? REGISTERS_ARE_HALVED : REGISTERS_MAY_BE_HALVED;
}

static void describe_gpu(struct properties *properties, const struct rocp_agent *agent)
{
    add_text(properties, "api", "hip");
    add_text(properties, "vendor", agent->vendor_name);
    add_text(properties, "architecture", agent->name);
    add_number(properties, "compute_major", agent->gfx_target_version / 10000);
    add_number(properties, "compute_minor", agent->gfx_target_version / 100 % 100);
    add_known(properties, "memory_bytes", agent->local_mem_size);
    add_known(properties, "warp_size", agent->wave_front_size);
    add_known(properties, "max_threads_per_block", agent->workgroup_max_size);
    add_known(properties, "max_threads_per_unit", (uint64_t)agent->max_waves_per_cu * agent->wave_front_size);
    add_known(properties, "shared_memory_per_block", (uint64_t)agent->lds_size_in_kb * 1024);
    add_known(properties, "shared_memory_per_unit", (uint64_t)agent->lds_size_in_kb * 1024);
    if (register_counts(agent) == REGISTERS_ARE_HALVED)
        add_number(properties, "vgpr_count_scale", 2);
    uint32_t location = agent->location_id;
    pci_address_write(properties->pci_address, agent->domain, location >> 8, location >> 3 & 0x1f, location & 7);
    if (*properties->pci_address)
        add_text(properties, PROPERTY_PCI_ADDRESS, properties->pci_address);
}

static void add_columns(struct properties *properties, const struct rocp_agent *agent)
{
    static const char *const limits[2][3] = {{"workgroup_max_dim_x", "workgroup_max_dim_y", "workgroup_max_dim_z"},
                                             {"grid_max_dim_x", "grid_max_dim_y", "grid_max_dim_z"}};
#define ADD_FIELD(name) add_number(properties, #name, (uint64_t)agent->name);
    ROCP_AGENT_NUMBERS(ADD_FIELD)
    for (int axis = 0; axis < 6; axis++)
        add_number(properties, limits[axis / 3][axis % 3],
                   (axis < 3 ? agent->workgroup_max_dim : agent->grid_max_dim)[axis % 3]);
    add_text(properties, "vendor_name", agent->vendor_name);
    add_text(properties, "product_name", agent->product_name);
    add_text(properties, "model_name", agent->model_name);
}

static struct rocm_agent define_agent(const struct rocp_agent *agent, int64_t offset_ns)
{
    struct properties properties = {0};
    bool is_gpu = agent->type == ROCP_AGENT_TYPE_GPU, is_cpu = agent->type == ROCP_AGENT_TYPE_CPU;
    add_text(&properties, "type", is_gpu ? "gpu" : is_cpu ? "cpu" : "other");
    add_known(&properties, "compute_units", agent->cu_count);
    add_known(&properties, "clock_khz",
              (uint64_t)(is_gpu ? agent->max_engine_clk_fcompute : agent->max_engine_clk_ccompute) * 1000);
    if (is_gpu)
        describe_gpu(&properties, agent);
    add_text(&properties, "agent_type", is_gpu ? "GPU" : is_cpu ? "CPU" : "UNK");
    add_columns(&properties, agent);
    properties.items[properties.count++] = arg_integer("rocprof_clock_offset_ns", offset_ns);

    char identity[64];
    snprintf(identity, sizeof identity, "rocm:%" PRIu32 ":%" PRIu64, agent->node_id, agent->gpu_id);
    const char *name = agent->product_name && *agent->product_name ? agent->product_name : agent->name;
    uint32_t device = recorder_device(identity, agent->logical_node_id, name, properties.items, properties.count);
    return (struct rocm_agent){agent->id, agent->logical_node_id, device, is_gpu, register_counts(agent), *agent};
}

static int receive_agents(uint32_t version, const void **given, size_t count, void *unused)
{
    (void)version, (void)unused;
    int64_t offset_ns = rocm_clock_offset_ns();
    agents = calloc(count + 1, sizeof *agents);
    for (size_t i = 0; agents && i < count; i++)
        if (((const struct rocp_agent *)given[i])->size >= sizeof(struct rocp_agent))
            agents[agent_count++] = define_agent(given[i], offset_ns);
    return ROCP_STATUS_SUCCESS;
}

bool rocm_agents_describe(void)
{
    return rocm_sdk_agrees(
        rocm_sdk.query_available_agents(ROCP_AGENT_INFO_VERSION_0, receive_agents, sizeof(struct rocp_agent), NULL),
        "list its devices");
}

const struct rocm_agent *rocm_agent(rocp_id id)
{
    for (size_t i = 0; i < agent_count; i++)
        if (agents[i].id == id)
            return &agents[i];
    return NULL;
}
