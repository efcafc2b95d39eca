// Walks a submission's scripts beside its timestamps. Labels and suspended render passes reach across scripts, so they
// are matched here and not while commands are recorded.
#include "inject/vulkan/replay.h"

#include "inject/vulkan/objects.h"
#include "inject/vulkan/pass_names.h"
#include "inject/vulkan/pipelines.h"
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
    struct moment batch_start, batch_end;
    enum untimed_cause script_untimed;
    size_t first_result;     // of the current script
    const struct step *pass; // the beginning of the open render pass, or NULL
    struct moment pass_start;
    uint64_t draws;
    struct bound_code code; // of the last kernel
    struct object code_object;
    size_t buffer;         // whose script is being walked
    size_t next_statistic; // among the probe's results
    struct measurement measurement;
    uint64_t untimed[UNTIMED_CAUSE_COUNT];
};

static void calibrate(struct vulkan_device *device, uint64_t now_ns)
{
    if (!device->can_calibrate || now_ns - device->calibration.host_ns < CALIBRATION_PERIOD_NS)
        return;
    const VkCalibratedTimestampInfoEXT info = {.sType = VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
                                               .timeDomain = VK_TIME_DOMAIN_DEVICE_EXT};
    struct reading reading = {.mask = device->widest_mask};
    uint64_t deviation, after_ticks = recorder_ticks();
    VkResult result = device->below->vkGetCalibratedTimestampsEXT(device->handle, 1, &info, &reading.count, &deviation);
    uint64_t before_ticks = recorder_ticks();
    device->calibration.host_ns = 0;
    if (result == VK_SUCCESS)
        device->calibration = (struct calibration){
            now_ns, vulkan_clock_ns(&device->clock, vulkan_clock_unwrap(&device->clock, reading, now_ns)), after_ticks,
            before_ticks};
}

static struct reading read_result(const struct replay *replay, size_t index)
{
    return (struct reading){*vulkan_probe_result(replay->submission->probe, index),
                            vulkan_family(replay->queue->device, replay->queue->family)->mask};
}

static uint64_t result_ns(const struct replay *replay, size_t index)
{
    const struct vulkan_clock *clock = &replay->queue->device->clock;
    return vulkan_clock_ns(clock, vulkan_clock_near(clock, read_result(replay, index), replay->end_elapsed));
}

static struct moment step_time(const struct replay *replay, const struct step *step, int32_t later)
{
    if (replay->script_untimed || step->untimed)
        return (struct moment){.untimed = replay->script_untimed ? replay->script_untimed : step->untimed};
    uint64_t ns = result_ns(replay, replay->first_result + (size_t)(step->slot + later));
    return (struct moment){
        .ns = ns, .untimed = ns >= replay->times.start && ns <= replay->times.end ? TIMED : UNTIMED_OUTSIDE_BATCH};
}

// Work without times is counted, at the time of its call, and kept out of every total.
static void record(struct replay *replay, struct event *event, struct moment start, struct moment end)
{
    if (replay->submission->silent)
        return;
    event_set(event, COL_TRACK, vulkan_queue_track(replay->queue));
    if (start.untimed || end.untimed) {
        event_add_flags(event, FLAG_BAD_TIME | FLAG_UNTIMED);
        recorder_event(event, replay->submission->entry_ticks, replay->submission->entry_ticks);
        replay->untimed[start.untimed ? start.untimed : end.untimed]++;
        return;
    }
    if (start.ns == DEVICE_TIME_NONE || end.ns == DEVICE_TIME_NONE) {
        recorder_event(event, start.ticks, end.ticks);
        return;
    }
    struct device_times times = replay->times;
    times.start = start.ns;
    times.end = end.ns;
    recorder_work(event, &times);
}

static void begin_event(struct event *event, enum event_kind kind, uint32_t name, int64_t correlation)
{
    event_begin(event, kind);
    event_set(event, COL_NAME, name);
    event_set(event, COL_CORRELATION, correlation);
}

// ---- Counters

static void add_query(struct replay *replay, const struct query *query)
{
    const struct batch_probe *probe = replay->submission->probe;
    if (!probe)
        return;
    bool is_copied = query->kind != QUERY_PERFORMANCE;
    size_t index = vulkan_probe_first_statistic(probe) + replay->next_statistic;
    vulkan_measurement_add(&replay->measurement, query, is_copied ? vulkan_probe_result(probe, index) : NULL);
    replay->next_statistic += is_copied ? STATISTICS_SLOTS : 0;
}

static void add_lack(struct replay *replay, enum query_kind kind, enum unmeasured_cause cause)
{
    struct measurement *measurement = &replay->measurement;
    *(kind == QUERY_PERFORMANCE ? &measurement->lacks_performance : &measurement->lacks_statistics) = cause;
}

