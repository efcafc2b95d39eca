// An agent is a GPU or a CPU. Its device has the properties that every source gives, and then rocprof's own.
#include "import/rocprof/records.h"

// Rows give 0 for what does not apply.
static int64_t positive(struct bytes columns, const char *key)
{
    int64_t value = args_integer(columns, key, 0);
    return value > 0 ? value : VALUE_NULL;
}

static int64_t product(int64_t a, int64_t b)
{
    return a == VALUE_NULL || b == VALUE_NULL || __builtin_mul_overflow(a, b, &a) ? VALUE_NULL : a;
}

static void describe_gpu(struct import *import, uint32_t device, struct bytes columns)
{
    int64_t version = positive(columns, "gfx_target_version"), wave = positive(columns, "wave_front_size");
    int64_t lds_bytes = product(positive(columns, "lds_size_in_kb"), 1024);
    const struct arg properties[] = {
        arg_text("api", "hip"),
        arg_bytes("vendor", args_text(columns, "vendor_name")),
        arg_bytes("architecture", args_text(columns, "name")),
        arg_integer("compute_major", version > 0 ? version / 10000 : VALUE_NULL),
        arg_integer("compute_minor", version > 0 ? version / 100 % 100 : VALUE_NULL),
        arg_integer("compute_units", positive(columns, "cu_count")),
        arg_integer("clock_khz", product(positive(columns, "max_engine_clk_fcompute"), 1000)),
        arg_integer("memory_bytes", positive(columns, "local_mem_size")),
        arg_integer("warp_size", wave),
        arg_integer("max_threads_per_block", positive(columns, "workgroup_max_size")),
        arg_integer("max_threads_per_unit", product(positive(columns, "max_waves_per_cu"), wave)),
        arg_integer("shared_memory_per_block", lds_bytes),
        arg_integer("shared_memory_per_unit", lds_bytes),
    };
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        if (properties[i].type != ARG_TEXT || properties[i].text.size)
            import_property(import, device, properties[i]);
}

void rocprof_describe_agent(struct import *import, int64_t agent, struct bytes columns)
{
    uint32_t device = import_device(import, agent);
    if (!device)
        return;
    struct bytes type = args_text(columns, "agent_type"), name = args_text(columns, "product_name");
    import->catalog->devices.items[device].name = import_string(import, name.size ? name : args_text(columns, "name"));
    if (bytes_are(type, "GPU")) {
        import_property(import, device, arg_text("type", "gpu"));
        describe_gpu(import, device, columns);
    } else if (bytes_are(type, "CPU")) {
        import_property(import, device, arg_text("type", "cpu"));
        import_property(import, device, arg_integer("compute_units", positive(columns, "cu_count")));
        import_property(import, device,
                        arg_integer("clock_khz", product(positive(columns, "max_engine_clk_ccompute"), 1000)));
    }
    for (struct arg column; args_next(&columns, &column);)
        if (!bytes_are(column.key, "name"))
            import_property(import, device, column);
}

// The SDK before 1.3 gives half of a gfx950 kernel's registers, and a trace does not say which SDK made it. But the
// chip hands them out in eights, so a count that is none shows it.
void rocprof_judge_registers(struct import *import, int64_t agent, int64_t plain, int64_t accumulating)
{
    uint32_t device = plain % 8 == 4 && accumulating <= 0 ? import_device(import, agent) : 0;
    struct bytes properties = buffer_bytes(&import->catalog->devices.items[device].properties);
    if (device && args_integer(properties, "gfx_target_version", 0) == 90500)
        import_property(import, device, arg_integer("vgpr_count_scale", 2));
}

enum memory_kind rocprof_agent_memory(struct import *import, int64_t agent)
{
    uint32_t device = agent == VALUE_NULL ? 0 : import_device(import, agent);
    struct bytes type = args_text(buffer_bytes(&import->catalog->devices.items[device].properties), "type");
    if (bytes_are(type, "gpu"))
        return MEMORY_DEVICE;
    return bytes_are(type, "cpu") ? MEMORY_PINNED : MEMORY_UNKNOWN;
}
