// A running recording, for people: its part of top's screen, and the report of a stall.
#ifndef REPORT_PULSE_TEXT_H
#define REPORT_PULSE_TEXT_H

#include "analysis/pulse.h"
#include "report/terminal.h"

#define PULSE_IN_ONE_LINE (-1)

struct pulse_view {
    const char *name;
    const char *state; // in place of "running", which a pulse cannot tell; or NULL
    int table_rows;    // of each table; or PULSE_IN_ONE_LINE
    int64_t age_ns;    // of a pulse that is no longer fresh; or 0
};

bool pulse_text_write(struct output *output, const struct terminal *terminal, const struct pulse *pulse,
                      const struct pulse_view *view);
// What follows the line that announces a stall.
bool pulse_text_write_stall(struct output *output, const struct terminal *terminal, const struct pulse *pulse);

#endif
