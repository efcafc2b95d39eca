// Adds up pulses whose parts follow each other, in memory that does not grow. A zeroed one is empty.
#ifndef ANALYSIS_RUNNING_TOTALS_H
#define ANALYSIS_RUNNING_TOTALS_H

#include "analysis/idle/idle.h"
#include "analysis/pulse.h"

#define TOTALS_NAME_SIZE 256
#define TOTALS_KERNELS_MAX 1024

// Valid UTF-8, cut to fit. Names that become the same share their totals.
struct short_name {
    char text[TOTALS_NAME_SIZE];
};

struct device_key {
    int64_t rank, number;
    struct short_name name;
    struct short_name id; // its UUID or its PCI address, since each process may call another device 0; or empty
};

struct device_totals {
    struct device_key key;
    int64_t busy_ns, idle_ns[CAUSE_COUNT];
};

struct kernel_totals {
    struct short_name name;
    int64_t calls, total_ns;
};

struct step_figure {
    struct short_name kind;
    int64_t median_ns;
};

struct running_totals {
    int64_t until_ns;      // where the next part should begin; 0 before the first
    int64_t unexamined_ns; // between parts, while recording was on
    ARRAY(struct device_totals) devices;
    // The most time first. Past the limit, those with the least are forgotten.
    ARRAY(struct kernel_totals) kernels;
    struct kernel_totals all_kernels;
    struct step_figure steps[STEP_KINDS_KEPT]; // the latest that were seen
    size_t step_count;
};

bool running_totals_add(struct running_totals *totals, const struct pulse *pulse);
void running_totals_free(struct running_totals *totals);

struct device_key device_key_of(const struct catalog *catalog, uint32_t device);

static inline bool device_keys_equal(const struct device_key *a, const struct device_key *b)
{
    return a->rank == b->rank && a->number == b->number && strcmp(a->name.text, b->name.text) == 0 &&
           strcmp(a->id.text, b->id.text) == 0;
}

#endif
