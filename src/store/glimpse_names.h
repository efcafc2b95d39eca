// Finds the definitions that a glimpse uses in the running trace, and numbers them anew from 1. The work depends on how
// many it uses, and not on how many the trace has: the search goes back from the newest, and what earlier glimpses
// found is remembered, up to a bound.
#ifndef STORE_GLIMPSE_NAMES_H
#define STORE_GLIMPSE_NAMES_H

#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"

// Strings, origins, places and stacks.
struct name_set {
    struct map numbers; // by the recording's id: the new one
    ARRAY(struct wanted_name) list;
    struct buffer contents;
};

// Set the descriptors, which stay the caller's, and zero the rest.
struct glimpse_names {
    int trace_fd, index_fd;
    uint64_t entry_count;
    struct buffer others; // every definition so far of processes, devices, tracks and problems
    struct name_set now, before;
    size_t searched; // of `now`
    struct buffer block;
    bool failed;
};

// First begin, then want each id, then find them.
bool glimpse_names_begin(struct glimpse_names *names);
// Returns the new id.
uint32_t glimpse_names_want(struct glimpse_names *names, uint32_t id);
bool glimpse_names_find(struct glimpse_names *names);
// By its new id. Empty for what is no string, or was not found.
struct bytes glimpse_names_text(const struct glimpse_names *names, uint32_t number);
// Appends all that were found. Of the threads it gives only those in the set `tracks`, and of other streams than those
// one for each device.
void glimpse_names_define(const struct glimpse_names *names, const struct map *tracks, struct buffer *out);
void glimpse_names_free(struct glimpse_names *names);

#endif
