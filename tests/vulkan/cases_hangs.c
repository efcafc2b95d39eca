// Cases that hang until their input ends.
#include "setup.h"

#include <pthread.h>
#include <stdio.h>

static VkSemaphore timeline;
static VkEvent event;

static void *release_at_end_of_input(void *unused)
{
    while (getchar() != EOF)
        continue;
    if (timeline)
        CHECK(vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){TYPE(SEMAPHORE_SIGNAL_INFO), NULL, timeline, 1}));
    else
        CHECK(vkSetEvent(device, event));
    return unused;
}

static VkCommandBuffer dispatches(const char *name, int count)
{
    VkPipeline pipeline = new_pipeline(name, NULL, 0);
    VkCommandBuffer buffer = begin(0);
    for (int i = 0; i < count; i++)
        dispatch(buffer, pipeline, 1);
    return buffer;
}

// Nothing is waited for before the hang, so only the timer can collect what has finished.
void case_hangs_on_semaphore(void)
{
    pthread_t releaser;
    VkCommandBuffer before = end(dispatches("before", 3)), gated = end(dispatches("gated", 2));
    VkCommandBuffer behind = end(dispatches("behind", 1));
    timeline = new_timeline();
    VkSemaphoreSubmitInfo awaited = {TYPE(SEMAPHORE_SUBMIT_INFO), .semaphore = timeline, .value = 1,
                                     .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    VkCommandBufferSubmitInfo info = {TYPE(COMMAND_BUFFER_SUBMIT_INFO), .commandBuffer = gated};
    VkSubmitInfo2 batch = {TYPE(SUBMIT_INFO_2), .waitSemaphoreInfoCount = 1, .pWaitSemaphoreInfos = &awaited,
                           .commandBufferInfoCount = 1, .pCommandBufferInfos = &info};
    submit(queues[0], 1, &before, VK_NULL_HANDLE);
    CHECK(vkQueueSubmit2(queues[0], 1, &batch, VK_NULL_HANDLE));
    submit(queues[0], 1, &behind, VK_NULL_HANDLE);
    pthread_create(&releaser, NULL, release_at_end_of_input, NULL);
    CHECK(vkQueueWaitIdle(queues[0]));
    pthread_join(releaser, NULL);
}

// The batch stops between two different dispatches.
void case_hangs_on_event(void)
{
    pthread_t releaser;
    VkFence fence = new_fence();
    CHECK(vkCreateEvent(device, &(VkEventCreateInfo){TYPE(EVENT_CREATE_INFO)}, NULL, &event));
    VkCommandBuffer before = end(dispatches("before", 3)), buffer = dispatches("first half", 1);
    name_object(VK_OBJECT_TYPE_COMMAND_BUFFER, buffer, "two halves");
    vkCmdWaitEvents(buffer, 1, &event, VK_PIPELINE_STAGE_HOST_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, NULL, 0, NULL,
                    0, NULL);
    dispatch(buffer, new_pipeline("second half", NULL, 0), 1);
    submit(queues[0], 1, &before, VK_NULL_HANDLE);
    submit(queues[0], 1, (VkCommandBuffer[]){end(buffer)}, fence);
    pthread_create(&releaser, NULL, release_at_end_of_input, NULL);
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    pthread_join(releaser, NULL);
    vkDestroyEvent(device, event, NULL);
}
