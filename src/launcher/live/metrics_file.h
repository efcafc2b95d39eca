// record --metrics-file: replaces a file of Prometheus text every few seconds.
#ifndef LAUNCHER_LIVE_METRICS_FILE_H
#define LAUNCHER_LIVE_METRICS_FILE_H

#include "analysis/running_totals.h"
#include "launcher/live/onlooker.h"

// The totals are exact while no more work than this finishes between two files.
#define METRICS_RESULTS_MOST (UINT64_C(1) << 20)

// Set the first three, and zero the rest.
struct metrics_file {
    const char *path; // or NULL, for none
    struct compactor *compactor;
    struct onlooker onlooker;

    int64_t due_ns;
    // For the errand.
    struct vitals vitals;
    bool has_ended;
    bool has_more;     // a later capture is still to be added
    bool says_running; // the file that is there
    struct running_totals totals;
    uint64_t inode; // of the file that we left there
    bool has_complained;
};

// Writes the first file, so that a path that will not do is refused before the program starts.
bool metrics_file_begin(struct metrics_file *file);
// Call after each drain.
void metrics_file_work(struct metrics_file *file);
// Call after the last.
void metrics_file_end(struct metrics_file *file);
void metrics_file_close(struct metrics_file *file);

#endif
