// The tests give this the name of one vendor's library or another.
int empty_library;

#ifdef AS_VULKAN_DRIVER
__attribute__((visibility("default"))) void vk_icdGetInstanceProcAddr(void)
{
}
#endif
