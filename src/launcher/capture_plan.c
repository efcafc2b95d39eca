#include "launcher/capture_plan.h"

#include "store/compact/kernel_filter.h"

#define MARKERS_BACKEND "nvtx"

static bool has_watch(const struct capture_rules *rules, enum watch_role role)
{
    for (uint32_t i = 0; i < rules->watch_count; i++)
        if (rules->watches[i].role == role)
            return true;
    return false;
}

bool capture_plan_has_trigger(const struct capture_plan *plan)
{
    return plan->rules.program_may_pause || plan->rules.schedule.active || has_watch(&plan->rules, WATCH_CAPTURE);
}

bool capture_plan_saves_slow_events(const struct capture_plan *plan)
{
    return plan->rules.frame_limit_ns || has_watch(&plan->rules, WATCH_SLOW);
}

bool capture_plan_numbers_files(const struct capture_plan *plan)
{
    if (plan->rules.ring_bytes)
        return plan->stall_ns || capture_plan_saves_slow_events(plan);
    return plan->duration_ns || capture_plan_has_trigger(plan);
}

bool capture_plan_needs(const struct capture_plan *plan, const char *backend)
{
    return backend_is_traced(plan->traced, backend) ||
           (plan->rules.watch_count && strcmp(backend, MARKERS_BACKEND) == 0);
}

bool capture_plan_publish(const struct capture_plan *plan, struct control *control, int folder_fd)
{
    struct capture_control *capture = &control->capture;
    struct capture_rules *rules = &capture->rules;
    memcpy(control->traced, plan->traced, TRACED_SIZE);
    *rules = plan->rules;
    rules->starts_paused = plan->delay_ns || capture_plan_has_trigger(plan);
    rules->mutes_markers =
        !backend_is_traced(plan->traced, MARKERS_BACKEND) && !backend_is_traced(plan->traced, "roctx");
    rules->filters_kernels = plan->kernels.size != 0;
    atomic_store(&capture->delayed, plan->delay_ns != 0);
    atomic_store(&capture->gate, GATE_STEP | (rules->watch_count || rules->mutes_markers ? GATE_WATCHING : 0));
    if (!rules->starts_paused)
        capture_switch(capture, true, control->base_ticks);
    if (!rules->filters_kernels)
        return true;
    rules->left_out_name = atomic_fetch_add(&control->last_string, 1) + 1;
    return kernel_filter_store(folder_fd, buffer_bytes(&plan->kernels));
}
