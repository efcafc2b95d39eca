// Where a program stands, in words.
#ifndef REPORT_STANDSTILL_TEXT_H
#define REPORT_STANDSTILL_TEXT_H

#include "analysis/standstill.h"
#include "report/terminal.h"

// Each thread with its call, ranges and stack, and then each process's oldest unfinished work. Threads of a process
// that stand alike come as one. The brief form has a line for each, and one for the oldest work of all; on a terminal
// those lines are cut to its width.
void standstill_text_write(struct output *output, const struct terminal *terminal, struct trace *trace,
                           const struct standstill *standstill, bool is_brief);

#endif
