// Lookups are scalar subqueries and not joins, so that SQLite runs only those whose columns a statement uses.
#include "export/sql/views.h"

#include "model/event_words.h"
#include "timeline/trace.h"

#define ONLY(kind) KIND_BIT(EVENT_##kind)
#define FROM(column) COL_BIT(COL_##column)
#define KINDS_ON_STREAMS (KINDS_DEVICE_WORK | ONLY(COUNTER) | ONLY(STREAM_WAIT) | ONLY(DEVICE_RANGE) | ONLY(SAMPLE))
#define KINDS_ON_THREADS (KINDS_ALL & ~(KINDS_DEVICE_WORK | ONLY(COUNTER)))
#define OF_TRACK(what, more) "(SELECT " what " FROM tracks t " more " t.id = e.track)"
#define OF_PROCESS(what) OF_TRACK("p." what, "JOIN processes p ON p.id = t.process WHERE")

const struct sql_view sql_views[] = {
    {"events", KINDS_ALL, true},
    {"kernel_events", ONLY(KERNEL), false},
    {"transfer_events", KINDS_TRANSFERS, false},
    {"work_events", KINDS_DEVICE_WORK, false},
    {"call_events", ONLY(CALL), false},
    {"system_events", ONLY(SYSTEM), false},
    {"marker_events", KINDS_RANGES | ONLY(MARK), false},
    {"frame_events", ONLY(FRAME), false},
    {"allocation_events", ONLY(ALLOCATION), false},
    {"counter_events", ONLY(COUNTER), false},
    {"sample_events", ONLY(SAMPLE), false},
};
const size_t sql_view_count = COUNT_OF(sql_views);

static const struct {
    const char *name;
    uint32_t kinds, sources;
    const char *expression;
} common_columns[] = {
    {"name", KINDS_ALL, FROM(NAME), "coalesce((SELECT text FROM strings WHERE strings.id = e.name), '')"},
    {"start_ns", KINDS_ALL, FROM(START), "e.start_ns"},
    {"duration_ns", KINDS_ALL, FROM(DURATION), "e.duration_ns"},
    {"end_ns", KINDS_ALL, FROM(START) | FROM(DURATION), "e.start_ns + e.duration_ns"},
    {"rank", KINDS_ALL, FROM(TRACK), OF_PROCESS("rank")},
    {"pid", KINDS_ALL, FROM(TRACK), OF_PROCESS("pid")},
    {"process", KINDS_ALL, FROM(TRACK), OF_TRACK("t.process", "WHERE")},
    {"track", KINDS_ALL, FROM(TRACK), "e.track"},
    {"thread", KINDS_ON_THREADS, FROM(TRACK), OF_TRACK("t.number", "WHERE t.device IS NULL AND")},
    {"device", KINDS_ON_STREAMS, FROM(TRACK), OF_TRACK("d.number", "JOIN device_rows d ON d.id = t.device WHERE")},
    {"stream", KINDS_ON_STREAMS, FROM(TRACK), OF_TRACK("t.number", "WHERE t.device IS NOT NULL AND")},
};

static const struct {
    enum event_flag flag;
    uint32_t kinds;
} shown_flags[] = {
    {FLAG_LAUNCHES, ONLY(CALL)},  {FLAG_WAITS, ONLY(CALL)},
    {FLAG_FAILED, ONLY(CALL)},    {FLAG_FREE, ONLY(ALLOCATION)},
    {FLAG_UNFINISHED, KINDS_ALL}, {FLAG_BAD_TIME, KINDS_ALL},
    {FLAG_UNTIMED, KINDS_ALL},    {FLAG_COMPILES, ONLY(CALL)},
    {FLAG_ALLOCATES, ONLY(CALL)}, {FLAG_CUT, KINDS_RANGES | ONLY(CALL)},
};

struct builder {
    const struct sql_view *view;
    struct sql_column *columns;
    size_t count;
    struct buffer *sql;
};

// The column's expression has just been appended.
static void end_column(struct builder *builder, const char *name, uint32_t sources)
{
    buffer_printf(builder->sql, " AS \"%s\",\n  ", name);
    builder->columns[builder->count++] = (struct sql_column){name, sources};
}

static void append_kind_test(struct buffer *sql, uint32_t kinds)
{
    for (const char *before = "e.kind IN ("; kinds; kinds &= kinds - 1, before = ", ")
        buffer_printf(sql, "%s%d", before, __builtin_ctz(kinds));
    buffer_append_text(sql, ")");
}

