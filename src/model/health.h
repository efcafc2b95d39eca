// What is wrong with a trace. Every report gives this before any number.
#ifndef MODEL_HEALTH_H
#define MODEL_HEALTH_H

#include "base/array.h"
#include "base/error.h"
#include "schema/definition.h"

// A kind keeps this many different messages; further ones only add to the last one's count.
#define PROBLEM_MESSAGES_MAX 8

struct problem {
    char *kind; // a stable snake_case key
    char *message;
    enum severity severity;
    int64_t count;
};

struct health {
    ARRAY(struct problem) problems;
    bool overflowed; // memory ran out, so a problem is missing from the list
};

// The message gives the cause, the place (a byte offset, a line, a name) and the remedy, but not the count.
void health_add(struct health *health, const char *kind, enum severity severity, int64_t count, const char *format, ...)
    PRINTF_LIKE(5, 6);
bool health_complete(const struct health *health);
// Whether a device may have done more than the trace shows.
bool health_may_hide_work(const struct health *health);
int64_t health_lost_records(const struct health *health);
int64_t health_count(const struct health *health, const char *kind);
void health_free(struct health *health);

#endif
