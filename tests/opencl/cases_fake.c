// Cases for the fake driver.
#include "cases.h"
#include "fake_icd.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4

static cl_long fake_count(cl_uint what)
{
    cl_long count;
    CHECK(clGetPlatformInfo(platform, what, sizeof count, &count, NULL));
    return count;
}

static void run_once(cl_command_queue queue, const char *name)
{
    cl_kernel kernel = make_kernel(name);
    launch(queue, kernel, NULL, NULL);
    CHECK(clReleaseKernel(kernel));
    CHECK(clFinish(queue));
}

static void steady(void)
{
    cl_command_queue queue = make_queue(0);
    for (int i = 0; i < 200; i++) {
        run_once(queue, "first");
        pause_ms(1);
    }
}

static void until_stopped(void)
{
    cl_command_queue queue = make_queue(0);
    for (; access("stop", F_OK) != 0; pause_ms(5))
        run_once(queue, "first");
}

static void mishaps(void)
{
    const char *names[] = {"first", "backwards", "first", "faulty", "untimed", "second", "backwards", "first"};
    cl_command_queue queue = make_queue(0);
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        run_once(queue, names[i]);
}

// The awaited launches come after 100,000 that never finish, and the last has 1,000 more behind it.
static void backlog(void)
{
    cl_command_queue queue = make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_kernel stuck = make_kernel("stuck"), first = make_kernel("first");
    for (int i = 0; i < 100000; i++)
        launch(queue, stuck, NULL, NULL);
    for (int i = 0; i < 1000; i++) {
        cl_event event;
        launch(queue, first, NULL, &event);
        for (int j = 0; i == 999 && j < 1000; j++)
            launch(queue, stuck, NULL, NULL);
        CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
    }
    printf("%ld\n", (long)fake_count(FAKE_STATUS_QUERIES));
}

static void never_waits(void)
{
    cl_command_queue queue = make_queue(0);
    launch(queue, make_kernel("first"), NULL, NULL);
    finish_unseen(queue);
}

static void until_released(void)
{
    never_waits();
    while (fake_count(FAKE_LIVE_EVENTS))
        pause_ms(10);
}

static void keeps_launching(void)
{
    cl_command_queue queue = make_queue(0);
    cl_kernel kernel = make_kernel("first");
    cl_long most = 0;
    for (int i = 0; i < 1000; i++) {
        launch(queue, kernel, NULL, NULL);
        finish_unseen(queue);
        cl_long live = fake_count(FAKE_LIVE_EVENTS);
        most = live > most ? live : most;
    }
    printf("%ld\n", (long)most);
}

static void forks(void)
{
    cl_command_queue queue = make_queue(0);
    launch(queue, make_kernel("first"), NULL, NULL);
    for (int i = 0; i < 2; i++) {
        pid_t child = fork();
        if (child == 0) {
            // In this copy of the driver, the parent's launch finishes too.
            if (i == 0) {
                run_once(queue, "second");
                _exit(0);
            }
            CHECK(clFinish(queue));
            exit(0);
        }
        int status = 1;
        waitpid(child, &status, 0);
        CHECK(status);
    }
    CHECK(clFinish(queue));
}

static void *launch_and_wait(void *shared)
{
    cl_command_queue own = make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (int i = 0; i < 500; i++) {
        cl_kernel kernel = make_kernel(i % 2 ? "first" : "second");
        cl_event event;
        launch(shared, kernel, NULL, &event);
        launch(own, kernel, event, NULL);
        CHECK(i % 3 ? clWaitForEvents(1, &event) : clFinish(own));
        CHECK(clReleaseEvent(event));
        CHECK(clReleaseKernel(kernel));
    }
    CHECK(clFinish(own));
    return NULL;
}

static void threads(void)
{
    cl_command_queue shared = make_queue(0);
    run_once(shared, "third");
    pthread_t all[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&all[i], NULL, launch_and_wait, shared));
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
    CHECK(clFinish(shared));
}

const struct named_case fake_cases[] = {
    {"steady", steady},
    {"until_stopped", until_stopped},
    {"mishaps", mishaps},
    {"backlog", backlog},
    {"never_waits", never_waits},
    {"until_released", until_released},
    {"keeps_launching", keeps_launching},
    {"forks", forks},
    {"threads", threads},
    {NULL, NULL},
};
