// Runs an importer over its files, as a source.
#ifndef IMPORT_RUN_H
#define IMPORT_RUN_H

#include "import/importer.h"

struct import_run {
    const struct importer *importer;
    ARRAY(struct import_file) files;
    int64_t time_base_ns; // once the source has ended: what its events' starts lack
};

// The catalog gains the run's span and problems when the source ends. The source may yield batches with no rows, so
// that its caller can show progress.
struct source *import_run_open(struct import_run *run, struct catalog *catalog, const struct selection *selection,
                               const struct import_options *options);
// Closes a file, and reports damage to its compression, or that it was no trace.
void import_finish_file(struct import_file *file, struct health *health);
void import_run_free(struct import_run *run);

#endif
