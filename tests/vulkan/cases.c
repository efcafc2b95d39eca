// Small Vulkan programs: vulkan_cases NAME. The tests say what each should leave in a trace.
#include "future_features.h"
#include "setup.h"

#include <gpuline/annotate.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FOREVER UINT64_MAX

static VkCommandBuffer one_dispatch(const char *name, VkCommandBufferUsageFlags flags)
{
    VkCommandBuffer buffer = begin(flags);
    dispatch(buffer, new_pipeline(name, NULL, 0), 1);
    return end(buffer);
}

static void case_kernels(void)
{
    VkBuffer arguments = new_buffer(12, TRANSFERS | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT);
    VkPipeline late = new_pipeline(NULL, NULL, 0);
    VkCommandBuffer buffer = begin(0);
    vkCmdUpdateBuffer(buffer, arguments, 0, 12, (uint32_t[]){2, 1, 1});
    barrier(buffer);
    dispatch(buffer, new_pipeline("pipeline", "ignored", 32), 5);
    vkCmdDispatchBase(buffer, 0, 0, 0, 2, 3, 4);
    vkCmdDispatchIndirect(buffer, arguments, 0);
    dispatch(buffer, new_pipeline(NULL, "module", 0), 1);
    dispatch(buffer, late, 1);
    dispatch(buffer, new_pipeline(NULL, NULL, 4), 1);
    dispatch(buffer, new_pipeline(NULL, NULL, 4), 1);
    dispatch(buffer, new_pipeline(NULL, NULL, 16), 1);
    name_object(VK_OBJECT_TYPE_PIPELINE, late, "late");
    run(buffer);
}

static void submit_gated(VkCommandBuffer buffer, VkSemaphore timeline, uint64_t awaited, uint64_t signalled)
{
    VkTimelineSemaphoreSubmitInfo values = {TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, 1, &awaited, 1, &signalled};
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkSubmitInfo batch = {TYPE(SUBMIT_INFO), &values, 1, &timeline, &stage, 1, &buffer, 1, &timeline};
    CHECK(vkQueueSubmit(queues[0], 1, &batch, VK_NULL_HANDLE));
}

static void await(VkSemaphore timeline, uint64_t value)
{
    CHECK(vkWaitSemaphores(device, &(VkSemaphoreWaitInfo){TYPE(SEMAPHORE_WAIT_INFO), NULL, 0, 1, &timeline, &value},
                           FOREVER));
}

// Nothing runs until the last submit has returned, so a layer that waited would hang.
static void case_pending(void)
{
    VkCommandBuffer buffer = one_dispatch("again", SIMULTANEOUS);
    VkSemaphore timeline = new_timeline();
    for (uint64_t i = 1; i <= 100; i++)
        submit_gated(buffer, timeline, i, i + 1);
    CHECK(vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){TYPE(SEMAPHORE_SIGNAL_INFO), NULL, timeline, 1}));
    await(timeline, 101);
}

static void case_batches(void)
{
    VkCommandBuffer twice = one_dispatch("twice", SIMULTANEOUS), once = one_dispatch("once", 0);
    VkCommandBufferSubmitInfo infos[] = {{TYPE(COMMAND_BUFFER_SUBMIT_INFO), .commandBuffer = twice},
                                         {TYPE(COMMAND_BUFFER_SUBMIT_INFO), .commandBuffer = once},
                                         {TYPE(COMMAND_BUFFER_SUBMIT_INFO), .commandBuffer = twice}};
    VkSubmitInfo2 batches[] = {{TYPE(SUBMIT_INFO_2), .commandBufferInfoCount = 3, .pCommandBufferInfos = infos},
                               {TYPE(SUBMIT_INFO_2)},
                               {TYPE(SUBMIT_INFO_2), .commandBufferInfoCount = 1, .pCommandBufferInfos = infos}};
    CHECK(vkQueueSubmit2(queues[0], 3, batches, VK_NULL_HANDLE));
    CHECK(vkQueueSubmit(queues[0], 0, NULL, VK_NULL_HANDLE));
    VkDeviceGroupSubmitInfo group = {TYPE(DEVICE_GROUP_SUBMIT_INFO), .commandBufferCount = 1,
                                     .pCommandBufferDeviceMasks = &(uint32_t){1}};
    VkSubmitInfo grouped = {TYPE(SUBMIT_INFO), .pNext = &group, .commandBufferCount = 1, .pCommandBuffers = &twice};
    CHECK(vkQueueSubmit(queues[0], 1, &grouped, VK_NULL_HANDLE));
    CHECK(vkDeviceWaitIdle(device));
}

