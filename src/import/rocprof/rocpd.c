// rocprofv3's database. Each process has its own set of tables, whose names end in its UUID. In the SQL below, @ stands
// for that ending.
#include "import/database/schemas.h"
#include "import/rocprof/records.h"

#define AGENT_TABLE "rocpd_info_agent"
#define KERNEL_TABLE "rocpd_kernel_dispatch"
#define ENDING_LETTERS "_0123456789abcdefABCDEF"

// Those below the first are the values of enum rocprof_number.
enum {
    NAME = ROCPROF_NUMBER_COUNT,
    DOMAIN_NAME,
    COUNTER,
    COUNTER_VALUE,
    COLUMN_COUNT
};

#define JOIN(table, alias, id) " LEFT JOIN rocpd_" table "@ " alias " ON " alias ".id = " id
#define JOIN_ORIGIN(row)                                                                                               \
    JOIN("info_process", "p", row ".pid") JOIN("info_thread", "h", row ".tid") JOIN("event", "e", "t.event_id")
#define JOIN_KERNEL(row) JOIN("info_agent", "a", row ".agent_id") JOIN("info_kernel_symbol", "s", row ".kernel_id")

// The column called correlation_id holds an id that the program may set. rocprofv3's own is stack_id.
#define ORIGIN [ROCPROF_PID] = "p.pid", [ROCPROF_THREAD] = "h.tid", [ROCPROF_CORRELATION] = "e.stack_id"
#define TIMES(row) [ROCPROF_START] = row ".start", [ROCPROF_END] = row ".end"
#define PLACE(row)                                                                                                     \
    [ROCPROF_AGENT] = "a.logical_index", [ROCPROF_QUEUE] = row ".queue_id", [ROCPROF_STREAM] = row ".stream_id"
#define KERNEL(row)                                                                                                    \
    ORIGIN, TIMES(row),                                                                                                \
        PLACE(row), [NAME] = "coalesce(nullif(s.display_name, ''), s.kernel_name);s.kernel_name",                      \
                    [ROCPROF_DISPATCH] = row ".dispatch_id", [ROCPROF_KERNEL_ID] = row ".kernel_id",                   \
                    [ROCPROF_GRAPH] = row ".graph_exec_id", [ROCPROF_GRID_X] = row ".grid_size_x",                     \
                    [ROCPROF_GRID_Y] = row ".grid_size_y", [ROCPROF_GRID_Z] = row ".grid_size_z",                      \
                    [ROCPROF_BLOCK_X] = row ".workgroup_size_x", [ROCPROF_BLOCK_Y] = row ".workgroup_size_y",          \
                    [ROCPROF_BLOCK_Z] = row ".workgroup_size_z", [ROCPROF_LDS] = row ".group_segment_size",            \
                    [ROCPROF_SCRATCH] = row ".private_segment_size", [ROCPROF_VGPRS] = "s.arch_vgpr_count",            \
                    [ROCPROF_ACCUM_VGPRS] = "s.accum_vgpr_count", [ROCPROF_SGPRS] = "s.sgpr_count"
#define MESSAGE                                                                                                        \
    "CASE WHEN c.string LIKE 'MARKER%' AND json_valid(e.extdata) THEN json_extract(e.extdata, '$.message') END"

struct counter_sum {
    uint32_t name;
    double value;
};

struct reader {
    struct rocprof_run run;
    struct database *database;
    size_t next_process, next_table;
    const char *ending; // NULL between processes
    struct database_scan scan;
    struct buffer table, joins, agent;

    // A counter has a row for each hardware instance, and a dispatch's rows follow each other.
    struct rocprof_record dispatch;
    ARRAY(struct counter_sum) sums;
};

static void add_sums(struct reader *reader)
{
    for (size_t i = 0; i < reader->sums.count; i++)
        rocprof_add_counter(&reader->run, &reader->dispatch, reader->sums.items[i].name, reader->sums.items[i].value);
    reader->sums.count = 0;
}

