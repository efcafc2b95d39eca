// Two runs at different clocks differ in every kernel, whatever their code.
#ifndef ANALYSIS_DIFF_CLOCKS_H
#define ANALYSIS_DIFF_CLOCKS_H

#include "analysis/diff/diff.h"

// Appends a warning if the devices' clocks under load differ.
bool diff_warn_of_clocks(struct trace *traces[2], struct buffer *warning);

#endif
