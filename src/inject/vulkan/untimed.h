// Why a piece of work has no times.
#ifndef INJECT_VULKAN_UNTIMED_H
#define INJECT_VULKAN_UNTIMED_H

#include <stdint.h>

enum untimed_cause {
    TIMED,
    UNTIMED_QUEUE,
    UNTIMED_NO_HOST_RESET,
    UNTIMED_DEVICE_GROUP,
    UNTIMED_PROTECTED,
    UNTIMED_NO_MEMORY,
    UNTIMED_SHARED_ON_TRANSFER_QUEUE,
    UNTIMED_OVERWRITTEN,
    UNTIMED_WRAPPED,
    UNTIMED_BEFORE_CAPTURE,
    UNTIMED_PASS_LEFT_OPEN,
    UNTIMED_OUTSIDE_BATCH,
    UNTIMED_CAUSE_COUNT
};

void vulkan_report_untimed(enum untimed_cause cause, uint64_t count);

#endif
