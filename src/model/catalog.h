// Everything about a trace that is not an event. Events refer to it by id. In each array, entry 0 stands for "none" and
// is safe to read, and a source never yields an id that is out of range.
#ifndef MODEL_CATALOG_H
#define MODEL_CATALOG_H

#include "base/buffer.h"
#include "base/map.h"
#include "base/numbers.h"
#include "model/health.h"
#include "model/strings.h"
#include "schema/stack.h"

// Numbers are VALUE_NULL and names are 0 where unknown.
struct process {
    int64_t uid; // random, since pids repeat
    int64_t pid;
    int64_t rank;
    int64_t exit_code;
    int64_t signal;
    uint32_t host;
    uint32_t name;
};

struct device {
    int64_t number; // what the API calls it
    int64_t rank;
    uint32_t name;
    struct buffer properties; // encoded as in args.h
};

// A thread, or a stream of a device as one process sees it.
struct track {
    int64_t number; // the thread's or the stream's id
    uint32_t process;
    uint32_t device; // 0 for a thread
    uint32_t name;
};

// A call stack is its innermost frame, in a tree that holds each stack once.
struct stack_frame {
    uint32_t caller; // a stack with a smaller id, or 0
    uint32_t function, file;
    uint32_t line;  // 0 where unknown
    uint16_t depth; // 1 for the outermost
    uint8_t owner;  // an enum code_owner
    bool is_python;
};

#define STACK_DEPTH_MAX 1024
#define STACK_LINE_MAX (UINT32_MAX >> 3)

// The property of a trace that another tool recorded.
#define PROPERTY_SOURCE_FORMAT "source_format"
// Some of the job's process groups hold several ranks, but not all.
#define PROPERTY_HAS_SUBGROUPS "has_subgroups"
// Those of a piece of a longer trace: the bounds of its part, on the events' clock.
#define PROPERTY_PART_START "part_start_ns"
#define PROPERTY_PART_END "part_end_ns"
// Of a device in an extract, which lacks the work to tell it from: what device_own_ns() gave.
#define PROPERTY_OWN_TIME "own_time_ns"

struct catalog {
    struct strings strings;
    ARRAY(struct process) processes;
    ARRAY(struct device) devices;
    ARRAY(struct track) tracks;
    ARRAY(struct stack_frame) stacks;
    struct map stack_ids;
    struct health health;
    int64_t start_ns, end_ns; // the recording's span; VALUE_NULL while nothing is known
    int64_t event_count;      // stored so far, which gives the next one its id
    uint32_t tool;            // what made the trace
    struct buffer properties; // facts about the run, encoded as in args.h; never the environment
    // The keys in the first so many bytes of those. NCCL adds one for each rank and communicator.
    struct strings property_keys;
    size_t properties_indexed;
};

bool catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

// Each returns the new entry's id, or 0 when memory runs out.
uint32_t catalog_add_process(struct catalog *catalog, int64_t pid);
uint32_t catalog_add_device(struct catalog *catalog, int64_t number);
uint32_t catalog_add_track(struct catalog *catalog, uint32_t process, uint32_t device, int64_t number);
// Gives the same id for the same frame and caller. It sets the depth, and past the limit gives the caller.
uint32_t catalog_add_stack(struct catalog *catalog, struct stack_frame frame);

// To a device, or with 0 to the run. The first value of a key stays. False when memory runs out.
bool catalog_add_property(struct catalog *catalog, uint32_t device, struct arg property);

static inline void catalog_cover(struct catalog *catalog, int64_t start_ns, int64_t end_ns)
{
    if (catalog->start_ns == VALUE_NULL || start_ns < catalog->start_ns)
        catalog->start_ns = start_ns;
    catalog->end_ns = most_of(catalog->end_ns, end_ns);
}

static inline struct bytes catalog_bytes(const struct catalog *catalog, int64_t string)
{
    return strings_bytes(&catalog->strings, string);
}

// 0 where the trace does not say, or says what any machine would.
static inline uint32_t catalog_host_of(const struct catalog *catalog, size_t process)
{
    uint32_t host = catalog->processes.items[process].host;
    return bytes_start_with(catalog_bytes(catalog, host), "localhost") ? 0 : host;
}

static inline uint32_t catalog_intern(struct catalog *catalog, const char *text)
{
    return strings_intern(&catalog->strings, bytes_of(text));
}

static inline bool catalog_is_imported(const struct catalog *catalog)
{
    return args_text(buffer_bytes(&catalog->properties), PROPERTY_SOURCE_FORMAT).size != 0;
}

// False for a file of durations alone, whose kernels were laid end to end.
static inline bool catalog_has_timeline(const struct catalog *catalog)
{
    return !health_has(&catalog->health, PROBLEM_NO_START_TIMES);
}

// For a sentence, as in "device 0 of rank 3".
void device_append_title(struct buffer *text, const struct device *device);

// Recorded with --vulkan-timing batches, so its work has no kernels' names or times.
static inline bool device_times_only_batches(const struct device *device)
{
    return bytes_are(args_text(buffer_bytes(&device->properties), "timing"), "batches");
}

static inline bool device_has_api(const struct device *device, const char *api)
{
    return bytes_are(args_text(buffer_bytes(&device->properties), "api"), api);
}

#endif
