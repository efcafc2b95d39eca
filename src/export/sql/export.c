// An SQLite database with every event, and the tables of the default report.
#include "analysis/tables.h"
#include "export/exporter.h"
#include "export/sql/database.h"
#include "export/sql/views.h"

static bool load_table(struct sql_database *database, const struct table_spec *spec)
{
    struct table *table = table_open(spec, database->trace);
    bool ok = table && sql_load_table(database, spec->name, table, true, UINT64_MAX);
    table_close(table);
    return ok;
}

static bool write_trace(const struct export_job *job)
{
    struct sql_database database;
    struct buffer views = {0};
    sql_append_views(&views);
    bool ok = sql_database_open(&database, job->trace, job->path, job->name) && sql_execute(&database, &views) &&
              sql_load_events(&database, true);
    buffer_free(&views);
    // Other tables may find problems, so health comes after them.
    for (size_t i = 0; ok && i < table_count; i++)
        ok = tables[i]->only_on_request || tables[i] == &health_table || load_table(&database, tables[i]);
    ok = ok && load_table(&database, &health_table) && sql_database_finish(&database, true);
    omit(job->omissions, "changed_argument", database.changed_args,
         "An argument has bytes that JSON does not allow. Each became U+FFFD.");
    sql_database_close(&database);
    return ok;
}

const struct exporter sqlite_exporter = {
    .name = "sqlite",
    .summary = "An SQLite database, with the tables of `gpuline query`",
    .extension = ".sqlite",
    .destination = DESTINATION_SEEKABLE,
    .binary = true,
    .write = write_trace,
};