static void end_measurement(struct replay *replay, const struct event *work)
{
    if (!replay->queue->device->counting)
        return;
    if (replay->script_untimed)
        replay->measurement.lacks_statistics = replay->measurement.lacks_performance = UNMEASURED_UNTIMED;
    if (!replay->submission->silent)
        vulkan_measurement_record(replay->queue, replay->submission, replay->buffer, &replay->measurement, work);
    replay->measurement = (struct measurement){0};
}

// ---- Steps

static void describe_kernel(struct replay *replay, const struct step *step, struct event *event)
{
    if (step->kernel.code.handle != replay->code.handle || step->kernel.code.kind != replay->code.kind) {
        replay->code = step->kernel.code;
        replay->code_object = vulkan_object(replay->queue->device, replay->code.kind, replay->code.handle);
    }
    const struct object *object = &replay->code_object;
    event_set(event, COL_NAME, vulkan_kernel_name(object, step->name));
    if (object->code.site && !object->name)
        event_set(event, COL_STACK, object->code.site);
    if (object->code.module_name)
        event_set(event, COL_LABEL, object->code.module_name);
    if (step->kernel.has_grid && step->kernel.grid_counts_rays)
        event_add_flags(event, FLAG_GRID_IN_ITEMS);
    for (int i = 0; i < 3; i++) {
        if (step->kernel.has_grid)
            event_set(event, COL_GRID_X + i, step->kernel.grid[i]);
        if (object->code.has_block)
            event_set(event, COL_BLOCK_X + i, object->code.block[i]);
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
    } else {
        describe_kernel(replay, step, &event);
    }
    record(replay, &event, step_time(replay, step, 0), step_time(replay, step, 1));
    if (step->event == EVENT_KERNEL)
        end_measurement(replay, &event);
}

static void end_pass(struct replay *replay, struct moment end)
{
    struct vulkan_queue *queue = replay->queue;
    const struct step *pass = replay->pass;
    if (!pass)
        return;
    uint32_t name = pass->name;
    if (!name && !replay->submission->silent)
        name = vulkan_pass_name(queue->device, &pass->pass, queue->pass_shaders.items, queue->pass_shaders.count);
    struct event event;
    begin_event(&event, EVENT_RENDER_PASS, name, replay->submission->correlation);
    for (int i = 0; i < 3; i++)
        event_set(&event, COL_GRID_X + i, pass->pass.size[i]);
    event_set(&event, COL_VALUE, (int64_t)replay->draws);
    record(replay, &event, replay->pass_start, end);
    end_measurement(replay, &event);
    replay->pass = NULL;
    replay->draws = queue->pass_shaders.count = 0;
}

static void add_draws(struct replay *replay, const struct step *step)
{
    if (!replay->pass)
        return;
    replay->draws += step->draws.count;
    if (step->draws.shaders && !array_push(&replay->queue->pass_shaders, step->draws.shaders))
        recorder_count_lost(1);
}

static void begin_label(label_stack *stack, struct open_label label)
{
    if (stack->count == OPEN_LABELS_MAX) {
        memmove(stack->items, stack->items + 1, --stack->count * sizeof label);
        recorder_count_lost(1);
    }
    if (!array_push(stack, label))
        recorder_count_lost(1);
}

// A label that no recorded submission ran in has no place on the device.
static void end_label(struct replay *replay, label_stack *stack, struct moment end)
{
    if (!stack->count)
        return;
    const struct open_label *label = &stack->items[--stack->count];
    struct event event;
    begin_event(&event, EVENT_DEVICE_RANGE, label->name, label->correlation);
    if (label->correlation != VALUE_NULL)
        record(replay, &event, label->start, end);
}

