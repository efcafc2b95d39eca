// One batch of a submit call, or one edge of a queue's label, from then until it is collected.
#ifndef INJECT_VULKAN_SUBMISSION_H
#define INJECT_VULKAN_SUBMISSION_H

#include "inject/vulkan/script.h"

enum submission_kind {
    SUBMISSION_BATCH,
    SUBMISSION_LABEL_BEGIN,
    SUBMISSION_LABEL_END,
};

struct submission {
    struct submission *next;
    enum submission_kind kind;
    uint32_t name;
    int64_t correlation;
    uint64_t entry_ticks, entry_ns;
    enum untimed_cause untimed;
    uint64_t watched_value;    // or 0 if the watcher does not time it
    struct batch_probe *probe; // or NULL
    bool silent;               // it was made while the capture was paused, or its call failed
    bool follows_gap;          // labels may have ended unseen
    bool overwrites;           // some of its own timestamps
    size_t count;
    struct submitted {
        struct script *script;  // a reference, or NULL
        uint64_t ordinal;       // among the script's submissions
        VkCommandBuffer before; // ours, to run before the program's; often NULL
    } buffers[];
};

#endif
