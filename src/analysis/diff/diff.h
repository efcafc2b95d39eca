// Compares the events of two traces, name by name. docs/diff.md describes the test.
#ifndef ANALYSIS_DIFF_DIFF_H
#define ANALYSIS_DIFF_DIFF_H

#include "analysis/by_name.h"

enum side {
    BEFORE,
    AFTER,
};

enum diff_verdict {
    DIFF_SAME,
    DIFF_SLOWER,
    DIFF_FASTER,
    DIFF_ADDED,
    DIFF_REMOVED,
};

struct diff_side {
    uint32_t name;
    struct statistics statistics;
};

struct diff_row {
    struct bytes name;
    struct diff_side sides[2]; // with no calls where that trace lacks it
    double p_value;            // allowing for the number of rows; NAN for a row on one side only
    enum diff_verdict verdict;
};

struct diff_subject {
    const char *name, *title;
    uint32_t kinds;
};

// Kernels, transfers, markers and calls.
#define DIFF_SUBJECTS 4
extern const struct diff_subject diff_subjects[DIFF_SUBJECTS];

struct diff {
    ARRAY(struct diff_row) rows; // the largest change in total time first
};

// Both traces must outlive the result, which starts zeroed and needs diff_free() even after a failure.
bool diff_build(struct trace *traces[2], const struct diff_subject *subject, struct diff *diff);
void diff_free(struct diff *diff);

// Of the mean; NAN for a row on one side only.
double diff_change_percent(const struct diff_row *row);
struct table *diff_table_open(const struct diff *diff);

#endif
