// Accounts for all that did not reach the trace.
#include "store/compact/notices.h"
#include "store/compact/state.h"
#include "store/define.h"

#include <errno.h>

static bool expects_work(const struct compactor *compactor)
{
    return compactor->windows.count && strncmp(compactor->control->traced, "nvtx", TRACED_SIZE) != 0;
}

static const char *why_no_work(const struct compactor *compactor)
{
    if (!windows_are_plain(compactor))
        return "No GPU work was launched while the capture was on. If you expected some, capture another part of the "
               "run.";
    if (compactor->totals.calls)
        return "The program called a GPU API but ran no kernel or copy. It may have found no device: see the errors "
               "table, and run gpuline doctor.";
    if (compactor->totals.markers)
        return "No GPU work was recorded, only markers. If you expected some, run gpuline doctor.";
    return "No GPU work was recorded: no process was seen to load a GPU driver. If the program should have found "
           "one, run gpuline doctor.";
}

struct losses compactor_losses(const struct compactor *compactor)
{
    const struct control *control = compactor->control;
    return (struct losses){
        .no_space = atomic_load(&control->lost[LOSS_NO_SPACE]) + compactor->totals.lost_ends,
        .names = atomic_load(&control->lost_names) + compactor->dropped_definitions,
        .reentry = atomic_load(&control->lost[LOSS_REENTRY]),
        .backend = atomic_load(&control->lost[LOSS_BACKEND]),
        .unwritten = compactor->totals.unwritten,
        .broken_lanes = compactor->totals.broken_lanes,
        .too_deep = compactor->spans_too_deep,
    };
}

static void define_drops(const struct control *control, int64_t count, struct buffer *out)
{
    int error = atomic_load(&control->spool_errno);
    const char *format = "The spool had no room (%s), so records were dropped. Free some space, raise the limit, or "
                         "give --spool-dir another folder.";
    if (error == EACCES || error == ENOENT)
        format = "A process could no longer reach the spool (%s), so records were dropped. It changed its user or "
                 "entered a sandbox, or the folder was removed.";
    else if (error == EMFILE || error == ENOMEM)
        format = "A process was at its limit of descriptors or of address space (%s), so records were dropped. Raise "
                 "the limits that ulimit -n and ulimit -v show.";
    define_problem(out, PROBLEM_SPOOL_FULL, count, format, strerror(error ? error : ENOSPC));
}

static void define_unread(const struct compactor *compactor, struct buffer *out)
{
    define_problem(out, PROBLEM_SPOOL_UNREAD, (int64_t)compactor->unread_spools,
                   "A process's spool could not be read to its end (%s). %s", strerror(compactor->unread_error),
                   compactor->unread_error == ENOENT
                       ? "It was removed or overwritten: leave the .spool folder alone."
                       : "Check its owner, and the limits that ulimit -n and ulimit -v show.");
}

static int64_t processes_with_ranges_aside(const struct compactor *compactor)
{
    int64_t count = 0;
    for (size_t i = 0; i < compactor->processes.count; i++)
        count += compactor->processes.items[i].set_aside_bytes != 0;
    return count;
}

// Names, lanes and processes that were lost before stay lost.
void compactor_define_losses(struct compactor *compactor, const struct losses *before, struct buffer *out)
{
    const struct losses now = compactor_losses(compactor);
    compactor->has_named_missing |= notices_define_all(compactor->folder_fd, compactor->control, out) != 0;
    define_drops(compactor->control, (int64_t)(now.no_space - before->no_space), out);
    define_unread(compactor, out);
    define_problem(out, PROBLEM_NESTED_TOO_DEEP, (int64_t)(now.too_deep - before->too_deep), NULL);
    define_problem(out, PROBLEM_TOO_MANY_OPEN_RANGES, processes_with_ranges_aside(compactor), NULL);
    define_problem(out, PROBLEM_LOST_NAMES, (int64_t)now.names, NULL);
    define_problem(out, PROBLEM_SIGNAL_REENTRY, (int64_t)(now.reentry - before->reentry), NULL);
    define_problem(out, PROBLEM_BACKEND_DROPPED, (int64_t)(now.backend - before->backend), NULL);
    define_problem(out, PROBLEM_UNWRITTEN, (int64_t)(now.unwritten - before->unwritten), NULL);
    define_problem(out, PROBLEM_DAMAGED_SPOOL, (int64_t)now.broken_lanes, NULL);
    define_problem(out, PROBLEM_OUT_OF_MEMORY, compactor->out_of_memory, NULL);
}

void compactor_write_totals(struct compactor *compactor, bool is_final)
{
    struct buffer *out = &compactor->definitions;
    const struct compactor_totals *totals = &compactor->totals;
    windows_define_span(compactor);
    compactor_define_losses(compactor, &(struct losses){0}, out);
    if (is_final)
        windows_define_notes(compactor);
    if (compactor->kernel_filter)
        kernel_filter_define_notes(compactor->kernel_filter, totals->kernels_left_out,
                                   is_final && compactor->owns_spool, out);
    define_problem(out, PROBLEM_UNMATCHED_END, totals->overwrites ? 0 : (int64_t)totals->unmatched_ends, NULL);
    bool lost_any = atomic_load(&compactor->control->lost[LOSS_NO_SPACE]) != 0;
    // A CUDA back end that was reached and recorded no call has given the reason itself.
    bool explained = (atomic_load(&compactor->control->vendor_seen[VENDOR_CUDA]) && !totals->calls) ||
                     compactor->has_named_missing || compactor->unread_spools;
    define_problem(out, PROBLEM_NO_GPU_WORK,
                   is_final && !totals->device_work && !lost_any && !explained && expects_work(compactor), "%s",
                   why_no_work(compactor));
}
