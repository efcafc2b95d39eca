// Walks a submission's scripts beside its timestamps. Labels and suspended render passes reach across scripts, so they
// are matched here and not while commands are recorded.
#include "inject/vulkan/replay.h"

#include "inject/vulkan/objects.h"
#include "inject/vulkan/probes.h"
#include "inject/vulkan/queues.h"
#include "spool/futex.h"

// A calibration is a call into the kernel on most drivers.
#define CALIBRATION_PERIOD_NS (2 * NS_PER_MS)
// A program that begins labels and never ends them must not use up memory.
#define OPEN_LABELS_MAX 1024

struct replay {
    struct vulkan_queue *queue;
    const struct submission *submission;
    struct device_times times; // of the whole batch, with the best anchor that there is
    int64_t end_elapsed;
    size_t first_result; // of the current script
    bool trusted;        // the current script's results are those of this execution
    uint32_t pass_name;  // of the open render pass, or 0
    uint64_t pass_start_ns;
    VkPipeline pipeline;
    struct object pipeline_object;
    uint64_t untimed;
};

static void calibrate(struct vulkan_device *device, uint64_t now_ns)
{
    if (!device->can_calibrate || now_ns - device->calibration.host_ns < CALIBRATION_PERIOD_NS)
        return;
    const VkCalibratedTimestampInfoEXT info = {.sType = VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
                                               .timeDomain = VK_TIME_DOMAIN_DEVICE_EXT};
    uint64_t count, deviation, after_ticks = recorder_ticks();
    VkResult result = device->below->vkGetCalibratedTimestampsEXT(device->handle, 1, &info, &count, &deviation);
    uint64_t before_ticks = recorder_ticks();
    device->calibration.host_ns = 0;
    if (result == VK_SUCCESS)
        device->calibration = (struct calibration){
            now_ns, vulkan_clock_ns(&device->clock, vulkan_clock_unwrap(&device->clock, count, now_ns)), after_ticks,
            before_ticks};
}

static uint64_t result_ns(const struct replay *replay, size_t index)
{
    const struct vulkan_clock *clock = &replay->queue->device->clock;
    uint64_t count = *vulkan_probe_result(replay->submission->probe, index);
    return vulkan_clock_ns(clock, vulkan_clock_near(clock, count, replay->end_elapsed));
}

static uint64_t step_ns(const struct replay *replay, const struct step *step, int32_t later)
{
    if (!replay->trusted || !step->timed)
        return DEVICE_TIME_NONE;
    uint64_t ns = result_ns(replay, replay->first_result + (size_t)(step->slot + later));
    return ns >= replay->times.start && ns <= replay->times.end ? ns : DEVICE_TIME_NONE;
}

// Work without times is counted, at the time of its call, and kept out of every total.
static void record(struct replay *replay, struct event *event, uint64_t start_ns, uint64_t end_ns)
{
    if (replay->submission->silent)
        return;
    event_set(event, COL_TRACK, vulkan_queue_track(replay->queue));
    if (start_ns == DEVICE_TIME_NONE || end_ns == DEVICE_TIME_NONE) {
        event_add_flags(event, FLAG_BAD_TIME | FLAG_UNTIMED);
        recorder_event(event, replay->submission->entry_ticks, replay->submission->entry_ticks);
        replay->untimed++;
        return;
    }
    struct device_times times = replay->times;
    times.start = start_ns;
    times.end = end_ns;
    recorder_work(event, &times);
}

static void begin_event(struct event *event, enum event_kind kind, uint32_t name, int64_t correlation)
{
    event_begin(event, kind);
    event_set(event, COL_NAME, name);
    event_set(event, COL_CORRELATION, correlation);
}

