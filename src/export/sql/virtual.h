// The views of events as virtual tables, which scan the trace and skip the blocks that a statement's conditions rule
// out. A report's table is virtual only until it is loaded, so that SQLite's planner can say which of its columns are
// used.
#ifndef EXPORT_SQL_VIRTUAL_H
#define EXPORT_SQL_VIRTUAL_H

#include "analysis/tables.h"
#include "export/event_fields.h"

#include <sqlite3.h>

// Set the first four.
struct virtual_table {
    const char *name;
    struct trace *trace;
    const struct event_view *view; // or else
    const struct table_spec *spec;
    struct table *table; // once opened; for the caller to close
    bool is_named, is_read, failed;
    uint64_t columns_read; // as SQLite's colUsed
    unsigned scans;
};

// A statement that scans a view more often than this fails, and should run again on a copy, which SQLite can index.
#define VIRTUAL_SCANS_MAX 4

bool virtual_table_register(sqlite3 *handle, struct virtual_table *table);
// For one of the report's tables, which tells its fields only once it is open.
bool virtual_table_open(struct virtual_table *table);
// Appends the statement that hides a view behind a copy of the columns that are read.
void virtual_table_append_copy(const struct virtual_table *table, struct buffer *sql);

#endif
