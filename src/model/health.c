#include "model/health.h"
#include "base/numbers.h"
#include "schema/problem_words.h"

#include <string.h>

const char *const severity_words[] = {"note", "incomplete", "lost"};

void health_add(struct health *health, enum problem_id id, int64_t count, const char *format, ...)
{
    char message[PROBLEM_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    problem_message(message, id, format, arguments);
    va_end(arguments);
    health_restore(health, problem_kind(id), problem_words(id)->severity, count, message);
}

void health_restore(struct health *health, const char *kind, enum severity severity, int64_t count, const char *message)
{
    if (count <= 0)
        return;
    size_t of_kind = 0;
    for (size_t i = 0; i < health->problems.count; i++) {
        struct problem *known = &health->problems.items[i];
        if (known->severity == severity && strcmp(known->kind, kind) == 0 &&
            (++of_kind == PROBLEM_MESSAGES_MAX || strncmp(known->message, message, PROBLEM_MESSAGE_MAX - 1) == 0)) {
            known->count = saturating_add(known->count, count);
            return;
        }
    }
    struct problem problem = {strdup(kind), strndup(message, PROBLEM_MESSAGE_MAX - 1), severity, count};
    if (!problem.kind || !problem.message || !array_push(&health->problems, problem)) {
        free(problem.kind);
        free(problem.message);
        health->overflowed = true;
    }
}

bool health_complete(const struct health *health)
{
    for (size_t i = 0; i < health->problems.count; i++)
        if (health->problems.items[i].severity != SEVERITY_NOTE)
            return false;
    return !health->overflowed;
}

int64_t health_lost_records(const struct health *health)
{
    int64_t lost = 0;
    for (size_t i = 0; i < health->problems.count; i++)
        if (health->problems.items[i].severity == SEVERITY_LOST)
            lost = saturating_add(lost, health->problems.items[i].count);
    return lost;
}

// A kind that only a later version knows has none.
static unsigned traits_of(const char *kind)
{
    for (enum problem_id id = 0; id < PROBLEM_COUNT; id++)
        if (problem_words(id)->kind && strcmp(problem_words(id)->kind, kind) == 0)
            return problem_words(id)->traits;
    return 0;
}

bool problem_is_derived(const struct problem *problem)
{
    return traits_of(problem->kind) & DERIVED;
}

void health_import(struct health *health, const char *kind, struct bytes severity_word, int64_t count,
                   const char *message)
{
    enum severity severity = bytes_are(severity_word, severity_words[SEVERITY_NOTE])   ? SEVERITY_NOTE
                             : bytes_are(severity_word, severity_words[SEVERITY_LOST]) ? SEVERITY_LOST
                                                                                       : SEVERITY_INCOMPLETE;
    if (!(traits_of(kind) & DERIVED))
        health_restore(health, kind, severity, count, message);
}

bool problem_is(const struct problem *problem, enum problem_id id)
{
    return strcmp(problem->kind, problem_kind(id)) == 0;
}

bool health_has(const struct health *health, enum problem_id id)
{
    for (size_t i = 0; i < health->problems.count; i++)
        if (problem_is(&health->problems.items[i], id))
            return true;
    return false;
}

bool health_may_hide_work(const struct health *health)
{
    for (size_t i = 0; i < health->problems.count; i++)
        if (health->problems.items[i].severity != SEVERITY_NOTE &&
            !(traits_of(health->problems.items[i].kind) & SPARES_WORK))
            return true;
    return health->overflowed;
}

void health_free(struct health *health)
{
    for (size_t i = 0; i < health->problems.count; i++) {
        free(health->problems.items[i].kind);
        free(health->problems.items[i].message);
    }
    array_free(&health->problems);
}
