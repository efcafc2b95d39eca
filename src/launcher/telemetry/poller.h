// The poller is gpuline itself, run again under another name, with a thread for each GPU. It is a process and not a
// thread of the launcher because a driver's call can hang for good or crash, and only a process can then be left
// behind.
//
// The two talk over a socket of packets. The launcher never waits on it, and sends an order only when its wish changes.
// While a GPU is wanted, its thread reports ten times a second, with a reading or without.
#ifndef LAUNCHER_TELEMETRY_POLLER_H
#define LAUNCHER_TELEMETRY_POLLER_H

#include "launcher/telemetry/sensors.h"

#include <sys/types.h>

#define POLLER_NAME "gpuline-sensors"
#define POLLED_GPUS_MAX 128

struct poll_order {
    uint32_t gpu; // the launcher's number for it
    bool is_wanted;
    bool ticks_are_cpu_counter;
    struct gpu_address address;
};

enum poll_outcome {
    POLL_READ,
    POLL_SKIPPED, // it sleeps, or is being let go to sleep
    POLL_FAILING, // for the trouble given; polling goes on
    POLL_ENDED,   // for the trouble given, or because the GPU has no sensors that we know
};

struct poll_report {
    uint32_t gpu;
    uint32_t outcome;
    uint64_t ticks;
    struct sensor_values values;
    char trouble[SENSOR_TROUBLE_SIZE];
};

// A zeroed one is not running.
struct poller {
    pid_t pid; // until it is known to have ended
    bool is_listening;
    int channel;
};

// False with errno set.
bool poller_start(struct poller *poller);
// False if there is no room just now. Any order to a GPU that was being let go to sleep has it read again.
bool poller_order(const struct poller *poller, const struct poll_order *order);
// STEP_END when no report is waiting, and STEP_FAILED when the poller has gone.
enum step poller_receive(const struct poller *poller, struct poll_report *report);
// Tells it to end, and does not wait. Call it again until `pid` is 0.
void poller_dismiss(struct poller *poller);
// Waits only briefly for one that is stuck in the kernel.
void poller_stop(struct poller *poller);

// The poller's own main().
_Noreturn void poller_main(void);

#endif
