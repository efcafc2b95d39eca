// The rows of the trace tables. An argument from rocprof's own files goes back to its column.
#include "export/rocprof/rocprof.h"

#include "export/walk.h"
#include "model/kernel_shape.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct row {
    struct rocprof *rocprof;
    const struct ordered_event *item;
    const struct event *event;
    const struct track *track;
    enum rocprof_file file;
    uint32_t name; // its key in the statistics
};

static void put_word(const struct row *row, const char *word)
{
    rocprof_put_text(row->rocprof, bytes_of(word));
}

static void put_name(const struct row *row, uint32_t name)
{
    rocprof_put_text(row->rocprof, catalog_bytes(row->rocprof->catalog, name));
}

static void put_arg(const struct row *row, const char *key, int64_t absent)
{
    rocprof_put_number(row->rocprof, args_integer(row->event->args, key, absent));
}

static void put_agent(const struct row *row, int64_t agent)
{
    char text[32];
    snprintf(text, sizeof text, "Agent %" PRId64, agent);
    put_word(row, text);
}

static void put_times(const struct row *row, int64_t start_ns, int64_t duration_ns)
{
    rocprof_put_number(row->rocprof, start_ns + row->rocprof->shift_ns);
    rocprof_put_number(row->rocprof, start_ns + row->rocprof->shift_ns + duration_ns);
}

static void put_correlation_and_times(const struct row *row)
{
    put_arg(row, "correlation_id", walk_correlation(row->item, 0));
    put_times(row, row->item->start_ns, row->item->duration_ns);
}

static int64_t pid_of(const struct row *row)
{
    return row->rocprof->catalog->processes.items[row->track->process].pid;
}

static int64_t agent_of(const struct row *row)
{
    return row->rocprof->agents.items[row->track->device];
}

static int64_t launching_thread(const struct row *row)
{
    if (row->item->link.launch_start_ns == VALUE_NULL)
        return VALUE_NULL;
    uint32_t track = ordered_lanes(row->rocprof->ordered)->list.items[row->item->link.launch_place.lane].track;
    return row->rocprof->catalog->tracks.items[track].number;
}

static int64_t kernel_id(struct rocprof *rocprof, uint32_t name)
{
    int64_t *id = map_slot(&rocprof->kernel_ids, name, 0);
    if (id && !*id)
        *id = (int64_t)rocprof->kernel_ids.count;
    return id ? *id : 0;
}

static void put_resources(const struct row *row, const struct event *kernel, const struct kernel_shape *shape)
{
    put_arg(row, "lds_block_size", shape->shared_bytes);
    rocprof_put_number(row->rocprof, event_get(kernel, COL_PRIVATE_BYTES));
    rocprof_put_number(row->rocprof, event_get(kernel, COL_REGISTERS));
    put_arg(row, "accum_vgpr_count", 0);
    put_arg(row, "sgpr_count", 0);
}

static void put_kernel(struct row *row)
{
    struct rocprof *rocprof = row->rocprof;
    struct kernel_shape shape = kernel_shape_of(row->event);
    row->file = FILE_KERNELS;
    put_word(row, "KERNEL_DISPATCH");
    put_agent(row, agent_of(row));
    put_arg(row, "queue_id", row->track->number);
    rocprof_put_number(rocprof, row->track->number);
    put_arg(row, "thread_id", launching_thread(row));
    put_arg(row, "dispatch_id", ++rocprof->processes.items[row->track->process].dispatch_count);
    put_arg(row, "kernel_id", kernel_id(rocprof, row->name));
    put_name(row, row->name);
    put_correlation_and_times(row);
    put_resources(row, row->event, &shape);
    for (int axis = 0; axis < 6; axis++)
        rocprof_put_number(rocprof, axis < 3 ? shape.block[axis] : shape.global[axis - 3]);
    rocprof->last_kernels.items[event_get(row->event, COL_TRACK)] = *row->event;
}

static int64_t product(const int64_t sizes[3])
{
    int64_t result;
    bool unknown = sizes[0] == VALUE_NULL || __builtin_mul_overflow(sizes[0], sizes[1], &result) ||
                   __builtin_mul_overflow(result, sizes[2], &result);
    return unknown ? VALUE_NULL : result;
}

// A counter is an instant at its kernel's start, so that kernel has just gone by.
static const struct event *kernel_of_counter(const struct row *row)
{
    const struct event *kernel = &row->rocprof->last_kernels.items[event_get(row->event, COL_TRACK)];
    bool fits = kernel->kind == EVENT_KERNEL && event_get(kernel, COL_START) == row->item->start_ns &&
                event_get(kernel, COL_CORRELATION) == event_get(row->event, COL_CORRELATION);
    return fits ? kernel : row->event;
}

