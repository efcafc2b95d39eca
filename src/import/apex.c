// NVIDIA APEX's kernel-timing captures. Each is a plain run of records: names, then for each frame a pair of times for
// each kernel, for the frame, and for its total.
#include "import/importer.h"

#include <inttypes.h>
#include <stdio.h>

#define SIGNATURE_NAME_SIZE_MAX 64
#define NAME_SIZE_MAX (16U << 20)
#define SHORTEST_KERNEL_NS 100 // two CUDA events are further apart than this

enum operation {
    OP_NAME,
    OP_BEGIN,
    OP_END,
};

enum {
    ID_FRAME, // also a kernel that was not selected, where no ID_SUMMARY follows
    ID_SUMMARY,
};

struct pair {
    int64_t begin, end; // in the file's unit
    uint32_t id;
    uint64_t offset;
};

struct reader {
    struct import *import;
    struct input *input;
    uint64_t offset, record_offset;
    struct buffer name;
    struct map names;
    uint32_t thread, stream;

    bool has_pending; // a pair with ID_FRAME, whose meaning the next pair decides
    struct pair pending;
    bool in_frame;    // something was launched since the last frame ended
    struct pair span; // of the frame's kernels; `begin` is VALUE_NULL while it has none
    int64_t frame_count, empty_frames, last_end;
    uint64_t kernel_count, short_count;
};

static bool recognises(const struct import_head *head)
{
    uint32_t words[2];
    struct bytes rest = head->raw;
    return bytes_read(&rest, words, sizeof words) && words[0] == OP_NAME && words[1] >= strlen("Fram") &&
           words[1] <= SIGNATURE_NAME_SIZE_MAX && bytes_start_with(rest, "Fram");
}

static enum step stop(struct reader *reader, enum problem_id fault)
{
    import_fault(reader->import, fault, AT_BYTE(reader->import->files->name, reader->record_offset));
    reader->in_frame = false;
    return STEP_END;
}

static enum step take(struct reader *reader, void *data, size_t size)
{
    size_t got = size;
    if (!input_read(reader->input, data, &got))
        return STEP_FAILED;
    reader->offset += got;
    if (got == size)
        return STEP_ITEM;
    bool is_whole = reader->offset == reader->record_offset && !reader->in_frame;
    return is_whole ? STEP_END : stop(reader, PROBLEM_CUT_SHORT);
}

static int64_t in_ns(const struct reader *reader, int64_t time)
{
    int64_t unit_ns = reader->import->options.time_unit_ns;
    return __builtin_mul_overflow(time, unit_ns ? unit_ns : 1, &time) ? VALUE_NULL : time;
}

static uint32_t name_of(struct reader *reader, const struct pair *pair)
{
    const int64_t *known = map_find(&reader->names, pair->id, 0);
    if (pair->id == ID_FRAME)
        return catalog_intern(reader->import->catalog, "(unnamed kernel)");
    if (known)
        return (uint32_t)*known;
    char stand_in[32];
    snprintf(stand_in, sizeof stand_in, "(kernel %" PRIu32 ")", pair->id);
    import_fault(reader->import, PROBLEM_UNNAMED_KERNEL, AT_BYTE(reader->import->files->name, pair->offset));
    return catalog_intern(reader->import->catalog, stand_in);
}

static void add_kernel(struct reader *reader, const struct pair *pair)
{
    if (pair->begin < 0 || pair->end < 0) {
        import_fault(reader->import, PROBLEM_STALE_LAUNCH, AT_BYTE(reader->import->files->name, pair->offset));
        return;
    }
    struct event event;
    event_begin(&event, EVENT_KERNEL);
    import_set_times(&event, in_ns(reader, pair->begin), in_ns(reader, pair->end));
    event_set(&event, COL_TRACK, reader->stream);
    event_set(&event, COL_NAME, name_of(reader, pair));
    import_add(reader->import, &event);
    if (event_get(&event, COL_FLAGS) & FLAG_BAD_TIME)
        return;
    reader->kernel_count++;
    reader->short_count += pair->end - pair->begin < SHORTEST_KERNEL_NS;
    if (reader->span.begin == VALUE_NULL || pair->begin < reader->span.begin)
        reader->span.begin = pair->begin;
    reader->span.end = most_of(reader->span.end, pair->end);
}

static void add_frames(struct reader *reader, int64_t count, int64_t begin)
{
    while (count--) {
        struct event event;
        event_begin(&event, EVENT_FRAME);
        event_set(&event, COL_START, in_ns(reader, begin));
        event_set(&event, COL_TRACK, reader->thread);
        event_set(&event, COL_NAME, catalog_intern(reader->import->catalog, "Frame"));
        event_set(&event, COL_VALUE, reader->frame_count++);
        import_add(reader->import, &event);
    }
}

