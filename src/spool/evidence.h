// Tells from the libraries that a process has loaded which GPU APIs it uses, and why one of them is not recorded.
// A process judges itself in the preloaded library. The launcher judges, through /proc, those that lack it.
//
// Many programs link a loader and never call it. So the evidence is a driver, which a loader opens only when asked.
#ifndef SPOOL_EVIDENCE_H
#define SPOOL_EVIDENCE_H

#include "spool/notice.h"

#define PRELOAD_LIBRARY "libgpuline-preload.so"

enum library_role {
    ROLE_PRELOAD,
    ROLE_RECORDER,
    ROLE_CUDA_DRIVER,
    ROLE_HIP,
    ROLE_ROCM_REGISTER,
    ROLE_OPENCL_LOADER,
    ROLE_OPENCL_DRIVER,
    ROLE_VULKAN_LOADER,
    ROLE_VULKAN_DRIVER,
    ROLE_OPENGL_LOADER,
    ROLE_OPENGL_DISPATCH, // libglvnd's, which then needs a vendor's library too
    ROLE_MESA_VENDOR,
    ROLE_MESA_DRIVER,
    ROLE_NVIDIA_GRAPHICS, // one driver for OpenGL and Vulkan
    ROLE_LEVEL_ZERO_LOADER,
    ROLE_LEVEL_ZERO_DRIVER,
    ROLE_DEVICE_LISTER, // loads Level Zero only to ask what there is
    ROLE_COUNT
};

enum vulkan_stage {
    VULKAN_UNKNOWN, // seen from outside
    VULKAN_UNTOUCHED,
    VULKAN_HAS_DRIVERS,
    VULKAN_HAS_INSTANCE,
};

struct evidence {
    char library[ROLE_COUNT][NOTICE_NAME_SIZE]; // the first of each role; empty for none
    uint32_t covered;                           // a bit for each API that a back end has taken on
    enum vulkan_stage vulkan_stage;
    bool bypasses_vulkan_loader; // something else asked a driver for its entry point
    // The process's environment. NULL for a variable that is not set.
    const char *(*variable)(const char *name, const void *context);
    const void *context;
};

// ROLE_COUNT for none.
enum library_role evidence_role_of(const char *path);
void evidence_add_library(struct evidence *evidence, const char *path);

static inline bool evidence_has(const struct evidence *evidence, enum library_role role)
{
    return evidence->library[role][0] != 0;
}

// The cause is ABSENCE_NONE if the API is recorded or not in use. The process's name and numbers are left to fill in.
struct notice evidence_judge(const struct evidence *evidence, enum gpu_api api);

#endif
