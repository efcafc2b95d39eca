// Which files there are, and what they are called. As in rocprofv3, a table with no rows has none.
#include "export/rocprof/rocprof.h"

#include "export/walk.h"

#include <inttypes.h>
#include <stdio.h>

#define API_HEADER "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp"
#define PREFIX_SIZE 80

static const struct {
    const char *name;
    const char *domain; // its row of domain_stats; NULL for a table with no statistics
    const char *header;
} files[FILE_COUNT] = {
    [FILE_KERNELS] =
        {"kernel", "KERNEL_DISPATCH",
         "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Correlation_Id,"
         "Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,"
         "SGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z"},
    [FILE_HIP] = {"hip_api", "HIP_API", API_HEADER},
    [FILE_HSA] = {"hsa_api", "HSA_API", API_HEADER},
    [FILE_MARKERS] = {"marker_api", "MARKER_API", API_HEADER},
    [FILE_RCCL] = {"rccl_api", "RCCL_API", API_HEADER},
    [FILE_DECODE] = {"rocdecode_api", "ROCDECODE_API", API_HEADER},
    [FILE_JPEG] = {"rocjpeg_api", "ROCJPEG_API", API_HEADER},
    [FILE_COPIES] =
        {"memory_copy", "MEMORY_COPY",
         "Kind,Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp"},
    [FILE_ALLOCATIONS] =
        {"memory_allocation", "MEMORY_ALLOCATION",
         "Kind,Operation,Agent_Id,Allocation_Size,Address,Correlation_Id,Start_Timestamp,End_Timestamp"},
    [FILE_SCRATCH] = {"scratch_memory", "SCRATCH_MEMORY",
                      "Kind,Operation,Agent_Id,Queue_Id,Thread_Id,Alloc_Flags,Start_Timestamp,End_Timestamp"},
    [FILE_COUNTERS] = {"counter_collection", NULL,
                       "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Id,"
                       "Kernel_Name,Workgroup_Size,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,"
                       "Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp"},
};

// One process's files.
struct file_set {
    struct rocprof *rocprof;
    uint32_t process;
    char prefix[PREFIX_SIZE];
    struct rocprof_total domains[FILE_COUNT];
    size_t domain_count;
};

static bool begin_file(struct file_set *set, const char *table, const char *form)
{
    char name[2 * PREFIX_SIZE];
    snprintf(name, sizeof name, "%s_%s%s.csv", set->prefix, table, form);
    return folder_begin_file(&set->rocprof->folder, name);
}

static bool write_rows(struct file_set *set, enum rocprof_file file)
{
    if (!begin_file(set, files[file].name, files[file].domain ? "_trace" : ""))
        return false;
    rocprof_put_header(set->rocprof, files[file].header);
    folder_copy_lines(&set->rocprof->folder, set->process, file);
    return folder_end_file(&set->rocprof->folder);
}

static bool write_statistics(struct file_set *set, const char *table, const struct rocprof_total *totals, size_t count)
{
    if (!count)
        return true;
    if (!begin_file(set, table, "_stats"))
        return false;
    rocprof_write_statistics(set->rocprof, totals, count);
    return folder_end_file(&set->rocprof->folder);
}

// `next` is the first of the sorted totals that no file has taken.
static bool write_table(struct file_set *set, enum rocprof_file file, size_t *next)
{
    const struct rocprof_total *totals = set->rocprof->totals.items;
    struct rocprof_total *domain = &set->domains[set->domain_count];
    size_t first = *next;
    bool ok = write_rows(set, file);
    for (; ok && *next < set->rocprof->totals.count && totals[*next].process == set->process &&
           totals[*next].file == file;
         ++*next)
        ok = summary_merge(&domain->summary, &totals[*next].summary);
    if (*next == first)
        return ok;
    domain->name = bytes_of(files[file].domain);
    set->domain_count++;
    return ok && write_statistics(set, files[file].name, totals + first, *next - first);
}

static bool write_set(struct file_set *set, size_t *next_total)
{
    bool ok = begin_file(set, "agent_info", "");
    if (ok) {
        rocprof_write_agents(set->rocprof, set->process);
        ok = folder_end_file(&set->rocprof->folder);
    }
    // Without a table of kernels, readers make one from the counters' rows.
    uint32_t wanted = set->rocprof->processes.items[set->process].files;
    wanted |= wanted & 1U << FILE_COUNTERS ? 1U << FILE_KERNELS : 0;
    for (enum rocprof_file file = 0; ok && file < FILE_COUNT; file++)
        ok = !(wanted >> file & 1) || write_table(set, file, next_total);
    rocprof_sort_totals(set->domains, set->domain_count);
    ok = ok && write_statistics(set, "domain", set->domains, set->domain_count);
    for (size_t i = 0; i < FILE_COUNT; i++)
        summary_free(&set->domains[i].summary);
    return ok;
}

