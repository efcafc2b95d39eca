// What the fuzz targets share. A target passes if nothing crashes, hangs, leaks or trips a sanitizer.
#ifndef FUZZ_EXERCISE_H
#define FUZZ_EXERCISE_H

#include "schema/args.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Stops the run, as a crash would.
void exercise_require(bool condition, const char *what);
// A file in memory with this content.
int exercise_file(struct bytes content);
// Opens the file as a trace and reads every event, checking what a source promises. Closes `fd`.
// With `deeply`, it also streams the file, and makes the default report and that of a part.
void exercise_trace(int fd, bool deeply);

#endif
