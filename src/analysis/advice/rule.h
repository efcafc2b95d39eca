// A rule is a function that turns evidence into items, and one row in advice.c.
#ifndef ANALYSIS_ADVICE_RULE_H
#define ANALYSIS_ADVICE_RULE_H

#include "analysis/advice/advice.h"
#include "analysis/code_rows.h"
#include "analysis/path/what_if.h"
#include "base/units.h"

struct adviser {
    struct trace *trace;
    const struct idle *idle;
    struct advice *advice;
    int64_t devices;
    int64_t span_ns;  // the devices' mean
    int64_t least_ns; // the smallest cost worth mentioning
    // Time that a rule found too scattered to name. The host-bound rule takes it, and so runs after those.
    int64_t scattered_ns, scattered_gaps;
    bool has_named_stalls;
    struct buffer discarded;
    bool failed; // a rule did, and the error is set
};

typedef void (*advice_rule)(struct adviser *adviser);

// All the claims of a kind, added up, with the largest of them.
struct claim_total {
    struct claim sum;
    struct claim largest;
};

void claim_total_add(struct claim_total *total, const struct claim *claim);
struct claim_total adviser_total(const struct adviser *adviser, enum claim_kind kind);
// Whether this much, summed over the devices, is worth an item.
bool adviser_cares(const struct adviser *adviser, int64_t summed_ns);
// Adds an item for `claim`, whose time is summed over the devices. Returns its message, begun with the cost unless it
// is a note, and valid until the next item.
struct buffer *adviser_add(struct adviser *adviser, const char *rule, enum advice_kind kind, const struct claim *claim);

// Adds an item if the gain that a playback predicts is worth one. Returns its message, begun with "About" and the gain;
// or NULL.
struct buffer *adviser_add_estimate(struct adviser *adviser, const char *rule, uint32_t name, int64_t count,
                                    work_factor factor, void *context);
// The same for a gain that the rule has worked out.
struct buffer *adviser_add_gain(struct adviser *adviser, const char *rule, uint32_t name, int64_t count,
                                int64_t gain_ns);

// Which remedies are open to it.
enum program_kind {
    PROGRAM_GRAPHICS,
    PROGRAM_VULKAN, // with no render pass in the trace
    PROGRAM_OPENCL,
    PROGRAM_OTHER,
    PROGRAM_KIND_COUNT
};

enum program_kind adviser_program(const struct adviser *adviser);
// `place` is in the breakdown.
const struct device *adviser_device(const struct adviser *adviser, size_t place);

// A per-device figure.
struct figure adviser_duration(const struct adviser *adviser, int64_t summed_ns);
int64_t adviser_count(const struct adviser *adviser, int64_t summed);
// Appends the words, and then the name in quotes, shortened if it is long.
void adviser_quote(const struct adviser *adviser, struct buffer *message, const char *words, uint32_t name);
// The ranges that held most of `total_ns`, none inside another, largest first. Returns how many.
size_t adviser_holders(const struct adviser *adviser, enum holding holding, int64_t total_ns, uint32_t *names,
                       size_t most);
// The operator inside `outer` that held most, if that is a twentieth of what `outer` held; or 0.
uint32_t adviser_main_operator(const struct adviser *adviser, enum holding holding, uint32_t outer);
// The name of a range, or of a family of them, that held at least half of `total_ns`; or 0.
uint32_t adviser_main_holder(const struct adviser *adviser, enum holding holding, int64_t total_ns);

// ---- Lines of host code, in code_rules.c

// Appends the words and the line that has most of the chosen time, if one has, and makes it the item's.
bool adviser_append_line(struct adviser *adviser, struct buffer *message, const char *words, struct code_choice choice);
// The same for the call that the claim names.
void adviser_append_site(struct adviser *adviser, struct buffer *message, const struct claim *claim);
// Adds an item for each function that holds enough of the stall, whose time is that which `choice` gives. Returns the
// part of the stall that is left, and where most of that has no sample, a sentence that says why; else NULL.
struct claim adviser_name_stall(struct adviser *adviser, const struct claim *stall, struct code_choice choice,
                                const char **why_unsampled);
// Whether most of the short gaps were sampled in one function, on a line that launches nothing.
bool adviser_finds_other_work(struct adviser *adviser);

void advise_on_start_up(struct adviser *adviser);
void advise_on_first_use(struct adviser *adviser);
void advise_on_stalls(struct adviser *adviser);
void advise_on_waits(struct adviser *adviser);
void advise_on_allocation(struct adviser *adviser);
void advise_on_short_gaps(struct adviser *adviser);
void advise_on_copies(struct adviser *adviser);
void advise_on_communication(struct adviser *adviser);
void advise_on_grids(struct adviser *adviser);
void advise_on_shapes(struct adviser *adviser);
void advise_on_stream_waits(struct adviser *adviser);
void advise_on_unknown(struct adviser *adviser);
void advise_on_batches(struct adviser *adviser);
void advise_on_fusion(struct adviser *adviser);
void advise_on_bandwidth(struct adviser *adviser);
void note_missing_work(struct adviser *adviser);
void note_profiler_overhead(struct adviser *adviser);
void note_low_occupancy(struct adviser *adviser);
void note_failed_calls(struct adviser *adviser);
void note_throttling(struct adviser *adviser);

#endif