static void sum_counter(struct rocprof_run *run, const struct rocprof_record *record)
{
    struct reader *reader = (struct reader *)run;
    struct counter_sum sum = {import_string(run->import, database_text(&reader->scan, COUNTER)), 0};
    if (!database_real(&reader->scan, COUNTER_VALUE, &sum.value))
        return;
    if (!reader->sums.count || memcmp(record->number, reader->dispatch.number, sizeof record->number) != 0) {
        add_sums(reader);
        reader->dispatch = *record;
        reader->dispatch.name = catalog_bytes(run->import->catalog, import_string(run->import, record->name));
    }
    for (size_t i = reader->sums.count; i-- > 0;) {
        if (reader->sums.items[i].name == sum.name) {
            reader->sums.items[i].value += sum.value;
            return;
        }
    }
    run->import->failed |= !array_push(&reader->sums, sum);
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): SQL is joined from pieces
static const struct table {
    const char *name, *joins;
    void (*add)(struct rocprof_run *run, const struct rocprof_record *record);
    bool is_mixed; // it also holds samples of other tools, which come out with no time or no name
    const char *columns[COLUMN_COUNT];
} tables[] = {

    {"rocpd_region@",
     JOIN_ORIGIN("t") JOIN("string", "n", "t.name_id") JOIN("string", "c", "e.category_id"),
     rocprof_add_call,
     false,
     {ORIGIN, TIMES("t"), [NAME] = "coalesce(" MESSAGE ", n.string);n.string", [DOMAIN_NAME] = "c.string"}},
    {"rocpd_sample@",
     JOIN("track", "r", "t.track_id") JOIN_ORIGIN("r") JOIN("string", "c", "e.category_id"),
     rocprof_add_call,
     true,
     {ORIGIN, [ROCPROF_START] = "t.timestamp", [ROCPROF_END] = "t.timestamp", [NAME] = MESSAGE,
      [DOMAIN_NAME] = "c.string"}},
    {KERNEL_TABLE "@", JOIN_ORIGIN("t") JOIN_KERNEL("t"), rocprof_add_kernel, false, {KERNEL("t")}},
    {"rocpd_memory_copy@",
     JOIN_ORIGIN("t") JOIN("info_agent", "a", "t.dst_agent_id") JOIN("info_agent", "b", "t.src_agent_id")
         JOIN("string", "n", "t.name_id"),
     rocprof_add_copy,
     false,
     {ORIGIN, TIMES("t"),
      PLACE("t"), [ROCPROF_SOURCE_AGENT] = "b.logical_index", [ROCPROF_BYTES] = "t.size", [NAME] = "n.string"}},
    {"rocpd_memory_allocate@",
     JOIN_ORIGIN("t") JOIN("info_agent", "a", "t.agent_id"),
     rocprof_add_allocation,
     false,
     {ORIGIN, TIMES("t"), PLACE("t"), [ROCPROF_BYTES] = "t.size", [ROCPROF_ADDRESS] = "t.address",
      [NAME] = "CASE t.level WHEN 'SCRATCH' THEN 'SCRATCH_MEMORY_' || t.type ELSE 'MEMORY_ALLOCATION_' || "
               "CASE t.level WHEN 'VIRTUAL' THEN 'VMEM_' ELSE '' END || "
               "CASE t.type WHEN 'ALLOC' THEN 'ALLOCATE' ELSE t.type END END"}},
    {"rocpd_pmc_event@",
     " LEFT JOIN " KERNEL_TABLE "@ k ON k.event_id = t.event_id" JOIN_ORIGIN("k") JOIN_KERNEL("k")
         JOIN("info_pmc", "m", "t.pmc_id"),
     sum_counter,
     true,
     {KERNEL("k"), [COUNTER] = "m.name", [COUNTER_VALUE] = "t.value"}},
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static const char *with_ending(const struct reader *reader, const char *sql, struct buffer *out)
{
    out->size = 0;
    for (; *sql; sql++)
        buffer_append(out, *sql == '@' ? reader->ending : sql, *sql == '@' ? strlen(reader->ending) : 1);
    return buffer_text(out);
}

// The agent's record is JSON. Its whole numbers are the columns of agent_info.
static void append_agent_numbers(struct reader *reader, struct bytes json)
{
    static const char sql[] =
        "SELECT CASE path WHEN '$' THEN key WHEN '$.mem_banks[0]' THEN 'memory_bytes' "
        "ELSE CASE WHEN key IN ('x', 'y', 'z') THEN substr(path, 3) || '_' || key ELSE substr(path, 3) END END, atom "
        "FROM (SELECT replace(path, '\"', '') AS path, key, atom FROM json_tree(?) WHERE typeof(atom) = 'integer') "
        "WHERE (path = '$' AND key NOT IN ('size', 'type')) OR path LIKE '$.%max_dim' OR key IN ('uCode', 'uCodeSDMA') "
        "OR (path = '$.mem_banks[0]' AND key = 'size_in_bytes')";
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(reader->database->handle, sql, -1, &statement, NULL);
    if (statement)
        sqlite3_bind_text(statement, 1, (const char *)json.data, (int)json.size, SQLITE_STATIC);
    while (statement && sqlite3_step(statement) == SQLITE_ROW)
        buffer_append_arg(&reader->agent, arg_integer((const char *)sqlite3_column_text(statement, 0),
                                                      sqlite3_column_int64(statement, 1)));
    sqlite3_finalize(statement);
}

static void read_agents(struct reader *reader)
{
    static const char *const columns[] = {"logical_index", "extdata",      "type",      "name",
                                          "vendor_name",   "product_name", "model_name"};
    struct database_scan *scan = &reader->scan;
    database_scan_open(scan, reader->database, with_ending(reader, AGENT_TABLE "@", &reader->table), NULL, columns,
                       COUNT_OF(columns));
    while (database_scan_next(scan)) {
        reader->agent.size = 0;
        for (int i = 2; i < (int)COUNT_OF(columns); i++)
            if (database_text(scan, i).size)
                buffer_append_arg(&reader->agent,
                                  arg_bytes(i == 2 ? "agent_type" : columns[i], database_text(scan, i)));
        append_agent_numbers(reader, database_text(scan, 1));
        rocprof_describe_agent(reader->run.import, database_integer(scan, 0), buffer_bytes(&reader->agent));
    }
}

static bool has_row(struct reader *reader, const char *rows)
{
    sqlite3_stmt *statement = NULL;
    char *query = sqlite3_mprintf("SELECT 1 FROM %s", with_ending(reader, rows, &reader->joins));
    if (query)
        sqlite3_prepare_v2(reader->database->handle, query, -1, &statement, NULL);
    sqlite3_free(query);
    bool found = statement && sqlite3_step(statement) == SQLITE_ROW;
    sqlite3_finalize(statement);
    return found;
}

// NULL for any other table.
static const char *ending_of(const char *table)
{
    if (strncmp(table, AGENT_TABLE, strlen(AGENT_TABLE)) != 0)
        return NULL;
    const char *ending = table + strlen(AGENT_TABLE);
    return ending[strspn(ending, ENDING_LETTERS)] ? NULL : ending;
}

static bool open_next_process(struct reader *reader)
{
    reader->ending = NULL;
    while (!reader->ending && reader->next_process < strings_count(&reader->database->tables))
        reader->ending = ending_of(strings_text(&reader->database->tables, (int64_t)reader->next_process++));
    if (!reader->ending)
        return false;
    reader->next_table = 0;
    reader->run.has_hsa_calls = has_row(reader, "rocpd_event@ WHERE category_id IN "
                                                "(SELECT id FROM rocpd_string@ WHERE string GLOB 'HSA_*')");
    read_agents(reader);
    return true;
}

static void open_next_table(struct reader *reader)
{
    const struct table *table = &tables[reader->next_table++];
    struct database *database = reader->database;
    const char *name = with_ending(reader, table->name, &reader->table);
    if (database_scan_open(&reader->scan, database, name, with_ending(reader, table->joins, &reader->joins),
                           table->columns, COLUMN_COUNT))
        return;
    if (!database_has_table(database, name) || !has_row(reader, table->name))
        return;
    health_add(&database->import->catalog->health, PROBLEM_MISSING_TABLE, 1,
               "%.500s: a table that %.100s refers to is missing, or of a later version. Its rows lack their names and "
               "devices.",
               database->file_name, name);
    database_scan_open(&reader->scan, database, name, NULL, table->columns, COLUMN_COUNT);
}

static void read_row(struct reader *reader, const struct table *table)
{
    struct database_scan *scan = &reader->scan;
    struct rocprof_record record = {.name = database_text(scan, NAME), .domain = database_text(scan, DOMAIN_NAME)};
    for (int i = 0; i < ROCPROF_NUMBER_COUNT; i++)
        record.number[i] = table->columns[i] ? database_integer(scan, i) : VALUE_NULL;
    bool has_times = record.number[ROCPROF_START] != VALUE_NULL && record.number[ROCPROF_END] != VALUE_NULL;
    if (table->is_mixed && !(has_times && record.name.size))
        return;
    if (!has_times) {
        database_scan_reject(scan);
        return;
    }
    record.name = record.name.size ? record.name : bytes_of("(no name)");
    record.process = import_process(reader->run.import, record.number[ROCPROF_PID]);

    table->add(&reader->run, &record);
}

static bool step(void *state)
{
    struct reader *reader = state;
    if (database_scan_next(&reader->scan)) {
        read_row(reader, &tables[reader->next_table - 1]);
        return true;
    }
    add_sums(reader);
    if ((!reader->ending || reader->next_table == COUNT_OF(tables)) && !open_next_process(reader))
        return false;
    open_next_table(reader);
    return true;
}

static bool recognises(const struct database *database)
{
    for (size_t id = 1; id < strings_count(&database->tables); id++)
        if (ending_of(strings_text(&database->tables, (int64_t)id)))
            return true;
    return false;
}

static void open_reader(struct database *database, void *state)
{
    struct reader *reader = state;
    reader->database = database;
    reader->run.import = database->import;
}

static void close_reader(void *state)
{
    struct reader *reader = state;
    database_scan_close(&reader->scan);
    rocprof_run_free(&reader->run);
    buffer_free(&reader->table);
    buffer_free(&reader->joins);
    buffer_free(&reader->agent);
    array_free(&reader->sums);
}

const struct database_schema rocpd_schema = {"rocprofv3", recognises, sizeof(struct reader),
                                             open_reader, step,       close_reader};
