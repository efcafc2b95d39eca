// Buffers, images, SVM, USM and mappings: what a transfer needs to know of its two ends.
#ifndef INJECT_OPENCL_MEMORY_H
#define INJECT_OPENCL_MEMORY_H

#include "inject/opencl/calls.h"

struct mapping {
    int64_t bytes; // VALUE_NULL if we did not see it made
    bool written;
    enum memory_kind kind; // of what is mapped
};

// An allocation that has an address.
struct region {
    const char *name; // static
    enum memory_kind kind;
    void *address;
    size_t size;
    cl_context context;
    cl_device_id device; // NULL where it is for no one device
};

struct whereabouts {
    enum memory_kind kind;
    uint32_t device; // the recorder's, for MEMORY_DEVICE alone
};

void memory_allocated(const struct region *region);
// Call before the real free, after which another thread may be given the same address.
void memory_freed(const void *address);
// Ends the record of the call that gave this address, and returns it.
void *memory_end_svm_allocation(cl_context context, void *address, size_t size);
void memory_add_object(cl_context context, cl_mem object, enum memory_kind kind);
enum memory_kind memory_buffer_kind(cl_mem_flags flags);

// Whether the program holds a buffer, image or pipe with this handle. Sub-buffers are not known here.
bool memory_is_object(const void *handle);
enum memory_kind memory_kind_of_object(cl_mem object);
// MEMORY_PAGEABLE outside SVM, USM and the mapped CL_MEM_ALLOC_HOST_PTR buffers, which are MEMORY_PINNED.
struct whereabouts memory_at(const void *address);

// These three give VALUE_NULL where the size is not known.
int64_t memory_object_bytes(cl_mem object);
int64_t memory_image_bytes(cl_mem image, const size_t region[3]);
int64_t memory_svm_bytes(const void *address);

void memory_mapped(const void *address, struct mapping mapping);
struct mapping memory_unmapped(const void *address);

#endif
