// What is written comes back exactly, and a cut or damaged file gives every whole block.
#include "base/file.h"
#include "store/block_walk.h"
#include "store/reader.h"
#include "store/writer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#define NAMES 40
#define BLOCKS 5

static struct store_reader *open_reader(int fd, const char *name, struct catalog *catalog)
{
    struct store_reader *reader = store_reader_open(fd, name);
    if (reader && store_reader_load(reader, catalog))
        return reader;
    store_reader_close(reader);
    return NULL;
}

static uint64_t seed;

static uint64_t random_bits(void)
{
    seed += 0x9e3779b97f4a7c15U;
    uint64_t mixed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

static int64_t random_value(unsigned style, size_t row)
{
    const int64_t extremes[] = {INT64_MAX, INT64_MIN + 1, VALUE_NULL, 0, -1};
    switch (style) {
    case 0:
        return 42;
    case 1:
        return (int64_t)row * 3 - 50;
    case 2:
        return (int64_t)(random_bits() % 300) * 1000;
    case 3:
        return random_bits() % 4 ? VALUE_NULL : (int64_t)(random_bits() % 9);
    case 4:
        return extremes[random_bits() % COUNT_OF(extremes)];
    case 5:
        return row ? VALUE_NULL : 7;
    default:
        return (int64_t)random_bits();
    }
}

static void fill_batch(struct batch *batch, size_t rows)
{
    unsigned styles[COL_COUNT];
    for (int column = 0; column < COL_COUNT; column++)
        styles[column] = random_bits() % 10;
    batch->kind = (enum event_kind)(random_bits() % EVENT_KIND_COUNT);
    struct buffer args = {0};
    int64_t previous_end = 0;
    for (size_t row = 0; row < rows; row++) {
        struct event event;
        event_begin(&event, batch->kind);
        for (int column = 0; column < COL_ARGS; column++)
            if (styles[column] < 7 && !(COLS_ZERO_DEFAULT & COL_BIT(column)))
                event_set(&event, column, random_value(styles[column], row));
        event_set(&event, COL_START, 1700000000000000000 + (int64_t)(row * 1000 + random_bits() % 5000));
        event_set(&event, COL_DURATION, styles[COL_DURATION] ? (int64_t)(random_bits() % 70000) : 0);
        event_set(&event, COL_NAME, styles[COL_NAME] ? (int64_t)(random_bits() % NAMES) : 0);
        event_set(&event, COL_TRACK, 1);
        // Delays as a deep queue gives them, which their own predictors suit.
        if (styles[COL_QUEUED_DELAY] == 7) {
            event_set(&event, COL_QUEUED_DELAY, event_get(&event, COL_START) % 100000000 - (int64_t)row);
            event_set(&event, COL_SUBMITTED_DELAY, event_get(&event, COL_START) - previous_end - 3);
        }
        previous_end = event_get(&event, COL_START) + event_get(&event, COL_DURATION);
        args.size = 0;
        if (styles[COL_ARGS] < 5 && random_bits() % 3)
            buffer_append_arg(&args, arg_integer("row", (int64_t)row));
        if (styles[COL_ARGS] < 3 && random_bits() % 2)
            buffer_append_arg(&args, arg_text("text", row % 2 ? "\xff"
                                                                "odd"
                                                              : ""));
        event.args = buffer_bytes(&args);
        assert_true(batch_append(batch, &event));
    }
    buffer_free(&args);
}

static int write_trace(const struct batch *batches, size_t count, enum store_effort effort)
{
    struct catalog catalog;
    assert_true(catalog_init(&catalog));
    for (int i = 1; i < NAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "name %d", i);
        catalog_intern(&catalog, name);
    }
    catalog_add_track(&catalog, catalog_add_process(&catalog, 77), 0, 78);
    int fd = file_open_scratch();
    struct store_writer *writer = store_writer_open(fd, "test", effort);
    assert_true(store_write_catalog(writer, &catalog));
    for (size_t i = 0; i < count; i++)
        assert_true(store_write_batch(writer, &batches[i]));
    assert_true(store_write_end(writer));
    store_writer_free(writer);
    catalog_free(&catalog);
    return fd;
}

static void assert_same_rows(const struct batch *expected, const struct batch *got, uint32_t columns)
{
    assert_int_equal(got->kind, expected->kind);
    assert_int_equal(got->count, expected->count);
    for (size_t row = 0; row < expected->count; row++) {
        struct event before, after;
        batch_row(expected, row, &before);
        batch_row(got, row, &after);
        for (int column = 0; column < COL_ARGS; column++)
            if (columns & COL_BIT(column))
                assert_int_equal(event_get(&after, column), event_get(&before, column));
        if (columns & COL_BIT(COL_ARGS))
            assert_true(bytes_equal(before.args, after.args));
    }
}

