#include "inject/vulkan/spirv.h"

#define MAGIC 0x07230203U
#define HEADER_WORDS 5

// As the SPIR-V specification numbers them.
enum {
    OP_NAME = 5,
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_CONSTANT = 43,
    OP_CONSTANT_COMPOSITE = 44,
    OP_SPEC_CONSTANT = 50,
    OP_SPEC_CONSTANT_COMPOSITE = 51,
    OP_FUNCTION = 54,
    OP_DECORATE = 71,
    OP_EXECUTION_MODE_ID = 331,
    MODEL_COMPUTE = 5,
    MODEL_RAY_GENERATION = 5313,
    MODE_LOCAL_SIZE = 17,
    MODE_LOCAL_SIZE_ID = 38,
    DECORATION_SPEC_ID = 1,
    DECORATION_BUILT_IN = 11,
    BUILT_IN_WORKGROUP_SIZE = 25,
};

struct instruction {
    uint32_t code;
    const uint32_t *operands;
    size_t operand_count;
};

static bool next_declaration(struct spirv *rest, struct instruction *instruction)
{
    size_t length = rest->count ? rest->words[0] >> 16 : 0;
    if (!length || length > rest->count || (rest->words[0] & 0xffff) == OP_FUNCTION)
        return false;
    *instruction = (struct instruction){rest->words[0] & 0xffff, rest->words + 1, length - 1};
    rest->words += length;
    rest->count -= length;
    return true;
}

// The operands of the first instruction that has at least `count` of them, and these two from position `at`.
static const uint32_t *find_pair(struct spirv rest, uint32_t code, size_t count, size_t at, uint32_t first,
                                 uint32_t second)
{
    for (struct instruction it; next_declaration(&rest, &it);)
        if (it.code == code && it.operand_count >= count && it.operands[at] == first && it.operands[at + 1] == second)
            return it.operands;
    return NULL;
}

// What follows a constant's type and id.
static const uint32_t *find_constant(struct spirv rest, uint32_t code, uint32_t id, size_t count)
{
    for (struct instruction it; next_declaration(&rest, &it);)
        if (it.code == code && it.operand_count >= 2 + count && it.operands[1] == id)
            return it.operands + 2;
    return NULL;
}

struct spirv spirv_kernel_declarations(struct spirv module)
{
    if (module.count < HEADER_WORDS || module.words[0] != MAGIC)
        return (struct spirv){NULL, 0};
    struct spirv all = {module.words + HEADER_WORDS, module.count - HEADER_WORDS}, rest = all;
    bool has_kernel = false;
    for (struct instruction it; next_declaration(&rest, &it);)
        has_kernel |= it.code == OP_ENTRY_POINT && it.operand_count &&
                      (it.operands[0] == MODEL_COMPUTE || it.operands[0] == MODEL_RAY_GENERATION);
    return (struct spirv){all.words, has_kernel ? all.count - rest.count : 0};
}

static uint32_t entry_point_id(struct spirv rest, uint32_t model, const char *name)
{
    size_t size = strlen(name) + 1;
    for (struct instruction it; next_declaration(&rest, &it);)
        if (it.code == OP_ENTRY_POINT && it.operand_count * 4 >= 8 + size && it.operands[0] == model &&
            memcmp(it.operands + 2, name, size) == 0)
            return it.operands[1];
    return 0;
}

const char *spirv_ray_generator_name(struct spirv declarations, const char *entry_point)
{
    uint32_t id = entry_point_id(declarations, MODEL_RAY_GENERATION, entry_point);
    for (struct instruction it; id && next_declaration(&declarations, &it);)
        if (it.code == OP_NAME && it.operand_count > 1 && it.operands[0] == id && *(const char *)(it.operands + 1) &&
            memchr(it.operands + 1, 0, (it.operand_count - 1) * sizeof *it.operands))
            return (const char *)(it.operands + 1);
    return entry_point;
}

static bool read_constant(struct spirv declarations, uint32_t id, const VkSpecializationInfo *given, uint32_t *value)
{
    const uint32_t *fixed = find_constant(declarations, OP_CONSTANT, id, 1);
    const uint32_t *initial = fixed ? fixed : find_constant(declarations, OP_SPEC_CONSTANT, id, 1);
    if (!initial)
        return false;
    *value = *initial;
    const uint32_t *number = find_pair(declarations, OP_DECORATE, 3, 0, id, DECORATION_SPEC_ID);
    for (uint32_t i = 0; number && given && i < given->mapEntryCount; i++) {
        const VkSpecializationMapEntry *entry = &given->pMapEntries[i];
        if (entry->constantID == number[2] && entry->size == sizeof *value &&
            entry->offset + entry->size <= given->dataSize)
            memcpy(value, (const char *)given->pData + entry->offset, sizeof *value);
    }
    return true;
}

bool spirv_local_size(struct spirv declarations, const char *entry_point, const VkSpecializationInfo *specialization,
                      uint32_t size[3])
{
    // A constant that is decorated as the size overrides the execution modes.
    const uint32_t *decorated =
        find_pair(declarations, OP_DECORATE, 3, 1, DECORATION_BUILT_IN, BUILT_IN_WORKGROUP_SIZE);
    const uint32_t *ids;
    if (decorated) {
        ids = find_constant(declarations, OP_SPEC_CONSTANT_COMPOSITE, decorated[0], 3);
        ids = ids ? ids : find_constant(declarations, OP_CONSTANT_COMPOSITE, decorated[0], 3);
    } else {
        uint32_t entry = entry_point_id(declarations, MODEL_COMPUTE, entry_point);
        const uint32_t *mode = find_pair(declarations, OP_EXECUTION_MODE, 5, 0, entry, MODE_LOCAL_SIZE);
        if (mode) {
            memcpy(size, mode + 2, 3 * sizeof *size);
            return true;
        }
        mode = find_pair(declarations, OP_EXECUTION_MODE_ID, 5, 0, entry, MODE_LOCAL_SIZE_ID);
        ids = mode ? mode + 2 : NULL;
    }
    for (size_t i = 0; i < 3; i++)
        if (!ids || !read_constant(declarations, ids[i], specialization, &size[i]))
            return false;
    return true;
}
