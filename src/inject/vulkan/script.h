// A script is what one recording of a command buffer will do: its steps, and the timestamps between them. It does not
// change once the command buffer has ended, and lives until the last submission of it has been collected.
//
// The timestamps are numbered in the order of execution, and those numbers are the slots of their results. Slot -1 is
// the timestamp before the script and slot `slot_count` the one after, so a step that may not write one of its own can
// borrow a neighbour.
#ifndef INJECT_VULKAN_SCRIPT_H
#define INJECT_VULKAN_SCRIPT_H

#include "inject/vulkan/blocks.h"
#include "inject/vulkan/counters.h"

enum step_kind {
    STEP_WORK, // from its slot to the next
    STEP_PASS_BEGIN,
    STEP_DRAWS, // consecutive ones with the same shaders
    STEP_PASS_END,
    STEP_LABEL_BEGIN,
    STEP_LABEL_END,
    // These two are about the next kernel or end of a pass.
    STEP_QUERY,
    STEP_UNMEASURED,
};

// A pipeline or a shader object.
struct bound_code {
    const void *handle;
    enum object_kind kind;
};

struct pass_target {
    const char *formats; // the device's own text; NULL if memory ran out
    uint32_t size[3];    // width, height and layers
};

struct step {
    enum step_kind kind;
    enum untimed_cause untimed;
    int32_t slot;
    uint32_t name;
    enum event_kind event; // of STEP_WORK
    union {
        struct {
            struct bound_code code; // names the kernel when it is collected, since programs name objects late
            bool has_grid, grid_counts_rays;
            uint32_t grid[3];
        } kernel;
        struct {
            int64_t bytes;
            uint32_t detail, target_name;
        } transfer;
        struct pass_target pass;
        struct {
            uint64_t shaders, count;
        } draws;
        struct query *query; // a reference
        struct {
            enum query_kind kind;
            enum unmeasured_cause cause;
        } lack;
    };
};

// Consecutive slots, which are consecutive queries of one block.
struct run {
    struct block *block; // a reference
    uint32_t first, count;
    bool stashed; // the results are in the block's memory, since their queries were needed again
};

struct script {
    atomic_uint references;
    ARRAY(struct step) steps;
    ARRAY(struct run) runs;
    int32_t slot_count;
    uint32_t query_count, statistics_count; // for counters
    _Atomic uint64_t submit_count;
    bool simultaneous;       // it may be pending more than once
    bool shares_secondaries; // so may some of its queries, through another script
    bool resumes;            // a render pass, so nothing may come between it and the script before
    bool overwrites;         // some of its own timestamps
    // Its last execution, under the collector's lock.
    const struct vulkan_queue *last_queue;
    uint64_t last_start_ns, last_end_ns;
};

void vulkan_script_release(struct vulkan_device *device, struct script *script);
// Gives up the reference for an empty script, which is the same one if nobody else holds it. Both may be NULL.
struct script *vulkan_script_renew(struct vulkan_device *device, struct script *script);
void vulkan_script_add_step(struct script *script, const struct step *step);
// Appends a secondary's steps and slots.
void vulkan_script_include(struct script *script, const struct script *secondary);
// Saves the results that the secondary is about to overwrite, if it has run in this command buffer before.
void vulkan_script_stash(struct vulkan_device *device, struct script *script, const struct script *secondary,
                         VkCommandBuffer buffer);

#endif
