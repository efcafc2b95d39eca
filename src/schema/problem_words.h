// problems.def as a table, and the making of a message from it.
#ifndef SCHEMA_PROBLEM_WORDS_H
#define SCHEMA_PROBLEM_WORDS_H

#include "schema/definition.h"
#include "schema/macros.h"
#include "schema/problem.h"

#include <stdarg.h>
#include <stdio.h>

enum problem_trait {
    DERIVED = 1 << 0,     // readers find it in the events, so no file stores it
    SPARES_WORK = 1 << 1, // all of the devices' work is in the trace all the same
    TAILORED = 1 << 2,    // whoever reports it gives a remedy that fits the case, in place of the general one
};

struct problem_words {
    const char *kind; // NULL for another cause of the kind before
    enum severity severity;
    unsigned traits;
    const char *cause, *remedy;
};

static inline const struct problem_words *problem_words(enum problem_id id)
{
    static const struct problem_words table[] = {
#define PROBLEM(id, kind, severity, ...) {kind, SEVERITY_##severity, __VA_ARGS__},
#define OTHER(id, ...) PROBLEM(id, NULL, __VA_ARGS__)
#include "schema/problems.def"
    };
    return &table[id];
}

static inline const char *problem_kind(enum problem_id id)
{
    while (!problem_words(id)->kind)
        id--;
    return problem_words(id)->kind;
}

// The cause, or `format` where it is not NULL, and then the remedy.
static inline PRINTF_LIKE(3, 0) void problem_message(char out[PROBLEM_MESSAGE_MAX], enum problem_id id,
                                                     const char *format, va_list arguments)
{
    const struct problem_words *words = problem_words(id);
    int size = format ? vsnprintf(out, PROBLEM_MESSAGE_MAX, format, arguments)
                      : snprintf(out, PROBLEM_MESSAGE_MAX, "%s", words->cause);
    if (*words->remedy && !(format && (words->traits & TAILORED)) && size >= 0 && size < PROBLEM_MESSAGE_MAX)
        snprintf(out + size, (size_t)(PROBLEM_MESSAGE_MAX - size), " %s", words->remedy);
}

#endif
