// Copies, fills, mappings and migrations.
#include "inject/opencl/transfers.h"

#include "inject/opencl/memory.h"

enum transfer {
    HOST_TO_DEVICE,
    DEVICE_TO_HOST,
    DEVICE_TO_DEVICE,
    HOST_TO_HOST,
    PEER_TO_PEER,
    FILL,
    MAP,
    UNMAP,
    MIGRATE,
    TRANSFER_COUNT
};

static uint32_t name_of(enum transfer transfer)
{
    static const char *const names[TRANSFER_COUNT] = {
        "Memcpy HtoD", "Memcpy DtoH", "Memcpy DtoD", "Memcpy HtoH", "Memcpy PtoP", "Memset", "Map", "Unmap", "Migrate"};
    static _Atomic uint32_t ids[TRANSFER_COUNT];
    return cached_name(&ids[transfer], names[transfer]);
}

static void expect(struct command *command, enum transfer transfer)
{
    if (command->blocking && command_is_timed(command))
        command_expect(command, name_of(transfer));
}

static void submit(struct command *command, enum transfer transfer, int64_t bytes, int64_t detail)
{
    struct event *work = command_describe(command, transfer == FILL ? EVENT_FILL : EVENT_COPY, name_of(transfer));
    event_set(work, COL_VALUE, bytes);
    event_set(work, COL_DETAIL, detail);
    command_submit(command);
}

void transfer_read(struct command *command, enum memory_kind from, const void *to, int64_t bytes)
{
    submit(command, DEVICE_TO_HOST, bytes, copy_detail(COPY_DEVICE_TO_HOST, from, memory_at(to).kind));
}

void transfer_write(struct command *command, const void *from, enum memory_kind to, int64_t bytes)
{
    submit(command, HOST_TO_DEVICE, bytes, copy_detail(COPY_HOST_TO_DEVICE, memory_at(from).kind, to));
}

static void submit_copy(struct command *command, enum memory_kind from, enum memory_kind to, int64_t bytes)
{
    submit(command, DEVICE_TO_DEVICE, bytes, copy_detail(COPY_DEVICE_TO_DEVICE, from, to));
}

// Memory that the host and the device share counts as the device's.
static bool is_on_device(enum memory_kind kind)
{
    return kind == MEMORY_DEVICE || kind == MEMORY_MANAGED;
}

static enum transfer transfer_of(struct whereabouts source, struct whereabouts destination)
{
    if (source.device && destination.device && source.device != destination.device)
        return PEER_TO_PEER;
    if (is_on_device(source.kind))
        return is_on_device(destination.kind) ? DEVICE_TO_DEVICE : DEVICE_TO_HOST;
    return is_on_device(destination.kind) ? HOST_TO_DEVICE : HOST_TO_HOST;
}

void transfer_expect_between(struct command *command, const void *from, const void *to)
{
    if (command->blocking && command_is_timed(command))
        expect(command, transfer_of(memory_at(from), memory_at(to)));
}

void transfer_between(struct command *command, const void *from, const void *to, int64_t bytes)
{
    static const enum copy_direction directions[] = {
        [HOST_TO_DEVICE] = COPY_HOST_TO_DEVICE,     [DEVICE_TO_HOST] = COPY_DEVICE_TO_HOST,
        [DEVICE_TO_DEVICE] = COPY_DEVICE_TO_DEVICE, [HOST_TO_HOST] = COPY_HOST_TO_HOST,
        [PEER_TO_PEER] = COPY_PEER_TO_PEER,
    };
    struct whereabouts source = memory_at(from), destination = memory_at(to);
    enum transfer transfer = transfer_of(source, destination);
    submit(command, transfer, bytes, copy_detail(directions[transfer], source.kind, destination.kind));
}

void transfer_fill(struct command *command, int64_t bytes)
{
    submit(command, FILL, bytes, 0);
}

// A map brings the content to the host unless that is to be overwritten, and an unmap takes back what may have changed.
void transfer_map(struct command *command, enum memory_kind kind, cl_map_flags flags, const void *address,
                  int64_t bytes)
{
    memory_mapped(address, (struct mapping){.bytes = bytes, .written = flags != CL_MAP_READ, .kind = kind});
    enum copy_direction direction = flags & CL_MAP_WRITE_INVALIDATE_REGION ? COPY_UNKNOWN : COPY_DEVICE_TO_HOST;
    submit(command, MAP, bytes, copy_detail(direction, kind, MEMORY_UNKNOWN));
}

