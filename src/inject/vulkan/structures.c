#include "inject/vulkan/structures.h"

#include "inject/vulkan/hash.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// The smallest page, and over ten times the largest structure that can be in a chain that we copy.
#define PAGE_BYTES 4096U

struct structure_copy {
    struct structure_copy *older;
    _Alignas(max_align_t) char bytes[];
};

static const struct shape {
    int32_t type;
    uint16_t size, plain_bytes;
} shapes[] = {
#define STRUCTURE(type, size, plain_bytes, name) {type, size, plain_bytes},
#include "inject/vulkan/registry/structures.def"
};

static int compare_types(const void *type, const void *shape)
{
    int32_t wanted = *(const int32_t *)type, found = ((const struct shape *)shape)->type;
    return (wanted > found) - (wanted < found);
}

// All zeros for a structure that is not known.
static struct shape shape_of(int32_t type)
{
    if (type == VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
        return (struct shape){type, sizeof(VkLayerDeviceCreateInfo), 0};
    const struct shape *found = bsearch(&type, shapes, COUNT_OF(shapes), sizeof *shapes, compare_types);
    return found ? *found : (struct shape){0};
}

const void *vulkan_structure(const void *chain, VkStructureType type)
{
    const VkBaseInStructure *structure = chain;
    while (structure && structure->sType != type)
        structure = structure->pNext;
    return structure;
}

// For a structure newer than our tables. Copying too much does no harm, and the kernel stops at an unmapped page.
static bool copy_generously(void *to, const void *from)
{
    size_t in_first_page = PAGE_BYTES - (uintptr_t)from % PAGE_BYTES;
    struct iovec target = {to, PAGE_BYTES};
    struct iovec pages[] = {{(void *)from, in_first_page}, {(char *)from + in_first_page, PAGE_BYTES - in_first_page}};
    return syscall(SYS_process_vm_readv, (long)getpid(), &target, 1L, pages, 2L, 0L) >= (long)in_first_page;
}

static VkBaseInStructure *copy_structure(const VkBaseInStructure *original, struct chain_copies *copies)
{
    size_t size = shape_of(original->sType).size;
    struct structure_copy *copy = calloc(1, sizeof *copy + (size ? size : PAGE_BYTES));
    if (!copy)
        return NULL;
    copy->older = copies->newest;
    copies->newest = copy;
    if (size)
        memcpy(copy->bytes, original, size);
    return size || copy_generously(copy->bytes, original) ? (VkBaseInStructure *)copy->bytes : NULL;
}

void *vulkan_structure_to_change(const void **chain, VkStructureType type, struct chain_copies *copies)
{
    VkBaseInStructure head = {.pNext = *chain};
    for (VkBaseInStructure *last = &head, *copy; last->pNext; last = copy) {
        last->pNext = copy = copy_structure(last->pNext, copies);
        if (!copy)
            return NULL;
        if (copy->sType == type) {
            *chain = head.pNext;
            return copy;
        }
    }
    return NULL;
}

void vulkan_chain_copies_free(struct chain_copies *copies)
{
    for (struct structure_copy *copy = copies->newest, *older; copy; copy = older) {
        older = copy->older;
        free(copy);
    }
}

uint64_t vulkan_hash_chain(uint64_t hash, const void *chain)
{
    for (const VkBaseInStructure *structure = chain; structure; structure = structure->pNext)
        hash = hash_more(hash_number(hash, structure->sType), structure + 1, shape_of(structure->sType).plain_bytes);
    return hash;
}
