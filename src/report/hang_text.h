#ifndef REPORT_HANG_TEXT_H
#define REPORT_HANG_TEXT_H

#include "analysis/hang/hang.h"
#include "report/terminal.h"

// The finding, with the stacks of the first absent ranks, and then an empty line.
void hang_text_write(struct output *output, const struct terminal *terminal, struct trace *trace,
                     const struct hang *hang);

#endif