void transfer_unmap(struct command *command, const void *address)
{
    struct mapping mapping = memory_unmapped(address);
    enum copy_direction direction = mapping.written ? COPY_HOST_TO_DEVICE : COPY_UNKNOWN;
    submit(command, UNMAP, mapping.bytes, copy_detail(direction, MEMORY_UNKNOWN, mapping.kind));
}

void transfer_migration(struct command *command, cl_mem_migration_flags flags, int64_t bytes)
{
    enum copy_direction direction = flags & CL_MIGRATE_MEM_OBJECT_HOST ? COPY_DEVICE_TO_HOST : COPY_HOST_TO_DEVICE;
    submit(command, MIGRATE, bytes, copy_detail(direction, MEMORY_UNKNOWN, MEMORY_UNKNOWN));
}

static int64_t rectangle_bytes(const size_t region[3])
{
    return (int64_t)(region[0] * region[1] * region[2]);
}

static int64_t add_bytes(int64_t a, int64_t b)
{
    return a == VALUE_NULL || b == VALUE_NULL ? VALUE_NULL : a + b;
}

void transfer_objects(struct command *command, cl_mem_migration_flags flags, cl_uint count, const cl_mem *objects)
{
    int64_t bytes = 0;
    for (cl_uint i = 0; i < count; i++)
        bytes = add_bytes(bytes, memory_object_bytes(objects[i]));
    transfer_migration(command, flags, bytes);
}

// A size of 0, or none, means the whole allocation.
static int64_t bytes_of_svm_ranges(cl_uint count, const void **addresses, const size_t *sizes)
{
    int64_t bytes = 0;
    for (cl_uint i = 0; i < count; i++)
        bytes = add_bytes(bytes, sizes && sizes[i] ? (int64_t)sizes[i] : memory_svm_bytes(addresses[i]));
    return bytes;
}

// ---- Buffers

cl_int traced_clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                                  void *host, cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueReadBuffer, blocking);
    expect(&command, DEVICE_TO_HOST);
    if (command_accepted(&command, driver.clEnqueueReadBuffer(queue, buffer, blocking, offset, size, host, wait_count,
                                                              waits, command.event_out)))
        transfer_read(&command, memory_kind_of_object(buffer), host, (int64_t)size);
    return command.status;
}

cl_int traced_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                                   const void *host, cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueWriteBuffer, blocking);
    expect(&command, HOST_TO_DEVICE);
    if (command_accepted(&command, driver.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, host, wait_count,
                                                               waits, command.event_out)))
        transfer_write(&command, host, memory_kind_of_object(buffer), (int64_t)size);
    return command.status;
}

cl_int traced_clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                                  size_t size, cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueCopyBuffer, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size, wait_count,
                                                              waits, command.event_out)))
        submit_copy(&command, memory_kind_of_object(from), memory_kind_of_object(to), (int64_t)size);
    return command.status;
}

cl_int traced_clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                      const size_t *buffer_origin, const size_t *host_origin, const size_t *region,
                                      size_t buffer_row_pitch, size_t buffer_slice_pitch, size_t host_row_pitch,
                                      size_t host_slice_pitch, void *host, cl_uint wait_count, const cl_event *waits,
                                      cl_event *event)
{
    BEGIN_COMMAND(clEnqueueReadBufferRect, blocking);
    expect(&command, DEVICE_TO_HOST);
    if (command_accepted(&command,
                         driver.clEnqueueReadBufferRect(queue, buffer, blocking, buffer_origin, host_origin, region,
                                                        buffer_row_pitch, buffer_slice_pitch, host_row_pitch,
                                                        host_slice_pitch, host, wait_count, waits, command.event_out)))
        transfer_read(&command, memory_kind_of_object(buffer), host, rectangle_bytes(region));
    return command.status;
}

