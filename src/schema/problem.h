// What can be wrong with a trace, by id. problems.def has the list.
#ifndef SCHEMA_PROBLEM_H
#define SCHEMA_PROBLEM_H

enum problem_id {
#define PROBLEM(id, ...) PROBLEM_##id,
#define OTHER PROBLEM
#include "schema/problems.def"
    PROBLEM_COUNT
};

// With its NUL. A longer one is cut.
#define PROBLEM_MESSAGE_MAX 1024

#endif
