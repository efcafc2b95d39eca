// The views of an exported database, which say in SQL what event_field_value() does.
#ifndef EXPORT_SQL_VIEWS_H
#define EXPORT_SQL_VIEWS_H

#include "base/buffer.h"

// Appends the statements that create them over the table event_rows.
void sql_append_views(struct buffer *sql);

#endif
