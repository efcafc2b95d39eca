// Programs for the recorder's tests, chosen by name: scenario NAME [NUMBER].
#ifndef TESTS_RECORDER_SCENARIO_H
#define TESTS_RECORDER_SCENARIO_H

#include <gpuline/annotate.h>

struct scenario {
    const char *name;
    int (*run)(long number);
};

extern const struct scenario endings[], families[], hardships[];
extern char *own_path;

void record_ranges(const char *name, long count);
// Tells the test how far we are, and waits for it to close our input.
void say_ready_and_wait(void);

#endif
