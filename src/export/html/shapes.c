// An event's details, split into the keys and texts that many events share, and the numbers that are its own.
#include "export/html/html.h"

#include "base/json_write.h"
#include "export/event_fields.h"
#include "model/event_words.h"
#include "model/kernel_shape.h"

#include <inttypes.h>

// Texts may all differ. Past this size, a new shape keeps only its head.
#define SHAPES_SIZE_MOST (16U << 20)

static void begin(struct shapes *shapes, struct shape_head head)
{
    shapes->key.size = 0;
    buffer_append(&shapes->key, &head, sizeof head);
}

static void add_detail(struct shapes *shapes, struct arg arg, struct buffer *numbers)
{
    if (arg.type <= ARG_REAL) {
        if (arg.number == VALUE_NULL)
            return;
        blocks_append_signed(numbers, arg.number);
        arg.number = 0;
    }
    buffer_append_arg(&shapes->key, arg);
}

static void add_sizes(struct shapes *shapes, const char *key, const int64_t sizes[3])
{
    if (sizes[0] == VALUE_NULL)
        return;
    shapes->text.size = 0;
    buffer_printf(&shapes->text, "%" PRId64 " × %" PRId64 " × %" PRId64, sizes[0], sizes[1], sizes[2]);
    buffer_append_arg(&shapes->key, arg_bytes(key, buffer_bytes(&shapes->text)));
}

static uint32_t intern(struct shapes *shapes)
{
    size_t known = strings_count(&shapes->known);
    uint32_t id = shapes->key.failed ? 0 : strings_intern(&shapes->known, buffer_bytes(&shapes->key));
    if (id == known)
        shapes->size += shapes->key.size;
    return id;
}

uint32_t shapes_of_event(struct shapes *shapes, struct shape_head head, const struct event *event, struct trace *trace,
                         struct buffer *numbers)
{
    size_t numbers_before = numbers->size;
    begin(shapes, head);
    if (event->kind == EVENT_KERNEL) {
        struct kernel_shape sizes = kernel_shape_of(event);
        add_sizes(shapes, "grid", sizes.grid);
        add_sizes(shapes, "block", sizes.block);
        if (head.flags & FLAG_GRID_IN_ITEMS)
            add_sizes(shapes, "global_size", sizes.global);
    }
    struct arg arg;
    for (const struct column_meaning *meaning = column_meanings; meaning < column_meanings + COLUMN_MEANING_COUNT;
         meaning++) {
        if (!(meaning->kinds & KIND_BIT(event->kind)) || !(event->present & COL_BIT(meaning->column)))
            continue;
        arg = event_meaning_value(trace, meaning, event);
        arg.key = bytes_of(meaning->key);
        add_detail(shapes, arg, numbers);
    }
    for (struct bytes rest = event->args; args_next(&rest, &arg);)
        add_detail(shapes, arg, numbers);
    if (shapes->size > SHAPES_SIZE_MOST && shapes->key.size > sizeof head &&
        !strings_find(&shapes->known, buffer_bytes(&shapes->key))) {
        shapes->without_details++;
        numbers->size = numbers_before;
        begin(shapes, head);
        add_detail(shapes, arg_text("details", "left out, to keep the page small"), numbers);
    }
    return intern(shapes);
}

uint32_t shapes_of_merge(struct shapes *shapes, const struct merge *merge, struct buffer *numbers)
{
    int64_t span_ns = merge->end_ns - merge->start_ns;
    struct shape_head head = {merge->longest.kind, merge->longest.name, 0, FILL_STEPS};
    if (merge->busy_ns < span_ns)
        head.fill = 1 + (uint32_t)((FILL_STEPS - 1) * (double)merge->busy_ns / (double)span_ns + 0.5);
    begin(shapes, head);
    add_detail(shapes, arg_integer("merged_events", merge->count), numbers);
    add_detail(shapes, arg_integer("total_ns", merge->busy_ns), numbers);
    add_detail(shapes, arg_integer("longest_ns", merge->longest_ns), numbers);
    return intern(shapes);
}

// A detail is its key, then its text, or else the type of the number that each slice brings.
void shapes_write(const struct shapes *shapes, struct output *json)
{
    output_char(json, '[');
    for (size_t id = 1; id < strings_count(&shapes->known); id++) {
        struct bytes rest = strings_bytes(&shapes->known, (int64_t)id);
        struct shape_head head = {0};
        struct arg arg;
        bytes_read(&rest, &head, sizeof head);
        output_printf(json, "%s[%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",[", id > 1 ? ",\n" : "", head.kind,
                      head.name, head.flags, head.fill);
        for (bool first = true; args_next(&rest, &arg); first = false) {
            output_text(json, first ? "[" : ",[");
            json_write_string(json, arg.key);
            output_char(json, ',');
            if (arg.type <= ARG_REAL)
                output_unsigned(json, arg.type);
            else
                json_write_string(json, arg.text);
            output_char(json, ']');
        }
        output_text(json, "]]");
    }
    output_char(json, ']');
}

void shapes_free(struct shapes *shapes)
{
    strings_free(&shapes->known);
    buffer_free(&shapes->key);
    buffer_free(&shapes->text);
}