static void describe_kernel(struct replay *replay, const struct step *step, struct event *event)
{
    if (step->kernel.pipeline != replay->pipeline) {
        replay->pipeline = step->kernel.pipeline;
        replay->pipeline_object = vulkan_object(replay->queue->device, OBJECT_PIPELINE, replay->pipeline);
    }
    const struct object *object = &replay->pipeline_object;
    uint32_t name = object->name ? object->name : object->pipeline.module_name;
    name = name ? name : object->pipeline.fallback_name;
    event_set(event, COL_NAME, name ? name : recorder_name("Dispatch"));
    if (object->pipeline.module_name)
        event_set(event, COL_LABEL, object->pipeline.module_name);
    for (int i = 0; i < 3; i++) {
        if (step->kernel.has_grid)
            event_set(event, COL_GRID_X + i, step->kernel.grid[i]);
        if (object->pipeline.has_block)
            event_set(event, COL_BLOCK_X + i, object->pipeline.block[i]);
    }
}

static void record_work(struct replay *replay, const struct step *step)
{
    struct event event;
    begin_event(&event, step->event, step->name, replay->submission->correlation);
    if (step->event != EVENT_KERNEL) {
        event_set(&event, COL_VALUE, step->transfer.bytes);
        event_set(&event, COL_DETAIL, step->transfer.detail);
        event_set(&event, COL_LABEL, step->transfer.target_name);
    } else if (!step->name) {
        describe_kernel(replay, step, &event);
    }
    record(replay, &event, step_ns(replay, step, 0), step_ns(replay, step, 1));
}

static void end_pass(struct replay *replay, uint64_t end_ns)
{
    if (!replay->pass_name)
        return;
    struct event event;
    begin_event(&event, EVENT_RENDER_PASS, replay->pass_name, replay->submission->correlation);
    record(replay, &event, replay->pass_start_ns, end_ns);
    replay->pass_name = 0;
}

static void begin_label(label_stack *stack, struct open_label label)
{
    if (stack->count == OPEN_LABELS_MAX) {
        memmove(stack->items, stack->items + 1, --stack->count * sizeof label);
        recorder_count_lost(1);
    }
    if (!list_push(stack, label))
        recorder_count_lost(1);
}

// A label that no recorded submission ran in has no place on the device.
static void end_label(struct replay *replay, label_stack *stack, uint64_t end_ns)
{
    if (!stack->count)
        return;
    const struct open_label *label = &stack->items[--stack->count];
    struct event event;
    begin_event(&event, EVENT_DEVICE_RANGE, label->name, label->correlation);
    if (label->correlation != VALUE_NULL)
        record(replay, &event, label->start_ns, end_ns);
}

static void replay_step(struct replay *replay, const struct step *step)
{
    const struct submission *submission = replay->submission;
    switch (step->kind) {
    case STEP_WORK:
        record_work(replay, step);
        break;
    case STEP_PASS_BEGIN:
        end_pass(replay, DEVICE_TIME_NONE);
        replay->pass_name = step->name;
        replay->pass_start_ns = step_ns(replay, step, 0);
        break;
    case STEP_PASS_END:
        end_pass(replay, step_ns(replay, step, 0));
        break;
    case STEP_LABEL_BEGIN:
        begin_label(&replay->queue->command_labels,
                    (struct open_label){step->name, step_ns(replay, step, 0),
                                        submission->silent ? VALUE_NULL : submission->correlation});
        break;
    case STEP_LABEL_END:
        end_label(replay, &replay->queue->command_labels, step_ns(replay, step, 0));
        break;
    }
}

// Two queues that run one command buffer at the same time write the same queries.
static bool ran_elsewhere_meanwhile(const struct replay *replay, struct script *script)
{
    bool overlaps = script->last_queue && script->last_queue != replay->queue &&
                    script->last_start_ns < replay->times.end && replay->times.start < script->last_end_ns;
    script->last_queue = replay->queue;
    script->last_start_ns = replay->times.start;
    script->last_end_ns = replay->times.end;
    return overlaps;
}

// The batch started after its call began and before we saw it end, which bounds the clock even with no calibration.
static void read_batch_times(struct replay *replay, uint64_t now_ns)
{
    const struct probe *probe = replay->submission->probe;
    struct vulkan_clock *clock = &replay->queue->device->clock;
    struct device_times *times = &replay->times;
    replay->end_elapsed = vulkan_clock_unwrap(clock, *vulkan_probe_result(probe, probe->result_count - 1), now_ns);
    times->end = vulkan_clock_ns(clock, replay->end_elapsed);
    times->anchor = times->start = result_ns(replay, 0);
    times->anchor_after_ticks = replay->submission->entry_ticks;
    times->anchor_before_ticks = times->seen_ticks = recorder_ticks();
}

