// Learns from the program's definitions which GPUs it uses: those that it has a stream on. Several of the trace's
// devices may be one GPU, as when ranks share it.
#ifndef LAUNCHER_TELEMETRY_USED_GPUS_H
#define LAUNCHER_TELEMETRY_USED_GPUS_H

#include "base/array.h"
#include "launcher/telemetry/meter.h"
#include "store/define.h"

#define RECENT_DEVICES 4096

struct polled_gpu {
    struct gpu_address address;
    bool is_used;
    bool has_ended;  // nothing more is to be had of it
    bool is_ordered; // the poller has been told to read it
    bool was_blamed;
    int64_t silent_ns; // since its last report, while it was ordered
    struct meter meter;
};

// As a reader of the trace sees it: each process defines it anew, with the same identity and rank.
struct traced_device {
    uint64_t identity; // a hash of both
    uint32_t id, gpu;
    bool is_used;
    uint32_t track; // once it has had a reading
    // The last of each series that went to that track.
    double stored[SERIES_COUNT];
    int64_t stored_at_ns[SERIES_COUNT];
};

// A zeroed one is empty. Its size does not depend on the number of processes.
struct used_gpus {
    ARRAY(struct polled_gpu) gpus;
    ARRAY(struct traced_device) devices;
    struct recent_device {
        uint32_t id, index;
    } * recent; // by id, modulo RECENT_DEVICES
};

// Returns whether the definition was of a stream on a GPU that can be looked for.
bool used_gpus_learn(struct used_gpus *used, const struct definition_header *header, struct bytes content);
void used_gpus_free(struct used_gpus *used);

#endif
