#include "inject/vulkan/stages.h"

#include "inject/vulkan/counters.h"
#include "inject/vulkan/structures.h"

#include <stdio.h>

static struct spirv declarations_of(const void *code, size_t size)
{
    return spirv_kernel_declarations((struct spirv){code, size / sizeof(uint32_t)});
}

uint64_t vulkan_module_created(VkDevice handle, const VkShaderModuleCreateInfo *info, VkShaderModule module)
{
    struct spirv declarations = declarations_of(info->pCode, info->codeSize);
    size_t size = declarations.count * sizeof *declarations.words;
    struct object object = {.owned = size ? malloc(size) : NULL,
                            .module.hash = hash_more(HASH_START, info->pCode, info->codeSize)};
    if (object.owned) {
        memcpy(object.owned, declarations.words, size);
        object.module.declaration_count = declarations.count;
    }
    vulkan_object_add(vulkan_device_of(handle), OBJECT_MODULE, module, &object);
    return object.module.hash;
}

// Other constants make another kernel.
static uint64_t hash_constants(uint64_t hash, const VkSpecializationInfo *given)
{
    for (uint32_t i = 0; given && i < given->mapEntryCount; i++) {
        const VkSpecializationMapEntry *entry = &given->pMapEntries[i];
        hash = hash_more(hash, &entry->constantID, sizeof entry->constantID);
        if (entry->size <= given->dataSize && entry->offset <= given->dataSize - entry->size)
            hash = hash_more(hash, (const char *)given->pData + entry->offset, entry->size);
    }
    return hash;
}

// A pipeline from a cache has only an identifier for its code, and one from a binary has nothing. Those are numbered.
static uint64_t hash_without_code(const VkPipelineShaderStageCreateInfo *info)
{
    static _Atomic uint64_t unknown_count;
    const VkPipelineShaderStageModuleIdentifierCreateInfoEXT *identifier =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT);
    if (identifier && identifier->identifierSize)
        return hash_more(HASH_START, identifier->pIdentifier, identifier->identifierSize);
    return hash_number(HASH_START, ++unknown_count);
}

struct stage vulkan_stage_of_pipeline(struct vulkan_device *device, const VkPipelineShaderStageCreateInfo *info)
{
    struct object module = vulkan_object(device, OBJECT_MODULE, info->module);
    // Newer programs give the code and its name with the stage, and make no module.
    const VkShaderModuleCreateInfo *code = vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    const VkDebugUtilsObjectNameInfoEXT *name =
        vulkan_structure(info->pNext, VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT);
    struct stage stage = {.hash = module.module.hash,
                          .entry_point = info->pName ? info->pName : "main",
                          .module_name = name ? vulkan_work_name(name->pObjectName) : module.name,
                          .declarations = {module.owned, module.module.declaration_count},
                          .constants = info->pSpecializationInfo};
    if (code && !info->module) {
        stage.declarations = declarations_of(code->pCode, code->codeSize);
        stage.hash = hash_more(HASH_START, code->pCode, code->codeSize);
    }
    stage.hash = hash_constants(stage.hash ? stage.hash : hash_without_code(info), stage.constants);
    return stage;
}

struct stage vulkan_stage_of_shader(const VkShaderCreateInfoEXT *info)
{
    struct stage stage = {.hash = hash_more(HASH_START, info->pCode, info->codeSize), .entry_point = "main"};
    if (info->codeType == VK_SHADER_CODE_TYPE_SPIRV_EXT) {
        stage.entry_point = info->pName;
        stage.declarations = declarations_of(info->pCode, info->codeSize);
        stage.constants = info->pSpecializationInfo;
        stage.hash = hash_constants(stage.hash, stage.constants);
    }
    return stage;
}

uint64_t vulkan_stage_identity(const struct stage *stage)
{
    return hash_text(stage->hash, stage->entry_point);
}

uint64_t vulkan_stages_identity(struct vulkan_device *device, uint32_t count,
                                const VkPipelineShaderStageCreateInfo *infos)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct stage stage = vulkan_stage_of_pipeline(device, &infos[i]);
        sum += vulkan_stage_identity(&stage);
    }
    return sum;
}

uint64_t vulkan_libraries_identity(struct vulkan_device *device, const VkPipelineLibraryCreateInfoKHR *libraries)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; libraries && i < libraries->libraryCount; i++)
        sum += vulkan_object(device, OBJECT_PIPELINE, libraries->pLibraries[i]).code.shaders;
    return sum;
}

uint64_t vulkan_hash_libraries(uint64_t hash, struct vulkan_device *device,
                               const VkPipelineLibraryCreateInfoKHR *libraries)
{
    for (uint32_t i = 0; libraries && i < libraries->libraryCount; i++)
        hash = hash_number(hash, vulkan_object(device, OBJECT_PIPELINE, libraries->pLibraries[i]).code.build);
    return hash;
}

uint32_t vulkan_hashed_name(const char *stem, uint64_t hash)
{
    size_t size = strlen(stem) + sizeof "#12345678";
    char *text = malloc(size);
    if (text)
        snprintf(text, size, "%s#%08x", stem, hash_digits(hash));
    uint32_t name = vulkan_work_name(text ? text : stem);
    free(text);
    return name;
}
