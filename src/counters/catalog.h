// The counters that one device has. A vendor is one file that defines a `struct counter_vendor`, and a row in
// vendors.c.
#ifndef COUNTERS_CATALOG_H
#define COUNTERS_CATALOG_H

#include "base/buffer.h"
#include "model/strings.h"
#include "spool/counter_plan.h"

#define COUNTER_NONE UINT32_MAX
#define SLOTS_UNLIMITED UINT32_MAX

// A hardware counter that another is worked out from.
struct counter_input {
    uint32_t counter;
    unsigned uses; // of enum counter_use
};

// Texts belong to the catalog.
struct counter {
    const char *name;
    const char *group;
    const char *description; // NULL until counter_description() has asked the vendor
    const char *expression;  // NULL for a hardware counter
    uint32_t block;
    uint32_t kind; // the vendor's own, as is `event`
    uint64_t event;
    bool unlisted; // another spelling of a listed counter
    bool refused;  // this user may not read it

    // Set by counter_resolve().
    bool resolved;
    const char *formula; // the expression in terms of hardware counters and device properties alone
    ARRAY(struct counter_input) inputs;
};

struct counter_block {
    const char *name;
    uint32_t slots; // how many of its counters one pass can hold
};

// Where catalogs come from.
struct counter_sources {
    const char *definitions;   // a file in the layout of ROCm's counter_defs.yaml, or NULL
    void *(*open_cupti)(void); // as dlopen(); gives NULL, with the error set, if there is none
};

struct counter_catalog {
    const struct counter_vendor *vendor;
    struct counter_sources sources;
    const char *device; // the chip, the architecture, or "cpu"
    ARRAY(struct counter) counters;
    ARRAY(struct counter_block) blocks;
    struct buffer refusal; // why this user cannot collect some counters, and the remedy; empty if all is well
    bool user_space_only;
    void *vendor_state;

    struct strings texts;
    ARRAY(uint32_t) by_name; // by the name's id in `texts`: the counter's index plus one
};

// Names that the device lacks are passed over.
struct counter_set {
    const char *name; // NULL ends the table
    const char *counters;
};

// A member marked "optional" may be NULL.
struct counter_vendor {
    enum counter_collector collector;
    const struct counter_set *sets;
    bool has_device_properties; // an expression may name one, in lower case
    const char *planner;        // with count_passes: who that is, to begin a sentence
    bool batches_are_passes;    // count_passes refuses what takes more than one, so that our planner makes the passes
    // Whether people could mean one of this vendor's devices by that name. Loads nothing.
    bool (*claims)(const char *device);
    // The name of the first such device in this machine, or NULL.
    const char *(*installed)(const struct counter_sources *sources);
    bool (*open)(struct counter_catalog *catalog, const char *device);
    // Appends the devices that have a counter of that name, each after ", ".
    void (*who_has)(const struct counter_sources *sources, const char *name, struct buffer *devices);
    // Optional: the counter that a name stands for, where that needs more than a look-up. It may add to the catalog.
    // Otherwise COUNTER_NONE, perhaps with a sentence in `hint`.
    uint32_t (*choose)(struct counter_catalog *catalog, const char *name, struct buffer *hint);
    // Optional, for a vendor whose descriptions are slow to fetch.
    const char *(*describe)(struct counter_catalog *catalog, uint32_t counter);
    // Optional, for a vendor that plans the passes itself. It fails for counters that it cannot take together, and
    // with `passes` NULL checks only that.
    bool (*count_passes)(struct counter_catalog *catalog, const uint32_t *counters, size_t count, size_t *passes);
    // Optional: sets `refusal` and each `refused`, where that costs too much to do on opening.
    void (*check_permission)(struct counter_catalog *catalog);
    void (*close)(struct counter_catalog *catalog); // optional
};

extern const struct counter_vendor nvidia_counters, amd_counters, cpu_counters, vulkan_counters;
// In the order in which installed devices are tried.
extern const struct counter_vendor *const counter_vendors[];
extern const size_t counter_vendor_count;

// Whether the vendor itself spreads a batch of metrics over passes, as CUPTI does.
static inline bool counter_vendor_schedules(const struct counter_vendor *vendor)
{
    return vendor->count_passes && !vendor->batches_are_passes;
}

// NULL, with the error set, if no vendor knows the device.
const struct counter_vendor *counter_vendor_of(const char *device, const struct counter_sources *sources);

// Close the catalog whatever the result.
bool counter_catalog_open(struct counter_catalog *catalog, const struct counter_vendor *vendor, const char *device,
                          const struct counter_sources *sources);
// Fills a zeroed catalog with the counters that every Vulkan device has, and loads no driver.
bool vulkan_catalog_of_statistics(struct counter_catalog *catalog);
void counter_catalog_close(struct counter_catalog *catalog);

uint32_t counter_find(const struct counter_catalog *catalog, const char *name);
const char *counter_description(struct counter_catalog *catalog, uint32_t counter);
// Finds the counter's inputs. Fails where its definition is faulty.
bool counter_resolve(struct counter_catalog *catalog, uint32_t counter);

// NVIDIA's names are [PREFIX.]UNIT__QUANTITY[.SUFFIX]. Gives the suffix with its dot, which is empty for other names.
static inline const char *metric_suffix(const char *name)
{
    const char *quantity = strstr(name, "__");
    return quantity ? quantity + strcspn(quantity, ".") : name + strlen(name);
}

// ---- For vendors

// Copies the texts, and replaces a counter of the same name. COUNTER_NONE when memory runs out.
uint32_t counter_add(struct counter_catalog *catalog, struct counter counter);
// Finds or adds it. COUNTER_NONE when memory runs out.
uint32_t counter_block(struct counter_catalog *catalog, const char *name, uint32_t slots);
// A copy that lasts as long as the catalog. NULL stays NULL.
const char *counter_catalog_keep(struct counter_catalog *catalog, const char *text);

#endif
