#include "inject/opencl/memory.h"

#include "inject/opencl/commands.h"
#include "inject/opencl/state.h"

#include <search.h>
#include <stdlib.h>

struct allocation {
    const char *name; // NULL for a mapping, which allocates nothing
    uintptr_t start;  // an address, or a handle
    int64_t bytes;
    enum memory_kind kind;
    uint32_t device, device_track;
    size_t references; // the program's
};

struct open_mapping {
    struct mapping mapping;
    struct open_mapping *earlier; // of the same address
    bool in_ranges;
};

static struct handle_map objects, mappings;
static void *ranges; // a search tree of disjoint allocations in the host's address space

// ---- Address ranges, all with the lock held

static int compare_ranges(const void *left, const void *right)
{
    const struct allocation *a = left, *b = right;
    return a->start + (uintptr_t)a->bytes <= b->start ? -1 : b->start + (uintptr_t)b->bytes <= a->start;
}

static struct allocation *range_at(const void *address)
{
    struct allocation **node =
        tfind(&(struct allocation){.start = (uintptr_t)address, .bytes = 1}, &ranges, compare_ranges);
    return node ? *node : NULL;
}

static bool range_add(struct allocation range)
{
    struct allocation *kept = range.bytes > 0 ? malloc(sizeof *kept) : NULL;
    if (!kept)
        return false;
    *kept = range;
    struct allocation **node = tsearch(kept, &ranges, compare_ranges);
    if (node && *node == kept)
        return true;
    free(kept);
    return false;
}

static bool range_take(const void *address, struct allocation *taken)
{
    struct allocation *range = range_at(address);
    if (!range || range->start != (uintptr_t)address)
        return false;
    *taken = *range;
    tdelete(range, &ranges, compare_ranges);
    free(range);
    return true;
}

// ---- Queries

bool memory_is_object(const void *handle)
{
    state_lock();
    bool known = handle_map_get(&objects, handle) != NULL;
    state_unlock();
    return known;
}

enum memory_kind memory_kind_of_object(cl_mem object)
{
    state_lock();
    const struct allocation *allocation = handle_map_get(&objects, object);
    enum memory_kind kind = allocation ? allocation->kind : MEMORY_DEVICE;
    state_unlock();
    return kind;
}

static struct allocation allocation_at(const void *address)
{
    state_lock();
    const struct allocation *range = range_at(address);
    struct allocation found = range ? *range : (struct allocation){.bytes = VALUE_NULL, .kind = MEMORY_PAGEABLE};
    state_unlock();
    return found;
}

struct whereabouts memory_at(const void *address)
{
    struct allocation allocation = allocation_at(address);
    return (struct whereabouts){allocation.kind, allocation.device};
}

int64_t memory_svm_bytes(const void *address)
{
    return allocation_at(address).bytes;
}

int64_t memory_object_bytes(cl_mem object)
{
    size_t size = 0;
    return driver.clGetMemObjectInfo(object, CL_MEM_SIZE, sizeof size, &size, NULL) ? VALUE_NULL : (int64_t)size;
}

int64_t memory_image_bytes(cl_mem image, const size_t region[3])
{
    size_t element = 0;
    if (!region || driver.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof element, &element, NULL))
        return VALUE_NULL;
    return (int64_t)(element * region[0] * region[1] * region[2]);
}

void memory_mapped(const void *address, struct mapping mapping)
{
    struct open_mapping *open = malloc(sizeof *open);
    if (!open)
        return;
    state_lock();
    *open = (struct open_mapping){.mapping = mapping, .earlier = handle_map_get(&mappings, address)};
    if (!handle_map_put(&mappings, address, open))
        free(open);
    else if (mapping.kind == MEMORY_PINNED)
        open->in_ranges =
            range_add((struct allocation){.start = (uintptr_t)address, .bytes = mapping.bytes, .kind = MEMORY_PINNED});
    state_unlock();
}

struct mapping memory_unmapped(const void *address)
{
    struct allocation range;
    state_lock();
    struct open_mapping *open = handle_map_take(&mappings, address);
    if (open && open->earlier)
        handle_map_put(&mappings, address, open->earlier);
    if (open && open->in_ranges)
        range_take(address, &range);
    state_unlock();
    struct mapping mapping = open ? open->mapping : (struct mapping){.bytes = VALUE_NULL};
    free(open);
    return mapping;
}

