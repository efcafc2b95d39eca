// However a Chrome trace is cut into pieces, and by however many threads, its records are the same.
#include "base/file.h"
#include "import/chrome/pieces.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

#define EVENTS 300

static const char *const names[] = {"plain", "},{\\\"ph\\\":", "a\\\\", "}, {", "]}", ""};
// Lists of objects look like the places between events.
static const char *const values[] = {"1", "[{\"ph\":\"X\"},{\"ph\":\"X\"}]", "\"},\\n{\"", "[[],[1,[2]]]", "{}"};
static const char *const spaces[] = {"", " ", "\r\n        "};

static void write_trace(struct buffer *json, struct buffer *expected)
{
    buffer_append_text(json, "{\"samples\":[{\"ph\":1},{\"ph\":2}],\"traceEvents\":[");
    for (size_t i = 0; i < EVENTS; i++) {
        const char *name = names[i % COUNT_OF(names)], *value = values[i % COUNT_OF(values)];
        const char *space = spaces[i / 7 % COUNT_OF(spaces)];
        buffer_printf(json, "%s%s{\"name\":%s\"%s\",%s\"ph\":\"X\",\"ts\":%zu.5%s,\"args\":{\"v\":%s}%s}", i ? "," : "",
                      space, space, name, space, i, space, value, space);
        buffer_printf(expected, "%s %zu %s\n", name, i * 1000 + 500, value);
    }
    buffer_append_text(json, "],\"stackFrames\":[{\"ph\":1},{\"ph\":2}]}");
}

static void describe(const struct piece *piece, struct buffer *out)
{
    assert_int_equal(piece->faults.tallies.count + piece->limit + piece->is_cut, 0);
    for (size_t i = 0; i < piece->records.count; i++) {
        const struct record *record = &piece->records.items[i];
        assert_int_equal(record->arg_count, 1);
        struct bytes name = json_bytes(&piece->json, record->name);
        struct bytes value = json_bytes(&piece->json, piece->args.items[record->first_arg].value);
        const char *quote = piece->args.items[record->first_arg].value.type == JSON_ESCAPED ? "\"" : "";
        buffer_printf(out, "%.*s %" PRId64 " %s%.*s%s\n", (int)name.size, name.data, record->ts_ns, quote,
                      (int)value.size, value.data, quote);
    }
}

static void read_trace(int fd, const struct scan_plan *plan, unsigned threads, size_t size, struct buffer *out)
{
    lseek(fd, 0, SEEK_SET);
    struct input *input = input_open(fd, "trace");
    struct pieces *pieces = pieces_open(plan, input, threads, size);
    assert_non_null(pieces);
    uint64_t position;
    for (bool is_last = false; !is_last;) {
        const struct piece *piece = pieces_next(pieces, &position);
        assert_non_null(piece);
        describe(piece, out);
        is_last = piece->is_last;
    }
    pieces_close(pieces);
    input_close(input);
}

static void cuts_and_threads_change_nothing(void **state)
{
    static struct scan_plan plan = {.file = "trace", .selection = {.kinds = KINDS_ALL, .columns = COLS_ALL}};
    struct buffer json = {0}, expected = {0}, read = {0};
    (void)state;
    vocabulary_init(&plan.vocabulary);
    write_trace(&json, &expected);
    int fd = file_open_scratch();
    assert_true(file_write(fd, json.data, json.size));
    for (size_t size = 3, round = 0; size < 2 * json.size; size += size / 4 + 1, round++) {
        const struct json_classifier *classifier = &json_classifiers[round % json_classifier_count];
        plan.classifier = classifier->is_usable() ? classifier : json_classifier_best();
        read.size = 0;
        read_trace(fd, &plan, 1 + round % 3 * 2, size, &read);
        assert_string_equal(buffer_text(&read), buffer_text(&expected));
    }
    close(fd);
    buffer_free(&json);
    buffer_free(&expected);
    buffer_free(&read);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cuts_and_threads_change_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
