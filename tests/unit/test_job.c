#include "base/job.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#undef fail
#include <cmocka.h>

#define JOBS 20
#define ROUNDS 200

struct counting {
    struct job job;
    int number, runs;
};

static bool count_and_fail_if_odd(struct job *job)
{
    struct counting *counting = (struct counting *)job;
    counting->runs++;
    error_set("job %c", 'a' + counting->number);
    return counting->number % 2 == 0;
}

static void each_runs_once_and_its_error_reaches_its_waiter(void **state)
{
    (void)state;
    struct counting jobs[JOBS];
    for (int i = 0; i < JOBS; i++)
        jobs[i] = (struct counting){{.run = count_and_fail_if_odd}, i, 0};
    for (int round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < JOBS; i++)
            job_start(&jobs[i].job);
        for (int i = JOBS; i-- > 0;) {
            assert_int_equal(job_wait(&jobs[i].job), i % 2 == 0);
            assert_int_equal(jobs[i].runs, round);
            if (i % 2)
                assert_int_equal(error_message()[4], 'a' + i);
        }
    }
}

static void one_that_is_cancelled_leaves_no_result(void **state)
{
    (void)state;
    struct counting failing = {{.run = count_and_fail_if_odd}, 1, 0};
    assert_true(job_wait(&failing.job));
    assert_int_equal(failing.runs, 0);
    for (int round = 0; round < ROUNDS; round++) {
        job_start(&failing.job);
        job_cancel(&failing.job);
        assert_true(job_wait(&failing.job));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_runs_once_and_its_error_reaches_its_waiter),
        cmocka_unit_test(one_that_is_cancelled_leaves_no_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
