// A file's definitions, applied to a catalog, and the way from the file's ids and clocks to the catalog's.
#ifndef STORE_DICTIONARY_H
#define STORE_DICTIONARY_H

#include "base/map.h"
#include "model/batch.h"
#include "model/catalog.h"
#include "store/clock_fit.h"
#include "store/file_stacks.h"

struct file_device {
    uint32_t id; // in the catalog, where several processes' views of one device are merged
    ARRAY(struct clock_sample) samples;
    struct clock_fit fit;
};

struct file_track {
    uint32_t id;
    uint32_t process, device; // the file's ids, which may be defined later
};

// Each array is indexed by the file's id.
struct dictionary {
    struct catalog *catalog;
    uint64_t id_limit;
    uint32_t lost_name; // stands in for an undefined string
    ARRAY(uint32_t) strings;
    struct map far_strings; // those past the limit, as in a few seconds that were cut from a long run
    struct map operators;   // of an origin: the name of its operator
    struct buffer origins;  // their definitions, which wait for the strings
    struct file_stacks stacks;
    ARRAY(uint32_t) processes;
    ARRAY(struct file_device) devices;
    ARRAY(struct file_track) tracks;
    struct map device_by_identity;
    struct map thread_names; // by process and thread id
};

void dictionary_init(struct dictionary *dictionary, struct catalog *catalog, uint64_t file_size);
// Skips what it does not know. False when memory runs out.
bool dictionary_add(struct dictionary *dictionary, struct bytes definitions);
// Call once, after the last definitions.
bool dictionary_finish(struct dictionary *dictionary);
// Corrects a batch's times by its devices' clock fits. Call before dictionary_translate().
void dictionary_fit_clocks(const struct dictionary *dictionary, struct batch *batch);
// Holds wherever the fits could put what lay in this span.
struct span dictionary_fit_span(const struct dictionary *dictionary, struct span span);
void dictionary_translate(const struct dictionary *dictionary, struct batch *batch);
void dictionary_free(struct dictionary *dictionary);

#endif
