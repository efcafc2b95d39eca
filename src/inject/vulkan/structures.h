// Reading and changing pNext chains. A chain is the program's, and may lie in read-only memory.
#ifndef INJECT_VULKAN_STRUCTURES_H
#define INJECT_VULKAN_STRUCTURES_H

#include "inject/vulkan/chain.h"

// Owns copied structures. A zeroed one is empty.
struct chain_copies {
    struct structure_copy *newest;
};

const void *vulkan_structure(const void *chain, VkStructureType type);

// Copies the chain as far as the structure of this type, points `chain` at the copy, and returns that structure for
// changing. NULL, with nothing changed, if there is none or it cannot be copied.
void *vulkan_structure_to_change(const void **chain, VkStructureType type, struct chain_copies *copies);
void vulkan_chain_copies_free(struct chain_copies *copies);

// Adds each structure's type and, for those that describe pipelines, its values up to its first pointer or handle.
uint64_t vulkan_hash_chain(uint64_t hash, const void *chain);

#endif
