// What a reader repaired or skipped. Each kind becomes one row of health, with its count and its first places.
#ifndef IMPORT_FAULTS_H
#define IMPORT_FAULTS_H

#include "model/health.h"

#define FAULT_PLACES_KEPT 3

struct place {
    const char *file; // must last as long as the import
    const char *unit;
    uint64_t number;
};

#define AT_BYTE(file, offset) ((struct place){(file), "byte", (offset)})
#define AT_LINE(file, line) ((struct place){(file), "line", (line)})

struct fault_tally {
    enum problem_id fault;
    struct place first;
    uint64_t numbers[FAULT_PLACES_KEPT];
    size_t number_count;
    int64_t count;
};

// A zeroed one is empty.
struct faults {
    ARRAY(struct fault_tally) tallies;
    bool overflowed;
};

void faults_add(struct faults *faults, enum problem_id fault, struct place place);
// Adds those of `later`, and empties it.
void faults_merge(struct faults *faults, struct faults *later);
void faults_report(const struct faults *faults, struct health *health);
void faults_free(struct faults *faults);

#endif
