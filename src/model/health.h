// What is wrong with a trace. Every report gives this before any number.
#ifndef MODEL_HEALTH_H
#define MODEL_HEALTH_H

#include "base/array.h"
#include "base/error.h"
#include "schema/args.h"
#include "schema/definition.h"
#include "schema/problem.h"

// A kind keeps this many different messages; further ones only add to the last one's count.
#define PROBLEM_MESSAGES_MAX 8

extern const char *const severity_words[];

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

// `format` says what the cause in problems.def says, with the particulars: a file, a byte, a name, but not the count.
// With NULL, that cause stands. The remedy follows from there. A count of 0 adds nothing.
void health_add(struct health *health, enum problem_id id, int64_t count, const char *format, ...) PRINTF_LIKE(4, 5);
// For a problem that is already in words, as a file holds it.
void health_restore(struct health *health, const char *kind, enum severity severity, int64_t count,
                    const char *message);
// The same from an export, which also holds the problems that readers will find again.
void health_import(struct health *health, const char *kind, struct bytes severity_word, int64_t count,
                   const char *message);
// Whether readers find it in the events, so that a file need not store it.
bool problem_is_derived(const struct problem *problem);
bool problem_is(const struct problem *problem, enum problem_id id);
bool health_has(const struct health *health, enum problem_id id);
bool health_complete(const struct health *health);
// Whether a device may have done more than the trace shows.
bool health_may_hide_work(const struct health *health);
int64_t health_lost_records(const struct health *health);
void health_free(struct health *health);

#endif