static void put_counter(struct row *row)
{
    struct rocprof *rocprof = row->rocprof;
    const struct event *kernel = kernel_of_counter(row);
    struct kernel_shape shape = kernel_shape_of(kernel);
    uint32_t kernel_name = names_demangled(trace_names(rocprof->trace), event_get(row->event, COL_LABEL));
    double value = value_to_real(event_get(row->event, COL_VALUE));
    row->file = FILE_COUNTERS;
    rocprof_put_number(rocprof, walk_correlation(row->item, 0));
    rocprof_put_number(rocprof, event_get(row->event, COL_ID));
    put_agent(row, agent_of(row));
    put_arg(row, "queue_id", row->track->number);
    rocprof_put_number(rocprof, pid_of(row));
    put_arg(row, "thread_id", 0);
    rocprof_put_number(rocprof, product(shape.global));
    put_arg(row, "kernel_id", kernel_id(rocprof, kernel_name));
    put_name(row, kernel_name);
    rocprof_put_number(rocprof, product(shape.block));
    put_resources(row, kernel, &shape);
    put_name(row, row->name);
    value = event_get(row->event, COL_VALUE) == VALUE_NULL ? NAN : value;
    rocprof_put_real(rocprof, value, value >= 1, value >= 1 ? 6 : 8);
    put_times(row, row->item->start_ns, event_get(kernel, COL_DURATION));
}

// The calls of an API that rocprof does not know go with HIP's, under a domain of their own such as OPENCL_API.
static void put_domain(struct row *row)
{
    static const struct {
        const char *prefix, *domain;
        enum rocprof_file file;
    } apis[] = {
        {"hip_compiler", "HIP_COMPILER_API_EXT", FILE_HIP},
        {"hip", "HIP_RUNTIME_API_EXT", FILE_HIP},
        {"hsa_", NULL, FILE_HSA},
        {"hsa", "HSA_CORE_API", FILE_HSA},
        {"marker", NULL, FILE_MARKERS},
        {"rccl", NULL, FILE_RCCL},
        {"rocdecode", NULL, FILE_DECODE},
        {"rocjpeg", NULL, FILE_JPEG},
        {"", NULL, FILE_HIP},
    };
    const char *api = strings_text(&row->rocprof->catalog->strings, event_get(row->event, COL_CATEGORY));
    api = *api ? api : "hip";
    size_t i = 0;
    while (strncmp(api, apis[i].prefix, strlen(apis[i].prefix)) != 0)
        i++;
    row->file = apis[i].file;
    struct buffer *text = &row->rocprof->text;
    text->size = 0;
    for (; !apis[i].domain && *api; api++)
        buffer_append(text, &(char){(char)(*api >= 'a' && *api <= 'z' ? *api - 0x20 : *api)}, 1);
    buffer_append_text(text, apis[i].domain ? apis[i].domain : "_API");
    rocprof_put_text(row->rocprof, buffer_bytes(text));
}

static void put_host_event(struct row *row)
{
    row->file = FILE_MARKERS;
    if (row->event->kind == EVENT_CALL)
        put_domain(row);
    else
        put_word(row, "MARKER_CORE_RANGE_API");
    put_name(row, row->name);
    rocprof_put_number(row->rocprof, pid_of(row));
    rocprof_put_number(row->rocprof, row->event->kind == EVENT_ASYNC_RANGE ? 0 : row->track->number);
    put_correlation_and_times(row);
}

static void put_operation(struct row *row, enum rocprof_file file, const char *kind, const char *operation)
{
    row->file = file;
    row->name = catalog_intern(row->rocprof->catalog, operation);
    put_word(row, kind);
    put_word(row, operation);
}

static void put_copy(struct row *row)
{
    static const char *const directions[] = {"MEMORY_COPY_NONE",           "MEMORY_COPY_HOST_TO_DEVICE",
                                             "MEMORY_COPY_DEVICE_TO_HOST", "MEMORY_COPY_DEVICE_TO_DEVICE",
                                             "MEMORY_COPY_HOST_TO_HOST",   "MEMORY_COPY_DEVICE_TO_DEVICE"};
    size_t direction = copy_direction_of(event_get(row->event, COL_DETAIL));
    direction = direction < COUNT_OF(directions) ? direction : COPY_UNKNOWN;
    int64_t host = rocprof_host_agent(row->rocprof, row->track->process), peer = event_get(row->event, COL_ID);
    int64_t from = direction == COPY_HOST_TO_DEVICE || direction == COPY_HOST_TO_HOST ? host : agent_of(row);
    int64_t to = direction == COPY_DEVICE_TO_HOST || direction == COPY_HOST_TO_HOST ? host : agent_of(row);
    put_operation(row, FILE_COPIES, "MEMORY_COPY", directions[direction]);
    rocprof_put_number(row->rocprof, row->track->number);
    put_agent(row, args_integer(row->event->args, "source_agent_id", from));
    put_agent(row, args_integer(row->event->args, "destination_agent_id",
                                direction == COPY_PEER_TO_PEER && peer >= 0 ? peer : to));
    put_correlation_and_times(row);
}

