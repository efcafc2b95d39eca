// The options of `record` that choose what is captured, and when.
#ifndef CLI_CAPTURE_OPTIONS_H
#define CLI_CAPTURE_OPTIONS_H

#include "cli/command.h"
#include "launcher/capture_plan.h"

// clang-format off
#define CAPTURE_OPTIONS \
    {"trace", 't', "LIST", "only these back ends, such as opencl,nvtx"}, \
    {"kernel", 0, "PATTERN", "keep only kernels that match this glob, or MODULE:GLOB; may repeat"}, \
    {"kernel-file", 0, "FILE", "the same, with a pattern on each line"}, \
    {"delay", 0, "TIME", "capture nothing for this long"}, \
    {"duration", 0, "TIME", "stop a capture after this long; the program runs on"}, \
    {"start-paused", 0, NULL, "wait for gpuline_start(), cudaProfilerStart() or gpuline control"}, \
    {"capture-range", 0, "NAME", "capture while a range of this name is open"}, \
    {"schedule", 0, "PLAN", "capture chosen frames, as in skip=10,wait=5,active=3,repeat=2"}, \
    {"frame-marker", 0, "NAME", "a range, mark or API call of this name begins each frame"}, \
    {"ring", 0, "SIZE", "keep only the newest events, as many as fit in this much spool"}, \
    {"save-when", 0, "NAME>TIME", "save the moments around each frame, range or API call that takes longer; may repeat"}, \
    {"save-margin", 0, "TIME", "how much to save on each side. Default: 1s, or twice the event's length"}, \
    {"on-stall", 0, "TIME", "when no device work has finished for this long, say where each thread is, and save the ring"}, \
    {"max-files", 0, "N", "the most captures (default 100), or saves by --save-when and by --on-stall (default 10 each)"}
// clang-format on

// On a bad value it sets the error, for usage_failure(). Free the plan's `kernels` either way.
bool capture_options_read(const struct arguments *arguments, struct capture_plan *plan);

#endif
