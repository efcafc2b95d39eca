// Written by generate.py from the registry of Vulkan 1.4.341.
// What the layer reads, for headers that lack it. Include it after them.
// clang-format off

#ifndef VK_EXT_extended_dynamic_state3
#define VK_DYNAMIC_STATE_COLOR_BLEND_ENABLE_EXT ((VkDynamicState)1000455010)
#endif

#ifndef VK_EXT_graphics_pipeline_library
#define VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT ((VkStructureType)1000320002)
typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t flags;
} VkGraphicsPipelineLibraryCreateInfoEXT;
#define VK_GRAPHICS_PIPELINE_LIBRARY_VERTEX_INPUT_INTERFACE_BIT_EXT 1
#define VK_GRAPHICS_PIPELINE_LIBRARY_PRE_RASTERIZATION_SHADERS_BIT_EXT 2
#define VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_SHADER_BIT_EXT 4
#define VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_OUTPUT_INTERFACE_BIT_EXT 8
#endif

#ifndef VK_EXT_shader_module_identifier
#define VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT ((VkStructureType)1000462002)
typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t identifierSize;
    const uint8_t *pIdentifier;
} VkPipelineShaderStageModuleIdentifierCreateInfoEXT;
#endif

#ifndef VK_EXT_shader_object
#define VK_STRUCTURE_TYPE_SHADER_CREATE_INFO_EXT ((VkStructureType)1000482002)
typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t flags;
    VkShaderStageFlagBits stage;
    VkShaderStageFlags nextStage;
    int32_t codeType;
    size_t codeSize;
    const void *pCode;
    const char *pName;
    uint32_t setLayoutCount;
    const VkDescriptorSetLayout *pSetLayouts;
    uint32_t pushConstantRangeCount;
    const VkPushConstantRange *pPushConstantRanges;
    const VkSpecializationInfo *pSpecializationInfo;
} VkShaderCreateInfoEXT;
#define VK_OBJECT_TYPE_SHADER_EXT ((VkObjectType)1000482000)
#define VK_SHADER_CODE_TYPE_SPIRV_EXT 1
#endif

#ifndef VK_VERSION_1_4
#define VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO ((VkStructureType)1000470006)
typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint64_t usage;
} VkBufferUsageFlags2CreateInfo;
#define VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO ((VkStructureType)1000470005)
typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint64_t flags;
} VkPipelineCreateFlags2CreateInfo;
#endif