// ---- Allocations

static void record_allocation(const struct allocation *allocation, int64_t flags)
{
    struct event event;
    event_begin(&event, EVENT_ALLOCATION);
    event_set(&event, COL_NAME, recorder_name(allocation->name));
    event_set(&event, COL_FLAGS, flags);
    event_set(&event, COL_VALUE, allocation->bytes);
    event_set(&event, COL_ID, (int64_t)allocation->start);
    event_set(&event, COL_DETAIL, allocation->kind);
    event_set(&event, COL_PEER_TRACK, allocation->device_track);
    uint64_t ticks = recorder_ticks();
    recorder_event(&event, ticks, ticks);
}

void memory_add_object(cl_context context, cl_mem object, enum memory_kind kind)
{
    KEEP_ERRNO;
    struct allocation allocation = {.name = kind == MEMORY_ARRAY ? "Image" : "Buffer",
                                    .start = (uintptr_t)object,
                                    .bytes = memory_object_bytes(object),
                                    .kind = kind,
                                    .device_track = context_track(context, NULL),
                                    .references = 1};
    record_allocation(&allocation, 0);
    state_remember(&objects, object, &allocation, sizeof allocation);
}

enum memory_kind memory_buffer_kind(cl_mem_flags flags)
{
    return flags & CL_MEM_ALLOC_HOST_PTR ? MEMORY_PINNED : MEMORY_DEVICE;
}

cl_mem traced_clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status_out)
{
    BEGIN_CALL(clCreateBuffer, FLAG_ALLOCATES);
    cl_int status = CL_SUCCESS;
    cl_mem buffer = driver.clCreateBuffer(context, flags, size, host, &status);
    if (call_end_into(status, status_out))
        memory_add_object(context, buffer, memory_buffer_kind(flags));
    return buffer;
}

cl_mem traced_clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                           size_t size, void *host, cl_int *status_out)
{
    BEGIN_CALL(clCreateBufferWithProperties, FLAG_ALLOCATES);
    cl_int status = CL_SUCCESS;
    cl_mem buffer = driver.clCreateBufferWithProperties(context, properties, flags, size, host, &status);
    if (call_end_into(status, status_out))
        memory_add_object(context, buffer, memory_buffer_kind(flags));
    return buffer;
}

cl_mem traced_clCreatePipe(cl_context context, cl_mem_flags flags, cl_uint packet_size, cl_uint packets,
                           const cl_pipe_properties *properties, cl_int *status_out)
{
    BEGIN_CALL(clCreatePipe, FLAG_ALLOCATES);
    cl_int status = CL_SUCCESS;
    cl_mem pipe = driver.clCreatePipe(context, flags, packet_size, packets, properties, &status);
    if (call_end_into(status, status_out))
        memory_add_object(context, pipe, MEMORY_DEVICE);
    return pipe;
}

// An image that is made from a buffer only views that buffer's memory.
cl_mem traced_clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                            const cl_image_desc *shape, void *host, cl_int *status_out)
{
    BEGIN_CALL(clCreateImage, FLAG_ALLOCATES);
    cl_int status = CL_SUCCESS;
    cl_mem image = driver.clCreateImage(context, flags, format, shape, host, &status);
    if (call_end_into(status, status_out) && !shape->buffer)
        memory_add_object(context, image, MEMORY_ARRAY);
    return image;
}

cl_mem traced_clCreateImageWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                          const cl_image_format *format, const cl_image_desc *shape, void *host,
                                          cl_int *status_out)
{
    BEGIN_CALL(clCreateImageWithProperties, FLAG_ALLOCATES);
    cl_int status = CL_SUCCESS;
    cl_mem image = driver.clCreateImageWithProperties(context, properties, flags, format, shape, host, &status);
    if (call_end_into(status, status_out) && !shape->buffer)
        memory_add_object(context, image, MEMORY_ARRAY);
    return image;
}

cl_mem traced_clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
                              size_t height, size_t row_pitch, void *host, cl_int *status_out)
{
    BEGIN_CALL(clCreateImage2D, FLAG_ALLOCATES);
    cl_int status = CL_SUCCESS;
    cl_mem image = driver.clCreateImage2D(context, flags, format, width, height, row_pitch, host, &status);
    if (call_end_into(status, status_out))
        memory_add_object(context, image, MEMORY_ARRAY);
    return image;
}