static void any_selection_of_any_batch_comes_back(void **state)
{
    (void)state;
    const size_t sizes[] = {1, 2, 3, 100, 1000};
    for (int round = 0; round < 120; round++) {
        seed = (uint64_t)round;
        struct batch batch = {0};
        fill_batch(&batch, round < 2 ? BATCH_ROWS : sizes[round % COUNT_OF(sizes)]);
        struct catalog catalog;
        assert_true(catalog_init(&catalog));
        struct store_reader *reader =
            open_reader(write_trace(&batch, 1, (enum store_effort)(round % (STORE_SMALLEST + 1))), "test", &catalog);
        assert_non_null(reader);
        for (int pass = 0; pass < 3; pass++) {
            struct selection selection = {.kinds = KINDS_ALL,
                                          .columns = pass ? (uint32_t)random_bits() & COLS_ALL : COLS_ALL};
            struct source *source = store_scan(&reader, 1, &selection);
            struct batch *got;
            assert_int_equal(source->next(source, &got), STEP_ITEM);
            assert_same_rows(&batch, got, selection.columns);
            assert_int_equal(source->next(source, &got), STEP_END);
            source->close(source);
        }
        assert_true(health_complete(&catalog.health));
        assert_int_equal(catalog.processes.items[catalog.tracks.items[1].process].pid, 77);
        store_reader_close(reader);
        catalog_free(&catalog);
        batch_free(&batch);
    }
}

struct sample_file {
    struct buffer bytes;
    size_t block_start[BLOCKS], block_end[BLOCKS]; // block i holds i + 1 events
};

static void make_sample_file(struct sample_file *file)
{
    struct batch batches[BLOCKS] = {0};
    seed = 5;
    for (size_t i = 0; i < BLOCKS; i++)
        fill_batch(&batches[i], i + 1);
    int fd = write_trace(batches, BLOCKS, STORE_FAST);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    *file = (struct sample_file){0};
    assert_true(file_read_at(fd, buffer_reserve(&file->bytes, size), size, 0));
    file->bytes.size = size;
    struct block_walk walk = {.fd = fd, .name = "test", .position = sizeof(struct file_header), .end = size};
    while (block_walk_next(&walk) == STEP_ITEM) {
        if (walk.block.header.type == BLOCK_EVENTS) {
            file->block_start[walk.block.header.count - 1] =
                walk.block.offset - sizeof(struct block_prefix) - sizeof walk.block.header;
            file->block_end[walk.block.header.count - 1] = walk.position;
        }
    }
    buffer_free(&walk.payload);
    close(fd);
    for (size_t i = 0; i < BLOCKS; i++)
        batch_free(&batches[i]);
}

static void assert_partly_readable(struct bytes bytes, size_t expected_events)
{
    int fd = file_open_scratch();
    assert_true(file_write(fd, bytes.data, bytes.size));
    struct catalog catalog;
    assert_true(catalog_init(&catalog));
    struct store_reader *reader = open_reader(fd, "test", &catalog);
    assert_non_null(reader);
    struct source *source = store_scan(&reader, 1, &(struct selection){.kinds = KINDS_ALL, .columns = COLS_ALL});
    size_t events = 0;
    for (struct batch *batch; source->next(source, &batch) == STEP_ITEM;)
        events += batch->count;
    assert_int_equal(events, expected_events);
    assert_false(health_complete(&catalog.health));
    source->close(source);
    store_reader_close(reader);
    catalog_free(&catalog);
}

static void a_cut_keeps_the_blocks_before_it(void **state)
{
    (void)state;
    struct sample_file file;
    make_sample_file(&file);
    for (size_t cut = 0; cut < file.bytes.size; cut += 1 + random_bits() % 5) {
        size_t expected = 0;
        for (size_t i = 0; i < BLOCKS; i++)
            expected += file.block_end[i] <= cut ? i + 1 : 0;
        assert_partly_readable((struct bytes){file.bytes.data, cut}, expected);
    }
    buffer_free(&file.bytes);
}

static void a_flipped_bit_costs_only_its_block(void **state)
{
    (void)state;
    struct sample_file file;
    make_sample_file(&file);
    for (size_t at = 0; at < file.bytes.size; at += 1 + random_bits() % 5) {
        size_t expected = 0;
        for (size_t i = 0; i < BLOCKS; i++)
            expected += at < file.block_start[i] || at >= file.block_end[i] ? i + 1 : 0;
        uint8_t flip = (uint8_t)(1U << random_bits() % 8);
        file.bytes.data[at] ^= flip;
        assert_true(store_is_trace(buffer_bytes(&file.bytes)));
        assert_partly_readable(buffer_bytes(&file.bytes), expected);
        file.bytes.data[at] ^= flip;
    }
    buffer_free(&file.bytes);
}

static void a_newer_version_is_refused_with_the_remedy(void **state)
{
    (void)state;
    int fd = write_trace(NULL, 0, STORE_FAST);
    const uint32_t version[] = {FILE_VERSION + 1, ~(uint32_t)(FILE_VERSION + 1)};
    assert_true(file_write_at(fd, version, sizeof version, offsetof(struct file_header, version)));
    struct catalog catalog;
    assert_true(catalog_init(&catalog));
    assert_null(open_reader(fd, "test", &catalog));
    assert_non_null(strstr(error_message(), "Upgrade gpuline"));
    catalog_free(&catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_selection_of_any_batch_comes_back),
        cmocka_unit_test(a_cut_keeps_the_blocks_before_it),
        cmocka_unit_test(a_flipped_bit_costs_only_its_block),
        cmocka_unit_test(a_newer_version_is_refused_with_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
