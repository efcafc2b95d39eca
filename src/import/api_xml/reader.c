// A thread's log of calls and its log of system intervals are read side by side: the runtime writes a call's intervals
// right after the call, and they add up to its `system`.
#include "dialect/calls.h"
#include "import/api_xml/log.h"
#include "import/decimal.h"
#include "import/importer.h"

#include <inttypes.h>
#include <stdio.h>

#define FILE_STEM "PerfReport_Thread_"
#define WAIT_ID 0

struct log_file {
    int64_t thread;
    bool is_system, is_taken;
};

struct reader {
    struct import *import;
    ARRAY(struct log_file) files;
    struct api_log calls, intervals;
    bool is_reading, has_interval; // `intervals.record` is not used up yet
    uint32_t thread;
    struct api_record last_call;

    // On Windows, `start` and `end` count ticks. Both are 0 while unknown, and equal for nanoseconds.
    uint64_t sample_ns, sample_ticks;
};

// A log may hold no record, and then has no other element either.
static bool recognises(const struct import_head *head)
{
    struct bytes text = text_trim(head->text), root = text_after(text, "<report");
    if (!bytes_start_with(text, "<") || !bytes_contain(root, ">"))
        return false;
    struct bytes rest = text_trim(text_after(root, ">"));
    return bytes_contain(rest, "<api ") || bytes_contain(rest, "<sys ") || bytes_start_with(rest, "</report") ||
           !bytes_contain(rest, ">");
}

// The logs of a folder are one process. Other files pair up if their names differ only in the Sys.
static void name_run(const char *path, struct buffer *run)
{
    const char *name = basename(path);
    buffer_append(run, path, (size_t)(name - path));
    name += strncmp(name, "Sys", strlen("Sys")) == 0 ? strlen("Sys") : 0;
    buffer_append_text(run, strncmp(name, FILE_STEM, strlen(FILE_STEM)) == 0 ? FILE_STEM : name);
}

static bool identify(struct reader *reader, struct import_file *file)
{
    struct input *input = import_file_input(file);
    struct bytes head;
    if (!input || !input_peek(input, &head))
        return false;
    struct buffer room = {0};
    head = text_of_head(head, &room);
    struct bytes name = bytes_of(basename(file->name)), after_stem = text_after(name, FILE_STEM);
    struct log_file log = {.thread = decimal_take_integer(&after_stem),
                           .is_system = !bytes_contain(head, "<api ") &&
                                        (bytes_contain(head, "<sys ") || bytes_start_with(name, "Sys"))};
    buffer_free(&room);
    if (file->reopens)
        import_file_close(file);
    return array_push(&reader->files, log);
}

static bool open_reader(struct import *import, void *state)
{
    struct reader *reader = state;
    bool has_calls = false;
    reader->import = import;
    import->catalog->tool = catalog_intern(import->catalog, "Intel's OpenCL runtime");
    for (size_t i = 0; i < import->file_count; i++) {
        if (!identify(reader, &import->files[i]))
            return false;
        has_calls |= !reader->files.items[i].is_system;
    }
    return has_calls ||
           fail("%s holds only the time within API calls, and not the calls. Name its folder, or the " FILE_STEM
                "N.xml beside it too.",
                import->files->name);
}

static void find_unit(struct reader *reader)
{
    if (reader->sample_ticks)
        return;
    uint64_t ns = 0, ticks = 0;
    api_log_sample(&reader->calls, &ns, &ticks);
    if (!ns || !ticks)
        return;
    bool is_ticks = ns / 3 > ticks / 2 || ticks / 2 > ns;
    reader->sample_ticks = ticks;
    reader->sample_ns = is_ticks ? ns : ticks;
    health_add(&reader->import->catalog->health, PROBLEM_ESTIMATED_CLOCK, is_ticks,
               "%.500s counts its starts in ticks of a length that it does not give, as on Windows. The length is "
               "estimated from the durations, which are exact.",
               reader->calls.window.file->name);
}

static int64_t in_ns(const struct reader *reader, int64_t clock)
{
    if (reader->sample_ns == reader->sample_ticks)
        return clock;
    __extension__ __int128 ns = (__int128)clock * reader->sample_ns / reader->sample_ticks;
    return ns >= -TIME_LIMIT && ns <= TIME_LIMIT ? (int64_t)ns : VALUE_NULL;
}

static void begin_event(const struct reader *reader, struct event *event, enum event_kind kind,
                        const struct api_record *record)
{
    event_begin(event, kind);
    event_set(event, COL_START, in_ns(reader, record->start));
    event_set(event, COL_DURATION, record->time);
    event_set(event, COL_TRACK, reader->thread);
}

static void add_interval(struct reader *reader, const struct api_record *interval)
{
    char name[48] = "Wait";
    if (interval->id != WAIT_ID)
        snprintf(name, sizeof name, "Driver call 0x%" PRIx32, (uint32_t)interval->id);
    struct event event;
    begin_event(reader, &event, EVENT_SYSTEM, interval);
    event_set(&event, COL_NAME, catalog_intern(reader->import->catalog, name));
    event_set(&event, COL_VALUE, interval->id);
    import_add(reader->import, &event);
}

