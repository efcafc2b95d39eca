#include "inject/vulkan/clock.h"

#define PERIOD_SHIFT 32
// So far from 0 that the launcher never takes these times for those of a narrow counter.
#define ORIGIN_NS (UINT64_C(3) << 61)

bool vulkan_clock_start(struct vulkan_clock *clock, float period_ns)
{
    if (!(period_ns > 1e-6F && period_ns < 1e9F))
        return false;
    // Scaling by a power of two is exact, and leaves no fraction in any period above 2 ps.
    *clock = (struct vulkan_clock){.period = (uint64_t)(period_ns * (float)(UINT64_C(1) << PERIOD_SHIFT))};
    return true;
}

static uint64_t counts_in(const struct vulkan_clock *clock, uint64_t ns)
{
    return (uint64_t)(((__uint128_t)ns << PERIOD_SHIFT) / clock->period);
}

bool vulkan_clock_may_wrap(const struct vulkan_clock *clock, uint64_t mask, uint64_t ns)
{
    return counts_in(clock, ns) >= mask / 2;
}

int64_t vulkan_clock_near(const struct vulkan_clock *clock, struct reading reading, int64_t elapsed)
{
    uint64_t mask = reading.mask & clock->origin_mask;
    uint64_t ahead = (reading.count - clock->origin - (uint64_t)elapsed) & mask;
    return (int64_t)((uint64_t)elapsed + (ahead > mask / 2 ? ahead | ~mask : ahead));
}

int64_t vulkan_clock_unwrap(struct vulkan_clock *clock, struct reading reading, uint64_t host_ns)
{
    // The host's clock tells how many whole turns have passed unseen.
    uint64_t expected = clock->origin_mask ? counts_in(clock, host_ns - clock->last_host_ns) : 0;
    clock->last_elapsed = vulkan_clock_near(clock, reading, (int64_t)((uint64_t)clock->last_elapsed + expected));
    clock->last_host_ns = host_ns;
    if (reading.mask > clock->origin_mask) {
        clock->origin = reading.count - (uint64_t)clock->last_elapsed;
        clock->origin_mask = reading.mask;
    }
    return clock->last_elapsed;
}

uint64_t vulkan_clock_ns(const struct vulkan_clock *clock, int64_t elapsed)
{
    return ORIGIN_NS + (uint64_t)((__int128_t)elapsed * clock->period >> PERIOD_SHIFT);
}