static void case_secondaries(void)
{
    const VkCommandBufferInheritanceInfo nothing = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO)};
    VkPipeline outer = new_pipeline("outer", NULL, 0), inner = new_pipeline("shared", NULL, 0);
    VkCommandBuffer shared = begin_in(pool, SIMULTANEOUS, &nothing), single = begin_in(pool, 0, &nothing);
    for (int i = 0; i < 40; i++)
        dispatch(shared, inner, 1);
    dispatch(single, new_pipeline("single", NULL, 0), 1);
    VkCommandBuffer primaries[] = {begin(0), begin(0)};
    dispatch(primaries[0], outer, 1);
    vkCmdExecuteCommands(primaries[0], 3, (VkCommandBuffer[]){end(shared), end(single), shared});
    dispatch(primaries[0], outer, 1);
    vkCmdExecuteCommands(primaries[0], 1, &shared);
    vkCmdExecuteCommands(primaries[1], 1, &shared);
    end(primaries[0]);
    end(primaries[1]);
    for (int round = 0; round < 2; round++) {
        submit(queues[0], 2, primaries, VK_NULL_HANDLE);
        CHECK(vkQueueWaitIdle(queues[0]));
    }
}

// Enough rounds for the layer to use its own command buffers and queries again, in each way of starting afresh.
static void case_resets(void)
{
    VkPipeline pipelines[] = {new_pipeline("even", NULL, 0), new_pipeline("odd", NULL, 0)};
    VkFence fence = new_fence();
    VkCommandBuffer buffer = begin(0);
    for (int round = 0; round < 150; round++) {
        for (int i = 0; i < (round == 1 ? 2500 : 1); i++)
            dispatch(buffer, pipelines[round % 2], 1);
        submit(queues[0], 1, (VkCommandBuffer[]){end(buffer)}, fence);
        CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, FOREVER));
        CHECK(vkResetFences(device, 1, &fence));
        if (round % 3) {
            CHECK(vkResetCommandPool(device, pool, 0));
            CHECK(vkBeginCommandBuffer(buffer, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)}));
        } else {
            vkFreeCommandBuffers(device, pool, 1, &buffer);
            buffer = begin(0);
        }
    }
}

static void case_labels(void)
{
    VkPipeline pipeline = new_pipeline("work", NULL, 0);
    VkCommandBuffer first = begin(0), second = begin(0);
    name_object(VK_OBJECT_TYPE_COMMAND_BUFFER, first, "first batch");
    name_object(VK_OBJECT_TYPE_QUEUE, queues[0], "main queue");
    dispatch(first, pipeline, 1);
    label(first, "across");
    label(first, "inner");
    dispatch(first, pipeline, 1);
    label(first, NULL);
    dispatch(second, pipeline, 1);
    label(second, NULL);
    dispatch(second, pipeline, 1);
    const VkDebugUtilsLabelEXT info = {TYPE(DEBUG_UTILS_LABEL_EXT), .pLabelName = "on the queue"};
    EXTENSION(vkQueueBeginDebugUtilsLabelEXT)(queues[0], &info);
    run(first);
    run(second);
    EXTENSION(vkQueueEndDebugUtilsLabelEXT)(queues[0]);
}

struct worker {
    VkQueue queue;
    VkCommandPool pool;
    VkPipeline pipeline;
    VkFence fence;
    pthread_t thread;
};

static void *work(void *argument)
{
    const struct worker *worker = argument;
    for (int round = 0; round < 80; round++) {
        VkCommandBuffer buffer = begin_in(worker->pool, 0, NULL);
        dispatch(buffer, worker->pipeline, 1);
        submit(worker->queue, 1, (VkCommandBuffer[]){end(buffer)}, worker->fence);
        CHECK(vkWaitForFences(device, 1, &worker->fence, VK_TRUE, FOREVER));
        CHECK(vkResetFences(device, 1, &worker->fence));
        vkFreeCommandBuffers(device, worker->pool, 1, &buffer);
    }
    return NULL;
}