static void record_batch(struct replay *replay)
{
    const struct submission *submission = replay->submission;
    struct vulkan_device *device = replay->queue->device;
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    if (submission->probe)
        read_batch_times(replay, now_ns);
    struct event event;
    begin_event(&event, device->times_commands ? EVENT_DEVICE_RANGE : EVENT_GRAPH,
                submission->name ? submission->name : recorder_name("Submission"), submission->correlation);
    if (device->times_commands)
        event_set(&event, COL_DETAIL, DEVICE_RANGE_BATCH);
    record(replay, &event, replay->times.start, replay->times.end);
    if (!submission->probe || submission->silent)
        return;
    calibrate(device, now_ns);
    if (device->calibration.host_ns) {
        replay->times.anchor = device->calibration.device_ns;
        replay->times.anchor_after_ticks = device->calibration.after_ticks;
        replay->times.anchor_before_ticks = device->calibration.before_ticks;
        replay->times.seen_ticks = recorder_ticks();
    }
}

// A queue's label runs from the start of the first batch inside it to the end of the last.
static void extend_queue_labels(const struct replay *replay)
{
    struct vulkan_queue *queue = replay->queue;
    for (size_t i = queue->queue_labels.count; i-- > 0 && queue->queue_labels.items[i].correlation == VALUE_NULL;) {
        queue->queue_labels.items[i].start_ns = replay->times.start;
        queue->queue_labels.items[i].correlation = replay->submission->correlation;
    }
    queue->last_times = replay->times;
    queue->last_correlation = replay->submission->correlation;
}

static void replay_batch(struct replay *replay)
{
    const struct submission *submission = replay->submission;
    if (submission->follows_gap)
        replay->queue->command_labels.count = 0;
    record_batch(replay);
    if (!submission->silent)
        extend_queue_labels(replay);
    replay->first_result = 1;
    for (size_t i = 0; i < submission->count; i++) {
        struct script *script = submission->buffers[i].script;
        if (!script)
            continue;
        replay->trusted = submission->probe && !submission->overwrites && !ran_elsewhere_meanwhile(replay, script);
        for (size_t step = 0; step < script->steps.count; step++)
            replay_step(replay, &script->steps.items[step]);
        replay->first_result += (size_t)script->slot_count;
    }
    end_pass(replay, DEVICE_TIME_NONE);
}

static COLD void report_untimed(const struct replay *replay)
{
    if (vulkan_timing_of(replay->queue->device, replay->queue->family) == TIMING_NONE)
        recorder_problem("vulkan_no_timestamps", SEVERITY_INCOMPLETE, replay->untimed,
                         "A Vulkan queue gives no timestamps that gpuline can read, so its work has no times. Submit "
                         "it to a graphics or compute queue of a single device to see them.");
    else
        recorder_problem("vulkan_untimed", SEVERITY_INCOMPLETE, replay->untimed,
                         "Some Vulkan work has no times: it is protected, memory for queries ran out, or its command "
                         "buffer is for simultaneous use and ran on a transfer queue or on two queues at once. Record "
                         "a command buffer for each use to see them.");
}

void vulkan_replay(struct vulkan_queue *queue, const struct submission *submission)
{
    struct replay replay = {.queue = queue,
                            .submission = submission,
                            .times = {.queued = DEVICE_TIME_NONE,
                                      .submitted = DEVICE_TIME_NONE,
                                      .start = DEVICE_TIME_NONE,
                                      .end = DEVICE_TIME_NONE,
                                      .device = queue->device->id}};
    if (submission->kind == SUBMISSION_BATCH) {
        replay_batch(&replay);
    } else if (submission->kind == SUBMISSION_LABEL_BEGIN) {
        begin_label(&queue->queue_labels, (struct open_label){submission->name, DEVICE_TIME_NONE, VALUE_NULL});
    } else {
        replay.times = queue->last_times;
        end_label(&replay, &queue->queue_labels, replay.times.end);
    }
    if (replay.untimed)
        report_untimed(&replay);
}
