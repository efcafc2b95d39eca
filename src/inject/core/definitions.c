// Appends definitions to the process's first lane. A definition is published before its id is returned, so it is in
// the spool before any record that uses it.
#include "inject/core/process.h"
#include "schema/problem_words.h"
#include "spool/rank.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define NO_BYTES ((struct bytes){NULL, 0})
#define PROPERTIES_SIZE_MAX 8192

static uint32_t append_definition(struct definition_header header, _Atomic uint32_t *counter, struct bytes bytes,
                                  const struct arg *fields, size_t field_count)
{
    struct writer *lane = &recorder_process->definitions;
    size_t size = bytes.size + args_encoded_size(fields, field_count);
    size_t words = 1 + (sizeof header + size + 7) / 8;
    if (size > DEFINITION_SIZE_MAX || !spool_make_room(lane, words))
        return 0;
    header.size = (uint32_t)size;
    if (counter)
        header.id = atomic_fetch_add(counter, 1) + 1;
    uint64_t *record = writer_next_record(lane);
    record[0] = record_head(RECORD_DEFINITION, words);
    uint8_t *content = bytes_copy((uint8_t *)&record[1], &header, sizeof header);
    args_encode(bytes_copy(content, bytes.data, bytes.size), fields, field_count);
    writer_advance(lane, words);
    return header.id ? header.id : 1;
}

// It tells which ranks have no trace.
static void define_job_size(void)
{
    const struct arg size = arg_integer(PROPERTY_WORLD_SIZE, place_from_environment().size);
    if (size.number == VALUE_NULL)
        return;
    uint8_t encoded[PROPERTIES_SIZE_MAX];
    const uint8_t *end = args_encode(encoded, &size, 1);
    const struct arg field = arg_bytes("properties", (struct bytes){encoded, (size_t)(end - encoded)});
    append_definition((struct definition_header){DEFINE_RECORDING, 0, 0}, NULL, NO_BYTES, &field, 1);
}

static bool define_process(void)
{
    struct utsname system = {0};
    uname(&system);
    uint32_t id = recorder_process_id();
    const struct arg fields[] = {
        arg_integer("uid", (int64_t)((recorder_control->recording_uid + id) & INT64_MAX)),
        arg_integer("pid", getpid()),
        arg_integer("rank", rank_from_environment()),
        arg_text("host", system.nodename),
        arg_text("name", program_invocation_short_name),
    };
    struct definition_header header = {DEFINE_PROCESS, id, 0};
    recorder_process->defined = append_definition(header, NULL, NO_BYTES, fields, COUNT_OF(fields)) != 0;
    if (recorder_process->defined)
        define_job_size();
    return recorder_process->defined;
}

uint32_t define_locked(enum definition_tag tag, uint32_t id, _Atomic uint32_t *counter, struct bytes bytes,
                       const struct arg *fields, size_t field_count)
{
    if (!recorder_process->defined && !(spool_open() && define_process()))
        return 0;
    return append_definition((struct definition_header){tag, id, 0}, counter, bytes, fields, field_count);
}

static uint32_t define(enum definition_tag tag, uint32_t id, _Atomic uint32_t *counter, const struct arg *fields,
                       size_t field_count)
{
    uint32_t defined = 0;
    if (!recorder_thread.busy) {
        struct cold_section section;
        process_lock(&section);
        defined = define_locked(tag, id, counter, NO_BYTES, fields, field_count);
        process_unlock(&section);
    }
    if (!defined)
        atomic_fetch_add(&recorder_control->lost_names, 1);
    return defined;
}

uint32_t define_own_thread_locked(uint32_t track)
{
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    // A thread inherits the program's name, which says nothing.
    bool has_own_name = strncmp(name, program_invocation_short_name, 15) != 0;
    if (track && !has_own_name)
        return track;
    const struct arg fields[] = {
        arg_integer("process", recorder_process_id()),
        arg_integer("number", syscall(SYS_gettid)),
        arg_text("name", name),
    };
    return define_locked(DEFINE_TRACK, track, track ? NULL : &recorder_control->last_track, NO_BYTES, fields,
                         COUNT_OF(fields) - !has_own_name);
}

uint32_t recorder_foreign_thread(int64_t thread_id)
{
    const struct arg fields[] = {arg_integer("process", recorder_process_id()), arg_integer("number", thread_id)};
    return define(DEFINE_TRACK, 0, &recorder_control->last_track, fields, COUNT_OF(fields));
}

uint32_t recorder_device(const char *identity, int64_t number, const char *name, const struct arg *properties,
                         size_t property_count)
{
    uint8_t encoded[PROPERTIES_SIZE_MAX];
    uint8_t *end = encoded;
    for (size_t i = 0; i < property_count; i++)
        if (args_encoded_size(&properties[i], 1) <= (size_t)(encoded + sizeof encoded - end))
            end = args_encode(end, &properties[i], 1);
    const struct arg fields[] = {
        arg_text("identity", identity),
        arg_integer("number", number),
        arg_integer("rank", rank_from_environment()),
        arg_text("name", name),
        arg_bytes("properties", (struct bytes){encoded, (size_t)(end - encoded)}),
    };
    return define(DEFINE_DEVICE, 0, &recorder_control->last_device, fields, COUNT_OF(fields));
}

uint32_t recorder_stream(uint32_t device, int64_t number, const char *name)
{
    const struct arg fields[] = {
        arg_integer("process", recorder_process_id()),
        arg_integer("device", device),
        arg_integer("number", number),
        arg_text("name", name),
    };
    return define(DEFINE_TRACK, 0, &recorder_control->last_track, fields, COUNT_OF(fields));
}

void recorder_name_track(uint32_t track, const char *name)
{
    const struct arg field = arg_text("name", name);
    define(DEFINE_TRACK, track, NULL, &field, 1);
}

void recorder_name_thread(int64_t thread_id, const char *name)
{
    const struct arg fields[] = {
        arg_integer("process", recorder_process_id()),
        arg_integer("number", thread_id),
        arg_text("name", name),
    };
    define(DEFINE_THREAD_NAME, 0, NULL, fields, COUNT_OF(fields));
}

void recorder_property(struct arg property)
{
    uint8_t encoded[PROPERTIES_SIZE_MAX];
    if (args_encoded_size(&property, 1) > sizeof encoded) {
        atomic_fetch_add(&recorder_control->lost_names, 1);
        return;
    }
    const uint8_t *end = args_encode(encoded, &property, 1);
    const struct arg field = arg_bytes("properties", (struct bytes){encoded, (size_t)(end - encoded)});
    define(DEFINE_RECORDING, 0, NULL, &field, 1);
}

void recorder_problem(enum problem_id id, uint64_t count, const char *format, ...)
{
    char message[PROBLEM_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    problem_message(message, id, format, arguments);
    va_end(arguments);
    enum severity severity = problem_words(id)->severity;
    const struct arg fields[] = {
        arg_text("kind", problem_kind(id)),
        arg_integer("severity", severity),
        arg_integer("count", (int64_t)count),
        arg_text("message", message),
    };
    if (!define(DEFINE_PROBLEM, 0, NULL, fields, COUNT_OF(fields)) && severity == SEVERITY_LOST)
        recorder_count_lost(count);
}