static void work_on(VkQueue left, VkQueue right)
{
    struct worker workers[2];
    for (int i = 0; i < 2; i++)
        workers[i] =
            (struct worker){i ? right : left, new_pool(), new_pipeline(i ? "right" : "left", NULL, 0), new_fence(), 0};
    for (int i = 0; i < 2; i++)
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i].thread, NULL);
}

static void case_queues(void)
{
    work_on(queues[0], queues[1]);
}

// As VK_KHR_internally_synchronized_queues allows. The fake layer has the driver's lock.
static void case_shared_queue(void)
{
    work_on(queues[0], queues[0]);
}

// One batch, which is held up for 100 ms between its second and third dispatch.
static void case_held_up(void)
{
    VkEvent event;
    CHECK(vkCreateEvent(device, &(VkEventCreateInfo){TYPE(EVENT_CREATE_INFO)}, NULL, &event));
    VkPipeline pipeline = new_pipeline("held up", NULL, 0);
    VkCommandBuffer buffer = begin(0);
    dispatch(buffer, pipeline, 1);
    dispatch(buffer, pipeline, 1);
    vkCmdWaitEvents(buffer, 1, &event, VK_PIPELINE_STAGE_HOST_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, NULL, 0, NULL,
                    0, NULL);
    dispatch(buffer, pipeline, 1);
    submit(queues[0], 1, (VkCommandBuffer[]){end(buffer)}, VK_NULL_HANDLE);
    usleep(100000);
    CHECK(vkSetEvent(device, event));
    CHECK(vkQueueWaitIdle(queues[0]));
    vkDestroyEvent(device, event, NULL);
}

// A batch with no commands waits, and holds up the one behind it.
static void case_behind_a_wait(void)
{
    VkSemaphore timeline = new_timeline();
    VkCommandBuffer buffer = one_dispatch("behind", SIMULTANEOUS);
    VkSemaphoreSubmitInfo awaited = {TYPE(SEMAPHORE_SUBMIT_INFO), .semaphore = timeline, .value = 1,
                                     .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    VkSubmitInfo2 wait = {TYPE(SUBMIT_INFO_2), .waitSemaphoreInfoCount = 1, .pWaitSemaphoreInfos = &awaited};
    CHECK(vkQueueSubmit2(queues[0], 1, &wait, VK_NULL_HANDLE));
    for (int i = 0; i < 2; i++)
        submit(queues[0], 1, &buffer, VK_NULL_HANDLE);
    usleep(50000);
    CHECK(vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){TYPE(SEMAPHORE_SIGNAL_INFO), NULL, timeline, 1}));
    CHECK(vkQueueWaitIdle(queues[0]));
}

// As engines do, it records each frame two ahead of the one that it submits. Frame 20 also runs a much older buffer.
static void case_frames(void)
{
    const VkCommandBufferUsageFlags once = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    VkCommandBuffer old = one_dispatch("old", once), buffers[22];
    VkPipeline pipeline = new_pipeline("ahead", NULL, 0);
    for (int frame = -2; frame <= 20; frame++) {
        if (frame >= 0)
            gpuline_frame();
        if (frame < 20) {
            buffers[frame + 2] = begin(once);
            dispatch(buffers[frame + 2], pipeline, 1);
            end(buffers[frame + 2]);
        }
        if (frame >= 0)
            submit(queues[0], frame == 20 ? 2 : 1, (VkCommandBuffer[]){buffers[frame], old}, VK_NULL_HANDLE);
        CHECK(vkQueueWaitIdle(queues[0]));
    }
    gpuline_frame();
}

// The fake layer knows this structure, and no registry does. It ends where readable memory does.
static void case_future_features(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0, "a guard page");
    struct future_features *future = (struct future_features *)(pages + page) - 1;
    *future = (struct future_features){FUTURE_FEATURES_TYPE, NULL, "all of this arrives"};
    tear_down();
    wishes = (struct wishes){.features = future, .last_link = &future->next};
    set_up();
    case_copies();
}

static void case_future_command(void)
{
    require(vkGetDeviceProcAddr(device, "vkCmdSetFutureStateFAKE") != NULL, "a command that sets state");
    require(vkGetDeviceProcAddr(device, "vkCmdDoFutureWorkFAKE") != NULL, "a command that works");
    case_batches();
}