// The pid, as rocprofv3 has it. Ranks go in front, since a folder's files are read in the order of their names.
static bool choose_prefix(struct file_set *set, struct map *taken, bool has_ranks)
{
    const struct process *process = &set->rocprof->catalog->processes.items[set->process];
    int64_t rank = has_ranks && process->rank >= 0 ? process->rank : VALUE_NULL;
    int64_t *count = map_slot(taken, rank, process->pid);
    if (!count)
        return false;
    struct buffer *text = &set->rocprof->text;
    text->size = 0;
    if (rank != VALUE_NULL)
        buffer_printf(text, "rank%" PRId64 "_", rank);
    if (process->pid == VALUE_NULL)
        buffer_append_text(text, "process");
    else
        buffer_printf(text, "%" PRId64, process->pid);
    if (++*count > 1)
        buffer_printf(text, "_%" PRId64, *count);
    snprintf(set->prefix, sizeof set->prefix, "%s", buffer_text(text));
    return !text->failed;
}

static bool write_sets(struct rocprof *rocprof)
{
    const struct process *processes = rocprof->catalog->processes.items;
    size_t count = rocprof->catalog->processes.count, next_total = 0;
    bool has_ranks = false, has_rows = false, ok = true;
    for (size_t i = 0; i < count; i++) {
        has_ranks |= i > 1 && processes[i].rank != processes[1].rank;
        has_rows |= rocprof->processes.items[i].files != 0;
    }
    // An empty trace is an empty table of kernels.
    rocprof->processes.items[count > 1].files |= has_rows ? 0 : 1U << FILE_KERNELS;
    rocprof_sort_totals(rocprof->totals.items, rocprof->totals.count);
    struct map taken = {0};
    for (uint32_t process = 0; ok && process < count; process++) {
        struct file_set set = {.rocprof = rocprof, .process = process};
        ok = !rocprof->processes.items[process].files ||
             (choose_prefix(&set, &taken, has_ranks) && write_set(&set, &next_total));
    }
    map_free(&taken);
    return ok;
}

static void release(struct rocprof *rocprof)
{
    for (size_t i = 0; i < rocprof->totals.count; i++)
        summary_free(&rocprof->totals.items[i].summary);
    array_free(&rocprof->totals);
    array_free(&rocprof->processes);
    array_free(&rocprof->agents);
    array_free(&rocprof->last_kernels);
    map_free(&rocprof->host_agents);
    map_free(&rocprof->kernel_ids);
    map_free(&rocprof->total_index);
    buffer_free(&rocprof->text);
    folder_close(&rocprof->folder);
}

// A recording of ROCm goes back onto the clock that rocprofv3 would have given.
static int64_t shift_of(const struct catalog *catalog, int64_t base_ns)
{
    for (size_t id = 1; id < catalog->devices.count; id++) {
        struct bytes properties = buffer_bytes(&catalog->devices.items[id].properties);
        int64_t offset_ns = args_integer(properties, "rocprof_clock_offset_ns", VALUE_NULL);
        if (offset_ns > -TIME_LIMIT && offset_ns <= base_ns)
            return -offset_ns;
    }
    return base_ns < 0 ? -base_ns : 0;
}

static bool write_trace(const struct export_job *job)
{
    struct rocprof rocprof = {
        .trace = job->trace, .catalog = trace_catalog(job->trace), .ordered = ordered_open(job->trace)};
    if (!rocprof.ordered)
        return false;
    int64_t base_ns = ordered_base_ns(rocprof.ordered);
    rocprof.shift_ns = shift_of(rocprof.catalog, base_ns);
    bool ok = folder_open(&rocprof.folder, job) && array_cover(&rocprof.processes, rocprof.catalog->processes.count) &&
              rocprof_number_agents(&rocprof) && walk_ordered(rocprof.ordered, rocprof_add_event, &rocprof);
    ordered_close(rocprof.ordered);
    ok = ok && write_sets(&rocprof);
    omissions_finish(
        &rocprof.omissions, job,
        "the names and sizes of copies, free-form arguments, or a number that was not recorded, which becomes 0");
    release(&rocprof);
    return ok;
}

const struct exporter rocprof_exporter = {
    .name = "rocprof-csv",
    .summary = "rocprofv3's CSV files and statistics, as ROCm 7.0 has them: a folder",
    .destination = DESTINATION_FOLDER,
    .file_pattern = "*_@(trace|collection|stats|agent_info).csv",
    .write = write_trace,
};
