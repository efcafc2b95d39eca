// Where a recording goes.
#ifndef LAUNCHER_OUTPUT_PATH_H
#define LAUNCHER_OUTPUT_PATH_H

#include "base/buffer.h"

// Expands %p, %h, %q{VAR}, %rank% and %%.
bool output_path_expand(const char *pattern, int64_t pid, struct buffer *path);
// Creates the trace at `path`, replacing one only with `force`. Returns its descriptor, or -1.
// The descriptor holds a lock, so no two recorders share a trace, by any name and wherever their spools are.
int output_create(const char *path, bool force);
// The same, for a recording whose own spool is beside it.
int output_claim(const char *path, bool force);
bool output_is_claimed(const char *path);
// Creates the trace under the first free name made from the program's, and leaves that in `path`.
int output_create_for(const char *program, bool numbers_files, struct buffer *path);

// The files of captures: run.gpuline gives run.1.gpuline, run.2.gpuline and so on. Replaces the content of `path`.
const char *output_numbered(const char *trace, unsigned number, struct buffer *path);
// Fails if the first of them exists.
bool output_numbers_are_free(const char *trace);
// Removes those of an earlier recording, and no other file that has such a name.
void output_remove_numbered(const char *trace);

struct spool_place {
    struct buffer folder; // absolute
    bool is_beside_trace;
    uint64_t limit; // bytes per process
};

// `parent` is the user's choice of folder, or NULL.
bool spool_place_choose(const char *trace, const char *parent, uint64_t uid, struct spool_place *place);

#endif
