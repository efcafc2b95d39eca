// Runs one SQL statement that only reads.
#ifndef EXPORT_SQL_QUERY_H
#define EXPORT_SQL_QUERY_H

#include "model/table.h"
#include "timeline/trace.h"

// False only if the statement cannot be reading free-form arguments.
bool sql_may_use_args(const char *sql);
// The whole result. Its text lasts only as long as renderers need it. NULL on failure, where `*is_misuse` says that the
// statement is at fault.
struct table *sql_query(struct trace *trace, const char *sql, bool *is_misuse);

#endif
