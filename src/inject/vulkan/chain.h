// The functions beneath us, for each instance and device. Every dispatchable handle begins with a pointer that it
// shares with the instance or device that owns it, and that pointer is the key.
#ifndef INJECT_VULKAN_CHAIN_H
#define INJECT_VULKAN_CHAIN_H

#include "inject/common/keep_errno.h"
#include "inject/core/recorder.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include "inject/vulkan/registry/newer.h"

// Calls through these are not recorded. What the layer below lacks is NULL.
struct functions {
#define COMMAND(name, type, task, ...) type (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
#define ALIAS(name, of, type, task, ...) COMMAND(name, type, task, __VA_ARGS__)
#include "inject/vulkan/registry/commands.def"
#include "schema/macros.h"
#undef COMMAND
#undef ALIAS
};

struct owner {
    const void *_Atomic key; // NULL while it awaits reuse; owners are never freed, so lookups need no lock
    struct owner *next;
    struct functions below;
    VkInstance instance;
    uint32_t api_version; // as the program asked
    bool is_zink;         // the instance is that of Mesa's OpenGL on Vulkan
    PFN_vkGetInstanceProcAddr find_in_instance;
    PFN_vkGetDeviceProcAddr find_in_device;
    struct vulkan_device *device; // NULL for an instance
};

extern INTERNAL struct owner *_Atomic vulkan_owners;

// Of an instance, physical device, device, queue or command buffer.
HOT struct owner *vulkan_owner(const void *handle)
{
    const void *key = *(const void *const *)handle;
    struct owner *owner = atomic_load_explicit(&vulkan_owners, memory_order_acquire);
    while (owner && atomic_load_explicit(&owner->key, memory_order_acquire) != key)
        owner = owner->next;
    return owner;
}

// An owner is reserved before its object is created, so that running out of memory leaves nothing to undo.
struct owner *vulkan_owner_reserve(void);
void vulkan_owner_publish(struct owner *owner, const void *handle);
void vulkan_owner_release(struct owner *owner);

// Lock order: a queue's, the collector's, the objects', the recorder's. The objects' is never held across a call below.
void vulkan_lock_collector(void);
void vulkan_unlock_collector(void);
void vulkan_lock_objects(void);
void vulkan_unlock_objects(void);
// Keeps a forked child from inheriting a held lock. Call once.
void vulkan_guard_forks(void);

#endif
