// A format is one file or folder that defines a struct importer, and one row in importers.c.
#ifndef IMPORT_IMPORTER_H
#define IMPORT_IMPORTER_H

#include "import/import.h"

// The beginning of a file, with gzip or zstd undone: INPUT_PEEK_MAX bytes, or all of a shorter one.
struct import_head {
    struct bytes raw;
    struct bytes text; // the same as UTF-8, without a byte order mark
    const char *name;
};

struct importer {
    const char *name;
    const char *title; // for the list of what we read
    bool (*recognises)(const struct import_head *head);

    // A format that we know and cannot read has only `recognises` and this. It follows "FILE is ", and gives the
    // remedy. "FILE" within it stands for the file's name.
    const char *refusal;

    // Appends the part of `path` that names the run. Without this function it is the path less its extension. Where a
    // folder holds one run in several formats, only the first of them in the registry is read.
    void (*name_run)(const char *path, struct buffer *run);
    // Files whose runs have the same name come in one import, whether from a folder or from the command line.
    bool joins_files;

    // The reader's state, which starts zeroed. Imports run in parallel, so a reader keeps nothing static.
    size_t state_size;
    // Like `step`, it fails by setting the error, which names the file, and that ends the command: keep it
    // for a file of which nothing can be read, and count all else with import_fault().
    bool (*open)(struct import *import, void *state);
    // Reads on, and gives some events to import_add(): few enough to hold in memory. STEP_END comes after the last.
    enum step (*step)(struct import *import, void *state);
    // Also after a failed `open`.
    void (*close)(void *state);
};

// NULL if no format fits.
const struct importer *importer_for(const struct import_head *head);
// Whether `a` comes before `b` in the registry.
bool importer_precedes(const struct importer *a, const struct importer *b);
void importer_name_run(const struct importer *importer, const struct import_head *head, struct buffer *run);
// Sets the error for a file that is refused, or of no known format if `importer` is NULL.
void importer_explain(const struct importer *importer, const char *name);

#endif