static bool next_interval(struct reader *reader)
{
    enum step step = api_log_next(&reader->intervals);
    reader->has_interval = step == STEP_ITEM;
    return step != STEP_FAILED;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return most_of(least, least_of(value, most));
}

// Uses up the call's intervals, and gives how much of their sum lies within others of them. Those that a nested call
// has already given come a second time, up to the sum `repeated_ns`.
static bool take_intervals(struct reader *reader, const struct api_record *call, int64_t repeated_ns, int64_t *twice_ns)
{
    const struct api_record *interval = &reader->intervals.record;
    int64_t sum_ns = 0, covered_until_ns = -TIME_LIMIT;
    while (reader->has_interval && interval->start <= call->end) {
        bool is_own = interval->start >= call->start;
        if (is_own && sum_ns == call->system && interval->time)
            break;
        if (!is_own || sum_ns >= repeated_ns)
            add_interval(reader, interval);
        if (is_own) {
            int64_t start_ns = clamp(in_ns(reader, interval->start), -TIME_LIMIT, TIME_LIMIT);
            int64_t time_ns = clamp(interval->time, 0, TIME_LIMIT - sum_ns);
            *twice_ns += clamp(covered_until_ns - start_ns, 0, time_ns);
            covered_until_ns = clamp(start_ns + time_ns, covered_until_ns, TIME_LIMIT);
            sum_ns += time_ns;
        }
        if (!next_interval(reader))
            return false;
    }
    return true;
}

static bool add_call(struct reader *reader, const struct api_record *call)
{
    struct import *import = reader->import;
    struct place place = AT_BYTE(reader->calls.window.file->name, call->offset);
    const struct api_record *last = &reader->last_call;
    bool is_outer = call->start == last->start && call->end >= last->end && last->end > last->start;
    int64_t twice_ns = 0;
    if (!take_intervals(reader, call, is_outer ? last->system : 0, &twice_ns))
        return false;
    if (is_outer)
        import_fault(import, PROBLEM_NESTED_CALL, place);
    struct event event;
    begin_event(reader, &event, EVENT_CALL, call);
    if (call->system != VALUE_NULL && call->time >= 0) {
        int64_t system_ns = clamp(clamp(call->system, 0, TIME_LIMIT) - twice_ns, 0, call->time);
        event_set(&event, COL_SYSTEM_NS, system_ns);
        if (system_ns != call->system)
            import_fault(import, PROBLEM_SYSTEM_TIME_REPAIRED, place);
    }
    uint32_t name = import_string(import, buffer_bytes(&reader->calls.name));
    const char *api = call_api(catalog_bytes(import->catalog, name));
    event_set(&event, COL_NAME, name);
    event_set(&event, COL_CATEGORY, catalog_intern(import->catalog, api ? api : "opencl"));
    event_add_flags(&event, import_call_flags(import, name));
    import_add(import, &event);
    reader->last_call = *call;
    return true;
}

// Opens the first log that is left, and its partner. Logs of calls come first, since they give the unit.
static enum step open_next_thread(struct reader *reader)
{
    struct import *import = reader->import;
    const struct log_file *first = NULL;
    for (int is_system = 0; is_system < 2; is_system++) {
        for (size_t i = 0; i < reader->files.count; i++) {
            struct log_file *file = &reader->files.items[i];
            if (file->is_taken || file->is_system != is_system || (first && file->thread != first->thread))
                continue;
            if (!api_log_open(is_system ? &reader->intervals : &reader->calls, import, &import->files[i]))
                return STEP_FAILED;
            file->is_taken = true;
            first = file;
            break;
        }
    }
    if (!first)
        return STEP_END;
    if (reader->calls.parser)
        find_unit(reader);
    reader->thread = import_thread(import, import_main_process(import), first->thread);
    reader->last_call = (struct api_record){0};
    reader->is_reading = true;
    return next_interval(reader) ? STEP_ITEM : STEP_FAILED;
}

static enum step step(struct import *import, void *state)
{
    struct reader *reader = state;
    (void)import;
    if (!reader->is_reading)
        return open_next_thread(reader);
    enum step step = api_log_next(&reader->calls);
    if (step == STEP_ITEM && !reader->calls.record.is_call)
        add_interval(reader, &reader->calls.record);
    else if (step == STEP_ITEM && !add_call(reader, &reader->calls.record))
        return STEP_FAILED;
    if (step != STEP_END)
        return step;
    if (reader->has_interval) {
        add_interval(reader, &reader->intervals.record);
        return next_interval(reader) ? STEP_ITEM : STEP_FAILED;
    }
    api_log_close(&reader->calls);
    api_log_close(&reader->intervals);
    reader->is_reading = false;
    return STEP_ITEM;
}

static void close_reader(void *state)
{
    struct reader *reader = state;
    api_log_close(&reader->calls);
    api_log_close(&reader->intervals);
    array_free(&reader->files);
}

const struct importer api_xml_importer = {
    .name = "api-xml",
    .title = "Intel NEO's API-time XML",
    .recognises = recognises,
    .name_run = name_run,
    .joins_files = true,
    .state_size = sizeof(struct reader),
    .open = open_reader,
    .step = step,
    .close = close_reader,
};
