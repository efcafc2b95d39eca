#include "model/health.h"
#include "base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void health_add(struct health *health, const char *kind, enum severity severity, int64_t count, const char *format, ...)
{
    if (count <= 0)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    size_t of_kind = 0;
    for (size_t i = 0; i < health->problems.count; i++) {
        struct problem *known = &health->problems.items[i];
        if (known->severity == severity && strcmp(known->kind, kind) == 0 &&
            (++of_kind == PROBLEM_MESSAGES_MAX || strcmp(known->message, message) == 0)) {
            known->count = saturating_add(known->count, count);
            return;
        }
    }
    struct problem problem = {strdup(kind), strdup(message), severity, count};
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

bool health_may_hide_work(const struct health *health)
{
    for (size_t i = 0; i < health->problems.count; i++) {
        const struct problem *problem = &health->problems.items[i];
        // What a killed process had launched and not finished is a problem of its own.
        if (problem->severity != SEVERITY_NOTE && strcmp(problem->kind, "process_killed") != 0 &&
            strncmp(problem->kind, "counter", strlen("counter")) != 0)
            return true;
    }
    return health->overflowed;
}

int64_t health_lost_records(const struct health *health)
{
    int64_t lost = 0;
    for (size_t i = 0; i < health->problems.count; i++)
        if (health->problems.items[i].severity == SEVERITY_LOST)
            lost = saturating_add(lost, health->problems.items[i].count);
    return lost;
}

int64_t health_count(const struct health *health, const char *kind)
{
    int64_t count = 0;
    for (size_t i = 0; i < health->problems.count; i++)
        if (strcmp(health->problems.items[i].kind, kind) == 0)
            count = saturating_add(count, health->problems.items[i].count);
    return count;
}

void health_free(struct health *health)
{
    for (size_t i = 0; i < health->problems.count; i++) {
        free(health->problems.items[i].kind);
        free(health->problems.items[i].message);
    }
    array_free(&health->problems);
}
