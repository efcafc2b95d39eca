// The launcher's side of a back end: how it gets into a program, and whether it can work on this machine.
// A back end is one file here, one row in backends.c, and a folder under src/inject/.
#ifndef BACKENDS_BACKEND_H
#define BACKENDS_BACKEND_H

#include "base/buffer.h"
#include "base/option_spec.h"
#include "spool/control.h"

struct installation {
    const char *library_folder; // absolute; holds the injected libraries
    const char *inject_library; // absolute; the recorder and every back end's entry points
};

enum readiness {
    READY,
    NOT_READY,
};

struct diagnosis {
    enum readiness readiness;
    struct buffer found;  // lines: what is on this machine
    struct buffer cause;  // one sentence, when not ready
    struct buffer remedy; // one sentence, when not ready
};

// What `gpuline record` was asked to do.
struct backend_request {
    char *const *words; // the program and its arguments
    const char *traced; // as --trace lists them
    // The value of one of the back end's options: "" for a switch, and NULL where it was not given.
    const char *(*option)(const struct backend_request *request, const char *name);
};

// Only `name`, `title` and `prepare` are needed.
struct backend {
    const char *name;                  // as on the command line
    const char *title;                 // as people write it
    const struct option_spec *options; // that it adds to `gpuline record`
    // Comes first, traced or not. A failure is the user's mistake.
    bool (*choose)(const struct backend_request *request);
    // Changes this process's environment, which the program is about to inherit.
    bool (*prepare)(const struct installation *installation);
    // Where the vendor's library never loaded the recorder, the trace cannot say why it has no work. This can, after
    // the run, from a bit for each vendor in control.h that did load it. NULL where there is nothing to say.
    const char *(*explain_absence)(const struct backend_request *request, uint32_t vendors_seen);
    // Runs in a child process of its own, since a vendor library may crash or hang. NULL where another row tells all.
    void (*diagnose)(const struct installation *installation, struct diagnosis *diagnosis);
};

extern const struct backend *const backends[];
extern const size_t backend_count;

// The first cause is the one to mend first, so a later one is dropped.
void diagnosis_fail(struct diagnosis *diagnosis, const char *cause, const char *remedy);

// Finds the libraries from the running command's own path, so a tree that is moved still works.
bool installation_find(struct installation *installation);

bool program_file_is_regular(const char *path);
// Whether an ELF file has a section, a library or a symbol with one of these in its name. The list ends with NULL.
bool program_file_names(const char *path, const char *const *marks);
// Visits the path of each library that it would start with, in this environment.
void program_file_visit_libraries(const char *path, void (*visit)(const char *library, void *context), void *context);

bool environment_set(const char *name, const char *value);
// Fails for an item that a colon-separated list cannot hold.
bool environment_can_list(const char *name, const char *item);
// Adds to a colon-separated list, unless it is there already.
bool environment_append(const char *name, const char *item);
// Whether every process gets the library that holds the witness and OpenCL's probe.
bool preload_is_wanted(void);
bool environment_preload_path(const char *path);
// Preloads one of our libraries, by its file name.
bool environment_preload(const struct installation *installation, const char *library);

#endif