cl_int traced_clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                       const size_t *buffer_origin, const size_t *host_origin, const size_t *region,
                                       size_t buffer_row_pitch, size_t buffer_slice_pitch, size_t host_row_pitch,
                                       size_t host_slice_pitch, const void *host, cl_uint wait_count,
                                       const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueWriteBufferRect, blocking);
    expect(&command, HOST_TO_DEVICE);
    if (command_accepted(&command,
                         driver.clEnqueueWriteBufferRect(queue, buffer, blocking, buffer_origin, host_origin, region,
                                                         buffer_row_pitch, buffer_slice_pitch, host_row_pitch,
                                                         host_slice_pitch, host, wait_count, waits, command.event_out)))
        transfer_write(&command, host, memory_kind_of_object(buffer), rectangle_bytes(region));
    return command.status;
}

cl_int traced_clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin,
                                      const size_t *to_origin, const size_t *region, size_t from_row_pitch,
                                      size_t from_slice_pitch, size_t to_row_pitch, size_t to_slice_pitch,
                                      cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueCopyBufferRect, CL_FALSE);
    if (command_accepted(&command,
                         driver.clEnqueueCopyBufferRect(queue, from, to, from_origin, to_origin, region, from_row_pitch,
                                                        from_slice_pitch, to_row_pitch, to_slice_pitch, wait_count,
                                                        waits, command.event_out)))
        submit_copy(&command, memory_kind_of_object(from), memory_kind_of_object(to), rectangle_bytes(region));
    return command.status;
}

cl_int traced_clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                                  size_t offset, size_t size, cl_uint wait_count, const cl_event *waits,
                                  cl_event *event)
{
    BEGIN_COMMAND(clEnqueueFillBuffer, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueFillBuffer(queue, buffer, pattern, pattern_size, offset, size,
                                                              wait_count, waits, command.event_out)))
        transfer_fill(&command, (int64_t)size);
    return command.status;
}

void *traced_clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                                size_t offset, size_t size, cl_uint wait_count, const cl_event *waits, cl_event *event,
                                cl_int *status_out)
{
    BEGIN_COMMAND(clEnqueueMapBuffer, blocking);
    expect(&command, MAP);
    cl_int status = CL_SUCCESS;
    void *address = driver.clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, wait_count, waits,
                                              command.event_out, &status);
    if (command_accepted(&command, status))
        transfer_map(&command, memory_kind_of_object(buffer), flags, address, (int64_t)size);
    if (status_out)
        *status_out = status;
    return address;
}

cl_int traced_clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem object, void *address, cl_uint wait_count,
                                      const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueUnmapMemObject, CL_FALSE);
    if (command_accepted(&command,
                         driver.clEnqueueUnmapMemObject(queue, object, address, wait_count, waits, command.event_out)))
        transfer_unmap(&command, address);
    return command.status;
}

cl_int traced_clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *objects,
                                         cl_mem_migration_flags flags, cl_uint wait_count, const cl_event *waits,
                                         cl_event *event)
{
    BEGIN_COMMAND(clEnqueueMigrateMemObjects, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueMigrateMemObjects(queue, count, objects, flags, wait_count, waits,
                                                                     command.event_out)))
        transfer_objects(&command, flags, count, objects);
    return command.status;
}

// ---- Images

cl_int traced_clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking, const size_t *origin,
                                 const size_t *region, size_t row_pitch, size_t slice_pitch, void *host,
                                 cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueReadImage, blocking);
    expect(&command, DEVICE_TO_HOST);
    if (command_accepted(&command, driver.clEnqueueReadImage(queue, image, blocking, origin, region, row_pitch,
                                                             slice_pitch, host, wait_count, waits, command.event_out)))
        transfer_read(&command, MEMORY_ARRAY, host, memory_image_bytes(image, region));
    return command.status;
}

cl_int traced_clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking, const size_t *origin,
                                  const size_t *region, size_t row_pitch, size_t slice_pitch, const void *host,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueWriteImage, blocking);
    expect(&command, HOST_TO_DEVICE);
    if (command_accepted(&command, driver.clEnqueueWriteImage(queue, image, blocking, origin, region, row_pitch,
                                                              slice_pitch, host, wait_count, waits, command.event_out)))
        transfer_write(&command, host, MEMORY_ARRAY, memory_image_bytes(image, region));
    return command.status;
}

cl_int traced_clEnqueueCopyImage(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin,
                                 const size_t *to_origin, const size_t *region, cl_uint wait_count,
                                 const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueCopyImage, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueCopyImage(queue, from, to, from_origin, to_origin, region,
                                                             wait_count, waits, command.event_out)))
        submit_copy(&command, MEMORY_ARRAY, MEMORY_ARRAY, memory_image_bytes(from, region));
    return command.status;
}