static void replay_step(struct replay *replay, const struct step *step)
{
    const struct submission *submission = replay->submission;
    switch (step->kind) {
    case STEP_WORK:
        record_work(replay, step);
        break;
    case STEP_PASS_BEGIN:
        end_pass(replay, (struct moment){.untimed = UNTIMED_PASS_LEFT_OPEN});
        replay->pass = step;
        replay->pass_start = step_time(replay, step, 0);
        break;
    case STEP_DRAWS:
        add_draws(replay, step);
        break;
    case STEP_PASS_END:
        end_pass(replay, step_time(replay, step, 0));
        break;
    case STEP_QUERY:
        add_query(replay, step->query);
        break;
    case STEP_UNMEASURED:
        add_lack(replay, step->lack.kind, step->lack.cause);
        break;
    case STEP_LABEL_BEGIN:
        begin_label(&replay->queue->command_labels,
                    (struct open_label){step->name, step_time(replay, step, 0),
                                        submission->silent ? VALUE_NULL : submission->correlation});
        break;
    case STEP_LABEL_END:
        end_label(replay, &replay->queue->command_labels, step_time(replay, step, 0));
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
    const struct batch_probe *probe = replay->submission->probe;
    struct vulkan_clock *clock = &replay->queue->device->clock;
    struct device_times *times = &replay->times;
    replay->end_elapsed = vulkan_clock_unwrap(clock, read_result(replay, probe->result_count - 1), now_ns);
    times->end = vulkan_clock_ns(clock, replay->end_elapsed);
    times->anchor = times->start = result_ns(replay, 0);
    times->anchor_after_ticks = replay->submission->entry_ticks;
    times->anchor_before_ticks = times->seen_ticks = recorder_ticks();
}

static void time_batch(struct replay *replay, uint64_t now_ns)
{
    const struct submission *submission = replay->submission;
    struct vulkan_queue *queue = replay->queue;
    enum untimed_cause untimed = submission->untimed;
    if (submission->probe &&
        vulkan_clock_may_wrap(&queue->device->clock, vulkan_family(queue->device, queue->family)->mask,
                              now_ns - submission->entry_ns))
        untimed = UNTIMED_WRAPPED;
    else if (submission->probe)
        read_batch_times(replay, now_ns);
    uint64_t entry_ticks = submission->entry_ticks, before_ticks = queue->last_end.ticks;
    replay->batch_start =
        (struct moment){replay->times.start, untimed, before_ticks > entry_ticks ? before_ticks : entry_ticks};
    replay->batch_end = (struct moment){replay->times.end, untimed, recorder_ticks()};
}

static uint32_t batch_name(const struct submission *submission)
{
    return submission->name ? submission->name : recorder_name("Submission");
}

static void record_batch(struct replay *replay)
{
    const struct submission *submission = replay->submission;
    struct vulkan_device *device = replay->queue->device;
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    time_batch(replay, now_ns);
    struct event event;
    begin_event(&event, device->times_commands ? EVENT_DEVICE_RANGE : EVENT_GRAPH, batch_name(submission),
                submission->correlation);
    if (device->times_commands)
        event_set(&event, COL_DETAIL, DEVICE_RANGE_BATCH);
    record(replay, &event, replay->batch_start, replay->batch_end);
    if (replay->times.end == DEVICE_TIME_NONE || submission->silent)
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
        queue->queue_labels.items[i].start = replay->batch_start;
        queue->queue_labels.items[i].correlation = replay->submission->correlation;
    }
    queue->last_times = replay->times;
    queue->last_end = replay->batch_end;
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
        replay->buffer = i;
        replay->script_untimed = replay->batch_end.untimed;
        if (!replay->batch_end.untimed && (submission->overwrites || ran_elsewhere_meanwhile(replay, script)))
            replay->script_untimed = UNTIMED_OVERWRITTEN;
        for (size_t step = 0; step < script->steps.count; step++)
            replay_step(replay, &script->steps.items[step]);
        replay->first_result += (size_t)script->slot_count;
    }
    end_pass(replay, (struct moment){.untimed = UNTIMED_PASS_LEFT_OPEN});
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
        begin_label(&queue->queue_labels, (struct open_label){.name = submission->name, .correlation = VALUE_NULL});
    } else {
        replay.times = queue->last_times;
        end_label(&replay, &queue->queue_labels, queue->last_end);
    }
    for (enum untimed_cause cause = TIMED; cause < UNTIMED_CAUSE_COUNT; cause++)
        if (replay.untimed[cause])
            vulkan_report_untimed(cause, replay.untimed[cause]);
}

// ---- Batches that have not finished

// 0 for a render pass that is named after what it draws.
static uint32_t work_name(struct vulkan_device *device, const struct step *step)
{
    if (step->kind != STEP_WORK || step->event != EVENT_KERNEL)
        return step->name;
    struct object code = vulkan_object(device, step->kernel.code.kind, step->kernel.code.handle);
    return vulkan_kernel_name(&code, step->name);
}

// Results are copied out at a batch's end, so nothing tells which of several commands it has got to.
uint32_t vulkan_unfinished_name(const struct vulkan_queue *queue, const struct submission *submission)
{
    uint32_t shared = 0;
    for (size_t i = 0; i < submission->count; i++) {
        const struct script *script = submission->buffers[i].script;
        for (size_t at = 0; script && at < script->steps.count; at++) {
            const struct step *step = &script->steps.items[at];
            if (step->kind != STEP_WORK && step->kind != STEP_PASS_BEGIN)
                continue;
            uint32_t name = work_name(queue->device, step);
            if (!name || (shared && name != shared))
                return batch_name(submission);
            shared = name;
        }
    }
    return shared ? shared : batch_name(submission);
}
