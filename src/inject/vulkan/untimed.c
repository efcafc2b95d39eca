#include "inject/vulkan/untimed.h"

#include "inject/vulkan/chain.h"

static const struct {
    const char *kind, *message;
} problems[] = {
    [UNTIMED_QUEUE] = {"vulkan_no_timestamps",
                       "A Vulkan queue gives no timestamps that gpuline can read, so its work has no times. Submit it "
                       "to a graphics or compute queue to see them."},
    [UNTIMED_NO_HOST_RESET] = {"vulkan_no_timestamps",
                               "gpuline could not switch on VK_EXT_host_query_reset, which it needs to time a Vulkan "
                               "transfer queue. Enable hostQueryReset, or submit to a graphics or compute queue."},
    [UNTIMED_DEVICE_GROUP] = {"vulkan_no_timestamps",
                              "gpuline cannot time a Vulkan device that is a group of several GPUs. Create a device "
                              "for each GPU to see the times."},
    [UNTIMED_PROTECTED] = {"vulkan_untimed", "Vulkan allows no timestamps in protected work, so it has no times. "
                                             "Submit it unprotected to see them."},
    [UNTIMED_NO_MEMORY] = {"vulkan_untimed",
                           "gpuline could not get memory for its Vulkan queries, so some work has no times. Leave more "
                           "memory free, or record with --vulkan-timing batches."},
    [UNTIMED_SHARED_ON_TRANSFER_QUEUE] = {"vulkan_untimed",
                                          "On a Vulkan transfer queue, gpuline cannot time the commands of a command "
                                          "buffer for simultaneous use. Drop that flag, or record with --vulkan-timing "
                                          "batches."},
    [UNTIMED_OVERWRITTEN] = {"vulkan_untimed",
                             "A Vulkan command buffer overwrote gpuline's timestamps, by running on two queues at once "
                             "or twice in one render pass. Record a command buffer for each use, or record with "
                             "--vulkan-timing batches."},
    [UNTIMED_WRAPPED] = {"vulkan_untimed",
                         "A Vulkan batch was pending for so long that its queue's short timestamps may have wrapped, "
                         "so gpuline gives it no times. Submit less at a time, or use another queue."},
    [UNTIMED_BEFORE_CAPTURE] = {"vulkan_untimed",
                                "A Vulkan command buffer was recorded many frames before the capture that it ran in, "
                                "so gpuline had left its timestamps out. Start the capture earlier."},
    [UNTIMED_PASS_LEFT_OPEN] = {"vulkan_untimed",
                                "gpuline did not see a Vulkan render pass end, so it has no times. If an extension's "
                                "command ends it, install a newer gpuline, or record with --vulkan-timing batches."},
    [UNTIMED_OUTSIDE_BATCH] = {"vulkan_untimed",
                               "Some Vulkan timestamps lie outside their own batch, so gpuline left them out. Record "
                               "with --vulkan-timing batches."},
};
_Static_assert(COUNT_OF(problems) == UNTIMED_CAUSE_COUNT, "a problem for each cause");

void vulkan_report_untimed(enum untimed_cause cause, uint64_t count)
{
    recorder_problem(problems[cause].kind, SEVERITY_INCOMPLETE, count, problems[cause].message);
}
