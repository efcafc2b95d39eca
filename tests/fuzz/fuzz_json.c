// The JSON parser and the scanner above it, in pieces so small that they end within tokens.
#include "exercise.h"
#include "import/chrome/pieces.h"

#include <unistd.h>

static void read_value(struct json *json, struct json_value value, struct buffer *room)
{
    exercise_require(value.start + (size_t)value.size <= json->size, "a value lies within the text");
    json_text(json, value, room);
    for (struct json_items items = json_items_of(json, value); json_items_next(&items);)
        json_text(json, items.value, room);
    room->size = 0;
    json_append_compact(json, value, room);
}

static void read_piece(struct piece *piece, struct buffer *room)
{
    exercise_require(piece->used <= piece->text.size, "a scan stays within its piece");
    for (size_t i = 0; i < piece->records.count; i++) {
        read_value(&piece->json, piece->records.items[i].name, room);
        read_value(&piece->json, piece->records.items[i].id, room);
    }
    for (size_t i = 0; i < piece->args.count; i++) {
        read_value(&piece->json, piece->args.items[i].key, room);
        read_value(&piece->json, piece->args.items[i].value, room);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct scan_plan plan;
    if (!plan.file)
        vocabulary_init(&plan.vocabulary);
    plan.file = "input";
    plan.selection = (struct selection){.kinds = size % 3 ? KINDS_ALL : KIND_BIT(EVENT_KERNEL), .columns = COLS_ALL};
    plan.classifier = size % 5 ? json_classifier_best() : &json_classifiers[json_classifier_count - 1];
    int fd = exercise_file((struct bytes){data, size});
    lseek(fd, 0, SEEK_SET);
    struct input *input = input_open(fd, plan.file);
    struct pieces *pieces = input ? pieces_open(&plan, input, 1, size % 2 ? PIECE_SIZE : 1 + size / 7) : NULL;
    struct buffer room = {0};
    uint64_t position;
    for (struct piece *piece; pieces && (piece = pieces_next(pieces, &position)) && !piece->limit;) {
        read_piece(piece, &room);
        if (piece->is_last)
            break;
    }
    buffer_free(&room);
    pieces_close(pieces);
    input_close(input);
    close(fd);
    return 0;
}