cl_int traced_clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer, const size_t *origin,
                                         const size_t *region, size_t offset, cl_uint wait_count, const cl_event *waits,
                                         cl_event *event)
{
    BEGIN_COMMAND(clEnqueueCopyImageToBuffer, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region, offset,
                                                                     wait_count, waits, command.event_out)))
        submit_copy(&command, MEMORY_ARRAY, memory_kind_of_object(buffer), memory_image_bytes(image, region));
    return command.status;
}

cl_int traced_clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                                         const size_t *origin, const size_t *region, cl_uint wait_count,
                                         const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueCopyBufferToImage, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueCopyBufferToImage(queue, buffer, image, offset, origin, region,
                                                                     wait_count, waits, command.event_out)))
        submit_copy(&command, memory_kind_of_object(buffer), MEMORY_ARRAY, memory_image_bytes(image, region));
    return command.status;
}

cl_int traced_clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *colour, const size_t *origin,
                                 const size_t *region, cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueFillImage, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueFillImage(queue, image, colour, origin, region, wait_count, waits,
                                                             command.event_out)))
        transfer_fill(&command, memory_image_bytes(image, region));
    return command.status;
}

void *traced_clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
                               const size_t *origin, const size_t *region, size_t *row_pitch, size_t *slice_pitch,
                               cl_uint wait_count, const cl_event *waits, cl_event *event, cl_int *status_out)
{
    BEGIN_COMMAND(clEnqueueMapImage, blocking);
    expect(&command, MAP);
    cl_int status = CL_SUCCESS;
    void *address = driver.clEnqueueMapImage(queue, image, blocking, flags, origin, region, row_pitch, slice_pitch,
                                             wait_count, waits, command.event_out, &status);
    if (command_accepted(&command, status))
        transfer_map(&command, MEMORY_ARRAY, flags, address, memory_image_bytes(image, region));
    if (status_out)
        *status_out = status;
    return address;
}

// ---- Shared virtual memory

cl_int traced_clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size,
                                 cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueSVMMemcpy, blocking);
    transfer_expect_between(&command, from, to);
    if (command_accepted(
            &command, driver.clEnqueueSVMMemcpy(queue, blocking, to, from, size, wait_count, waits, command.event_out)))
        transfer_between(&command, from, to, (int64_t)size);
    return command.status;
}

cl_int traced_clEnqueueSVMMemFill(cl_command_queue queue, void *address, const void *pattern, size_t pattern_size,
                                  size_t size, cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueSVMMemFill, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueSVMMemFill(queue, address, pattern, pattern_size, size, wait_count,
                                                              waits, command.event_out)))
        transfer_fill(&command, (int64_t)size);
    return command.status;
}

cl_int traced_clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *address, size_t size,
                              cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    BEGIN_COMMAND(clEnqueueSVMMap, blocking);
    expect(&command, MAP);
    if (command_accepted(&command, driver.clEnqueueSVMMap(queue, blocking, flags, address, size, wait_count, waits,
                                                          command.event_out)))
        transfer_map(&command, MEMORY_MANAGED, flags, address, (int64_t)size);
    return command.status;
}

cl_int traced_clEnqueueSVMUnmap(cl_command_queue queue, void *address, cl_uint wait_count, const cl_event *waits,
                                cl_event *event)
{
    BEGIN_COMMAND(clEnqueueSVMUnmap, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueSVMUnmap(queue, address, wait_count, waits, command.event_out)))
        transfer_unmap(&command, address);
    return command.status;
}

cl_int traced_clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint count, const void **addresses, const size_t *sizes,
                                     cl_mem_migration_flags flags, cl_uint wait_count, const cl_event *waits,
                                     cl_event *event)
{
    BEGIN_COMMAND(clEnqueueSVMMigrateMem, CL_FALSE);
    if (command_accepted(&command, driver.clEnqueueSVMMigrateMem(queue, count, addresses, sizes, flags, wait_count,
                                                                 waits, command.event_out)))
        transfer_migration(&command, flags, bytes_of_svm_ranges(count, addresses, sizes));
    return command.status;
}
