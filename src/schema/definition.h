// Definitions give meaning to the ids in events. The recorder writes them as the file stores them: a header, then
// `size` bytes. A string's bytes are the string; the others hold the fields named below, encoded as in args.h.
// Defining an id again changes the fields that are given. Ids start at 1, and 0 means none.
#ifndef SCHEMA_DEFINITION_H
#define SCHEMA_DEFINITION_H

#include <stdbool.h>
#include <stdint.h>

enum definition_tag {
    DEFINE_STRING,
    DEFINE_PROCESS,       // uid, pid, host, name, rank, exit_code, signal
    DEFINE_DEVICE,        // process, identity, number, name, properties (a list of its own)
    DEFINE_TRACK,         // process, number, name; for a stream also device
    DEFINE_THREAD_NAME,   // process, number, name: the name that the program gave a thread
    DEFINE_PROBLEM,       // kind, severity, count, message
    DEFINE_RECORDING,     // start_ns, end_ns, tool, spool, uid, properties
    DEFINE_CLOCK_SAMPLES, // an array of struct clock_sample; the id is a device's
    DEFINE_ORIGIN,        // an array of struct origin_range, outermost first; the id is drawn from the strings'
    DEFINE_PLACE,         // see stack.h, for both
    DEFINE_STACK,
    DEFINE_TAG_COUNT
};

static inline bool definition_has_id_of_string(uint32_t tag)
{
    return tag == DEFINE_STRING || tag == DEFINE_ORIGIN || tag == DEFINE_PLACE || tag == DEFINE_STACK;
}

struct definition_header {
    uint32_t tag;
    uint32_t id;
    uint32_t size;
};
_Static_assert(sizeof(struct definition_header) == 12, "stored layout");

enum severity {
    SEVERITY_NOTE,       // worth knowing; nothing is missing
    SEVERITY_INCOMPLETE, // something is missing, in an amount that we cannot count in records
    SEVERITY_LOST,       // the problem's count is a number of lost records
};

// A recorder knows its ranges' names only by id, so it gives an origin in both of COLS_ORIGIN, and the reader works out
// their texts.
struct origin_range {
    uint32_t name, category;
};
#define ORIGIN_RANGES_MAX 128

// When a device's clock read `device_ns`, the host's was ahead of it by an amount within these bounds.
struct clock_sample {
    int64_t device_ns;
    int64_t least_offset_ns;
    int64_t most_offset_ns;
};

// The property of a recording that says how many ranks its job has.
#define PROPERTY_WORLD_SIZE "world_size"

#endif