// The frame's own pair is meaningless where it is empty or holds stale launches, so its kernels give its beginning. An
// empty frame takes no time, and stands just before the next.
static void end_frame(struct reader *reader)
{
    reader->in_frame = false;
    if (reader->span.begin == VALUE_NULL) {
        reader->empty_frames++;
        return;
    }
    add_frames(reader, reader->empty_frames + 1, reader->span.begin);
    reader->empty_frames = 0;
    reader->last_end = reader->span.end;
    reader->span = (struct pair){.begin = VALUE_NULL};
}

static void add_pair(struct reader *reader, const struct pair *pair)
{
    if (reader->has_pending && pair->id != ID_SUMMARY)
        add_kernel(reader, &reader->pending);
    reader->has_pending = pair->id == ID_FRAME;
    reader->pending = *pair;
    reader->in_frame = true;
    if (pair->id == ID_SUMMARY)
        end_frame(reader);
    else if (pair->id != ID_FRAME)
        add_kernel(reader, pair);
}

static enum step read_pair(struct reader *reader)
{
    uint8_t data[8 + 4 + 4 + 8 + 4];
    enum step step = take(reader, data, sizeof data);
    if (step != STEP_ITEM)
        return step;
    struct pair pair = {.offset = reader->record_offset};
    struct bytes rest = {data, sizeof data};
    uint32_t operation, end_id;
    if (!bytes_read(&rest, &pair.begin, 8) || !bytes_read(&rest, &pair.id, 4) || !bytes_read(&rest, &operation, 4) ||
        !bytes_read(&rest, &pair.end, 8) || !bytes_read(&rest, &end_id, 4) || operation != OP_END || end_id != pair.id)
        return stop(reader, PROBLEM_DAMAGED_FILE);
    add_pair(reader, &pair);
    return STEP_ITEM;
}

static enum step read_name(struct reader *reader)
{
    uint32_t size, id;
    enum step step = take(reader, &size, sizeof size);
    if (step != STEP_ITEM)
        return step;
    if (!size || size > NAME_SIZE_MAX)
        return stop(reader, size ? PROBLEM_NAME_TOO_LONG : PROBLEM_NUL_BYTES);
    uint8_t *text = buffer_reserve(&reader->name, size + sizeof id);
    step = text ? take(reader, text, size + sizeof id) : STEP_FAILED;
    if (step != STEP_ITEM)
        return step;
    memcpy(&id, text + size, sizeof id);
    struct bytes name = {text, strnlen((const char *)text, size)};
    *import_slot(reader->import, &reader->names, id, 0) = import_string(reader->import, name);
    return STEP_ITEM;
}

static void finish(struct reader *reader)
{
    // The file broke off behind a pair with ID_FRAME. It is a kernel if it cannot be the frame's own.
    const struct pair *last = &reader->pending;
    if (reader->has_pending && last->end > reader->span.end && last->begin != reader->span.begin)
        add_kernel(reader, last);
    if (reader->span.begin != VALUE_NULL)
        end_frame(reader);
    add_frames(reader, reader->empty_frames, reader->last_end);
    if (!reader->import->options.time_unit_ns && reader->short_count > reader->kernel_count / 2)
        health_add(&reader->import->catalog->health, PROBLEM_TIME_UNIT, 1,
                   "%.500s stores no unit, and was read as nanoseconds, but most kernels then take under %d ns.",
                   reader->import->files->name, SHORTEST_KERNEL_NS);
}

static enum step step(struct import *import, void *state)
{
    struct reader *reader = state;
    uint32_t operation;
    (void)import;
    reader->record_offset = reader->offset;
    enum step step = take(reader, &operation, sizeof operation);
    if (step == STEP_ITEM && operation == OP_NAME)
        step = read_name(reader);
    else if (step == STEP_ITEM)
        step = operation == OP_BEGIN ? read_pair(reader) : stop(reader, PROBLEM_DAMAGED_FILE);
    if (step == STEP_END)
        finish(reader);
    return step;
}

static bool open_reader(struct import *import, void *state)
{
    struct reader *reader = state;
    uint32_t process = import_main_process(import);
    reader->import = import;
    reader->span.begin = VALUE_NULL;
    reader->thread = import_thread(import, process, VALUE_NULL);
    reader->stream = import_stream(import, process, import_device(import, 0), VALUE_NULL);
    import->catalog->tool = catalog_intern(import->catalog, "APEX");
    reader->input = import_file_input(import->files);
    return reader->input != NULL;
}

static void close_reader(void *state)
{
    struct reader *reader = state;
    buffer_free(&reader->name);
    map_free(&reader->names);
}

const struct importer apex_importer = {
    .name = "apex",
    .title = "APEX captures",
    .recognises = recognises,
    .state_size = sizeof(struct reader),
    .open = open_reader,
    .step = step,
    .close = close_reader,
};
