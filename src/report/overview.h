// The first screen: what a user sees when a recording ends, and at the top of the default report.
#ifndef REPORT_OVERVIEW_H
#define REPORT_OVERVIEW_H

#include "analysis/advice/advice.h"
#include "analysis/idle/idle.h"
#include "analysis/start_up.h"
#include "analysis/step_kinds.h"
#include "report/terminal.h"

// The whole screen. Fits the terminal behind `fd`, if there is one.
bool overview_print(struct trace *trace, int fd);
// Only its first lines, which need no scan unless ranks may hang, and the command that gives the rest.
bool overview_print_brief(struct trace *trace, int fd);
// Whether the whole first screen should take less than about half a second.
bool overview_is_quick(const struct trace *trace);

// The rest is for a report that puts its own tables under the top of the screen.
struct overview {
    const struct breakdown *breakdown;
    const struct idle *idle;
    const struct advice *advice;
    const struct step_kinds *steps;
    struct start_up start_up;
};

// Does all the scans, and may add to the trace's health.
bool overview_measure(struct trace *trace, struct overview *overview);

// A hang, if one has been found; the line that names the trace; and its problems.
void overview_write_health(struct output *output, const struct terminal *terminal, struct trace *trace);
void overview_write_problem(struct paragraph *line, const struct problem *problem);
void overview_append_device(struct buffer *label, struct trace *trace, uint32_t id, bool has_others);
// Start-up, and a bar for each device.
void overview_write_devices(struct output *output, const struct terminal *terminal, struct trace *trace,
                            const struct overview *overview);
// A small timeline of how busy each device was.
void overview_write_activity(struct output *output, const struct terminal *terminal, struct trace *trace,
                             const struct overview *overview);
void overview_write_nothing(struct output *output, const struct terminal *terminal, struct trace *trace);

#endif
