// Finds unfinished work by a back end's word alone. The work table cannot see it where the launch has other results, as
// a graph's has, or has not returned and so has no correlation.
#ifndef ANALYSIS_OVERDUE_WORK_H
#define ANALYSIS_OVERDUE_WORK_H

#include "timeline/work/work.h"

// Gives the launch and the correlation of each stream's last overdue work, unless it has ended since.
bool overdue_work_visit(struct trace *trace, work_visitor visit, void *context);

#endif