cl_mem traced_clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width,
                              size_t height, size_t depth, size_t row_pitch, size_t slice_pitch, void *host,
                              cl_int *status_out)
{
    BEGIN_CALL(clCreateImage3D, FLAG_ALLOCATES);
    cl_int status = CL_SUCCESS;
    cl_mem image =
        driver.clCreateImage3D(context, flags, format, width, height, depth, row_pitch, slice_pitch, host, &status);
    if (call_end_into(status, status_out))
        memory_add_object(context, image, MEMORY_ARRAY);
    return image;
}

cl_int traced_clRetainMemObject(cl_mem object)
{
    BEGIN_CALL(clRetainMemObject, 0);
    cl_int status = call_end(driver.clRetainMemObject(object));
    state_lock();
    struct allocation *allocation = handle_map_get(&objects, object);
    if (allocation && status == CL_SUCCESS)
        allocation->references++;
    state_unlock();
    return status;
}

// Each free is recorded before the real one, after which another thread may be given the same handle or address.
cl_int traced_clReleaseMemObject(cl_mem object)
{
    static struct call_site sites[] = {CALL_SITE(clReleaseMemObject, 0), CALL_SITE(clReleaseMemObject, FLAG_ALLOCATES)};
    state_lock();
    struct allocation *allocation = handle_map_get(&objects, object);
    bool last = allocation && --allocation->references == 0;
    if (last)
        handle_map_take(&objects, object);
    state_unlock();
    if (last) {
        record_allocation(allocation, FLAG_FREE);
        free(allocation);
    }
    recorder_call_begin(&sites[last]);
    return call_end(driver.clReleaseMemObject(object));
}

void memory_allocated(const struct region *region)
{
    if (!region->address)
        return;
    KEEP_ERRNO;
    struct allocation allocation = {.name = region->name,
                                    .start = (uintptr_t)region->address,
                                    .bytes = (int64_t)region->size,
                                    .kind = region->kind,
                                    .device = region->kind == MEMORY_DEVICE ? device_describe(region->device).id : 0,
                                    .device_track = context_track(region->context, region->device)};
    record_allocation(&allocation, 0);
    state_lock();
    // Whatever is listed there was freed without our seeing it.
    for (struct allocation **stale; (stale = tfind(&allocation, &ranges, compare_ranges));) {
        struct allocation *range = *stale;
        tdelete(range, &ranges, compare_ranges);
        free(range);
    }
    range_add(allocation);
    state_unlock();
}

void memory_freed(const void *address)
{
    struct allocation allocation;
    state_lock();
    bool known = range_take(address, &allocation);
    state_unlock();
    if (known && allocation.name)
        record_allocation(&allocation, FLAG_FREE);
}

void *memory_end_svm_allocation(cl_context context, void *address, size_t size)
{
    // It gives no reason for a failure, so this is the nearest code.
    call_end(address ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE);
    memory_allocated(&(struct region){"SVM", MEMORY_MANAGED, address, size, context, NULL});
    return address;
}

void *traced_clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    BEGIN_CALL(clSVMAlloc, FLAG_ALLOCATES);
    return memory_end_svm_allocation(context, driver.clSVMAlloc(context, flags, size, alignment), size);
}

void traced_clSVMFree(cl_context context, void *address)
{
    memory_freed(address);
    BEGIN_CALL(clSVMFree, FLAG_ALLOCATES);
    driver.clSVMFree(context, address);
    recorder_call_end();
}

cl_int traced_clEnqueueSVMFree(cl_command_queue queue, cl_uint count, void *addresses[],
                               void(CL_CALLBACK *free_function)(cl_command_queue, cl_uint, void *[], void *),
                               void *data, cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_CALL(clEnqueueSVMFree, FLAG_ALLOCATES);
    cl_int status =
        call_end(driver.clEnqueueSVMFree(queue, count, addresses, free_function, data, wait_count, waits, event));
    // The program's own function frees through clSVMFree, if at all.
    for (cl_uint i = 0; status == CL_SUCCESS && !free_function && i < count; i++)
        memory_freed(addresses[i]);
    return status;
}
