// A device's number is its agent's id, so that it reads back the same. Copies need an agent for the host too.
#include "export/rocprof/rocprof.h"

#define KEY_SIZE_MAX 32

static const char header[] =
    "Node_Id,Logical_Node_Id,Agent_Type,Cpu_Cores_Count,Simd_Count,Cpu_Core_Id_Base,Simd_Id_Base,Max_Waves_Per_Simd,"
    "Lds_Size_In_Kb,Gds_Size_In_Kb,Num_Gws,Wave_Front_Size,Num_Xcc,Cu_Count,Array_Count,Num_Shader_Banks,"
    "Simd_Arrays_Per_Engine,Cu_Per_Simd_Array,Simd_Per_Cu,Max_Slots_Scratch_Cu,Gfx_Target_Version,Vendor_Id,Device_Id,"
    "Location_Id,Domain,Drm_Render_Minor,Num_Sdma_Engines,Num_Sdma_Xgmi_Engines,Num_Sdma_Queues_Per_Engine,"
    "Num_Cp_Queues,Max_Engine_Clk_Ccompute,Max_Engine_Clk_Fcompute,Sdma_Fw_Version,Fw_Version,Capability,"
    "Cu_Per_Engine,Max_Waves_Per_Cu,Family_Id,Workgroup_Max_Size,Grid_Max_Size,Local_Mem_Size,Hive_Id,Gpu_Id,"
    "Workgroup_Max_Dim_X,Workgroup_Max_Dim_Y,Workgroup_Max_Dim_Z,Grid_Max_Dim_X,Grid_Max_Dim_Y,Grid_Max_Dim_Z,Name,"
    "Vendor_Name,Product_Name,Model_Name";

// For a device that lacks rocprof's own properties, which are the columns' names in lower case.
static const struct {
    const char *column, *property;
    int64_t divisor;
} stand_ins[] = {
    {"cu_count", "compute_units", 1},
    {"wave_front_size", "warp_size", 1},
    {"lds_size_in_kb", "shared_memory_per_block", 1024},
    {"max_engine_clk_fcompute", "clock_khz", 1000},
    {"workgroup_max_size", "max_threads_per_block", 1},
    {"local_mem_size", "memory_bytes", 1},
};

static bool is_host(const struct device *device)
{
    return bytes_are(args_text(buffer_bytes(&device->properties), "agent_type"), "CPU");
}

bool rocprof_number_agents(struct rocprof *rocprof)
{
    struct map taken = {0};
    bool ok = array_cover(&rocprof->agents, rocprof->catalog->devices.count);
    for (size_t id = 1; ok && id < rocprof->catalog->devices.count; id++) {
        const struct device *device = &rocprof->catalog->devices.items[id];
        int64_t agent = device->number >= 0 && device->number <= UINT32_MAX ? device->number : 0;
        while (map_find(&taken, device->rank, agent))
            agent++;
        rocprof->agents.items[id] = agent;
        rocprof->spare_agent = most_of(rocprof->spare_agent, agent + 1);
        ok = map_slot(&taken, device->rank, agent) != NULL;
        if (ok && is_host(device) && !map_find(&rocprof->host_agents, device->rank, 0)) {
            int64_t *host = map_slot(&rocprof->host_agents, device->rank, 0);
            ok = host != NULL;
            if (ok)
                *host = agent;
        }
    }
    map_free(&taken);
    return ok;
}

int64_t rocprof_host_agent(const struct rocprof *rocprof, uint32_t process)
{
    const int64_t *host = map_find(&rocprof->host_agents, rocprof->catalog->processes.items[process].rank, 0);
    return host ? *host : rocprof->spare_agent;
}

static struct bytes either(struct bytes first, struct bytes second)
{
    return first.size ? first : second;
}

// A number beyond 63 bits is kept as text.
static void put_numeric(struct rocprof *rocprof, struct bytes properties, const char *key)
{
    struct bytes digits = args_text(properties, key);
    uint64_t large = 0;
    for (size_t i = 0; i < digits.size; i++)
        large = large * 10 + (uint8_t)(digits.data[i] - '0');
    int64_t value = args_integer(properties, key, digits.size >= 19 ? (int64_t)large : VALUE_NULL);
    for (size_t i = 0; value == VALUE_NULL && i < COUNT_OF(stand_ins); i++)
        if (strcmp(stand_ins[i].column, key) == 0)
            value = args_integer(properties, stand_ins[i].property, 0) / stand_ins[i].divisor;
    rocprof_put_number(rocprof, value);
}

static void write_agent(struct rocprof *rocprof, int64_t agent, const char *type, struct bytes name,
                        struct bytes properties)
{
    rocprof_put_number(rocprof, args_integer(properties, "node_id", agent));
    rocprof_put_number(rocprof, agent);
    rocprof_put_text(rocprof, either(args_text(properties, "agent_type"), bytes_of(type)));
    for (const char *column = strstr(header, "Cpu_Cores_Count"); strncmp(column, "Name,", 5) != 0; column++) {
        char key[KEY_SIZE_MAX] = "";
        for (size_t i = 0; *column != ','; i++, column++)
            key[i] = (char)(*column == '_' ? '_' : *column | 0x20);
        put_numeric(rocprof, properties, key);
    }
    rocprof_put_text(rocprof, either(args_text(properties, "architecture"), name));
    rocprof_put_text(rocprof, either(args_text(properties, "vendor_name"), args_text(properties, "vendor")));
    rocprof_put_text(rocprof, name);
    rocprof_put_text(rocprof, args_text(properties, "model_name"));
    rocprof_end_line(rocprof);
}

void rocprof_write_agents(struct rocprof *rocprof, uint32_t process)
{
    const struct catalog *catalog = rocprof->catalog;
    rocprof_put_header(rocprof, header);
    for (size_t id = 1; id < catalog->devices.count; id++) {
        const struct device *device = &catalog->devices.items[id];
        if (device->rank == catalog->processes.items[process].rank || device->rank == VALUE_NULL)
            write_agent(rocprof, rocprof->agents.items[id], "GPU", catalog_bytes(catalog, device->name),
                        buffer_bytes(&device->properties));
    }
    if (rocprof_host_agent(rocprof, process) == rocprof->spare_agent)
        write_agent(rocprof, rocprof->spare_agent, "CPU", bytes_of("CPU"), bytes_of(""));
}
