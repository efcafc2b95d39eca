// Advice and device activity, as text for people.
#ifndef REPORT_ADVICE_TEXT_H
#define REPORT_ADVICE_TEXT_H

#include "analysis/advice/advice.h"
#include "analysis/idle/idle.h"
#include "report/terminal.h"

// Numbered, with at most `limit` items. Says so when nothing is worth doing.
void advice_text_write(struct output *output, const struct terminal *terminal, const struct advice *advice,
                       uint64_t limit);
// Appends ": host code 1.90 s, launch latency 100 ms".
void idle_text_append_causes(struct buffer *text, const struct device_idle *device);
// Appends one character per slice of the chosen part, taller where the device was busier.
void idle_text_append_activity(struct buffer *text, const struct device_idle *device, struct span part, size_t width);

#endif
