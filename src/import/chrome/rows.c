// From `pid` and `tid` to processes, threads and streams. The same pid may be a process for one event and a device for
// the next, and the metadata that names them may come first or last.
#include "import/chrome/reader.h"
#include "import/decimal.h"

// A pid or tid that is no number gets this plus its string's id as a key. An absent one gets it as it is.
#define NAMED_KEYS (INT64_MIN / 2)
#define NO_STREAM UINT32_MAX // CUPTI's

static bool is_named(int64_t key)
{
    return key >= NAMED_KEYS && key <= NAMED_KEYS + UINT32_MAX;
}

static int64_t number_of(int64_t key)
{
    return is_named(key) ? VALUE_NULL : key;
}

// The digits right after the first `mark`, or VALUE_NULL.
static int64_t number_after(struct bytes text, const char *mark)
{
    struct bytes rest = text_after(text, mark);
    return decimal_take_integer(&rest);
}

// Paddle shows each thread twice, as "7(C++)" and "7(Python)", and old PyTorch writes "stream 7".
static int64_t key_of(struct reader *reader, struct json_value value)
{
    int64_t number = value_integer(reader, value);
    if (number != VALUE_NULL)
        return number;
    struct bytes text = value_text(reader, value);
    if (bytes_start_with(text, "stream "))
        number = number_after(text, " ");
    else if (bytes_contain(text, "(C++)") || bytes_contain(text, "(Python)"))
        number = number_after(text, "");
    return number != VALUE_NULL ? number : NAMED_KEYS + import_string(reader->import, text);
}

static bool add_row(struct reader *reader, int64_t pid, int64_t tid)
{
    int64_t *owner = map_slot(&reader->owner_by_pid, pid, 0);
    if (owner && !*owner && array_push(&reader->owners, (struct owner){.device_number = VALUE_NULL}))
        *owner = (int64_t)reader->owners.count;
    return owner && *owner &&
           array_push(&reader->rows, (struct row){.pid = pid, .tid = tid, .owner = (uint32_t)*owner - 1});
}

struct row *row_of(struct reader *reader, struct json_value pid_value, struct json_value tid_value)
{
    int64_t pid = key_of(reader, pid_value), tid = key_of(reader, tid_value);
    int64_t *number = map_slot(&reader->row_by_key, pid, tid);
    if (number && !*number && add_row(reader, pid, tid))
        *number = (int64_t)reader->rows.count;
    if (number && *number)
        return &reader->rows.items[*number - 1];
    reader->import->failed = true;
    return NULL;
}

uint32_t row_thread(struct reader *reader, struct row *row)
{
    struct catalog *catalog = reader->import->catalog;
    struct owner *owner = &reader->owners.items[row->owner];
    if (row->has_track)
        return row->track;
    row->has_track = true;
    if (!owner->process)
        owner->process = catalog_add_process(catalog, number_of(row->pid));
    row->track = catalog_add_track(catalog, owner->process, 0, number_of(row->tid));
    reader->import->failed |= !owner->process || !row->track;
    return row->track;
}

// 0 stands for the first caller, which may be yet to come.
static uint32_t process_of_work(const struct reader *reader)
{
    return reader->latest_caller == reader->first_caller ? 0 : reader->latest_caller;
}

uint32_t row_stream(struct reader *reader, const struct row *row, const struct facts *facts)
{
    const struct owner *owner = &reader->owners.items[row->owner];
    int64_t device = owner->device_number != VALUE_NULL ? owner->device_number : facts->device;
    if (device == VALUE_NULL)
        device = owner->role == OWNER_ROCPROF_COPIES ? reader->first_device_number : number_of(row->pid);
    int64_t stream = facts->stream;
    if (stream == VALUE_NULL && owner->role != OWNER_ROCPROF_COPIES)
        stream = number_of(row->tid);
    if (stream < 0 || stream == NO_STREAM)
        stream = VALUE_NULL;
    return import_stream(reader->import, process_of_work(reader), import_device(reader->import, device), stream);
}

uint32_t rows_process_track(struct reader *reader)
{
    return import_thread(reader->import, process_of_work(reader), VALUE_NULL);
}