// Long enough for the fake's counter to drift and wrap.
static void case_paced(void)
{
    VkCommandBuffer buffer = begin(0);
    dispatch(buffer, new_pipeline("paced", NULL, 0), 2000);
    end(buffer);
    for (int round = 0; round < 30; round++) {
        submit(queues[0], 1, &buffer, VK_NULL_HANDLE);
        CHECK(vkQueueWaitIdle(queues[0]));
        usleep(round == 15 ? 900000 : 10000);
    }
}

static void case_results(void)
{
    VkFence fence = new_fence();
    require(vkGetFenceStatus(device, fence) == VK_NOT_READY, "not ready");
    require(vkWaitForFences(device, 1, &fence, VK_TRUE, 0) == VK_TIMEOUT, "a timeout");
    require(!vkGetDeviceProcAddr(device, "vkCmdTraceRaysKHR"), "no function that the device lacks");
    VkCommandBuffer buffer = one_dispatch("accepted", SIMULTANEOUS);
    VkSubmitInfo batch = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &buffer};
    for (int i = 0; i < 3; i++)
        vkQueueSubmit(queues[0], 1, &batch, VK_NULL_HANDLE);
    CHECK(vkDeviceWaitIdle(device));
}

static void case_killed(void)
{
    VkSemaphore timeline = new_timeline();
    submit_gated(one_dispatch("awaited", 0), timeline, 0, 1);
    await(timeline, 1);
    raise(SIGKILL);
}

// The test ends it, once the kernel shows in the trace.
static void case_never_waits(void)
{
    submit(queues[0], 1, (VkCommandBuffer[]){one_dispatch("unawaited", 0)}, VK_NULL_HANDLE);
    sleep(100);
}

static void case_stuck(void)
{
    submit_gated(one_dispatch("never", 0), new_timeline(), 1, 2);
    exit(0);
}

static void case_two_devices(void)
{
    for (int i = 0; i < 2; i++) {
        submit(queues[0], 1, (VkCommandBuffer[]){one_dispatch("each", 0)}, VK_NULL_HANDLE);
        CHECK(vkQueueWaitIdle(queues[0]));
        tear_down();
        set_up();
    }
}

static void case_hazard(void)
{
    VkBuffer target = new_buffer(16, TRANSFERS);
    VkCommandBuffer buffer = begin(0);
    for (uint32_t value = 0; value < 2; value++)
        vkCmdFillBuffer(buffer, target, 0, 16, value);
    run(buffer);
}

static void case_paused(void)
{
    const VkCommandBufferUsageFlags once = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    VkCommandBuffer kept = one_dispatch("kept", SIMULTANEOUS);
    submit(queues[0], 1, (VkCommandBuffer[]){one_dispatch("before", once)}, VK_NULL_HANDLE);
    submit(queues[0], 1, &kept, VK_NULL_HANDLE);
    gpuline_start();
    submit(queues[0], 3, (VkCommandBuffer[]){kept, one_dispatch("after", once), kept}, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(queues[0]));
}

int main(int count, char **words)
{
    static const struct test_case cases[] = {
        {"kernels", case_kernels},
        {"pending", case_pending},
        {"batches", case_batches},
        {"secondaries", case_secondaries},
        {"resets", case_resets},
        {"labels", case_labels},
        {"queues", case_queues},
        {"paced", case_paced},
        {"results", case_results},
        {"killed", case_killed},
        {"stuck", case_stuck},
        {"never_waits", case_never_waits},
        {"two_devices", case_two_devices},
        {"passes", case_passes},
        {"suspended", case_suspended},
        {"transfers", case_transfers},
        {"copies", case_copies},
        {"hazard", case_hazard},
        {"paused", case_paused},
        {"draws", case_draws},
        {"own_statistics", case_own_statistics},
        {"builds", case_builds},
        {"shared_queue", case_shared_queue},
        {"held_up", case_held_up},
        {"behind_a_wait", case_behind_a_wait},
        {"frames", case_frames},
        {"future_features", case_future_features},
        {"future_command", case_future_command},
        {"hangs_on_semaphore", case_hangs_on_semaphore},
        {"hangs_on_event", case_hangs_on_event},
    };
    VkPhysicalDeviceFeatures2 features = {TYPE(PHYSICAL_DEVICE_FEATURES_2),
                                          .features.pipelineStatisticsQuery = VK_TRUE};
    if (count == 2 && !strcmp(words[1], "own_statistics"))
        wishes = (struct wishes){.features = &features, .last_link = &features.pNext};
    return run_case(cases, sizeof cases / sizeof *cases, count == 2 ? words[1] : "");
}
