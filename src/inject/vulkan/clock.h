// Turns a device's counter, which has its own period and may wrap, into nanoseconds that do not. The launcher fits
// those to the host's clock. Once a device runs, its clock is used under the collector's lock.
#ifndef INJECT_VULKAN_CLOCK_H
#define INJECT_VULKAN_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

struct vulkan_clock {
    uint64_t period;      // ns per count, times 2^32
    uint64_t origin;      // the count when the first one was seen
    uint64_t origin_mask; // its bits that are known so far; 0 before any count
    int64_t last_elapsed; // counts from the origin to the last one
    uint64_t last_host_ns;
};

// A reading of the counter. Queue families show it with different numbers of valid bits.
struct reading {
    uint64_t count, mask;
};

static inline uint64_t vulkan_clock_mask(uint32_t valid_bits)
{
    return valid_bits < 64 ? (UINT64_C(1) << valid_bits) - 1 : UINT64_MAX;
}

// False if the period makes no sense.
bool vulkan_clock_start(struct vulkan_clock *clock, float period_ns);
// Whether two readings that are this far apart could be mistaken for closer ones.
bool vulkan_clock_may_wrap(const struct vulkan_clock *clock, uint64_t mask, uint64_t ns);
// Counts since the origin, for a reading that the device gave at about `host_ns`.
int64_t vulkan_clock_unwrap(struct vulkan_clock *clock, struct reading reading, uint64_t host_ns);
// The same, for a reading within half a turn of one that has been unwrapped.
int64_t vulkan_clock_near(const struct vulkan_clock *clock, struct reading reading, int64_t elapsed);
uint64_t vulkan_clock_ns(const struct vulkan_clock *clock, int64_t elapsed);

#endif
