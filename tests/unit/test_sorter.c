#include "timeline/sorter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define PAYLOAD_WORDS_MAX 6000

struct item {
    struct sort_key key;
    int64_t order;
};

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 24;
}

static int compare_items(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    for (int i = 0; i < 4; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

// Some payloads are empty, and a few are larger than a reader's buffer.
static size_t payload_words(int64_t order)
{
    return order % 1009 == 7 ? PAYLOAD_WORDS_MAX : (size_t)(order % 4);
}

static void expect_items(struct sorter *sorter, const struct item *items, size_t count)
{
    struct sorter_reader *readers[] = {sorter_read(sorter), sorter_read(sorter)};
    struct sort_record record = {0};
    for (size_t i = 0; i < 2 * count; i++) {
        const struct item *item = &items[i / 2];
        assert_int_equal(sorter_next(readers[i % 2], &record), STEP_ITEM);
        assert_memory_equal(&record.key, &item->key, sizeof record.key);
        assert_int_equal(record.size, payload_words(item->order) * 8);
        for (size_t word = 0; word < record.size / 8; word++)
            assert_int_equal(((const int64_t *)record.payload)[word], item->order);
    }
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(sorter_next(readers[i], &record), STEP_END);
        sorter_reader_close(readers[i]);
    }
}

// With a `slope` the keys rise, so that the input is nearly in order.
static void check(size_t count, size_t memory, int64_t slope)
{
    static const int64_t edges[] = {INT64_MIN, -1, 0, INT64_MAX};
    static int64_t payload[PAYLOAD_WORDS_MAX];
    uint64_t seed = count + memory;
    struct item *items = calloc(count + 1, sizeof *items);
    struct sorter *sorter = sorter_open_within(memory);
    for (int64_t i = 0; i < (int64_t)count; i++) {
        struct sort_key key = {i * slope + (int64_t)(next_random(&seed) % 20), edges[next_random(&seed) % 4],
                               edges[next_random(&seed) % 4]};
        items[i] = (struct item){key, i};
        for (size_t word = 0; word < payload_words(i); word++)
            payload[word] = i;
        assert_true(sorter_add(sorter, key, payload, payload_words(i) * 8));
    }
    assert_int_equal(sorter_count(sorter), count);
    qsort(items, count, sizeof *items, compare_items);
    expect_items(sorter, items, count);
    expect_items(sorter, items, count);
    sorter_close(sorter);
    free(items);
}

static void sorts_in_memory(void **state)
{
    (void)state;
    for (size_t count = 0; count < 70; count++)
        check(count, 8U << 20, 0);
    check(20000, 8U << 20, 0);
}

static void sorts_through_a_file(void **state)
{
    (void)state;
    for (int64_t slope = -1; slope <= 30; slope += slope < 1 ? 1 : 29)
        check(20000, 64 << 10, slope);
}

static void merges_more_runs_than_it_can_hold_open(void **state)
{
    (void)state;
    check(2000, 1000, 0);
    check(40000, 100, -1);
}

struct stairs {
    struct sorter_feed feed;
    int64_t step, steps, reach;
    bool is_closed;
};

// Gives the numbers from 0, with each `reach` of them reversed.
static enum step add_step(struct sorter_feed *feed, struct sorter *sorter, struct sort_key *floor)
{
    struct stairs *stairs = (struct stairs *)feed;
    if (stairs->step == stairs->steps)
        return STEP_END;
    int64_t within = stairs->step % stairs->reach, first = stairs->step - within;
    int64_t value = first + stairs->reach - 1 - within;
    assert_true(sorter_add(sorter, (struct sort_key){0, value, 0}, &value, sizeof value));
    *floor = (struct sort_key){0, first, 0};
    stairs->step++;
    return STEP_ITEM;
}

static void close_stairs(struct sorter_feed *feed)
{
    ((struct stairs *)feed)->is_closed = true;
}

// The longest reach does not fit in memory.
static void sorts_a_feed(void **state)
{
    (void)state;
    for (int64_t reach = 1; reach <= 1000000; reach *= 100) {
        struct stairs stairs = {{add_step, close_stairs}, .steps = 1000000, .reach = reach};
        struct sorter_reader *reader = sorter_read_feed(&stairs.feed);
        struct sort_record record = {0};
        for (int64_t value = 0; value < stairs.steps; value++) {
            assert_int_equal(sorter_next(reader, &record), STEP_ITEM);
            assert_memory_equal(record.payload, &value, sizeof value);
        }
        assert_int_equal(sorter_next(reader, &record), STEP_END);
        sorter_reader_close(reader);
        assert_true(stairs.is_closed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_in_memory),
        cmocka_unit_test(sorts_a_feed),
        cmocka_unit_test(sorts_through_a_file),
        cmocka_unit_test(merges_more_runs_than_it_can_hold_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
