// The options that choose counters, which `counters` and `record` share.
#ifndef CLI_COUNTER_OPTIONS_H
#define CLI_COUNTER_OPTIONS_H

#include "cli/command.h"
#include "counters/plan.h"

#define COUNTER_NAMES_SHOWN 12

// clang-format off
#define COUNTER_OPTION_ROWS \
    {"counters", 0, "A,B", "counters by name, or the sets memory, compute, occupancy and all; may be repeated"}, \
    {"counter-file", 0, "FILE", "counters from a file: a name a line, pmc: lines, JSON or YAML; may be repeated"}, \
    {"device", 0, "NAME", "whose counters: GH100, H100, gfx942, MI300X, vulkan, cpu. Default: this machine's"}, \
    {"definitions", 0, "FILE", "counter definitions, in the layout of ROCm's counter_defs.yaml"}, \
    {"max-passes", 0, "N", "leave out the counters that would take more than N passes, and say which"}, \
    {"counters-per-pass", 0, "N", "put at most N hardware counters in a pass"}
// clang-format on

// A zeroed one is empty.
struct counter_choice {
    struct counter_catalog catalog;
    struct plan_limits limits;
    struct counter_list asked;
    struct counter_list kept, left_out; // by --max-passes
    struct pass_plan plan;              // for those kept
};

bool counters_are_asked_for(const struct arguments *arguments);
// These give an exit status, and have printed any failure. The first only opens the catalog and selects.
int counter_choice_open(const struct arguments *arguments, struct counter_choice *choice);
int counter_choice_plan(struct counter_choice *choice);
// Plans the sets among the names from Vulkan's pipeline statistics. False, silently, if that gives nothing.
bool counter_choice_of_statistics(const struct arguments *arguments, struct counter_choice *choice);
void counter_choice_free(struct counter_choice *choice);

// Appends the names, with commas between them, and only the number of those past `most`.
void counter_names_join(const struct counter_catalog *catalog, const struct counter_list *list, size_t most,
                        struct buffer *out);
// The kept counters whose inputs no one pass holds.
bool counter_choice_splits(const struct counter_choice *choice, struct counter_list *split);

#endif
