// From the names that were asked for to a device's counters.
#ifndef COUNTERS_SELECTION_H
#define COUNTERS_SELECTION_H

#include "counters/catalog.h"

// Indexes into a catalog. A zeroed one is empty.
struct counter_list {
    uint32_t *items;
    size_t count, capacity;
};

// Each name is a counter, a named set, or "all". Every counter comes once, resolved, in the order first asked for.
bool counters_select(struct counter_catalog *catalog, const struct strings *names, struct counter_list *chosen);
// Takes only "all" and the sets that the device has, and passes over other names.
bool counters_select_sets(struct counter_catalog *catalog, const struct strings *names, struct counter_list *chosen);

// Opens the catalog of `device` and selects from it. With no device, takes the first one in this machine that has all
// the names. Close the catalog and free the list whatever the result.
bool counters_open_and_select(struct counter_catalog *catalog, const char *device,
                              const struct counter_sources *sources, const struct strings *names,
                              struct counter_list *chosen);

#endif
