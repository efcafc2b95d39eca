// What the user asked to have captured.
#ifndef LAUNCHER_CAPTURE_PLAN_H
#define LAUNCHER_CAPTURE_PLAN_H

#include "base/buffer.h"
#include "spool/control.h"

struct capture_plan {
    char traced[TRACED_SIZE]; // as in the control page
    struct capture_rules rules;
    int64_t delay_ns, duration_ns; // or 0
    int64_t stall_ns;              // with no finished work, that is reported; or 0
    int64_t margin_ns;             // around a slow event; VALUE_NULL to let its length decide
    struct buffer kernels;         // patterns, each with a NUL after it
    bool force;                    // numbered files replace those that exist
};

// Whether something in the program starts the captures, and not the clock.
bool capture_plan_has_trigger(const struct capture_plan *plan);
bool capture_plan_saves_slow_events(const struct capture_plan *plan);
// Whether numbered files are to be expected. `gpuline control` can ask any recording for some.
bool capture_plan_numbers_files(const struct capture_plan *plan);
// Whether the program needs this back end's hooks.
bool capture_plan_needs(const struct capture_plan *plan, const char *backend);
// Fills in the control page, whose clock is set.
bool capture_plan_publish(const struct capture_plan *plan, struct control *control, int folder_fd);

#endif
