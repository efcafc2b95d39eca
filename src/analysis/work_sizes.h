// What tells kernels and render passes apart where their names say little: their sizes, and the labels around them.
#ifndef ANALYSIS_WORK_SIZES_H
#define ANALYSIS_WORK_SIZES_H

#include "analysis/by_name.h"

// Gives the rows that `wants` accepts the sizes of their longest event of this kind, and the innermost label that was
// around most of their time. An input that can be scanned only once gives neither.
bool work_sizes_join(struct trace *trace, enum event_kind kind, bool (*wants)(struct bytes name),
                     struct name_rows *rows);

#endif
