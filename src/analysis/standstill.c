#include "analysis/standstill.h"

#include "analysis/overdue_work.h"
#include "timeline/endings.h"

// The last key of a record: a note comes just before its launch.
enum {
    RECORD_NOTE,
    RECORD_LAUNCH,
};

struct naming {
    struct trace *trace;
    const struct ending *endings;
    struct sorter *records; // by process and correlation
    struct sort_key noted, visited;
    struct unfinished_work note;
    bool (*visit)(void *context, const struct unfinished_work *work);
    void *context;
};

static bool add_launch(void *context, const struct work *work)
{
    struct naming *naming = context;
    uint32_t process = trace_catalog(naming->trace)->tracks.items[work->launch.thread].process;
    const struct ending *ending = &naming->endings[process];
    struct unfinished_work unfinished = {.launch = work->launch,
                                         .age_ns = most_of(0, ending->seen.end_ns - work->launch.span.start_ns)};
    return ending->is_superseded ||
           sorter_add(naming->records, (struct sort_key){process, work->correlation, RECORD_LAUNCH}, &unfinished,
                      sizeof unfinished);
}

static bool add_notes(void *context, const struct batch *batch)
{
    struct naming *naming = context;
    for (size_t row = 0; row < batch->count; row++) {
        uint32_t id = (uint32_t)batch->column[COL_TRACK][row];
        const struct track *track = &trace_catalog(naming->trace)->tracks.items[id];
        struct unfinished_work note = {.name = (uint32_t)batch->column[COL_NAME][row],
                                       .stream = track->device ? id : 0};
        struct sort_key key = {track->process, batch->column[COL_CORRELATION][row], RECORD_NOTE};
        if (!sorter_add(naming->records, key, &note, sizeof note))
            return false;
    }
    return true;
}

static bool name_launch(void *context, const struct sort_record *record)
{
    struct naming *naming = context;
    struct unfinished_work work = *(const struct unfinished_work *)record->payload;
    if (record->key.third == RECORD_NOTE) {
        naming->noted = record->key;
        naming->note = work;
        return true;
    }
    // Both the work table and a back end may know of it.
    if (!sort_key_compare(naming->visited, record->key))
        return true;
    naming->visited = record->key;
    if (naming->noted.first == record->key.first && naming->noted.second == record->key.second) {
        work.name = naming->note.name;
        work.stream = naming->note.stream;
    }
    return naming->visit(naming->context, &work);
}

bool unfinished_work_visit(struct trace *trace, bool (*visit)(void *context, const struct unfinished_work *work),
                           void *context)
{
    struct naming naming = {
        .trace = trace, .endings = endings_of(trace), .records = sorter_open(), .visit = visit, .context = context};
    struct selection notes = {.kinds = ONLY(OVERDUE), .columns = COL_BIT(COL_CORRELATION)};
    bool ok = naming.endings && naming.records && work_visit_unfinished(trace, add_launch, &naming) &&
              overdue_work_visit(trace, add_launch, &naming) &&
              (!sorter_count(naming.records) || trace_visit(trace, &notes, 0, add_notes, &naming)) &&
              sorter_visit(naming.records, name_launch, &naming);
    sorter_close(naming.records);
    return ok;
}

struct counting {
    struct trace *trace;
    struct standstill *standstill;
};

static bool count_work(void *context, const struct unfinished_work *work)
{
    const struct counting *counting = context;
    struct standstill *standstill = counting->standstill;
    uint32_t process = trace_catalog(counting->trace)->tracks.items[work->launch.thread].process;
    size_t count = standstill->backlogs.count;
    if ((!count || standstill->backlogs.items[count - 1].process != process) &&
        !array_push(&standstill->backlogs, (struct backlog){process, 0, *work}))
        return false;
    struct backlog *backlog = &standstill->backlogs.items[standstill->backlogs.count - 1];
    if (!work->name == !backlog->oldest.name ? work->age_ns > backlog->oldest.age_ns : work->name != 0)
        backlog->oldest = *work;
    backlog->count++;
    standstill->unfinished_count++;
    return true;
}

static int compare_backlogs(const void *left, const void *right)
{
    const struct backlog *a = left, *b = right;
    return sort_key_compare((struct sort_key){a->oldest.launch.span.start_ns, a->process, 0},
                            (struct sort_key){b->oldest.launch.span.start_ns, b->process, 0});
}

static bool build(struct trace *trace, void *result)
{
    struct standstill *standstill = result;
    standstill->threads = thread_states_of(trace);
    bool ok = standstill->threads && unfinished_work_visit(trace, count_work, &(struct counting){trace, standstill});
    array_sort(&standstill->backlogs, compare_backlogs);
    return ok;
}

static void release(void *result)
{
    array_free(&((struct standstill *)result)->backlogs);
}

const struct standstill *standstill_of(struct trace *trace)
{
    static const struct derivation derivation = {sizeof(struct standstill), build, release};
    return trace_derive(trace, &derivation);
}