static void learn_role(struct reader *reader, struct owner *owner, struct bytes name)
{
    static const struct {
        const char *name;
        enum owner_role role;
    } rocprof_names[] = {
        {"CPU HIP API", OWNER_ROCPROF_CALLS},         {"CPU HSA API", OWNER_ROCPROF_CALLS},
        {"CPU KFD API", OWNER_ROCPROF_CALLS},         {"COPY", OWNER_ROCPROF_COPIES},
        {"Markers and Ranges", OWNER_ROCPROF_RANGES},
    };
    for (size_t i = 0; i < COUNT_OF(rocprof_names); i++) {
        if (bytes_are(name, rocprof_names[i].name)) {
            owner->role = rocprof_names[i].role;
            reader->is_rocprof = true;
            reader->tool = "rocprof";
        }
    }
    if (bytes_contain(name, "/host:")) {
        owner->role = OWNER_XLA_HOST;
        reader->tool = "XLA";
    } else if (number_after(name, "/device:GPU:") != VALUE_NULL) {
        owner->role = OWNER_XLA_DEVICE;
        owner->device_number = number_after(name, "/device:GPU:");
    } else if (reader->is_rocprof && bytes_start_with(name, "GPU") && number_after(name, "GPU") != VALUE_NULL) {
        owner->role = OWNER_ROCPROF_DEVICE;
        owner->device_number = number_after(name, "GPU");
        if (reader->first_device_number == VALUE_NULL)
            reader->first_device_number = owner->device_number;
    }
}

void rows_read_metadata(struct reader *reader, const struct record *record)
{
    bool names_process = value_is(reader, record->name, "process_name");
    if (reader->import->is_own || !(names_process || value_is(reader, record->name, "thread_name")))
        return;
    const struct member *args = reader_args(reader, record);
    struct row *row = row_of(reader, record->pid, record->tid);
    for (size_t i = 0; row && i < record->arg_count; i++) {
        if (!value_is(reader, args[i].key, "name"))
            continue;
        struct bytes name = text_trim(value_text(reader, args[i].value));
        struct owner *owner = &reader->owners.items[row->owner];
        *(names_process ? &owner->name : &row->name) = import_string(reader->import, name);
        if (names_process)
            learn_role(reader, owner, name);
    }
}

// PyTorch's "thread 7 (python3)" and Paddle's "thread 7:main(C++)" repeat the id around the name.
static uint32_t plain_thread_name(struct reader *reader, uint32_t name)
{
    struct bytes text = catalog_bytes(reader->import->catalog, name);
    if (!bytes_start_with(text, "thread ") || number_after(text, " ") == VALUE_NULL || text.data[text.size - 1] != ')')
        return name;
    const char *start = (const char *)text.data + strlen("thread "), *end = (const char *)text.data + text.size - 1;
    start += strspn(start, "0123456789");
    if (strncmp(start, " (", 2) == 0)
        start += 2;
    else if (*start++ != ':' || !(end = strrchr(start, '(')))
        return name;
    return import_string(reader->import, (struct bytes){(const uint8_t *)start, (size_t)(end - start)});
}

static uint32_t name_of_key(int64_t key)
{
    return is_named(key) ? (uint32_t)(key - NAMED_KEYS) : 0;
}

// Without any call, work goes to a process with a real pid. PyTorch puts some Python frames under pid 0.
static uint32_t default_process(struct reader *reader)
{
    const struct catalog *catalog = reader->import->catalog;
    if (reader->first_caller)
        return reader->first_caller;
    for (size_t i = reader->first_process; i < catalog->processes.count; i++)
        if (catalog->processes.items[i].pid > 0)
            return (uint32_t)i;
    return reader->first_process < catalog->processes.count ? (uint32_t)reader->first_process
                                                            : import_main_process(reader->import);
}

void rows_finish(struct reader *reader)
{
    struct catalog *catalog = reader->import->catalog;
    for (size_t i = 0; i < reader->rows.count; i++) {
        const struct row *row = &reader->rows.items[i];
        const struct owner *owner = &reader->owners.items[row->owner];
        if (!row->track || !owner->process)
            continue;
        catalog->tracks.items[row->track].name =
            row->name ? plain_thread_name(reader, row->name) : name_of_key(row->tid);
        catalog->processes.items[owner->process].name = owner->name ? owner->name : name_of_key(row->pid);
    }
    for (size_t i = reader->first_track; !reader->import->is_own && i < catalog->tracks.count; i++)
        if (!catalog->tracks.items[i].process)
            catalog->tracks.items[i].process = default_process(reader);
}
