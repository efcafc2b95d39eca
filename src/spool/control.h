// The control page: one file per recording, mapped by the launcher and by every recorded process.
// The launcher decides and injected code obeys.
#ifndef SPOOL_CONTROL_H
#define SPOOL_CONTROL_H

#include "spool/address.h"
#include "spool/capture.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INJECT_LIBRARY_VARIABLE "GPULINE_INJECT"
#define CONTROL_FILE_NAME "control"
#define THREAD_TABLE_FILE_NAME "threads"
#define CONTROL_MAGIC UINT64_C(0x314c52544e435047) // "GPCNTRL1"
#define CONTROL_SIZE 8192
#define CLOCK_KNOTS_MAX 48
#define TRACED_SIZE 128

enum loss_cause {
    LOSS_NO_SPACE, // the spool could not be made or could not grow
    LOSS_REENTRY,  // a signal handler recorded in the middle of a record
    LOSS_BACKEND,  // a vendor library or a back end dropped it
    LOSS_CAUSE_COUNT
};

enum system_time {
    SYSTEM_TIME_OFF,
    SYSTEM_TIME_ON,
    SYSTEM_TIME_WITHOUT_PERF, // asking for a perf event would kill the process
};

enum stack_mode {
    STACKS_OFF,
    STACKS_SITES,
    STACKS_ON, // samples too
};

// From `ticks` on, host time is `ns` plus the further ticks times `rate`.
struct clock_knot {
    uint64_t ticks; // since control.base_ticks
    int64_t ns;
    uint64_t rate; // ns per tick, times 2^48
};

// The spools of every version have room for just these.
enum vendor {
    VENDOR_CUDA,
    VENDOR_ROCM,
    VENDOR_COUNT
};

struct control {
    // Fixed before the program starts.
    uint64_t magic;
    uint64_t recording_uid;
    uint64_t base_ticks;
    uint64_t spool_limit;           // bytes per process
    uint32_t ticks_are_cpu_counter; // else they are CLOCK_MONOTONIC_RAW
    uint32_t system_time;           // an enum system_time
    char traced[TRACED_SIZE];       // the back ends to record, with commas between them; empty for all

    // Ids are unique over the whole recording, so those that a forked child inherits stay valid.
    _Alignas(64) _Atomic uint32_t last_string;
    _Atomic uint32_t last_process;
    _Atomic uint32_t last_track;
    _Atomic uint32_t last_device;
    _Atomic uint32_t counters_seen;             // some dispatch was chosen for counters
    _Atomic uint32_t vendor_seen[VENDOR_COUNT]; // its library has loaded the recorder
    _Atomic uint32_t spools_made;               // rises once a new spool file is ready

    _Alignas(64) _Atomic uint64_t lost[LOSS_CAUSE_COUNT];
    _Atomic uint64_t lost_names;
    _Atomic int32_t spool_errno;    // why LOSS_NO_SPACE
    _Atomic uint64_t spooled_bytes; // that the files of all processes take now

    // A futex. The launcher sets it to 1 before it sleeps, and whoever has work for it clears it and wakes it.
    _Alignas(64) _Atomic uint32_t launcher_asleep;
    // A reader of the live trace raises the first, and waits until the second has caught up.
    _Atomic uint32_t flushes_wanted;
    _Atomic uint32_t flushes_done;

    // Only the launcher writes these. They are here so that they outlive it.
    _Alignas(64) _Atomic uint32_t knot_count;
    _Atomic uint32_t only_bystanders_left; // the program has ended, and no process that is left has recorded
    _Atomic uint64_t heartbeat_ticks;
    struct clock_knot knots[CLOCK_KNOTS_MAX];

    struct capture_control capture;
    uint32_t stacks;                                 // an enum stack_mode, fixed before the program starts
    _Atomic uint32_t stacks_are_brief;               // the launcher has seen too many different ones
    _Atomic uint32_t glimpses_wanted, glimpses_done; // as for flushes
    _Atomic int32_t glimpse_errno;                   // why the last was not written
};
_Static_assert(sizeof(struct control) <= CONTROL_SIZE, "the control file holds it");

static inline bool comma_list_has(const char *list, const char *name)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(name) && memcmp(list, name, length) == 0)
            return true;
    }
    return false;
}

static inline bool backend_is_traced(const char *traced, const char *backend)
{
    return !traced[0] || comma_list_has(traced, backend);
}

#endif