static void append_meaning(struct buffer *sql, const struct column_meaning *meaning)
{
    const char *column = column_words[meaning->column];
    if (meaning->words) {
        buffer_printf(sql, "CASE e.%s >> %u & 15", column, meaning->shift);
        for (unsigned i = 1; i < meaning->word_count; i++)
            buffer_printf(sql, " WHEN %u THEN '%s'", i, meaning->words[i]);
        buffer_append_text(sql, " END");
    } else if (COLS_STRINGS & COL_BIT(meaning->column)) {
        buffer_printf(sql, "(SELECT text FROM strings WHERE strings.id = e.%s)", column);
    } else {
        buffer_printf(sql, "e.%s", column);
    }
}

static void add_meaning(struct builder *builder, const struct column_meaning *meaning)
{
    // Every kind has its correlation in one column, and a join can index only a bare one.
    bool is_partial = (builder->view->kinds & ~meaning->kinds) && meaning->column != COL_CORRELATION;
    if (is_partial) {
        buffer_append_text(builder->sql, "CASE WHEN ");
        append_kind_test(builder->sql, meaning->kinds);
        buffer_append_text(builder->sql, " THEN ");
    }
    append_meaning(builder->sql, meaning);
    buffer_append_text(builder->sql, is_partial ? " END" : "");
    end_column(builder, meaning->key, COL_BIT(meaning->column));
}

static void add_sizes(struct builder *builder)
{
    static const char *const globals[] = {"global_x", "global_y", "global_z"};
    for (int part = 0; part < 3; part++) {
        for (int axis = 0; axis < 3; axis++) {
            const char *grid = column_words[COL_GRID_X + axis], *block = column_words[COL_BLOCK_X + axis];
            if (part == 0)
                buffer_printf(builder->sql, "CASE WHEN e.flags & %d THEN (e.%s + e.%s - 1) / e.%s ELSE e.%s END",
                              FLAG_GRID_IN_ITEMS, grid, block, block, grid);
            else if (part == 1)
                buffer_printf(builder->sql, "e.%s", block);
            else
                buffer_printf(builder->sql, "CASE WHEN e.flags & %d THEN e.%s ELSE e.%s * e.%s END", FLAG_GRID_IN_ITEMS,
                              grid, grid, block);
            const char *names[] = {grid, block, globals[axis]};
            end_column(builder, names[part], COL_BIT(COL_GRID_X + axis) | COL_BIT(COL_BLOCK_X + axis));
        }
    }
}

static void add_flags(struct builder *builder)
{
    for (size_t i = 0; i < COUNT_OF(shown_flags); i++) {
        enum event_flag flag = shown_flags[i].flag;
        if (!(builder->view->kinds & shown_flags[i].kinds) ||
            ((flag & (FLAGS_UNTIMED | FLAG_UNTIMED)) && !builder->view->has_untimed))
            continue;
        buffer_printf(builder->sql, "e.flags & %d != 0", flag);
        end_column(builder, flag_words[__builtin_ctz(flag)].name, 0);
    }
}

size_t sql_view_columns(const struct sql_view *view, struct sql_column columns[SQL_VIEW_COLUMNS_MAX],
                        struct buffer *definition)
{
    struct buffer unwanted = {0};
    struct builder builder = {view, columns, 0, definition ? definition : &unwanted};
    buffer_printf(builder.sql, "CREATE VIEW %s AS SELECT\n  ", view->name);
    if (view->kinds & (view->kinds - 1)) {
        buffer_append_text(builder.sql, "(SELECT kinds.name FROM kinds WHERE kinds.id = e.kind)");
        end_column(&builder, "kind", 0);
    }
    for (size_t i = 0; i < COUNT_OF(common_columns); i++) {
        if (view->kinds & common_columns[i].kinds) {
            buffer_append_text(builder.sql, common_columns[i].expression);
            end_column(&builder, common_columns[i].name, common_columns[i].sources);
        }
    }
    for (size_t i = 0; i < column_meaning_count; i++)
        if (view->kinds & column_meanings[i].kinds)
            add_meaning(&builder, &column_meanings[i]);
    if (view->kinds == ONLY(KERNEL))
        add_sizes(&builder);
    add_flags(&builder);
    columns[builder.count++] = (struct sql_column){"args", FROM(ARGS)};
    buffer_append_text(builder.sql, "e.args AS args\nFROM event_rows e");
    if (!view->has_untimed) {
        buffer_append_text(builder.sql, " WHERE ");
        append_kind_test(builder.sql, view->kinds);
        buffer_printf(builder.sql, " AND e.flags & %d = 0", FLAGS_UNTIMED);
    }
    buffer_append_text(builder.sql, ";\n");
    buffer_free(&unwanted);
    return builder.count;
}
