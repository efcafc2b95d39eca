// The launcher's side of record --telemetry. The poller starts only once the program uses a GPU that has an address,
// and nothing here waits for it.
#ifndef LAUNCHER_TELEMETRY_TELEMETRY_H
#define LAUNCHER_TELEMETRY_TELEMETRY_H

#include "launcher/telemetry/poller.h"
#include "launcher/telemetry/used_gpus.h"
#include "store/compact/compactor.h"

struct telemetry {
    bool is_on;
    struct control *control;
    struct compactor *compactor;
    struct used_gpus used;
    struct poller poller;
    uint32_t names[SERIES_COUNT]; // each is defined at its first use
    int64_t worked_at_ns, needed_at_ns;
    uint64_t device_work; // as last counted, and when that last grew
    int64_t device_work_at_ns;
};

void telemetry_open(struct telemetry *telemetry, bool is_on, struct control *control, struct compactor *compactor);
// For each that a process makes.
void telemetry_see_definition(struct telemetry *telemetry, const struct definition_header *header,
                              struct bytes content);
// Gives the compactor what is new. Call it often. Readings are kept only while a recorded process lives, since the
// recording's span is then sure to go on past them.
void telemetry_work(struct telemetry *telemetry, bool any_process_lives);
// Leaves no child, until the next telemetry_work(). The launcher may then fork, or count its children.
void telemetry_stop(struct telemetry *telemetry);
void telemetry_close(struct telemetry *telemetry);

#endif