static int64_t agent_of_memory(const struct row *row)
{
    const struct catalog *catalog = row->rocprof->catalog;
    uint32_t device = catalog->tracks.items[event_get(row->event, COL_PEER_TRACK)].device;
    int64_t memory = event_get(row->event, COL_DETAIL);
    if (device)
        return row->rocprof->agents.items[device];
    bool is_host = memory == MEMORY_PINNED || memory == MEMORY_PAGEABLE || catalog->devices.count < 2;
    return is_host ? rocprof_host_agent(row->rocprof, row->track->process) : row->rocprof->agents.items[1];
}

static void put_scratch(struct row *row, bool frees)
{
    bool reclaims = bytes_are(catalog_bytes(row->rocprof->catalog, row->name), "SCRATCH_MEMORY_ASYNC_RECLAIM");
    const char *operation = frees ? "SCRATCH_MEMORY_FREE" : "SCRATCH_MEMORY_ALLOC";
    put_operation(row, FILE_SCRATCH, "SCRATCH_MEMORY", reclaims ? "SCRATCH_MEMORY_ASYNC_RECLAIM" : operation);
    put_agent(row, agent_of_memory(row));
    put_arg(row, "queue_id", 0);
    rocprof_put_number(row->rocprof, row->track->number);
    put_arg(row, "alloc_flags", 0);
    put_times(row, row->item->start_ns, row->item->duration_ns);
}

static void put_allocation(struct row *row)
{
    bool frees = event_get(row->event, COL_FLAGS) & FLAG_FREE;
    if (event_get(row->event, COL_DETAIL) == MEMORY_SCRATCH) {
        put_scratch(row, frees);
        return;
    }
    put_operation(row, FILE_ALLOCATIONS, "MEMORY_ALLOCATION",
                  frees ? "MEMORY_ALLOCATION_FREE" : "MEMORY_ALLOCATION_ALLOCATE");
    if (frees)
        put_word(row, "");
    else
        put_agent(row, agent_of_memory(row));
    rocprof_put_number(row->rocprof, event_get(row->event, COL_VALUE));
    char address[32];
    int64_t id = event_get(row->event, COL_ID);
    snprintf(address, sizeof address, "0x%016" PRIx64, id == VALUE_NULL ? 0 : (uint64_t)id);
    put_word(row, address);
    put_correlation_and_times(row);
}

bool rocprof_add_event(void *context, const struct ordered_event *item)
{
    static void (*const writers[EVENT_KIND_COUNT])(struct row * row) = {
        [EVENT_RANGE] = put_host_event,      [EVENT_ASYNC_RANGE] = put_host_event, [EVENT_MARK] = put_host_event,
        [EVENT_CALL] = put_host_event,       [EVENT_KERNEL] = put_kernel,          [EVENT_COPY] = put_copy,
        [EVENT_ALLOCATION] = put_allocation, [EVENT_COUNTER] = put_counter,
    };
    struct rocprof *rocprof = context;
    const struct event *event = &item->event;
    if (event_is_counter_input(event) ||
        !omissions_admit(&rocprof->omissions, event, writers[event->kind] ? KINDS_ALL : 0))
        return true;
    if (event->kind == EVENT_KERNEL || event->kind == EVENT_COUNTER)
        if (!array_cover(&rocprof->last_kernels, event_get(event, COL_TRACK)))
            return false;
    struct row row = {
        .rocprof = rocprof,
        .item = item,
        .event = event,
        .track = &rocprof->catalog->tracks.items[event_get(event, COL_TRACK)],
        .name = names_demangled(trace_names(rocprof->trace), event_get(event, COL_NAME)),
    };
    writers[event->kind](&row);
    rocprof_end_line(rocprof);
    uint32_t process = row.track->process;
    rocprof->processes.items[process].files |= 1U << row.file;
    return folder_file_line(&rocprof->folder, process, row.file, 0) &&
           (row.file == FILE_COUNTERS || rocprof_count(rocprof, process, row.file, row.name, item->duration_ns));
}
