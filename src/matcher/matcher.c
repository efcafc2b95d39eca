// Gives --counter-kernel the very meaning that --kernel has in reports, and likewise --frame-marker. It is a library of
// its own so that only a program whose mangled names are matched has to load a demangler.
#include "dialect/marker_pattern.h"
#include "model/demangle.h"
#include "model/names.h"

__attribute__((visibility("default"))) bool gpuline_kernel_matches(const char *name, const char *pattern)
{
    struct buffer plain = {0};
    bool matches = name_matches(bytes_of(name), pattern) ||
                   (demangle(bytes_of(name), &plain) && name_matches(buffer_bytes(&plain), pattern));
    buffer_free(&plain);
    return matches;
}

__attribute__((visibility("default"))) bool gpuline_marker_matches(const char *pattern, const char *name)
{
    struct buffer plain = {0};
    bool matches = marker_pattern_matches(pattern, name) ||
                   (demangle(bytes_of(name), &plain) && marker_pattern_matches(pattern, buffer_text(&plain)));
    buffer_free(&plain);
    return matches;
}
